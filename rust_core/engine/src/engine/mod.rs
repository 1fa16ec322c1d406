//! The thread-safe interface to a model.
//!
//! `writer_mutex` serializes the operations that change the model, and snapshots. The holder takes
//! the write lock on `state` only for short sections, between which the model is valid. So readers
//! never wait for a whole refinement, and no writer queues ahead of them during a snapshot.

mod command;
mod refit_job;
mod training;

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Mutex, RwLock, RwLockWriteGuard};
use textshoal_algorithms::partitioning::RefinementMode;
use textshoal_algorithms::{CancellationToken, run_in_thread_pool};
use textshoal_input::Batch;

use crate::config::Settings;
use crate::error::Result;
use crate::model::{
    BatchResult, IngestOutcome, ModelState, deserialize_cluster_rows, resolve_merged_ids,
    validate_settings,
};
use crate::persistence::{self, LoadedModel};
use crate::query::ModelReader;
use crate::sharding::{plan_merge, summarize_shard};
use crate::vectorization::AnalyzerPool;
use refit_job::RefitJob;

pub use command::{Command, SettingsChange};
pub use training::collect_training_pairs;

/// A refit of fewer documents is applied immediately.
const MIN_BACKGROUND_REFIT_DOCUMENTS: usize = 512;
/// A refinement yields to readers at this interval, which has no effect on its result.
const WRITE_SECTION_DURATION: Duration = Duration::from_millis(20);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum MaintenanceStatus {
    /// No record has been ingested since the last refinement.
    Fresh,
    Stale,
    /// A refit is pending, and is being computed.
    Running,
    /// A refit is pending, and no thread is computing it.
    Ready,
}

/// Counters of this process, for monitoring. They are not part of the model.
#[derive(Debug, Clone, Copy, Default)]
pub struct MaintenanceMetrics {
    /// The number of periodic maintenance runs, scheduled or commanded.
    pub run_count: u64,
    /// The wall-clock time for which maintenance and commands have blocked ingestion.
    pub duration: Duration,
}

pub struct Engine {
    state: RwLock<ModelState>,
    writer_mutex: Mutex<()>,
    analyzers: AnalyzerPool,
    /// Computes the pending refit of `state`.
    refit_job: Mutex<Option<RefitJob>>,
    metrics: Mutex<MaintenanceMetrics>,
}

impl Engine {
    /// `thread_count` defaults to the number of cores, and never affects a result.
    pub fn new(settings: Settings, thread_count: Option<usize>) -> Result<Self> {
        validate_settings(&settings)?;
        let analyzers = AnalyzerPool::for_model(&settings, thread_count)?;
        Ok(Self::from_state(ModelState::new(settings), analyzers))
    }

    /// Returns the engine, and the `header` that was passed to [`Self::to_bytes`].
    pub fn from_bytes(bytes: &[u8], thread_count: Option<usize>) -> Result<(Self, Vec<u8>)> {
        let LoadedModel {
            header,
            state,
            analyzers,
        } = persistence::deserialize_model(bytes, thread_count)?;
        Ok((Self::from_state(state, analyzers), header))
    }

    pub fn to_bytes(&self, header: &[u8]) -> Vec<u8> {
        let _writer = self.writer_mutex.lock();
        persistence::serialize_model(&self.state.read(), header)
    }

    /// A copy of the model, for [`Command::MergeModels`].
    pub fn clone_state(&self) -> ModelState {
        let _writer = self.writer_mutex.lock();
        self.state.read().clone()
    }

    /// Ingests some of the records of `batch` that have no entry in `result` yet, and runs the
    /// maintenance that becomes due. Returns whether the batch is finished; if not, call it again.
    pub fn add(&self, batch: &Batch, result: &mut BatchResult) -> bool {
        let _writer = self.writer_mutex.lock();
        self.start_refit_job();
        let outcome =
            self.update_state(|state| state.ingest_records(batch, &self.analyzers, result));
        if outcome == IngestOutcome::RefitRequired {
            self.finish_refit();
        }
        if self.state.read().is_maintenance_due() {
            self.measure_duration(|| self.run_maintenance());
        }
        self.update_state(|state| state.publish_due_changes(&self.analyzers, result));
        self.update_state(|state| state.drain_events(result));
        result.record_count() >= batch.records.len()
    }

    /// The assignment that each record would get. The model is unchanged.
    pub fn predict(&self, batch: &Batch) -> BatchResult {
        self.state.read().predict_records(batch, &self.analyzers)
    }

