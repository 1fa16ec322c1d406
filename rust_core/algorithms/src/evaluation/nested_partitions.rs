//! A partition for every k, each derived from the next finer one by merging two clusters.

use super::prediction_strength::compute_prediction_strength;
use crate::linear_algebra::{DenseMatrix, SparseMatrix, argmax};
use crate::partitioning::{
    Affinity, ClusterMerger, Corpus, LatentSpace, PartitionEvaluator, PartitionScore, PassLimits,
    optimize_partition, to_initial_labels,
};
use crate::{CancellationToken, Result, Rng};

/// Merging cannot undo an error, so rows are also reassigned at these values of k.
const REOPTIMIZED_LEVELS: [usize; 14] = [2, 3, 4, 5, 6, 8, 10, 12, 16, 20, 24, 32, 48, 64];
const SINGLE_PASS: PassLimits = PassLimits {
    max_passes: 1,
    convergence_fraction: 0.0,
};
const SVD_ITERATION_COUNT: usize = 2;

pub(super) struct NestedPartitions<'a> {
    corpus: &'a Corpus,
    /// The labels for each k, from 1.
    levels: Vec<Vec<u32>>,
}

impl<'a> NestedPartitions<'a> {
    pub fn build(
        corpus: &'a Corpus,
        max_k: usize,
        rng: &mut Rng,
        cancellation: &CancellationToken,
    ) -> Result<Self> {
        let (rows, criterion) = (&corpus.rows, corpus.default_criterion());
        let affinity = Affinity::CriterionGain(criterion);
        let space = LatentSpace::fit(rows, max_k, SVD_ITERATION_COUNT, rng, cancellation)?;
        let mut merger_labels = space.create_fine_partition(max_k, criterion, rng, cancellation)?;
        let mut merger = ClusterMerger::new(rows, &merger_labels, max_k, affinity);
        let mut levels = Vec::new();
        for k in (1..=max_k).rev() {
            merger.merge_down_to(k);
            let mut labels = merger.map_labels(&merger_labels);
            if REOPTIMIZED_LEVELS.contains(&k) {
                let initial_labels = to_initial_labels(&labels);
                labels = optimize_partition(
                    rows,
                    &initial_labels,
                    k,
                    criterion,
                    SINGLE_PASS,
                    rng,
                    cancellation,
                )?
                .labels;
                merger = ClusterMerger::new(rows, &labels, k, affinity);
                merger_labels.clone_from(&labels);
            }
            levels.push(labels);
        }
        levels.reverse();
        Ok(Self { corpus, levels })
    }

    pub fn score_levels(&self, cancellation: &CancellationToken) -> Result<Vec<PartitionScore>> {
        let mut evaluator = PartitionEvaluator::new(self.corpus);
        let score_level = |(k, labels): (usize, &Vec<u32>)| {
            cancellation.check()?;
            Ok(evaluator.score_partition(labels, k))
        };
        (1..).zip(&self.levels).map(score_level).collect()
    }

    /// The prediction strength at each level, when this corpus's centers classify the rows of
    /// `test`. Both corpora must have the same columns.
    pub fn compute_prediction_strengths(
        &self,
        test: &Self,
        cancellation: &CancellationToken,
    ) -> Result<Vec<f64>> {
        let compute_strength =
            |(k, (training_labels, test_labels)): (usize, (&Vec<u32>, &Vec<u32>))| {
                cancellation.check()?;
                let sums = DenseMatrix::from_cluster_sums(&self.corpus.rows, training_labels, k);
                let predicted_labels = classify_by_cosine(&test.corpus.rows, &sums);
                Ok(compute_prediction_strength(test_labels, &predicted_labels))
            };
        let levels = self.levels.iter().zip(&test.levels);
        (1..).zip(levels).map(compute_strength).collect()
    }
}

/// The column of `sums` that has the highest cosine with each row.
fn classify_by_cosine(rows: &SparseMatrix, sums: &DenseMatrix) -> Vec<u32> {
    let inverse_norms: Vec<f32> = (sums.column_squared_norms().into_iter())
        .map(|squared_norm| squared_norm.sqrt().max(1e-9).recip() as f32)
        .collect();
    let classify =
        |dots: &[f32]| argmax(dots.iter().zip(&inverse_norms).map(|(a, b)| a * b)) as u32;
    sums.premultiply_sparse(rows).rows().map(classify).collect()
}
