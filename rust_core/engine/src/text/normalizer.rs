//! Splits a chunk into words and normalizes each word to a term.

use compact_str::CompactString;
use hashbrown::{HashMap, HashSet};
use unicode_segmentation::UnicodeSegmentation;
use xxhash_rust::xxh3::xxh3_64;

use super::analysis::Occurrence;
use super::capitalization::get_non_ascii_case;
use super::folding::{fold_word, unify_letter};
use super::language::Language;
use super::settings::TextSettings;
use super::token_cache::TokenCache;
use super::{garbled, turkish};
use crate::error::{Error, Result};

/// Longer sequences of letters are encoded data.
const MAX_WORD_BYTES: usize = 120;
/// Digits with one of these suffixes are a number: `21st`, `1990s`, `5bn`.
const NUMBER_SUFFIXES: [&str; 11] = ["st", "nd", "rd", "th", "s", "k", "m", "bn", "am", "pm", "p"];
/// Languages that are tokenized as character n-grams, with no stemmer or stop words.
const NGRAM_LANGUAGE_CODES: [&str; 7] = ["zh", "ja", "ko", "th", "lo", "km", "my"];

/// Compiled `TextSettings`, shared by all threads.
#[derive(Debug, Default)]
pub struct TermNormalizer {
    pub(super) language: Option<Language>,
    /// The results of these settings, by chunk hash.
    pub(super) cache: TokenCache,
    stop_words: HashSet<CompactString>,
    synonyms: HashMap<CompactString, CompactString>,
}

impl TermNormalizer {
    /// Fails if `settings.lang` is not a supported language.
    pub fn new(settings: &TextSettings) -> Result<Self> {
        let language = settings.lang.as_deref().and_then(Language::from_name);
        if let (Some(name), None) = (&settings.lang, language)
            && !NGRAM_LANGUAGE_CODES
                .iter()
                .any(|code| name.split(['-', '_']).next() == Some(code))
        {
            let codes = Language::iter_all()
                .map(Language::code)
                .chain(NGRAM_LANGUAGE_CODES)
                .collect::<Vec<_>>()
                .join(", ");
            return Err(Error::UnknownLanguage {
                name: name.clone(),
                codes,
            });
        }
        // A configured word also matches its inflections, so its stem is inserted with it.
        let list_forms = |word: &str| {
            let folded = fold_word(word);
            [
                stem_word(
                    &folded,
                    language
                        .unwrap_or(Language::ENGLISH)
                        .select_for_word(&folded),
                ),
                folded,
            ]
        };
        Ok(Self {
            language,
            cache: TokenCache::default(),
            stop_words: settings
                .stop_words
                .iter()
                .flat_map(|word| list_forms(word))
                .collect(),
            synonyms: settings
                .synonyms
                .iter()
                .flat_map(|(word, replacement)| {
                    list_forms(word).map(|form| (form, fold_word(replacement)))
                })
                .collect(),
        })
    }

    /// Appends the terms of `text`, which starts at byte `offset` of its document.
    pub(super) fn append_terms(
        &self,
        text: &str,
        offset: usize,
        language: Language,
        occurrences: &mut Vec<Occurrence>,
    ) {
        let mut append_word = |start: usize, end: usize| {
            if let Some((key, form)) = self.normalize_word(&text[start..end], language) {
                occurrences.push(Occurrence {
                    key,
                    start: (offset + start) as u32,
                    len: (end - start) as u8,
                    form,
                    flags: get_non_ascii_case(&text[start..end]),
                });
            }
        };
        if text.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
            return append_word(0, text.len());
        }
        if !text.is_ascii() && garbled::is_garbled(text) {
            return garbled::find_intact_words(text)
                .into_iter()
                .for_each(|word| append_word(word.start, word.end));
        }
        let mut segments = text.unicode_word_indices().peekable();
        while let Some((start, segment)) = segments.next() {
            let end = start + segment.len();
            let is_model_number = |&(number_start, number): &(usize, &str)| {
                matches!(&text[end..number_start], "-" | "\u{2010}" | "\u{2011}")
                    && number.starts_with(char::is_numeric)
                    && segment.starts_with(char::is_alphabetic)
            };
            if let Some((number_start, number)) = segments.next_if(is_model_number) {
                append_word(start, number_start + number.len());
            } else if segment.split('.').all(|part| part.chars().count() <= 2) {
                append_word(start, end);
            } else {
                let mut part_start = start;
                for part in segment.split('.') {
                    append_word(part_start, part_start + part.len());
                    part_start += part.len() + 1;
                }
            }
        }
    }

    /// Returns the key and form of a word, or `None` for a number or a stop word.
    fn normalize_word(&self, surface_form: &str, language: Language) -> Option<(u64, u8)> {
        if surface_form.len() > MAX_WORD_BYTES {
            return None;
        }
        let folded = fold_word(surface_form);
        let language = match language.select_for_word(&folded) {
            // English is the fallback when a short text has too little evidence for detection.
            Language::ENGLISH if turkish::has_name_suffix(&folded) => Language::TURKISH,
            language => language,
        };
        let stop_words = &language.rules().stop_words;
        if stop_words.contains(folded.as_str()) {
            return None;
        }
        let word = strip_clitics(&folded, language);
        let letters = word.trim_start_matches(|c: char| !c.is_alphabetic());
        let is_number = letters.is_empty()
            || (letters.len() < word.len() && NUMBER_SUFFIXES.contains(&letters));
        let is_stop_word = word.len() < folded.len() && stop_words.contains(word);
        if is_number || is_stop_word || word.chars().nth(1).is_none() {
            return None;
        }
        let mut term = stem_word(word, language);
        if self.stop_words.contains(word) || self.stop_words.contains(&term) {
            return None;
        }
        if let Some(replacement) = self.synonyms.get(word).or_else(|| self.synonyms.get(&term)) {
            term = stem_word(replacement, language.select_for_word(replacement));
        }
        Some((xxh3_64(term.as_bytes()), xxh3_64(folded.as_bytes()) as u8))
    }
}

