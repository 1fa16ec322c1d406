//! Seeded random numbers.

use rand::RngExt;
use rand::seq::SliceRandom;

/// The only random generator in use. Its sequence is the same on every platform.
pub type Rng = rand_xoshiro::Xoshiro256PlusPlus;

/// Draws up to `sample_size` distinct indices below `population_size`, in random order.
pub fn sample_indices(population_size: usize, sample_size: usize, rng: &mut Rng) -> Vec<usize> {
    let mut indices: Vec<usize> = (0..population_size).collect();
    indices.partial_shuffle(rng, sample_size).0.to_vec()
}

/// Draws indices with replacement, with probability proportional to their weights.
pub(crate) struct WeightedSampler {
    cumulative_weights: Vec<f64>,
}

impl WeightedSampler {
    /// `weights` must be non-empty and non-negative.
    pub fn new(weights: impl Iterator<Item = f64>) -> Self {
        let mut total = 0.0;
        let accumulate = |weight| {
            total += weight;
            total
        };
        Self {
            cumulative_weights: weights.map(accumulate).collect(),
        }
    }

    pub fn sample_index(&self, rng: &mut Rng) -> usize {
        let last_index = self.cumulative_weights.len() - 1;
        let target = rng.random::<f64>() * self.cumulative_weights[last_index];
        self.cumulative_weights
            .partition_point(|&sum| sum <= target)
            .min(last_index)
    }
}

/// Draws up to `sample_size` distinct indices, each draw with probability proportional to the
/// positive `weights` of the remaining indices (Efraimidis and Spirakis, 2006).
pub(crate) fn sample_weighted_indices(
    weights: &[f32],
    sample_size: usize,
    rng: &mut Rng,
) -> Vec<usize> {
    let draw_key = |&weight: &f32| -libm::log(1.0 - rng.random::<f64>()) / f64::from(weight);
    let keys: Vec<f64> = weights.iter().map(draw_key).collect();
    let mut indices: Vec<usize> = (0..weights.len()).collect();
    indices.sort_by(|&a, &b| keys[a].total_cmp(&keys[b]));
    indices.truncate(sample_size);
    indices
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;

    use super::*;

    #[test]
    fn samples_are_distinct_and_limited_to_the_population() {
        let rng = &mut Rng::seed_from_u64(0);
        for sample_size in [0, 3, 10, 50] {
            let mut indices = sample_indices(10, sample_size, rng);
            indices.sort_unstable();
            indices.dedup();
            assert_eq!(indices.len(), sample_size.min(10));
            assert!(indices.iter().all(|&index| index < 10));
        }
    }

    #[test]
    fn weighted_draws_follow_the_weights() {
        let (weights, rng) = ([0.1, 0.6, 0.3], &mut Rng::seed_from_u64(0));
        let sampler = WeightedSampler::new(weights.into_iter().map(f64::from));
        let mut frequencies = [[0.0; 3]; 2];
        for _ in 0..10_000 {
            frequencies[0][sampler.sample_index(rng)] += 1e-4;
            frequencies[1][sample_weighted_indices(&weights, 2, rng)[0]] += 1e-4;
        }
        for (frequency, weight) in frequencies.iter().flat_map(|row| row.iter().zip(weights)) {
            assert!((frequency - weight).abs() < 0.02, "{frequencies:?}");
        }
    }
}
