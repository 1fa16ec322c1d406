//! The distances between two vectors.
//!
//! Most are a function of one sum over the columns that both vectors use, and of a few statistics
//! of each vector. An inverted index can therefore compare one row with all others at once.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::linear_algebra::SparseRow;
use crate::{Error, Result};

/// A distance function. Below, `s` is the cosine similarity and `r` the Pearson correlation. A zero
/// vector has `s = 0` with every vector, and a constant vector has `r = 0`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Distance {
    /// `1 - s`, which is not a metric.
    #[default]
    Cosine,
    /// `sqrt(1 - s)`
    CosineRoot,
    /// `sqrt(1 - s^2)`
    Sine,
    Jaccard,
    GeneralizedJaccard,
    /// Holds the power, which may be infinite.
    Minkowski(f64),
    /// `1 - r`, which is not a metric.
    Pearson,
    /// `sqrt(1 - r)`
    PearsonRoot,
}

const CANONICAL_NAMES: [(&str, Distance); 10] = [
    ("cosine", Distance::Cosine),
    ("cosine-root", Distance::CosineRoot),
    ("sine", Distance::Sine),
    ("jaccard", Distance::Jaccard),
    ("generalised-jaccard", Distance::GeneralizedJaccard),
    ("manhattan", Distance::Minkowski(1.0)),
    ("euclidean", Distance::Minkowski(2.0)),
    ("chebyshev", Distance::Minkowski(f64::INFINITY)),
    ("pearson", Distance::Pearson),
    ("pearson-root", Distance::PearsonRoot),
];

/// The names that scikit-learn uses for the same distances.
const ALIASES: [(&str, Distance); 5] = [
    ("cityblock", Distance::Minkowski(1.0)),
    ("l1", Distance::Minkowski(1.0)),
    ("l2", Distance::Minkowski(2.0)),
    ("minkowski", Distance::Minkowski(2.0)),
    ("correlation", Distance::Pearson),
];

impl FromStr for Distance {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        if let Some(text) = name.strip_prefix("minkowski:") {
            return match text.parse() {
                Ok(power) if power > 0.0 => Ok(Self::Minkowski(power)),
                _ => Err(Error::invalid_parameter(
                    "the minkowski power",
                    "above 0, or inf",
                    format_args!("{text:?}"),
                )),
            };
        }
        let mut entries = CANONICAL_NAMES.iter().chain(&ALIASES);
        let entry = entries.find(|(entry_name, _)| *entry_name == name);
        entry.map(|&(_, distance)| distance).ok_or_else(|| {
            let names = CANONICAL_NAMES.map(|(name, _)| name).join(", ");
            Error::unknown_name("distance", name, &format!("{names}, or minkowski:P"))
        })
    }
}

/// Writes the canonical name.
impl fmt::Display for Distance {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let entry = CANONICAL_NAMES
            .iter()
            .find(|(_, distance)| distance == self);
        match (entry, self) {
            (None, Self::Minkowski(power)) => write!(formatter, "minkowski:{power}"),
            _ => formatter.write_str(entry.map_or("", |(name, _)| name)),
        }
    }
}

impl TryFrom<String> for Distance {
    type Error = Error;

    fn try_from(name: String) -> Result<Self> {
        name.parse()
    }
}

impl From<Distance> for String {
    fn from(distance: Distance) -> Self {
        distance.to_string()
    }
}

/// What one column adds to the overlap of two vectors. It is 0 if either value is 0.
#[derive(Debug, Clone, Copy)]
pub(super) enum Overlap {
    Product,
    /// 1 if both values are non-zero.
    Presence,
    /// The smaller magnitude, if the signs agree.
    MinMagnitude,
}

impl Overlap {
    #[inline(always)]
    pub(super) fn compute(self, a: f64, b: f64) -> f64 {
        match self {
            Self::Product => a * b,
            Self::Presence => f64::from(a * b != 0.0),
            Self::MinMagnitude => (b * a.signum()).min(a.abs()).max(0.0),
        }
    }
}

/// How a distance is computed.
#[derive(Debug, Clone, Copy)]
pub(super) enum Kernel {
    /// From the overlap and the [`RowStatistics`] of the two vectors.
    Overlap(Overlap),
    /// From the differences, for a Minkowski power that an overlap would give inaccurately.
    Difference { power: f64 },
}

#[derive(Debug, Clone, Copy)]
pub(super) struct RowStatistics {
    self_overlap: f64,
    /// The signed norm of the vector's constant component for Pearson, and otherwise 0.
    mean_norm: f64,
    /// The reciprocal of the norm without that component, or 0 if that norm is 0.
    inverse_norm: f64,
}

