//! Lloyd's iterations, accelerated by Hamerly's bounds.

use rayon::prelude::*;

use super::geometry::DUPLICATE_TOLERANCE;
use super::{Geometry, WeightedRows};
use crate::linear_algebra::{DenseMatrix, SparseMatrix, argmax};
use crate::simd::dispatch_simd;
use crate::threads::MIN_ROWS_PER_TASK;
use crate::{CancellationToken, Result};

/// When to stop, if rows are still changing cluster.
#[derive(Debug, Clone, Copy)]
pub struct StoppingRule {
    pub max_iterations: usize,
    /// Stop once the sum of the centers' squared shifts in one iteration is at most this.
    pub min_squared_shift: f64,
}

impl StoppingRule {
    /// Limits the squared shift to `tolerance` times the mean variance of the columns of `rows`.
    pub fn with_relative_tolerance(
        rows: &SparseMatrix,
        max_iterations: usize,
        tolerance: f64,
    ) -> Self {
        let moments = WeightedRows::uniform(rows).compute_column_moments();
        let total_variance: f64 = moments.iter().map(|&(_, variance)| variance).sum();
        Self {
            max_iterations,
            min_squared_shift: tolerance * total_variance / rows.column_count().max(1) as f64,
        }
    }
}

#[derive(Debug, Clone)]
pub struct KMeansFit {
    /// Each row's nearest center.
    pub labels: Vec<u32>,
    /// A column for each center.
    pub centers: DenseMatrix,
    /// The weighted sum of squared distances from the rows to their centers.
    pub inertia: f64,
    pub iteration_count: usize,
}

/// Alternately updates the centers, starting from the columns of `centers`, and reassigns the rows.
pub fn run_lloyd(
    data: WeightedRows,
    centers: DenseMatrix,
    geometry: Geometry,
    stopping_rule: StoppingRule,
    cancellation: &CancellationToken,
) -> Result<KMeansFit> {
    let mut state = LloydState::new(data, centers);
    state.assign_rows(cancellation)?;
    let mut iteration_count = 0;
    while iteration_count < stopping_rule.max_iterations {
        iteration_count += 1;
        state.fill_empty_clusters();
        let squared_shift = state.update_centers(geometry);
        let moved_count = state.assign_rows(cancellation)?;
        if moved_count == 0 || squared_shift <= stopping_rule.min_squared_shift {
            break;
        }
    }
    Ok(KMeansFit {
        inertia: data.apply_weights(&state.compute_squared_errors()).sum(),
        labels: state.assignments.iter().map(|row| row.cluster).collect(),
        centers: state.centers,
        iteration_count,
    })
}

/// The nearest column of `centers` to each row.
pub fn find_nearest_centers(
    rows: &SparseMatrix,
    centers: &DenseMatrix,
    cancellation: &CancellationToken,
) -> Result<Vec<u32>> {
    let squared_norms = compute_center_squared_norms(centers);
    (0..rows.row_count())
        .into_par_iter()
        .with_min_len(MIN_ROWS_PER_TASK)
        .map_init(
            || centers.allocate_scratch(),
            |scratch, row| {
                cancellation.check()?;
                let dots = centers.multiply_row(rows.row(row), scratch);
                Ok(RowAssignment::compute(dots, &squared_norms, 0.0).cluster)
            },
        )
        .collect()
}

fn compute_center_squared_norms(centers: &DenseMatrix) -> Vec<f32> {
    let squared_norms = centers.column_squared_norms();
    squared_norms
        .into_iter()
        .map(|value| value as f32)
        .collect()
}

#[derive(Debug, Clone, Copy, Default)]
struct RowAssignment {
    cluster: u32,
    /// A lower bound on the distance to the second nearest center minus that to the nearest: the
    /// difference of Hamerly's two bounds. While it is positive, the row cannot change cluster.
    margin: f32,
}

