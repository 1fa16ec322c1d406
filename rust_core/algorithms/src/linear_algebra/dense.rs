//! Dense matrices, and the main kernel of this crate: a sparse row times a dense matrix.

use pulp::{Arch, Simd, WithSimd};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{SparseMatrix, SparseRow};
use crate::simd::dispatch_simd;
use crate::threads::MIN_ROWS_PER_TASK;

const LANE_COUNT: usize = 8;

/// A row-major matrix whose rows are padded with zeros to a multiple of the SIMD width.
///
/// It usually has a row for each term and a column for each cluster or latent dimension, so one
/// pass over a document's terms scores it against every cluster.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct DenseMatrix {
    column_count: usize,
    stride: usize,
    values: Vec<f32>,
}

impl DenseMatrix {
    pub fn zeros(row_count: usize, column_count: usize) -> Self {
        let stride = column_count.max(1).next_multiple_of(LANE_COUNT);
        Self {
            column_count,
            stride,
            values: vec![0.0; row_count * stride],
        }
    }

    /// Calls `get_value(row, column)` for each entry, in row-major order.
    pub fn from_fn(
        row_count: usize,
        column_count: usize,
        mut get_value: impl FnMut(usize, usize) -> f32,
    ) -> Self {
        let mut matrix = Self::zeros(row_count, column_count);
        for (row, values) in matrix.rows_mut().enumerate() {
            for (column, value) in values.iter_mut().enumerate() {
                *value = get_value(row, column);
            }
        }
        matrix
    }

    /// A matrix whose columns are the `selected_rows` of `rows`.
    pub fn from_selected_rows(rows: &SparseMatrix, selected_rows: &[usize]) -> Self {
        let mut matrix = Self::zeros(rows.column_count(), selected_rows.len());
        for (column, &row) in selected_rows.iter().enumerate() {
            matrix.add_to_column(column, rows.row(row), 1.0);
        }
        matrix
    }

    /// A matrix with a column for each cluster: the sum of the `rows` that have its label.
    pub fn from_cluster_sums(rows: &SparseMatrix, labels: &[u32], cluster_count: usize) -> Self {
        let mut matrix = Self::zeros(rows.column_count(), cluster_count);
        for (row, &label) in labels.iter().enumerate() {
            matrix.add_to_column(label as usize, rows.row(row), 1.0);
        }
        matrix
    }

    /// Appends zero rows until there are at least `min_row_count`.
    pub fn ensure_row_count(&mut self, min_row_count: usize) {
        let value_count = self.values.len().max(min_row_count * self.stride);
        self.values.resize(value_count, 0.0);
    }

    /// Whether a deserialized matrix has a consistent shape.
    pub fn is_valid(&self) -> bool {
        self.stride == Self::zeros(0, self.column_count.min(1 << 20)).stride
            && self.column_count <= self.stride
            && self.values.len().is_multiple_of(self.stride)
    }

    pub fn column_count(&self) -> usize {
        self.column_count
    }

    pub fn row_count(&self) -> usize {
        self.values.len() / self.stride
    }

    #[inline]
    pub fn row(&self, row: usize) -> &[f32] {
        &self.values[row * self.stride..][..self.column_count]
    }

    pub fn rows(&self) -> impl Iterator<Item = &[f32]> {
        (self.values.chunks_exact(self.stride)).map(|row| &row[..self.column_count])
    }

    pub fn rows_mut(&mut self) -> impl Iterator<Item = &mut [f32]> {
        (self.values.chunks_exact_mut(self.stride)).map(|row| &mut row[..self.column_count])
    }

    /// Adds `scale` times a sparse vector to `column`.
    #[inline]
    pub fn add_to_column(&mut self, column: usize, (indices, values): SparseRow, scale: f32) {
        for (&row, &value) in indices.iter().zip(values) {
            self.values[row as usize * self.stride + column] += scale * value;
        }
    }

    pub fn column_squared_norms(&self) -> Vec<f64> {
        let mut squared_norms = vec![0.0; self.column_count];
        dispatch_simd(
            #[inline(always)]
            || {
                for row in self.rows() {
                    for (squared_norm, &value) in squared_norms.iter_mut().zip(row) {
                        *squared_norm += f64::from(value) * f64::from(value);
                    }
                }
            },
        );
        squared_norms
    }

    /// A buffer for the result of [`Self::multiply_row`].
    pub fn allocate_scratch(&self) -> Vec<f32> {
        vec![0.0; self.scratch_length()]
    }

    /// The length of the buffer that [`Self::multiply_row`] requires.
    pub fn scratch_length(&self) -> usize {
        self.stride
    }

