//! The supported languages, with their stop words and stemmers.

use std::sync::OnceLock;

use frostem::Stemmer;
use hashbrown::HashSet;

use super::folding::fold_word;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Script {
    Latin,
    Cyrillic,
    Greek,
    Arabic,
    Hebrew,
    Devanagari,
    Bengali,
    Tamil,
}

use Script::*;

/// The first language of each script is that script's default. 
#[rustfmt::skip]
const LANGUAGES: [(&str, Script); 32] = [
    ("en", Latin), ("de", Latin), ("fr", Latin), ("es", Latin), ("pt", Latin), ("it", Latin),
    ("nl", Latin), ("sv", Latin), ("da", Latin), ("no", Latin), ("fi", Latin), ("tr", Latin),
    ("hu", Latin), ("ro", Latin), ("id", Latin), ("ca", Latin), ("pl", Latin), ("cs", Latin),
    ("hr", Latin), ("vi", Latin), ("ru", Cyrillic), ("uk", Cyrillic), ("sr", Cyrillic),
    ("bg", Cyrillic), ("ar", Arabic), ("fa", Arabic), ("el", Greek), ("he", Hebrew),
    ("hi", Devanagari), ("ne", Devanagari), ("bn", Bengali), ("ta", Tamil),
];

/// Detection chooses among this many leading languages. The script identifies the others.
pub const DETECTED_LANGUAGE_COUNT: usize = 26;

/// Stop words that are missing from the library's lists.
const EXTRA_STOP_WORDS: [(&str, &str); 4] = [
    (
        "en",
        "said says say would could also might must shall cannot can't via",
    ),
    ("tr", "bir olarak olan sonra kadar göre değil ancak ise"),
    (
        "uk",
        "і у в на за не ні по а о із зі при після через між над перед або щоб вже ще буде його цього ця ці які яка яку \
        свій свої може лише тому якщо щодо",
    ),
    (
        "hr",
        "zbog posle pre koji što šta biće ovo ovaj kod prema između",
    ),
];

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Language(pub(super) u8);

pub struct LanguageRules {
    pub stop_words: HashSet<String>,
    pub stemmer: Option<Stemmer>,
}

impl Language {
    pub const ENGLISH: Self = Self(0);
    pub(super) const TURKISH: Self = Self(11);
    /// Serbian in the Latin script shares its rules with Croatian and Bosnian.
    const CROATIAN: Self = Self(18);
    const SERBIAN: Self = Self(22);

    /// Parses `de`, `pt-BR`, `deu` or `German`.
    pub fn from_name(name: &str) -> Option<Self> {
        let name = name.split(['-', '_']).next()?.trim();
        let by_code = LANGUAGES
            .iter()
            .position(|(code, _)| code.eq_ignore_ascii_case(name));
        let by_stemmer = || {
            let algorithm = Some(frostem::Algorithm::from_name(name).ok()?);
            LANGUAGES
                .iter()
                .position(|(code, _)| frostem::Algorithm::from_name(code).ok() == algorithm)
        };
        by_code.or_else(by_stemmer).map(|index| Self(index as u8))
    }

    pub fn iter_all() -> impl Iterator<Item = Self> {
        (0..LANGUAGES.len() as u8).map(Self)
    }

    /// The ISO 639-1 code.
    pub fn code(self) -> &'static str {
        LANGUAGES[usize::from(self.0)].0
    }

    pub(super) fn is_latin(self) -> bool {
        LANGUAGES[usize::from(self.0)].1 == Latin
    }

    /// Returns `self` if `word` is in its script, and otherwise the default of the word's script.
    pub fn select_for_word(self, word: &str) -> Self {
        let script = match word.chars().next().map_or(0, u32::from) {
            0x0370..=0x03ff => Greek,
            0x0400..=0x052f => Cyrillic,
            0x0590..=0x05ff => Hebrew,
            0x0600..=0x06ff => Arabic,
            0x0900..=0x097f => Devanagari,
            0x0980..=0x09ff => Bengali,
            0x0b80..=0x0bff => Tamil,
            _ => Latin,
        };
        if LANGUAGES[usize::from(self.0)].1 == script {
            return self;
        }
        if self == Self::SERBIAN && script == Latin {
            return Self::CROATIAN;
        }
        Self(
            LANGUAGES
                .iter()
                .position(|(_, candidate)| *candidate == script)
                .unwrap_or(0) as u8,
        )
    }

    pub fn rules(self) -> &'static LanguageRules {
        static RULES: [OnceLock<LanguageRules>; LANGUAGES.len()] =
            [const { OnceLock::new() }; LANGUAGES.len()];
        RULES[usize::from(self.0)].get_or_init(|| {
            let (list_code, stemmer_code) = match self.code() {
                "hr" | "sr" => ("hr", "sr"),
                "bg" => ("bg", "ru"),
                code => (code, code),
            };
            let library_words = stop_words::lookup(list_code)
                .unwrap_or_default()
                .iter()
                .copied();
            let extra_words = EXTRA_STOP_WORDS
                .iter()
                .filter(|(code, _)| *code == list_code);
            let words = library_words
                .chain(extra_words.flat_map(|(_, words)| words.split(' ')))
                .map(fold_word);
            LanguageRules {
                stop_words: words
                    .map(|word| {
                        if self == Self::SERBIAN {
                            to_serbian_cyrillic(&word)
                        } else {
                            word.into()
                        }
                    })
                    .collect(),
                stemmer: Stemmer::try_from_name(stemmer_code).ok(),
            }
        })
    }
}

/// The library has stop words for Serbian's Latin alphabet only.
fn to_serbian_cyrillic(word: &str) -> String {
    let alphabets = || {
        "abvgdđežzijklmnoprstćufhcčš"
            .chars()
            .zip("абвгдђежзијклмнопрстћуфхцчш".chars())
    };
    let word = word
        .replace("lj", "љ")
        .replace("nj", "њ")
        .replace("dž", "џ");
    word.chars()
        .map(|letter| {
            alphabets()
                .find(|pair| pair.0 == letter)
                .map_or(letter, |pair| pair.1)
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn list_codes_locales_and_names_are_parsed() {
        assert_eq!(
            [Language::TURKISH, Language::CROATIAN, Language::SERBIAN].map(Language::code),
            ["tr", "hr", "sr"]
        );
        let german = Language::from_name("de").unwrap();
        for name in ["DE", "de-AT", "de_CH", "deu", "German"] {
            assert_eq!(Language::from_name(name), Some(german), "{name}");
        }
        assert_eq!(Language::from_name("xx"), None);
    }

    #[test]
    fn word_in_another_script_uses_the_default_language_of_that_script() {
        let [russian, ukrainian] = ["ru", "uk"].map(|code| Language::from_name(code).unwrap());
        assert_eq!(Language::ENGLISH.select_for_word("мост"), russian);
        assert_eq!(ukrainian.select_for_word("міст"), ukrainian);
        assert_eq!(ukrainian.select_for_word("bridge"), Language::ENGLISH);
    }
}