impl RowAssignment {
    #[inline]
    fn compute(dots: &[f32], center_squared_norms: &[f32], row_squared_norm: f32) -> Self {
        let (mut cluster, mut min_cost, mut second_cost) = (0, f32::INFINITY, f32::INFINITY);
        for (index, (dot, squared_norm)) in dots.iter().zip(center_squared_norms).enumerate() {
            let cost = squared_norm - 2.0 * dot;
            let is_nearer = cost < min_cost;
            let larger_cost = if is_nearer { min_cost } else { cost };
            second_cost = if larger_cost < second_cost {
                larger_cost
            } else {
                second_cost
            };
            (cluster, min_cost) = if is_nearer {
                (index, cost)
            } else {
                (cluster, min_cost)
            };
        }
        let to_distance = |cost: f32| (row_squared_norm + cost).max(0.0).sqrt();
        Self {
            cluster: cluster as u32,
            margin: to_distance(second_cost) - to_distance(min_cost),
        }
    }
}

struct LloydState<'a> {
    data: WeightedRows<'a>,
    row_squared_norms: Vec<f32>,
    centers: DenseMatrix,
    /// The distance that each center moved in the last iteration.
    center_shifts: Vec<f32>,
    assignments: Vec<RowAssignment>,
    /// The cluster whose sum includes each row, so that only moved rows update the sums.
    summed_labels: Vec<Option<u32>>,
    /// The weighted sum of each cluster, in the layout of `centers` without padding.
    sums: Vec<f64>,
    cluster_weights: Vec<f64>,
    cluster_sizes: Vec<usize>,
}

impl<'a> LloydState<'a> {
    fn new(data: WeightedRows<'a>, centers: DenseMatrix) -> Self {
        let (rows, cluster_count) = (data.rows, centers.column_count());
        Self {
            data,
            row_squared_norms: rows.row_squared_norms(),
            centers,
            center_shifts: vec![0.0; cluster_count],
            assignments: vec![RowAssignment::default(); rows.row_count()],
            summed_labels: vec![None; rows.row_count()],
            sums: vec![0.0; rows.column_count() * cluster_count],
            cluster_weights: vec![0.0; cluster_count],
            cluster_sizes: vec![0; cluster_count],
        }
    }

    /// Returns the number of rows that changed cluster.
    fn assign_rows(&mut self, cancellation: &CancellationToken) -> Result<usize> {
        let rows = self.data.rows;
        let squared_norms = compute_center_squared_norms(&self.centers);
        let max_shift = self.center_shifts.iter().copied().fold(0.0, f32::max);
        (self.assignments.par_iter_mut().enumerate())
            .with_min_len(MIN_ROWS_PER_TASK)
            .try_for_each_init(
                || self.centers.allocate_scratch(),
                |scratch, (row, assignment)| {
                    assignment.margin -=
                        self.center_shifts[assignment.cluster as usize] + max_shift;
                    if assignment.margin <= 0.0 {
                        let dots = self.centers.multiply_row(rows.row(row), scratch);
                        *assignment = RowAssignment::compute(
                            dots,
                            &squared_norms,
                            self.row_squared_norms[row],
                        );
                    }
                    cancellation.check()
                },
            )?;
        Ok((0..rows.row_count())
            .filter(|&row| self.update_sums(row))
            .count())
    }

    /// Moves `row` to the sum of its assigned cluster, and returns whether that is a change.
    fn update_sums(&mut self, row: usize) -> bool {
        let target = self.assignments[row].cluster;
        let source = self.summed_labels[row].replace(target);
        if source == Some(target) {
            return false;
        }
        if let Some(source) = source {
            self.add_to_sum(row, source as usize, -1.0);
            self.cluster_sizes[source as usize] -= 1;
        }
        self.add_to_sum(row, target as usize, 1.0);
        self.cluster_sizes[target as usize] += 1;
        true
    }

    fn add_to_sum(&mut self, row: usize, cluster: usize, sign: f64) {
        let cluster_count = self.cluster_sizes.len();
        let weight = sign * f64::from(self.data.weight(row));
        for (column, value) in self.data.rows.row_entries(row) {
            self.sums[column as usize * cluster_count + cluster] += weight * f64::from(value);
        }
        self.cluster_weights[cluster] += weight;
    }

