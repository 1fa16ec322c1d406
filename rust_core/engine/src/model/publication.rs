//! Adds cluster rows and the assignments of moved documents to a result.
//!
//! Publication depends only on stream positions and commands, and never affects clustering.

use std::collections::BTreeMap;
use std::mem::take;

use super::result::{Assignment, deserialize_cluster_rows};
use super::{BatchResult, ModelState};
use crate::changelog::{Changelog, OutputOptions, PUBLICATION_INTERVAL};
use crate::description::Describer;
use crate::error::Result;
use crate::ids::ClusterId;
use crate::store::MAJOR_CHANGE;
use crate::vectorization::AnalyzerPool;

impl ModelState {
    pub(crate) fn changelog(&self) -> &Changelog {
        &self.changelog
    }

    pub(crate) fn configure_outputs(&mut self, options: &OutputOptions) {
        let previous = std::mem::replace(&mut self.changelog.options, options.clone());
        self.enable_journal();
        let consumers = &options.cluster_consumers;
        if consumers.is_empty() {
            self.changelog.discard_all_descriptions();
            self.store.journal_mut().change_counts.clear();
        } else if !(consumers.iter()).all(|name| previous.cluster_consumers.contains(name)) {
            self.changelog.combiner.discard_open_parts();
            self.republish_clusters();
        }
    }

    pub(crate) fn restore_changelog(
        &mut self,
        changelog: Changelog,
        change_counts: BTreeMap<ClusterId, u64>,
    ) {
        self.changelog = changelog;
        self.store.journal_mut().change_counts = change_counts;
        self.enable_journal();
    }

    /// Makes the store record the changes that the options need.
    fn enable_journal(&mut self) {
        let (options, journal) = (&self.changelog.options, self.store.journal_mut());
        journal.tracks_clusters = !options.cluster_consumers.is_empty();
        journal.tracks_moves = options.publishes_moves;
    }

    /// Marks every cluster and every retained merged id as changed.
    pub(super) fn republish_clusters(&mut self) {
        self.changelog.discard_all_descriptions();
        let merged_ids = self.store.merge_history().map(|(id, _)| id);
        let ids = self.store.clusters().map(|(_, cluster)| cluster.id);
        for id in ids.chain(merged_ids).collect::<Vec<_>>() {
            self.store.journal_mut().record_change(id, MAJOR_CHANGE);
        }
    }

    /// Runs after every record, maintenance and command.
    #[inline]
    pub(crate) fn publish_due_changes(
        &mut self,
        analyzers: &AnalyzerPool,
        result: &mut BatchResult,
    ) {
        let journal = self.store.journal();
        if !journal.moved_positions.is_empty() {
            self.publish_moves(result);
        }
        if self.store.journal().tracks_clusters {
            self.publish_closures(analyzers, result);
            let get_interval = |position| position / PUBLICATION_INTERVAL;
            if get_interval(self.position()) > get_interval(self.changelog.published_position) {
                self.publish_clusters(analyzers, result);
            }
        }
    }

    /// Publishes the rows of all changed clusters, in order of id.
    pub(crate) fn publish_clusters(&mut self, analyzers: &AnalyzerPool, result: &mut BatchResult) {
        self.publish_closures(analyzers, result);
        self.changelog.published_position = self.position();
        let change_counts = take(&mut self.store.journal_mut().change_counts);
        let (changelog, describer) = self.borrow_changelog(analyzers);
        changelog.publish_changes(
            &Vec::from_iter(change_counts),
            describer,
            &mut result.cluster_rows,
        );
    }

    /// `lines` are the serialized cluster rows of shards.
    pub(crate) fn combine_cluster_rows(
        &mut self,
        lines: &[u8],
        result: &mut BatchResult,
    ) -> Result<()> {
        let rows = deserialize_cluster_rows(lines)?;
        (result.cluster_rows).extend(self.changelog.combiner.combine_rows(rows));
        Ok(())
    }

    fn publish_closures(&mut self, analyzers: &AnalyzerPool, result: &mut BatchResult) {
        for id in self.store.journal_mut().invalidated_ids.drain(..) {
            self.changelog.discard_description(id);
        }
        for (cluster, document) in take(&mut self.store.journal_mut().closed_clusters) {
            let change_counts = &mut self.store.journal_mut().change_counts;
            let has_changed = change_counts.remove(&cluster.id).is_some();
            let (changelog, describer) = self.borrow_changelog(analyzers);
            let row =
                changelog.publish_closure(&cluster, document.as_ref(), has_changed, describer);
            result.cluster_rows.extend(row);
        }
    }

    fn publish_moves(&mut self, result: &mut BatchResult) {
        let mut positions = take(&mut self.store.journal_mut().moved_positions);
        positions.sort_unstable();
        positions.dedup();
        positions.retain(|&position| self.store.window().get(position).is_some());
        for position in positions {
            result.push_move(Assignment {
                moved: true,
                fields: self.store.window()[position].metadata.kept_fields.clone(),
                ..self.get_assignment(position)
            });
        }
    }

    fn borrow_changelog<'a>(
        &'a mut self,
        analyzers: &'a AnalyzerPool,
    ) -> (&'a mut Changelog, Describer<'a>) {
        let describer = Describer {
            store: &self.store,
            space: &self.space,
            analyzers,
        };
        (&mut self.changelog, describer)
    }
}
