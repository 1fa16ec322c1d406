//! Combines a model with others: by a plan that shards share, or by merging whole models.

use std::collections::BTreeSet;

use textshoal_algorithms::CancellationToken;

use super::{DocumentTotals, ModelState, Strategy};
use crate::deduplication::PassageCache;
use crate::error::{Error, Result};
use crate::ids::{ClusterId, IdBounds};
use crate::store::ClusterStore;
use crate::strategy::{MergeGroup, SearchScratch};
use crate::vectorization::FeatureSpace;

/// Tells every shard which of its clusters are the same as those of other shards.
#[derive(Debug, Clone, Default)]
pub struct MergePlan {
    pub(crate) is_for_topics: bool,
    /// Shared ids that have expired in every shard, each with the shard that emits the event.
    pub(crate) expired_ids: Vec<(ClusterId, u64)>,
    /// Every topic, or the stories that have several parts.
    pub(crate) groups: Vec<MergeGroup>,
    pub(crate) id_bounds: IdBounds,
}

impl ModelState {
    pub(crate) fn validate_merge_plan(&self, plan: &MergePlan) -> Result<()> {
        if !self.is_affected_by(plan) {
            return Ok(());
        }
        let (settings, dimensions) = (self.settings(), self.space.dense_dimensions());
        settings.check_mergeable_with(settings)?;
        let describe_kind = |is_topics| if is_topics { "topics" } else { "stories" };
        let mut lengths = plan
            .groups
            .iter()
            .flat_map(|group| &group.parts)
            .map(|part| part.dense.len());
        let reason = if plan.is_for_topics != settings.uses_topics() {
            format!(
                "it is for {}, but the model has {}",
                describe_kind(plan.is_for_topics),
                describe_kind(settings.uses_topics())
            )
        } else if let Some(length) =
            lengths.find(|&length| plan.is_for_topics && length != dimensions)
        {
            format!("its vectors have {length} dimensions, but the model's have {dimensions}")
        } else {
            return Ok(());
        };
        Err(Error::InvalidMergePlan { reason })
    }

    /// `plan` must be valid for this model, and no refit may be pending.
    pub(crate) fn apply_merge_plan(&mut self, plan: &MergePlan, thread_count: usize) -> Result<()> {
        self.store.skip_issued_ids(plan.id_bounds);
        if self.is_affected_by(plan) {
            let is_fully_refined = self.is_fully_refined();
            let (strategy, context) = self.borrow_strategy();
            strategy.apply_merge_groups(&plan.groups, is_fully_refined, thread_count, context)?;
        }
        for &(id, emitting_shard) in &plan.expired_ids {
            self.store
                .confirm_shared_expiry(id, emitting_shard == self.settings().shard);
        }
        self.maintenance.last_merge_plan_position = self.position();
        Ok(())
    }

    pub(crate) fn validate_merge(&self, others: &[Self]) -> Result<()> {
        let sources = || std::iter::once(self).chain(others);
        check_equal_vector_lengths(sources().filter_map(|source| source.space.vector_length()))?;
        sources().try_for_each(|source| self.settings().check_mergeable_with(source.settings()))
    }

    /// A model with the documents of `self` and `others`, in which equivalent clusters are merged.
    /// It continues the ids, events and history of `self`. The merge must be valid.
    pub(crate) fn merge_models(
        &self,
        others: &[Self],
        cancellation: &CancellationToken,
    ) -> Result<Self> {
        let mut space = FeatureSpace::new(self.space.settings().clone());
        let mut totals = DocumentTotals::default();
        let mut stores = Vec::new();
        for source in std::iter::once(self).chain(others) {
            if let Some(length) = source.space.vector_length() {
                space.initialize_vector_length(length);
            }
            totals.add(source.totals);
            stores.push((
                &source.store,
                space.vocabulary_mut().merge_from(source.space.vocabulary()),
            ));
        }
        let (store, slot_mappings) = ClusterStore::concatenate(&stores)?;
        let mut merged = Self {
            space,
            passage_cache: PassageCache::default(),
            store,
            strategy: Strategy::new(self.settings()),
            maintenance: self.maintenance.clone(),
            totals,
            changelog: self.changelog.clone(),
            scratch: SearchScratch::default(),
        };
        merged.take_pending_refit();
        merged.republish_clusters();
        let (strategy, context) = merged.borrow_strategy();
        strategy.merge_concatenated_clusters(&slot_mappings, context, cancellation)?;

        // Of two documents with the same id, the newer replaces the older.
        let window = merged.store.window();
        let replaced = window
            .documents()
            .filter(|(position, document)| window.find_by_id(&document.id) != Some(*position));
        for position in replaced.map(|(position, _)| position).collect::<Vec<_>>() {
            merged.remove_replaced_document(position);
        }
        if merged.space.vocabulary().term_count() > merged.settings().max_terms {
            merged.evict_terms();
        }
        merged.enforce_retention();
        Ok(merged)
    }

    fn is_affected_by(&self, plan: &MergePlan) -> bool {
        !plan.groups.is_empty() && self.store.clusters().next().is_some()
    }
}

pub fn check_equal_vector_lengths(lengths: impl Iterator<Item = usize>) -> Result<()> {
    let lengths: BTreeSet<usize> = lengths.collect();
    if lengths.len() > 1 {
        return Err(Error::IncompatibleModels {
            property: format!("vector length: {lengths:?}"),
        });
    }
    Ok(())
}
