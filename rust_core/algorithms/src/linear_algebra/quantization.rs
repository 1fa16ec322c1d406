//! Unit vectors in fixed point. Their sums are exact, so removing a document from a cluster
//! leaves no rounding error, and a sum rebuilt from a snapshot equals the one that was saved.

use std::sync::Arc;

use super::squared_norm;

/// The norm of a quantized unit vector.
pub const QUANTIZED_NORM: f32 = 1024.0;

/// Empty if a model has no dense vectors.
pub type QuantizedVector = Arc<[i16]>;

/// Scales finite `values` to norm [`QUANTIZED_NORM`] and rounds them. A zero vector stays zero.
pub fn quantize(values: &[f32]) -> QuantizedVector {
    let norm = squared_norm(values).sqrt();
    let scale = if norm > 0.0 {
        f64::from(QUANTIZED_NORM) / norm
    } else {
        0.0
    };
    let round = |&value: &f32| (f64::from(value) * scale + 0.5f64.copysign(value.into())) as i16;
    values.iter().map(round).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantization_rounds_to_nearest_at_any_scale() {
        for scale in [1e-30, 1.0, 1e30] {
            // 1024 * (0.6, -0.8) is (614.4, -819.2).
            assert_eq!(*quantize(&[3.0 * scale, -4.0 * scale, 0.0]), [614, -819, 0]);
        }
        assert_eq!(*quantize(&[-1.0, 2.0, 2.0]), [-341, 683, 683]);
        assert_eq!(*quantize(&[0.0, 0.0]), [0, 0]);
    }
}