    fn recompute_sums(&mut self) {
        self.sums.fill(0.0);
        self.cluster_weights.fill(0.0);
        for row in 0..self.assignments.len() {
            self.add_to_sum(row, self.assignments[row].cluster as usize, 1.0);
        }
    }

    /// Returns the sum of squared shifts. The center of an empty cluster does not move.
    fn update_centers(&mut self, geometry: Geometry) -> f64 {
        if !self.data.is_uniform() {
            // Subtracting a heavy row leaves a rounding error that can exceed the light rows' sum.
            self.recompute_sums();
        }
        let k = self.cluster_sizes.len();
        let mut squared_norms = vec![0.0; k];
        if geometry == Geometry::Spherical {
            dispatch_simd(
                #[inline(always)]
                || {
                    for sums in self.sums.chunks_exact(k) {
                        for (squared_norm, sum) in squared_norms.iter_mut().zip(sums) {
                            *squared_norm += sum * sum;
                        }
                    }
                },
            );
        }
        let scales: Vec<f64> = (self.cluster_weights.iter().zip(squared_norms))
            .map(|(&weight, squared_norm)| geometry.center_scale(weight, squared_norm))
            .collect();
        let empty_mask: Vec<f32> = (self.cluster_sizes.iter())
            .map(|&size| f32::from(size == 0))
            .collect();
        let mut squared_shifts = vec![0.0; k];
        dispatch_simd(
            #[inline(always)]
            || {
                for (values, sums) in self.centers.rows_mut().zip(self.sums.chunks_exact(k)) {
                    // Slices of one known length, and a mask in place of a branch, let the loop vectorize.
                    let (values, scales, empty_mask) =
                        (&mut values[..k], &scales[..k], &empty_mask[..k]);
                    for (cluster, squared_shift) in squared_shifts[..k].iter_mut().enumerate() {
                        let (old_value, is_empty) = (values[cluster], empty_mask[cluster]);
                        let mean = (sums[cluster] * scales[cluster]) as f32;
                        let new_value = is_empty * old_value + (1.0 - is_empty) * mean;
                        *squared_shift += (new_value - old_value) * (new_value - old_value);
                        values[cluster] = new_value;
                    }
                }
            },
        );
        self.center_shifts = squared_shifts.iter().map(|value| value.sqrt()).collect();
        squared_shifts.into_iter().map(f64::from).sum()
    }

    /// Each row's squared distance to its center.
    fn compute_squared_errors(&self) -> Vec<f32> {
        let squared_norms = self.centers.column_squared_norms();
        let compute_error = |(row, assignment): (usize, &RowAssignment)| {
            let cluster = assignment.cluster as usize;
            let row_terms = self.data.rows.row_entries(row).map(|(column, value)| {
                let center_value = f64::from(self.centers.row(column as usize)[cluster]);
                f64::from(value) * (f64::from(value) - 2.0 * center_value)
            });
            (squared_norms[cluster] + row_terms.sum::<f64>()).max(0.0) as f32
        };
        (self.assignments.par_iter().enumerate())
            .with_min_len(MIN_ROWS_PER_TASK)
            .map(compute_error)
            .collect()
    }

    /// ISODATA: each empty cluster takes part of the cluster with the largest squared error.
    /// Clusters stay empty once every row equals its center.
    fn fill_empty_clusters(&mut self) {
        if !self.cluster_sizes.contains(&0) {
            return;
        }
        let mut errors = self.compute_squared_errors();
        for (error, squared_norm) in errors.iter_mut().zip(&self.row_squared_norms) {
            *error *= f32::from(*error > DUPLICATE_TOLERANCE * squared_norm);
        }
        for cluster in 0..self.cluster_sizes.len() {
            if self.cluster_sizes[cluster] == 0
                && !self.split_worst_cluster(cluster as u32, &mut errors)
            {
                return;
            }
        }
    }

