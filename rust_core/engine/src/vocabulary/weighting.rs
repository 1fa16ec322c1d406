//! Document frequencies, and the term weights that follow from them.

use std::sync::LazyLock;

use super::TermCount;
use crate::config::Weighting;
use crate::ids::TermId;
use crate::schema;

/// Added to the document count, so that IDF is meaningful at the start of a stream.
const PRIOR_DOCUMENT_COUNT: f32 = 51.0;
/// Set in the frequency of a term that feature selection has excluded.
const EXCLUDED_BIT: u32 = 1 << 31;

#[derive(Debug, Clone, Default)]
pub struct DocumentFrequencies {
    document_count: u32,
    by_term: Vec<u32>,
}

impl DocumentFrequencies {
    pub fn document_count(&self) -> u32 {
        self.document_count
    }

    /// The exclusive upper bound of the term ids that have a frequency.
    pub fn id_bound(&self) -> usize {
        self.by_term.len()
    }

    #[inline]
    pub fn get_frequency(&self, id: TermId) -> u32 {
        self.by_term
            .get(id as usize)
            .map_or(0, |entry| entry & !EXCLUDED_BIT)
    }

    /// The frequency of each term id.
    pub fn to_vec(&self) -> Vec<u32> {
        self.by_term
            .iter()
            .map(|entry| entry & !EXCLUDED_BIT)
            .collect()
    }

    pub fn add_document(&mut self, terms: &[TermCount]) {
        self.document_count = self.document_count.saturating_add(1);
        for term in terms {
            self.update_frequency(term.id(), |frequency| frequency + 1);
        }
    }

    pub fn remove_document(&mut self, terms: &[TermCount]) {
        self.document_count = self.document_count.saturating_sub(1);
        for term in terms {
            self.update_frequency(term.id(), |frequency| frequency.saturating_sub(1));
        }
    }

    /// Halves every count, so that the frequencies follow a drifting stream.
    pub fn halve_counts(&mut self) {
        self.document_count = self.document_count.div_ceil(2);
        for id in 0..self.by_term.len() as TermId {
            self.update_frequency(id, |frequency| frequency.div_ceil(2));
        }
    }

    /// Gives zero weight to the ids that are false in `is_selected`. Ids beyond it are selected.
    pub fn set_selection(&mut self, is_selected: &[bool]) {
        for (id, entry) in self.by_term.iter_mut().enumerate() {
            let flag = if is_selected.get(id) == Some(&false) {
                EXCLUDED_BIT
            } else {
                0
            };
            *entry = *entry & !EXCLUDED_BIT | flag;
        }
    }

    pub(super) fn reset_term(&mut self, id: TermId) {
        self.by_term
            .resize(self.by_term.len().max(id as usize + 1), 0);
        self.by_term[id as usize] = 0;
    }

    pub(super) fn transfer_frequency(&mut self, source_id: TermId, target_id: TermId) {
        let source_frequency = self.get_frequency(source_id);
        self.update_frequency(target_id, |frequency| frequency + source_frequency);
        self.reset_term(source_id);
    }

    pub(super) fn merge_from(&mut self, other: &Self, id_mapping: &[TermId]) {
        self.document_count = self.document_count.saturating_add(other.document_count);
        for (other_id, &id) in (0..).zip(id_mapping) {
            self.update_frequency(id, |frequency| frequency + other.get_frequency(other_id));
        }
    }

    #[inline]
    fn update_frequency(&mut self, id: TermId, update: impl Fn(u32) -> u32) {
        if let Some(entry) = self.by_term.get_mut(id as usize) {
            *entry = *entry & EXCLUDED_BIT | update(*entry & !EXCLUDED_BIT).min(!EXCLUDED_BIT);
        }
    }

    /// A weighter for documents that these frequencies include.
    pub fn create_weighter(&self, weighting: Weighting) -> TermWeighter<'_> {
        static COUNT_WEIGHTS: LazyLock<[[f32; 256]; 3]> = LazyLock::new(|| {
            let functions: [fn(f32) -> f32; 3] =
                [|_| 1.0, |count| count, |count| 1.0 + libm::logf(count)];
            functions.map(|function| std::array::from_fn(|count| function(count.max(1) as f32)))
        });
        static LOG_FREQUENCIES: LazyLock<Vec<f32>> =
            LazyLock::new(|| (0..1 << 16).map(compute_log_frequency).collect());
        let [binary, linear, logarithmic] = &*COUNT_WEIGHTS;
        let (count_weights, uses_idf) = match weighting {
            Weighting::Binary => (binary, false),
            Weighting::Tf => (linear, false),
            Weighting::Tfidf => (linear, true),
            Weighting::Sublinear => (logarithmic, true),
        };
        TermWeighter {
            frequencies: &self.by_term,
            frequency_offset: 0,
            count_weights,
            log_frequencies: &LOG_FREQUENCIES,
            log_document_count: libm::logf(self.document_count as f32 + PRIOR_DOCUMENT_COUNT),
            uses_idf,
        }
    }

    pub fn to_schema(&self) -> schema::DocumentFrequencies {
        schema::DocumentFrequencies {
            document_count: self.document_count,
            by_term: self.by_term.clone(),
        }
    }

    pub fn from_schema(stored: schema::DocumentFrequencies) -> Self {
        Self {
            document_count: stored.document_count,
            by_term: stored.by_term,
        }
    }
}

/// Computes term weights from the document frequencies at one stream position.
#[derive(Debug, Clone, Copy)]
pub struct TermWeighter<'a> {
    frequencies: &'a [u32],
    frequency_offset: u32,
    count_weights: &'static [f32; 256],
    log_frequencies: &'static [f32],
    log_document_count: f32,
    uses_idf: bool,
}

impl TermWeighter<'_> {
    /// Weights a document that the frequencies do not include yet, as if they did.
    pub fn for_new_document(self) -> Self {
        Self {
            frequency_offset: 1,
            ..self
        }
    }

    #[inline]
    pub fn compute_weight(&self, term: TermCount) -> f32 {
        let entry = self
            .frequencies
            .get(term.id() as usize)
            .copied()
            .unwrap_or(0);
        if entry >= EXCLUDED_BIT {
            return 0.0;
        }
        let idf = if self.uses_idf {
            self.convert_to_idf(entry)
        } else {
            1.0
        };
        self.count_weights[usize::from(term.count())] * idf
    }

    /// The inverse document frequency, whether or not the weighting uses it.
    #[inline]
    pub fn compute_idf(&self, id: TermId) -> f32 {
        self.convert_to_idf(
            self.frequencies
                .get(id as usize)
                .map_or(0, |entry| entry & !EXCLUDED_BIT),
        )
    }

    #[inline]
    fn convert_to_idf(&self, frequency: u32) -> f32 {
        let frequency = frequency + self.frequency_offset;
        let cached = self.log_frequencies.get(frequency as usize).copied();
        (self.log_document_count - cached.unwrap_or_else(|| compute_log_frequency(frequency)))
            .max(1e-4)
    }
}

fn compute_log_frequency(frequency: u32) -> f32 {
    libm::logf(frequency.max(1) as f32 + 0.5)
}
