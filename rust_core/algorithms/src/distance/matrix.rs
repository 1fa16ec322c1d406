//! A stored matrix of all pairwise distances.

use rayon::prelude::*;

use super::DistanceSpace;
use crate::{CancellationToken, Error, Result, check_length};

/// The matrix of this many points takes 3.6 GB.
const MAX_POINT_COUNT: usize = 30_000;
/// The number of rows in one parallel task, and the side of a tile of the transpose.
const BLOCK_SIZE: usize = 64;

pub struct DistanceMatrix {
    point_count: usize,
    values: Vec<f32>,
}

impl DistanceMatrix {
    /// Computes the upper triangle and copies it to the lower one.
    pub fn compute(space: &dyn DistanceSpace, cancellation: &CancellationToken) -> Result<Self> {
        let point_count = space.point_count();
        let mut values = allocate_matrix(point_count)?;
        let rows = values.chunks_mut(point_count.max(1)).enumerate();
        let (mut lower, mut upper): (Vec<_>, Vec<_>) =
            rows.map(|(point, row)| row.split_at_mut(point)).unzip();
        let blocks = upper.par_chunks_mut(BLOCK_SIZE).enumerate().with_max_len(1);
        blocks.try_for_each(|(block, rows)| {
            compute_upper_rows(space, block * BLOCK_SIZE, rows, cancellation)
        })?;
        let blocks = lower.par_chunks_mut(BLOCK_SIZE).enumerate().with_max_len(1);
        blocks.try_for_each(|(block, rows)| {
            cancellation.check()?;
            copy_transposed(&upper, block * BLOCK_SIZE, rows);
            Ok(())
        })?;
        Ok(Self {
            point_count,
            values,
        })
    }

    /// Validates a square, row-major matrix, and removes rounding error from its diagonal and its
    /// lower triangle.
    pub fn from_precomputed(mut values: Vec<f32>, point_count: usize) -> Result<Self> {
        let reject = |requirement, row, column, value| {
            Err(Error::InvalidPrecomputedDistance {
                requirement,
                row,
                column,
                value,
            })
        };
        check_length(
            "values in a square matrix of precomputed distances",
            point_count.saturating_mul(point_count),
            values.len(),
        )?;
        if let Some(index) = (values.iter()).position(|value| !(0.0..=f32::MAX).contains(value)) {
            let (row, column) = (index / point_count, index % point_count);
            return reject("finite and not negative", row, column, values[index]);
        }
        let tolerance = values.iter().copied().fold(0.0, f32::max) * 1e-4;
        for row in 0..point_count {
            let diagonal = std::mem::take(&mut values[row * point_count + row]);
            if diagonal > tolerance {
                return reject("0 on the diagonal, unlike similarities", row, row, diagonal);
            }
            for column in 0..row {
                let upper = values[column * point_count + row];
                let lower = std::mem::replace(&mut values[row * point_count + column], upper);
                if (lower - upper).abs() > tolerance {
                    return reject("symmetric", row, column, lower);
                }
            }
        }
        Ok(Self {
            point_count,
            values,
        })
    }

    #[inline]
    pub fn row(&self, point: usize) -> &[f32] {
        &self.values[point * self.point_count..][..self.point_count]
    }

    /// The distances in row-major order.
    pub fn into_values(self) -> Vec<f32> {
        self.values
    }
}

impl DistanceSpace for DistanceMatrix {
    fn point_count(&self) -> usize {
        self.point_count
    }

    fn write_distances(&self, point: usize, first_target: usize, output: &mut [f32]) {
        output.copy_from_slice(&self.row(point)[first_target..][..output.len()]);
    }

    fn select_points(&self, points: &[usize]) -> Box<dyn DistanceSpace> {
        let select_row =
            |&source: &usize| points.iter().map(move |&target| self.row(source)[target]);
        Box::new(Self {
            point_count: points.len(),
            values: points.iter().flat_map(select_row).collect(),
        })
    }
}

fn allocate_matrix(row_count: usize) -> Result<Vec<f32>> {
    let value_count = row_count.saturating_mul(row_count);
    let gigabytes = value_count as f64 * 4e-9;
    if row_count > MAX_POINT_COUNT {
        return Err(Error::DistanceMatrixTooLarge {
            row_count,
            max_row_count: MAX_POINT_COUNT,
            gigabytes,
        });
    }
    bytemuck::try_zeroed_vec(value_count).map_err(|()| Error::AllocationFailed {
        row_count,
        gigabytes,
    })
}

/// Fills `rows`, which start at the diagonal and belong to the points from `first_point` on.
fn compute_upper_rows(
    space: &dyn DistanceSpace,
    first_point: usize,
    rows: &mut [&mut [f32]],
    cancellation: &CancellationToken,
) -> Result<()> {
    let point_count = space.point_count();
    let block_size = space.cache_block_size().max(BLOCK_SIZE);
    for block_start in (first_point..point_count).step_by(block_size) {
        for (point, row) in (first_point..).zip(rows.iter_mut()) {
            cancellation.check()?;
            let (start, end) = (
                block_start.max(point),
                point_count.min(block_start + block_size),
            );
            space.write_distances(point, start, &mut row[start - point..end - point]);
        }
    }
    Ok(())
}

/// Fills `rows`, which end before the diagonal and belong to the points from `first_point` on,
/// from the `upper` triangle. Square tiles keep both source and destination in cache.
fn copy_transposed(upper: &[&mut [f32]], first_point: usize, rows: &mut [&mut [f32]]) {
    let row_count = rows.len();
    let mut tile = [[0.0; BLOCK_SIZE]; BLOCK_SIZE];
    for tile_start in (0..first_point + row_count).step_by(BLOCK_SIZE) {
        for (column, tile_row) in (tile_start..first_point + row_count).zip(&mut tile) {
            let skipped_count = column.saturating_sub(first_point);
            let source = &upper[column][first_point + skipped_count - column..];
            tile_row[skipped_count..row_count]
                .copy_from_slice(&source[..row_count - skipped_count]);
        }
        for (offset, row) in rows.iter_mut().enumerate() {
            for (value, tile_row) in row[tile_start..].iter_mut().zip(&tile) {
                *value = tile_row[offset];
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::distance::Distance;
    use crate::test_support::*;

    #[test]
    fn the_matrix_equals_its_space_at_tile_boundaries() {
        for point_count in [0, 1, 63, 64, 65, 130] {
            let space = Distance::Jaccard
                .build_space(&generate_topic_rows(point_count, 2))
                .unwrap();
            let matrix = DistanceMatrix::compute(&*space, &CancellationToken::default()).unwrap();
            assert_eq!(collect_distances(&matrix), collect_distances(&*space));
        }
    }

    #[test]
    fn a_cancelled_computation_fails() {
        let space = Distance::Cosine
            .build_space(&generate_topic_rows(5, 2))
            .unwrap();
        let cancellation = CancellationToken::default();
        cancellation.clone().cancel();
        let result = DistanceMatrix::compute(&*space, &cancellation);
        assert_eq!(result.err(), Some(Error::Cancelled));
    }
}
