//! An inverted index, which compares one vector with every row of a matrix.

use super::SparseRow;

/// A column with a value in at least one row in this many is stored densely, for SIMD.
const DENSE_COLUMN_RATIO: usize = 6;

/// Where a column starts in [`ColumnIndex::values`] and [`ColumnIndex::rows`].
#[derive(Clone, Copy, Default)]
struct ColumnOffsets {
    values: usize,
    rows: usize,
}

pub(crate) struct ColumnIndex<T> {
    offsets: Vec<ColumnOffsets>,
    values: Vec<T>,
    /// The ascending row of each value of a sparse column. A dense column has no entries here.
    rows: Vec<u32>,
}

impl<T: Copy + Default + Into<f64>> ColumnIndex<T> {
    pub fn new<'a>(
        rows: impl ExactSizeIterator<Item = (&'a [u32], &'a [T])> + Clone,
        column_count: usize,
    ) -> Self
    where
        T: 'a,
    {
        let row_count = rows.len();
        let mut entry_counts = vec![0; column_count];
        for &column in rows.clone().flat_map(|(columns, _)| columns) {
            entry_counts[column as usize] += 1;
        }
        let mut offsets = Vec::with_capacity(column_count + 1);
        let mut end = ColumnOffsets::default();
        offsets.push(end);
        for &entry_count in &entry_counts {
            if entry_count * DENSE_COLUMN_RATIO >= row_count {
                end.values += row_count;
            } else {
                end.values += entry_count;
                end.rows += entry_count;
            }
            offsets.push(end);
        }
        let mut index = Self {
            offsets,
            values: vec![T::default(); end.values],
            rows: vec![0; end.rows],
        };
        entry_counts.fill(0);
        for (row, (columns, values)) in rows.enumerate() {
            for (&column, &value) in columns.iter().zip(values) {
                let column = column as usize;
                let (start, end) = (index.offsets[column], index.offsets[column + 1]);
                if start.rows == end.rows {
                    index.values[start.values + row] = value;
                } else {
                    index.values[start.values + entry_counts[column]] = value;
                    index.rows[start.rows + entry_counts[column]] = row as u32;
                    entry_counts[column] += 1;
                }
            }
        }
        index
    }

    /// Folds `combine(total, query value, row value)` over the columns of `query`, into one of
    /// `totals` for each row from `first_row` on. It may be skipped where a row stores no value.
    #[inline(always)]
    pub fn accumulate(
        &self,
        query: SparseRow,
        first_row: usize,
        totals: &mut [f64],
        combine: impl Fn(f64, f64, f64) -> f64,
    ) {
        for (&column, &query_value) in query.0.iter().zip(query.1) {
            let start = self.offsets[column as usize];
            let end = self.offsets[column as usize + 1];
            let values = &self.values[start.values..end.values];
            let rows = &self.rows[start.rows..end.rows];
            if rows.len() < values.len() {
                for (total, &value) in totals.iter_mut().zip(&values[first_row..]) {
                    *total = combine(*total, query_value.into(), value.into());
                }
            } else {
                let entries = rows.iter().zip(values).rev();
                for (&row, &value) in entries.take_while(|&(&row, _)| row as usize >= first_row) {
                    if let Some(total) = totals.get_mut(row as usize - first_row) {
                        *total = combine(*total, query_value.into(), value.into());
                    }
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::test_support::*;

    proptest! {
        #![proptest_config(seeded_config())]

        #[test]
        fn accumulated_products_match_dot_products_over_any_row_range(
            matrix in arbitrary_matrix(30..60),
            first_row in 0..15usize,
            row_count in 0..15usize,
        ) {
            let index = ColumnIndex::new(matrix.rows(), matrix.column_count());
            let rows = to_dense(&matrix);
            for (query, query_values) in matrix.rows().zip(&rows) {
                let mut totals = vec![0.0; row_count];
                index.accumulate(query, first_row, &mut totals, |sum, a, b| sum + a * b);
                for (total, row) in totals.into_iter().zip(&rows[first_row..]) {
                    assert_close(total, dot(query_values, row));
                }
            }
        }
    }
}
