//! Reduces a document about several events, such as a live blog, to the first of them. Otherwise
//! the articles on each event would all join its cluster.

use std::ops::Range;

use super::analysis::{Analysis, STARTS_SEQUENCE};
use super::capitalization::Capitalization;

/// A bit for each sentence of the body.
type SentenceSet = u32;

/// In a longer text, common words connect all sentences.
const MAX_OCCURRENCES: usize = 150;
const MIN_SENTENCES: usize = 4;
/// A subject has several sentences and this many recurring terms of its own, one of them a name.
const MIN_SUBJECT_TERMS: usize = 4;
/// Sentences with this many terms in common have one subject.
const MIN_LINK_TERMS: usize = 2;

/// A term that occurs more than once in the document.
struct RecurringTerm {
    key: u64,
    is_name: bool,
    is_in_title: bool,
    sentences: SentenceSet,
}

impl RecurringTerm {
    fn is_exclusive_to(&self, sentences: SentenceSet) -> bool {
        self.sentences != 0 && self.sentences & !sentences == 0
    }
}

impl Analysis {
    /// If the sentences form several groups with separate vocabularies, removes all groups but the
    /// first, and their terms from the title.
    pub(super) fn remove_secondary_subjects(&mut self) {
        let recurring_tokens = || self.tokens.iter().filter(|token| token.count > 1);
        let sentence_count = self
            .passages
            .iter()
            .filter(|passage| passage.is_sentence && passage.start >= self.title_end)
            .count();
        if sentence_count < MIN_SENTENCES
            || self.occurrences.len() > MAX_OCCURRENCES
            || recurring_tokens().count() < 2 * MIN_SUBJECT_TERMS
        {
            return;
        }
        let mut terms: Vec<RecurringTerm> = recurring_tokens()
            .map(|token| RecurringTerm {
                key: token.key,
                is_name: token.capitalization() == Capitalization::Capitalized,
                is_in_title: token.start < self.title_end,
                sentences: 0,
            })
            .collect();
        let body = &self.occurrences[self.find_occurrence_indexes(self.body_range())];
        let mut sentence_ranges: Vec<Range<u32>> = Vec::new();
        for (index, sentence) in body
            .chunk_by(|_, next| next.flags & STARTS_SEQUENCE == 0)
            .enumerate()
        {
            let Some(bit) = SentenceSet::checked_shl(1, index as u32) else {
                return;
            };
            sentence_ranges.push(sentence[0].start..sentence[sentence.len() - 1].start + 1);
            for term in terms
                .iter_mut()
                .filter(|term| sentence.iter().any(|occurrence| occurrence.key == term.key))
            {
                term.sentences |= bit;
            }
        }
        let Some(secondary) = find_secondary_sentences(&terms, sentence_ranges.len()) else {
            return;
        };
        let ranges: Vec<Range<u32>> = (0..)
            .zip(sentence_ranges)
            .filter(|(index, _)| secondary >> index & 1 == 1)
            .map(|(_, range)| range)
            .collect();
        let mut keys: Vec<u64> = terms
            .iter()
            .filter(|term| term.is_exclusive_to(secondary))
            .map(|term| term.key)
            .collect();
        keys.sort_unstable();
        self.remove_text_and_passages(&ranges, &keys);
    }
}

/// Returns the sentences of every subject but the first, if there are several separate ones.
fn find_secondary_sentences(terms: &[RecurringTerm], sentence_count: usize) -> Option<SentenceSet> {
    let count_common_terms = |left: SentenceSet, right: SentenceSet| {
        terms
            .iter()
            .filter(|term| term.sentences & left != 0 && term.sentences & right != 0)
            .count()
    };
    let mut groups: Vec<SentenceSet> = Vec::new();
    for index in 0..sentence_count {
        let mut group = 1 << index;
        while let Some(linked) = groups
            .iter()
            .position(|&other| count_common_terms(group, other) >= MIN_LINK_TERMS)
        {
            group |= groups.swap_remove(linked);
        }
        groups.push(group);
    }
    groups.retain(|&group| {
        let own_terms = || terms.iter().filter(|term| term.is_exclusive_to(group));
        group.count_ones() > 1
            && own_terms().count() >= MIN_SUBJECT_TERMS
            && own_terms().any(|term| term.is_name)
    });
    // The parts of one article share some term, and its title may name only one of them.
    let is_in_title = |group: SentenceSet| {
        terms
            .iter()
            .any(|term| term.is_name && term.is_in_title && term.sentences & group != 0)
    };
    let are_separate = groups.iter().all(|&group| {
        count_common_terms(group, !group) == 0 && is_in_title(group) == is_in_title(groups[0])
    });
    let all_subjects = groups.iter().fold(0, |all, group| all | group);
    let secondary = all_subjects & !groups.iter().min_by_key(|group| group.trailing_zeros())?;
    let covers_body = 3 * all_subjects.count_ones() as usize >= 2 * sentence_count;
    (secondary != 0 && are_separate && covers_body).then_some(secondary)
}

#[cfg(test)]
mod tests {
    //! The sample texts are model-written.

    use crate::text::analyzer::tests::{analyze, list_words};

    const FERRY: [&str; 2] = [
        "The ferry to Holmsund ran aground in fog.",
        "Tugs reached the Holmsund ferry, still aground in fog.",
    ];
    const MINE: [&str; 2] = [
        "Copper miners in Tarvik began a strike.",
        "The strike by Tarvik copper miners halted exports.",
    ];

    fn get_remaining_words(title: &str, sentences: &[&str]) -> String {
        let mut analysis = analyze(title, &sentences.join(" "), None);
        analysis.remove_off_topic_text();
        list_words(&analysis).join(" ")
    }

    #[test]
    fn interleaved_subjects_reduce_to_the_first() {
        let sentences = [FERRY[0], MINE[0], FERRY[1], MINE[1]];
        assert_eq!(
            get_remaining_words("Ferry aground, miners on strike", &sentences),
            get_remaining_words("Ferry aground", &FERRY)
        );
        assert_eq!(
            get_remaining_words("", &sentences),
            get_remaining_words("", &FERRY)
        );
    }

    #[test]
    fn linked_subjects_remain() {
        let link = "The Holmsund ferry carried copper from Tarvik.";
        assert!(
            get_remaining_words("", &[FERRY[0], MINE[0], FERRY[1], MINE[1], link])
                .contains("exports")
        );
    }
}
