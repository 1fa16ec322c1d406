//! The analyzer's output types.

use std::ops::Range;

use super::capitalization::{CAPITALIZED, Capitalization, LOWERCASE};
use super::chunks::PADDING;
use super::facts::Fact;
use super::language::Language;
use super::passages::Passage;
use super::term_counter::count_terms;

pub const MAX_NUMBERS: usize = 16;
/// The flag of an occurrence that does not follow another term in its sentence.
pub(super) const STARTS_SEQUENCE: u8 = 1 << 2;

/// One occurrence of a term.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Occurrence {
    /// The hash of the stem.
    pub key: u64,
    /// The byte offset of the word in the text.
    pub start: u32,
    /// The length of the word in bytes.
    pub len: u8,
    /// An 8-bit hash of the folded word, which distinguishes the inflections of one stem.
    pub form: u8,
    /// `LOWERCASE`, `CAPITALIZED` and `STARTS_SEQUENCE`.
    pub flags: u8,
}

/// A distinct term of one document.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Token {
    /// The hash of the stem, equal in every process.
    pub key: u64,
    /// The byte offset of the first occurrence.
    pub start: u32,
    pub(super) len: u8,
    /// An 8-bit hash of the first occurrence, which distinguishes the inflections of one stem.
    pub form: u8,
    /// The number of occurrences, saturating.
    pub count: u8,
    /// The union of the flags of its occurrences.
    pub(super) flags: u8,
}

impl Token {
    /// Whether the document writes the term as a name.
    #[inline]
    pub fn capitalization(&self) -> Capitalization {
        if self.flags & CAPITALIZED != 0 {
            Capitalization::Capitalized
        } else if self.flags & LOWERCASE != 0 {
            Capitalization::Lowercase
        } else {
            Capitalization::Unknown
        }
    }
}

/// The terms and fingerprints of one document.
#[derive(Debug, Default)]
pub struct Analysis {
    /// The title followed by the body, without markup.
    pub(super) text: String,
    pub(super) title_end: u32,
    pub(super) max_term_count: usize,
    pub(super) occurrences: Vec<Occurrence>,
    /// The declared, configured or detected language.
    pub language: Language,
    /// In order of first occurrence.
    pub tokens: Vec<Token>,
    /// The number of leading `tokens` that occur in the title.
    pub title_token_count: usize,
    /// The keys of the first `MAX_NUMBERS` distinct numbers. `1,200` and `1200` have one key.
    pub numbers: Vec<u64>,
    /// The leading occurrences of numbers, with repetitions.
    pub number_facts: Vec<Fact>,
    /// The leading negations, each with the key of the term that it precedes.
    pub negation_facts: Vec<Fact>,
    pub passages: Vec<Passage>,
    /// Equal for texts that differ only in case, spacing and punctuation.
    pub fingerprint: u64,
}

impl Analysis {
    /// Returns the first occurrence of `token`, as written.
    pub fn surface_form(&self, token: &Token) -> &str {
        &self.text[token.start as usize..][..usize::from(token.len)]
    }

    pub(super) fn title(&self) -> &str {
        self.text
            .get(..self.title_end as usize)
            .unwrap_or_default()
            .trim()
    }

    pub(super) fn body(&self) -> &str {
        self.text.strip_suffix(PADDING).unwrap_or_default()[self.title_end as usize..].trim()
    }

    /// Returns the title, or the body if the title is empty.
    pub fn title_or_body(&self) -> &str {
        Some(self.title())
            .filter(|title| !title.is_empty())
            .unwrap_or_else(|| self.body())
    }

    /// The byte range of the body, in the offsets of `Token::start` and `Passage`.
    pub fn body_range(&self) -> Range<u32> {
        self.title_end..self.text.len() as u32
    }

    /// True if `passage` is in the body and has at least half of the title's terms.
    pub fn restates_title(&self, passage: &Passage) -> bool {
        let title_tokens = &self.tokens[..self.title_token_count];
        let repeated_tokens = || title_tokens.iter().filter(|token| token.count > 1);
        let is_majority = |count: usize| count >= 2 && 2 * count >= title_tokens.len();
        passage.start >= self.title_end && is_majority(repeated_tokens().count()) && {
            let occurrences = self.find_occurrence_indexes(passage.start..passage.end);
            is_majority(
                repeated_tokens()
                    .filter(|token| {
                        self.occurrences[occurrences.clone()]
                            .iter()
                            .any(|occurrence| occurrence.key == token.key)
                    })
                    .count(),
            )
        }
    }

    /// Returns the indexes of the occurrences that start in the byte `range`.
    pub(super) fn find_occurrence_indexes(&self, range: Range<u32>) -> Range<usize> {
        let [first, last] = [range.start, range.end].map(|offset| {
            self.occurrences
                .partition_point(|occurrence| occurrence.start < offset)
        });
        first..last.max(first)
    }

    /// Removes the text in the byte `ranges`, and the occurrences of the sorted `term_keys` from
    /// byte `terms_start` on. Updates the tokens, numbers and negations, not the passages.
    ///
    /// Returns false and changes nothing if fewer than two distinct terms would remain.
    pub fn remove_text(
        &mut self,
        ranges: &[Range<u32>],
        term_keys: &[u64],
        terms_start: u32,
    ) -> bool {
        let is_in_ranges = |start: u32| ranges.iter().any(|range| range.contains(&start));
        let mut retained = Vec::with_capacity(self.occurrences.len());
        let mut flags = 0;
        for occurrence in &self.occurrences {
            if is_in_ranges(occurrence.start)
                || (occurrence.start >= terms_start
                    && term_keys.binary_search(&occurrence.key).is_ok())
            {
                flags = STARTS_SEQUENCE;
            } else {
                retained.push(Occurrence {
                    flags: occurrence.flags | std::mem::take(&mut flags),
                    ..*occurrence
                });
            }
        }
        if retained
            .iter()
            .all(|occurrence| occurrence.key == retained[0].key)
        {
            return false;
        }
        self.occurrences = retained;
        self.number_facts.retain(|fact| !is_in_ranges(fact.start));
        self.negation_facts.retain(|fact| !is_in_ranges(fact.start));
        self.aggregate_occurrences();
        true
    }

    /// Derives the tokens and numbers.
    pub(super) fn aggregate_occurrences(&mut self) {
        self.tokens = count_terms(&self.occurrences, self.max_term_count);
        self.title_token_count = self
            .tokens
            .iter()
            .take_while(|token| token.start < self.title_end)
            .count();
        self.numbers = take_distinct(
            self.number_facts.iter().map(|fact| fact.key),
            self.number_facts.len().min(MAX_NUMBERS),
        );
    }
}

/// Returns the first `max_count` distinct `hashes`.
fn take_distinct(hashes: impl Iterator<Item = u64>, max_count: usize) -> Vec<u64> {
    let mut distinct = Vec::with_capacity(max_count);
    // The filter makes the linear search rare.
    let mut filter = [0u64; 32];
    for hash in hashes {
        if distinct.len() == max_count {
            break;
        }
        let (word, bit) = (&mut filter[(hash >> 6) as usize % 32], 1 << (hash % 64));
        if *word & bit == 0 || !distinct.contains(&hash) {
            *word |= bit;
            distinct.push(hash);
        }
    }
    distinct
}
