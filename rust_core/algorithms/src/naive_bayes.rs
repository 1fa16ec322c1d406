//! Reassignment by multinomial naive Bayes.
//!
//! A row is scored with itself left out of its cluster. Otherwise its own rare terms would keep it
//! in whichever cluster it is in.

use rayon::prelude::*;

use crate::linear_algebra::{DenseMatrix, SparseMatrix, SparseRow, argmax};
use crate::simd::{approximate_ln, dispatch_simd};
use crate::threads::MIN_ROWS_PER_TASK;
use crate::{CancellationToken, Result};

/// Each cluster's smoothing mass, as a fraction of the mean cluster mass. All terms share it.
const SMOOTHING_RATIO: f32 = 0.7;

/// Moves rows to their most likely cluster, for up to `max_iterations` rounds.
///
/// A cosine is dominated by a cluster's most frequent terms. A likelihood also uses the many rare
/// ones, and term weights suppress those that all clusters share. `rows` must be non-negative.
/// `labels` covers the first rows, and `fixed_labels` the remaining ones, which never move.
pub fn refine_with_naive_bayes(
    rows: &SparseMatrix,
    labels: &mut [u32],
    fixed_labels: &[u32],
    cluster_count: usize,
    max_iterations: usize,
    cancellation: &CancellationToken,
) -> Result<()> {
    let mut sizes = vec![0usize; cluster_count];
    for &label in &*labels {
        sizes[label as usize] += 1;
    }
    // An incoherent cluster would lose all its rows, but the caller requires `cluster_count`.
    let min_sizes: Vec<usize> = sizes
        .iter()
        .map(|&size| (size / 10).max(size.min(3)))
        .collect();
    for _ in 0..max_iterations {
        let model = NaiveBayes::fit(rows, &[labels, fixed_labels].concat(), cluster_count);
        let predictions: Vec<usize> = (labels.par_iter().enumerate())
            .with_min_len(MIN_ROWS_PER_TASK)
            .map_init(
                || model.weighted_logs.allocate_scratch(),
                |scratch, (row, &label)| {
                    cancellation.check()?;
                    Ok(model.predict_left_out(rows.row(row), label as usize, scratch))
                },
            )
            .collect::<Result<_>>()?;
        let mut has_changed = false;
        for (label, target) in labels.iter_mut().zip(predictions) {
            let source = *label as usize;
            if source != target && sizes[source] > min_sizes[source] {
                sizes[source] -= 1;
                sizes[target] += 1;
                *label = target as u32;
                has_changed = true;
            }
        }
        if !has_changed {
            break;
        }
    }
    Ok(())
}

/// Both matrices have a row for each term and a column for each cluster.
struct NaiveBayes {
    sums: DenseMatrix,
    term_weights: Vec<f32>,
    /// The weighted sum over all terms of each cluster, including the smoothing mass.
    cluster_masses: Vec<f32>,
    /// The smoothing mass of one term.
    pseudocount: f32,
    /// A term's weight times the logarithm of its weighted, smoothed sum.
    weighted_logs: DenseMatrix,
}

impl NaiveBayes {
    fn fit(rows: &SparseMatrix, labels: &[u32], cluster_count: usize) -> Self {
        let k = cluster_count as f32;
        let sums = DenseMatrix::from_cluster_sums(rows, labels, cluster_count);
        let raw_masses = sum_columns(&sums, std::iter::repeat(1.0));
        let mean_value = raw_masses.iter().sum::<f32>() / rows.entry_count().max(1) as f32;
        let term_weights = compute_term_weights(&sums, &raw_masses, k * mean_value);
        let mut cluster_masses = sum_columns(&sums, term_weights.iter().copied());
        let smoothing_mass = (SMOOTHING_RATIO * cluster_masses.iter().sum::<f32>() / k).max(1e-6);
        for mass in &mut cluster_masses {
            *mass += smoothing_mass;
        }
        let pseudocount = smoothing_mass / rows.column_count().max(1) as f32;
        let weighted_logs = map_entries(&sums, &term_weights, &raw_masses, |sum, weight, _| {
            weight * approximate_ln(weight * sum + pseudocount)
        });
        Self {
            sums,
            term_weights,
            cluster_masses,
            pseudocount,
            weighted_logs,
        }
    }

