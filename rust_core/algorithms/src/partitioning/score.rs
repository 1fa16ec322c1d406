//! A score that compares partitions, even with different numbers of clusters: the information that
//! a row's label gives about the row, relative to the cost of encoding the label.
//!
//! Each row is left out of its own cluster, so small clusters have no advantage.

use std::collections::HashMap;

use super::corpus::Corpus;
use crate::linear_algebra::{SparseMatrix, squared_norm};
use crate::simd::approximate_ln;

/// The weight of the corpus-wide term distribution in each cluster's language model.
const BACKGROUND_WEIGHT: f32 = 0.3;
/// Similarity grows much faster with the number of clusters than likelihood does, so the cost for
/// dense vectors is the effective number of clusters to this power.
const DENSE_COST_EXPONENT: f64 = 0.6;

#[derive(Debug, Clone, Copy)]
pub(crate) struct PartitionScore {
    /// The log-likelihood gain in nats for terms, or the similarity gain for dense vectors.
    pub gain: f64,
    /// The entropy of the cluster sizes.
    entropy: f64,
    has_dense_vectors: bool,
}

impl PartitionScore {
    /// The gain divided by the cost of a label. For terms that cost is the entropy plus
    /// `entropy_offset`, so a larger offset favors finer partitions.
    pub fn rate(self, entropy_offset: f64) -> f64 {
        if self.has_dense_vectors {
            self.gain / libm::exp(DENSE_COST_EXPONENT * self.entropy)
        } else {
            self.gain / (self.entropy + entropy_offset)
        }
    }
}

pub(crate) struct PartitionEvaluator<'a> {
    corpus: &'a Corpus,
    /// The sum of all rows.
    corpus_sum: Vec<f32>,
    /// The sum of each row's values.
    row_masses: Vec<f32>,
    total_mass: f32,
    /// The gain of each cluster evaluated so far, keyed by its members.
    gain_cache: HashMap<Vec<usize>, f64>,
}

impl<'a> PartitionEvaluator<'a> {
    pub fn new(corpus: &'a Corpus) -> Self {
        let rows = &corpus.rows;
        let row_masses: Vec<f32> = rows.rows().map(|(_, values)| values.iter().sum()).collect();
        Self {
            corpus,
            corpus_sum: sum_rows(rows, 0..rows.row_count()),
            total_mass: row_masses.iter().sum(),
            row_masses,
            gain_cache: HashMap::new(),
        }
    }

    pub fn score_partition(&mut self, labels: &[u32], cluster_count: usize) -> PartitionScore {
        let mut clusters = vec![Vec::new(); cluster_count];
        for (row, &label) in labels.iter().enumerate() {
            clusters[label as usize].push(row);
        }
        let (mut gain, mut entropy) = (0.0, 0.0);
        for members in clusters.into_iter().filter(|members| !members.is_empty()) {
            let probability = members.len() as f64 / labels.len() as f64;
            entropy -= probability * libm::log(probability);
            let cached_gain = self.gain_cache.get(&members).copied();
            let cluster_gain = cached_gain.unwrap_or_else(|| self.compute_gain(&members));
            self.gain_cache.insert(members, cluster_gain);
            gain += cluster_gain;
        }
        PartitionScore {
            gain,
            entropy,
            has_dense_vectors: self.corpus.has_dense_vectors,
        }
    }

    fn compute_gain(&self, members: &[usize]) -> f64 {
        let cluster_sum = sum_rows(&self.corpus.rows, members.iter().copied());
        if self.corpus.has_dense_vectors {
            self.compute_similarity_gain(members.len(), &cluster_sum)
        } else {
            self.compute_likelihood_gain(members, &cluster_sum)
        }
    }

    /// The log-likelihood ratio of the cluster's model to the corpus's, per unit of corpus mass.
    fn compute_likelihood_gain(&self, members: &[usize], cluster_sum: &[f32]) -> f64 {
        let cluster_mass: f32 = members.iter().map(|&row| self.row_masses[row]).sum();
        let compute_row_gain = |&row: &usize| {
            let row_mass = self.row_masses[row];
            let mass_ratio = (self.total_mass - row_mass) / (cluster_mass - row_mass).max(1e-3);
            let compute_term_gain = |(term, value): (u32, f32)| {
                let in_cluster = (cluster_sum[term as usize] - value).max(0.0);
                let in_corpus = self.corpus_sum[term as usize] - value;
                let lift = mass_ratio * in_cluster / in_corpus;
                // Neither model can predict a term that no other row contains.
                if in_corpus > 1e-4 {
                    value * approximate_ln(BACKGROUND_WEIGHT + (1.0 - BACKGROUND_WEIGHT) * lift)
                } else {
                    0.0
                }
            };
            let entries = self.corpus.rows.row_entries(row);
            f64::from(entries.map(compute_term_gain).sum::<f32>())
        };
        members.iter().map(compute_row_gain).sum::<f64>() / f64::from(self.total_mass).max(1e-9)
    }

    /// The mean cosine of two members minus that of any two rows, times the cluster's fraction of
    /// the rows.
    fn compute_similarity_gain(&self, cluster_size: usize, cluster_sum: &[f32]) -> f64 {
        let mean_cosine = |sum: &[f32], size: usize| {
            (squared_norm(sum) - size as f64) / (size * (size - 1)).max(1) as f64
        };
        let row_count = self.corpus.rows.row_count();
        let excess =
            mean_cosine(cluster_sum, cluster_size) - mean_cosine(&self.corpus_sum, row_count);
        excess * cluster_size as f64 / row_count as f64
    }
}

fn sum_rows(rows: &SparseMatrix, selected_rows: impl Iterator<Item = usize>) -> Vec<f32> {
    let mut sum = vec![0.0; rows.column_count()];
    for (column, value) in selected_rows.flat_map(|row| rows.row_entries(row)) {
        sum[column as usize] += value;
    }
    sum
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::test_support::*;

    #[test]
    fn the_true_partition_outscores_coarser_finer_and_unrelated_ones() {
        for has_dense_vectors in [false, true] {
            let corpus = Corpus {
                rows: generate_topic_rows(120, 4),
                has_dense_vectors,
            };
            let mut evaluator = PartitionEvaluator::new(&corpus);
            let mut compute_rate = |k: u32| {
                let labels: Vec<u32> = (0..120).map(|row| row % k).collect();
                evaluator.score_partition(&labels, k as usize).rate(0.7)
            };
            assert_close(compute_rate(1), 0.0);
            for k in [2, 3, 8, 120] {
                assert!(compute_rate(4) > compute_rate(k), "k = {k}");
            }
        }
    }
}
