//! An online self-organizing map (SOM).

mod config;

use rand::{RngExt, SeedableRng};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

pub use self::config::{Decay, SomConfig};
use crate::linear_algebra::{SparseMatrix, SvdBasis};
use crate::simd::dispatch_simd;
use crate::{CancellationToken, Error, Result, Rng};

const LANE_COUNT: usize = 16;
const MAX_WEIGHT_COUNT: usize = 1 << 28;
/// The neighborhood is truncated at this many radii, where the Gaussian is about 0.2% of its peak.
const NEIGHBORHOOD_CUTOFF: f32 = 3.5;

/// Units are numbered in row-major order. A sample has [`Som::dimensions`] finite values, and a
/// slice of several samples is their concatenation.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Som {
    config: SomConfig,
    dimensions: usize,
    weights: Vec<f32>,
    trained_sample_count: u64,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct SomErrors {
    /// The mean distance from a sample to its best matching unit.
    pub quantization: f64,
    /// The fraction of samples whose two best matching units are not adjacent.
    pub topographic: f64,
}

impl Som {
    /// A map with small random weights.
    pub fn new(config: SomConfig, dimensions: usize, seed: u64) -> Result<Self> {
        config.validate()?;
        let weight_count = config.unit_count().saturating_mul(dimensions);
        if !(1..=MAX_WEIGHT_COUNT).contains(&weight_count) {
            return Err(Error::InvalidSomSize {
                unit_count: config.unit_count(),
                dimensions,
                max_weight_count: MAX_WEIGHT_COUNT,
            });
        }
        let rng = &mut Rng::seed_from_u64(seed);
        let max_weight = 0.01 / (dimensions as f32).sqrt();
        let weights = (0..weight_count).map(|_| rng.random_range(-max_weight..max_weight));
        Ok(Self {
            config,
            dimensions,
            weights: weights.collect(),
            trained_sample_count: 0,
        })
    }

    /// The inverse of [`Self::as_parts`]. None if the parts are inconsistent.
    pub fn from_parts(
        config: SomConfig,
        dimensions: usize,
        weights: Vec<f32>,
        trained_sample_count: u64,
    ) -> Option<Self> {
        Some(Self {
            config,
            dimensions,
            weights,
            trained_sample_count,
        })
        .filter(Self::is_valid)
    }

    /// The configuration, the weights of all units, and the number of samples trained on.
    pub fn as_parts(&self) -> (&SomConfig, &[f32], u64) {
        (&self.config, &self.weights, self.trained_sample_count)
    }

    /// Spreads a new map over the plane of the first two principal components of `samples`. The
    /// random weights remain as a perturbation.
    pub fn initialize_with_pca(
        &mut self,
        samples: &[f32],
        cancellation: &CancellationToken,
    ) -> Result<()> {
        let samples = samples.chunks_exact(self.dimensions);
        let sample_count = samples.len().max(1) as f32;
        let mut means = vec![0.0; self.dimensions];
        for sample in samples.clone() {
            for (mean, value) in means.iter_mut().zip(sample) {
                *mean += value / sample_count;
            }
        }
        let mut centered = SparseMatrix::new(self.dimensions);
        for sample in samples {
            centered
                .push_row((0..).zip(sample.iter().zip(&means).map(|(value, mean)| value - mean)));
        }
        let basis = SvdBasis::fit(&centered, 2, 0, cancellation)?;
        let deviations = [0, 1].map(|axis| {
            let project =
                |(column, value): (u32, f32)| value * basis.column_loadings(column as usize)[axis];
            let coordinates = (0..centered.row_count())
                .map(|row| centered.row_entries(row).map(project).sum::<f32>());
            coordinates
                .map(|x| x * x / sample_count)
                .sum::<f32>()
                .sqrt()
        });
        let SomConfig {
            row_count,
            column_count,
            ..
        } = self.config;
        // Maps the center of a grid cell into (-1, 1).
        let to_coordinate =
            |index: usize, count: usize| (2 * index + 1) as f32 / count as f32 - 1.0;
        for (unit, weights) in self.weights.chunks_exact_mut(self.dimensions).enumerate() {
            let x = to_coordinate(unit % column_count, column_count);
            let y = to_coordinate(unit / column_count, row_count);
            let (major, minor) = if row_count > column_count {
                (y, x)
            } else {
                (x, y)
            };
            for (dimension, weight) in weights.iter_mut().enumerate() {
                let loadings = basis.column_loadings(dimension);
                *weight = means[dimension]
                    + deviations[0] * (*weight + major * loadings[0])
                    + deviations[1] * minor * loadings[1];
            }
        }
        Ok(())
    }

    /// Whether a deserialized map is consistent.
    pub fn is_valid(&self) -> bool {
        self.config.validate().is_ok()
            && self.dimensions > 0
            && self.unit_count().checked_mul(self.dimensions) == Some(self.weights.len())
    }

    pub fn config(&self) -> &SomConfig {
        &self.config
    }

    pub fn unit_count(&self) -> usize {
        self.config.unit_count()
    }

    pub fn dimensions(&self) -> usize {
        self.dimensions
    }

    pub fn unit_weights(&self, unit: usize) -> &[f32] {
        &self.weights[unit * self.dimensions..][..self.dimensions]
    }

    /// A unit's `(x, y)` on the grid, where adjacent units are 1 apart.
    pub fn unit_position(&self, unit: usize) -> (f32, f32) {
        let (row, column) = (
            unit / self.config.column_count,
            unit % self.config.column_count,
        );
        let x = column as f32 + self.config.row_offset(row);
        (x, row as f32 * self.config.row_height())
    }

    /// The best matching unit: the one whose weights are nearest to `sample`.
    pub fn find_best_unit(&self, sample: &[f32]) -> usize {
        self.find_two_best_units(sample)[0].0
    }

