//! Greedy pairwise merging of clusters, using only the dot products of their sums.

use super::criterion::{ClusterStatistics, Criterion};
use crate::linear_algebra::{DenseMatrix, SparseMatrix, argmax, centered_cosine};

/// The score of a pair of clusters. The pair with the highest one merges next.
#[derive(Debug, Clone, Copy)]
pub enum Affinity {
    /// The change of the criterion if they merge.
    CriterionGain(Criterion),
    /// The cosine of their centroids, centered on the mean of all rows. It ignores size, so small
    /// distinct clusters remain.
    CenteredCosine,
}

/// Clusters keep their initial labels as indices.
pub(crate) struct ClusterMerger {
    affinity: Affinity,
    /// The remaining non-empty clusters, in ascending order.
    active_clusters: Vec<usize>,
    /// The cluster that each initial cluster is now part of.
    roots: Vec<usize>,
    sizes: Vec<f64>,
    /// The dot product of every two clusters' sums.
    gram: Vec<Vec<f64>>,
    /// The dot product of each cluster's sum with the sum of all rows.
    dots_with_total: Vec<f64>,
    row_count: f64,
    total_squared_norm: f64,
    /// Lower triangular: `affinities[a][b]` for `b < a`.
    affinities: Vec<Vec<f64>>,
}

impl ClusterMerger {
    pub fn new(
        rows: &SparseMatrix,
        labels: &[u32],
        cluster_count: usize,
        affinity: Affinity,
    ) -> Self {
        let sums = DenseMatrix::from_cluster_sums(rows, labels, cluster_count);
        let mut sizes = vec![0.0; cluster_count];
        let mut gram = vec![vec![0.0; cluster_count]; cluster_count];
        for (dots, &label) in sums.premultiply_sparse(rows).rows().zip(labels) {
            sizes[label as usize] += 1.0;
            for (sum, &dot) in gram[label as usize].iter_mut().zip(dots) {
                *sum += f64::from(dot);
            }
        }
        let dots_with_total: Vec<f64> = gram.iter().map(|dots| dots.iter().sum()).collect();
        let mut merger = Self {
            affinity,
            active_clusters: (0..cluster_count)
                .filter(|&cluster| sizes[cluster] > 0.0)
                .collect(),
            roots: (0..cluster_count).collect(),
            row_count: labels.len() as f64,
            total_squared_norm: dots_with_total.iter().sum(),
            affinities: Vec::new(),
            sizes,
            gram,
            dots_with_total,
        };
        merger.affinities = (0..cluster_count)
            .map(|a| (0..a).map(|b| merger.compute_affinity(a, b)).collect())
            .collect();
        merger
    }

    /// Maps `initial_labels` to the current clusters, which are numbered consecutively from 0.
    pub fn map_labels(&self, initial_labels: &[u32]) -> Vec<u32> {
        let new_labels: Vec<u32> = (self.roots.iter())
            .map(|root| {
                self.active_clusters
                    .partition_point(|cluster| cluster < root) as u32
            })
            .collect();
        initial_labels
            .iter()
            .map(|&label| new_labels[label as usize])
            .collect()
    }

    /// Merges until at most `cluster_count` clusters remain, but at least one.
    pub fn merge_down_to(&mut self, cluster_count: usize) {
        while self.active_clusters.len() > cluster_count.max(1) {
            let find_best_pair = |index: usize| {
                let (a, candidates) = (self.active_clusters[index], &self.active_clusters[..index]);
                let best = argmax(candidates.iter().map(|&b| self.affinities[a][b]));
                (a, candidates[best])
            };
            let pairs: Vec<_> = (1..self.active_clusters.len())
                .map(find_best_pair)
                .collect();
            let (source, target) = pairs[argmax(pairs.iter().map(|&(a, b)| self.affinities[a][b]))];
            self.merge_pair(source, target);
        }
    }

    fn merge_pair(&mut self, source: usize, target: usize) {
        for &other in &self.active_clusters {
            self.gram[target][other] += self.gram[source][other];
        }
        for &other in &self.active_clusters {
            self.gram[other][target] += self.gram[other][source];
        }
        self.sizes[target] += self.sizes[source];
        self.dots_with_total[target] += self.dots_with_total[source];
        self.active_clusters.retain(|&cluster| cluster != source);
        for root in self.roots.iter_mut().filter(|root| **root == source) {
            *root = target;
        }
        for &other in self
            .active_clusters
            .iter()
            .filter(|&&other| other != target)
        {
            self.affinities[target.max(other)][target.min(other)] =
                self.compute_affinity(target, other);
        }
    }

    fn get_statistics(&self, cluster: usize) -> ClusterStatistics {
        ClusterStatistics {
            size: self.sizes[cluster],
            squared_norm: self.gram[cluster][cluster],
            dot_with_total: self.dots_with_total[cluster],
        }
    }

    fn compute_affinity(&self, a: usize, b: usize) -> f64 {
        let (dot, row_count) = (self.gram[a][b], self.row_count);
        let (a, b) = (self.get_statistics(a), self.get_statistics(b));
        match self.affinity {
            Affinity::CriterionGain(criterion) => {
                let merged = ClusterStatistics {
                    size: a.size + b.size,
                    squared_norm: a.squared_norm + 2.0 * dot + b.squared_norm,
                    dot_with_total: a.dot_with_total + b.dot_with_total,
                };
                let evaluate = |cluster| criterion.evaluate_cluster(row_count, cluster);
                evaluate(merged) - evaluate(a) - evaluate(b)
            }
            Affinity::CenteredCosine => {
                let [a_dots, b_dots] = [a, b].map(|cluster| {
                    let size = cluster.size.max(1.0);
                    [
                        cluster.squared_norm / (size * size),
                        cluster.dot_with_total / (size * row_count),
                    ]
                });
                let centroid_dot = dot / (a.size * b.size).max(1.0);
                let mean_squared_norm = self.total_squared_norm / (row_count * row_count);
                centered_cosine(centroid_dot, a_dots, b_dots, mean_squared_norm).into()
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::partitioning::criterion::evaluate_by_definition;
    use crate::test_support::*;

    proptest! {
        #![proptest_config(seeded_config())]

        #[test]
        fn each_merge_is_the_best_of_all_pairs(
            mut rows in arbitrary_matrix(6..16),
            criterion in prop::sample::select(vec![Criterion::Spherical, Criterion::IR, Criterion::Iv]),
        ) {
            rows.normalize_rows();
            let dense_rows = to_dense(&rows);
            let initial_labels: Vec<u32> = (0..rows.row_count() as u32).map(|row| row % 6).collect();
            let mut merger = ClusterMerger::new(&rows, &initial_labels, 6, Affinity::CriterionGain(criterion));
            for k in (2..6).rev() {
                let labels = merger.map_labels(&initial_labels);
                let evaluate_merge = |(a, b)| {
                    let merged: Vec<u32> = labels.iter().map(|&label| if label == a { b } else { label }).collect();
                    evaluate_by_definition(criterion, &dense_rows, &merged)
                };
                let pairs = (0..=k).flat_map(|a| (0..a).map(move |b| (a, b)));
                let expected = pairs.map(evaluate_merge).fold(f64::MIN, f64::max);
                merger.merge_down_to(k as usize);
                let labels = merger.map_labels(&initial_labels);
                assert_close(evaluate_by_definition(criterion, &dense_rows, &labels), expected);
            }
        }
    }
}
