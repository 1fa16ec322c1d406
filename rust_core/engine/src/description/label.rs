//! Composes a label of phrases. A top term grows into the name or the recurring phrase around it.

use std::cmp::Reverse;
use std::ops::RangeInclusive;

use super::headline::{Candidate, KeyWeights};
use crate::ids::TermKey;
use crate::text::Word;

const MAX_PHRASES: usize = 3;
const MAX_PHRASE_WORDS: usize = 5;

/// An occurrence of a term: a candidate, and an index in its words.
type Occurrence<'a> = (&'a Candidate<'a>, usize);

/// None if the headlines and leads have no usable phrase, as in a script without spaces.
pub fn compose_label(
    candidates: &[Candidate],
    headline: &Candidate,
    weights: &KeyWeights,
) -> Option<String> {
    let is_spaced =
        |candidate: &Candidate| candidate.words.iter().any(|word| word.follows_previous);
    if !candidates.first().is_some_and(is_spaced) {
        return None;
    }
    let (mut phrases, mut used_keys) = (Vec::new(), Vec::<TermKey>::new());
    let mut occurrences = Vec::new();
    // The terms of a quarter of the headlines come first: the rest of a text is often incidental.
    for min_title_count in [candidates.len().div_ceil(4), 0] {
        for &(key, _) in weights {
            if phrases.len() == MAX_PHRASES || used_keys.contains(&key) {
                continue;
            }
            occurrences.clear();
            occurrences.extend(candidates.iter().flat_map(|candidate| {
                let indices = 0..candidate.words.len();
                indices
                    .filter(move |&index| candidate.words[index].key == key)
                    .map(move |index| (candidate, index))
            }));
            let in_titles =
                (occurrences.iter()).filter(|(each, index)| each.words[*index].is_in_title);
            if in_titles.count() < min_title_count {
                continue;
            }
            let Some((candidate, indices)) = find_phrase(&occurrences, &used_keys) else {
                continue;
            };
            let words = &candidate.words[indices];
            used_keys.extend(words.iter().map(|word| word.key));
            let phrase = candidate
                .analysis
                .get_phrase(&words[0], &words[words.len() - 1]);
            let phrase = (["'s", "’s"].iter())
                .find_map(|suffix| phrase.strip_suffix(suffix))
                .unwrap_or(phrase);
            if phrase.chars().nth(1).is_some() {
                phrases.push((phrase, words));
            }
        }
    }
    (!phrases.is_empty()).then(|| join_phrases(&phrases, headline))
}

/// Orders the phrases as `headline` has them, and omits the comma between neighbors.
fn join_phrases(phrases: &[(&str, &[Word])], headline: &Candidate) -> String {
    let find_start = |words: &[Word]| {
        headline.words.windows(words.len()).position(|window| {
            (window.iter().zip(words)).all(|(left, right)| left.key == right.key)
        })
    };
    let mut ordered: Vec<_> = (phrases.iter())
        .map(|&(text, words)| (find_start(words), words.len(), text))
        .collect();
    ordered.sort_by_key(|&(start, ..)| start.unwrap_or(usize::MAX));
    let (mut label, mut previous_end) = (String::new(), None);
    for (start, word_count, text) in ordered {
        let is_neighbor = start == previous_end
            && start.is_some_and(|index| headline.words[index].follows_previous);
        if !label.is_empty() {
            label += if is_neighbor { " " } else { ", " };
        }
        label += text;
        previous_end = start.map(|index| index + word_count);
    }
    label
}

/// Extends each occurrence, and returns the most frequent result, preferably not in title case.
fn find_phrase<'a>(
    occurrences: &[Occurrence<'a>],
    used_keys: &[TermKey],
) -> Option<(&'a Candidate<'a>, RangeInclusive<usize>)> {
    let occurrences = &occurrences[..occurrences.len().min(16)];
    let phrases: Vec<_> = (occurrences.iter())
        .map(|&occurrence| {
            (
                occurrence.0,
                extend_word(occurrence, occurrences, used_keys),
            )
        })
        .collect();
    let list_keys = |(candidate, indices): &(&'a Candidate<'a>, RangeInclusive<usize>)| {
        candidate.words[indices.clone()].iter().map(|word| word.key)
    };
    let best = phrases.iter().min_by_key(|&phrase| {
        let (candidate, indices) = phrase;
        let equal_phrases = (phrases.iter()).filter(|other| list_keys(other).eq(list_keys(phrase)));
        let word_count = indices.clone().count();
        (
            Reverse(equal_phrases.count() * word_count.min(2)),
            Reverse(word_count),
            has_title_case(candidate, &candidate.words[*indices.start()]),
            *indices.start() == 0,
        )
    });
    best.cloned()
}

fn extend_word(
    (candidate, index): Occurrence,
    occurrences: &[Occurrence],
    used_keys: &[TermKey],
) -> RangeInclusive<usize> {
    let (word, mut offsets) = (&candidate.words[index], [0, 0]);
    let is_name = is_capitalized(candidate, word) && !has_title_case(candidate, word);
    for (side, step) in [(1, 1), (0, -1)] {
        while offsets[1] - offsets[0] + 1 < MAX_PHRASE_WORDS as isize
            && let offset = offsets[side] + step
            && let Some(neighbor) = get_neighbor((candidate, index), offset)
            && !used_keys.contains(&neighbor.key)
            && neighbor.key != word.key
        {
            let has_neighbor = |&&other: &&Occurrence| {
                get_neighbor(other, offset).is_some_and(|each| each.key == neighbor.key)
            };
            let count = occurrences.iter().filter(has_neighbor).count();
            let previous = &candidate.words[index.strict_add_signed(offsets[side])];
            let boundary = neighbor.range.start.max(previous.range.start);
            let is_hyphenated = candidate.analysis.has_hyphen_before(boundary);
            let is_recurring = count >= 2 && 2 * count >= occurrences.len();
            let continues_name = is_name
                && is_capitalized(candidate, previous)
                && is_capitalized(candidate, neighbor);
            if !(is_recurring || is_hyphenated || continues_name) {
                break;
            }
            offsets[side] = offset;
        }
    }
    index.strict_add_signed(offsets[0])..=index.strict_add_signed(offsets[1])
}

/// The word at `offset` from an occurrence, if no punctuation or stop word lies between them.
fn get_neighbor<'a>((candidate, index): Occurrence<'a>, offset: isize) -> Option<&'a Word> {
    let other_index = index.checked_add_signed(offset)?;
    let joined = (candidate.words).get(index.min(other_index) + 1..=index.max(other_index))?;
    let is_joined = joined.iter().all(|word| word.follows_previous);
    is_joined.then(|| &candidate.words[other_index])
}

fn is_capitalized(candidate: &Candidate, word: &Word) -> bool {
    let text = candidate.analysis.get_phrase(word, word);
    text.starts_with(char::is_uppercase)
}

/// Whether `word` is in a headline that capitalizes most words, and so does not mark names.
fn has_title_case(candidate: &Candidate, word: &Word) -> bool {
    let title = || candidate.words.iter().take_while(|word| word.is_in_title);
    word.is_in_title
        && 5 * title()
            .filter(|word| is_capitalized(candidate, word))
            .count()
            >= 4 * title().count()
}