impl Distance {
    /// Whether the distance is undefined for vectors with negative values.
    pub fn requires_non_negative(self) -> bool {
        matches!(self, Self::Sine | Self::GeneralizedJaccard)
    }

    /// The distance between two vectors of `column_count` dimensions, whose indices ascend.
    pub fn compute(self, a: SparseRow, b: SparseRow, column_count: usize) -> f64 {
        match self.kernel() {
            Kernel::Difference { power } => compute_minkowski(a, b, power),
            Kernel::Overlap(overlap) => self.compute_from_overlap(
                fold_columns(a, b, |sum, a, b| sum + overlap.compute(a, b)),
                self.compute_row_statistics(a.1, column_count),
                self.compute_row_statistics(b.1, column_count),
            ),
        }
    }

    pub(super) fn is_correlation(self) -> bool {
        matches!(self, Self::Pearson | Self::PearsonRoot)
    }

    pub(super) fn kernel(self) -> Kernel {
        match self {
            Self::Jaccard => Kernel::Overlap(Overlap::Presence),
            Self::GeneralizedJaccard | Self::Minkowski(1.0) => {
                Kernel::Overlap(Overlap::MinMagnitude)
            }
            Self::Minkowski(power) if power != 2.0 => Kernel::Difference { power },
            _ => Kernel::Overlap(Overlap::Product),
        }
    }

    pub(super) fn compute_row_statistics(
        self,
        values: &[f32],
        column_count: usize,
    ) -> RowStatistics {
        let values = values.iter().copied().map(f64::from);
        let overlap = match self.kernel() {
            Kernel::Overlap(overlap) => overlap,
            Kernel::Difference { .. } => Overlap::Product,
        };
        let self_overlap: f64 = values
            .clone()
            .map(|value| overlap.compute(value, value))
            .sum();
        let mean_norm = if self.is_correlation() {
            values.sum::<f64>() / (column_count.max(1) as f64).sqrt()
        } else {
            0.0
        };
        let squared_norm = self_overlap - mean_norm * mean_norm;
        let is_nonzero = squared_norm > self_overlap * 1e-13;
        let inverse_norm = if is_nonzero {
            squared_norm.sqrt().recip()
        } else {
            0.0
        };
        RowStatistics {
            self_overlap,
            mean_norm,
            inverse_norm,
        }
    }

    #[inline(always)]
    pub(super) fn compute_from_overlap(
        self,
        overlap: f64,
        a: RowStatistics,
        b: RowStatistics,
    ) -> f64 {
        let similarity = (overlap - a.mean_norm * b.mean_norm) * (a.inverse_norm * b.inverse_norm);
        let difference = a.self_overlap + b.self_overlap - 2.0 * overlap;
        match self {
            Self::Cosine | Self::Pearson => snap_to_zero(1.0 - similarity),
            Self::CosineRoot | Self::PearsonRoot => snap_to_zero(1.0 - similarity).sqrt(),
            Self::Sine => snap_to_zero(1.0 - similarity * similarity).sqrt(),
            Self::Jaccard | Self::GeneralizedJaccard => {
                snap_to_zero(difference / (difference + overlap).max(f64::MIN_POSITIVE))
            }
            Self::Minkowski(1.0) => difference.max(0.0),
            Self::Minkowski(_) => difference.max(0.0).sqrt(),
        }
    }
}

/// Removes rounding error, so that the distance between equal vectors is exactly 0.
#[inline(always)]
pub(crate) fn snap_to_zero(distance: f64) -> f64 {
    if distance > 1e-12 { distance } else { 0.0 }
}

fn compute_minkowski(a: SparseRow, b: SparseRow, power: f64) -> f64 {
    let max_difference = fold_columns(a, b, |max, a, b| max.max((a - b).abs()));
    if power.is_infinite() || max_difference == 0.0 {
        return max_difference;
    }
    // Dividing by the maximum prevents overflow under a large power.
    let add_term = |sum, a: f64, b: f64| sum + libm::pow((a - b).abs() / max_difference, power);
    max_difference * libm::pow(fold_columns(a, b, add_term), power.recip())
}

