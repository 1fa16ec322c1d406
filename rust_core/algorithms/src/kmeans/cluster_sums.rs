//! The sum of each cluster's rows, updated incrementally as single rows are added and removed.

use super::{Geometry, WeightedRows};
use crate::linear_algebra::{DenseMatrix, SparseRow};

pub(crate) struct ClusterSums {
    /// A column for each cluster.
    pub vectors: DenseMatrix,
    /// The total weight of each cluster: its size, if the rows are unweighted.
    pub weights: Vec<f64>,
    /// The squared norm of each sum.
    pub squared_norms: Vec<f64>,
}

impl ClusterSums {
    /// Rows without a label belong to no cluster.
    pub fn new(data: WeightedRows, labels: &[Option<u32>], cluster_count: usize) -> Self {
        let mut vectors = DenseMatrix::zeros(data.rows.column_count(), cluster_count);
        let mut weights = vec![0.0; cluster_count];
        for (row, label) in labels.iter().enumerate() {
            if let Some(cluster) = *label {
                vectors.add_to_column(cluster as usize, data.rows.row(row), data.weight(row));
                weights[cluster as usize] += f64::from(data.weight(row));
            }
        }
        Self {
            squared_norms: vectors.column_squared_norms(),
            vectors,
            weights,
        }
    }

    /// Adds `weight` times `row` to `cluster`; a negative weight removes it. `dot` is the row's dot
    /// product with the cluster's sum before the update.
    #[inline]
    pub fn add_row(
        &mut self,
        cluster: usize,
        row: SparseRow,
        row_squared_norm: f32,
        dot: f32,
        weight: f32,
    ) {
        self.vectors.add_to_column(cluster, row, weight);
        let weight = f64::from(weight);
        self.weights[cluster] += weight;
        self.squared_norms[cluster] +=
            2.0 * weight * f64::from(dot) + weight * weight * f64::from(row_squared_norm);
    }

    pub fn into_centers(self, geometry: Geometry) -> DenseMatrix {
        geometry.convert_to_centers(self.vectors, &self.weights, &self.squared_norms)
    }
}
