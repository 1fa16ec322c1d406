//! The refinement of one block, by each [`Refiner`].

use rand::{RngExt, SeedableRng};
use rayon::prelude::*;

use super::blocks::Block;
use super::corpus::{Corpus, DenseVectors};
use super::criterion::Criterion;
use super::distance_based::{DistanceMethod, partition_by_distance};
use super::incremental::{OptimizedPartition, optimize_partition, to_initial_labels};
use super::merging::Affinity;
use super::options::{RefinementMode, Refiner};
use super::score::PartitionEvaluator;
use super::search::MultiStartSearch;
use crate::distance::Distance;
use crate::hierarchical::{Linkage, SplitPriority};
use crate::kmeans::{
    ClusterSums, Geometry, Initialization, KMeans, KMeansFit, StoppingRule, WeightedRows, run_lloyd,
};
use crate::linear_algebra::{SparseMatrix, argmax};
use crate::naive_bayes::refine_with_naive_bayes;
use crate::random::sample_indices;
use crate::{CancellationToken, Result, Rng};

/// High because the number of clusters is fixed, so a finer partition should not be penalized.
const ENTROPY_OFFSET: f64 = 2.0;
/// The distance-based methods take quadratic time, so they cluster a sample.
const DISTANCE_SAMPLE_SIZE: usize = 3_000;

#[derive(Clone, Copy)]
pub(super) struct BlockRefiner<'a> {
    pub terms: &'a SparseMatrix,
    pub dense_vectors: DenseVectors<'a>,
    pub current_labels: &'a [Option<u32>],
    pub refiner: Refiner,
    pub mode: RefinementMode,
    pub seed: u64,
    pub cancellation: &'a CancellationToken,
}

