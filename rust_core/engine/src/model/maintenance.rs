//! The state of periodic refinement, and the steps of which the engine composes one.
//!
//! A refit runs on a sample while records keep arriving. It takes effect at a position that is
//! fixed when it is planned, so its duration does not affect the result.

use std::sync::Arc;

use serde::Serialize;
use textshoal_algorithms::CancellationToken;
use textshoal_algorithms::partitioning::RefinementMode;

use super::schedule::MaintenanceTrigger;
use super::{ModelState, Refit};
use crate::error::Result;
use crate::ids::StreamPosition;
use crate::schema;
use crate::vectorization::FeatureSpace;

const MAX_QUALITY_SAMPLES: usize = 512;

/// Describes the stream between two refinements. It serializes to the documented keys.
#[derive(Debug, Clone, Copy, Serialize)]
pub struct QualitySample {
    position: StreamPosition,
    #[serde(rename = "time")]
    timestamp_ms: Option<i64>,
    #[serde(rename = "clusters")]
    cluster_count: usize,
    mean_score: f64,
    #[serde(rename = "birth_rate")]
    creation_rate: f64,
    largest_share: f64,
}

#[derive(Debug, Clone, Default)]
pub struct MaintenanceState {
    trigger: Option<MaintenanceTrigger>,
    /// With the position at which it takes effect.
    pending_refit: Option<(Arc<Refit>, StreamPosition)>,
    refinement_count: u64,
    last_refinement_position: StreamPosition,
    last_full_refinement_position: Option<StreamPosition>,
    pub(super) last_refit_position: StreamPosition,
    pub(super) last_merge_plan_position: StreamPosition,
    /// The direction in which the last refit had weak evidence to change k.
    pub(super) k_trend: i8,
    quality_samples: Vec<QualitySample>,
    /// The assignments since the last quality sample.
    created_count: u64,
    joined_count: u64,
    joined_score_sum: f64,
}

impl MaintenanceState {
    pub fn pending_refit(&self) -> Option<&Arc<Refit>> {
        self.pending_refit.as_ref().map(|(refit, _)| refit)
    }

    pub fn refinement_count(&self) -> u64 {
        self.refinement_count
    }

    pub fn last_refinement_position(&self) -> StreamPosition {
        self.last_refinement_position
    }

    pub fn last_merge_plan_position(&self) -> StreamPosition {
        self.last_merge_plan_position
    }

    /// Oldest first.
    pub fn quality_samples(&self) -> &[QualitySample] {
        &self.quality_samples
    }

    pub(super) fn record_assignment(&mut self, is_new_cluster: bool, score: f32) {
        if is_new_cluster {
            self.created_count += 1;
        } else {
            self.joined_count += 1;
            self.joined_score_sum += f64::from(score);
        }
    }

    pub fn to_schema(&self) -> schema::MaintenanceState {
        let quality_samples = self.quality_samples.iter().map(
            |&QualitySample {
                 position,
                 timestamp_ms,
                 cluster_count,
                 mean_score,
                 creation_rate,
                 largest_share,
             }| {
                schema::QualitySample {
                    position,
                    timestamp_ms,
                    cluster_count,
                    mean_score,
                    creation_rate,
                    largest_share,
                }
            },
        );
        schema::MaintenanceState {
            trigger: self.trigger.map(MaintenanceTrigger::to_schema),
            pending_refit: self
                .pending_refit
                .as_ref()
                .map(|(refit, position)| (refit.to_schema(), *position)),
            history: schema::MaintenanceHistory {
                refinement_count: self.refinement_count,
                last_refinement_position: self.last_refinement_position,
                last_refit_position: self.last_refit_position,
                last_full_refinement_position: self.last_full_refinement_position,
                last_merge_plan_position: self.last_merge_plan_position,
                k_trend: self.k_trend,
                quality_samples: quality_samples.collect(),
                created_count: self.created_count,
                joined_count: self.joined_count,
                joined_score_sum: self.joined_score_sum,
            },
        }
    }

    pub(super) fn from_schema(
        stored: schema::MaintenanceState,
        space: &FeatureSpace,
    ) -> Result<Self> {
        let schema::MaintenanceState {
            trigger,
            pending_refit,
            history,
        } = stored;
        let quality_samples = history.quality_samples.into_iter().map(
            |schema::QualitySample {
                 position,
                 timestamp_ms,
                 cluster_count,
                 mean_score,
                 creation_rate,
                 largest_share,
             }| {
                QualitySample {
                    position,
                    timestamp_ms,
                    cluster_count,
                    mean_score,
                    creation_rate,
                    largest_share,
                }
            },
        );
        let pending_refit = match pending_refit {
            Some((refit, position)) => {
                Some((Arc::new(Refit::from_schema(refit, space)?), position))
            }
            None => None,
        };
        Ok(Self {
            trigger: trigger.map(MaintenanceTrigger::from_schema),
            pending_refit,
            refinement_count: history.refinement_count,
            last_refinement_position: history.last_refinement_position,
            last_full_refinement_position: history.last_full_refinement_position,
            last_refit_position: history.last_refit_position,
            last_merge_plan_position: history.last_merge_plan_position,
            k_trend: history.k_trend,
            quality_samples: quality_samples.collect(),
            created_count: history.created_count,
            joined_count: history.joined_count,
            joined_score_sum: history.joined_score_sum,
        })
    }
}

