//! Format 2: the contents of the sections of a container.

use std::collections::BTreeMap;
use std::sync::Arc;

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

pub use super::v1::{
    Center, Cluster, ClusterSummary, ClusterTable, ColumnStatistics, DenseMatrix,
    DocumentFrequencies, DocumentTotals, FixedU32, FixedU64, LsiProjection, MaintenanceHistory,
    MaintenanceTrigger, MergePlan, OnlineKCenter, OnlineKMeans, PassageCache, QualitySample,
    RefinementMode, RepartitionTask, SampledDocument, Som, TermUsage, TimeRange, TopicCenters,
    TopicStrategy,
};

/// The decoded sections of a model, other than its header and its settings.
#[derive(Debug)]
pub struct Model {
    pub identities: Identities,
    pub vocabulary: Vocabulary,
    pub features: FeatureSpace,
    pub passage_cache: PassageCache,
    pub store: ClusterStore,
    pub documents: Vec<(u64, StoredDocument)>,
    pub events: EventLog,
    /// None for topics, and if another scorer wrote it.
    pub stories: Option<StoryStrategy>,
    pub topics: Option<TopicStrategy>,
    pub maintenance: MaintenanceState,
    pub totals: DocumentTotals,
    pub evicted_source_counts: EvictedSourceCounts,
}

/// By cluster slot.
pub type EvictedSourceCounts = Vec<(u32, BTreeMap<CompactString, u64>)>;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct TextDetails {
    pub language_code: Option<CompactString>,
    pub keywords: Box<str>,
    pub signature: DocumentSignature,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct DocumentSignature {
    pub title_term_count: u8,
    pub number_count: u8,
    pub capitalized_mask: u64,
    pub lowercase_mask: u64,
    pub facts: Vec<FixedU32>,
}

/// The versions of the code that derived the stored data. Stored as JSON.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Identities {
    pub analyzer: String,
    pub scorer: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct FeatureSpace {
    pub lsi_projection: Option<LsiProjection>,
    pub vector_length: Option<usize>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct EventClock {
    /// Newest first.
    pub samples: Vec<ClockSample>,
    pub now_ms: Option<i64>,
    pub center_ms: i64,
    pub tolerance_ms: u64,
    pub out_of_orderness_ms: i64,
    pub observation_count: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ClockSample {
    pub timestamp_ms: i64,
    pub source_hash: Option<u64>,
    pub observation_number: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ClusterStore {
    pub window_start: u64,
    pub window_end: u64,
    pub clock: EventClock,
    pub clusters: ClusterTable,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Vocabulary {
    pub terms: super::v1::Vocabulary,
    /// For each term id, the documents that wrote it capitalized and in lowercase.
    pub capitalization_counts: Vec<[u8; 2]>,
    /// For each term id, the documents that have it. All are zero after a migration.
    pub reference_counts: Vec<u8>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct StoredDocument {
    pub id: CompactString,
    pub content_hash: u64,
    pub timestamp_ms: Option<i64>,
    pub cluster_slot: Option<u32>,
    pub score: f32,
    pub canonical_position: Option<u64>,
    pub terms: Vec<FixedU32>,
    pub dense: Arc<[i16]>,
    pub is_in_frequencies: bool,
    pub fingerprint: Option<u64>,
    pub headline: Box<str>,
    pub lead: Box<str>,
    pub kept_fields: Option<Box<str>>,
    pub text_hash: FixedU32,
    pub source: Option<Box<str>>,
    pub url: Option<Box<str>>,
    pub label_hash: Option<u64>,
    pub published_ms: Option<i64>,
    pub text: TextDetails,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct EventLog {
    pub last_sequence_number: u64,
    pub events: Vec<Event>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Event {
    pub sequence_number: u64,
    pub position: u64,
    pub timestamp_ms: Option<i64>,
    pub cluster_id: Option<u64>,
    pub kind: EventKind,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum EventKind {
    Born,
    Confirmed,
    Merged {
        target_id: u64,
    },
    Split {
        parent_id: u64,
    },
    Moved {
        document_id: CompactString,
        previous_id: Option<u64>,
    },
    Expired,
    Reopened,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct StoryStrategy {
    /// One for each distinct document of the window, in order.
    pub documents: Vec<StoryDocument>,
    pub dense_mean: Vec<i32>,
    pub document_count: u64,
    pub nearest_similarity: f32,
    pub background_similarity: f32,
    pub next_update_count: u64,
    pub change_counts: BTreeMap<u32, u32>,
    pub expiry: ExpirySchedule,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct StoryDocument {
    pub terms: Arc<[(u32, [i16; 4])]>,
    pub phrases: Arc<[(u32, [i16; 2])]>,
    /// Minutes since 1970.
    pub time: Option<i32>,
    pub neighbors: Vec<(u32, f32)>,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct ExpirySchedule {
    pub last_scan_ms: i64,
    pub earliest_scan_position: u64,
}

/// A story vector with term keys, which unlike term ids are the same in every shard.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SummaryDocument {
    pub terms: Vec<(u64, [i16; 4])>,
    pub phrases: Arc<[(u32, [i16; 2])]>,
    pub dense: Arc<[i16]>,
    pub time: Option<i32>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct MaintenanceState {
    pub trigger: Option<MaintenanceTrigger>,
    /// With the position at which it takes effect.
    pub pending_refit: Option<(Refit, u64)>,
    pub history: MaintenanceHistory,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct WindowSample {
    pub frequencies: DocumentFrequencies,
    pub clock: EventClock,
    pub documents: Vec<SampledDocument>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Refit {
    pub sample: WindowSample,
    pub term_keys: Option<Vec<u64>>,
    pub repartition: Option<RepartitionTask>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ShardSummary {
    pub clock: EventClock,
    pub is_fully_refined: bool,
    pub clusters: Vec<(ClusterSummary, Vec<SummaryDocument>)>,
    pub recent_merges: Vec<(u64, u64)>,
    pub locally_expired_ids: Vec<u64>,
    pub id_bounds: (u64, u64),
}