    /// Fails if [`Self::execute`] would reject `command` in the current state.
    pub fn validate_command(&self, command: &Command) -> Result<()> {
        match command {
            Command::Refine
            | Command::BeginMaintenance
            | Command::FinishMaintenance
            | Command::RepublishMemberships { .. } => Ok(()),
            Command::EraseTraces(_) | Command::ConfigureOutputs(_) | Command::PublishClusters => {
                Ok(())
            }
            Command::CombineClusterRows(lines) => deserialize_cluster_rows(lines).map(drop),
            Command::ApplyMergePlan(plan) => self.state.read().validate_merge_plan(plan),
            Command::MergeModels(others) => self.state.read().validate_merge(others),
            Command::Configure(change) => {
                validate_settings(&change.apply_to(self.state.read().settings()))
            }
            &Command::ReserveIdentifiers {
                cluster_count,
                event_count,
            } => self
                .state
                .read()
                .store()
                .validate_reservation(cluster_count, event_count),
            Command::MergeClusterIds(pairs) => {
                let state = self.state.read();
                pairs
                    .iter()
                    .flat_map(|&(source_id, target_id)| [source_id, target_id])
                    .try_for_each(|id| state.store().validate_issued_id(id))
            }
        }
    }

    /// Validates and runs `command`, and appends its events to `result`, even if it is cancelled.
    pub fn execute(
        &self,
        command: &Command,
        result: &mut BatchResult,
        cancellation: &CancellationToken,
    ) -> Result<()> {
        let _writer = self.writer_mutex.lock();
        self.validate_command(command)?;
        let outcome = self.measure_duration(|| self.run_command(command, result, cancellation));
        if matches!(command, Command::MergeModels(_)) && outcome.is_ok() {
            self.update_state(|state| state.record_window(result));
        }
        self.update_state(|state| state.publish_due_changes(&self.analyzers, result));
        self.update_state(|state| state.drain_events(result));
        outcome
    }

    /// Runs `query` on a consistent view of the model, concurrently with other queries.
    pub fn read<T>(&self, query: impl FnOnce(ModelReader) -> T) -> T {
        query(ModelReader::new(&self.state.read(), &self.analyzers))
    }

    /// The input of [`create_merge_plan`] for this shard.
    pub fn create_shard_summary(&self) -> Result<Vec<u8>> {
        let _writer = self.writer_mutex.lock();
        let summary = summarize_shard(&self.state.read())?;
        Ok(persistence::serialize_shard_summary(&summary))
    }

    /// Replaces the cluster ids in serialized assignments that have been merged since.
    pub fn resolve_merged_ids(&self, assignment_lines: &[u8]) -> Result<Vec<u8>> {
        resolve_merged_ids(assignment_lines, self.state.read().store())
    }

    pub fn get_maintenance_status(&self) -> MaintenanceStatus {
        let is_running = self
            .refit_job
            .lock()
            .as_ref()
            .is_some_and(RefitJob::is_running);
        let state = self.state.read();
        match state.maintenance().pending_refit() {
            Some(_) if is_running => MaintenanceStatus::Running,
            Some(_) => MaintenanceStatus::Ready,
            None if state.position() > state.maintenance().last_refinement_position() => {
                MaintenanceStatus::Stale
            }
            None => MaintenanceStatus::Fresh,
        }
    }

    /// The contents of the model's scorer file, or None if it uses the built-in scorer.
    pub fn get_scorer(&self) -> Option<Arc<str>> {
        self.state.read().settings().scorer.clone()
    }

    pub fn get_maintenance_metrics(&self) -> MaintenanceMetrics {
        *self.metrics.lock()
    }

    fn from_state(state: ModelState, analyzers: AnalyzerPool) -> Self {
        Self {
            state: RwLock::new(state),
            writer_mutex: Mutex::default(),
            analyzers,
            refit_job: Mutex::default(),
            metrics: Mutex::default(),
        }
    }

    // The callers of the remaining methods hold `writer_mutex`.

    /// One write section. Readers that are waiting at its end run before the next.
    fn update_state<T>(&self, update: impl FnOnce(&mut ModelState) -> T) -> T {
        let mut state = self.state.write();
        let output = update(&mut state);
        RwLockWriteGuard::unlock_fair(state);
        output
    }

    fn measure_duration<T>(&self, operation: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let output = operation();
        self.metrics.lock().duration += start.elapsed();
        output
    }

