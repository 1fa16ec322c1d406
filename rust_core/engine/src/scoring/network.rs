//! A small multilayer perceptron with the same output bits on every CPU.

use serde::Deserialize;
use textshoal_algorithms::simd::dispatch_simd;

use super::features::FEATURES;

const MAX_WEIGHT: f32 = 1e6;
const HIDDEN_SIZES: [usize; 2] = [32, 16];

/// `weights` has one row for each input.
#[derive(Debug, Deserialize)]
pub struct Layer {
    weights: Vec<f32>,
    biases: Vec<f32>,
}

impl Layer {
    /// Each output is summed in input order, without fused multiply-add, at any vector width.
    #[inline(always)]
    fn apply<const N: usize>(&self, inputs: &[f32]) -> [f32; N] {
        let mut outputs = *self
            .biases
            .first_chunk()
            .expect("layer shapes are validated");
        for (row, input) in self.weights.as_chunks::<N>().0.iter().zip(inputs) {
            for (output, weight) in outputs.iter_mut().zip(row) {
                *output += weight * input;
            }
        }
        outputs
    }
}

/// Half of the units are convex and half concave. So with non-negative weights the network is
/// monotone, without being limited to convex functions.
#[inline(always)]
fn activate<const N: usize>(mut values: [f32; N]) -> [f32; N] {
    for (index, value) in values.iter_mut().enumerate() {
        *value = if (*value > 0.0) == (index < N / 2) {
            *value
        } else {
            0.0
        };
    }
    values
}

#[derive(Debug)]
pub struct Network([Layer; 3]);

impl Network {
    /// `feature_names` label the rows of the first layer. A feature that they lack has no weight,
    /// so a scorer file stays valid when features are added.
    pub fn new(feature_names: &[String], mut layers: [Layer; 3]) -> Result<Self, String> {
        let sizes = [feature_names.len(), HIDDEN_SIZES[0], HIDDEN_SIZES[1], 1];
        for (number, (layer, &[input_count, output_count])) in
            (1..).zip(layers.iter().zip(sizes.array_windows()))
        {
            let is_bounded = layer
                .weights
                .iter()
                .chain(&layer.biases)
                .all(|weight| weight.abs() < MAX_WEIGHT);
            if !is_bounded
                || (layer.weights.len(), layer.biases.len())
                    != (input_count * output_count, output_count)
            {
                return Err(format!(
                    "layer {number} must have {input_count} x {output_count} weights and {output_count} biases, each below {MAX_WEIGHT}"
                ));
            }
        }
        let mut rows = vec![[0.0; HIDDEN_SIZES[0]]; FEATURES.len()];
        for (name, row) in feature_names.iter().zip(layers[0].weights.as_chunks().0) {
            let index = FEATURES
                .iter()
                .position(|(known_name, _)| known_name == name);
            rows[index
                .ok_or_else(|| format!("the feature {name:?} is unknown to this version"))?] = *row;
        }
        layers[0].weights = rows.into_flattened();
        Ok(Self(layers))
    }

    pub fn compute_logit(&self, features: &[f32; FEATURES.len()]) -> f32 {
        let [first, second, output] = &self.0;
        dispatch_simd(
            #[inline(always)]
            || {
                let hidden = activate(first.apply::<{ HIDDEN_SIZES[0] }>(features));
                let hidden = activate(second.apply::<{ HIDDEN_SIZES[1] }>(&hidden));
                output.apply::<1>(&hidden)[0]
            },
        )
    }
}
