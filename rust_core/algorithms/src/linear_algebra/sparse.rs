//! Sparse matrices, the input of every batch method.

use super::squared_norm;
use crate::{Error, Result};

/// The column indices and the values of one row.
pub type SparseRow<'a> = (&'a [u32], &'a [f32]);

/// A matrix in compressed sparse row (CSR) form. A row's columns are distinct, in any order.
#[derive(Debug, Clone, PartialEq)]
pub struct SparseMatrix {
    row_offsets: Vec<usize>,
    indices: Vec<u32>,
    values: Vec<f32>,
    column_count: usize,
}

impl SparseMatrix {
    /// A matrix with no rows.
    pub fn new(column_count: usize) -> Self {
        Self {
            row_offsets: vec![0],
            indices: Vec::new(),
            values: Vec::new(),
            column_count,
        }
    }

    /// Validates and takes SciPy's `indptr`, `indices` and `data`.
    pub fn from_parts(
        row_offsets: Vec<usize>,
        indices: Vec<u32>,
        values: Vec<f32>,
        column_count: usize,
    ) -> Result<Self> {
        if row_offsets.first() != Some(&0)
            || row_offsets.last() != Some(&indices.len())
            || !row_offsets.is_sorted()
        {
            return Err(Error::MalformedSparseMatrix { array: "indptr" });
        }
        if indices.iter().any(|&index| index as usize >= column_count) {
            return Err(Error::MalformedSparseMatrix { array: "indices" });
        }
        if indices.len() != values.len() {
            return Err(Error::MalformedSparseMatrix { array: "data" });
        }
        if let Some(entry) = values.iter().position(|value| !value.is_finite()) {
            return Err(Error::NonFiniteValue {
                row: row_offsets.partition_point(|&offset| offset <= entry) - 1,
                column: indices[entry] as usize,
                value: values[entry],
            });
        }
        Ok(Self {
            row_offsets,
            indices,
            values,
            column_count,
        })
    }

    /// SciPy's `indptr`, `indices` and `data`.
    pub fn into_parts(self) -> (Vec<usize>, Vec<u32>, Vec<f32>) {
        (self.row_offsets, self.indices, self.values)
    }

    /// Appends a row of `(column, value)` entries.
    pub fn push_row(&mut self, entries: impl IntoIterator<Item = (u32, f32)>) {
        for (column, value) in entries {
            self.indices.push(column);
            self.values.push(value);
        }
        self.row_offsets.push(self.indices.len());
    }

    pub fn row_count(&self) -> usize {
        self.row_offsets.len() - 1
    }

    pub fn is_empty(&self) -> bool {
        self.row_count() == 0
    }

    pub fn column_count(&self) -> usize {
        self.column_count
    }

    /// The number of stored values, including explicit zeros.
    pub fn entry_count(&self) -> usize {
        self.values.len()
    }

