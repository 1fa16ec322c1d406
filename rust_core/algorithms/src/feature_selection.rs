//! Unsupervised feature selection. A row contains a term if its value in that column is not 0.

use rand::SeedableRng;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::distance::{Distance, DistanceSpace};
use crate::linear_algebra::SparseMatrix;
use crate::random::sample_indices;
use crate::{CancellationToken, Result, Rng};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SelectionMethod {
    /// Document frequency: terms in at least two rows and at most half of the rows.
    Df,
    /// Terms that neighboring rows share more often than random rows do.
    Strength,
    /// Terms whose gain is above the median.
    Gain,
}

impl SelectionMethod {
    /// Whether to keep each column. If the method would keep none, all are kept.
    pub fn select_columns(
        self,
        rows: &SparseMatrix,
        seed: u64,
        cancellation: &CancellationToken,
    ) -> Result<Vec<bool>> {
        let row_count = rows.row_count();
        let count_frequencies = || rows.count_document_frequencies(0..row_count).into_iter();
        let mut is_selected: Vec<bool> = match self {
            Self::Df => count_frequencies()
                .map(|frequency| (2..=row_count / 2).contains(&frequency))
                .collect(),
            Self::Strength => {
                let options = NeighborOptions {
                    min_similarity: 0.0,
                    max_neighbors: 10,
                    sample_size: 2_000,
                };
                (compute_term_strengths(rows, options, seed, cancellation)?.into_iter())
                    .zip(count_frequencies())
                    .map(|(strength, frequency)| strength * row_count as f64 > frequency as f64)
                    .collect()
            }
            Self::Gain => {
                let gains = compute_term_gains(rows);
                let mut sorted_gains = gains.clone();
                sorted_gains.sort_by(f64::total_cmp);
                let median = sorted_gains.get(gains.len() / 2).copied().unwrap_or(0.0);
                gains.into_iter().map(|gain| gain > median).collect()
            }
        };
        if !is_selected.contains(&true) {
            is_selected.fill(true);
        }
        Ok(is_selected)
    }
}

/// Papineni's gain of each column: `p (p - 1 - ln p)` for a term in the fraction `p` of the rows.
pub fn compute_term_gains(rows: &SparseMatrix) -> Vec<f64> {
    let compute_gain = |frequency: usize| {
        let p = frequency as f64 / rows.row_count() as f64;
        if frequency > 0 {
            p * (p - 1.0 - libm::log(p))
        } else {
            0.0
        }
    };
    let frequencies = rows.count_document_frequencies(0..rows.row_count());
    frequencies.into_iter().map(compute_gain).collect()
}

/// Defines the related pairs of rows: each sampled row with each of its nearest neighbors.
#[derive(Debug, Clone, Copy)]
pub struct NeighborOptions {
    /// A neighbor's cosine similarity must exceed this.
    pub min_similarity: f32,
    pub max_neighbors: usize,
    /// The number of random rows whose neighbors are searched.
    pub sample_size: usize,
}

/// For each column, the probability that a row contains the term, given that a related row does.
pub fn compute_term_strengths(
    rows: &SparseMatrix,
    options: NeighborOptions,
    seed: u64,
    cancellation: &CancellationToken,
) -> Result<Vec<f64>> {
    let space = Distance::Cosine.build_space(rows)?;
    let queries = sample_indices(
        rows.row_count(),
        options.sample_size,
        &mut Rng::seed_from_u64(seed),
    );
    // Both count ordered pairs: those in which both rows contain a term, and in which the first does.
    let mut shared_counts = vec![0u64; rows.column_count()];
    let mut total_counts = vec![0u64; rows.column_count()];
    let mut last_query_by_term = vec![usize::MAX; rows.column_count()];
    let list_terms = |row| {
        let entries = rows.row_entries(row).filter(|&(_, value)| value != 0.0);
        entries.map(|(term, _)| term as usize)
    };
    for batch in queries.chunks(64) {
        cancellation.check()?;
        let neighbor_lists: Vec<_> = batch
            .par_iter()
            .map(|&query| find_neighbors(&*space, query, options))
            .collect();
        for (&query, neighbors) in batch.iter().zip(neighbor_lists) {
            for term in list_terms(query) {
                last_query_by_term[term] = query;
                total_counts[term] += neighbors.len() as u64;
            }
            for term in neighbors.into_iter().flat_map(list_terms) {
                total_counts[term] += 1;
                shared_counts[term] += 2 * u64::from(last_query_by_term[term] == query);
            }
        }
    }
    let counts = shared_counts.into_iter().zip(total_counts);
    Ok(counts
        .map(|(shared, total)| shared as f64 / total.max(1) as f64)
        .collect())
}

fn find_neighbors(space: &dyn DistanceSpace, query: usize, options: NeighborOptions) -> Vec<usize> {
    let distances = space.distances_from(query);
    let mut neighbors: Vec<usize> = (0..distances.len())
        .filter(|&row| row != query && distances[row] < 1.0 - options.min_similarity)
        .collect();
    if options.max_neighbors < neighbors.len() {
        neighbors.select_nth_unstable_by_key(options.max_neighbors, |&row| {
            (distances[row].to_bits(), row)
        });
        neighbors.truncate(options.max_neighbors);
    }
    neighbors
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::test_support::*;

    #[test]
    fn selection_drops_ubiquitous_terms_but_never_all_terms() {
        let cancellation = &CancellationToken::default();
        for method in [
            SelectionMethod::Df,
            SelectionMethod::Strength,
            SelectionMethod::Gain,
        ] {
            let is_selected = method
                .select_columns(&generate_topic_rows(90, 3), 0, cancellation)
                .unwrap();
            assert_eq!(is_selected[..2], [false, false], "{method:?}");
            let mut empty_rows = SparseMatrix::new(2);
            empty_rows.push_row([]);
            assert_eq!(
                method.select_columns(&empty_rows, 0, cancellation),
                Ok(vec![true; 2])
            );
        }
    }

    proptest! {
        #![proptest_config(seeded_config())]

        #[test]
        fn term_strength_matches_a_count_over_all_similar_pairs(mut matrix in arbitrary_matrix(2..30)) {
            matrix.normalize_rows();
            let rows = to_dense(&matrix);
            let pairs: Vec<_> = (0..rows.len())
                .flat_map(|a| (0..rows.len()).map(move |b| (a, b)))
                .filter(|&(a, b)| a != b && dot(&rows[a], &rows[b]) > 0.6)
                .collect();
            let options = NeighborOptions { min_similarity: 0.6, max_neighbors: 30, sample_size: 30 };
            let strengths = compute_term_strengths(&matrix, options, 0, &CancellationToken::default());
            for (term, actual) in strengths.unwrap().into_iter().enumerate() {
                let first_has_term = pairs.iter().filter(|&&(a, _)| rows[a][term] != 0.0);
                let both_have_term = first_has_term.clone().filter(|&&(_, b)| rows[b][term] != 0.0);
                assert_close(actual, both_have_term.count() as f64 / first_has_term.count().max(1) as f64);
            }
        }
    }
}
