//! Furthest point first (FPF): Gonzalez's 2-approximation to the k-center problem.

use rand::{RngExt, SeedableRng};

use crate::distance::{Assignment, DistanceSpace};
use crate::error::check_cluster_count;
use crate::{CancellationToken, Result, Rng};

pub struct FpfFit {
    /// The centers are in order of selection, so the first `t` are the result for `t` clusters.
    pub assignment: Assignment,
    /// The maximum cluster radius after each center was added.
    pub radii: Vec<f32>,
}

/// Selects a random point, and then repeatedly the point furthest from those selected.
pub fn fit_fpf(
    space: &dyn DistanceSpace,
    cluster_count: usize,
    seed: u64,
    cancellation: &CancellationToken,
) -> Result<FpfFit> {
    let point_count = space.point_count();
    check_cluster_count(cluster_count, point_count)?;
    let mut assignment = Assignment::without_centers(point_count);
    let mut radii = Vec::with_capacity(cluster_count);
    let mut is_center = vec![false; point_count];
    let mut next_center = Rng::seed_from_u64(seed).random_range(0..point_count);
    for _ in 0..cluster_count {
        cancellation.check()?;
        assignment.add_center(next_center, &space.distances_from(next_center));
        is_center[next_center] = true;
        let mut radius = -1.0;
        for (point, &distance) in assignment.distances.iter().enumerate() {
            if distance > radius && !is_center[point] {
                (next_center, radius) = (point, distance);
            }
        }
        radii.push(radius.max(0.0));
    }
    Ok(FpfFit { assignment, radii })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::distance::Distance;
    use crate::test_support::*;

    proptest! {
        #![proptest_config(seeded_config())]

        #[test]
        fn each_radius_is_at_most_twice_the_optimum(rows in arbitrary_matrix(4..10), seed: u64) {
            let space = Distance::Minkowski(2.0).build_space(&rows).unwrap();
            let distances = collect_distances(&*space);
            let point_count = distances.len();
            let compute_radius = |centers: &[usize]| {
                let to_nearest = |row: &Vec<f64>| minimum(centers.iter().map(|&index| row[index]));
                distances.iter().map(to_nearest).fold(0.0, f64::max)
            };
            let subsets: Vec<Vec<usize>> = (0..1u32 << point_count)
                .map(|mask| (0..point_count).filter(|point| mask >> point & 1 == 1).collect())
                .collect();
            let fit = fit_fpf(&*space, 4, seed, &CancellationToken::default()).unwrap();
            for (k, &radius) in (1..).zip(&fit.radii) {
                assert_close(radius, compute_radius(&fit.assignment.centers[..k]));
                let center_sets = subsets.iter().filter(|centers| centers.len() == k);
                let optimum = minimum(center_sets.map(|centers| compute_radius(centers)));
                prop_assert!(f64::from(radius) <= 2.0 * optimum + 1e-6);
            }
        }
    }
}
