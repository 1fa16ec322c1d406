//! Turkish apostrophe suffixes and vowel harmony.

use compact_str::CompactString;

/// The inflectional morphemes that follow a name, folded.
const MORPHEMES: [&str; 34] = [
    "a", "e", "i", "u", "ü", "in", "un", "ün", "da", "de", "ta", "te", "dan", "den", "tan", "ten",
    "la", "le", "ki", "li", "lu", "lü", "lar", "ler", "dir", "dur", "dür", "tir", "tur", "tür",
    "di", "du", "ti", "tu",
];
const MAX_SUFFIX_BYTES: usize = 12;

/// True for a folded word such as `ankara'daki`: a name, an apostrophe and a Turkish suffix.
pub fn has_name_suffix(word: &str) -> bool {
    word.split_once('\'').is_some_and(|(name, suffix)| {
        // `quelqu'un` is French.
        name.len() >= 3
            && !name.ends_with("qu")
            && (1..=MAX_SUFFIX_BYTES).contains(&suffix.len())
            && is_morpheme_sequence(suffix)
    })
}

/// Each morpheme may have a buffer consonant before it.
fn is_morpheme_sequence(suffix: &str) -> bool {
    let unbuffered = suffix.strip_prefix(['y', 'n', 's']).unwrap_or(suffix);
    suffix.is_empty()
        || MORPHEMES
            .iter()
            .filter_map(|morpheme| unbuffered.strip_prefix(morpheme))
            .any(is_morpheme_sequence)
}

/// Folding maps `ı` to `i`, but the stemmer requires vowel harmony. This restores `ı` where the
/// nearest other vowel, preferably the next one, is a back vowel.
pub fn restore_dotless_i(word: &str) -> CompactString {
    let is_back_vowel = |character| match character {
        'a' | 'o' | 'u' => Some(true),
        'e' | 'ö' | 'ü' => Some(false),
        _ => None,
    };
    word.char_indices()
        .map(|(index, character)| {
            let (before, after) = word.split_at(index);
            // The suffix `ki` does not harmonize.
            let is_dotless = character == 'i'
                && !(after == "i" && (before.ends_with("dak") || before.ends_with("tak")))
                && after
                    .chars()
                    .chain(before.chars().rev())
                    .find_map(is_back_vowel)
                    == Some(true);
            if is_dotless { 'ı' } else { character }
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn suffixes_differ_from_the_apostrophes_of_other_languages() {
        assert!(
            [
                "bursa'nin",
                "izmir'deki",
                "ordu'ya",
                "abd'li",
                "kupasi'ndan"
            ]
            .into_iter()
            .all(has_name_suffix)
        );
        assert!(
            ![
                "mayor's",
                "don't",
                "we're",
                "they'll",
                "o'neil",
                "quelqu'un",
                "dell'anno",
                "qur'an"
            ]
            .into_iter()
            .any(has_name_suffix)
        );
    }

    #[test]
    fn dotless_i_follows_back_vowels() {
        for (folded, expected) in [
            ("kapisinda", "kapısında"),
            ("tarihinde", "tarihinde"),
            ("altindaki", "altındaki"),
        ] {
            assert_eq!(restore_dotless_i(folded), expected);
        }
    }
}
