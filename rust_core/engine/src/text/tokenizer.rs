//! Converts chunks to term occurrences, through two levels of cache.

use std::sync::Arc;

use hashbrown::HashTable;
use xxhash_rust::xxh3::xxh3_64;

use super::analysis::{Occurrence, STARTS_SEQUENCE};
use super::capitalization::resolve_sentence;
use super::chunks;
use super::facts::{self, MAX_NEGATIONS, MAX_NUMBER_MARKERS, Marker};
use super::folding::fold_word;
use super::hashing::hash_pair;
use super::hashtags::split_camel_case;
use super::language::Language;
use super::ngrams::{self, CharacterClass};
use super::normalizer::TermNormalizer;
use super::token_cache::CacheEntry;

const MAX_CACHED_COMPOUNDS: usize = 100_000;
const MAX_COMPOUND_BYTES: usize = 200;
// The flags of a chunk. Bits 0 to 7 hold `Occurrence::form`, and bits 8 and 9 its case flags.
const IS_TERM: u16 = 1 << 10;
const HAS_DIGIT: u16 = 1 << 11;
const IS_NEGATION: u16 = 1 << 12;
/// The chunk ends with a terminator that `IS_SENTENCE_TERMINATOR` does not see, as in `end.”`.
const ENDS_SENTENCE: u16 = 1 << 13;

const IS_SENTENCE_TERMINATOR: [bool; 256] = {
    let mut table = [false; 256];
    let (terminators, mut index) = (b".!?\n\r|", 0);
    while index < terminators.len() {
        table[terminators[index] as usize] = true;
        index += 1;
    }
    table
};

/// The text has characters from which n-grams can be taken only after NFKC normalization.
pub struct NormalizationRequired;

/// The tokenizer's output for one document.
#[derive(Default)]
pub struct TokenStream {
    pub occurrences: Vec<Occurrence>,
    /// For each sentence, the index in `occurrences` at which it ends.
    pub sentence_ends: Vec<u32>,
    pub number_markers: Vec<Marker>,
    pub negation_markers: Vec<Marker>,
    pub fingerprint: u64,
}

impl TokenStream {
    fn clear(&mut self) {
        self.occurrences.clear();
        self.sentence_ends.clear();
        self.number_markers.clear();
        self.negation_markers.clear();
    }

    #[inline]
    fn end_sentence(&mut self) {
        self.sentence_ends.push(self.occurrences.len() as u32);
    }

    /// Acts on the `flags` of the chunk at `span`, which follows `occurrence_index` occurrences.
    fn apply_flags(&mut self, flags: u16, [start, end]: [usize; 2], occurrence_index: usize) {
        let occurrence_index = occurrence_index as u32;
        let follows_term = occurrence_index > self.sentence_ends.last().copied().unwrap_or(0);
        let marker = Marker {
            start: start as u32,
            end: end as u32,
            occurrence_index,
            follows_term,
        };
        if flags & HAS_DIGIT != 0 && self.number_markers.len() < MAX_NUMBER_MARKERS {
            self.number_markers.push(marker);
        }
        if flags & IS_NEGATION != 0 && self.negation_markers.len() < MAX_NEGATIONS {
            // Some negations are terms. The anchor is the term after them.
            let occurrence_index = self.occurrences.len() as u32;
            self.negation_markers.push(Marker {
                occurrence_index,
                ..marker
            });
        }
        if flags & ENDS_SENTENCE != 0 {
            self.end_sentence();
        }
    }

    /// Sets `STARTS_SEQUENCE` and the case flags of the occurrences.
    pub fn resolve_sentences(&mut self, text: &[u8]) {
        let mut start = 0;
        for &end in &self.sentence_ends {
            let sentence = &mut self.occurrences[start..end as usize];
            start = end as usize;
            if let Some(first) = sentence.first_mut() {
                first.flags |= STARTS_SEQUENCE;
                resolve_sentence(text, sentence);
            }
        }
    }
}

/// A chunk that has several terms, or one term that is shorter than the chunk.
#[derive(Clone, Copy)]
struct Compound {
    hash: u64,
    fingerprint_key: u64,
    flags: u16,
    /// Its range in `Tokenizer::compound_occurrences`, with offsets relative to the chunk.
    first_index: u32,
    occurrence_count: u32,
}

pub struct Tokenizer {
    normalizer: Arc<TermNormalizer>,
    compounds: HashTable<Compound>,
    compound_occurrences: Vec<Occurrence>,
    /// Each chunk's hash and cache probe.
    probes: Vec<(u64, CacheEntry)>,
    /// The output for the last document.
    pub stream: TokenStream,
}

impl Tokenizer {
    pub fn new(normalizer: Arc<TermNormalizer>) -> Self {
        Self {
            normalizer,
            compounds: HashTable::new(),
            compound_occurrences: Vec::new(),
            probes: Vec::new(),
            stream: TokenStream::default(),
        }
    }