    /// The product `row * self`: the dot product of `row` with each column.
    #[inline]
    pub fn multiply_row<'a>(&self, row: SparseRow, scratch: &'a mut [f32]) -> &'a [f32] {
        Arch::new().dispatch(RowProductKernel {
            matrix: self,
            row,
            output: scratch,
        });
        &scratch[..self.column_count]
    }

    /// The product `left * self`.
    pub fn premultiply_sparse(&self, left: &SparseMatrix) -> Self {
        self.multiply_rows(left.row_count(), |row| left.row(row))
    }

    /// The product `self * right`.
    pub fn multiply(&self, right: &Self) -> Self {
        let columns: Vec<u32> = (0..self.column_count as u32).collect();
        right.multiply_rows(self.row_count(), |row| (&columns, self.row(row)))
    }

    fn multiply_rows<'a>(
        &self,
        row_count: usize,
        get_row: impl Fn(usize) -> SparseRow<'a> + Sync,
    ) -> Self {
        let mut product = Self::zeros(row_count, self.column_count);
        (product.values.par_chunks_mut(self.stride).enumerate())
            .with_min_len(MIN_ROWS_PER_TASK)
            .for_each(|(row, output)| {
                self.multiply_row(get_row(row), output);
            });
        product
    }

    /// The first `column_count` columns, as a sparse matrix.
    pub fn to_sparse(&self, column_count: usize) -> SparseMatrix {
        let mut matrix = SparseMatrix::new(column_count);
        for row in self.rows() {
            matrix.push_row((0..).zip(row[..column_count].iter().copied()));
        }
        matrix
    }
}

/// Sums each column in the order of the row's entries, with no fused multiply-add, so that every
/// instruction set gives the same bits.
struct RowProductKernel<'a> {
    matrix: &'a DenseMatrix,
    row: SparseRow<'a>,
    output: &'a mut [f32],
}

impl RowProductKernel<'_> {
    /// Computes `N` registers of the output, starting at `first_register`, and returns `N`.
    #[inline(always)]
    fn compute_block<S: Simd, const N: usize>(&mut self, simd: S, first_register: usize) -> usize {
        let (matrix, _) = S::as_simd_f32s(&self.matrix.values);
        let (output, _) = S::as_mut_simd_f32s(self.output);
        let stride = self.matrix.stride / S::F32_LANES;
        let mut sums = [simd.splat_f32s(0.0); N];
        for (&index, &value) in self.row.0.iter().zip(self.row.1) {
            let offset = index as usize * stride + first_register;
            let (value, block) = (simd.splat_f32s(value), &matrix[offset..offset + N]);
            for register in 0..N {
                let product = simd.mul_f32s(value, block[register]);
                sums[register] = simd.add_f32s(sums[register], product);
            }
        }
        output[first_register..first_register + N].copy_from_slice(&sums);
        N
    }
}

impl WithSimd for RowProductKernel<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        const { assert!(LANE_COUNT.is_multiple_of(S::F32_LANES)) };
        let register_count = self.matrix.stride / S::F32_LANES;
        let mut register = 0;
        while register < register_count {
            register += match register_count - register {
                1 => self.compute_block::<S, 1>(simd, register),
                2 => self.compute_block::<S, 2>(simd, register),
                3 => self.compute_block::<S, 3>(simd, register),
                4 => self.compute_block::<S, 4>(simd, register),
                5 | 9 | 10 => self.compute_block::<S, 5>(simd, register),
                6 | 11 | 12 => self.compute_block::<S, 6>(simd, register),
                7 => self.compute_block::<S, 7>(simd, register),
                _ => self.compute_block::<S, 8>(simd, register),
            };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_simd_product_is_bit_identical_to_a_scalar_loop_at_every_width() {
        let (indices, values) = ([4, 0, 2], [0.3, -1.7, 1e3]);
        for column_count in 0..140 {
            let matrix = DenseMatrix::from_fn(5, column_count, |row, column| {
                libm::sinf((row * 131 + column) as f32)
            });
            let compute_dot = |column: usize| {
                let entries = indices.iter().zip(values);
                entries.fold(0.0, |sum, (&row, value)| {
                    sum + value * matrix.row(row as usize)[column]
                })
            };
            let expected: Vec<f32> = (0..column_count).map(compute_dot).collect();
            let mut scratch = matrix.allocate_scratch();
            assert_eq!(
                matrix.multiply_row((&indices, &values), &mut scratch),
                expected
            );
        }
    }

    #[test]
    fn inconsistent_shapes_are_invalid() {
        let is_valid = |column_count, stride, value_count| {
            DenseMatrix {
                column_count,
                stride,
                values: vec![0.0; value_count],
            }
            .is_valid()
        };
        assert!(is_valid(3, 8, 16));
        assert!(!is_valid(3, 0, 0));
        assert!(!is_valid(9, 8, 16));
        assert!(!is_valid(3, 8, 15));
        assert!(!is_valid(usize::MAX, 1 << 20, 0));
    }
}
