//! The operations, other than records, that change a model.

use std::sync::Arc;

use crate::changelog::OutputOptions;
use crate::config::Settings;
use crate::error::{Error, Result};
use crate::ids::{ClusterId, StreamPosition};
use crate::model::{MergePlan, ModelState};
use crate::persistence::deserialize_merge_plan;

/// A command must be logged in order with the records, so that a replay equals the live run.
/// [`Engine::validate_command`](super::Engine::validate_command) rejects one before it is logged.
#[derive(Debug, Clone)]
pub enum Command {
    /// Refines the whole window. If it is cancelled, the model is valid and partly refined.
    Refine,
    /// Runs the periodic maintenance now, and schedules the next from here.
    BeginMaintenance,
    /// Applies the pending refit, if any, before the position at which it is due.
    FinishMaintenance,
    Configure(SettingsChange),
    /// Completes the removal of these documents, at a cost that is linear in the window.
    EraseTraces(Vec<String>),
    ConfigureOutputs(OutputOptions),
    /// Publishes the rows of the changed clusters now.
    PublishClusters,
    /// Publishes the totals of the cluster rows, in JSON Lines, that shards have published.
    CombineClusterRows(Vec<u8>),
    ApplyMergePlan(MergePlan),
    /// Merges copies of other models into this one. If it fails, the model is unchanged.
    MergeModels(Vec<ModelState>),
    /// Skips cluster ids and event numbers that another version may have published.
    ReserveIdentifiers {
        cluster_count: u64,
        event_count: u64,
    },
    /// Makes the first id of each pair an alias of the second, and moves its documents.
    MergeClusterIds(Vec<(ClusterId, ClusterId)>),
    /// Emits the current cluster of the documents from `start_position` on, and of `document_ids`.
    RepublishMemberships {
        start_position: StreamPosition,
        document_ids: Vec<String>,
    },
}

/// New values of the settings that may change during a stream. None keeps a value.
#[derive(Debug, Clone)]
pub struct SettingsChange {
    pub strictness: Option<f32>,
    /// The inner None is the built-in scorer.
    pub scorer: Option<Option<Arc<str>>>,
}

impl SettingsChange {
    pub(super) fn apply_to(&self, settings: &Settings) -> Settings {
        Settings {
            strictness: self.strictness.unwrap_or(settings.strictness),
            scorer: self
                .scorer
                .clone()
                .unwrap_or_else(|| settings.scorer.clone()),
            ..settings.clone()
        }
    }
}

impl Command {
    /// Decodes the output of [`create_merge_plan`](super::create_merge_plan).
    pub fn from_merge_plan(bytes: &[u8]) -> Result<Self> {
        match deserialize_merge_plan(bytes) {
            Ok(plan) => Ok(Self::ApplyMergePlan(plan)),
            Err(Error::Format(error)) => Err(Error::InvalidMergePlan {
                reason: error.to_string(),
            }),
            Err(error) => Err(error),
        }
    }
}
