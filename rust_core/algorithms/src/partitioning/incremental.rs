//! The incremental optimizer: visits the rows in random order, and immediately moves each one to
//! the cluster where it increases the criterion most.
//!
//! Lloyd's iterations stall on text, because a sparse row's contribution to its own center
//! outweighs the differences between centers. The exact gain of a move excludes that contribution.

use rand::seq::SliceRandom;

use super::criterion::{ClusterStatistics, Criterion, compute_ir_weight};
use crate::kmeans::{ClusterSums, WeightedRows};
use crate::linear_algebra::{SparseMatrix, argmax};
use crate::simd::dispatch_simd;
use crate::{CancellationToken, Result, Rng};

/// A smaller gain is rounding error, and acting on it could cycle.
const MIN_GAIN: f64 = 1e-5;

#[derive(Debug, Clone, Copy)]
pub struct PassLimits {
    pub max_passes: usize,
    /// Stop after a pass that moves at most this fraction of the rows.
    pub convergence_fraction: f64,
}

#[derive(Debug, Clone)]
pub struct OptimizedPartition {
    pub labels: Vec<u32>,
    /// The value of the criterion.
    pub value: f64,
    pub pass_count: usize,
}

/// Improves `initial_labels` over unit `rows`. Unlabelled rows are assigned first, and no cluster
/// loses its last member.
pub fn optimize_partition(
    rows: &SparseMatrix,
    initial_labels: &[Option<u32>],
    cluster_count: usize,
    criterion: Criterion,
    limits: PassLimits,
    rng: &mut Rng,
    cancellation: &CancellationToken,
) -> Result<OptimizedPartition> {
    let row_count = rows.row_count() as f64;
    // The optimizer is monomorphized for each criterion, so that its inner loop has no branch.
    match criterion {
        Criterion::Spherical => {
            Optimizer::new(rows, initial_labels, cluster_count, ClusterStatistics::norm).run(
                limits,
                rng,
                cancellation,
            )
        }
        Criterion::Ir { alpha } => {
            let weights_by_size: Vec<f64> = (0..rows.row_count() + 2)
                .map(|size| compute_ir_weight(size as f64, alpha))
                .collect();
            let evaluate = |cluster: ClusterStatistics| {
                weights_by_size[cluster.size as u32 as usize] * cluster.unweighted_ir(row_count)
            };
            Optimizer::new(rows, initial_labels, cluster_count, evaluate).run(
                limits,
                rng,
                cancellation,
            )
        }
        Criterion::Iv => {
            let evaluate = |cluster: ClusterStatistics| cluster.iv(row_count);
            Optimizer::new(rows, initial_labels, cluster_count, evaluate).run(
                limits,
                rng,
                cancellation,
            )
        }
    }
}

/// Converts a complete labelling to the input of [`optimize_partition`].
pub(crate) fn to_initial_labels(labels: &[u32]) -> Vec<Option<u32>> {
    labels.iter().copied().map(Some).collect()
}

struct Optimizer<'a, F> {
    rows: &'a SparseMatrix,
    evaluate_cluster: F,
    labels: Vec<Option<u32>>,
    row_squared_norms: Vec<f32>,
    row_dots_with_total: Vec<f64>,
    sums: ClusterSums,
    cluster_dots_with_total: Vec<f64>,
    /// Each cluster's contribution to the criterion.
    cluster_values: Vec<f64>,
    /// The dot product of the current row with each cluster's sum.
    dots: Vec<f32>,
    /// The increase of each cluster's value if it received the current row.
    gains: Vec<f64>,
}

impl<'a, F: Fn(ClusterStatistics) -> f64> Optimizer<'a, F> {
    fn new(
        rows: &'a SparseMatrix,
        initial_labels: &[Option<u32>],
        cluster_count: usize,
        evaluate_cluster: F,
    ) -> Self {
        let sums = ClusterSums::new(WeightedRows::uniform(rows), initial_labels, cluster_count);
        let row_dots_with_total = rows.dot_rows_with_total();
        let mut cluster_dots_with_total = vec![0.0; cluster_count];
        for (label, dot) in initial_labels.iter().zip(&row_dots_with_total) {
            if let Some(cluster) = *label {
                cluster_dots_with_total[cluster as usize] += dot;
            }
        }
        let mut optimizer = Self {
            rows,
            evaluate_cluster,
            labels: initial_labels.to_vec(),
            row_squared_norms: rows.row_squared_norms(),
            row_dots_with_total,
            dots: sums.vectors.allocate_scratch(),
            sums,
            cluster_dots_with_total,
            cluster_values: vec![0.0; cluster_count],
            gains: vec![0.0; cluster_count],
        };
        for cluster in 0..cluster_count {
            optimizer.update_cluster_value(cluster);
        }
        optimizer
    }

    fn run(
        mut self,
        limits: PassLimits,
        rng: &mut Rng,
        cancellation: &CancellationToken,
    ) -> Result<OptimizedPartition> {
        let mut order: Vec<usize> = (0..self.rows.row_count()).collect();
        order.shuffle(rng);
        let unlabelled_rows: Vec<usize> = order
            .iter()
            .copied()
            .filter(|&row| self.labels[row].is_none())
            .collect();
        self.run_pass(&unlabelled_rows, cancellation)?;
        let mut pass_count = 0;
        while pass_count < limits.max_passes {
            pass_count += 1;
            order.shuffle(rng);
            let moved_count = self.run_pass(&order, cancellation)?;
            if moved_count as f64 <= limits.convergence_fraction * order.len() as f64 {
                break;
            }
        }
        Ok(OptimizedPartition {
            labels: self.labels.into_iter().flatten().collect(),
            value: self.cluster_values.iter().sum(),
            pass_count,
        })
    }