    /// The two nearest units, each with its squared distance.
    fn find_two_best_units(&self, sample: &[f32]) -> [(usize, f32); 2] {
        dispatch_simd(
            #[inline(always)]
            || {
                let mut best = [(0, f32::INFINITY); 2];
                for (unit, weights) in self.weights.chunks_exact(self.dimensions).enumerate() {
                    let candidate = (unit, compute_squared_distance(weights, sample));
                    if candidate.1 < best[1].1 {
                        best = if candidate.1 < best[0].1 {
                            [candidate, best[0]]
                        } else {
                            [best[0], candidate]
                        };
                    }
                }
                best
            },
        )
    }

    /// Moves the best matching unit and its neighbors toward `sample`, and returns that unit.
    pub fn train(&mut self, sample: &[f32]) -> usize {
        let best_unit = self.find_best_unit(sample);
        let (config, dimensions) = (self.config, self.dimensions);
        let progress = (self.trained_sample_count as f32 / config.horizon as f32).min(1.0);
        let learning_rate = config.learning_rate.value_at(progress);
        let radius = config.radius.value_at(progress);
        self.trained_sample_count = self.trained_sample_count.saturating_add(1);

        // The Gaussian is separable, so it needs an exponential only for each row and column.
        let cutoff = NEIGHBORHOOD_CUTOFF * radius;
        let gaussian = |offset: f32| {
            if offset.abs() <= cutoff {
                libm::expf(-0.5 * (offset / radius) * (offset / radius))
            } else {
                0.0
            }
        };
        let (x, y) = self.unit_position(best_unit);
        let column_factors: [Vec<f32>; 2] = [0, 1].map(|row_parity| {
            (0..config.column_count)
                .map(|column| gaussian(column as f32 + config.row_offset(row_parity) - x))
                .collect()
        });
        let min_step = learning_rate * gaussian(cutoff);
        dispatch_simd(
            #[inline(always)]
            || {
                let grid_rows = self.weights.chunks_mut(config.column_count * dimensions);
                for (row, row_weights) in grid_rows.enumerate() {
                    let row_factor = learning_rate * gaussian(row as f32 * config.row_height() - y);
                    let units = row_weights.chunks_exact_mut(dimensions);
                    for (weights, column_factor) in units.zip(&column_factors[row % 2]) {
                        let step = row_factor * column_factor;
                        if step > min_step {
                            for (weight, value) in weights.iter_mut().zip(sample) {
                                *weight += step * (value - *weight);
                            }
                        }
                    }
                }
            },
        );
        best_unit
    }

    pub fn compute_errors(&self, samples: &[f32]) -> SomErrors {
        let matches: Vec<_> = (samples.par_chunks_exact(self.dimensions).with_min_len(64))
            .map(|sample| self.find_two_best_units(sample))
            .collect();
        let (mut total_distance, mut non_adjacent_count) = (0.0, 0.0);
        for &[(best_unit, squared_distance), (second_unit, _)] in &matches {
            let [(x, y), (second_x, second_y)] =
                [best_unit, second_unit].map(|unit| self.unit_position(unit));
            total_distance += f64::from(squared_distance).sqrt();
            // The limit counts diagonal neighbors on a rectangular grid as adjacent.
            non_adjacent_count += f64::from(libm::hypotf(x - second_x, y - second_y) > 1.5);
        }
        let sample_count = matches.len().max(1) as f64;
        SomErrors {
            quantization: total_distance / sample_count,
            topographic: non_adjacent_count / sample_count,
        }
    }
}

#[inline(always)]
fn compute_squared_distance(a: &[f32], b: &[f32]) -> f32 {
    let (a_chunks, a_remainder) = a.as_chunks::<LANE_COUNT>();
    let (b_chunks, b_remainder) = b.as_chunks::<LANE_COUNT>();
    let mut sums = [0.0; LANE_COUNT];
    for (a, b) in a_chunks.iter().zip(b_chunks) {
        for lane in 0..LANE_COUNT {
            sums[lane] += (a[lane] - b[lane]) * (a[lane] - b[lane]);
        }
    }
    let remainder = (a_remainder.iter().zip(b_remainder)).map(|(a, b)| (a - b) * (a - b));
    sums.into_iter().chain(remainder).sum()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::test_support::*;

    proptest! {
        #![proptest_config(seeded_config())]

        #[test]
        fn a_training_step_follows_kohonens_rule(
            sample in prop::collection::vec(-1.0..1.0f32, 1..40),
            hexagonal: bool,
            seed: u64,
        ) {
            let widen = |values: &[f32]| values.iter().copied().map(f64::from).collect::<Vec<_>>();
            // With this radius the whole grid is within the cutoff.
            let radius = Decay { start: 2.0, floor: 1.0 };
            let config = SomConfig { hexagonal, radius, ..SomConfig::new(3, 4) };
            let before = Som::new(config, sample.len(), seed).unwrap();
            let mut after = before.clone();
            let best_unit = after.train(&sample);
            let get_error = |unit| squared_distance(&widen(before.unit_weights(unit)), &widen(&sample));
            assert_close(get_error(best_unit), minimum((0..12).map(get_error)));
            let get_position = |unit| widen(&<[f32; 2]>::from(before.unit_position(unit)));
            for unit in 0..12 {
                let grid_distance = squared_distance(&get_position(unit), &get_position(best_unit));
                let step = 0.5 * (-grid_distance / 8.0).exp();
                for (index, old_weight) in widen(before.unit_weights(unit)).into_iter().enumerate() {
                    let expected = old_weight + step * (f64::from(sample[index]) - old_weight);
                    assert_close(after.unit_weights(unit)[index], expected);
                }
            }
        }
    }
}
