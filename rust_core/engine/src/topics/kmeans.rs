//! MacQueen's online k-means with exponential forgetting, over one feature-major matrix.

use textshoal_algorithms::linear_algebra::{DenseMatrix, centered_cosine};

use crate::error::{Result, check_invariant};
use crate::schema;
use crate::strategy::WindowSample;
use crate::vectorization::FeatureVector;

/// With a large k, features share rows so that the matrix stays within this many values.
const MAX_MATRIX_VALUES: usize = 1 << 26;
/// Zero vectors assumed before the first document, so that the mean starts near zero.
const PRIOR_DOCUMENT_COUNT: f64 = 20.0;
/// The minimum time constant of forgetting, in documents of one topic.
const MIN_DECAY_DOCUMENTS: usize = 500;
const MAX_DOCUMENT_WEIGHT: f64 = 1e12;
/// Smaller values are flushed to zero, because subnormal numbers slow every product.
const MIN_MATRIX_VALUE: f32 = 1e-20;

/// Describes a weighted sum of vectors. Instead of decaying the sum, each new vector weighs more.
#[derive(Debug, Clone, Copy)]
struct ColumnStatistics {
    document_weight: f64,
    total_weight: f64,
    squared_norm: f64,
    dot_with_total: f64,
}

const EMPTY_COLUMN: ColumnStatistics = ColumnStatistics {
    document_weight: 1.0,
    total_weight: 0.0,
    squared_norm: 0.0,
    dot_with_total: 0.0,
};

/// Has a column for each topic, and a last column for the total of all documents.
#[derive(Debug, Clone)]
pub struct OnlineKMeans {
    matrix: DenseMatrix,
    columns: Vec<ColumnStatistics>,
    window_size: usize,
}

impl OnlineKMeans {
    pub fn new(k: usize, window_size: usize) -> Self {
        Self {
            matrix: DenseMatrix::zeros(0, k + 1),
            columns: vec![EMPTY_COLUMN; k + 1],
            window_size,
        }
    }

    /// `supply_vectors` calls its argument with each vector, its column and its weight.
    pub fn from_vectors(
        k: usize,
        window_size: usize,
        supply_vectors: impl FnOnce(&mut dyn FnMut(&mut FeatureVector, usize, f32)),
    ) -> Self {
        let mut kmeans = Self::new(k, window_size);
        supply_vectors(&mut |vector, column, weight| {
            kmeans.reserve_rows(vector);
            for column in [column, k] {
                kmeans
                    .matrix
                    .add_to_column(column, vector.as_slices(), weight);
                kmeans.columns[column].total_weight += f64::from(weight);
            }
        });
        kmeans.recompute_statistics();
        kmeans
    }

    /// `labels` has the column of each document of `sample`.
    pub fn from_labels(sample: &WindowSample, labels: &[u32], k: usize) -> Self {
        let mut vector = FeatureVector::default();
        Self::from_vectors(k, sample.settings.window, |add_vector| {
            for (document, &label) in sample.documents.iter().zip(labels) {
                sample.fill_vector(&mut vector, document);
                add_vector(&mut vector, label as usize, 1.0);
            }
        })
    }

    pub fn k(&self) -> usize {
        self.columns.len() - 1
    }

    /// Maps the indices of `vector` to matrix rows, and grows the matrix to include them.
    pub fn reserve_rows(&mut self, vector: &mut FeatureVector) {
        let max_row_count = self.max_row_count();
        let max_index = vector.indices.iter().copied().max().unwrap_or(0);
        if max_index >= max_row_count {
            vector
                .indices
                .iter_mut()
                .for_each(|index| *index %= max_row_count);
        }
        self.matrix
            .ensure_row_count(max_index.min(max_row_count - 1) as usize + 1);
    }

