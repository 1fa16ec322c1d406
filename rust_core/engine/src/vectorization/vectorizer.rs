//! Converts text to a weighted sparse matrix, for the offline API.

use std::ops::ControlFlow;

use serde::{Deserialize, Serialize};
use textshoal_algorithms::linear_algebra::SparseMatrix;
use textshoal_input::{Batch, Record};

use super::{AnalyzerPool, derive_term_keys};
use crate::config::Weighting;
use crate::error::{Error, Result};
use crate::text::{Analysis, TextSettings};
use crate::vocabulary::{TermCount, UNKNOWN_TERM, Vocabulary};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct VectorizerSettings {
    pub text: TextSettings,
    pub weighting: Weighting,
}

/// Its vocabulary only grows, so a column index always denotes the same term.
pub struct Vectorizer {
    settings: VectorizerSettings,
    vocabulary: Vocabulary,
    analyzers: AnalyzerPool,
}

impl Vectorizer {
    pub fn new(settings: VectorizerSettings, thread_count: Option<usize>) -> Result<Self> {
        Self::with_vocabulary(settings, Vocabulary::default(), thread_count)
    }

    pub(crate) fn with_vocabulary(
        settings: VectorizerSettings,
        vocabulary: Vocabulary,
        thread_count: Option<usize>,
    ) -> Result<Self> {
        let analyzers = AnalyzerPool::new(&settings.text, UNKNOWN_TERM as usize, thread_count)?;
        Ok(Self {
            settings,
            vocabulary,
            analyzers,
        })
    }

    pub(crate) fn settings(&self) -> &VectorizerSettings {
        &self.settings
    }

    pub(crate) fn vocabulary(&self) -> &Vocabulary {
        &self.vocabulary
    }

    pub fn term_count(&self) -> usize {
        self.vocabulary.term_count()
    }

    /// The display form of the term of each column.
    pub fn list_terms(&self) -> Vec<String> {
        self.vocabulary
            .ids()
            .map(|id| self.vocabulary.get_display_form(id))
            .collect()
    }

    /// A unit row for each record. With `should_fit`, the whole batch first updates the vocabulary.
    pub fn transform_batch(&mut self, batch: &Batch, should_fit: bool) -> Result<SparseMatrix> {
        for (index, record) in batch.records.iter().enumerate() {
            if let Record::Reject { reason, .. } = record {
                return Err(Error::InvalidRecord {
                    location: batch.format_location(index),
                    reason: reason.to_string(),
                });
            }
        }
        let Self {
            vocabulary,
            analyzers,
            settings,
        } = self;
        let mut documents: Vec<Vec<TermCount>> = Vec::with_capacity(batch.records.len());
        let analyze_record = |record: &Record| match record {
            Record::Document(document) => {
                analyzers.analyze_terms(&document.title, &document.text, document.lang.as_deref())
            }
            _ => Analysis::default(),
        };
        analyzers.run_pipeline(&batch.records, analyze_record, |_, analysis| {
            let mut terms = vocabulary.look_up_terms(&analysis);
            if should_fit {
                vocabulary.register_terms(&analysis, &mut terms);
                vocabulary.frequencies_mut().add_document(&terms);
            }
            documents.push(terms);
            ControlFlow::Continue(())
        });
        let weighter = vocabulary.frequencies().create_weighter(settings.weighting);
        let mut matrix = SparseMatrix::new(vocabulary.id_bound());
        for terms in documents {
            let known_terms = terms.iter().filter(|term| term.id() != UNKNOWN_TERM);
            matrix.push_row(known_terms.map(|&term| (term.id(), weighter.compute_weight(term))));
        }
        matrix.normalize_rows();
        Ok(matrix)
    }

    /// Adapts a vocabulary that another analyzer built. Column indices are unchanged.
    pub(crate) fn rekey_terms(&mut self) {
        let keys = derive_term_keys(&self.vocabulary, &self.analyzers, std::iter::empty());
        self.vocabulary.replace_keys(&keys);
    }
}
