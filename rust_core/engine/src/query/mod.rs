//! Read-only views of a model. Field names are the documented keys of Python's result types.

mod export;
mod listing;
mod map;
mod search;
mod search_text;
mod timeline;
mod tree;
mod validation;

use serde::Serialize;

use crate::changelog::OutputOptions;
use crate::description::Describer;
use crate::ids::StreamPosition;
use crate::model::ModelState;
use crate::store::Event;
use crate::vectorization::AnalyzerPool;

pub use listing::ClusterQuery;
pub use search_text::fold_search_text;
pub use timeline::choose_timeline_bins;
pub use validation::ValidationSample;

/// A consistent view of a model.
#[derive(Clone, Copy)]
pub struct ModelReader<'a> {
    state: &'a ModelState,
    analyzers: &'a AnalyzerPool,
}

#[derive(Debug, Serialize)]
pub struct ModelStats {
    pub documents: u64,
    pub duplicates: u64,
    pub unclustered: u64,
    pub clusters: usize,
    pub expired: usize,
    pub window: usize,
    pub terms: usize,
    pub events: u64,
    pub refinements: u64,
    pub k: Option<usize>,
    pub clock: Option<i64>,
}

impl<'a> ModelReader<'a> {
    pub(crate) fn new(state: &'a ModelState, analyzers: &'a AnalyzerPool) -> Self {
        Self { state, analyzers }
    }

    pub fn position(self) -> StreamPosition {
        self.state.position()
    }

    pub fn output_options(self) -> &'a OutputOptions {
        &self.state.changelog().options
    }

    /// Whether [`Command::PublishClusters`](crate::Command::PublishClusters) has rows to publish.
    pub fn has_unpublished_clusters(self) -> bool {
        !self.state.store().journal().change_counts.is_empty()
    }

    fn create_describer(self) -> Describer<'a> {
        Describer {
            store: self.state.store(),
            space: self.state.space(),
            analyzers: self.analyzers,
        }
    }

    pub fn get_stats(self) -> ModelStats {
        let (state, store, totals) = (self.state, self.state.store(), self.state.totals());
        let live_count = store.live_clusters().count();
        ModelStats {
            documents: totals.document_count,
            duplicates: totals.duplicate_count,
            unclustered: totals.unclustered_count,
            clusters: live_count,
            expired: store.clusters().count() - live_count,
            window: store.window().document_count(),
            terms: state.space().vocabulary().term_count(),
            events: store.events().last_sequence_number(),
            refinements: state.maintenance().refinement_count(),
            k: state.strategy().topic_count(),
            clock: store.clock().now_ms(),
        }
    }

    /// The retained events that follow `sequence_number`, oldest first.
    pub fn list_events(self, sequence_number: u64, limit: Option<usize>) -> impl Serialize {
        let events = self.state.store().events().iter_after(sequence_number);
        events
            .take(limit.unwrap_or(usize::MAX))
            .map(Event::to_row)
            .collect::<Vec<_>>()
    }

    pub fn list_quality_samples(self) -> impl Serialize {
        self.state.maintenance().quality_samples()
    }

    /// A class number and a cluster number for each labeled document of the window. An unclustered
    /// document gets a negative cluster number of its own.
    pub fn list_labels_and_clusters(self) -> (Vec<i64>, Vec<i64>) {
        let store = self.state.store();
        let pairs = store
            .window()
            .documents()
            .filter_map(|(position, document)| {
                let label = (document.metadata.label_hash? >> 1) as i64;
                Some((
                    label,
                    store
                        .get_cluster_id(document)
                        .map_or(-2 - position as i64, |id| id as i64),
                ))
            });
        pairs.unzip()
    }
}

#[cfg(test)]
mod tests;
