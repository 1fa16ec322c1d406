//! Topic clustering: a given number of centers, each in a numbered column.

mod centers;
mod kcenter;
mod kmeans;
mod matching;
mod repartition;
mod sharding;
mod som;

use textshoal_algorithms::CancellationToken;
use textshoal_algorithms::linear_algebra::QuantizedVector;
use textshoal_algorithms::partitioning::RefinementMode;
use textshoal_algorithms::som::Som;

use crate::config::Settings;
use crate::error::{Result, check_invariant};
use crate::ids::{ClusterSlot, StreamPosition};
use crate::schema;
use crate::store::{ClusterStore, MembershipObserver, SlotMapping};
use crate::strategy::{
    AssignmentDecision, Centroid, ClusterMatch, ClusteringStrategy, IncomingDocument, MergeGroup,
    SearchScratch, ShardSummary, StrategyContext,
};
use crate::vectorization::FeatureSpace;
use centers::TopicCenters;
use kcenter::Placement;
use kmeans::OnlineKMeans;

pub use repartition::{MAX_AUTO_K, Partition, RepartitionTask};
pub use som::{convert_som_from_schema, convert_som_to_schema};

const INITIAL_AUTO_K: usize = 4;
const DEFAULT_SOM_UNIT_COUNT: usize = 36;
/// Lets an idle topic keep its label after its documents have left the window.
const MIN_RETAINED_DOCUMENTS_PER_TOPIC: usize = 16;
/// A topic expires after this many windows without a document.
const MAX_IDLE_WINDOWS: u64 = 10;
/// An incremental reassignment visits this many of the newest documents.
const MAX_INCREMENTAL_DOCUMENTS: usize = 4_096;
const DOCUMENTS_PER_REFINEMENT_STEP: usize = 64;

#[derive(Debug, Clone)]
pub struct TopicStrategy {
    slots_by_column: Vec<Option<ClusterSlot>>,
    centers: TopicCenters,
    /// The number of distinct documents assigned so far.
    assignment_count: u64,
    reassignment: Reassignment,
}

/// A refinement in progress that moves documents to their nearest centers.
#[derive(Debug, Clone, Default)]
struct Reassignment {
    /// Newest first.
    remaining_positions: Vec<StreamPosition>,
    nearest_columns: Vec<(StreamPosition, usize)>,
}

impl TopicStrategy {
    pub fn new(settings: &Settings) -> Self {
        let k = settings.k.unwrap_or(if settings.auto_k {
            INITIAL_AUTO_K
        } else {
            DEFAULT_SOM_UNIT_COUNT
        });
        Self {
            slots_by_column: vec![None; k],
            centers: TopicCenters::new(k, settings),
            assignment_count: 0,
            reassignment: Reassignment::default(),
        }
    }

    pub fn som(&self) -> Option<&Som> {
        match &self.centers {
            TopicCenters::Som(som) => som.as_ref(),
            _ => None,
        }
    }

    fn uses_kmeans(&self) -> bool {
        matches!(self.centers, TopicCenters::KMeans(_))
    }

    fn get_or_create_cluster(&mut self, column: usize, store: &mut ClusterStore) -> ClusterSlot {
        *self.slots_by_column[column].get_or_insert_with(|| store.create_cluster())
    }

    /// Updates the centers with the vector in `context.scratch`. Returns its column, and its
    /// similarity to the center that was nearest before the update.
    fn update_centers(
        &mut self,
        dense_dimensions: usize,
        context: &mut StrategyContext,
    ) -> (usize, f32) {
        let SearchScratch {
            feature_vector: vector,
            center_dots,
            ..
        } = &mut *context.scratch;
        let k = self.slots_by_column.len();
        self.centers
            .prepare_for_vector(vector, dense_dimensions, k, context.space.settings());
        let (nearest_column, score) = self
            .centers
            .find_nearest(vector, center_dots)
            .unwrap_or((0, f32::MIN));
        let column = match &mut self.centers {
            TopicCenters::KMeans(kmeans) => {
                // A distant document takes a free column. The required distance shrinks over time.
                let progress = (self.assignment_count as f32 / (10 * k + 20) as f32).min(1.0);
                let threshold =
                    if dense_dimensions > 0 { 0.3 } else { 0.05 } + 0.6 * progress * progress;
                let free_column = self.slots_by_column.iter().position(Option::is_none);
                let column = free_column
                    .filter(|_| score < threshold)
                    .unwrap_or(nearest_column);
                kmeans.add_vector(vector, column, center_dots);
                column
            }
            TopicCenters::KCenter(kcenter) => match kcenter.add_vector(vector) {
                Placement::Assigned { column } => column,
                Placement::ReplacedCenter {
                    column,
                    absorbing_column,
                } => {
                    self.merge_columns(column, absorbing_column, context.store);
                    column
                }
            },
            TopicCenters::Som(som) => som.as_mut().map_or(0, |som| som.train(&vector.values)),
        };
        (column, score)
    }

