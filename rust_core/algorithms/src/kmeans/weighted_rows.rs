use rand::RngExt;

use crate::linear_algebra::SparseMatrix;
use crate::random::{WeightedSampler, sample_indices, sample_weighted_indices};
use crate::{Error, Result, Rng, check_length};

/// The input of k-means. A row of weight 2 counts like two copies of it.
#[derive(Debug, Clone, Copy)]
pub struct WeightedRows<'a> {
    pub(super) rows: &'a SparseMatrix,
    weights: Option<&'a [f32]>,
}

impl<'a> WeightedRows<'a> {
    /// Gives every row weight 1.
    pub fn uniform(rows: &'a SparseMatrix) -> Self {
        Self {
            rows,
            weights: None,
        }
    }

    /// `weights` holds a finite, positive weight for each row.
    pub fn new(rows: &'a SparseMatrix, weights: &'a [f32]) -> Result<Self> {
        check_length("weights", rows.row_count(), weights.len())?;
        if let Some(weight) =
            (weights.iter()).find(|weight| !(**weight > 0.0 && weight.is_finite()))
        {
            return Err(Error::invalid_parameter(
                "a row's weight",
                "finite and above 0",
                weight,
            ));
        }
        Ok(Self {
            rows,
            weights: Some(weights),
        })
    }

    pub(super) fn is_uniform(self) -> bool {
        self.weights.is_none()
    }

    #[inline]
    pub(super) fn weight(self, row: usize) -> f32 {
        self.weights.map_or(1.0, |weights| weights[row])
    }

    /// Multiplies each row's entry in `values` by its weight.
    pub(super) fn apply_weights(self, values: &[f32]) -> impl Iterator<Item = f64> {
        (values.iter().enumerate())
            .map(move |(row, &value)| f64::from(self.weight(row)) * f64::from(value))
    }

    /// Draws one row index, with probability proportional to weight.
    pub(super) fn sample_row(self, rng: &mut Rng) -> usize {
        match self.weights {
            None => rng.random_range(0..self.rows.row_count()),
            Some(weights) => {
                WeightedSampler::new(weights.iter().copied().map(f64::from)).sample_index(rng)
            }
        }
    }

    /// Draws distinct row indices, with probability proportional to weight.
    pub(super) fn sample_rows(self, sample_size: usize, rng: &mut Rng) -> Vec<usize> {
        match self.weights {
            None => sample_indices(self.rows.row_count(), sample_size, rng),
            Some(weights) => sample_weighted_indices(weights, sample_size, rng),
        }
    }

    /// The weighted mean and variance of each column.
    pub(super) fn compute_column_moments(self) -> Vec<(f64, f64)> {
        let mut sums = vec![(0.0, 0.0); self.rows.column_count()];
        let mut total_weight = 0.0;
        for row in 0..self.rows.row_count() {
            let weight = f64::from(self.weight(row));
            total_weight += weight;
            for (column, value) in self.rows.row_entries(row) {
                let (sum, square_sum) = &mut sums[column as usize];
                let weighted_value = weight * f64::from(value);
                *sum += weighted_value;
                *square_sum += weighted_value * f64::from(value);
            }
        }
        let to_moments = |(sum, square_sum): (f64, f64)| {
            let variance = (square_sum - sum * sum / total_weight) / total_weight;
            (sum / total_weight, variance.max(0.0))
        };
        sums.into_iter().map(to_moments).collect()
    }
}
