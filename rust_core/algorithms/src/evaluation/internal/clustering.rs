//! A labelling of points, and the aggregation of per-point measures over it.

use super::measures::{ApproximateMeasures, ClusterSilhouette, ExactMeasures, PointMeasures};

/// Clusters are indexed from 0, in ascending order of label.
pub struct Clustering {
    distinct_labels: Vec<u64>,
    pub(super) sizes: Vec<usize>,
    /// The cluster index of each point.
    pub(super) point_clusters: Vec<usize>,
}

impl Clustering {
    pub fn new<L: Copy + Into<u64>>(labels: &[L]) -> Self {
        let labels = labels.iter().map(|&label| label.into());
        let mut distinct_labels: Vec<u64> = labels.clone().collect();
        distinct_labels.sort_unstable();
        let sizes = distinct_labels
            .chunk_by(u64::eq)
            .map(<[u64]>::len)
            .collect();
        distinct_labels.dedup();
        let point_clusters = labels
            .map(|label| distinct_labels.partition_point(|&other| other < label))
            .collect();
        Self {
            distinct_labels,
            sizes,
            point_clusters,
        }
    }

    pub fn cluster_count(&self) -> usize {
        self.sizes.len()
    }

    pub(super) fn point_count(&self) -> usize {
        self.point_clusters.len()
    }

    /// The number of ordered pairs of points in different clusters.
    pub(super) fn count_inter_cluster_pairs(&self) -> f64 {
        let point_count = self.point_count() as f64;
        point_count * point_count - self.sum_squared_sizes()
    }

    fn sum_squared_sizes(&self) -> f64 {
        self.sizes.iter().map(|&size| (size * size) as f64).sum()
    }

    fn compute_mean_silhouette(&self, points: &[PointMeasures]) -> Option<f64> {
        let sum: f64 = points.iter().map(|point| point.silhouette).sum();
        (self.cluster_count() > 1).then(|| sum / points.len() as f64)
    }

    /// `inter_cluster_sum` is the sum of distances over ordered pairs in different clusters.
    pub(super) fn aggregate_exact(
        &self,
        points: Vec<PointMeasures>,
        inter_cluster_sum: f64,
    ) -> ExactMeasures {
        let intra_cluster_sum = (points.iter().zip(&self.point_clusters))
            .map(|(point, &cluster)| point.intra_distance * (self.sizes[cluster] - 1) as f64)
            .sum();
        let intra_cluster_pair_count = self.sum_squared_sizes() - self.point_count() as f64;
        ExactMeasures {
            homogeneity: compute_mean(intra_cluster_sum, intra_cluster_pair_count),
            separation: compute_mean(inter_cluster_sum, self.count_inter_cluster_pairs()),
            silhouette: self.compute_mean_silhouette(&points),
            points,
        }
    }

    /// `inter_cluster_sum` is the same sum, with each point replaced by its center.
    pub(super) fn aggregate_approximate(
        &self,
        points: Vec<PointMeasures>,
        inter_cluster_sum: f64,
    ) -> ApproximateMeasures {
        let distances = || points.iter().map(|point| point.intra_distance);
        ApproximateMeasures {
            approximate_homogeneity: compute_mean(distances().sum(), points.len() as f64),
            approximate_separation: compute_mean(
                inter_cluster_sum,
                self.count_inter_cluster_pairs(),
            ),
            approximate_silhouette: self.compute_mean_silhouette(&points),
            k_center: distances().fold(0.0, f64::max),
            k_medians: distances().sum(),
            k_means: distances().map(|distance| distance * distance).sum(),
            points,
        }
    }

    pub(super) fn aggregate_by_cluster(&self, points: &[PointMeasures]) -> Vec<ClusterSilhouette> {
        let mut sums = vec![0.0; self.cluster_count()];
        for (&cluster, point) in self.point_clusters.iter().zip(points) {
            sums[cluster] += point.silhouette;
        }
        (self.distinct_labels.iter().zip(&self.sizes).zip(sums))
            .map(|((&label, &size), sum)| ClusterSilhouette {
                label,
                size,
                silhouette: sum / size as f64,
            })
            .collect()
    }
}

fn compute_mean(sum: f64, count: f64) -> Option<f64> {
    (count > 0.0).then(|| sum / count)
}