    /// Merges the clusters of two columns into `target_column`, without changing a center.
    fn merge_columns(
        &mut self,
        source_column: usize,
        target_column: usize,
        store: &mut ClusterStore,
    ) {
        if let Some(left) = self.slots_by_column[source_column].take()
            && let Some(right) = self.slots_by_column[target_column].take()
        {
            let (target_slot, source_slot) = store.select_merge_target(left, right);
            store.merge_clusters(source_slot, target_slot, self);
            self.slots_by_column[target_column] = Some(target_slot);
        }
    }

    fn replace_centers(
        &mut self,
        slots_by_column: Vec<Option<ClusterSlot>>,
        mut kmeans: OnlineKMeans,
    ) {
        kmeans.clear_columns(|column| slots_by_column[column].is_none());
        (self.slots_by_column, self.centers) = (slots_by_column, TopicCenters::KMeans(kmeans));
    }

    fn evict_idle_topics(&mut self, store: &mut ClusterStore, settings: &Settings) {
        let cutoff = store
            .position()
            .saturating_sub(MAX_IDLE_WINDOWS * settings.window.max(10_000) as u64);
        for slot in store.select_live_slots(|topic| {
            topic
                .members
                .last()
                .is_some_and(|&position| position < cutoff)
        }) {
            for position in store[slot].members.clone() {
                store.evict_document(position, self);
            }
        }
    }

    pub fn to_schema(&self) -> schema::TopicStrategy {
        schema::TopicStrategy {
            slots_by_column: self.slots_by_column.clone(),
            centers: self.centers.to_schema(),
            assignment_count: self.assignment_count,
        }
    }

    pub fn from_schema(
        stored: schema::TopicStrategy,
        store: &ClusterStore,
        space: &FeatureSpace,
    ) -> Result<Self> {
        let k = stored.slots_by_column.len();
        let mut slots: Vec<ClusterSlot> =
            stored.slots_by_column.iter().flatten().copied().collect();
        slots.sort_unstable();
        let has_only_live_clusters = store.clusters().all(|(_, cluster)| !cluster.is_expired);
        check_invariant(
            k > 0 && has_only_live_clusters && slots == store.select_live_slots(|_| true),
            "each topic has exactly one column",
        )?;
        Ok(Self {
            slots_by_column: stored.slots_by_column,
            centers: TopicCenters::from_schema(stored.centers, k, space.dense_dimensions())?,
            assignment_count: stored.assignment_count,
            reassignment: Reassignment::default(),
        })
    }
}

/// Centers are decayed averages rather than sums of the members, so only closing affects them.
impl MembershipObserver for TopicStrategy {
    fn on_cluster_closed(&mut self, slot: ClusterSlot) {
        if let Some(column) = self
            .slots_by_column
            .iter()
            .position(|&entry| entry == Some(slot))
        {
            self.slots_by_column[column] = None;
            self.centers.clear_column(column);
        }
    }
}

impl ClusteringStrategy for TopicStrategy {
    fn observer_mut(&mut self) -> &mut dyn MembershipObserver {
        self
    }

    fn topic_count(&self) -> Option<usize> {
        Some(self.slots_by_column.len())
    }

    fn min_retained_documents(&self) -> usize {
        MIN_RETAINED_DOCUMENTS_PER_TOPIC
    }

    /// A reply that quotes a message is on the same topic.
    fn tolerates_quotations(&self) -> bool {
        true
    }

    fn accepts_duplicate(
        &self,
        _canonical_position: StreamPosition,
        _published_ms: Option<i64>,
        _store: &ClusterStore,
    ) -> bool {
        true
    }

    fn predict_cluster(
        &self,
        document: IncomingDocument,
        _store: &ClusterStore,
        space: &FeatureSpace,
        scratch: &mut SearchScratch,
    ) -> Option<ClusterMatch> {
        build_vectors(document, space, scratch)?;
        let (column, score) = self
            .centers
            .find_nearest(&scratch.feature_vector, &mut scratch.center_dots)?;
        Some(ClusterMatch {
            slot: self.slots_by_column[column]?,
            score,
        })
    }