impl BlockRefiner<'_> {
    /// For each row of `block`, an index into `block.clusters`.
    pub fn refine_block(&self, block: &Block) -> Result<Vec<u32>> {
        let k = block.clusters.len();
        if k <= 1 {
            return Ok(vec![0; block.rows.len()]);
        }
        let corpus = Corpus::new(self.terms, self.dense_vectors, &block.rows);
        let rows = &corpus.rows;
        let get_local_label = |&row: &usize| {
            let index = block.clusters.binary_search(&self.current_labels[row]?);
            index.ok().map(|index| index as u32)
        };
        let current_labels: Vec<Option<u32>> = block.rows.iter().map(get_local_label).collect();
        let refine_by_criterion = |criterion| {
            let initial_labels = self.select_initialization(block, &current_labels, criterion)?;
            Ok(self.optimize(rows, &initial_labels, k, criterion)?.labels)
        };
        let refine_by_distance = |distance: Distance, method| {
            partition_by_distance(
                &*distance.build_space(rows)?,
                method,
                k,
                DISTANCE_SAMPLE_SIZE,
                self.seed,
                self.cancellation,
            )
        };
        match self.refiner {
            Refiner::Auto => {
                let mut labels = refine_by_criterion(corpus.default_criterion())?;
                if !corpus.has_dense_vectors {
                    if has_many_tiny_clusters(&labels, k) {
                        labels = refine_by_criterion(Criterion::Spherical)?;
                    }
                    let max_iterations = self.mode.budget().max_naive_bayes_iterations;
                    refine_with_naive_bayes(
                        rows,
                        &mut labels,
                        &[],
                        k,
                        max_iterations,
                        self.cancellation,
                    )?;
                }
                Ok(labels)
            }
            Refiner::KMeans => self.refine_by_kmeans(rows, &current_labels, k),
            Refiner::Spherical => refine_by_criterion(Criterion::Spherical),
            Refiner::Ir => refine_by_criterion(Criterion::IR),
            Refiner::Iv => refine_by_criterion(Criterion::Iv),
            Refiner::Pam => refine_by_distance(Distance::Cosine, DistanceMethod::Pam),
            Refiner::Agglomerative => refine_by_distance(
                Distance::CosineRoot,
                DistanceMethod::Agglomerative(Linkage::Ward),
            ),
            Refiner::Divisive => {
                // The furthest pair is uninformative in sparse text, so it is only an initialization.
                let method = DistanceMethod::Divisive(SplitPriority::Size);
                let labels = to_initial_labels(&refine_by_distance(Distance::Cosine, method)?);
                Ok(self
                    .optimize(rows, &labels, k, Criterion::Spherical)?
                    .labels)
            }
        }
    }

    /// Compares `current_labels` with new partitions on a sample of `block`, and returns the best
    /// as initial labels for the whole block.
    fn select_initialization(
        &self,
        block: &Block,
        current_labels: &[Option<u32>],
        criterion: Criterion,
    ) -> Result<Vec<Option<u32>>> {
        let (budget, k) = (self.mode.budget(), block.clusters.len());
        let rng = &mut Rng::seed_from_u64(self.seed);
        let mut sample = sample_indices(block.rows.len(), budget.sample_size.max(20 * k), rng);
        sample.sort_unstable();
        let sampled_rows: Vec<usize> = sample.iter().map(|&index| block.rows[index]).collect();
        let corpus = Corpus::new(self.terms, self.dense_vectors, &sampled_rows);
        let search = MultiStartSearch {
            criterion,
            direct_initialization_count: budget.direct_initialization_count,
            merged_initialization_count: budget.merged_initialization_count,
            overclustering_factor: 2,
            affinity: Affinity::CriterionGain(criterion),
            svd_iteration_count: budget.svd_iteration_count,
        };
        let mut initializations = vec![sample.iter().map(|&index| current_labels[index]).collect()];
        initializations.extend(search.create_initializations(
            &corpus.rows,
            k,
            rng.random(),
            self.cancellation,
        )?);
        // The rate ranks good optima of I_R better than I_R itself does.
        let is_ranked_by_rate = self.refiner == Refiner::Auto && criterion != Criterion::Spherical;
        let optimize_and_score = |initial_labels: &Vec<Option<u32>>| {
            let OptimizedPartition { labels, value, .. } =
                self.optimize(&corpus.rows, initial_labels, k, criterion)?;
            let score = if is_ranked_by_rate {
                PartitionEvaluator::new(&corpus)
                    .score_partition(&labels, k)
                    .rate(ENTROPY_OFFSET)
            } else {
                value
            };
            Ok((score, labels))
        };
        let (scores, partitions): (Vec<f64>, Vec<Vec<u32>>) = initializations
            .par_iter()
            .map(optimize_and_score)
            .collect::<Result<_>>()?;
        let best = argmax(scores.iter().copied());
        if !self.is_improvement(scores[best], scores[0]) {
            return Ok(current_labels.to_vec());
        }
        let mut initial_labels = vec![None; block.rows.len()];
        for (&index, &label) in sample.iter().zip(&partitions[best]) {
            initial_labels[index] = Some(label);
        }
        Ok(initial_labels)
    }

    fn optimize(
        &self,
        rows: &SparseMatrix,
        initial_labels: &[Option<u32>],
        cluster_count: usize,
        criterion: Criterion,
    ) -> Result<OptimizedPartition> {
        let limits = self.mode.budget().pass_limits;
        let rng = &mut Rng::seed_from_u64(self.seed);
        optimize_partition(
            rows,
            initial_labels,
            cluster_count,
            criterion,
            limits,
            rng,
            self.cancellation,
        )
    }

    fn refine_by_kmeans(
        &self,
        rows: &SparseMatrix,
        current_labels: &[Option<u32>],
        cluster_count: usize,
    ) -> Result<Vec<u32>> {
        let (budget, data) = (self.mode.budget(), WeightedRows::uniform(rows));
        let geometry = Geometry::Spherical;
        let stopping_rule = StoppingRule {
            max_iterations: 8 * budget.pass_limits.max_passes,
            min_squared_shift: 1e-4,
        };
        let centers = ClusterSums::new(data, current_labels, cluster_count).into_centers(geometry);
        let current_fit = run_lloyd(data, centers, geometry, stopping_rule, self.cancellation)?;
        let kmeans = KMeans {
            geometry,
            initialization: Initialization::KMeansPlusPlus,
            initialization_count: budget.direct_initialization_count,
            stopping_rule,
        };
        let new_fit = kmeans.fit(data, cluster_count, self.seed, self.cancellation)?;
        let sum_cosines = |fit: &KMeansFit| rows.row_count() as f64 - fit.inertia / 2.0;
        if self.is_improvement(sum_cosines(&new_fit), sum_cosines(&current_fit)) {
            Ok(new_fit.labels)
        } else {
            Ok(current_fit.labels)
        }
    }

    fn is_improvement(&self, new_score: f64, current_score: f64) -> bool {
        // Rounding error must not decide between two labellings of the same partition.
        let min_improvement = self.mode.budget().min_improvement + 1e-6;
        new_score > current_score + min_improvement * current_score.abs()
    }
}

/// Detects the failure mode of I_R: it merges topics that share most of their terms, and fills the
/// remaining clusters with outliers.
fn has_many_tiny_clusters(labels: &[u32], cluster_count: usize) -> bool {
    let mut sizes = vec![0; cluster_count];
    for &label in labels {
        sizes[label as usize] += 1;
    }
    let is_tiny = |&size: &usize| size * 25 * cluster_count < labels.len() && size <= 5;
    10 * sizes.into_iter().filter(is_tiny).count() >= cluster_count
}
