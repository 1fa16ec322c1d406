//! The quadratic distance-based methods, at a bounded cost for any number of points.

use rand::SeedableRng;
use rayon::prelude::*;

use crate::distance::DistanceSpace;
use crate::hierarchical::{Linkage, SplitPriority, agglomerate, cut_dendrogram, divide};
use crate::medoids::KMedoids;
use crate::random::sample_indices;
use crate::{CancellationToken, Result, Rng};

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum DistanceMethod {
    Pam,
    Agglomerative(Linkage),
    Divisive(SplitPriority),
}

/// Gives each point a label below `cluster_count`. Only `sample_size` points, or two for each
/// cluster, are clustered. The others join the nearest medoid, or the cluster with the minimum mean
/// distance.
pub(super) fn partition_by_distance(
    space: &dyn DistanceSpace,
    method: DistanceMethod,
    cluster_count: usize,
    sample_size: usize,
    seed: u64,
    cancellation: &CancellationToken,
) -> Result<Vec<u32>> {
    let point_count = space.point_count();
    if point_count <= cluster_count {
        return Ok((0..point_count as u32).collect());
    }
    let sample_size = sample_size.max(cluster_count.saturating_mul(2));
    let sample = sample_indices(point_count, sample_size, &mut Rng::seed_from_u64(seed));
    let merges = match method {
        DistanceMethod::Agglomerative(linkage) => {
            agglomerate(&*space.select_points(&sample), linkage, cancellation)?
        }
        DistanceMethod::Divisive(priority) => {
            divide(&*space.select_points(&sample), priority, cancellation)?
        }
        DistanceMethod::Pam => {
            let kmedoids = KMedoids {
                initialization_count: 3,
                max_passes: 20,
                max_sample_size: sample_size,
            };
            return Ok(kmedoids
                .fit(space, cluster_count, seed, cancellation)?
                .labels);
        }
    };
    let sample_labels = cut_dendrogram(&merges, cluster_count);
    let mut labels = vec![0; point_count];
    if sample.len() < point_count {
        let mut min_distances = vec![f32::INFINITY; point_count];
        for cluster in 0..cluster_count as u32 {
            let members: Vec<usize> = (sample.iter().zip(&sample_labels))
                .filter_map(|(&point, &label)| (label == cluster).then_some(point))
                .collect();
            let distances = compute_mean_distances(space, &members, cancellation)?;
            for (point, distance) in distances.into_iter().enumerate() {
                if distance < min_distances[point] {
                    (labels[point], min_distances[point]) = (cluster, distance);
                }
            }
        }
    }
    for (&point, label) in sample.iter().zip(sample_labels) {
        labels[point] = label;
    }
    Ok(labels)
}

/// Each point's mean distance to `members`.
fn compute_mean_distances(
    space: &dyn DistanceSpace,
    members: &[usize],
    cancellation: &CancellationToken,
) -> Result<Vec<f32>> {
    let mut means = vec![0.0; space.point_count()];
    for batch in members.chunks(16) {
        cancellation.check()?;
        let rows: Vec<_> = batch
            .par_iter()
            .map(|&member| space.distances_from(member))
            .collect();
        for row in rows {
            for (mean, distance) in means.iter_mut().zip(row) {
                *mean += distance / members.len() as f32;
            }
        }
    }
    Ok(means)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::distance::Distance;
    use crate::linear_algebra::SparseMatrix;
    use crate::test_support::*;

    #[test]
    fn points_outside_the_sample_join_their_own_cluster() {
        let mut rows = SparseMatrix::new(4);
        for point in 0..300 {
            rows.push_row([(point % 3, 1.0), (3, (point % 11) as f32 / 30.0)]);
        }
        let space = Distance::CosineRoot.build_space(&rows).unwrap();
        for method in [
            DistanceMethod::Agglomerative(Linkage::Ward),
            DistanceMethod::Divisive(SplitPriority::Diameter),
            DistanceMethod::Pam,
        ] {
            let labels =
                partition_by_distance(&*space, method, 3, 100, 0, &CancellationToken::default());
            assert!(matches_topics(&labels.unwrap(), 3), "{method:?}");
        }
    }
}