/// Folds `combine(total, value of a, value of b)` from 0 over the columns that either vector uses.
#[inline]
fn fold_columns(
    (a_indices, a_values): SparseRow,
    (b_indices, b_values): SparseRow,
    combine: impl Fn(f64, f64, f64) -> f64,
) -> f64 {
    if a_indices == b_indices {
        let pairs = a_values.iter().zip(b_values);
        return pairs.fold(0.0, |total, (&a, &b)| combine(total, a.into(), b.into()));
    }
    let (mut total, mut i, mut j) = (0.0, 0, 0);
    while i < a_indices.len() && j < b_indices.len() {
        let order = a_indices[i].cmp(&b_indices[j]);
        let (is_in_a, is_in_b) = (order != Ordering::Greater, order != Ordering::Less);
        let mask = |is_present: bool, value: f32| f64::from(value * f32::from(is_present));
        total = combine(
            total,
            mask(is_in_a, a_values[i]),
            mask(is_in_b, b_values[j]),
        );
        i += usize::from(is_in_a);
        j += usize::from(is_in_b);
    }
    let total = (a_values[i..].iter()).fold(total, |total, &a| combine(total, a.into(), 0.0));
    (b_values[j..].iter()).fold(total, |total, &b| combine(total, 0.0, b.into()))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::test_support::*;

    fn list_distances() -> impl Iterator<Item = Distance> {
        let named = CANONICAL_NAMES.into_iter().map(|(_, distance)| distance);
        named.chain([Distance::Minkowski(0.5), Distance::Minkowski(3.0)])
    }

    fn compute_by_definition(distance: Distance, a: &[f64], b: &[f64]) -> f64 {
        let cosine = |a: &[f64], b: &[f64]| dot(a, b) / (dot(a, a) * dot(b, b)).sqrt();
        let center = |values: &[f64]| -> Vec<f64> {
            let mean = values.iter().sum::<f64>() / values.len() as f64;
            values.iter().map(|value| value - mean).collect()
        };
        let pairs = || a.iter().copied().zip(b.iter().copied());
        let sum = |term: fn(f64, f64) -> f64| pairs().map(|(a, b)| term(a, b)).sum::<f64>();
        let differences = pairs().map(|(a, b)| (a - b).abs());
        match distance {
            Distance::Cosine => 1.0 - cosine(a, b),
            Distance::CosineRoot => (1.0 - cosine(a, b)).sqrt(),
            Distance::Sine => (1.0 - cosine(a, b).powi(2)).sqrt(),
            Distance::Jaccard => {
                1.0 - sum(|a, b| f64::from(a * b > 0.0)) / sum(|a, b| f64::from(a + b > 0.0))
            }
            Distance::GeneralizedJaccard => 1.0 - sum(f64::min) / sum(f64::max),
            Distance::Minkowski(f64::INFINITY) => differences.fold(0.0, f64::max),
            Distance::Minkowski(power) => differences
                .map(|x| x.powf(power))
                .sum::<f64>()
                .powf(1.0 / power),
            Distance::Pearson => 1.0 - cosine(&center(a), &center(b)),
            Distance::PearsonRoot => (1.0 - cosine(&center(a), &center(b))).sqrt(),
        }
    }

    #[test]
    fn names_round_trip() {
        for distance in list_distances() {
            assert_eq!(distance.to_string().parse(), Ok(distance));
        }
        assert_eq!("l2".parse::<Distance>().unwrap().to_string(), "euclidean");
        for name in ["minkowski:0", "minkowski:nan", "minkowski:", "cos"] {
            assert!(name.parse::<Distance>().is_err(), "{name}");
        }
    }

    proptest! {
        #![proptest_config(seeded_config())]

        #[test]
        fn every_distance_matches_its_definition(matrix in arbitrary_matrix(2..3)) {
            let rows = to_dense(&matrix);
            for distance in list_distances() {
                let actual = distance.compute(matrix.row(0), matrix.row(1), matrix.column_count());
                assert_close(actual, compute_by_definition(distance, &rows[0], &rows[1]));
            }
        }

        #[test]
        fn a_space_is_bit_identical_to_pairwise_computation(
            a in prop::collection::btree_map(0..12u32, 0.0..9.0f32, 0..12),
            b in prop::collection::btree_map(0..12u32, 0.0..9.0f32, 0..12),
        ) {
            let mut rows = crate::linear_algebra::SparseMatrix::new(12);
            rows.push_row(a);
            rows.push_row(b);
            for distance in list_distances() {
                let expected = distance.compute(rows.row(0), rows.row(1), 12);
                let actual = distance.build_space(&rows).unwrap().distances_from(0)[1];
                prop_assert_eq!(actual, expected as f32, "{}", distance);
            }
        }
    }
}
