//! Learns and removes text that unrelated documents repeat.

use std::ops::Range;

use super::PassageMatch;
use super::comparison::{Comparison, Relation};
use super::passage_cache::{BOILERPLATE_EVIDENCE, PassageCache};
use crate::text::{Analysis, Capitalization, Passage, Token};
use crate::vocabulary::Vocabulary;

/// Outside their common text, unrelated documents share less than this fraction of their terms.
const MAX_UNRELATED_OVERLAP: f32 = 0.15;
/// The fraction of unique terms that unrelated documents have, if those terms come first or last.
const MIN_UNIQUE_LEAD_FRACTION: f32 = 0.1;
const MIN_UNIQUE_TAIL_FRACTION: f32 = 0.25;
/// A body does not support a title of which it repeats at most one in this many terms.
const TITLE_SUPPORT_RATIO: usize = 4;
/// In a template, at least one in this many terms is fixed wording outside the fixed sentences.
const TEMPLATE_TERM_RATIO: usize = 8;
/// A rare name is in at most one in this many documents. A weekday is not rare.
const RARE_NAME_RATIO: u32 = 200;
/// A shorter common text may be a coincidence.
pub const MIN_SIGNIFICANT_WORD_COUNT: f32 = 12.0;

/// Removes boilerplate from one document, and collects the evidence that it provides.
pub struct BoilerplateFilter<'a> {
    pub cache: &'a PassageCache,
    pub vocabulary: &'a Vocabulary,
    /// Whether a passage must recur in several unrelated documents to count as boilerplate.
    pub tolerates_quotations: bool,
    /// Whether most of the document was known boilerplate.
    pub is_formulaic: bool,
    /// Cache keys, each with the evidence to add.
    pub evidence_updates: Vec<(u64, u64)>,
}

impl BoilerplateFilter<'_> {
    /// Removes `passages`, which are known boilerplate. Returns whether it did.
    pub fn remove_known_passages(
        &mut self,
        analysis: &mut Analysis,
        passages: &[PassageMatch],
    ) -> bool {
        let Some(((first, _), (last, _))) = passages
            .first()
            .zip(passages.iter().rfind(|(passage, _)| passage.word_count > 0))
        else {
            return false;
        };
        let mut adjacent_keys = Vec::new();
        for (token, is_covered) in analysis
            .tokens
            .iter()
            .zip(mask_covered_tokens(&analysis.tokens, passages))
        {
            let hashes = [first, last].map(|passage| hash_adjacent_token(passage, token));
            if !is_covered
                && let Some(hash) = hashes
                    .into_iter()
                    .find(|&hash| self.cache.find_passage(hash).is_some())
            {
                self.evidence_updates.push((hash, BOILERPLATE_EVIDENCE));
                adjacent_keys.push(token.key);
            }
        }
        let token_count = analysis.tokens.len();
        let is_removed = self.remove_passages(analysis, passages, adjacent_keys);
        if is_removed {
            self.is_formulaic = 2 * analysis.tokens.len() <= token_count;
            self.evidence_updates.extend(
                passages
                    .iter()
                    .map(|(passage, _)| (passage.hash, BOILERPLATE_EVIDENCE)),
            );
        }
        is_removed
    }

    /// Adds evidence if the `shared` passages occur in otherwise unrelated documents, and removes
    /// them once it suffices. Returns whether the documents are unrelated.
    pub fn inspect_shared_passages(
        &mut self,
        analysis: &mut Analysis,
        shared: &[PassageMatch],
        comparison: &Comparison,
        relation: Relation,
    ) -> bool {
        let is_shared = &comparison.current.is_shared;
        let is_in_passage = mask_covered_tokens(&analysis.tokens, shared);
        let is_common_text = match relation {
            Relation::SameTemplate => is_shared.clone(),
            _ => extend_runs(&is_in_passage, is_shared),
        };
        let is_conclusive = matches!(
            relation,
            Relation::SameTemplate | Relation::SameUnrelatedBody
        );
        if !is_conclusive
            && !are_unrelated(
                is_shared,
                &is_common_text,
                comparison.candidate.is_shared.len(),
            )
        {
            return false;
        }
        let is_significant = is_conclusive
            || self.is_formulaic
            || count_true(&is_common_text) >= MIN_SIGNIFICANT_WORD_COUNT;
        let evidence = match (is_significant, self.tolerates_quotations) {
            (true, false) => BOILERPLATE_EVIDENCE,
            (true, true) => 1,
            // A few common words at the start may be the subject of both documents.
            (false, false) => u64::from(!is_common_text[0]),
            (false, true) => 0,
        };
        self.evidence_updates
            .extend(shared.iter().map(|(passage, _)| (passage.hash, evidence)));
        let mut adjacent_keys = Vec::new();
        for (index, token) in analysis.tokens.iter().enumerate() {
            if is_common_text[index] && !is_in_passage[index] {
                self.evidence_updates
                    .extend(shared.iter().map(|(passage, _)| {
                        (hash_adjacent_token(passage, token), BOILERPLATE_EVIDENCE)
                    }));
                adjacent_keys.push(token.key);
            }
        }
        if shared
            .iter()
            .all(|(_, entry)| entry.evidence() + evidence >= BOILERPLATE_EVIDENCE)
        {
            self.remove_passages(analysis, shared, adjacent_keys);
        }
        true
    }

    /// Removes `matches` and the terms that accompany them. Returns whether anything was removed.
    fn remove_passages(
        &self,
        analysis: &mut Analysis,
        matches: &[PassageMatch],
        mut adjacent_keys: Vec<u64>,
    ) -> bool {
        adjacent_keys.sort_unstable();
        let (title_tokens, body) = (
            &analysis.tokens[..analysis.title_token_count],
            analysis.body_range(),
        );
        let recurring_tokens = || title_tokens.iter().filter(|token| token.count > 1);
        let is_adjacent = |token: &Token| adjacent_keys.binary_search(&token.key).is_ok();
        // A title keeps its terms, unless it is a template that a rare name fills in.
        let is_template_title = TEMPLATE_TERM_RATIO * adjacent_keys.len() >= analysis.tokens.len()
            && recurring_tokens().any(|token| !is_adjacent(token) && self.is_rare_name(token));
        // Removing the whole of a notice also removes what varies in it, such as a request id.
        let is_notice = TITLE_SUPPORT_RATIO * recurring_tokens().count() <= title_tokens.len()
            && covers_body(analysis, matches);
        if is_notice
            && !is_template_title
            && analysis.remove_text(std::slice::from_ref(&body), &[], 0)
        {
            return true;
        }
        let ranges: Vec<Range<u32>> = matches
            .iter()
            .map(|(passage, _)| passage.start..passage.end)
            .collect();
        analysis.remove_text(
            &ranges,
            &adjacent_keys,
            if is_template_title { 0 } else { body.start },
        )
    }

    fn is_rare_name(&self, token: &Token) -> bool {
        let frequencies = self.vocabulary.frequencies();
        let frequency = frequencies.get_frequency(self.vocabulary.find_id(token.key));
        token.capitalization() != Capitalization::Lowercase
            && frequency <= 2 + frequencies.document_count() / RARE_NAME_RATIO
    }
}

