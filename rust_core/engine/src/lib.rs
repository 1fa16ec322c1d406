//! The textshoal engine: the state of a stream, with no Python and no I/O.
//!
//! Modules are declared in layers, one paragraph each, lowest first. A module imports only from
//! lower layers; `tests/layers.rs` reads this file and enforces that.

mod error;
mod ids;
mod schema;

mod config;
mod time;

pub mod text;

mod vocabulary;

mod vectorization;

mod scoring;
mod store;

mod description;
mod strategy;

mod changelog;
mod deduplication;
mod stories;
mod topics;

mod model;

pub mod persistence;
pub mod query;
mod sharding;

mod engine;

#[cfg(test)]
mod test_support;

pub use changelog::{ClusterRow, OutputOptions};
pub use config::{Settings, Weighting};
pub use description::{ClusterStatus, Description};
pub use engine::{
    Command, Engine, MaintenanceMetrics, MaintenanceStatus, SettingsChange, collect_training_pairs,
    create_merge_plan,
};
pub use error::{Error, FormatError, Result};
pub use ids::{ClusterId, StreamPosition};
pub use model::{
    ArchivedDocument, AssignmentTracker, BatchCounts, BatchResult, ChangeSet, MergePlan,
    ModelState, update_archived_documents,
};
pub use scoring::{DEFAULT_SCORER_JSON, FEATURES as SCORER_FEATURES, SCORER_IDENTITY};
pub use vectorization::{Vectorizer, VectorizerSettings};
