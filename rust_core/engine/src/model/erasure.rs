//! Removes what the model would otherwise retain of a removed document.

use hashbrown::HashSet;

use super::ModelState;
use crate::ids::{StreamPosition, TermId};
use crate::store::StoredDocument;
use crate::text::Language;
use crate::vectorization::AnalyzerPool;

impl ModelState {
    /// Erases the terms that only `removed` has had.
    pub(super) fn erase_unique_terms(&mut self, removed: &StoredDocument) {
        let ids = removed.features.terms.iter().map(|term| term.id());
        self.space.vocabulary_mut().release_terms(ids);
    }

    /// Runs before a document is removed or replaced. Its oldest duplicate will inherit its terms
    /// and keywords, so this erases the unique ones that the duplicate is not known to have.
    pub(super) fn erase_inherited_words(
        &mut self,
        position: StreamPosition,
        analyzers: &AnalyzerPool,
    ) {
        let window = self.store.window();
        let document = &window[position];
        let Some(&duplicate_position) = document.duplicate_positions.first() else {
            return;
        };
        let duplicate = &window[duplicate_position].metadata;
        // A document from format 1 has the hash 0.
        if duplicate.text_hash == document.metadata.text_hash && duplicate.text_hash != 0 {
            return;
        }
        let language = document.features.text.language.map(Language::code);
        let analysis = analyzers.analyze_terms(&duplicate.headline, &duplicate.lead, language);
        let keys: HashSet<u64> = analysis.tokens.iter().map(|token| token.key).collect();
        let vocabulary = self.space.vocabulary();
        let ids: Vec<TermId> = (document.features.terms.iter())
            .map(|term| term.id())
            .filter(|&id| vocabulary.is_unique(id) && !keys.contains(&vocabulary.get_key(id)))
            .collect();
        let keywords = duplicate.lead.clone();
        self.space.vocabulary_mut().release_terms(ids);
        self.store.replace_keywords(position, keywords);
    }

    /// Erases `document_ids` from the retained events, and the rare terms and sentence hashes of
    /// all documents outside the window, which cannot be attributed to one. No refit may be pending.
    pub(crate) fn erase_traces(&mut self, document_ids: &[String]) {
        self.store.erase_event_ids(document_ids);
        let window = self.store.window();
        let mut is_used = vec![false; self.space.vocabulary().id_bound()];
        for (_, document) in window.documents() {
            for term in document.features.terms.iter() {
                is_used[term.id() as usize] = true;
            }
        }
        self.space.vocabulary_mut().erase_unused_terms(&is_used);
        (self.passage_cache)
            .retain_passages(window.end(), |position| window.get(position).is_some());
    }
}