/// Removes a possessive, a Turkish suffix as in `bursa'da`, or an elided article as in `l'état`.
fn strip_clitics(word: &str, language: Language) -> &str {
    let stop_words = &language.rules().stop_words;
    match word.split_once('\'') {
        Some((noun, "s")) => noun,
        Some((name, _))
            if language == Language::TURKISH
                && (name.len() > 1 || name.starts_with(char::is_numeric)) =>
        {
            name
        }
        Some((article, noun)) if noun.len() > 2 && stop_words.contains(article) => noun,
        _ => word,
    }
}

/// Abbreviations and model numbers lose their punctuation and are not stemmed.
fn stem_word(word: &str, language: Language) -> CompactString {
    let is_punctuation = |c: char| matches!(c, '.' | '-' | '\u{2010}');
    if word.contains(is_punctuation) {
        return word.chars().filter(|&c| !is_punctuation(c)).collect();
    }
    match language
        .rules()
        .stemmer
        .filter(|_| !word.bytes().any(|byte| byte.is_ascii_digit()))
    {
        None => word.into(),
        Some(stemmer) if language == Language::TURKISH => stemmer
            .stem(&turkish::restore_dotless_i(word))
            .chars()
            .map(unify_letter)
            .collect(),
        Some(stemmer) if language.is_latin() => stemmer.stem(word).into(),
        // The Persian stemmer outputs the Persian letter forms.
        Some(stemmer) => stemmer.stem(word).chars().map(unify_letter).collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn get_key(settings: &TextSettings, word: &str, lang: &str) -> Option<u64> {
        let normalizer = TermNormalizer::new(settings).unwrap();
        Some(
            normalizer
                .normalize_word(word, Language::from_name(lang).unwrap())?
                .0,
        )
    }

    #[test]
    fn numbers_and_stop_words_are_not_terms() {
        for word in ["2024", "21st", "5bn", "the", "It's", "x"] {
            assert_eq!(
                get_key(&TextSettings::default(), word, "en"),
                None,
                "{word}"
            );
        }
    }

    #[test]
    fn clitics_are_removed() {
        let settings = TextSettings::default();
        assert_eq!(get_key(&settings, "mayor's", "en"), Some(xxh3_64(b"mayor")));
        assert_eq!(get_key(&settings, "l'eau", "fr"), Some(xxh3_64(b"eau")));
    }

    #[test]
    fn configured_words_match_their_inflections() {
        let settings = TextSettings {
            stop_words: vec!["Report".into()],
            synonyms: [("automobile".into(), "cars".into())].into(),
            lang: None,
        };
        assert_eq!(get_key(&settings, "reporting", "en"), None);
        assert_eq!(
            get_key(&settings, "Automobiles", "en"),
            Some(xxh3_64(b"car"))
        );
    }

    #[test]
    fn unknown_language_is_an_error_that_names_it() {
        let create = |lang: &str| {
            TermNormalizer::new(&TextSettings {
                lang: Some(lang.into()),
                ..TextSettings::default()
            })
        };
        assert!(create("zh-CN").is_ok());
        assert!(create("xx").unwrap_err().to_string().contains("\"xx\""));
    }
}