    /// Tokenizes the chunks at `spans` of the padded `text`.
    pub fn tokenize(
        &mut self,
        text: &str,
        spans: &[[u32; 2]],
        title_end: u32,
        language: Language,
        is_normalized: bool,
    ) -> Result<(), NormalizationRequired> {
        if self.compounds.len() > MAX_CACHED_COMPOUNDS {
            self.compounds.clear();
            self.compound_occurrences.clear();
        }
        self.stream.clear();
        self.stream.occurrences.reserve(spans.len());
        let bytes = text.as_bytes();
        let probes = self.probe_cache(bytes, spans, language);

        let (mut fingerprint, mut url_end) = (0u64, 0);
        let last_title_start = spans
            .iter()
            .take_while(|span| span[0] < title_end)
            .last()
            .map_or(0, |span| span[0] as usize);
        for (&[start, end], &(hash, entry)) in spans.iter().zip(&probes) {
            let (start, end) = (start as usize, end as usize);
            if start < url_end {
                if end >= url_end || start == last_title_start {
                    self.stream.end_sentence();
                }
                continue;
            }
            let fingerprint_key = if entry.matches(hash) {
                self.append_cached_chunk(entry, start, end)
            } else if is_url_prefix(&bytes[start..end]) {
                if bytes[start + 3] == b'.' || bytes[end..].starts_with(b"://") {
                    url_end = start
                        + bytes[start..]
                            .iter()
                            .position(u8::is_ascii_whitespace)
                            .unwrap_or(0);
                } else {
                    self.normalizer.append_terms(
                        &text[start..end],
                        start,
                        language,
                        &mut self.stream.occurrences,
                    );
                }
                0
            } else {
                self.append_uncached_chunk(&text[start..end], start, hash, language, is_normalized)?
            };
            fingerprint = fingerprint.rotate_left(5).wrapping_mul(31) ^ fingerprint_key;
            if bytes[start - 1] == b'#' {
                self.append_hashtag_words(&text[start..end], start, language);
            }
            // The terminator may follow a closing quotation mark or bracket.
            let is_terminator = |offset: usize| IS_SENTENCE_TERMINATOR[usize::from(bytes[offset])];
            if is_terminator(end) | is_terminator(end + 1) | (start == last_title_start) {
                self.stream.end_sentence();
            }
        }
        self.probes = probes;
        self.stream.end_sentence();

        self.stream.fingerprint = hash_pair(fingerprint, 2);
        Ok(())
    }

    fn probe_cache(
        &mut self,
        text: &[u8],
        spans: &[[u32; 2]],
        language: Language,
    ) -> Vec<(u64, CacheEntry)> {
        let seed = u64::from(language.0).wrapping_mul(0xa076_1d64_78bd_642f);
        let mut probes = std::mem::take(&mut self.probes);
        probes.clear();
        probes.extend(spans.iter().map(|&[start, end]| {
            (
                chunks::hash_chunk(text, start as usize, end as usize, seed),
                CacheEntry::default(),
            )
        }));
        // A separate loop lets the processor overlap the memory accesses.
        let cache = &self.normalizer.cache;
        for (hash, entry) in &mut probes {
            *entry = cache.probe(*hash);
        }
        probes
    }

    /// The whole hashtag remains a term, which matches its lowercase spelling.
    #[cold]
    fn append_hashtag_words(&mut self, hashtag: &str, start: usize, language: Language) {
        let words = split_camel_case(hashtag);
        if words.len() > 1
            && hashtag
                .chars()
                .all(|c| c.is_lowercase() || c.is_uppercase() || c.is_numeric())
        {
            for word in words {
                self.normalizer.append_terms(
                    &hashtag[word.clone()],
                    start + word.start,
                    language,
                    &mut self.stream.occurrences,
                );
            }
        }
    }

    /// Returns the chunk's key for the fingerprint.
    #[inline(always)]
    fn append_cached_chunk(&mut self, entry: CacheEntry, start: usize, end: usize) -> u64 {
        let (key, flags) = (entry.value, entry.flags());
        let occurrences = &mut self.stream.occurrences;
        let occurrence_index = occurrences.len();
        // Push followed by truncate avoids an unpredictable branch.
        occurrences.push(Occurrence {
            key,
            start: start as u32,
            len: (end - start) as u8,
            form: flags as u8,
            flags: (flags >> 8) as u8 & 3,
        });
        occurrences.truncate(occurrences.len() - usize::from(flags & IS_TERM == 0));
        if flags >= HAS_DIGIT {
            self.stream
                .apply_flags(flags, [start, end], occurrence_index);
        }
        key
    }