    #[inline]
    pub fn row(&self, row: usize) -> SparseRow<'_> {
        let range = self.row_offsets[row]..self.row_offsets[row + 1];
        (&self.indices[range.clone()], &self.values[range])
    }

    pub fn rows(&self) -> impl ExactSizeIterator<Item = SparseRow<'_>> + Clone {
        (0..self.row_count()).map(|row| self.row(row))
    }

    /// The `(column, value)` entries of one row.
    #[inline]
    pub fn row_entries(&self, row: usize) -> impl Iterator<Item = (u32, f32)> + Clone + '_ {
        let (indices, values) = self.row(row);
        indices.iter().copied().zip(values.iter().copied())
    }

    pub fn select_rows(&self, rows: impl IntoIterator<Item = usize>) -> Self {
        let mut selected = Self::new(self.column_count);
        for row in rows {
            selected.push_row(self.row_entries(row));
        }
        selected
    }

    /// Scales each row to unit norm. Zero rows stay zero.
    pub fn normalize_rows(&mut self) {
        for &[start, end] in self.row_offsets.array_windows() {
            let values = &mut self.values[start..end];
            let norm = squared_norm(values).sqrt();
            if norm > 0.0 {
                for value in values {
                    *value = (f64::from(*value) / norm) as f32;
                }
            }
        }
    }

    /// Whether some row stores a column twice. SciPy allows that, and the methods here do not.
    pub fn has_duplicate_entries(&self) -> bool {
        let mut last_row_by_column = vec![usize::MAX; self.column_count];
        self.rows().enumerate().any(|(row, (columns, _))| {
            (columns.iter()).any(|&column| {
                std::mem::replace(&mut last_row_by_column[column as usize], row) == row
            })
        })
    }

    pub(crate) fn row_squared_norms(&self) -> Vec<f32> {
        let sum_squares = |(_, values): SparseRow| values.iter().map(|value| value * value).sum();
        self.rows().map(sum_squares).collect()
    }

    /// For each column, the number of `rows` with a non-zero value in it.
    pub(crate) fn count_document_frequencies(
        &self,
        rows: impl Iterator<Item = usize>,
    ) -> Vec<usize> {
        let mut counts = vec![0; self.column_count];
        for (column, value) in rows.flat_map(|row| self.row_entries(row)) {
            counts[column as usize] += usize::from(value != 0.0);
        }
        counts
    }

    /// Each row's dot product with the sum of all rows.
    pub(crate) fn dot_rows_with_total(&self) -> Vec<f64> {
        let mut total = vec![0.0; self.column_count];
        for (&column, &value) in self.indices.iter().zip(&self.values) {
            total[column as usize] += f64::from(value);
        }
        let multiply = |(column, value): (u32, f32)| total[column as usize] * f64::from(value);
        (0..self.row_count())
            .map(|row| self.row_entries(row).map(multiply).sum())
            .collect()
    }

    pub(crate) fn transpose(&self) -> Self {
        let mut row_offsets = vec![0; self.column_count + 1];
        for &column in &self.indices {
            row_offsets[column as usize + 1] += 1;
        }
        for column in 0..self.column_count {
            row_offsets[column + 1] += row_offsets[column];
        }
        let mut write_offsets = row_offsets.clone();
        let mut indices = vec![0; self.entry_count()];
        let mut values = vec![0.0; self.entry_count()];
        for row in 0..self.row_count() {
            for (column, value) in self.row_entries(row) {
                let offset = &mut write_offsets[column as usize];
                (indices[*offset], values[*offset]) = (row as u32, value);
                *offset += 1;
            }
        }
        Self {
            row_offsets,
            indices,
            values,
            column_count: self.row_count(),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::test_support::*;

    #[test]
    fn invalid_parts_are_rejected_with_their_location() {
        let build = |offsets: &[usize], indices: &[u32], values: &[f32]| {
            SparseMatrix::from_parts(offsets.into(), indices.into(), values.into(), 3)
        };
        let malformed = |array| Err(Error::MalformedSparseMatrix { array });
        assert_eq!(build(&[], &[], &[]), malformed("indptr"));
        assert_eq!(build(&[0, 2, 1], &[0], &[1.0]), malformed("indptr"));
        assert_eq!(build(&[0, 1], &[3], &[1.0]), malformed("indices"));
        assert_eq!(build(&[0, 1], &[0], &[]), malformed("data"));
        let value = f32::INFINITY;
        assert_eq!(
            build(&[0, 1, 1, 2], &[0, 1], &[1.0, value]),
            Err(Error::NonFiniteValue {
                row: 2,
                column: 1,
                value
            })
        );
    }

    #[test]
    fn duplicate_entries_are_detected_only_within_a_row() {
        let mut matrix = SparseMatrix::new(2);
        matrix.push_row([(1, 1.0), (0, 1.0)]);
        matrix.push_row([(1, 1.0)]);
        assert!(!matrix.has_duplicate_entries());
        matrix.push_row([(0, 1.0), (1, 1.0), (0, 1.0)]);
        assert!(matrix.has_duplicate_entries());
    }

    proptest! {
        #![proptest_config(seeded_config())]

        #[test]
        fn transpose_swaps_rows_and_columns(matrix in arbitrary_matrix(0..20)) {
            let transposed = to_dense(&matrix.transpose());
            for (row, values) in to_dense(&matrix).iter().enumerate() {
                let column: Vec<f64> = transposed.iter().map(|values| values[row]).collect();
                prop_assert_eq!(values, &column);
            }
        }

        #[test]
        fn row_statistics_match_dense_arithmetic(matrix in arbitrary_matrix(1..20)) {
            let rows = to_dense(&matrix);
            for (index, row) in rows.iter().enumerate() {
                assert_close(matrix.row_squared_norms()[index], dot(row, row));
                let expected = rows.iter().map(|other| dot(row, other)).sum();
                assert_close(matrix.dot_rows_with_total()[index], expected);
            }
        }
    }
}
