//! Measures of clustering quality, and the number of topics that the window supports.

use std::collections::BTreeMap;

use serde::Serialize;
use textshoal_algorithms::evaluation::choose_k;
use textshoal_algorithms::evaluation::internal::{
    ApproximateMeasures, ExactMeasures, compute_cosine_measures,
};
use textshoal_algorithms::partitioning::RefinementMode;
use textshoal_algorithms::{CancellationToken, run_in_thread_pool};

use super::ModelReader;
use crate::error::Result;
use crate::ids::ClusterId;
use crate::strategy::{QualityEstimator, WindowSample};
use crate::topics::MAX_AUTO_K;

const MAX_DOCUMENTS: usize = 20_000;
/// With dense vectors every document is compared with every story, so the sample is smaller.
const MAX_DENSE_STORY_DOCUMENTS: usize = 2_000;

#[derive(Serialize)]
struct ClusterQuality {
    cluster: ClusterId,
    size: usize,
    silhouette: f64,
    stability: Option<f64>,
    coherence: Option<f64>,
}

#[derive(Serialize)]
struct InternalMeasures {
    #[serde(flatten)]
    exact: ExactMeasures,
    #[serde(flatten)]
    approximate: ApproximateMeasures,
}

#[derive(Serialize)]
struct Validation {
    documents: usize,
    internal: InternalMeasures,
    /// Empty: Python computes the external measures.
    external: BTreeMap<String, f64>,
    clusters: Vec<ClusterQuality>,
}

#[derive(Serialize)]
struct PredictionStrength {
    k: usize,
    score: f64,
    tibshirani: Option<f64>,
    fpf: Option<f64>,
}

#[derive(Serialize)]
struct KCheck {
    best: usize,
    current: Option<usize>,
    curve: Vec<PredictionStrength>,
}

/// A copy of the newest documents, which is evaluated without a lock on the model.
pub struct ValidationSample {
    sample: WindowSample,
    topic_count: Option<usize>,
    quality_estimator: Option<QualityEstimator>,
    thread_count: usize,
}

impl ModelReader<'_> {
    pub fn create_validation_sample(self) -> ValidationSample {
        let (strategy, space) = (self.state.strategy(), self.state.space());
        let topic_count = strategy.topic_count();
        let max_count = if topic_count.is_none() && space.dense_dimensions() > 0 {
            MAX_DENSE_STORY_DOCUMENTS
        } else {
            MAX_DOCUMENTS
        };
        let sample = WindowSample::from_newest(self.state.store(), space, max_count);
        ValidationSample {
            quality_estimator: strategy.create_quality_estimator(&sample),
            sample,
            topic_count,

            thread_count: self.analyzers.thread_count(),
        }
    }
}

impl ValidationSample {
    pub fn compute_measures(
        &self,
        cancellation: &CancellationToken,
    ) -> Result<impl Serialize + use<>> {
        let labels: Vec<ClusterId> = self
            .sample
            .documents
            .iter()
            .map(|document| document.cluster_id)
            .collect();
        let measures = run_in_thread_pool(self.thread_count, || {
            compute_cosine_measures(&self.sample.build_feature_matrix(), &labels)
        });
        let qualities = match &self.quality_estimator {
            Some(estimate_quality) => estimate_quality(cancellation)?,
            None => BTreeMap::new(),
        };
        let clusters = measures.clusters.iter().map(|cluster| ClusterQuality {
            cluster: cluster.label,
            size: cluster.size,
            silhouette: cluster.silhouette,
            stability: qualities
                .get(&cluster.label)
                .and_then(|quality| quality.stability),
            coherence: qualities
                .get(&cluster.label)
                .and_then(|quality| quality.coherence),
        });
        Ok(Validation {
            documents: labels.len(),
            clusters: clusters.collect(),
            internal: InternalMeasures {
                exact: measures.exact,
                approximate: measures.approximate,
            },
            external: BTreeMap::new(),
        })
    }

    /// The prediction strength of each k up to `max_k`.
    pub fn check_k(
        &self,
        max_k: Option<usize>,
        cancellation: &CancellationToken,
    ) -> Result<impl Serialize + use<>> {
        let (max_k, seed) = (max_k.unwrap_or(MAX_AUTO_K), self.sample.settings.seed);
        let choice = run_in_thread_pool(self.thread_count, || {
            self.sample.run_on_parts(|terms, dense| {
                choose_k(
                    terms,
                    dense,
                    self.topic_count,
                    max_k,
                    RefinementMode::Full,
                    seed,
                    cancellation,
                )
            })
        })?;
        let curve = choice.curve.iter().map(|point| PredictionStrength {
            k: point.k,
            score: point.score,
            tibshirani: point.tibshirani,
            fpf: point.fpf,
        });
        Ok(KCheck {
            best: choice.best_k,
            current: self.topic_count,
            curve: curve.collect(),
        })
    }
}