impl ModelState {
    pub(crate) fn is_maintenance_due(&self) -> bool {
        self.maintenance
            .trigger
            .is_some_and(|trigger| trigger.is_due(self.position(), self.store.clock().now_ms()))
    }

    /// Whether no record has been ingested since the last full refinement.
    pub(crate) fn is_fully_refined(&self) -> bool {
        self.maintenance.last_full_refinement_position == Some(self.position())
    }

    pub(crate) fn begin_refinement(&mut self, mode: RefinementMode) {
        let (strategy, context) = self.borrow_strategy();
        strategy.begin_refinement(mode, context);
    }

    /// Runs one step, and returns whether the refinement is finished.
    pub(crate) fn continue_refinement(&mut self, cancellation: &CancellationToken) -> Result<bool> {
        let (strategy, context) = self.borrow_strategy();
        strategy.continue_refinement(context, cancellation)
    }

    /// Records a completed refinement. An incremental one also schedules the next.
    pub(crate) fn record_refinement(&mut self, mode: RefinementMode) {
        let position = self.position();
        self.maintenance.refinement_count += 1;
        self.maintenance.last_refinement_position = position;
        match mode {
            RefinementMode::Full => self.maintenance.last_full_refinement_position = Some(position),
            RefinementMode::Incremental => self.schedule_maintenance(),
        }
        self.record_quality_sample();
    }

    /// Makes `refit` take effect after a quarter as many records as it has documents.
    pub(crate) fn set_pending_refit(&mut self, refit: Arc<Refit>) {
        let due_position = self.position() + refit.document_count() as u64 / 4;
        self.maintenance.last_refit_position = self.position();
        self.maintenance.pending_refit = Some((refit, due_position));
    }

    pub(crate) fn take_pending_refit(&mut self) -> Option<Arc<Refit>> {
        self.maintenance
            .pending_refit
            .take()
            .map(|(refit, _)| refit)
    }

    pub(super) fn schedule_maintenance(&mut self) {
        self.maintenance.trigger = MaintenanceTrigger::schedule_next(
            self.settings(),
            self.position(),
            self.store.clock().now_ms(),
        );
    }

    /// Format 1 could store a model between one maintenance and the scheduling of the next.
    pub(super) fn ensure_maintenance_is_scheduled(&mut self) {
        if self.maintenance.trigger.is_none() {
            self.schedule_maintenance();
        }
    }

    pub(super) fn start_maintenance_clock(&mut self) {
        if let Some(trigger) = &mut self.maintenance.trigger {
            trigger.start_clock(self.store.clock().now_ms());
        }
    }

    pub(super) fn is_refit_due(&self) -> bool {
        self.maintenance
            .pending_refit
            .as_ref()
            .is_some_and(|(_, due_position)| self.position() >= *due_position)
    }

    /// A positive upper bound on the records before maintenance or the pending refit is due.
    pub(super) fn count_records_until_maintenance(&self) -> usize {
        let trigger_position = self
            .maintenance
            .trigger
            .map(|trigger| trigger.latest_position());
        let refit_position = self
            .maintenance
            .pending_refit
            .as_ref()
            .map(|(_, position)| *position);
        let due_position = trigger_position.into_iter().chain(refit_position).min();
        due_position.map_or(usize::MAX, |position| {
            position.saturating_sub(self.position()).max(1) as usize
        })
    }

    fn record_quality_sample(&mut self) {
        let Self {
            maintenance, store, ..
        } = self;
        let assignment_count = maintenance.created_count + maintenance.joined_count;
        if assignment_count == 0 {
            return;
        }
        if maintenance.quality_samples.len() >= MAX_QUALITY_SAMPLES {
            // Downsampling the older half keeps samples from the whole stream.
            let samples = std::mem::take(&mut maintenance.quality_samples)
                .into_iter()
                .enumerate();
            let retained =
                samples.filter(|(index, _)| index % 2 == 0 || *index >= MAX_QUALITY_SAMPLES / 2);
            maintenance.quality_samples = retained.map(|(_, sample)| sample).collect();
        }
        let sizes: Vec<usize> = store
            .live_clusters()
            .map(|(_, cluster)| cluster.members.len())
            .collect();
        maintenance.quality_samples.push(QualitySample {
            position: store.position(),
            timestamp_ms: store.clock().now_ms(),
            cluster_count: sizes.len(),
            mean_score: maintenance.joined_score_sum / maintenance.joined_count.max(1) as f64,
            creation_rate: maintenance.created_count as f64 / assignment_count as f64,
            largest_share: sizes.iter().copied().max().unwrap_or(0) as f64
                / store.window().document_count().max(1) as f64,
        });
        (
            maintenance.created_count,
            maintenance.joined_count,
            maintenance.joined_score_sum,
        ) = (0, 0, 0.0);
    }
}