    /// The most likely cluster of `row`, with the row subtracted from `current_cluster`.
    fn predict_left_out(
        &self,
        row: SparseRow,
        current_cluster: usize,
        scratch: &mut [f32],
    ) -> usize {
        let (mut row_mass, mut left_out_score) = (0.0, 0.0);
        for (&term, &value) in row.0.iter().zip(row.1) {
            let weight = self.term_weights[term as usize];
            let left_out_sum = (self.sums.row(term as usize)[current_cluster] - value).max(0.0);
            row_mass += weight * value;
            left_out_score +=
                weight * value * approximate_ln(weight * left_out_sum + self.pseudocount);
        }
        if row_mass == 0.0 {
            return current_cluster;
        }
        self.weighted_logs.multiply_row(row, scratch);
        let scores = &mut scratch[..self.cluster_masses.len()];
        for (score, &mass) in scores.iter_mut().zip(&self.cluster_masses) {
            *score -= row_mass * approximate_ln(mass);
        }
        let left_out_mass = (self.cluster_masses[current_cluster] - row_mass).max(self.pseudocount);
        scores[current_cluster] = left_out_score - row_mass * approximate_ln(left_out_mass);
        argmax(scores.iter().copied())
    }
}

fn sum_columns(matrix: &DenseMatrix, row_weights: impl Iterator<Item = f32>) -> Vec<f32> {
    let mut sums = vec![0.0; matrix.column_count()];
    for (row, weight) in matrix.rows().zip(row_weights) {
        for (sum, value) in sums.iter_mut().zip(row) {
            *sum += weight * value;
        }
    }
    sums
}

/// For each term, the Kullback-Leibler divergence of its distribution over the clusters from that
/// of all terms, to the power 3/4. A prior of mass `prior_mass` shrinks the weights of rare terms.
fn compute_term_weights(sums: &DenseMatrix, cluster_masses: &[f32], prior_mass: f32) -> Vec<f32> {
    let total_mass = cluster_masses.iter().sum::<f32>().max(1e-9);
    let priors: Vec<f32> = cluster_masses
        .iter()
        .map(|mass| (mass / total_mass).max(1e-9))
        .collect();
    let normalizers: Vec<f32> = sums
        .rows()
        .map(|row| (row.iter().sum::<f32>() + prior_mass).max(1e-9).recip())
        .collect();
    let contributions = map_entries(sums, &normalizers, &priors, |sum, normalizer, prior| {
        let probability = (sum + prior_mass * prior) * normalizer;
        probability * approximate_ln(probability / prior)
    });
    let to_weight = |contributions: &[f32]| {
        let square_root = contributions.iter().sum::<f32>().max(0.0).sqrt();
        square_root * square_root.sqrt()
    };
    contributions.rows().map(to_weight).collect()
}

/// Replaces each entry by `transform(entry, row_values[row], column_values[column])`.
#[inline(always)]
fn map_entries(
    matrix: &DenseMatrix,
    row_values: &[f32],
    column_values: &[f32],
    transform: impl Fn(f32, f32, f32) -> f32,
) -> DenseMatrix {
    let mut result = matrix.clone();
    dispatch_simd(
        #[inline(always)]
        || {
            for (row, &row_value) in result.rows_mut().zip(row_values) {
                for (entry, &column_value) in row.iter_mut().zip(column_values) {
                    *entry = transform(*entry, row_value, column_value);
                }
            }
        },
    );
    result
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::test_support::*;

    #[test]
    fn mislabelled_rows_move_to_their_topic() {
        let rows = generate_topic_rows(120, 3);
        let expected: Vec<u32> = (0..120).map(|row| row % 3).collect();
        let mut labels = expected[..90].to_vec();
        for label in labels.iter_mut().step_by(4) {
            *label = (*label + 1) % 3;
        }
        refine_with_naive_bayes(
            &rows,
            &mut labels,
            &expected[90..],
            3,
            5,
            &CancellationToken::default(),
        )
        .unwrap();
        assert_eq!(labels, expected[..90]);
    }

    #[test]
    fn an_incoherent_cluster_keeps_its_minimum_size() {
        let rows = generate_topic_rows(120, 2);
        let mut labels: Vec<u32> = (0..120)
            .map(|row| if row < 8 { 2 } else { row % 2 })
            .collect();
        refine_with_naive_bayes(&rows, &mut labels, &[], 3, 5, &CancellationToken::default())
            .unwrap();
        assert_eq!(labels.iter().filter(|&&label| label == 2).count(), 3);
    }
}