    fn run_command(
        &self,
        command: &Command,
        result: &mut BatchResult,
        cancellation: &CancellationToken,
    ) -> Result<()> {
        match command {
            Command::Refine => self.run_full_refinement(cancellation)?,
            Command::BeginMaintenance => self.run_maintenance(),
            Command::FinishMaintenance => self.finish_refit(),
            Command::Configure(change) => {
                self.update_state(|state| state.update_settings(change.apply_to(state.settings())))
            }
            Command::EraseTraces(document_ids) => {
                self.finish_refit();
                self.update_state(|state| {
                    state.erase_traces(document_ids);
                    state.publish_clusters(&self.analyzers, result);
                });
            }
            Command::ConfigureOutputs(options) => {
                self.update_state(|state| state.configure_outputs(options))
            }
            Command::PublishClusters => {
                self.update_state(|state| state.publish_clusters(&self.analyzers, result))
            }
            Command::CombineClusterRows(lines) => {
                self.update_state(|state| state.combine_cluster_rows(lines, result))?
            }
            Command::ApplyMergePlan(plan) => {
                self.finish_refit();
                self.update_state(|state| {
                    state.apply_merge_plan(plan, self.analyzers.thread_count())
                })?;
                // The parts of a shared cluster can be summed only if all shards publish here.
                self.update_state(|state| state.publish_clusters(&self.analyzers, result));
            }
            Command::MergeModels(others) => {
                let merged = self.state.read().merge_models(others, cancellation)?;
                *self.refit_job.lock() = None;
                // The previous state is dropped after the write section.
                self.update_state(|state| std::mem::replace(state, merged));
            }
            &Command::ReserveIdentifiers {
                cluster_count,
                event_count,
            } => {
                self.update_state(|state| state.reserve_identifiers(cluster_count, event_count));
            }
            Command::MergeClusterIds(pairs) => {
                // A pending refit was planned for the clusters before these merges.
                if !pairs.is_empty() {
                    self.discard_refit();
                }
                self.update_state(|state| state.merge_cluster_ids(pairs));
            }
            Command::RepublishMemberships {
                start_position,
                document_ids,
            } => {
                self.update_state(|state| {
                    state.republish_memberships(*start_position, document_ids)
                });
            }
        }
        Ok(())
    }

    /// Refines what has changed, and starts a refit if one is needed. It cannot be cancelled, and
    /// it ends by scheduling the next run, so no interruption leaves the model without a schedule.
    fn run_maintenance(&self) {
        self.finish_refit();
        self.refine_live_state(RefinementMode::Incremental, &CancellationToken::default())
            .expect("only cancellation fails a refinement");
        let refit = self.state.read().plan_refit(RefinementMode::Incremental);
        if let Some(refit) = refit {
            let is_small = refit.document_count() < MIN_BACKGROUND_REFIT_DOCUMENTS;
            self.update_state(|state| state.set_pending_refit(Arc::new(refit)));
            if is_small {
                self.finish_refit();
            } else {
                self.start_refit_job();
            }
        }
        self.update_state(|state| state.record_refinement(RefinementMode::Incremental));
        self.metrics.lock().run_count += 1;
    }

    fn run_full_refinement(&self, cancellation: &CancellationToken) -> Result<()> {
        let refit = self.state.read().plan_refit(RefinementMode::Full);
        if let Some(refit) = refit {
            self.discard_refit();
            let output =
                run_in_thread_pool(self.analyzers.thread_count(), || refit.run(cancellation))?;
            self.update_state(|state| state.apply_refit(&refit, output));
        }
        self.refine_live_state(RefinementMode::Full, cancellation)?;
        self.update_state(|state| state.record_refinement(RefinementMode::Full));
        Ok(())
    }

    fn refine_live_state(
        &self,
        mode: RefinementMode,
        cancellation: &CancellationToken,
    ) -> Result<()> {
        let run_section = |state: &mut ModelState| -> Result<bool> {
            let deadline = Instant::now() + WRITE_SECTION_DURATION;
            while !state.continue_refinement(cancellation)? {
                if Instant::now() >= deadline {
                    return Ok(false);
                }
            }
            Ok(true)
        };
        self.update_state(|state| state.begin_refinement(mode));
        while !self.update_state(run_section)? {}
        Ok(())
    }

    /// Does nothing if no refit is pending, or if its job exists.
    fn start_refit_job(&self) {
        let pending_refit = self.state.read().maintenance().pending_refit().cloned();
        if let Some(refit) = pending_refit {
            self.refit_job
                .lock()
                .get_or_insert_with(|| RefitJob::start(refit, self.analyzers.thread_count()));
        }
    }

    fn discard_refit(&self) {
        *self.refit_job.lock() = None;
        self.update_state(ModelState::take_pending_refit);
    }

    /// Waits for the pending refit without a lock on the model, and applies it.
    fn finish_refit(&self) {
        let Some(refit) = self.update_state(ModelState::take_pending_refit) else {
            return;
        };
        let job = self.refit_job.lock().take();
        let output = job.and_then(RefitJob::wait_for_output).unwrap_or_else(|| {
            let is_small = refit.document_count() < MIN_BACKGROUND_REFIT_DOCUMENTS;
            let thread_count = if is_small {
                1
            } else {
                self.analyzers.thread_count()
            };
            run_in_thread_pool(thread_count, || refit.run(&CancellationToken::default()))
        });
        // A refit fails only on a degenerate sample, for which the current clustering is kept.
        if let Ok(output) = output {
            self.update_state(|state| state.apply_refit(&refit, output));
        }
    }
}

/// Computes the plan for [`Command::from_merge_plan`] from the summaries of all shards.
pub fn create_merge_plan(summaries: &[&[u8]], cancellation: &CancellationToken) -> Result<Vec<u8>> {
    let shards = summaries
        .iter()
        .map(|bytes| persistence::deserialize_shard_summary(bytes))
        .collect::<Result<Vec<_>>>()?;
    Ok(persistence::serialize_merge_plan(&plan_merge(
        &shards,
        cancellation,
    )?))
}

#[cfg(test)]
mod tests;
