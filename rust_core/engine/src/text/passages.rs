//! Sentence hashes, which identify duplicates and boilerplate.

use super::analysis::Occurrence;
use super::facts::Fact;
use super::hashing::hash_pair;

const MIN_PASSAGE_WORDS: usize = 3;
/// A long sentence is split at content-defined boundaries, at least this many words apart.
const MIN_SPLIT_WORDS: usize = 8;
/// The length of the two extra passages at the start and the end of a text.
const EDGE_PASSAGE_WORDS: usize = 5;
const MAX_SENTENCE_PASSAGES: usize = 64;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Passage {
    pub hash: u64,
    /// The byte range of its words.
    pub start: u32,
    pub end: u32,
    pub word_count: u32,
    /// False for the passages that overlap the sentences: the two ends, and the statement.
    pub is_sentence: bool,
}

impl Passage {
    fn new(occurrences: &[Occurrence], is_sentence: bool) -> Self {
        let last = occurrences[occurrences.len() - 1];
        let combined_key = occurrences.iter().fold(0u64, |hash, occurrence| {
            hash.rotate_left(7) ^ occurrence.key
        });
        Self {
            hash: hash_pair(combined_key, 1),
            start: occurrences[0].start,
            end: last.start + u32::from(last.len),
            word_count: occurrences.len() as u32,
            is_sentence,
        }
    }
}

/// Returns the `first` passage with its `facts` hashed in. Versions of an article that differ in
/// these have all their other passages in common.
pub(super) fn create_statement_passage<'a>(
    first: &Passage,
    facts: impl Iterator<Item = &'a Fact>,
) -> Passage {
    let hash = facts
        .filter(|fact| fact.start < first.end)
        .fold(hash_pair(first.hash, 3), |hash, fact| {
            hash_pair(hash, fact.key)
        });
    Passage {
        hash,
        word_count: 0,
        is_sentence: false,
        ..*first
    }
}

/// `sentence_ends` holds the index in `occurrences` at which each sentence ends.
pub(super) fn extract_passages(occurrences: &[Occurrence], sentence_ends: &[u32]) -> Vec<Passage> {
    let mut passages = Vec::with_capacity(sentence_ends.len().min(MAX_SENTENCE_PASSAGES) + 3);
    let mut start = 0;
    for &end in sentence_ends {
        let mut sentence = &occurrences[start..end as usize];
        start = end as usize;
        while sentence.len() >= MIN_PASSAGE_WORDS {
            let (prefix, remainder) = sentence.split_at(find_split_index(sentence));
            passages.push(Passage::new(prefix, true));
            sentence = remainder;
        }
    }
    if passages.len() > MAX_SENTENCE_PASSAGES {
        // Boilerplate occurs at the start or the end, so the middle is dropped.
        passages.drain(MAX_SENTENCE_PASSAGES / 2..passages.len() - MAX_SENTENCE_PASSAGES / 2);
    }
    // Boilerplate may follow the text with no terminator. Also, one edit can change every sentence
    // hash of a short text, but rarely both of these.
    if occurrences.len() >= EDGE_PASSAGE_WORDS + MIN_PASSAGE_WORDS {
        passages.extend([
            Passage::new(&occurrences[..EDGE_PASSAGE_WORDS], false),
            Passage::new(
                &occurrences[occurrences.len() - EDGE_PASSAGE_WORDS..],
                false,
            ),
        ]);
    }
    passages
}

fn find_split_index(sentence: &[Occurrence]) -> usize {
    if sentence.len() <= 4 * MIN_SPLIT_WORDS {
        return sentence.len();
    }
    (MIN_SPLIT_WORDS..sentence.len())
        .find(|&index| sentence[index].key.is_multiple_of(8))
        .unwrap_or(sentence.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn create_occurrences(keys: impl IntoIterator<Item = u64>) -> Vec<Occurrence> {
        (0..)
            .zip(keys)
            .map(|(start, key)| Occurrence {
                key,
                start,
                len: 1,
                ..Occurrence::default()
            })
            .collect()
    }

    #[test]
    fn sentence_hash_depends_on_word_order_and_not_on_offset() {
        let passages = extract_passages(
            &create_occurrences([1, 2, 3, 9, 1, 2, 3, 3, 2, 1]),
            &[3, 4, 7, 10],
        );
        assert_eq!(
            passages
                .iter()
                .map(|passage| passage.start)
                .collect::<Vec<_>>(),
            [0, 4, 7, 0, 5]
        );
        assert_eq!(passages[0].hash, passages[1].hash);
        assert_ne!(passages[0].hash, passages[2].hash);
    }

    #[test]
    fn unpunctuated_text_resynchronizes_after_an_insertion() {
        let original = extract_passages(&create_occurrences(1..100), &[99]);
        let edited = extract_passages(
            &create_occurrences([501, 502].into_iter().chain(1..100)),
            &[101],
        );
        let is_shared = |passage: &&Passage| edited.iter().any(|other| other.hash == passage.hash);
        assert!(original.iter().filter(is_shared).count() >= original.len() - 3);
    }

    #[test]
    fn long_text_keeps_both_ends() {
        let sentence_ends: Vec<u32> = (1..=100).map(|index| 3 * index).collect();
        let passages = extract_passages(&create_occurrences(0..300), &sentence_ends);
        assert_eq!(passages.len(), MAX_SENTENCE_PASSAGES + 2);
        assert_eq!(
            (passages[0].start, passages[MAX_SENTENCE_PASSAGES - 1].end),
            (0, 300)
        );
    }
}
