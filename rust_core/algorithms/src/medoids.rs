//! K-medoids by the FasterPAM swap (Schubert and Rousseeuw, 2021).
//!
//! One pass over a candidate's distances gives the cost of swapping it with every medoid. A swap
//! that lowers the total distance is applied immediately.

use rand::SeedableRng;
use rayon::prelude::*;

use crate::distance::{Assignment, DistanceMatrix, DistanceSpace};
use crate::error::check_cluster_count;
use crate::random::sample_indices;
use crate::simd::dispatch_simd;
use crate::{CancellationToken, Result, Rng};

/// The number of candidates that are evaluated in parallel. Those that would lower the cost are
/// then evaluated again in sequence.
const CANDIDATE_BATCH_SIZE: usize = 64;

#[derive(Debug, Clone, Copy)]
pub struct KMedoids {
    /// The number of random initializations, of which the best result is kept.
    pub initialization_count: usize,
    /// The maximum number of passes over the candidates after each initialization.
    pub max_passes: usize,
    /// With more points than this, each run optimizes a sample and is scored on all points.
    pub max_sample_size: usize,
}

impl KMedoids {
    pub fn fit(
        &self,
        space: &dyn DistanceSpace,
        cluster_count: usize,
        seed: u64,
        cancellation: &CancellationToken,
    ) -> Result<Assignment> {
        let point_count = space.point_count();
        check_cluster_count(cluster_count, point_count)?;
        let sample_size = self.max_sample_size.max(cluster_count);
        let runs = 0..self.initialization_count.max(1) as u64;
        let keep_better = |a: Assignment, b: Assignment| {
            if b.total_distance() < a.total_distance() {
                b
            } else {
                a
            }
        };
        let mut best = Assignment::without_centers(point_count);
        if point_count <= sample_size {
            let matrix = DistanceMatrix::compute(space, cancellation)?;
            let assignments = runs.into_par_iter().map(|run| {
                let rng = &mut Rng::seed_from_u64(seed.wrapping_add(run));
                let medoids = self.find_local_optimum(&matrix, cluster_count, rng, cancellation)?;
                Assignment::compute(&matrix, &medoids, cancellation)
            });
            return assignments.try_reduce(|| best.clone(), |a, b| Ok(keep_better(a, b)));
        }
        let rng = &mut Rng::seed_from_u64(seed);
        for _ in runs {
            // As in CLARA, each sample includes the best medoids so far.
            let mut points = sample_indices(point_count, sample_size, rng);
            points.retain(|point| !best.centers.contains(point));
            points.truncate(sample_size - best.centers.len());
            points.extend(&best.centers);
            let matrix = DistanceMatrix::compute(&*space.select_points(&points), cancellation)?;
            let medoids = self.find_local_optimum(&matrix, cluster_count, rng, cancellation)?;
            let medoids: Vec<usize> = medoids.into_iter().map(|index| points[index]).collect();
            best = keep_better(best, Assignment::compute(space, &medoids, cancellation)?);
        }
        Ok(best)
    }

    /// Swaps from random medoids until no swap lowers the cost, and returns the sorted medoids.
    fn find_local_optimum(
        &self,
        matrix: &DistanceMatrix,
        cluster_count: usize,
        rng: &mut Rng,
        cancellation: &CancellationToken,
    ) -> Result<Vec<usize>> {
        let point_count = matrix.point_count();
        if cluster_count == 1 {
            let sum_distances = |point| matrix.row(point).iter().copied().map(f64::from).sum();
            return Ok(vec![find_minimum((0..point_count).map(sum_distances)).0]);
        }
        let order = sample_indices(point_count, point_count, rng);
        let mut state = SwapState::new(matrix, order[..cluster_count].to_vec());
        let batches = order.chunks(CANDIDATE_BATCH_SIZE);
        let batch_count = batches.len();
        let mut batches_since_swap = 0;
        for batch in batches
            .cycle()
            .take(batch_count.saturating_mul(self.max_passes))
        {
            cancellation.check()?;
            let candidates: Vec<usize> = (batch.par_iter().with_min_len(1 + 20_000 / point_count))
                .copied()
                .filter(|&candidate| state.find_best_swap(candidate).is_some())
                .collect();
            batches_since_swap = if candidates.is_empty() {
                batches_since_swap + 1
            } else {
                0
            };
            if batches_since_swap == batch_count {
                break;
            }
            for candidate in candidates {
                if let Some(slot) = state.find_best_swap(candidate) {
                    state.apply_swap(slot, candidate);
                }
            }
        }
        state.medoids.sort_unstable();
        Ok(state.medoids)
    }
}

/// A slot is an index into `medoids`.
struct SwapState<'a> {
    matrix: &'a DistanceMatrix,
    medoids: Vec<usize>,
    /// For each point, the slots of its nearest and its second nearest medoid.
    nearest_slots: Vec<[u32; 2]>,
    nearest_distances: Vec<f32>,
    second_distances: Vec<f32>,
    /// The increase of the total distance if each medoid were removed.
    removal_costs: Vec<f64>,
    /// A smaller gain is rounding error.
    tolerance: f64,
}