/// True if `matches` cover most of the sentences of the body.
pub fn covers_body(analysis: &Analysis, matches: &[PassageMatch]) -> bool {
    let body = analysis.body_range();
    let count_body_words = |passage: &Passage| {
        passage.word_count * u32::from(passage.is_sentence && body.contains(&passage.start))
    };
    2 * matches
        .iter()
        .map(|(passage, _)| count_body_words(passage))
        .sum::<u32>()
        > analysis.passages.iter().map(count_body_words).sum()
}

/// The cache key of a token that accompanies a boilerplate passage but lies outside it: in a very
/// short sentence, or in one that continues the document's own text.
fn hash_adjacent_token(passage: &Passage, token: &Token) -> u64 {
    passage.hash.rotate_left(17) ^ token.key
}

/// For each token, whether its first occurrence is in one of the passages.
fn mask_covered_tokens(tokens: &[Token], matches: &[PassageMatch]) -> Vec<bool> {
    let mut mask = vec![false; tokens.len()];
    for (passage, _) in matches {
        let [start, end] = [passage.start, passage.end]
            .map(|offset| tokens.partition_point(|token| token.start < offset));
        mask[start..end.max(start)].fill(true);
    }
    mask
}

/// Extends each run of true values in `mask`, in both directions, while `is_extensible` holds.
fn extend_runs(mask: &[bool], is_extensible: &[bool]) -> Vec<bool> {
    let mut extended = mask.to_vec();
    for index in 1..mask.len() {
        extended[index] |= extended[index - 1] && is_extensible[index];
    }
    for index in (1..mask.len()).rev() {
        extended[index - 1] |= extended[index] && is_extensible[index - 1];
    }
    extended
}

fn count_true(mask: &[bool]) -> f32 {
    mask.iter().filter(|&&value| value).count() as f32
}

fn are_unrelated(
    is_in_candidate: &[bool],
    is_common_text: &[bool],
    candidate_term_count: usize,
) -> bool {
    let remainder: Vec<bool> = is_in_candidate
        .iter()
        .zip(is_common_text)
        .filter(|(_, is_common)| !**is_common)
        .map(|(is_shared, _)| *is_shared)
        .collect();
    let min_unique_fraction = if is_common_text.first() == Some(&false) {
        MIN_UNIQUE_LEAD_FRACTION
    } else {
        MIN_UNIQUE_TAIL_FRACTION
    };
    remainder.len() >= 3
        && count_true(&remainder) < MAX_UNRELATED_OVERLAP * remainder.len() as f32
        && remainder.len() as f32 >= min_unique_fraction * is_common_text.len() as f32
        && count_true(is_in_candidate) <= (1.0 - min_unique_fraction) * candidate_term_count as f32
}
