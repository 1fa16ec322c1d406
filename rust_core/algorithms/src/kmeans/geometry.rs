use std::borrow::Cow;

use crate::linear_algebra::{DenseMatrix, SparseMatrix};

/// A squared distance below this fraction of a row's squared norm is rounding error.
pub(super) const DUPLICATE_TOLERANCE: f32 = 1e-5;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Geometry {
    /// A center is the mean of its cluster.
    Euclidean,
    /// Rows and centers have unit norm.
    Spherical,
}

impl Geometry {
    /// `rows`, normalized if this geometry requires it.
    pub fn prepare_rows(self, rows: &SparseMatrix) -> Cow<'_, SparseMatrix> {
        let mut rows = Cow::Borrowed(rows);
        if self == Self::Spherical {
            rows.to_mut().normalize_rows();
        }
        rows
    }

    /// The factor from a cluster's sum to its center, given its weight and the sum's squared norm.
    pub(super) fn center_scale(self, weight: f64, squared_norm: f64) -> f64 {
        let divisor = match self {
            Self::Euclidean => weight,
            Self::Spherical => squared_norm.sqrt(),
        };
        if divisor > 0.0 { 1.0 / divisor } else { 0.0 }
    }

    /// Scales each column of `sums` to its cluster's center.
    pub(super) fn convert_to_centers(
        self,
        mut sums: DenseMatrix,
        weights: &[f64],
        squared_norms: &[f64],
    ) -> DenseMatrix {
        let scales: Vec<f32> = (weights.iter().zip(squared_norms))
            .map(|(&weight, &squared_norm)| self.center_scale(weight, squared_norm) as f32)
            .collect();
        for row in sums.rows_mut() {
            for (sum, scale) in row.iter_mut().zip(&scales) {
                *sum *= scale;
            }
        }
        sums
    }
}
