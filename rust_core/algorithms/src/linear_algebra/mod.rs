//! Vectors, matrices and decompositions, shared by the online and the batch methods.

mod column_index;
mod dense;
mod projection;
mod quantization;
mod sparse;
mod svd;

pub(crate) use column_index::ColumnIndex;
pub use dense::DenseMatrix;
pub use projection::{ProjectionKind, RandomProjection};
pub use quantization::{QUANTIZED_NORM, QuantizedVector, quantize};
pub use sparse::{SparseMatrix, SparseRow};
pub use svd::SvdBasis;
pub(crate) use svd::compute_latent_coordinates;

/// The cosine of `a - u` and `b - u`, from dot products: `ab` is `a·b`, and so on. Centering on
/// the mean `u` removes the similarity that all documents share.
#[inline]
pub fn centered_cosine(ab: f64, [aa, au]: [f64; 2], [bb, bu]: [f64; 2], uu: f64) -> f32 {
    let squared_norm_product = (aa - 2.0 * au + uu) * (bb - 2.0 * bu + uu);
    if squared_norm_product > 1e-18 {
        ((ab - au - bu + uu) / squared_norm_product.sqrt()).clamp(-1.0, 1.0) as f32
    } else {
        0.0
    }
}

/// The squared Euclidean norm, in double precision.
#[inline]
pub(crate) fn squared_norm<T: Copy + Into<f64>>(values: &[T]) -> f64 {
    values
        .iter()
        .map(|&value| value.into() * value.into())
        .sum()
}

/// The index of the first maximum, or 0 if `values` is empty.
#[inline]
pub(crate) fn argmax<T: PartialOrd + Copy>(values: impl IntoIterator<Item = T>) -> usize {
    let keep_greater =
        |best: (usize, T), next: (usize, T)| if next.1 > best.1 { next } else { best };
    let best = values.into_iter().enumerate().reduce(keep_greater);
    best.map_or(0, |(index, _)| index)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::test_support::*;

    #[test]
    fn argmax_returns_the_first_maximum() {
        assert_eq!(argmax([1, 7, 3, 7]), 1);
        assert_eq!(argmax([0; 0]), 0);
    }

    proptest! {
        #![proptest_config(seeded_config())]

        #[test]
        fn centered_cosine_equals_the_cosine_of_the_differences(matrix in arbitrary_matrix(3..4)) {
            let [a, b, u] = &to_dense(&matrix)[..] else { unreachable!() };
            let [centered_a, centered_b] =
                [a, b].map(|row| row.iter().zip(u).map(|(x, u)| x - u).collect::<Vec<_>>());
            let norms = (squared_distance(a, u) * squared_distance(b, u)).sqrt();
            let [a_dots, b_dots] = [a, b].map(|row| [dot(row, row), dot(row, u)]);
            let actual = centered_cosine(dot(a, b), a_dots, b_dots, dot(u, u));
            assert_close(actual, dot(&centered_a, &centered_b) / norms);
        }
    }
}