    fn assign_document(
        &mut self,
        document: IncomingDocument,
        mut context: StrategyContext,
    ) -> Option<AssignmentDecision> {
        let timestamp_ms = document.timestamp_ms;
        let dense = build_vectors(document, context.space, context.scratch)?;
        self.assignment_count += 1;
        let (column, score) = self.update_centers(dense.len(), &mut context);
        let score = if self.slots_by_column[column].is_some() {
            score
        } else {
            1.0
        };
        let cluster = ClusterMatch {
            slot: self.get_or_create_cluster(column, context.store),
            score,
        };
        Some(AssignmentDecision {
            cluster,
            dense,
            timestamp_ms,
            should_count_frequencies: true,
        })
    }

    fn run_periodic_tasks(&mut self, context: StrategyContext) {
        if !context.space.settings().refine {
            self.reseed_centers_if_due(context.store, context.space);
        }
    }

    fn on_terms_evicted(&mut self, is_evicted: &[bool], space: &FeatureSpace) {
        self.centers
            .remove_terms(is_evicted, space.dense_dimensions());
    }

    /// The refit that replaces the vectors also replaces k-means centers; the others adapt online.
    fn on_vectors_refitted(&mut self, _context: StrategyContext) {}

    fn rebuild_derived_state(&mut self, context: StrategyContext) {
        if self.uses_kmeans() {
            self.refit_centers(self.slots_by_column.clone(), context.store, context.space);
        }
    }

    /// k-means topics are refined by a [`RepartitionTask`], so they need no reassignment.
    fn begin_refinement(&mut self, mode: RefinementMode, context: StrategyContext) {
        self.evict_idle_topics(context.store, context.space.settings());
        let document_count = match mode {
            _ if self.uses_kmeans() => 0,
            RefinementMode::Incremental => MAX_INCREMENTAL_DOCUMENTS,
            RefinementMode::Full => usize::MAX,
        };
        let newest = context
            .store
            .window()
            .distinct_documents()
            .rev()
            .take(document_count);
        self.reassignment = Reassignment {
            remaining_positions: newest.map(|(position, _)| position).collect(),
            nearest_columns: Vec::new(),
        };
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
        let Reassignment {
            remaining_positions,
            nearest_columns,
        } = &mut self.reassignment;
        for position in
            std::iter::from_fn(|| remaining_positions.pop()).take(DOCUMENTS_PER_REFINEMENT_STEP)
        {
            cancellation.check()?;
            let features = &store.window()[position].features;
            space.fill_vector(
                &mut scratch.feature_vector,
                &features.terms,
                &features.dense,
            );
            if let Some((column, _)) = self
                .centers
                .find_nearest(&scratch.feature_vector, &mut scratch.center_dots)
            {
                nearest_columns.push((position, column));
            }
        }
        if !remaining_positions.is_empty() {
            return Ok(false);
        }
        for (position, column) in std::mem::take(&mut self.reassignment).nearest_columns {
            let slot = self.get_or_create_cluster(column, store);
            store.move_document(position, slot, self);
        }
        store.expire_empty_clusters(self);
        Ok(true)
    }

    fn compute_centroid(
        &self,
        slot: ClusterSlot,
        store: &ClusterStore,
        space: &FeatureSpace,
    ) -> Centroid {
        sharding::compute_centroid(slot, store, space)
    }

    fn plan_merge_groups(
        &self,
        shards: &[ShardSummary],
        cancellation: &CancellationToken,
    ) -> Result<Vec<MergeGroup>> {
        sharding::plan_merge_groups(shards, cancellation)
    }

    fn apply_merge_groups(
        &mut self,
        groups: &[MergeGroup],
        is_fully_refined: bool,
        thread_count: usize,
        context: StrategyContext,
    ) -> Result<()> {
        self.adopt_shared_topics(groups, is_fully_refined, thread_count, context)
    }

    fn merge_concatenated_clusters(
        &mut self,
        slot_mappings: &[SlotMapping],
        context: StrategyContext,
        cancellation: &CancellationToken,
    ) -> Result<()> {
        self.merge_equivalent_topics(slot_mappings, context, cancellation)
    }
}

/// Fills `scratch.feature_vector`, and returns the vector to store. None if both would be zero.
fn build_vectors(
    document: IncomingDocument,
    space: &FeatureSpace,
    scratch: &mut SearchScratch,
) -> Option<QuantizedVector> {
    scratch.feature_vector.fill(
        document.terms,
        &document.dense,
        space.create_weighter().for_new_document(),
    );
    Some(document.dense)
        .filter(|dense| !document.terms.is_empty() || dense.iter().any(|&value| value != 0))
}
