//! The float vector of a document, and the sum of several.

use hashbrown::HashMap;
use textshoal_algorithms::linear_algebra::QUANTIZED_NORM;

use crate::ids::TermId;
use crate::vocabulary::{TermCount, TermWeighter, UNKNOWN_TERM};

/// A sparse unit vector whose indices are the dense dimensions, followed by the term ids.
#[derive(Debug, Clone, Default)]
pub struct FeatureVector {
    pub indices: Vec<u32>,
    pub values: Vec<f32>,
}

impl FeatureVector {
    /// Gives the terms and the dense part equal norms. Unknown terms count only toward the norm.
    pub fn fill(&mut self, terms: &[TermCount], dense: &[i16], weighter: TermWeighter) {
        self.values.clear();
        self.values
            .extend(dense.iter().map(|&value| f32::from(value) / QUANTIZED_NORM));
        self.values
            .extend(terms.iter().map(|&term| weighter.compute_weight(term)));
        let (dense_values, term_values) = self.values.split_at_mut(dense.len());
        let term_norm = term_values
            .iter()
            .map(|value| value * value)
            .sum::<f32>()
            .sqrt();
        if term_norm > 0.0 {
            let part_norm = if dense.is_empty() { 1.0 } else { 0.5f32.sqrt() };
            term_values
                .iter_mut()
                .for_each(|value| *value *= part_norm / term_norm);
            dense_values
                .iter_mut()
                .for_each(|value| *value *= part_norm);
        }
        let term_offset = dense.len() as u32;
        self.indices.clear();
        self.indices.extend(0..term_offset);
        self.indices
            .extend(terms.iter().map(|term| term_offset + term.id()));
        if self.indices.contains(&(term_offset + UNKNOWN_TERM)) {
            *self = self
                .entries()
                .filter(|&(index, _)| index != term_offset + UNKNOWN_TERM)
                .collect();
        }
    }

    pub fn entries(&self) -> impl Iterator<Item = (u32, f32)> {
        self.indices
            .iter()
            .copied()
            .zip(self.values.iter().copied())
    }

    pub fn as_slices(&self) -> (&[u32], &[f32]) {
        (&self.indices, &self.values)
    }
}

impl FromIterator<(u32, f32)> for FeatureVector {
    fn from_iter<I: IntoIterator<Item = (u32, f32)>>(entries: I) -> Self {
        let (indices, values) = entries.into_iter().unzip();
        Self { indices, values }
    }
}

/// A weighted sum of [`FeatureVector`]s.
#[derive(Debug, Default)]
pub struct FeatureSum {
    dense_dimensions: u32,
    sums: HashMap<u32, f32>,
}

impl FeatureSum {
    pub fn new(dense_dimensions: usize) -> Self {
        Self {
            dense_dimensions: dense_dimensions as u32,
            sums: HashMap::new(),
        }
    }

    pub fn add_vector(&mut self, vector: &FeatureVector, scale: f32) {
        self.sums.reserve(vector.indices.len());
        for (index, value) in vector.entries() {
            *self.sums.entry(index).or_default() += scale * value;
        }
    }

    pub fn dot(&self, vector: &FeatureVector) -> f32 {
        vector
            .entries()
            .map(|(index, value)| value * self.sums.get(&index).unwrap_or(&0.0))
            .sum()
    }

    /// The `count` terms with the largest positive sums, in descending order.
    pub fn select_top_terms(&self, count: usize) -> Vec<(TermId, f32)> {
        let terms = self
            .sums
            .iter()
            .filter_map(|(index, sum)| Some((index.checked_sub(self.dense_dimensions)?, *sum)));
        let mut terms: Vec<(TermId, f32)> = terms.filter(|(_, sum)| *sum > 0.0).collect();
        let compare = |left: &(TermId, f32), right: &(TermId, f32)| {
            right.1.total_cmp(&left.1).then(left.0.cmp(&right.0))
        };
        if terms.len() > count {
            terms.select_nth_unstable_by(count, compare);
            terms.truncate(count);
        }
        terms.sort_unstable_by(compare);
        terms
    }

    /// The dense part and the `term_count` top terms.
    pub fn to_truncated_vector(&self, term_count: usize) -> FeatureVector {
        let dense =
            (0..self.dense_dimensions).filter_map(|index| Some((index, *self.sums.get(&index)?)));
        let terms = self.select_top_terms(term_count).into_iter();
        dense
            .chain(terms.map(|(id, sum)| (self.dense_dimensions + id, sum)))
            .collect()
    }
}
