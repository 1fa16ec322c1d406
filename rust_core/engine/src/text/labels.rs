//! The words that labels show. A model stores terms, and a term's most frequent word in the whole
//! stream need not occur in a given cluster, so each document keeps some of its own words.

use super::analysis::{Analysis, Token};
use super::ngrams::{CharacterClass, classify_character};

const MAX_KEYWORD_BYTES: usize = 192;
/// A longer run of kanji or hangul is a phrase.
const MAX_RUN_CHARACTERS: usize = 10;
/// The katakana middle dot separates words, and also marks the keywords as Japanese.
const JAPANESE_SEPARATOR: char = '・';

impl Analysis {
    /// Returns the words that a label of this document would probably use, as text: first the
    /// repeated words, then the leading ones. It omits words that end within the first
    /// `headline_bytes` of `title_or_body`.
    pub fn extract_keywords(&self, headline_bytes: usize) -> Box<str> {
        let headline_end =
            self.title_or_body().as_ptr().addr() - self.text.as_ptr().addr() + headline_bytes;
        let is_japanese = self.is_japanese();
        let separator = if is_japanese { JAPANESE_SEPARATOR } else { ' ' };
        let first_index = self
            .tokens
            .partition_point(|token| token.start as usize + usize::from(token.len) <= headline_end);
        let mut keywords = String::with_capacity(MAX_KEYWORD_BYTES + 32);
        for counts in [6..=u8::MAX, 3..=5, 2..=2, 1..=1] {
            for token in self.tokens[first_index..]
                .iter()
                .filter(|token| counts.contains(&token.count))
            {
                if keywords.len() >= MAX_KEYWORD_BYTES {
                    break;
                }
                let word = self.find_whole_word(token, is_japanese);
                if word.is_ascii() || (word.chars().nth(1).is_some() && !keywords.contains(word)) {
                    keywords.push_str(word);
                    keywords.push(separator);
                }
            }
        }
        keywords.as_str().into()
    }

    /// Returns each token's key and the whole word at its first occurrence.
    pub fn iter_whole_words(&self) -> impl Iterator<Item = (u64, &str)> {
        let is_japanese = self.is_japanese();
        self.tokens
            .iter()
            .map(move |token| (token.key, self.find_whole_word(token, is_japanese)))
    }

    /// True if the text has kana, U+3040 to U+30FF.
    fn is_japanese(&self) -> bool {
        let bytes = self.text.as_bytes();
        memchr::memchr_iter(0xe3, bytes).any(|index| matches!(bytes[index + 1], 0x81..=0x83))
    }

    /// Extends an n-gram to its run where runs are words: kana delimit kanji, and spaces hangul.
    #[inline]
    fn find_whole_word(&self, token: &Token, is_japanese: bool) -> &str {
        let word = self.surface_form(token);
        let class = match word.chars().next().map(classify_character) {
            Some(class @ CharacterClass::Han) if is_japanese => class,
            Some(class @ CharacterClass::Hangul) => class,
            _ => return word,
        };
        let (before, after) = self.text.split_at(token.start as usize);
        let measure_run = |characters: &mut dyn Iterator<Item = char>| -> usize {
            characters
                .take(MAX_RUN_CHARACTERS)
                .take_while(|&c| classify_character(c) == class)
                .map(char::len_utf8)
                .sum()
        };
        &self.text[before.len() - measure_run(&mut before.chars().rev())
            ..before.len() + measure_run(&mut after.chars())]
    }
}

#[cfg(test)]
mod tests {
    use crate::text::analyzer::tests::analyze;

    #[test]
    fn keywords_start_with_repeated_words_and_omit_the_headline() {
        let analysis = analyze(
            "Clinic opens",
            "Nurses run the clinic for farmers. Farmers agree.",
            None,
        );
        assert_eq!(
            &*analysis.extract_keywords("Clinic opens".len()),
            "farmers Nurses run agree "
        );
    }

    #[test]
    fn japanese_ngrams_extend_to_whole_words() {
        let analysis = analyze("", "東京都の新幹線が運休", None);
        assert_eq!(&*analysis.extract_keywords(0), "東京都・新幹線・運休・");
        assert!(
            analyze("", "東京都・", None)
                .iter_whole_words()
                .all(|(_, word)| word == "東京都")
        );
        assert!(
            analyze("", "北京大学", None)
                .iter_whole_words()
                .all(|(_, word)| word.chars().count() <= 2)
        );
    }
}
