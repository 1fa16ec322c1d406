//! Seeded inputs and brute-force arithmetic for the tests of this crate.

use std::ops::Range;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rand::{RngExt, SeedableRng};

use crate::Rng;
use crate::distance::DistanceSpace;
use crate::linear_algebra::SparseMatrix;

pub fn seeded_config() -> ProptestConfig {
    ProptestConfig {
        cases: 32,
        rng_seed: RngSeed::Fixed(0),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

/// Non-negative matrices. The first column is full, and each later one is sparser.
pub fn arbitrary_matrix(row_counts: Range<usize>) -> impl Strategy<Value = SparseMatrix> {
    (row_counts, 3..24u32, any::<u64>()).prop_map(|(row_count, column_count, seed)| {
        let rng = &mut Rng::seed_from_u64(seed);
        let mut matrix = SparseMatrix::new(column_count as usize);
        for _ in 0..row_count {
            matrix.push_row((0..column_count).filter_map(|column| {
                let is_stored = rng.random_range(0..=column) < 2;
                is_stored.then(|| (column, rng.random_range(0.1..1.0)))
            }));
        }
        matrix
    })
}

/// Unit rows of 12 terms. Row `i` has topic `i % topic_count`, and topics share only 2 terms.
pub fn generate_topic_rows(row_count: usize, topic_count: usize) -> SparseMatrix {
    let rng = &mut Rng::seed_from_u64(0);
    let mut rows = SparseMatrix::new(2 + 20 * topic_count);
    for row in 0..row_count {
        let first_term = 2 + 20 * (row % topic_count);
        let topic_terms = crate::random::sample_indices(20, 10, rng);
        let terms = [0, 1]
            .into_iter()
            .chain(topic_terms.iter().map(|term| first_term + term));
        rows.push_row(terms.map(|term| (term as u32, rng.random_range(0.5..1.0))));
    }
    rows.normalize_rows();
    rows
}

/// Whether `labels` is the partition of [`generate_topic_rows`], under any numbering.
pub fn matches_topics(labels: &[u32], topic_count: usize) -> bool {
    let first_labels = &labels[..topic_count];
    (1..topic_count).all(|topic| !first_labels[..topic].contains(&first_labels[topic]))
        && labels
            .chunks(topic_count)
            .all(|chunk| first_labels.starts_with(chunk))
}

pub fn to_dense(matrix: &SparseMatrix) -> Vec<Vec<f64>> {
    let mut rows = vec![vec![0.0; matrix.column_count()]; matrix.row_count()];
    for (row, values) in rows.iter_mut().enumerate() {
        for (column, value) in matrix.row_entries(row) {
            values[column as usize] = value.into();
        }
    }
    rows
}

pub fn collect_distances(space: &dyn DistanceSpace) -> Vec<Vec<f64>> {
    let get_row = |point| {
        space
            .distances_from(point)
            .into_iter()
            .map(f64::from)
            .collect()
    };
    (0..space.point_count()).map(get_row).collect()
}

pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

pub fn squared_distance(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b).powi(2)).sum()
}

pub fn minimum(values: impl IntoIterator<Item = f64>) -> f64 {
    values.into_iter().fold(f64::INFINITY, f64::min)
}

#[track_caller]
pub fn assert_close(actual: impl Into<f64>, expected: f64) {
    let actual = actual.into();
    assert!(
        (actual - expected).abs() <= 1e-4 * expected.abs().max(1.0),
        "expected {expected}, got {actual}"
    );
}
