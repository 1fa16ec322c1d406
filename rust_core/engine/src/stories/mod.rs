//! Story clustering. A document joins the story that the scorer rates highest and moves its center
//! (MacQueen), or starts a story if every center is far from it (online furthest-point-first).

mod assignment;
mod editor;
mod expiry;
mod graph;
mod index;
mod matching;
mod proposals;
mod quality;
mod refinement;
mod serialization;
mod sharding;
mod top_k;
mod training;
mod vectors;

use std::collections::BTreeMap;
use std::sync::Arc;

use textshoal_algorithms::CancellationToken;
use textshoal_algorithms::partitioning::RefinementMode;

use crate::config::Settings;
use crate::error::Result;
use crate::ids::{ClusterSlot, StreamPosition};
use crate::scoring::{LearnedScorer, Thresholds};
use crate::store::{ClusterStore, MembershipObserver, SlotMapping};
use crate::strategy::{
    AssignmentDecision, Centroid, ClusterMatch, ClusteringStrategy, IncomingDocument, MergeGroup,
    QualityEstimator, SearchScratch, ShardSummary, StrategyContext, SummaryDocument, WindowSample,
};
use crate::vectorization::FeatureSpace;
use editor::StoreEditor;
use expiry::ExpirySchedule;
use graph::StoryGraph;
use matching::Matcher;
use refinement::{MAX_INCREMENTAL_DOCUMENTS, RefinementQueue, Slots, StoryRefiner};

pub use training::PairRecorder;

#[derive(Debug, Clone)]
pub struct StoryStrategy {
    graph: StoryGraph,
    scorer: LearnedScorer,
    thresholds: Thresholds,
    /// The documents that each story has gained or lost since it was last refined.
    change_counts: BTreeMap<ClusterSlot, u32>,
    expiry: ExpirySchedule,
    /// The number of clustered documents at which the vectors or their mean are next updated.
    next_update_count: u64,
    refinement: RefinementQueue,
    recorder: Option<Arc<PairRecorder>>,
}

impl StoryStrategy {
    /// `settings` must have been validated.
    pub fn new(settings: &Settings) -> Self {
        Self {
            graph: StoryGraph::new(settings, Vec::new()),
            scorer: LearnedScorer::from_json(settings.scorer.as_deref())
                .expect("the scorer has been validated"),
            thresholds: Thresholds::new(settings.strictness),
            change_counts: BTreeMap::new(),
            expiry: ExpirySchedule::default(),
            next_update_count: vectors::FIRST_UPDATE_COUNT,
            refinement: RefinementQueue::default(),
            recorder: None,
        }
    }

    /// Reports every pair that is scored from now on to `recorder`.
    pub fn set_recorder(&mut self, recorder: Arc<PairRecorder>) {
        self.recorder = Some(recorder);
    }

    fn get_matcher(&self) -> Matcher<'_> {
        Matcher {
            graph: &self.graph,
            scorer: &self.scorer,
            recorder: self.recorder.as_deref(),
        }
    }

    fn record_change(&mut self, slot: ClusterSlot) {
        if self.graph.get_size(slot) == 0 {
            self.change_counts.remove(&slot);
        } else {
            let count = self.change_counts.entry(slot).or_default();
            *count = count.saturating_add(1);
        }
    }

    fn collect_slots(&self) -> Slots {
        self.graph.iter_stories().map(|(slot, _)| slot).collect()
    }

    /// A story is due once half of it has changed, so the work for each change stays constant.
    fn is_due(&self, slot: ClusterSlot) -> bool {
        self.change_counts.get(&slot).is_some_and(|&count| {
            2 * count as usize >= self.graph.get_size(slot).min(MAX_INCREMENTAL_DOCUMENTS)
        })
    }
}

impl MembershipObserver for StoryStrategy {
    fn on_document_moved(&mut self, position: StreamPosition, target_slot: ClusterSlot) {
        if let Some(source_slot) = self.graph.move_document(position, target_slot) {
            self.record_change(source_slot);
            self.record_change(target_slot);
        }
    }

    fn on_document_removed(&mut self, position: StreamPosition, is_eviction: bool) {
        if let Some(node) = self.graph.remove(position)
            && (!is_eviction || self.graph.get_size(node.slot) == 0)
        {
            self.record_change(node.slot);
        }
    }

    fn on_duplicate_promoted(
        &mut self,
        position: StreamPosition,
        promoted_position: StreamPosition,
    ) {
        if let Some(node) = self.graph.remove(position) {
            self.graph.insert(promoted_position, node);
            self.graph.link_neighbors(promoted_position);
        }
    }
}

impl ClusteringStrategy for StoryStrategy {
    fn observer_mut(&mut self) -> &mut dyn MembershipObserver {
        self
    }

    fn topic_count(&self) -> Option<usize> {
        None
    }

    fn min_retained_documents(&self) -> usize {
        1
    }

    fn tolerates_quotations(&self) -> bool {
        false
    }

    fn apply_settings(&mut self, settings: &Settings) {
        let Self {
            scorer, thresholds, ..
        } = Self::new(settings);
        (self.scorer, self.thresholds) = (scorer, thresholds);
    }

