//! Initial partitions by k-means in an LSI space, where documents with no common term can be near.

use rand::RngExt;

use super::criterion::Criterion;
use super::incremental::{PassLimits, optimize_partition, to_initial_labels};
use crate::kmeans::{
    Geometry, Initialization, KMeans, StoppingRule, WeightedRows, find_nearest_centers,
};
use crate::linear_algebra::{DenseMatrix, SparseMatrix, compute_latent_coordinates};
use crate::random::sample_indices;
use crate::{CancellationToken, Result, Rng};

const MAX_DIMENSIONS: usize = 96;
const FINE_PARTITION_LIMITS: PassLimits = PassLimits {
    max_passes: 3,
    convergence_fraction: 0.02,
};
const KMEANS: KMeans = KMeans {
    geometry: Geometry::Spherical,
    initialization: Initialization::KMeansPlusPlus,
    initialization_count: 1,
    stopping_rule: StoppingRule {
        max_iterations: 10,
        min_squared_shift: 0.0,
    },
};

/// Rows, with their coordinates on the leading singular vectors.
pub(crate) struct LatentSpace<'a> {
    rows: &'a SparseMatrix,
    coordinates: DenseMatrix,
}

impl<'a> LatentSpace<'a> {
    /// As in regularized spectral clustering, each row is scaled down by its degree in the
    /// similarity graph. Otherwise many near-duplicates would determine the leading dimensions.
    pub fn fit(
        rows: &'a SparseMatrix,
        dimensions: usize,
        svd_iteration_count: usize,
        rng: &mut Rng,
        cancellation: &CancellationToken,
    ) -> Result<Self> {
        let degrees = rows.dot_rows_with_total();
        let regularization = 0.3 * degrees.iter().sum::<f64>() / rows.row_count() as f64;
        let mut scaled_rows = SparseMatrix::new(rows.column_count());
        for (row, degree) in degrees.into_iter().enumerate() {
            let scale = (degree.max(1.0) + regularization).sqrt().recip() as f32;
            scaled_rows.push_row(
                rows.row_entries(row)
                    .map(|(column, value)| (column, scale * value)),
            );
        }
        let dimensions = dimensions
            .min(MAX_DIMENSIONS)
            .min(rows.column_count())
            .max(1);
        let coordinates = compute_latent_coordinates(
            &scaled_rows,
            dimensions,
            svd_iteration_count,
            rng,
            cancellation,
        )?;
        Ok(Self { rows, coordinates })
    }

    /// Many small clusters for later merging: k-means on all latent dimensions, followed by a few
    /// passes of `criterion` on the original rows.
    pub fn create_fine_partition(
        &self,
        cluster_count: usize,
        criterion: Criterion,
        rng: &mut Rng,
        cancellation: &CancellationToken,
    ) -> Result<Vec<u32>> {
        let labels = self.run_kmeans(cluster_count, usize::MAX, rng, cancellation)?;
        let partition = optimize_partition(
            self.rows,
            &to_initial_labels(&labels),
            cluster_count,
            criterion,
            FINE_PARTITION_LIMITS,
            rng,
            cancellation,
        )?;
        Ok(partition.labels)
    }

    /// Labels by spherical k-means on the first `max_dimensions` coordinates, fitted to a sample.
    pub fn run_kmeans(
        &self,
        cluster_count: usize,
        max_dimensions: usize,
        rng: &mut Rng,
        cancellation: &CancellationToken,
    ) -> Result<Vec<u32>> {
        let dimensions = max_dimensions.min(self.coordinates.column_count());
        let mut points = self.coordinates.to_sparse(dimensions);
        points.normalize_rows();
        let sample_size = (20 * cluster_count).max(3_000);
        let sample = points.select_rows(sample_indices(points.row_count(), sample_size, rng));
        let fit = KMEANS.fit(
            WeightedRows::uniform(&sample),
            cluster_count,
            rng.random(),
            cancellation,
        )?;
        find_nearest_centers(&points, &fit.centers, cancellation)
    }
}