    /// The non-empty column with the highest centered cosine, and that cosine. Leaves the dot
    /// product with each column in `dots`.
    pub fn find_nearest(
        &self,
        vector: &FeatureVector,
        dots: &mut Vec<f32>,
    ) -> Option<(usize, f32)> {
        dots.resize(self.matrix.scratch_length(), 0.0);
        let row_count = self.matrix.row_count() as u32;
        if vector.indices.iter().all(|&index| index < row_count) {
            self.matrix.multiply_row(vector.as_slices(), dots);
        } else {
            let entries = vector
                .entries()
                .map(|(index, value)| (index % self.max_row_count(), value));
            let mapped: FeatureVector = entries.filter(|&(row, _)| row < row_count).collect();
            self.matrix.multiply_row(mapped.as_slices(), dots);
        }
        let (total, topics) = (self.columns[self.k()], &self.columns[..self.k()]);
        let mean_scale =
            (total.total_weight + PRIOR_DOCUMENT_COUNT * total.document_weight).recip();
        let vector_moments = [1.0, f64::from(dots[topics.len()]) * mean_scale];
        let mean_squared_norm = total.squared_norm * mean_scale * mean_scale;
        let cosines = topics
            .iter()
            .enumerate()
            .filter(|(_, topic)| topic.total_weight > 0.0)
            .map(|(column, topic)| {
                let scale = topic.total_weight.recip();
                let center_moments = [
                    topic.squared_norm * scale * scale,
                    topic.dot_with_total * scale * mean_scale,
                ];
                (
                    column,
                    centered_cosine(
                        f64::from(dots[column]) * scale,
                        vector_moments,
                        center_moments,
                        mean_squared_norm,
                    ),
                )
            });
        cosines.reduce(|best, next| if next.1 > best.1 { next } else { best })
    }

    /// Adds a vector, after [`Self::reserve_rows`] and with the `dots` from [`Self::find_nearest`].
    pub fn add_vector(&mut self, vector: &FeatureVector, column: usize, dots: &[f32]) {
        let total_column = self.k();
        let decay_documents = (self.window_size / self.k()).max(MIN_DECAY_DOCUMENTS);
        for (column, decay_documents) in [
            (column, decay_documents),
            (total_column, decay_documents * self.k()),
        ] {
            let sum = &mut self.columns[column];
            sum.document_weight *= 1.0 + (decay_documents as f64).recip();
            sum.total_weight += sum.document_weight;
            sum.squared_norm +=
                sum.document_weight * (2.0 * f64::from(dots[column]) + sum.document_weight);
            self.matrix
                .add_to_column(column, vector.as_slices(), sum.document_weight as f32);
        }
        let weight_in_total = self.columns[total_column].document_weight;
        for (sum, &dot) in self.columns.iter_mut().zip(dots) {
            sum.dot_with_total += weight_in_total * f64::from(dot);
        }
        let topic = &mut self.columns[column];
        topic.dot_with_total +=
            topic.document_weight * (f64::from(dots[total_column]) + weight_in_total);
        if topic.document_weight.max(weight_in_total) > MAX_DOCUMENT_WEIGHT {
            self.normalize_weights(|_| false);
        }
    }

    /// Empties the topic columns that satisfy `should_clear`.
    pub fn clear_columns(&mut self, should_clear: impl Fn(usize) -> bool) {
        let k = self.k();
        if (0..k).any(|column| should_clear(column) && self.columns[column].total_weight > 0.0) {
            self.normalize_weights(|column| column < k && should_clear(column));
        }
    }

    /// Zeroes the rows of evicted terms, unless other features share those rows.
    pub fn remove_terms(&mut self, is_evicted: &[bool], dense_dimensions: usize) {
        if dense_dimensions + is_evicted.len() <= self.max_row_count() as usize {
            for (row, &is_evicted) in self
                .matrix
                .rows_mut()
                .skip(dense_dimensions)
                .zip(is_evicted)
            {
                if is_evicted {
                    row.fill(0.0);
                }
            }
            self.recompute_statistics();
        }
    }

    fn max_row_count(&self) -> u32 {
        (MAX_MATRIX_VALUES / self.columns.len()) as u32
    }

