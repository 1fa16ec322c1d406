//! A document as the story scorer sees it: integer weights in several channels.
//!
//! Integer sums are exact, so removing a document from a story leaves no trace, and a sum that is
//! rebuilt from a snapshot equals the one that was saved.

use std::sync::Arc;

use textshoal_algorithms::linear_algebra::{QUANTIZED_NORM, QuantizedVector};

use crate::ids::{TermId, TermKey};

/// The heaviest terms of a document that are compared.
const MAX_VECTOR_TERMS: usize = 56;
/// The first terms of a document, usually its headline and opening, form the lead channel.
const LEAD_TERM_COUNT: usize = 14;
const MAX_BIGRAMS: usize = 24;
/// The first term weighs this much more than a late one, and the thirtieth half as much more.
const POSITION_BOOST: f32 = 0.7;
/// The weight of a term in the information channel is this times the root of its IDF.
pub const INFORMATION_UNIT: f32 = 32.0;

/// Channels of a term.
pub const TERM: usize = 0;
pub const NAME: usize = 1;
pub const LEAD: usize = 2;
pub const INFORMATION: usize = 3;
/// Channels of a phrase.
pub const BIGRAM: usize = 0;
pub const NUMBER: usize = 1;

/// A key with its weight in each of `N` channels.
pub type Entry<const N: usize> = (u32, [i16; N]);

/// One term of a document, with what the vocabulary knows of it.
#[derive(Debug, Clone, Copy)]
pub struct WeightedTerm {
    pub id: TermId,
    /// The hash of the term's text, which is the same in every model.
    pub key: TermKey,
    pub weight: f32,
    pub idf: f32,
    /// The probability that the term is a proper name.
    pub name_probability: f32,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct StoryVector {
    /// Keyed by term id, heaviest first.
    pub terms: Arc<[Entry<4>]>,
    /// Bigrams and numbers, keyed by hash.
    pub phrases: Arc<[Entry<2>]>,
    pub dense: QuantizedVector,
}

impl StoryVector {
    /// `terms` are in order of first occurrence, and `numbers` are distinct hashes.
    pub fn new(
        terms: &[WeightedTerm],
        numbers: impl Iterator<Item = u32>,
        dense: QuantizedVector,
    ) -> Self {
        Self {
            terms: weight_terms(terms),
            phrases: weight_phrases(terms, numbers),
            dense,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.terms.is_empty() && self.dense.iter().all(|&value| value == 0)
    }

    /// Whether a stored vector meets what the arithmetic on it assumes.
    pub fn is_valid(&self, id_bound: usize) -> bool {
        self.terms
            .iter()
            .all(|(id, weights)| (*id as usize) < id_bound && weights[TERM] > 0)
    }

    pub fn iter_numbers(&self) -> impl Iterator<Item = u32> {
        let numbers = self
            .phrases
            .iter()
            .filter(|(_, weights)| weights[NUMBER] > 0);
        numbers.map(|&(key, _)| key)
    }
}

fn compute_unit_scale(weights: impl Iterator<Item = f32>) -> f32 {
    QUANTIZED_NORM
        / weights
            .map(|weight| weight * weight)
            .sum::<f32>()
            .sqrt()
            .max(1e-9)
}

fn round_weight(weight: f32) -> i16 {
    (weight + 0.5) as i16
}

fn weight_terms(terms: &[WeightedTerm]) -> Arc<[Entry<4>]> {
    let boosted =
        |index: usize| terms[index].weight * (1.0 + 30.0 * POSITION_BOOST / (30 + index) as f32);
    // Positive floats order as their bits do. The top bit keeps every term of the lead.
    let mut ranks: Vec<u64> = (0..terms.len())
        .filter(|&index| terms[index].weight > 0.0)
        .map(|index| {
            u64::from(index < LEAD_TERM_COUNT) << 63
                | u64::from(boosted(index).to_bits()) << 32
                | u64::from(!(index as u32))
        })
        .collect();
    if ranks.len() > MAX_VECTOR_TERMS {
        ranks.select_nth_unstable_by(MAX_VECTOR_TERMS, |a, b| b.cmp(a));
        ranks.truncate(MAX_VECTOR_TERMS);
    }
    ranks.sort_unstable_by_key(|rank| std::cmp::Reverse(rank << 1));
    let indices = || ranks.iter().map(|&rank| !(rank as u32) as usize);
    let lead_weight = |index: usize| {
        if index < LEAD_TERM_COUNT {
            terms[index].idf
        } else {
            0.0
        }
    };
    let term_scale = compute_unit_scale(indices().map(boosted));
    let lead_scale = compute_unit_scale(indices().map(lead_weight));
    indices()
        .map(|index| {
            let (term, weight) = (&terms[index], (boosted(index) * term_scale).max(1.0));
            let weights = [
                weight,
                weight * term.name_probability,
                lead_weight(index) * lead_scale,
                term.idf.sqrt() * INFORMATION_UNIT,
            ];
            (term.id, weights.map(round_weight))
        })
        .collect()
}

/// A bigram is two terms whose first occurrences are consecutive, so it needs no stored text.
fn weight_phrases(terms: &[WeightedTerm], numbers: impl Iterator<Item = u32>) -> Arc<[Entry<2>]> {
    let bigrams = terms
        .array_windows()
        .take(MAX_BIGRAMS)
        .map(|[first, second]| {
            let hash = (first.key.rotate_left(23) ^ second.key) as u32;
            (hash & !1, first.idf + second.idf)
        });
    let scale = compute_unit_scale(bigrams.clone().map(|(_, weight)| weight));
    let bigrams = bigrams.map(|(key, weight)| (key, [round_weight(weight * scale).max(1), 0]));
    let mut phrases: Vec<Entry<2>> = bigrams
        .chain(numbers.map(|key| (key | 1, [0, 1])))
        .collect();
    phrases.sort_unstable();
    phrases.dedup_by_key(|&mut (key, _)| key);
    phrases.into()
}
