//! The method and the cost of a refinement.

use serde::{Deserialize, Serialize};

use super::incremental::PassLimits;

/// The batch method that refines topics.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Refiner {
    /// I_R and then naive Bayes for terms; the spherical criterion for dense vectors.
    #[default]
    Auto,
    /// Lloyd's spherical k-means.
    KMeans,
    /// Incremental spherical k-means.
    Spherical,
    Ir,
    Iv,
    Pam,
    Agglomerative,
    Divisive,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum RefinementMode {
    /// Periodic maintenance of a stream: cheap, and biased toward the current partition.
    Incremental,
    /// The best partition that a few seconds of search can find.
    Full,
}

pub(super) struct RefinementBudget {
    /// The number of rows on which new partitions are created and compared with the current one.
    pub sample_size: usize,
    pub svd_iteration_count: usize,
    pub direct_initialization_count: usize,
    pub merged_initialization_count: usize,
    pub pass_limits: PassLimits,
    /// The relative improvement that a new partition needs to replace the current one.
    pub min_improvement: f64,
    pub max_naive_bayes_iterations: usize,
}

impl RefinementMode {
    pub(super) fn budget(self) -> RefinementBudget {
        match self {
            Self::Incremental => RefinementBudget {
                sample_size: 2_000,
                svd_iteration_count: 2,
                direct_initialization_count: 1,
                merged_initialization_count: 0,
                pass_limits: PassLimits {
                    max_passes: 2,
                    convergence_fraction: 0.02,
                },
                min_improvement: 0.02,
                max_naive_bayes_iterations: 2,
            },
            Self::Full => RefinementBudget {
                sample_size: 25_000,
                svd_iteration_count: 4,
                direct_initialization_count: 6,
                merged_initialization_count: 2,
                pass_limits: PassLimits {
                    max_passes: 4,
                    convergence_fraction: 0.005,
                },
                min_improvement: 0.0,
                max_naive_bayes_iterations: 6,
            },
        }
    }
}
