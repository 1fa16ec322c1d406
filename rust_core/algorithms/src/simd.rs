//! Run-time dispatch to the SIMD instructions of the CPU.

/// Runs `kernel` as compiled for the widest available instruction set. Mark the closure, and the
/// functions that it calls, `#[inline(always)]`.
///
/// The `FnOnce` bound is required. A closure passed directly to `dispatch` is called through a
/// shim that is not inlined, and silently gets only the baseline instructions.
#[inline(always)]
pub fn dispatch_simd<T>(kernel: impl FnOnce() -> T) -> T {
    pulp::Arch::new().dispatch(kernel)
}

/// The natural logarithm to five decimals, and finite at 0. It uses only arithmetic, so it
/// vectorizes and gives the same bits on every CPU.
#[inline(always)]
pub(crate) fn approximate_ln(value: f32) -> f32 {
    let bits = value.to_bits() as i32;
    let exponent = (bits - std::f32::consts::FRAC_1_SQRT_2.to_bits() as i32) >> 23;
    let mantissa = f32::from_bits((bits - (exponent << 23)) as u32);
    let s = (mantissa - 1.0) / (mantissa + 1.0);
    let series = s * (2.0 + s * s * (2.0 / 3.0 + s * s * 0.4));
    exponent as f32 * std::f32::consts::LN_2 + series
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn approximate_ln_matches_the_standard_library() {
        for exponent in -3_000..3_000 {
            let value = 1.01_f32.powi(exponent);
            assert!((approximate_ln(value) - value.ln()).abs() < 1e-5, "{value}");
        }
        assert!(approximate_ln(0.0).is_finite());
    }
}
