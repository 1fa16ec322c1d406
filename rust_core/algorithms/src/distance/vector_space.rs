//! The space of a matrix's rows under a distance function.

use super::functions::{Kernel, Overlap, RowStatistics};
use super::{Distance, DistanceSpace};
use crate::linear_algebra::{ColumnIndex, SparseMatrix};
use crate::simd::dispatch_simd;
use crate::{Error, Result};

/// Half a megabyte of values, which fits in a core's L2 cache.
const CACHED_VALUE_COUNT: usize = 1 << 17;

impl Distance {
    /// The space of `rows`. Fails if the distance is undefined for them.
    pub fn build_space(self, rows: &SparseMatrix) -> Result<Box<dyn DistanceSpace>> {
        if self.requires_non_negative()
            && let Some(row) =
                (rows.rows()).position(|(_, values)| values.iter().any(|&value| value < 0.0))
        {
            return Err(Error::NegativeValue {
                distance: self.to_string(),
                row,
            });
        }
        if self.is_correlation() && rows.column_count() < 2 {
            return Err(Error::TooFewColumns {
                distance: self.to_string(),
                column_count: rows.column_count(),
            });
        }
        Ok(Box::new(VectorSpace::new(self, rows)))
    }
}

struct VectorSpace {
    distance: Distance,
    /// Each row's indices ascend.
    rows: SparseMatrix,
    index: ColumnIndex<f32>,
    statistics: Vec<RowStatistics>,
}

impl VectorSpace {
    fn new(distance: Distance, unsorted_rows: &SparseMatrix) -> Self {
        let column_count = unsorted_rows.column_count();
        let mut rows = SparseMatrix::new(column_count);
        let mut entries = Vec::new();
        for row in 0..unsorted_rows.row_count() {
            entries.extend(unsorted_rows.row_entries(row));
            entries.sort_unstable_by_key(|&(column, _)| column);
            rows.push_row(entries.drain(..));
        }
        let statistics = (rows.rows())
            .map(|(_, values)| distance.compute_row_statistics(values, column_count))
            .collect();
        let index = ColumnIndex::new(rows.rows(), column_count);
        Self {
            distance,
            rows,
            index,
            statistics,
        }
    }

    fn is_dense(&self) -> bool {
        self.rows.entry_count() == (self.rows.row_count()).saturating_mul(self.rows.column_count())
    }

    /// Correct only for dense rows, since the index skips the columns that `point` lacks.
    #[inline(always)]
    fn write_chebyshev_distances(&self, point: usize, first_target: usize, output: &mut [f32]) {
        let (row, maxima) = (self.rows.row(point), &mut vec![0.0; output.len()]);
        (self.index).accumulate(row, first_target, maxima, |max, a, b| {
            max.max((a - b).abs())
        });
        for (distance, max) in output.iter_mut().zip(maxima) {
            *distance = saturate_to_f32(*max);
        }
    }

    #[inline(always)]
    fn write_overlap_distances(
        &self,
        overlap: Overlap,
        point: usize,
        first_target: usize,
        output: &mut [f32],
    ) {
        let (index, row) = (&self.index, self.rows.row(point));
        let sums = &mut vec![0.0; output.len()];
        // Each arm compiles to its own loop, so that no loop branches on `overlap`.
        match overlap {
            Overlap::Product => index.accumulate(row, first_target, sums, |sum, a, b| {
                sum + Overlap::Product.compute(a, b)
            }),
            Overlap::Presence => index.accumulate(row, first_target, sums, |sum, a, b| {
                sum + Overlap::Presence.compute(a, b)
            }),
            Overlap::MinMagnitude => index.accumulate(row, first_target, sums, |sum, a, b| {
                sum + Overlap::MinMagnitude.compute(a, b)
            }),
        }
        let source = self.statistics[point];
        let mut write_output = |distance: Distance| {
            let targets = &self.statistics[first_target..];
            for ((value, &sum), &target) in output.iter_mut().zip(&*sums).zip(targets) {
                *value = saturate_to_f32(distance.compute_from_overlap(sum, source, target));
            }
        };
        // The same specialization, for the default distance.
        match self.distance {
            Distance::Cosine => write_output(Distance::Cosine),
            distance => write_output(distance),
        }
    }
}

impl DistanceSpace for VectorSpace {
    fn point_count(&self) -> usize {
        self.rows.row_count()
    }

    fn write_distances(&self, point: usize, first_target: usize, output: &mut [f32]) {
        match self.distance.kernel() {
            Kernel::Overlap(overlap) => dispatch_simd(
                #[inline(always)]
                || self.write_overlap_distances(overlap, point, first_target, output),
            ),
            Kernel::Difference { power } if power.is_infinite() && self.is_dense() => {
                dispatch_simd(
                    #[inline(always)]
                    || self.write_chebyshev_distances(point, first_target, output),
                )
            }
            Kernel::Difference { .. } => {
                let (row, column_count) = (self.rows.row(point), self.rows.column_count());
                for (value, target) in output.iter_mut().zip(first_target..) {
                    *value = saturate_to_f32(self.distance.compute(
                        row,
                        self.rows.row(target),
                        column_count,
                    ));
                }
            }
        }
        if let Some(offset) = point.checked_sub(first_target)
            && let Some(self_distance) = output.get_mut(offset)
        {
            *self_distance = 0.0;
        }
    }

    fn cache_block_size(&self) -> usize {
        if self.is_dense() {
            (CACHED_VALUE_COUNT / self.rows.column_count().max(1)).max(128)
        } else {
            self.point_count()
        }
    }

    fn select_points(&self, points: &[usize]) -> Box<dyn DistanceSpace> {
        let rows = self.rows.select_rows(points.iter().copied());
        Box::new(Self::new(self.distance, &rows))
    }
}

#[inline(always)]
fn saturate_to_f32(distance: f64) -> f32 {
    (distance as f32).min(f32::MAX)
}
