//! Truncated SVD by randomized subspace iteration, for latent semantic indexing (LSI).
//!
//! Products use [`DenseMatrix`]. nalgebra only solves the small symmetric eigenproblem: its matrix
//! product selects kernels by CPU, and would not give the same bits everywhere.

use nalgebra::{DMatrix, SymmetricEigen};
use rand::{RngExt, SeedableRng};
use serde::{Deserialize, Serialize};

use super::{DenseMatrix, SparseMatrix};
use crate::simd::dispatch_simd;
use crate::{CancellationToken, Result, Rng};

/// Extra dimensions, which make the requested ones converge sooner.
const OVERSAMPLING: usize = 8;
const BASIS_ITERATION_COUNT: usize = 4;
/// An eigenvalue below this fraction of the largest is rounding error.
const EIGENVALUE_TOLERANCE: f64 = 1e-10;

/// The leading right singular vectors of a matrix.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SvdBasis {
    pub dimensions: usize,
    /// `dimensions` values for each column of the matrix. Those beyond its rank are zero.
    pub loadings: Vec<f32>,
}

impl SvdBasis {
    pub fn fit(
        rows: &SparseMatrix,
        dimensions: usize,
        seed: u64,
        cancellation: &CancellationToken,
    ) -> Result<Self> {
        let rng = &mut Rng::seed_from_u64(seed);
        let sketch = Sketch::new(rows, dimensions, BASIS_ITERATION_COUNT, rng, cancellation)?;
        let loadings = sketch.column_factors.multiply(&sketch.rotation);
        Ok(Self {
            dimensions,
            loadings: loadings.rows().flatten().copied().collect(),
        })
    }

    /// The entry of each singular vector for one `column` of the matrix.
    pub fn column_loadings(&self, column: usize) -> &[f32] {
        &self.loadings[column * self.dimensions..][..self.dimensions]
    }
}

/// Each row's coordinates on the leading right singular vectors, by descending singular value.
pub(crate) fn compute_latent_coordinates(
    rows: &SparseMatrix,
    dimensions: usize,
    iteration_count: usize,
    rng: &mut Rng,
    cancellation: &CancellationToken,
) -> Result<DenseMatrix> {
    let sketch = Sketch::new(rows, dimensions, iteration_count, rng, cancellation)?;
    Ok(sketch.row_factors.multiply(&sketch.rotation))
}

/// Products of a matrix `X` and an orthonormal basis `Q` that approximately spans its leading left
/// singular vectors.
struct Sketch {
    /// `X' Q`
    column_factors: DenseMatrix,
    /// `X X' Q`
    row_factors: DenseMatrix,
    /// Maps `column_factors` to the right singular vectors.
    rotation: DenseMatrix,
}

impl Sketch {
    fn new(
        rows: &SparseMatrix,
        dimensions: usize,
        iteration_count: usize,
        rng: &mut Rng,
        cancellation: &CancellationToken,
    ) -> Result<Self> {
        let rank = (dimensions + OVERSAMPLING).min(rows.row_count()).max(1);
        let transposed = rows.transpose();
        let mut basis =
            DenseMatrix::from_fn(rows.row_count(), rank, |_, _| rng.random_range(-1.0..1.0));
        for _ in 0..iteration_count {
            cancellation.check()?;
            let image = basis
                .premultiply_sparse(&transposed)
                .premultiply_sparse(rows);
            basis = image.multiply(&compute_whitening(&image, &image, rank));
        }
        let column_factors = basis.premultiply_sparse(&transposed);
        let row_factors = column_factors.premultiply_sparse(rows);
        Ok(Self {
            rotation: compute_whitening(&basis, &row_factors, dimensions),
            column_factors,
            row_factors,
        })
    }
}

/// The leading `dimensions` eigenvectors of the symmetric matrix `left' right`, each divided by the
/// square root of its eigenvalue.
fn compute_whitening(left: &DenseMatrix, right: &DenseMatrix, dimensions: usize) -> DenseMatrix {
    let size = left.column_count();
    let mut gram = vec![0.0; size * size];
    dispatch_simd(
        #[inline(always)]
        || {
            for (left_row, right_row) in left.rows().zip(right.rows()) {
                for (sums, &factor) in gram.chunks_exact_mut(size).zip(left_row) {
                    for (sum, &value) in sums.iter_mut().zip(right_row) {
                        *sum += f64::from(factor) * f64::from(value);
                    }
                }
            }
        },
    );
    let SymmetricEigen {
        eigenvalues,
        eigenvectors,
    } = SymmetricEigen::new(DMatrix::from_vec(size, size, gram));
    let mut order: Vec<usize> = (0..size).collect();
    order.sort_by(|&a, &b| eigenvalues[b].total_cmp(&eigenvalues[a]));
    let min_eigenvalue = eigenvalues[order[0]].max(0.0) * EIGENVALUE_TOLERANCE;
    DenseMatrix::from_fn(size, dimensions, |row, rank| match order.get(rank) {
        Some(&index) if eigenvalues[index] > min_eigenvalue => {
            (eigenvectors[(row, index)] / eigenvalues[index].sqrt()) as f32
        }
        _ => 0.0,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::test_support::*;

    #[test]
    fn the_basis_matches_a_full_svd() {
        // Unequal topic sizes separate the singular values.
        let rows =
            generate_topic_rows(90, 3).select_rows((0..90).filter(|row| row % 3 <= row / 30));
        let dense = to_dense(&rows);
        let matrix = DMatrix::from_fn(dense.len(), rows.column_count(), |row, column| {
            dense[row][column]
        });
        let expected = matrix.svd(false, true).v_t.unwrap();
        let basis = SvdBasis::fit(&rows, 3, 0, &CancellationToken::default()).unwrap();
        for axis in 0..3 {
            let multiply =
                |column| f64::from(basis.column_loadings(column)[axis]) * expected[(axis, column)];
            let cosine: f64 = (0..rows.column_count()).map(multiply).sum();
            assert!((cosine.abs() - 1.0).abs() < 1e-3, "axis {axis}: {cosine}");
        }
    }
}