    /// Moves the worst cluster's furthest member to `empty_cluster`, with the members that are
    /// nearer to it than to their center. Returns false if no cluster has any error.
    fn split_worst_cluster(&mut self, empty_cluster: u32, errors: &mut [f32]) -> bool {
        let rows = self.data.rows;
        let mut cluster_errors = vec![0.0; self.cluster_sizes.len()];
        for (assignment, error) in self.assignments.iter().zip(self.data.apply_weights(errors)) {
            let cluster = assignment.cluster as usize;
            cluster_errors[cluster] += error * f64::from(self.cluster_sizes[cluster] > 1);
        }
        let worst_cluster = argmax(cluster_errors.iter().copied());
        if cluster_errors[worst_cluster] == 0.0 {
            return false;
        }
        let members: Vec<usize> = (0..rows.row_count())
            .filter(|&row| self.assignments[row].cluster as usize == worst_cluster)
            .collect();
        let seed_row = members[argmax(members.iter().map(|&row| errors[row]))];
        let seed_vector = DenseMatrix::from_selected_rows(rows, &[seed_row]);
        let mut scratch = seed_vector.allocate_scratch();
        for row in members {
            let dot = seed_vector.multiply_row(rows.row(row), &mut scratch)[0];
            let error = self.row_squared_norms[row] + self.row_squared_norms[seed_row] - 2.0 * dot;
            if error < errors[row] && self.cluster_sizes[worst_cluster] > 1 {
                errors[row] = error.max(0.0);
                self.assignments[row] = RowAssignment {
                    cluster: empty_cluster,
                    margin: 0.0,
                };
                self.update_sums(row);
            }
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::test_support::*;

    fn run_to_convergence(data: WeightedRows, centers: DenseMatrix) -> KMeansFit {
        let stopping_rule = StoppingRule {
            max_iterations: 200,
            min_squared_shift: 0.0,
        };
        run_lloyd(
            data,
            centers,
            Geometry::Euclidean,
            stopping_rule,
            &CancellationToken::default(),
        )
        .unwrap()
    }

    #[test]
    fn empty_clusters_are_filled() {
        let rows = generate_topic_rows(60, 3);
        let centers =
            DenseMatrix::from_fn(rows.column_count(), 3, |_, cluster| 100.0 * cluster as f32);
        let fit = run_to_convergence(WeightedRows::uniform(&rows), centers);
        assert!((0..3).all(|cluster| fit.labels.contains(&cluster)));
    }

    proptest! {
        #![proptest_config(seeded_config())]

        #[test]
        fn the_result_is_a_fixed_point_for_weights_of_any_magnitude(
            rows in arbitrary_matrix(10..60),
            exponents in prop::collection::vec(-25..1, 60),
            is_weighted: bool,
        ) {
            let weights: Vec<f32> = exponents[..rows.row_count()]
                .iter()
                .map(|&exponent| if is_weighted { 10f32.powi(exponent) } else { 1.0 })
                .collect();
            let data = match is_weighted {
                true => WeightedRows::new(&rows, &weights).unwrap(),
                false => WeightedRows::uniform(&rows),
            };
            let fit = run_to_convergence(data, DenseMatrix::from_selected_rows(&rows, &[0, 1, 2, 3]));
            let (points, centers) = (to_dense(&rows), to_dense(&fit.centers.to_sparse(4).transpose()));
            let mut inertia = 0.0;
            for (row, point) in points.iter().enumerate() {
                let error = squared_distance(point, &centers[fit.labels[row] as usize]);
                assert_close(error, minimum(centers.iter().map(|center| squared_distance(point, center))));
                inertia += f64::from(weights[row]) * error;
            }
            assert_close(fit.inertia, inertia);
            for (cluster, center) in (0..).zip(&centers) {
                let member_weights: Vec<f64> = (weights.iter().zip(&fit.labels))
                    .map(|(&weight, &label)| f64::from(weight) * f64::from(label == cluster))
                    .collect();
                for (&actual, column) in center.iter().zip(to_dense(&rows.transpose())) {
                    assert_close(actual, dot(&column, &member_weights) / member_weights.iter().sum::<f64>());
                }
            }
        }
    }
}