impl<'a> SwapState<'a> {
    fn new(matrix: &'a DistanceMatrix, medoids: Vec<usize>) -> Self {
        let point_count = matrix.point_count();
        let mut state = Self {
            matrix,
            nearest_slots: vec![[0; 2]; point_count],
            nearest_distances: vec![0.0; point_count],
            second_distances: vec![0.0; point_count],
            removal_costs: vec![0.0; medoids.len()],
            medoids,
            tolerance: 0.0,
        };
        for point in 0..point_count {
            state.recompute_nearest(point);
        }
        state.update_removal_costs();
        state
    }

    fn recompute_nearest(&mut self, point: usize) {
        self.nearest_distances[point] = f32::INFINITY;
        self.second_distances[point] = f32::INFINITY;
        for slot in 0..self.medoids.len() {
            self.update_nearest(point, slot);
        }
    }

    /// Records the medoid in `slot` if it is one of the two nearest to `point`.
    #[inline]
    fn update_nearest(&mut self, point: usize, slot: usize) {
        let distance = self.matrix.row(self.medoids[slot])[point];
        if distance < self.nearest_distances[point] {
            self.nearest_slots[point] = [slot as u32, self.nearest_slots[point][0]];
            self.second_distances[point] =
                std::mem::replace(&mut self.nearest_distances[point], distance);
        } else if distance < self.second_distances[point] {
            self.nearest_slots[point][1] = slot as u32;
            self.second_distances[point] = distance;
        }
    }

    fn update_removal_costs(&mut self) {
        self.removal_costs.fill(0.0);
        let distances = self.nearest_distances.iter().zip(&self.second_distances);
        for (&[slot, _], (&nearest, &second)) in self.nearest_slots.iter().zip(distances) {
            self.removal_costs[slot as usize] += f64::from(second) - f64::from(nearest);
        }
        self.tolerance = self.removal_costs.iter().sum::<f64>() * 1e-11;
    }

    /// The best slot for `candidate` to take, if that swap lowers the total distance.
    fn find_best_swap(&self, candidate: usize) -> Option<usize> {
        let row = self.matrix.row(candidate);
        let mut slot_deltas = self.removal_costs.clone();
        let mut shared_delta = 0.0;
        let blocks = row.chunks(64).zip(self.second_distances.chunks(64));
        dispatch_simd(
            #[inline(always)]
            || {
                for (block, (distances, second_distances)) in blocks.enumerate() {
                    // Only a point that would have the candidate among its two nearest is affected.
                    let pairs = distances.iter().zip(second_distances).enumerate();
                    let mut affected_mask = pairs.fold(0u64, |mask, (bit, (distance, second))| {
                        mask | u64::from(distance < second) << bit
                    });
                    while affected_mask != 0 {
                        let point = block * 64 + affected_mask.trailing_zeros() as usize;
                        affected_mask &= affected_mask - 1;
                        let distance = f64::from(row[point]);
                        let delta = (distance - f64::from(self.nearest_distances[point])).min(0.0);
                        shared_delta += delta;
                        slot_deltas[self.nearest_slots[point][0] as usize] +=
                            distance - delta - f64::from(self.second_distances[point]);
                    }
                }
            },
        );
        let (slot, slot_delta) = find_minimum(slot_deltas.into_iter());
        let is_improvement = slot_delta + shared_delta < -self.tolerance;
        (is_improvement && !self.medoids.contains(&candidate)).then_some(slot)
    }

    fn apply_swap(&mut self, slot: usize, candidate: usize) {
        self.medoids[slot] = candidate;
        for point in 0..self.nearest_slots.len() {
            if self.nearest_slots[point].contains(&(slot as u32)) {
                self.recompute_nearest(point);
            } else {
                self.update_nearest(point, slot);
            }
        }
        self.update_removal_costs();
    }
}

/// The index and the value of the first minimum.
fn find_minimum(values: impl Iterator<Item = f64>) -> (usize, f64) {
    values
        .enumerate()
        .min_by(|a, b| a.1.total_cmp(&b.1))
        .unwrap_or_default()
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
        fn no_swap_lowers_the_cost(rows in arbitrary_matrix(5..80), k in 1..5usize, seed: u64) {
            let space = Distance::Minkowski(1.0).build_space(&rows).unwrap();
            let distances = collect_distances(&*space);
            let compute_cost = |medoids: &[usize]| -> f64 {
                distances.iter().map(|row| minimum(medoids.iter().map(|&index| row[index]))).sum()
            };
            let options = KMedoids { initialization_count: 1, max_passes: 100, max_sample_size: 80 };
            let fit = options.fit(&*space, k, seed, &CancellationToken::default()).unwrap();
            assert_close(fit.total_distance(), compute_cost(&fit.centers));
            for slot in 0..k {
                for candidate in 0..rows.row_count() {
                    let mut medoids = fit.centers.clone();
                    medoids[slot] = candidate;
                    prop_assert!(compute_cost(&medoids) >= fit.total_distance() - 1e-4);
                }
            }
        }
    }
}
