//! Euclidean and spherical k-means, with optional row weights.

mod cluster_sums;
mod geometry;
mod initialization;
mod lloyd;
mod weighted_rows;

use rand::SeedableRng;
use rayon::prelude::*;

pub(crate) use self::cluster_sums::ClusterSums;
pub use self::geometry::Geometry;
pub use self::initialization::{Initialization, select_trimmed_fpf_seeds};
pub use self::lloyd::{KMeansFit, StoppingRule, find_nearest_centers, run_lloyd};
pub use self::weighted_rows::WeightedRows;
use crate::error::{check_cluster_count, no_initialization_error};
use crate::{CancellationToken, Result, Rng};

#[derive(Debug, Clone, Copy)]
pub struct KMeans {
    pub geometry: Geometry,
    pub initialization: Initialization,
    /// The number of runs, each from its own initialization.
    pub initialization_count: usize,
    /// With no iterations, [`Initialization::MacQueen`] is one-pass k-means.
    pub stopping_rule: StoppingRule,
}

impl KMeans {
    /// The first of the runs with the minimum inertia.
    pub fn fit(
        &self,
        data: WeightedRows,
        cluster_count: usize,
        seed: u64,
        cancellation: &CancellationToken,
    ) -> Result<KMeansFit> {
        check_cluster_count(cluster_count, data.rows.row_count())?;
        let run_once = |run: usize| {
            let rng = &mut Rng::seed_from_u64(seed.wrapping_add((run as u64) << 32));
            let centers = self.initialization.create_centers(
                data,
                cluster_count,
                self.geometry,
                rng,
                cancellation,
            )?;
            run_lloyd(
                data,
                centers,
                self.geometry,
                self.stopping_rule,
                cancellation,
            )
        };
        (0..self.initialization_count)
            .into_par_iter()
            .map(run_once)
            .try_reduce_with(|a, b| Ok(if b.inertia < a.inertia { b } else { a }))
            .unwrap_or_else(|| Err(no_initialization_error()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::run_in_thread_pool;
    use crate::test_support::*;

    #[test]
    fn every_initialization_finds_separated_clusters_on_any_number_of_threads() {
        let rows = generate_topic_rows(600, 3);
        for name in ["random", "perturbation", "macqueen", "fpf", "k-means++"] {
            let kmeans = KMeans {
                geometry: Geometry::Spherical,
                initialization: name.parse().unwrap(),
                initialization_count: 6,
                stopping_rule: StoppingRule {
                    max_iterations: 20,
                    min_squared_shift: 0.0,
                },
            };
            let fit = || {
                kmeans.fit(
                    WeightedRows::uniform(&rows),
                    3,
                    0,
                    &CancellationToken::default(),
                )
            };
            let [serial, parallel] = [1, 3].map(|count| run_in_thread_pool(count, fit).unwrap());
            assert!(matches_topics(&serial.labels, 3), "{name}");
            assert_eq!(serial.centers, parallel.centers, "{name}");
        }
    }
}
