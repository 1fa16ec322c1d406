//! The words that label a group of documents.

use std::cmp::Reverse;

use super::{ClusterSample, Describer};
use crate::ids::TermKey;
use crate::text::{Analysis, Language, to_display_form};
use crate::vectorization::FeatureSum;
use crate::vocabulary::Vocabulary;

const MAX_LABEL_TERMS: usize = 10;
const MAX_CANDIDATE_TERMS: usize = 40;
/// A cluster's label takes its words from this many of its most central documents.
const MAX_SOURCE_DOCUMENTS: usize = 32;

impl Describer<'_> {
    /// The top terms of a cluster, each as its own documents most often write it.
    pub fn select_terms(self, sample: &ClusterSample) -> Vec<String> {
        let vocabulary = self.space.vocabulary();
        let documents = sample.documents.iter().take(MAX_SOURCE_DOCUMENTS);
        let documents = documents.map(|ranked| ranked.document);
        // Such a document has no keywords.
        let has_format_1_document =
            (documents.clone()).any(|document| document.features.text.language.is_none());
        let analyses: Vec<Analysis> = documents
            .map(|document| {
                let text = &document.features.text;
                let language = text.language.map(Language::code);
                (self.analyzers).analyze_terms(
                    &document.metadata.headline,
                    &text.keywords,
                    language,
                )
            })
            .collect();
        let words: Vec<(TermKey, &str)> = analyses
            .iter()
            .flat_map(Analysis::iter_whole_words)
            .collect();
        let mut forms = Vec::new();
        select_distinct_words(sample.top_terms.iter().filter_map(|&(id, _)| {
            let key = vocabulary.get_key(id);
            let matches = words.iter().filter(|(other, _)| *other == key);
            forms.clear();
            forms.extend(matches.map(|(_, word)| to_display_form(word)));
            let count_uses =
                |index: usize| forms.iter().filter(|&form| *form == forms[index]).count();
            let most_frequent = (0..forms.len()).min_by_key(|&index| Reverse(count_uses(index)));
            (most_frequent.map(|index| forms.swap_remove(index)))
                .or_else(|| has_format_1_document.then(|| vocabulary.get_display_form(id)))
        }))
    }
}

/// The top terms of a group of clusters, each as the whole stream most often writes it.
pub fn select_group_label(sum: &FeatureSum, vocabulary: &Vocabulary) -> Vec<String> {
    select_distinct_words(
        sum.select_top_terms(MAX_CANDIDATE_TERMS)
            .into_iter()
            .map(|(id, _)| vocabulary.get_display_form(id)),
    )
}

/// Single characters are used only if there is nothing else.
fn select_distinct_words(candidates: impl Iterator<Item = String>) -> Vec<String> {
    let (mut words, mut characters) = (Vec::new(), Vec::new());
    for candidate in candidates.filter(|candidate| !candidate.is_empty()) {
        let selected = if candidate.chars().nth(1).is_some() {
            &mut words
        } else {
            &mut characters
        };
        if selected.len() < MAX_LABEL_TERMS && !selected.contains(&candidate) {
            selected.push(candidate);
        }
        if words.len() == MAX_LABEL_TERMS {
            break;
        }
    }
    if words.is_empty() { characters } else { words }
}
