//! The words of a short text in order, for headlines and labels, and the lead of a document.

use std::ops::Range;

use super::analysis::Analysis;

/// A lead ends with the first sentence that reaches this length.
const MIN_LEAD_BYTES: usize = 90;
pub const MAX_LEAD_BYTES: usize = 280;
/// A shorter word before a period may be an abbreviation, if it is capitalized.
const MIN_UNABBREVIATED_CHARACTERS: usize = 5;

/// One occurrence of a term.
#[derive(Debug, Clone)]
pub struct Word {
    pub key: u64,
    pub range: Range<usize>,
    pub is_in_title: bool,
    /// Whether only a space or a hyphen separates it from the previous word.
    pub follows_previous: bool,
}

impl Analysis {
    /// Returns the occurrences of terms, in text order. Stop words have none.
    pub fn list_words(&self) -> Vec<Word> {
        let mut previous_end = 0;
        let words = self.occurrences.iter().map(|occurrence| {
            let start = occurrence.start as usize;
            let range = start..start + usize::from(occurrence.len);
            let separator = self
                .text
                .get(std::mem::replace(&mut previous_end, range.end)..start);
            Word {
                key: occurrence.key,
                range,
                is_in_title: occurrence.start < self.title_end,
                follows_previous: start > 1 && matches!(separator, Some(" " | "-")),
            }
        });
        words.collect()
    }

    /// Returns the text from the start of `first` to the end of `last`.
    pub fn get_phrase(&self, first: &Word, last: &Word) -> &str {
        &self.text[first.range.start..last.range.end]
    }

    pub fn has_hyphen_before(&self, offset: usize) -> bool {
        self.text[..offset].ends_with('-')
    }

    /// Returns the leading sentences of the body, after any repetition of the title. If no sentence
    /// ends within `MAX_LEAD_BYTES`, it returns the whole body.
    pub fn extract_lead(&self) -> &str {
        let (title, body) = (self.title(), self.body());
        let is_next_sentence = |rest: &&str| !rest.trim_start().starts_with(char::is_lowercase);
        let body = match body.strip_prefix(title).filter(is_next_sentence) {
            Some(rest) if !title.is_empty() => rest.trim_start_matches([' ', '\n', '.', ':', '-']),
            _ => body,
        };
        let limit = body.floor_char_boundary(MAX_LEAD_BYTES);
        let start = body.floor_char_boundary(MIN_LEAD_BYTES);
        let find_end = |(offset, character): (usize, char)| {
            let end = offset + character.len_utf8();
            is_sentence_end(&body[..offset], character, &body[end..]).then_some(end)
        };
        let mut later = body[start..limit].char_indices();
        let end = later.find_map(|(offset, character)| find_end((start + offset, character)));
        let earlier_end = || {
            let mut earlier = body[..start].char_indices().rev();
            (limit < body.len()).then(|| earlier.find_map(find_end))?
        };
        let end = end.or_else(|| earlier_end().filter(|&end| end > MIN_LEAD_BYTES / 2));
        &body[..end.unwrap_or(body.len())]
    }
}

#[inline]
fn is_sentence_end(before: &str, character: char, after: &str) -> bool {
    match character {
        '。' | '！' | '？' | '।' | '؟' => true,
        '.' | '!' | '?' => {
            let word = before.rsplit(char::is_whitespace).next().unwrap_or(before);
            let is_short = word.chars().count() < MIN_UNABBREVIATED_CHARACTERS;
            let is_abbreviation = word.contains('.')
                || word.chars().count() < 3
                || (is_short && word.starts_with(char::is_uppercase));
            after.starts_with(char::is_whitespace)
                && !after.trim_start().starts_with(char::is_lowercase)
                && (character != '.' || !is_abbreviation)
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use crate::text::analyzer::tests::analyze;

    #[test]
    fn lead_skips_the_title_and_ends_at_a_sentence_but_not_an_abbreviation() {
        let lead = "The harbor bridge will stay closed for the rest of the winter while engineers \
                    inspect it, said Gov. Lee of the U.S. Virgin Islands on Monday.";
        let body = format!("Bridge closes. {lead} Ferries will run instead.");
        assert_eq!(analyze("Bridge closes", &body, None).extract_lead(), lead);
        assert_eq!(analyze("Bridge closes", "", None).extract_lead(), "");
    }
}