    fn accepts_duplicate(
        &self,
        canonical_position: StreamPosition,
        published_ms: Option<i64>,
        store: &ClusterStore,
    ) -> bool {
        self.is_concurrent_duplicate(canonical_position, published_ms, store)
    }

    fn predict_cluster(
        &self,
        document: IncomingDocument,
        store: &ClusterStore,
        space: &FeatureSpace,
        scratch: &mut SearchScratch,
    ) -> Option<ClusterMatch> {
        self.predict_story(document, store, space, scratch)
    }

    fn assign_document(
        &mut self,
        document: IncomingDocument,
        context: StrategyContext,
    ) -> Option<AssignmentDecision> {
        let placement =
            self.place_document(document, context.store, context.space, context.scratch)?;
        Some(self.apply_placement(placement, context.store))
    }

    fn run_periodic_tasks(&mut self, mut context: StrategyContext) {
        self.evict_retained_documents(context.store, context.space.settings());
        self.update_vectors_if_due(&mut context);
        if self
            .expiry
            .is_scan_due(context.store, context.space.settings())
        {
            let settings = context.space.settings();
            self.expire_idle_stories(context.store, settings, settings.refine);
        }
    }

    fn on_terms_evicted(&mut self, is_evicted: &[bool], _space: &FeatureSpace) {
        self.graph.remove_terms(is_evicted);
    }

    fn on_vectors_refitted(&mut self, mut context: StrategyContext) {
        self.rebuild_graph(&mut context);
    }

    fn rebuild_derived_state(&mut self, mut context: StrategyContext) {
        self.rebuild_graph(&mut context);
    }

    fn begin_refinement(&mut self, mode: RefinementMode, mut context: StrategyContext) {
        let is_full = mode == RefinementMode::Full;
        let slots = if is_full {
            self.rebuild_graph_if_small(&mut context);
            context
                .store
                .live_clusters()
                .map(|(slot, _)| slot)
                .collect()
        } else {
            self.change_counts
                .keys()
                .copied()
                .filter(|&slot| self.is_due(slot))
                .collect()
        };
        self.refinement = RefinementQueue::new(slots, is_full);
    }

    fn continue_refinement(
        &mut self,
        context: StrategyContext,
        cancellation: &CancellationToken,
    ) -> Result<bool> {
        let StrategyContext {
            store,
            space,
            scratch,
        } = context;
        let mut queue = std::mem::take(&mut self.refinement);
        let Some(slots) = queue.take_next_slots(|slot| self.graph.get_size(slot)) else {
            self.expire_idle_stories(store, space.settings(), false);
            return Ok(true);
        };
        for &slot in &slots {
            self.change_counts.remove(&slot);
            self.rejoin_misdated_documents(slot, store, scratch);
        }
        let thresholds = self.thresholds;
        let editor = &mut StoreEditor {
            strategy: self,
            store,
            can_merge_shared: false,
        };
        let changed_slots = StoryRefiner {
            editor,
            thresholds,
            cancellation,
        }
        .refine_stories(slots, queue.is_full)?;
        queue.add_changed_slots(changed_slots);
        self.refinement = queue;
        Ok(false)
    }

    fn compute_centroid(
        &self,
        _slot: ClusterSlot,
        _store: &ClusterStore,
        _space: &FeatureSpace,
    ) -> Centroid {
        Centroid::default()
    }

    fn sample_documents(&self, slot: ClusterSlot, space: &FeatureSpace) -> Vec<SummaryDocument> {
        sharding::sample_documents(&self.graph, slot, space.vocabulary())
    }

    fn plan_merge_groups(
        &self,
        shards: &[ShardSummary],
        cancellation: &CancellationToken,
    ) -> Result<Vec<MergeGroup>> {
        sharding::plan_merge_groups(shards, &self.scorer, cancellation)
    }

    fn apply_merge_groups(
        &mut self,
        groups: &[MergeGroup],
        _is_fully_refined: bool,
        _thread_count: usize,
        context: StrategyContext,
    ) -> Result<()> {
        for group in groups {
            group
                .parts
                .iter()
                .for_each(|part| context.store.join_shared_cluster(part.id, group.id, self));
        }
        Ok(())
    }

    fn merge_concatenated_clusters(
        &mut self,
        _slot_mappings: &[SlotMapping],
        mut context: StrategyContext,
        cancellation: &CancellationToken,
    ) -> Result<()> {
        self.rebuild_graph(&mut context);
        let (slots, thresholds) = (self.collect_slots(), self.thresholds);
        let editor = &mut StoreEditor {
            strategy: self,
            store: context.store,
            can_merge_shared: true,
        };
        StoryRefiner {
            editor,
            thresholds,
            cancellation,
        }
        .merge_stories(slots, true)
        .map(drop)
    }

    fn create_quality_estimator(&self, sample: &WindowSample) -> Option<QualityEstimator> {
        Some(quality::create_estimator(
            &self.graph,
            self.scorer.clone(),
            sample,
        ))
    }
}

#[cfg(test)]
mod tests;
