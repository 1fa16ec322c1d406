//! Derives the term keys of a stored vocabulary under a changed analyzer.
//!
//! A key depends on the language of the document, which is not stored. It is inferred for a group
//! of terms that occurred together, as the language that reproduces most of their stored keys.

use std::cmp::Reverse;

use super::AnalyzerPool;
use crate::ids::{TermId, TermKey};
use crate::text::Language;
use crate::vocabulary::Vocabulary;

/// The number of terms from which the language of a group is inferred.
const LANGUAGE_SAMPLE_SIZE: usize = 16;

/// Format 1 usually analyzed these languages as English. Their terms must match later documents.
const UNDETECTED_IN_FORMAT_1: [&str; 9] = ["pl", "cs", "hr", "vi", "tr", "uk", "sr", "bg", "fa"];

/// The current key for each term id. A term that no longer yields one token keeps its stored key.
///
/// `documents` yields the headline and the term ids of each stored document. The first one that
/// contains a term determines its language.
pub fn derive_term_keys<'a>(
    vocabulary: &Vocabulary,
    analyzers: &AnalyzerPool,
    documents: impl Iterator<Item = (&'a str, Vec<TermId>)>,
) -> Vec<TermKey> {
    let derive_key = |id: TermId, headline: &str, lang: Option<&str>| {
        let surface_form = vocabulary.get_surface_form(id);
        // The headline serves only to detect the language.
        let analysis = analyzers.analyze_terms(
            surface_form,
            if lang.is_some() { "" } else { headline },
            lang,
        );
        let token = analysis
            .tokens
            .iter()
            .find(|token| analysis.surface_form(token) == surface_form);
        token.map(|token| token.key).or_else(|| {
            match analyzers.analyze_terms(surface_form, "", lang).tokens[..] {
                [token] => Some(token.key),
                _ => None,
            }
        })
    };
    // Terms outside the window are grouped by id, since a document's new terms get adjacent ids.
    let all_ids: Vec<TermId> = vocabulary.ids().collect();
    let id_groups = all_ids
        .chunks(LANGUAGE_SAMPLE_SIZE)
        .map(|ids| ("", ids.to_vec()));

    let mut keys: Vec<Option<TermKey>> = vec![None; vocabulary.id_bound()];
    for (headline, ids) in documents.chain(id_groups) {
        if ids.iter().all(|&id| keys[id as usize].is_some()) {
            continue;
        }
        let sample = &ids[..ids.len().min(LANGUAGE_SAMPLE_SIZE)];
        let count_reproduced = |lang| {
            sample
                .iter()
                .filter(|&&id| derive_key(id, headline, lang) == Some(vocabulary.get_key(id)))
                .count()
        };
        let mut lang = None;
        if count_reproduced(None) < sample.len() {
            // A tie goes to the first candidate, which is the detected language.
            let candidates = std::iter::once(None)
                .chain(Language::iter_all().map(|language| Some(language.code())));
            lang = candidates
                .min_by_key(|&lang| Reverse(count_reproduced(lang)))
                .flatten();
            let detect_code = || analyzers.analyze_terms(headline, "", None).language.code();
            if lang == Some("en") && UNDETECTED_IN_FORMAT_1.contains(&detect_code()) {
                lang = None;
            }
        }
        for &id in &ids {
            keys[id as usize].get_or_insert_with(|| {
                derive_key(id, headline, lang).unwrap_or(vocabulary.get_key(id))
            });
        }
    }
    keys.into_iter().map(Option::unwrap_or_default).collect()
}
