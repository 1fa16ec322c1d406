//! Numbers and negations: content that changes a statement and is not a term.

use std::sync::LazyLock;

use hashbrown::HashSet;

use super::analysis::{Occurrence, STARTS_SEQUENCE};
use super::folding::fold_word;
use super::hashing::hash_pair;

/// A document's later chunks with digits are ignored.
pub(super) const MAX_NUMBER_MARKERS: usize = 48;
pub const MAX_NEGATIONS: usize = 8;
const MAX_NEGATION_BYTES: usize = 16;
/// The code point of zero: ASCII, Arabic, Persian, Devanagari, Bengali, Thai and full-width.
const ZERO_CODE_POINTS: [u32; 7] = [0x30, 0x660, 0x6f0, 0x966, 0x9e6, 0xe50, 0xff10];
/// One list serves all languages, because a word from another language is harmless here.
const NEGATION_WORDS: &str = "not no never cannot neither nor none without nicht kein keine keinen keiner keinem nie niemals \
    ohne ne pas jamais aucun aucune sans non nunca ningún ninguna sin não nem sem mai senza niet geen nooit zonder inte ej \
    ingen aldrig utan ikke ikkje aldri uden uten ei eivät değil değildir yok nu fără tidak tak bukan belum bez nikdy není \
    nejsou nebyl nebude nije nisu neće không chưa chẳng не нет ни без ні немає није нису неће няма δεν μην όχι لا لم لن ليس \
    غير نه نیست نشد نبود ندارد לא אין नहीं छैन না নয় இல்லை 안 못";

/// A number or a negation.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Fact {
    pub key: u64,
    /// The byte offset of the nearest term in its sentence.
    pub start: u32,
}

/// The location of a chunk that has a digit or a negation.
#[derive(Debug, Clone, Copy)]
pub(super) struct Marker {
    pub start: u32,
    pub end: u32,
    /// The number of occurrences before the chunk.
    pub occurrence_index: u32,
    /// Whether one of those is in the same sentence.
    pub follows_term: bool,
}

impl Marker {
    /// Returns the next occurrence, or the previous one at the end of a sentence.
    fn find_anchor<'a>(&self, occurrences: &'a [Occurrence]) -> Option<&'a Occurrence> {
        let (before, after) = occurrences.split_at(self.occurrence_index as usize);
        after
            .first()
            .filter(|next| !self.follows_term || next.flags & STARTS_SEQUENCE == 0)
            .or(before.last())
    }
}

pub(super) fn is_negation(chunk: &str) -> bool {
    static WORDS: LazyLock<HashSet<String>> = LazyLock::new(|| {
        NEGATION_WORDS
            .split(' ')
            .map(|word| fold_word(word).into())
            .collect()
    });
    if chunk.len() > MAX_NEGATION_BYTES {
        return false;
    }
    let word =
        fold_word(chunk.trim_matches(|c: char| {
            matches!(c, '«' | '»' | '.' | '\u{a0}' | '\u{2010}'..='\u{2026}')
        }));
    word.ends_with("n't") || WORDS.contains(word.as_str())
}

pub(super) fn extract_negations(markers: &[Marker], occurrences: &[Occurrence]) -> Vec<Fact> {
    let anchors = markers
        .iter()
        .filter_map(|marker| marker.find_anchor(occurrences));
    anchors
        .map(|anchor| Fact {
            key: anchor.key,
            start: anchor.start,
        })
        .collect()
}

#[inline]
pub(super) fn parse_digit(character: char) -> Option<u64> {
    if character.is_ascii() {
        return character.to_digit(10).map(u64::from);
    }
    ZERO_CODE_POINTS
        .iter()
        .map(|zero| u32::from(character).wrapping_sub(*zero))
        .find(|&value| value < 10)
        .map(u64::from)
}

