//! The interface between the model and a way of clustering, and the types that cross it.

mod sample;
mod summary;

use std::collections::BTreeMap;

use textshoal_algorithms::CancellationToken;
use textshoal_algorithms::linear_algebra::QuantizedVector;
use textshoal_algorithms::partitioning::RefinementMode;

use crate::config::Settings;
use crate::error::Result;
use crate::ids::{ClusterId, ClusterSlot, StreamPosition, TermId};
use crate::store::{ClusterStore, MembershipObserver, SlotMapping};
use crate::text::Analysis;
use crate::vectorization::{FeatureSpace, FeatureVector};
use crate::vocabulary::TermCount;

pub use sample::{TermMatrix, WindowSample};
pub use summary::{ClusterSummary, MergeGroup, ShardSummary, SummaryDocument, TermColumns};

/// Buffers that a search reuses. The caller owns them, so that searching needs only `&self`.
#[derive(Debug, Clone, Default)]
pub struct SearchScratch {
    pub feature_vector: FeatureVector,
    /// The dot product of `feature_vector` with each topic center.
    pub center_dots: Vec<f32>,
    /// A dot product for each document, by the low bits of its position. Zero between searches.
    pub document_dots: Vec<i32>,
    /// The time and the key of each document with a nonzero dot product form a prefix of this.
    pub matched_documents: Vec<(i32, u32)>,
}

/// The parts of the model that a strategy works on.
pub struct StrategyContext<'a> {
    pub store: &'a mut ClusterStore,
    pub space: &'a FeatureSpace,
    pub scratch: &'a mut SearchScratch,
}

/// A document that is neither empty nor a duplicate, and is not in the store yet.
pub struct IncomingDocument<'a> {
    /// Empty if only the dense part is clustered.
    pub terms: &'a [TermCount],
    /// Its tokens correspond to `terms`.
    pub analysis: &'a Analysis,
    pub dense: QuantizedVector,
    pub timestamp_ms: Option<i64>,
    /// False if `timestamp_ms` is only the clock's time.
    pub is_dated: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct ClusterMatch {
    pub slot: ClusterSlot,
    pub score: f32,
}

/// The cluster that a strategy chose for a document, and what to store with it.
pub struct AssignmentDecision {
    pub cluster: ClusterMatch,
    pub dense: QuantizedVector,
    /// The document's time, or the clock's if the document appears to be misdated.
    pub timestamp_ms: Option<i64>,
    pub should_count_frequencies: bool,
}

/// A centroid as `(term weights, dense values)`, on the scale of unit vectors.
pub type Centroid = (Vec<(TermId, f32)>, Vec<f32>);

#[derive(Debug, Clone, Copy, Default)]
pub struct StoryQuality {
    pub coherence: Option<f64>,
    pub stability: Option<f64>,
}

pub type QualityEstimator =
    Box<dyn Fn(&CancellationToken) -> Result<BTreeMap<ClusterId, StoryQuality>> + Send + Sync>;

/// A way of clustering a stream. It changes memberships only through [`ClusterStore`], which
/// keeps the strategy's observer up to date.
pub trait ClusteringStrategy {
    /// The observer to pass to every membership change.
    fn observer_mut(&mut self) -> &mut dyn MembershipObserver;

    /// The fixed number of clusters, if there is one.
    fn topic_count(&self) -> Option<usize>;

    /// The number of its newest documents that each cluster keeps beyond the window.
    fn min_retained_documents(&self) -> usize;

    /// Whether text that two otherwise unrelated documents share may be a quotation, rather than
    /// boilerplate.
    fn tolerates_quotations(&self) -> bool;

    /// Takes over the settings that a model may change.
    fn apply_settings(&mut self, _settings: &Settings) {}

    /// Whether a copy with this publication time is a duplicate of a stored document.
    fn accepts_duplicate(
        &self,
        canonical_position: StreamPosition,
        published_ms: Option<i64>,
        store: &ClusterStore,
    ) -> bool;

    /// The existing cluster that [`Self::assign_document`] would choose, if any. For an undated
    /// document, it may be a story of any time.
    fn predict_cluster(
        &self,
        document: IncomingDocument,
        store: &ClusterStore,
        space: &FeatureSpace,
        scratch: &mut SearchScratch,
    ) -> Option<ClusterMatch>;

    /// Chooses or creates the cluster into which the caller then inserts the document. Returns
    /// None if the document's vector is zero.
    fn assign_document(
        &mut self,
        document: IncomingDocument,
        context: StrategyContext,
    ) -> Option<AssignmentDecision>;

    /// Runs the strategy's periodic tasks. It is called after each change of the stream position.
    fn run_periodic_tasks(&mut self, context: StrategyContext);

    /// Terms were evicted from the vocabulary and from all documents. `is_evicted` is indexed by id.
    fn on_terms_evicted(&mut self, is_evicted: &[bool], space: &FeatureSpace);

    /// The dense vectors of all documents were replaced.
    fn on_vectors_refitted(&mut self, context: StrategyContext);

    /// Recomputes the state that derives from the stored terms. Memberships do not change.
    fn rebuild_derived_state(&mut self, context: StrategyContext);

    /// Prepares a refinement of the live state, and discards any unfinished one.
    fn begin_refinement(&mut self, mode: RefinementMode, context: StrategyContext);

    /// Does a short step of the refinement, and returns whether it is finished. The model is valid
    /// between steps, so readers may run there; records must not be ingested there.
    fn continue_refinement(
        &mut self,
        context: StrategyContext,
        cancellation: &CancellationToken,
    ) -> Result<bool>;

    /// The truncated centroid that represents a cluster to other shards.
    fn compute_centroid(
        &self,
        slot: ClusterSlot,
        store: &ClusterStore,
        space: &FeatureSpace,
    ) -> Centroid;

    /// The documents that represent a cluster to other shards, where a centroid does not.
    fn sample_documents(&self, _slot: ClusterSlot, _space: &FeatureSpace) -> Vec<SummaryDocument> {
        Vec::new()
    }

    /// Decides which clusters of several shards are the same. It does not use the strategy's state.
    fn plan_merge_groups(
        &self,
        shards: &[ShardSummary],
        cancellation: &CancellationToken,
    ) -> Result<Vec<MergeGroup>>;

    /// Applies the groups of a merge plan. The shard may have changed since its summary.
    fn apply_merge_groups(
        &mut self,
        groups: &[MergeGroup],
        is_fully_refined: bool,
        thread_count: usize,
        context: StrategyContext,
    ) -> Result<()>;

    /// Initializes a new strategy from a concatenated store, and merges equivalent clusters.
    fn merge_concatenated_clusters(
        &mut self,
        slot_mappings: &[SlotMapping],
        context: StrategyContext,
        cancellation: &CancellationToken,
    ) -> Result<()>;

    /// A function that estimates the quality of each cluster of `sample`, if the strategy defines
    /// one. It runs without a lock on the model.
    fn create_quality_estimator(&self, _sample: &WindowSample) -> Option<QualityEstimator> {
        None
    }
}
