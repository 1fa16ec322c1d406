//! A self-organizing map whose units are the topics.

use textshoal_algorithms::som::{Decay, Som, SomConfig};

use crate::error::{FormatError, Result};
use crate::schema;

/// Each unit is a cluster, so a trained unit should barely affect its neighbors.
const FINAL_RADIUS: f32 = 0.2;

/// A map on the most nearly square grid of `unit_count` units.
pub fn create_som(unit_count: usize, dimensions: usize, seed: u64) -> Option<Som> {
    let row_count =
        (1..=unit_count.isqrt()).rfind(|&row_count| unit_count.is_multiple_of(row_count))?;
    let mut config = SomConfig::new(row_count, unit_count / row_count);
    config.radius.floor = FINAL_RADIUS;
    Som::new(config, dimensions, seed).ok()
}

/// The best matching unit, and its cosine with the unit vector `values`.
pub fn find_nearest_unit(som: &Som, values: &[f32]) -> (usize, f32) {
    let unit = som.find_best_unit(values);
    let weights = som.unit_weights(unit);
    let dot_weights = |other: &[f32]| {
        weights
            .iter()
            .zip(other)
            .map(|(weight, value)| weight * value)
            .sum::<f32>()
    };
    (
        unit,
        dot_weights(values) / dot_weights(weights).sqrt().max(1e-9),
    )
}

pub fn convert_som_to_schema(som: &Som) -> schema::Som {
    let (config, weights, step_count) = som.as_parts();
    schema::Som {
        row_count: config.row_count,
        column_count: config.column_count,
        is_hexagonal: config.hexagonal,
        learning_rate: (config.learning_rate.start, config.learning_rate.floor),
        radius: (config.radius.start, config.radius.floor),
        decay_steps: config.horizon,
        dimensions: som.dimensions(),
        weights: weights.to_vec(),
        step_count,
    }
}

pub fn convert_som_from_schema(stored: schema::Som) -> Result<Som> {
    let create_decay = |(start, floor)| Decay { start, floor };
    let config = SomConfig {
        row_count: stored.row_count,
        column_count: stored.column_count,
        hexagonal: stored.is_hexagonal,
        learning_rate: create_decay(stored.learning_rate),
        radius: create_decay(stored.radius),
        horizon: stored.decay_steps,
    };
    let invariant = "the map's weights match its configuration";
    Ok(
        Som::from_parts(config, stored.dimensions, stored.weights, stored.step_count)
            .ok_or(FormatError::InvariantViolated { invariant })?,
    )
}
