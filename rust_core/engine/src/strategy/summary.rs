//! What shards exchange about their clusters: counts and vectors, and no text.

use hashbrown::HashMap;

use super::ClusteringStrategy;
use crate::config::Settings;
use crate::ids::{ClusterId, ClusterSlot, IdBounds, StreamPosition, TermId, TermKey};
use crate::schema;
use crate::store::ClusterStore;
use crate::time::{EventClock, TimeRange};
use crate::vectorization::FeatureSpace;
use crate::vocabulary::{UNKNOWN_TERM, Vocabulary};

#[derive(Debug, Clone)]
pub struct ClusterSummary {
    pub id: ClusterId,
    pub shard: u64,
    /// Distinct documents in the window.
    pub document_count: u32,
    pub time_range: Option<TimeRange>,
    /// Whether it has gained a document since the shard last applied a merge plan.
    pub has_new_documents: bool,
    pub is_live: bool,
    /// The truncated centroid. Term keys, unlike term ids, are the same in every shard.
    pub term_weights: Vec<(TermKey, f32)>,
    pub dense: Vec<f32>,
    /// A sample of a story's documents. A merge plan does not contain them.
    pub documents: Vec<SummaryDocument>,
}

pub type SummaryDocument = schema::SummaryDocument;

impl ClusterSummary {
    pub fn new(
        strategy: &dyn ClusteringStrategy,
        slot: ClusterSlot,
        store: &ClusterStore,
        space: &FeatureSpace,
        last_merge_plan_position: StreamPosition,
    ) -> Self {
        let (cluster, (term_weights, dense)) =
            (&store[slot], strategy.compute_centroid(slot, store, space));
        Self {
            id: cluster.id,
            shard: space.settings().shard,
            document_count: store.distinct_positions(slot).count() as u32,
            time_range: cluster.time_range,
            has_new_documents: cluster
                .members
                .last()
                .is_some_and(|&position| position >= last_merge_plan_position),
            is_live: !cluster.is_expired,
            term_weights: term_weights
                .into_iter()
                .map(|(id, weight)| (space.vocabulary().get_key(id), weight))
                .collect(),
            dense,
            documents: strategy.sample_documents(slot, space),
        }
    }

    /// The weights of the terms that `vocabulary` has, by their ids there.
    pub fn look_up_terms(&self, vocabulary: &Vocabulary) -> impl Iterator<Item = (TermId, f32)> {
        let weights = self
            .term_weights
            .iter()
            .map(|&(key, weight)| (vocabulary.find_id(key), weight));
        weights.filter(|&(id, weight)| id != UNKNOWN_TERM && weight > 0.0)
    }

    pub fn to_schema(&self) -> schema::ClusterSummary {
        schema::ClusterSummary {
            id: self.id,
            shard: self.shard,
            document_count: self.document_count,
            time_range: self.time_range.map(TimeRange::to_schema),
            has_new_documents: self.has_new_documents,
            is_live: self.is_live,
            term_weights: self
                .term_weights
                .iter()
                .map(|&(key, weight)| (schema::FixedU64(key), weight))
                .collect(),
            dense: self.dense.clone(),
        }
    }

    pub fn from_schema(stored: schema::ClusterSummary) -> Self {
        Self {
            id: stored.id,
            shard: stored.shard,
            document_count: stored.document_count,
            time_range: stored.time_range.map(TimeRange::from_schema),
            has_new_documents: stored.has_new_documents,
            is_live: stored.is_live,
            term_weights: stored
                .term_weights
                .into_iter()
                .map(|(key, weight)| (key.0, weight))
                .collect(),
            dense: stored.dense,
            documents: Vec::new(),
        }
    }
}

#[derive(Debug)]
pub struct ShardSummary {
    pub settings: Settings,
    pub clock: EventClock,
    /// Whether the shard has ingested no record since its last full refinement.
    pub is_fully_refined: bool,
    pub clusters: Vec<ClusterSummary>,
    /// Pairs of a merged id and its target, newest first.
    pub recent_merges: Vec<(ClusterId, ClusterId)>,
    pub locally_expired_ids: Vec<ClusterId>,
    pub id_bounds: IdBounds,
}

/// Clusters of several shards that are the same cluster, and the id that they are to share.
#[derive(Debug, Clone)]
pub struct MergeGroup {
    pub id: ClusterId,
    pub parts: Vec<ClusterSummary>,
}

/// Numbers term keys in order of first use.
#[derive(Default)]
pub struct TermColumns(HashMap<TermKey, u32>);

impl TermColumns {
    pub fn get_or_assign(&mut self, key: TermKey) -> u32 {
        let next_column = self.0.len() as u32;
        *self.0.entry(key).or_insert(next_column)
    }

    pub fn column_count(&self) -> usize {
        self.0.len()
    }
}