    /// Returns the number of rows that moved.
    fn run_pass(&mut self, order: &[usize], cancellation: &CancellationToken) -> Result<usize> {
        let mut moved_count = 0;
        for batch in order.chunks(256) {
            cancellation.check()?;
            dispatch_simd(
                #[inline(always)]
                || {
                    for &row in batch {
                        moved_count += usize::from(self.move_to_best_cluster(row));
                    }
                },
            );
        }
        Ok(moved_count)
    }

    /// Returns whether `row` moved.
    #[inline(always)]
    fn move_to_best_cluster(&mut self, row: usize) -> bool {
        let source = self.labels[row].map(|cluster| cluster as usize);
        if source.is_some_and(|source| self.sums.weights[source] <= 1.0) {
            return false;
        }
        (self.sums.vectors).multiply_row(self.rows.row(row), &mut self.dots);
        self.compute_gains(row);
        if let Some(source) = source {
            self.gains[source] =
                self.cluster_values[source] - self.evaluate_without_row(source, row) + MIN_GAIN;
        }
        let target = argmax(self.gains.iter().copied());
        if source == Some(target) {
            return false;
        }
        if let Some(source) = source {
            self.add_row(source, row, -1.0);
        }
        self.add_row(target, row, 1.0);
        self.labels[row] = Some(target as u32);
        true
    }

    #[inline(always)]
    fn compute_gains(&mut self, row: usize) {
        let k = self.gains.len();
        let row_squared_norm = f64::from(self.row_squared_norms[row]);
        let row_dot_with_total = self.row_dots_with_total[row];
        // Slices of one known length let the loop vectorize.
        let (sizes, squared_norms) = (&self.sums.weights[..k], &self.sums.squared_norms[..k]);
        let (dots, dots_with_total) = (&self.dots[..k], &self.cluster_dots_with_total[..k]);
        let values = &self.cluster_values[..k];
        for (cluster, gain) in self.gains.iter_mut().enumerate() {
            let with_row = ClusterStatistics {
                size: sizes[cluster] + 1.0,
                squared_norm: squared_norms[cluster]
                    + 2.0 * f64::from(dots[cluster])
                    + row_squared_norm,
                dot_with_total: dots_with_total[cluster] + row_dot_with_total,
            };
            *gain = (self.evaluate_cluster)(with_row) - values[cluster];
        }
    }

    #[inline(always)]
    fn evaluate_without_row(&self, cluster: usize, row: usize) -> f64 {
        (self.evaluate_cluster)(ClusterStatistics {
            size: self.sums.weights[cluster] - 1.0,
            squared_norm: self.sums.squared_norms[cluster] - 2.0 * f64::from(self.dots[cluster])
                + f64::from(self.row_squared_norms[row]),
            dot_with_total: self.cluster_dots_with_total[cluster] - self.row_dots_with_total[row],
        })
    }

    /// `sign` is 1 to add the current row, and -1 to remove it.
    fn add_row(&mut self, cluster: usize, row: usize, sign: f32) {
        let (squared_norm, dot) = (self.row_squared_norms[row], self.dots[cluster]);
        (self.sums).add_row(cluster, self.rows.row(row), squared_norm, dot, sign);
        self.cluster_dots_with_total[cluster] += f64::from(sign) * self.row_dots_with_total[row];
        self.update_cluster_value(cluster);
    }

    fn update_cluster_value(&mut self, cluster: usize) {
        self.cluster_values[cluster] = (self.evaluate_cluster)(ClusterStatistics {
            size: self.sums.weights[cluster],
            squared_norm: self.sums.squared_norms[cluster],
            dot_with_total: self.cluster_dots_with_total[cluster],
        });
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use rand::SeedableRng;

    use super::*;
    use crate::Rng;
    use crate::partitioning::criterion::evaluate_by_definition;
    use crate::test_support::*;

    proptest! {
        #![proptest_config(seeded_config())]

        #[test]
        fn no_single_move_improves_the_result(
            mut rows in arbitrary_matrix(6..16),
            criterion in prop::sample::select(vec![Criterion::Spherical, Criterion::IR, Criterion::Iv]),
        ) {
            rows.normalize_rows();
            let initial_labels: Vec<_> = (0..rows.row_count() as u32).map(|row| (row < 3).then_some(row)).collect();
            let limits = PassLimits { max_passes: 100, convergence_fraction: 0.0 };
            let (rng, cancellation) = (&mut Rng::seed_from_u64(0), &CancellationToken::default());
            let OptimizedPartition { labels, value, .. } =
                optimize_partition(&rows, &initial_labels, 3, criterion, limits, rng, cancellation).unwrap();
            let rows = to_dense(&rows);
            assert_close(value, evaluate_by_definition(criterion, &rows, &labels));
            for (row, target) in (0..rows.len()).flat_map(|row| (0..3).map(move |target| (row, target))) {
                let mut moved = labels.clone();
                moved[row] = target;
                if moved.contains(&labels[row]) {
                    prop_assert!(evaluate_by_definition(criterion, &rows, &moved) < value + 1e-3);
                }
            }
        }
    }
}