    /// Returns the chunk's key for the fingerprint.
    #[cold]
    fn append_uncached_chunk(
        &mut self,
        chunk: &str,
        start: usize,
        hash: u64,
        language: Language,
        is_normalized: bool,
    ) -> Result<u64, NormalizationRequired> {
        // An earlier occurrence in this document may have inserted it since the first probe.
        let entry = self.normalizer.cache.probe(hash);
        if entry.matches(hash) {
            return Ok(self.append_cached_chunk(entry, start, start + chunk.len()));
        }
        let is_space_delimited = || {
            chunk.is_ascii()
                || chunk
                    .chars()
                    .all(|c| ngrams::classify_character(c) == CharacterClass::SpaceDelimited)
        };
        if chunk.len() > MAX_COMPOUND_BYTES || !is_space_delimited() {
            self.append_script_runs(chunk, start, language, is_normalized)?;
            return Ok(xxh3_64(chunk.as_bytes()));
        }
        let cached_compound = if chunk.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
            None
        } else {
            self.compounds
                .find(hash, |compound| compound.hash == hash)
                .copied()
        };
        let compound =
            cached_compound.unwrap_or_else(|| self.build_compound(chunk, hash, language));
        let occurrences = &self.compound_occurrences[compound.first_index as usize..]
            [..compound.occurrence_count as usize];
        let occurrence_index = self.stream.occurrences.len();
        self.stream
            .occurrences
            .extend(occurrences.iter().map(|occurrence| Occurrence {
                start: occurrence.start + start as u32,
                ..*occurrence
            }));
        self.stream.apply_flags(
            compound.flags,
            [start, start + chunk.len()],
            occurrence_index,
        );
        if cached_compound.is_none() {
            self.cache_compound(compound, chunk.len());
        }
        Ok(compound.fingerprint_key)
    }

    fn build_compound(&mut self, chunk: &str, hash: u64, language: Language) -> Compound {
        let first_index = self.compound_occurrences.len();
        self.normalizer
            .append_terms(chunk, 0, language, &mut self.compound_occurrences);
        let occurrences = &self.compound_occurrences[first_index..];
        let fingerprint_key = match occurrences {
            [occurrence] => occurrence.key,
            _ => xxh3_64(fold_word(chunk).as_bytes()),
        };
        Compound {
            hash,
            fingerprint_key,
            flags: compute_flags(chunk),
            first_index: first_index as u32,
            occurrence_count: occurrences.len() as u32,
        }
    }

    /// Most chunks are exactly one term or none, and go into the shared cache. The others go into
    /// this thread's table.
    fn cache_compound(&mut self, compound: Compound, chunk_length: usize) {
        let flags = match self.compound_occurrences[compound.first_index as usize..] {
            [] => 0,
            [occurrence] if usize::from(occurrence.len) == chunk_length => {
                IS_TERM | u16::from_le_bytes([occurrence.form, occurrence.flags])
            }
            _ => {
                self.compounds
                    .insert_unique(compound.hash, compound, |compound| compound.hash);
                return;
            }
        };
        self.compound_occurrences
            .truncate(compound.first_index as usize);
        self.normalizer.cache.insert(
            compound.hash,
            CacheEntry::new(
                compound.hash,
                compound.fingerprint_key,
                flags | compound.flags,
            ),
        );
    }

    /// Tokenizes a chunk that may mix scripts with and without word delimiters.
    fn append_script_runs(
        &mut self,
        mut remainder: &str,
        mut offset: usize,
        language: Language,
        is_normalized: bool,
    ) -> Result<(), NormalizationRequired> {
        while let Some((class, run)) = ngrams::find_leading_run(remainder) {
            let occurrences = &mut self.stream.occurrences;
            let occurrence_index = occurrences.len();
            match class {
                CharacterClass::Unnormalized if !is_normalized => {
                    return Err(NormalizationRequired);
                }
                CharacterClass::SpaceDelimited => {
                    self.normalizer
                        .append_terms(run, offset, language, occurrences)
                }
                CharacterClass::SentenceTerminator => self.stream.end_sentence(),
                CharacterClass::Separator | CharacterClass::Unnormalized => {}
                _ => ngrams::append_ngrams(class, run, offset, occurrences),
            }
            let flags = match class {
                CharacterClass::SpaceDelimited => compute_flags(run),
                _ => u16::from(ngrams::has_negation(class, run)) * IS_NEGATION,
            };
            if flags != 0 {
                self.stream
                    .apply_flags(flags, [offset, offset + run.len()], occurrence_index);
            }
            offset += run.len();
            remainder = &remainder[run.len()..];
        }
        Ok(())
    }
}

fn compute_flags(chunk: &str) -> u16 {
    let has_digit = chunk.chars().any(|c| facts::parse_digit(c).is_some());
    let ends_sentence = chunk
        .trim_end_matches(['”', '’', '»', '“', '«', '\u{a0}'])
        .ends_with(['.', '…', '।', '؟', '۔']);
    u16::from(has_digit) * HAS_DIGIT
        + u16::from(facts::is_negation(chunk)) * IS_NEGATION
        + u16::from(ends_sentence) * ENDS_SENTENCE
}

/// Such a chunk is never cached, because the bytes after it determine whether it starts a URL.
fn is_url_prefix(chunk: &[u8]) -> bool {
    chunk
        .get(..4)
        .is_some_and(|prefix| prefix.eq_ignore_ascii_case(b"www."))
        || chunk.eq_ignore_ascii_case(b"http")
        || chunk.eq_ignore_ascii_case(b"https")
}