    /// Scales each column so that its document weight is 1, or by zero if `should_clear`.
    fn normalize_weights(&mut self, should_clear: impl Fn(usize) -> bool) {
        let factors: Vec<f32> = self
            .columns
            .iter()
            .enumerate()
            .map(|(column, sum)| (f64::from(!should_clear(column)) / sum.document_weight) as f32)
            .collect();
        for row in self.matrix.rows_mut() {
            for (value, factor) in row.iter_mut().zip(&factors) {
                *value *= factor * f32::from((*value * factor).abs() > MIN_MATRIX_VALUE);
            }
        }
        for (sum, &factor) in self.columns.iter_mut().zip(&factors) {
            *sum = ColumnStatistics {
                total_weight: sum.total_weight * f64::from(factor),
                ..EMPTY_COLUMN
            };
        }
        self.recompute_statistics();
    }

    fn recompute_statistics(&mut self) {
        for sum in &mut self.columns {
            (sum.squared_norm, sum.dot_with_total) = (0.0, 0.0);
        }
        for row in self.matrix.rows() {
            let total = f64::from(row[row.len() - 1]);
            for (sum, &value) in self.columns.iter_mut().zip(row) {
                sum.squared_norm += f64::from(value) * f64::from(value);
                sum.dot_with_total += f64::from(value) * total;
            }
        }
    }

    pub fn to_schema(&self) -> schema::OnlineKMeans {
        let column_count = self.columns.len();
        let columns = self.columns.iter().map(
            |&ColumnStatistics {
                 document_weight,
                 total_weight,
                 squared_norm,
                 dot_with_total,
             }| {
                schema::ColumnStatistics {
                    document_weight,
                    total_weight,
                    squared_norm,
                    dot_with_total,
                }
            },
        );
        let values = self.matrix.rows().collect::<Vec<_>>().concat();
        schema::OnlineKMeans {
            table: schema::DenseMatrix {
                column_count,
                stride: column_count,
                values,
            },
            columns: columns.collect(),
            window_size: self.window_size,
        }
    }

    pub fn from_schema(stored: schema::OnlineKMeans, k: usize) -> Result<Self> {
        let schema::DenseMatrix {
            column_count,
            stride,
            values,
        } = stored.table;
        check_invariant(
            column_count == k + 1
                && stored.columns.len() == k + 1
                && stride >= column_count
                && values.len().is_multiple_of(stride),
            "the k-means matrix has k + 1 columns",
        )?;
        let columns = stored.columns.into_iter().map(
            |schema::ColumnStatistics {
                 document_weight,
                 total_weight,
                 squared_norm,
                 dot_with_total,
             }| {
                ColumnStatistics {
                    document_weight,
                    total_weight,
                    squared_norm,
                    dot_with_total,
                }
            },
        );
        let matrix = DenseMatrix::from_fn(values.len() / stride, column_count, |row, column| {
            values[row * stride + column]
        });
        Ok(Self {
            matrix,
            columns: columns.collect(),
            window_size: stored.window_size,
        })
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use textshoal_algorithms::Rng;

    use super::*;

    #[test]
    fn incremental_statistics_equal_recomputed_ones() {
        let (mut rng, mut kmeans, mut dots) =
            (Rng::seed_from_u64(0), OnlineKMeans::new(3, 100), Vec::new());
        for step in 0..300 {
            let first_index = rng.random_range(0..40);
            let mut vector: FeatureVector = (first_index..first_index + 4)
                .map(|index| (index, 0.5))
                .collect();
            kmeans.reserve_rows(&mut vector);
            kmeans.find_nearest(&vector, &mut dots);
            kmeans.add_vector(&vector, step % 3, &dots);
        }
        let mut expected = kmeans.clone();
        expected.recompute_statistics();
        for (actual, expected) in kmeans.columns.iter().zip(&expected.columns) {
            assert!((actual.squared_norm / expected.squared_norm - 1.0).abs() < 1e-4);
        }
        // The last column's product with the total is its squared norm, and is not maintained.
        for (actual, expected) in kmeans.columns[..3].iter().zip(&expected.columns) {
            assert!((actual.dot_with_total / expected.dot_with_total - 1.0).abs() < 1e-4);
        }
    }
}
