//! Near-duplicate detection and boilerplate removal.
//!
//! Both start from repeated passages. A duplicate contains little else, whereas boilerplate occurs
//! in documents that are otherwise unrelated.

mod boilerplate;
mod comparison;
mod passage_cache;

use std::cmp::Reverse;

use crate::ids::StreamPosition;
use crate::store::DocumentWindow;
use crate::text::{Analysis, Passage};
use crate::vectorization::DocumentSignature;
use crate::vocabulary::{TermCount, Vocabulary};
use boilerplate::{BoilerplateFilter, MIN_SIGNIFICANT_WORD_COUNT, covers_body};
use comparison::{Comparison, Relation};
use passage_cache::{BOILERPLATE_EVIDENCE, PassageEntry};

pub use passage_cache::PassageCache;

const MAX_CANDIDATES: usize = 3;

/// A passage of the current document, and the cache's entry for it.
type PassageMatch = (Passage, PassageEntry);

#[derive(Debug, Clone, Default)]
pub struct DeduplicationResult {
    pub canonical_position: Option<StreamPosition>,
    /// Passage hashes, each with the boilerplate evidence to add.
    evidence_updates: Vec<(u64, u64)>,
}

impl DeduplicationResult {
    pub fn exact_duplicate_of(canonical_position: StreamPosition) -> Self {
        Self {
            canonical_position: Some(canonical_position),
            ..Self::default()
        }
    }

    /// Records the passages of the document at `position`, and the evidence that it provided.
    pub fn update_cache(
        &self,
        cache: &mut PassageCache,
        analysis: &Analysis,
        position: StreamPosition,
    ) {
        for passage in &analysis.passages {
            cache.record_passage(passage.hash, position, 0);
        }
        for &(hash, evidence) in &self.evidence_updates {
            cache.record_passage(hash, position, evidence);
        }
    }
}

pub struct Deduplicator<'a> {
    pub cache: &'a PassageCache,
    pub window: &'a DocumentWindow,
    pub vocabulary: &'a Vocabulary,
    /// The previous version of the document, with which it is not compared.
    pub replaced_position: Option<StreamPosition>,
    /// Whether a passage must recur in several unrelated documents to count as boilerplate.
    pub tolerates_quotations: bool,
}

impl Deduplicator<'_> {
    /// Removes boilerplate from `analysis` and looks for a canonical document. Also returns the
    /// terms of the remaining tokens.
    pub fn deduplicate(&self, analysis: &mut Analysis) -> (Vec<TermCount>, DeduplicationResult) {
        let mut filter = BoilerplateFilter {
            cache: self.cache,
            vocabulary: self.vocabulary,
            tolerates_quotations: self.tolerates_quotations,
            is_formulaic: false,
            evidence_updates: Vec::new(),
        };
        let matches = analysis
            .passages
            .iter()
            .filter_map(|passage| Some((*passage, self.cache.find_passage(passage.hash)?)));
        // A digest or a sidebar may have made an article's own lead look like boilerplate.
        let (boilerplate, mut repeated): (Vec<PassageMatch>, Vec<PassageMatch>) = matches
            .partition(|(passage, entry)| {
                entry.evidence() >= BOILERPLATE_EVIDENCE && !analysis.restates_title(passage)
            });
        if !filter.remove_known_passages(analysis, &boilerplate) {
            repeated.extend(boilerplate);
        }

        let mut terms = self.vocabulary.look_up_terms(analysis);
        let mut canonical_position = None;
        let candidates = self.find_candidates(&mut repeated, terms.len());
        let signature = if candidates.is_empty() {
            DocumentSignature::default()
        } else {
            DocumentSignature::new(analysis)
        };
        for (rank, (candidate_position, shared)) in candidates.into_iter().enumerate() {
            let candidate = &self.window[candidate_position].features;
            let comparison = Comparison::new(
                (&terms, &signature),
                (&candidate.terms, &candidate.text.signature),
            );
            let relation = comparison.classify_relation(covers_body(analysis, shared));
            if rank == 0 && filter.inspect_shared_passages(analysis, shared, &comparison, relation)
            {
                terms = self.vocabulary.look_up_terms(analysis);
                break;
            }
            if relation == Relation::Duplicate {
                canonical_position = Some(candidate_position);
                break;
            }
        }
        (
            terms,
            DeduplicationResult {
                canonical_position,
                evidence_updates: filter.evidence_updates,
            },
        )
    }

    /// Returns the canonical documents that have the most of the `repeated` text, each with its
    /// passages. The first may be another version of the article, since the cache keeps only the
    /// latest position of a passage.
    fn find_candidates<'m>(
        &self,
        repeated: &'m mut [PassageMatch],
        term_count: usize,
    ) -> Vec<(StreamPosition, &'m [PassageMatch])> {
        let get_canonical_position = |(_, entry): &PassageMatch| {
            let position = entry.decode_position(self.window.end());
            Some(
                self.window
                    .get(position)?
                    .canonical_position
                    .unwrap_or(position),
            )
        };
        repeated.sort_by_key(get_canonical_position);
        let min_word_count = if self.tolerates_quotations {
            MIN_SIGNIFICANT_WORD_COUNT.min(term_count as f32 / 8.0)
        } else {
            0.0
        };
        let mut candidates: Vec<_> = repeated
            .chunk_by(|left, right| get_canonical_position(left) == get_canonical_position(right))
            .filter_map(|matches| Some((get_canonical_position(&matches[0])?, matches)))
            .filter(|(_, matches)| count_words(matches) as f32 >= min_word_count)
            .collect();
        candidates.sort_by_key(|&(position, matches)| Reverse((count_words(matches), position)));
        // An update is not a duplicate of what its previous version resembled.
        let count = candidates
            .iter()
            .take(MAX_CANDIDATES)
            .take_while(|(position, _)| Some(*position) != self.replaced_position)
            .count();
        candidates.truncate(count);
        candidates
    }
}

fn count_words(matches: &[PassageMatch]) -> u32 {
    matches.iter().map(|(passage, _)| passage.word_count).sum()
}

#[cfg(test)]
mod tests;
