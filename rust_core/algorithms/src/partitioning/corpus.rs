//! Documents in the form that refinement and the choice of k work on.

use std::cmp::Reverse;

use super::criterion::Criterion;
use crate::linear_algebra::SparseMatrix;

/// Dense matrices have a row for each term, so only this many of the most frequent are kept.
const MAX_TERM_COUNT: usize = 1 << 15;
/// From this many rows on, terms that occur in only one row are dropped.
const MIN_ROWS_FOR_PRUNING: usize = 200;

/// The concatenated dense vectors of all rows, if there are any, and the dimensions of each.
pub type DenseVectors<'a> = Option<(&'a [f32], usize)>;

pub(crate) struct Corpus {
    /// Unit rows. The columns are the terms by descending frequency, then any dense dimensions.
    pub rows: SparseMatrix,
    pub has_dense_vectors: bool,
}

impl Corpus {
    /// The `selected_rows` of `terms` and `dense_vectors`, without their rare terms.
    pub fn new(terms: &SparseMatrix, dense_vectors: DenseVectors, selected_rows: &[usize]) -> Self {
        let frequencies = terms.count_document_frequencies(selected_rows.iter().copied());
        let min_frequency = if selected_rows.len() < MIN_ROWS_FOR_PRUNING {
            1
        } else {
            2
        };
        let mut kept_terms: Vec<usize> = (0..frequencies.len())
            .filter(|&term| frequencies[term] >= min_frequency)
            .collect();
        kept_terms.sort_by_key(|&term| Reverse(frequencies[term]));
        kept_terms.truncate(MAX_TERM_COUNT);
        let mut columns_by_term = vec![None; frequencies.len()];
        for (column, &term) in (0..).zip(&kept_terms) {
            columns_by_term[term] = Some(column);
        }
        let (dense_values, dimensions) = dense_vectors.unwrap_or_default();
        let mut rows = SparseMatrix::new(kept_terms.len() + dimensions);
        for &row in selected_rows {
            let term_entries = (terms.row_entries(row))
                .filter_map(|(term, value)| Some((columns_by_term[term as usize]?, value)));
            let vector = &dense_values[row * dimensions..][..dimensions];
            let dense_entries = (kept_terms.len() as u32..).zip(vector.iter().copied());
            rows.push_row(term_entries.chain(dense_entries));
        }
        rows.normalize_rows();
        Self {
            rows,
            has_dense_vectors: dimensions > 0,
        }
    }

    /// For terms, I_R with a higher `alpha` than its authors use, which allows more unequal sizes.
    /// Clusters of dense vectors often have mutual cosines above 0.5, and I_R would merge those.
    pub fn default_criterion(&self) -> Criterion {
        if self.has_dense_vectors {
            Criterion::Spherical
        } else {
            Criterion::Ir { alpha: 0.4 }
        }
    }

    /// The first and the second half of the rows, with the same columns.
    pub fn split_in_half(&self) -> [Self; 2] {
        let row_count = self.rows.row_count();
        [0..row_count / 2, row_count / 2..row_count].map(|range| Self {
            rows: self.rows.select_rows(range),
            has_dense_vectors: self.has_dense_vectors,
        })
    }
}