/// Parses the numbers that start in the marked chunks. Digits after a Latin letter, as in `F-35`,
/// belong to a term.
pub(super) fn extract_numbers(
    text: &str,
    markers: &[Marker],
    occurrences: &[Occurrence],
) -> Vec<Fact> {
    let mut facts = Vec::with_capacity(markers.len());
    let mut offset = 0;
    for marker in markers {
        let Some(anchor) = marker.find_anchor(occurrences) else {
            continue;
        };
        offset = offset.max(marker.start as usize);
        while let Some(start) = text
            .get(offset..marker.end as usize)
            .and_then(|rest| rest.find(|c| parse_digit(c).is_some()))
        {
            let (before, number) = text.split_at(offset + start);
            let (key, remainder) = parse_number(number);
            offset = text.len() - remainder.len();
            if !before
                .strip_suffix('-')
                .unwrap_or(before)
                .ends_with(|c: char| c.is_ascii_alphabetic())
            {
                facts.push(Fact {
                    key,
                    start: anchor.start,
                });
            }
        }
    }
    facts
}

/// Returns the value and count of the leading digits, and the text after them.
fn parse_digits(text: &str) -> (u64, u64, &str) {
    let (mut value, mut digit_count, mut characters) = (0u64, 0, text.chars());
    loop {
        let remainder = characters.as_str();
        let Some(digit) = characters.next().and_then(parse_digit) else {
            return (value, digit_count, remainder);
        };
        value = value.wrapping_mul(10).wrapping_add(digit);
        digit_count += 1;
    }
}

/// Returns the key of the leading number, and the text after it. Locales disagree on the roles of
/// the point and the comma, so either one separates thousands before exactly three digits.
fn parse_number(text: &str) -> (u64, &str) {
    let (mut integer, leading_digit_count, mut remainder) = parse_digits(text);
    let (mut fraction, mut fraction_digit_count) = (0, 0);
    while let Some(separator @ (',' | '.' | ' ' | '\u{a0}' | '\u{202f}' | '\u{66b}' | '\u{66c}')) =
        remainder.chars().next()
    {
        let (value, digit_count, after) = parse_digits(&remainder[separator.len_utf8()..]);
        if digit_count == 3 && leading_digit_count <= 3 && integer > 0 {
            (integer, remainder) = (integer.wrapping_mul(1_000).wrapping_add(value), after);
            continue;
        }
        if digit_count > 0 && matches!(separator, ',' | '.' | '\u{66b}') {
            (fraction, fraction_digit_count, remainder) = (value, digit_count, after);
        }
        break;
    }
    while fraction_digit_count > 0 && fraction.is_multiple_of(10) {
        (fraction, fraction_digit_count) = (fraction / 10, fraction_digit_count - 1);
    }
    (
        hash_pair(integer, fraction << 8 ^ fraction_digit_count),
        remainder,
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn notations_of_one_value_have_one_key() {
        let groups = [
            &[
                "1200",
                "1,200",
                "1.200",
                "1 200",
                "1\u{202f}200",
                "۱۲۰۰",
                "１２００",
                "1,200.00",
            ][..],
            &["41.2", "41,2", "41.20"],
            &["41.02"],
            &["412"],
            &["0.125", "0,125"],
            &["125"],
            &["1,250,000", "1250000"],
        ];
        for (index, group) in groups.iter().enumerate() {
            for number in *group {
                let matches: Vec<usize> = (0..groups.len())
                    .filter(|&other| parse_number(groups[other][0]) == parse_number(number))
                    .collect();
                assert_eq!(matches, [index], "{number}");
            }
        }
    }

    #[test]
    fn list_separator_ends_a_number() {
        assert_eq!(parse_number("4, 11").1, ", 11");
        assert_eq!(parse_number("2024 100 days").1, " 100 days");
    }

    #[test]
    fn negations_are_recognized_in_any_case_and_quotation() {
        assert!(
            ["NOT", "isn’t", "“Never", "nicht", "не"]
                .into_iter()
                .all(is_negation)
        );
        assert!(!["note", "non-stop", "knot"].into_iter().any(is_negation));
    }
}
