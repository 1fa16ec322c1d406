//! Format 1, as release 0.1 wrote it. Frozen: never change a type in this file.
//!
//! It includes copies of the `textshoal_algorithms` types of that release. Format 2 reuses the
//! types whose layout has not changed; to change one, define its successor in `v2`.

use std::collections::BTreeMap;
use std::sync::Arc;

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

#[derive(Debug, Serialize, Deserialize)]
pub struct Model {
    /// JSON that the Python package wrote.
    pub header: Vec<u8>,
    pub settings: Settings,
    pub vocabulary: Vocabulary,
    pub lsi_projection: Option<LsiProjection>,
    pub passage_cache: PassageCache,
    pub window: DocumentWindow,
    pub events: EventLog,
    pub clock: EventClock,
    pub clusters: ClusterTable,
    pub strategy: Strategy,
    pub maintenance: MaintenanceState,
    pub totals: DocumentTotals,
    pub vector_length: Option<usize>,
    pub expiry_scan: ExpiryScan,
}

/// Serializing this to JSON yields the keys and values of format 2.
#[derive(Debug, Serialize, Deserialize)]
pub struct Settings {
    pub k: Option<usize>,
    pub auto_k: bool,
    pub method: Method,
    pub refine: bool,
    pub seed: u64,
    pub lang: Option<String>,
    pub weighting: Weighting,
    pub stop_words: Vec<String>,
    pub synonyms: BTreeMap<String, String>,
    pub select: Option<SelectionMethod>,
    pub reduce: Option<Reduction>,
    pub dimensions: usize,
    pub embed: Option<String>,
    pub distance: String,
    pub refiner: Refiner,
    pub strictness: f32,
    pub search_depth: usize,
    pub confirm_at: u64,
    pub expire_days: f64,
    pub window: usize,
    pub max_terms: usize,
    pub shard: u64,
    pub shards: u64,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Method {
    KMeans,
    Fpf,
    Som,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Weighting {
    Binary,
    Tf,
    Tfidf,
    Sublinear,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SelectionMethod {
    Df,
    Strength,
    Gain,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reduction {
    Gaussian,
    Achlioptas,
    AchlioptasSparse,
    Lsi,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Refiner {
    Auto,
    KMeans,
    Spherical,
    Ir,
    Iv,
    Pam,
    Agglomerative,
    Divisive,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Vectorizer {
    pub settings: VectorizerSettings,
    pub vocabulary: Vocabulary,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct VectorizerSettings {
    pub text: TextSettings,
    pub weighting: Weighting,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct TextSettings {
    pub lang: Option<String>,
    pub stop_words: Vec<String>,
    pub synonyms: BTreeMap<String, String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct FixedU32(#[serde(with = "postcard::fixint::le")] pub u32);

#[derive(Debug, Serialize, Deserialize)]
pub struct FixedU64(#[serde(with = "postcard::fixint::le")] pub u64);

#[derive(Debug, Serialize, Deserialize)]
pub struct Vocabulary {
    pub usage: Vec<TermUsage>,
    /// The key and the surface form of each term id.
    pub entries: Vec<(FixedU64, CompactString)>,
    pub free_ids: Vec<u32>,
    pub frequencies: DocumentFrequencies,
    pub document_counter: u32,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct TermUsage {
    pub last_seen: u32,
    pub form_hash: u8,
    pub form_votes: u8,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct DocumentFrequencies {
    pub document_count: u32,
    pub by_term: Vec<u32>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct LsiProjection {
    pub dimensions: usize,
    pub loadings: Vec<f32>,
    pub rows_by_term: Vec<Option<u32>>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct PassageCache {
    pub entries: Vec<FixedU64>,
    pub occupied_count: usize,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct DocumentWindow {
    pub start: u64,
    pub recent: Vec<Option<StoredDocument>>,
    pub retained: Vec<(u64, StoredDocument)>,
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
    pub term_weights: Box<[(u32, i32)]>,
    pub dense: Arc<[i16]>,
    pub is_in_frequencies: bool,
    pub fingerprint: Option<u64>,
    pub headline: Box<str>,
    pub source: Option<Box<str>>,
    pub url: Option<Box<str>>,
    pub label_hash: Option<u64>,
    pub published_ms: Option<i64>,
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
}

#[derive(Debug, Serialize, Deserialize)]
pub struct EventClock {
    pub recent_timestamps_ms: Vec<i64>,
    pub now_ms: Option<i64>,
    pub out_of_orderness_ms: i64,
    pub observation_count: u8,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct TimeRange {
    pub first_ms: i64,
    pub last_ms: i64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ClusterTable {
    pub clusters: Vec<Option<Cluster>>,
    pub free_slots: Vec<u32>,
    pub next_id: u64,
    pub id_stride: u64,
    pub confirmation_size: u64,
    pub merge_history: Vec<(u64, u64)>,
    pub locally_expired_ids: Vec<u64>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Cluster {
    pub id: u64,
    pub size: u64,
    pub distinct_count: u64,
    pub time_range: Option<TimeRange>,
    pub is_confirmed: bool,
    pub is_expired: bool,
    pub is_shared: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Strategy {
    Stories(StoryIndex),
    Topics(TopicStrategy),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct StoryIndex {
    pub postings: Vec<Vec<(u32, i32)>>,
    pub search_depth: usize,
    pub background_mean: BackgroundMean,
    pub next_mean_update: u64,
    pub change_counts: BTreeMap<u32, u32>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct BackgroundMean {
    pub lexical: Vec<i32>,
    pub dense: Vec<i32>,
    pub squared_norms: [i64; 2],
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ExpiryScan {
    pub last_scan_ms: i64,
    pub earliest_position: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct TopicStrategy {
    pub slots_by_column: Vec<Option<u32>>,
    pub centers: TopicCenters,
    pub assignment_count: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum TopicCenters {
    KMeans(OnlineKMeans),
    KCenter(OnlineKCenter),
    Som(Option<Som>),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct OnlineKMeans {
    pub table: DenseMatrix,
    pub columns: Vec<ColumnStatistics>,
    pub window_size: usize,
}

/// Each row occupies `stride` values, of which the first `column_count` are used.
#[derive(Debug, Serialize, Deserialize)]
pub struct DenseMatrix {
    pub column_count: usize,
    pub stride: usize,
    pub values: Vec<f32>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ColumnStatistics {
    pub document_weight: f64,
    pub total_weight: f64,
    pub squared_norm: f64,
    pub dot_with_total: f64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct OnlineKCenter {
    pub centers: Vec<Option<Center>>,
    pub distance: String,
    pub radius: f64,
    pub dimensions: usize,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Center {
    pub indices: Vec<u32>,
    pub values: Vec<f32>,
    pub is_anchored: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Som {
    pub row_count: usize,
    pub column_count: usize,
    pub is_hexagonal: bool,
    /// The initial and the final value.
    pub learning_rate: (f32, f32),
    /// The initial and the final value.
    pub radius: (f32, f32),
    pub decay_steps: u64,
    pub dimensions: usize,
    pub weights: Vec<f32>,
    pub step_count: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct MaintenanceState {
    pub trigger: Option<MaintenanceTrigger>,
    /// With the position at which it takes effect.
    pub pending_refit: Option<(Refit, u64)>,
    pub history: MaintenanceHistory,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct MaintenanceTrigger {
    pub position: u64,
    pub interval_ms: u64,
    pub start_ms: Option<i64>,
    pub earliest_position: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct MaintenanceHistory {
    pub refinement_count: u64,
    pub last_refinement_position: u64,
    pub last_refit_position: u64,
    pub last_full_refinement_position: Option<u64>,
    pub last_merge_plan_position: u64,
    pub k_trend: i8,
    pub quality_samples: Vec<QualitySample>,
    pub created_count: u64,
    pub joined_count: u64,
    pub joined_score_sum: f64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct QualitySample {
    pub position: u64,
    pub timestamp_ms: Option<i64>,
    pub cluster_count: usize,
    pub mean_score: f64,
    pub creation_rate: f64,
    pub largest_share: f64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Refit {
    pub settings: Settings,
    pub sample: WindowSample,
    pub term_keys: Option<Vec<u64>>,
    pub repartition: Option<RepartitionTask>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct WindowSample {
    pub frequencies: DocumentFrequencies,
    pub clock: EventClock,
    pub documents: Vec<SampledDocument>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct SampledDocument {
    pub position: u64,
    pub cluster_id: u64,
    pub timestamp_ms: Option<i64>,
    pub terms: Vec<FixedU32>,
    pub dense: Arc<[i16]>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct RepartitionTask {
    pub mode: RefinementMode,
    pub seed: u64,
    pub ids_by_column: Vec<Option<u64>>,
    pub idle_columns: Vec<u32>,
    pub k_trend: i8,
    pub last_refit_position: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum RefinementMode {
    Incremental,
    Full,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct DocumentTotals {
    pub document_count: u64,
    pub duplicate_count: u64,
    pub unclustered_count: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct MergePlan {
    pub is_for_topics: bool,
    pub expired_ids: Vec<(u64, u64)>,
    pub groups: Vec<(u64, Vec<ClusterSummary>)>,
    pub id_bounds: (u64, u64),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ClusterSummary {
    pub id: u64,
    pub shard: u64,
    pub document_count: u32,
    pub time_range: Option<TimeRange>,
    pub has_new_documents: bool,
    pub is_live: bool,
    pub term_weights: Vec<(FixedU64, f32)>,
    pub dense: Vec<f32>,
}
