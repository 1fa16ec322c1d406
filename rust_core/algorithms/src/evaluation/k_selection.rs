//! The choice of the number of clusters.
//!
//! Prediction strength is determined by the weakest cluster, and text usually has a weak one. The
//! choice therefore maximizes `PartitionScore::rate`: gain per cost of a label.

use rand::{RngExt, SeedableRng};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::nested_partitions::NestedPartitions;
use super::prediction_strength::compute_fpf_strengths;
use crate::distance::Distance;
use crate::linear_algebra::{SparseMatrix, argmax};
use crate::partitioning::{Corpus, DenseVectors, RefinementMode};
use crate::random::sample_indices;
use crate::{CancellationToken, Result, Rng};

const MAX_K: usize = 500;
const MIN_ROWS_PER_CLUSTER: usize = 4;
/// Merging starts this far above the requested `max_k`, which makes the levels below it reliable.
const EXTRA_LEVEL_COUNT: usize = 28;
const ENTROPY_OFFSET: f64 = 0.7;
/// A smaller score is rounding error.
const MIN_SCORE: f64 = 1e-4;
/// The minimum evidence if the gain has a knee: one new topic among twenty barely changes the score.
const MIN_KNEE_EVIDENCE: f64 = 0.1;

/// The measures for one number of clusters.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct KCandidate {
    pub k: usize,
    /// The value that the choice maximizes.
    pub score: f64,
    /// Tibshirani and Walther's prediction strength, only in [`RefinementMode::Full`].
    pub tibshirani: Option<f64>,
    /// The prediction strength of FPF, only in [`RefinementMode::Full`].
    pub fpf: Option<f64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct KSelection {
    /// A candidate for each k, from 1.
    pub curve: Vec<KCandidate>,
    pub best_k: usize,
    /// The evidence against the current k, from 0 to 1. Sampling noise gives a few hundredths.
    pub evidence: f64,
}

/// Scores each k up to `max_k` on a sample of the rows of `terms` and `dense_vectors`.
pub fn choose_k(
    terms: &SparseMatrix,
    dense_vectors: DenseVectors,
    current_k: Option<usize>,
    max_k: usize,
    mode: RefinementMode,
    seed: u64,
    cancellation: &CancellationToken,
) -> Result<KSelection> {
    let rng = &mut Rng::seed_from_u64(seed);
    let (sample_size, run_count) = match mode {
        RefinementMode::Incremental => (5_000, 1),
        RefinementMode::Full => (6_000, 3),
    };
    let sample = sample_indices(terms.row_count(), sample_size, rng);
    let corpus = Corpus::new(terms, dense_vectors, &sample);
    let level_count = (sample.len() / MIN_ROWS_PER_CLUSTER)
        .min(max_k.saturating_add(EXTRA_LEVEL_COUNT))
        .min(MAX_K);
    let max_k = max_k.min(level_count).max(1);
    let (mut rates, mut gains) = (vec![0.0; level_count.max(1)], vec![0.0; level_count.max(1)]);
    let (mut tibshirani_strengths, mut fpf_strengths) = (Vec::new(), Vec::new());
    if max_k > 1 {
        let seeds: Vec<u64> = (0..run_count).map(|_| rng.random()).collect();
        let score_levels = |seed| {
            let rng = &mut Rng::seed_from_u64(seed);
            NestedPartitions::build(&corpus, level_count, rng, cancellation)?
                .score_levels(cancellation)
        };
        let runs: Vec<_> = seeds
            .into_par_iter()
            .map(score_levels)
            .collect::<Result<_>>()?;
        for scores in runs {
            for (index, score) in scores.into_iter().enumerate().skip(1) {
                rates[index] += score.rate(ENTROPY_OFFSET) / f64::from(run_count);
                gains[index] += score.gain / f64::from(run_count);
            }
        }
        if mode == RefinementMode::Full {
            let [training, test] = corpus.split_in_half();
            let training = NestedPartitions::build(&training, level_count, rng, cancellation)?;
            let test = NestedPartitions::build(&test, level_count, rng, cancellation)?;
            tibshirani_strengths = training.compute_prediction_strengths(&test, cancellation)?;
            let space = Distance::Cosine.build_space(&corpus.rows)?;
            fpf_strengths = compute_fpf_strengths(&*space, max_k, rng.random(), cancellation)?;
        }
    }
    let (scores, min_evidence) = match penalize_gains_at_knee(&gains, find_best_k(&rates)) {
        Some(penalized_gains) => (penalized_gains, MIN_KNEE_EVIDENCE),
        None => (rates, 0.0),
    };
    let scores = &scores[..max_k];
    let best_k = find_best_k(scores);
    let evidence = match current_k {
        None => 1.0,
        Some(k) if k == best_k => 0.0,
        Some(k) => {
            let (best_score, current_score) = (scores[best_k - 1], scores[k.clamp(1, max_k) - 1]);
            let relative_difference = (best_score - current_score) / best_score.max(MIN_SCORE);
            // Each run is independent evidence.
            (relative_difference * f64::from(run_count)).clamp(min_evidence, 1.0)
        }
    };
    let to_candidate = |(index, &score): (usize, &f64)| KCandidate {
        k: index + 1,
        score,
        tibshirani: tibshirani_strengths.get(index).copied(),
        fpf: fpf_strengths.get(index).copied(),
    };
    Ok(KSelection {
        curve: scores.iter().enumerate().map(to_candidate).collect(),
        best_k,
        evidence,
    })
}

/// `scores` has a value for each k, from 1.
fn find_best_k(scores: &[f64]) -> usize {
    1 + argmax(scores.iter().map(|score| score.max(MIN_SCORE)))
}

/// The gains minus a penalty on `ln k`, if they have a knee: a k that is best under both a low and
/// a high penalty. A knee overrides the rate, which misses topics that are weaker than the rest.
fn penalize_gains_at_knee(gains: &[f64], best_k_by_rate: usize) -> Option<Vec<f64>> {
    if best_k_by_rate == 1 {
        return None;
    }
    let ln = |k: usize| libm::log(k as f64);
    let [low_penalty_scores, high_penalty_scores] = [0.1, 0.45].map(|relative_penalty| {
        let penalty = relative_penalty * gains[best_k_by_rate - 1] / ln(best_k_by_rate);
        let scores = (1..).zip(gains).map(|(k, gain)| gain - penalty * ln(k));
        scores.collect::<Vec<f64>>()
    });
    let knee = find_best_k(&high_penalty_scores);
    let is_knee = knee == find_best_k(&low_penalty_scores) && knee + knee / 4 < gains.len();
    is_knee.then_some(high_penalty_scores)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::test_support::*;

    #[test]
    fn the_number_of_topics_is_found_with_evidence_against_any_other() {
        for topic_count in [2, 3, 7] {
            let rows = generate_topic_rows(140, topic_count);
            for current_k in [topic_count, 12] {
                let (mode, cancellation) =
                    (RefinementMode::Incremental, CancellationToken::default());
                let selection =
                    choose_k(&rows, None, Some(current_k), 15, mode, 0, &cancellation).unwrap();
                assert_eq!(selection.best_k, topic_count);
                assert_eq!(selection.evidence > 0.03, current_k != topic_count);
            }
        }
    }
}
