//! The measures in any distance space, with memory for only a few rows of distances. Homogeneity
//! and separation are mean distances here.

use rayon::prelude::*;

use super::{ApproximateMeasures, Clustering, ExactMeasures, PointMeasures};
use crate::distance::DistanceSpace;
use crate::{CancellationToken, Result, check_length};

/// Takes quadratic time. `clustering` covers every point of `space`.
pub fn compute_exact_measures(
    space: &dyn DistanceSpace,
    clustering: &Clustering,
    cancellation: &CancellationToken,
) -> Result<ExactMeasures> {
    check_length("labels", space.point_count(), clustering.point_count())?;
    let Clustering {
        sizes,
        point_clusters,
        ..
    } = clustering;
    let measure_point = |(point, &cluster): (usize, &usize)| {
        cancellation.check()?;
        let mut sums = vec![0.0; sizes.len()];
        for (&other_cluster, distance) in point_clusters.iter().zip(space.distances_from(point)) {
            sums[other_cluster] += f64::from(distance);
        }
        let other_clusters = (0..sizes.len()).filter(|&other| other != cluster);
        let intra_distance = sums[cluster] / (sizes[cluster] - 1).max(1) as f64;
        let inter_distance = (other_clusters.clone())
            .map(|other| sums[other] / sizes[other] as f64)
            .fold(f64::INFINITY, f64::min);
        let measures = PointMeasures::new(intra_distance, inter_distance, sizes[cluster]);
        Ok((
            measures,
            other_clusters.map(|other| sums[other]).sum::<f64>(),
        ))
    };
    let (points, inter_cluster_sums): (_, Vec<f64>) = (point_clusters.par_iter().enumerate())
        .map(measure_point)
        .collect::<Result<_>>()?;
    Ok(clustering.aggregate_exact(points, inter_cluster_sums.iter().sum()))
}

/// `clustering` covers the first points of `space`. `centers` has a point index for each cluster,
/// which may be beyond those points.
pub fn compute_approximate_measures(
    space: &dyn DistanceSpace,
    clustering: &Clustering,
    centers: &[usize],
    cancellation: &CancellationToken,
) -> Result<ApproximateMeasures> {
    check_length("centers", clustering.cluster_count(), centers.len())?;
    let Clustering {
        sizes,
        point_clusters,
        ..
    } = clustering;
    // Each point's distance to its own center, and to the nearest other center.
    let mut center_distances = vec![(0.0, f64::INFINITY); point_clusters.len()];
    let mut inter_cluster_sum = 0.0;
    for (cluster, (&center, &size)) in centers.iter().zip(sizes).enumerate() {
        cancellation.check()?;
        let distances = space.distances_from(center);
        let points = center_distances.iter_mut().zip(point_clusters);
        for (((intra_distance, inter_distance), &point_cluster), &distance) in
            points.zip(&distances)
        {
            if point_cluster == cluster {
                *intra_distance = distance.into();
            } else {
                *inter_distance = inter_distance.min(distance.into());
            }
        }
        for (&other_center, &other_size) in centers.iter().zip(sizes) {
            inter_cluster_sum += (size * other_size) as f64 * f64::from(distances[other_center]);
        }
    }
    let points = (center_distances.into_iter().zip(point_clusters))
        .map(|((intra, inter), &cluster)| PointMeasures::new(intra, inter, sizes[cluster]))
        .collect();
    Ok(clustering.aggregate_approximate(points, inter_cluster_sum))
}
