//! Finds the documents of the window by their words.

use hashbrown::HashMap;

use super::ModelReader;
use crate::ids::TermId;
use crate::store::DocumentFeatures;
use crate::text::Language;

impl<'a> ModelReader<'a> {
    /// The ids of the documents with every term of `text`, and of their duplicates. A word's term
    /// depends on the language, so `text` is analyzed in the language of each document.
    pub fn find_documents(self, text: &str) -> Vec<&'a str> {
        let mut ids_by_language: HashMap<Language, Vec<TermId>> = HashMap::new();
        let mut matches_in_language = |features: &DocumentFeatures, language: Language| {
            let ids = ids_by_language.entry(language).or_insert_with(|| {
                let analysis = self
                    .analyzers
                    .analyze_terms("", text, Some(language.code()));
                analysis
                    .tokens
                    .iter()
                    .map(|token| self.state.space().vocabulary().find_id(token.key))
                    .collect()
            });
            !ids.is_empty()
                && ids
                    .iter()
                    .all(|&id| features.terms.iter().any(|term| term.id() == id))
        };
        let window = self.state.store().window();
        let matching = window.distinct_documents().filter(|(_, document)| {
            match document.features.text.language {
                Some(language) => matches_in_language(&document.features, language),
                None => Language::iter_all()
                    .any(|language| matches_in_language(&document.features, language)),
            }
        });
        matching
            .flat_map(|(position, document)| {
                std::iter::once(position).chain(document.duplicate_positions.iter().copied())
            })
            .map(|position| window[position].id.as_str())
            .collect()
    }
}
