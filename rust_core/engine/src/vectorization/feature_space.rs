//! The vector space of a model: everything that determines a document's vector.

use std::sync::Arc;

use textshoal_algorithms::linear_algebra::QuantizedVector;

use super::{AnalyzedDocument, FeatureVector, Reducer};
use crate::config::Settings;
use crate::error::Result;
use crate::schema;
use crate::vocabulary::{TermCount, TermWeighter, Vocabulary};

#[derive(Debug, Clone)]
pub struct FeatureSpace {
    settings: Arc<Settings>,
    vocabulary: Vocabulary,
    reducer: Reducer,
    /// The length of the records' own vectors, or 0 if they have none. The first document sets it.
    vector_length: Option<usize>,
}

impl FeatureSpace {
    pub fn new(settings: Arc<Settings>) -> Self {
        Self {
            settings,
            vocabulary: Vocabulary::default(),
            reducer: Reducer::default(),
            vector_length: None,
        }
    }

    pub fn settings(&self) -> &Arc<Settings> {
        &self.settings
    }

    pub fn vocabulary(&self) -> &Vocabulary {
        &self.vocabulary
    }

    pub fn vocabulary_mut(&mut self) -> &mut Vocabulary {
        &mut self.vocabulary
    }

    pub fn vector_length(&self) -> Option<usize> {
        self.vector_length
    }

    /// Has no effect once the length is set.
    pub fn initialize_vector_length(&mut self, length: usize) {
        self.vector_length.get_or_insert(length);
    }

    pub fn set_settings(&mut self, settings: Settings) {
        self.settings = Arc::new(settings);
    }

    pub fn set_reducer(&mut self, reducer: Reducer) {
        self.reducer = reducer;
    }

    /// Whether dense vectors are computed from the terms.
    pub fn uses_reducer(&self) -> bool {
        !self.settings.clusters_terms() && self.vector_length.is_none_or(|length| length == 0)
    }

    pub fn dense_dimensions(&self) -> usize {
        if self.uses_reducer() {
            self.settings.dimensions
        } else {
            self.vector_length.unwrap_or(0)
        }
    }

    pub fn create_weighter(&self) -> TermWeighter<'_> {
        self.vocabulary
            .frequencies()
            .create_weighter(self.settings.weighting)
    }

    /// Fills `vector` with the clustered features of a stored document.
    pub fn fill_vector(&self, vector: &mut FeatureVector, terms: &[TermCount], dense: &[i16]) {
        vector.fill(
            self.settings.select_clustered_terms(terms),
            dense,
            self.create_weighter(),
        );
    }

    /// The dense part of a new document. `terms` correspond to its tokens.
    pub fn compute_dense_vector(
        &self,
        document: &AnalyzedDocument,
        terms: &[TermCount],
    ) -> QuantizedVector {
        if !(self.uses_reducer() && document.dense.is_empty()) {
            return document.dense.clone();
        }
        let keys = document.analysis.tokens.iter().map(|token| token.key);
        self.reducer.reduce_terms(
            &self.settings,
            terms.iter().copied().zip(keys),
            self.create_weighter().for_new_document(),
        )
    }

    /// The dense part of a stored document, under the current reducer and frequencies.
    pub fn reduce_stored_terms(&self, terms: &[TermCount]) -> QuantizedVector {
        let terms = terms
            .iter()
            .map(|&term| (term, self.vocabulary.get_key(term.id())));
        self.reducer
            .reduce_terms(&self.settings, terms, self.create_weighter())
    }

    /// Evicts at least a quarter of `max_terms`. Returns a flag for each term id.
    pub fn evict_terms(&mut self) -> Vec<bool> {
        let max_terms = self.settings.max_terms;
        let excess_count = self
            .vocabulary
            .allocated_count()
            .saturating_sub(max_terms * 3 / 4);
        let is_evicted = self.vocabulary.evict_terms(excess_count.max(max_terms / 4));
        self.reducer.remove_terms(&is_evicted);
        is_evicted
    }

    /// Excludes the settings and the vocabulary, which have their own sections.
    pub fn to_schema(&self) -> schema::FeatureSpace {
        schema::FeatureSpace {
            lsi_projection: self.reducer.to_schema(),
            vector_length: self.vector_length,
        }
    }

    pub fn from_schema(
        settings: Settings,
        vocabulary: schema::Vocabulary,
        stored: schema::FeatureSpace,
    ) -> Result<Self> {
        Ok(Self {
            settings: Arc::new(settings),
            vocabulary: Vocabulary::from_schema(vocabulary)?,
            reducer: Reducer::from_schema(stored.lsi_projection),
            vector_length: stored.vector_length,
        })
    }
}
