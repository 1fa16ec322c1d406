//! Multi-start optimization of a criterion, since the incremental optimizer is only a local search.

use rand::{RngExt, SeedableRng};
use rayon::prelude::*;

use super::criterion::Criterion;
use super::incremental::{OptimizedPartition, PassLimits, optimize_partition, to_initial_labels};
use super::latent::LatentSpace;
use super::merging::{Affinity, ClusterMerger};
use crate::error::{check_cluster_count, no_initialization_error};
use crate::linear_algebra::SparseMatrix;
use crate::{CancellationToken, Result, Rng};

/// Merging takes cubic time in the number of clusters.
const MAX_FINE_CLUSTER_COUNT: usize = 512;

/// Every initialization starts from k-means in a latent space.
#[derive(Debug, Clone, Copy)]
pub struct MultiStartSearch {
    pub criterion: Criterion,
    /// Initializations that start with the requested number of clusters.
    pub direct_initialization_count: usize,
    /// Initializations that start with `overclustering_factor` times as many and merge them by
    /// `affinity`. These find small clusters and clusters of unequal size.
    pub merged_initialization_count: usize,
    pub overclustering_factor: usize,
    pub affinity: Affinity,
    pub svd_iteration_count: usize,
}

impl MultiStartSearch {
    /// The first of the best local optima over unit `rows`.
    pub fn run(
        &self,
        rows: &SparseMatrix,
        cluster_count: usize,
        limits: PassLimits,
        seed: u64,
        cancellation: &CancellationToken,
    ) -> Result<OptimizedPartition> {
        let optimize = |labels: Vec<Option<u32>>| {
            let rng = &mut Rng::seed_from_u64(seed);
            optimize_partition(
                rows,
                &labels,
                cluster_count,
                self.criterion,
                limits,
                rng,
                cancellation,
            )
        };
        self.create_initializations(rows, cluster_count, seed, cancellation)?
            .into_par_iter()
            .map(optimize)
            .try_reduce_with(|a, b| Ok(if b.value > a.value { b } else { a }))
            .unwrap_or_else(|| Err(no_initialization_error()))
    }

    /// The labels of each initialization, with the direct ones first.
    pub(super) fn create_initializations(
        &self,
        rows: &SparseMatrix,
        k: usize,
        seed: u64,
        cancellation: &CancellationToken,
    ) -> Result<Vec<Vec<Option<u32>>>> {
        check_cluster_count(k, rows.row_count())?;
        let rng = &mut Rng::seed_from_u64(seed);
        let (direct_count, merged_count) = (
            self.direct_initialization_count,
            self.merged_initialization_count,
        );
        let fine_cluster_count = (k.saturating_mul(self.overclustering_factor))
            .min(MAX_FINE_CLUSTER_COUNT)
            .min(rows.row_count() / 3)
            .max(k);
        let max_dimensions = (2 * k + 4).max(if merged_count > 0 {
            fine_cluster_count
        } else {
            0
        });
        let space = LatentSpace::fit(
            rows,
            max_dimensions,
            self.svd_iteration_count,
            rng,
            cancellation,
        )?;
        let seeds: Vec<u64> = (0..direct_count + merged_count)
            .map(|_| rng.random())
            .collect();
        let initialize = |(index, seed): (usize, u64)| {
            let rng = &mut Rng::seed_from_u64(seed);
            if index < direct_count {
                // The best number of dimensions depends on the corpus, so each uses another.
                let dimensions = k + (k + 4) * (index + 1) / (direct_count + 1);
                return Ok(to_initial_labels(&space.run_kmeans(
                    k,
                    dimensions,
                    rng,
                    cancellation,
                )?));
            }
            let mut labels = space.create_fine_partition(
                fine_cluster_count,
                self.criterion,
                rng,
                cancellation,
            )?;
            if fine_cluster_count > k {
                let mut merger =
                    ClusterMerger::new(rows, &labels, fine_cluster_count, self.affinity);
                merger.merge_down_to(k);
                labels = merger.map_labels(&labels);
            }
            Ok(to_initial_labels(&labels))
        };
        seeds.into_par_iter().enumerate().map(initialize).collect()
    }
}
