//! Unicode normalization and case folding of single words.

use std::sync::LazyLock;

use caseless::Caseless;
use compact_str::CompactString;
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

/// Applies NFKC and case folding, removes invisible characters and optional Arabic marks, and
/// unifies letters that writers use interchangeably.
pub fn fold_word(word: &str) -> CompactString {
    if word.is_ascii() {
        let mut folded = CompactString::from(word);
        folded.make_ascii_lowercase();
        return folded;
    }
    // Most alphabetic text has precomposed letters only, which fold one at a time.
    static TABLE: LazyLock<Vec<Option<char>>> =
        LazyLock::new(|| ('\0'..'\u{530}').map(fold_standalone_character).collect());
    let fold_character = |character: char| match character {
        '\u{2019}' => Some('\''),
        _ => *TABLE.get(character as usize)?,
    };
    word.chars()
        .map(fold_character)
        .collect::<Option<_>>()
        .unwrap_or_else(|| fold_unicode(word))
}

/// Returns `None` if the result has another length, or depends on the adjacent characters.
fn fold_standalone_character(character: char) -> Option<char> {
    let folded = fold_unicode(character.encode_utf8(&mut [0; 4]));
    folded
        .parse()
        .ok()
        .filter(|_| !is_combining_mark(character))
}

fn fold_unicode(word: &str) -> CompactString {
    word.chars()
        .filter(|c| {
            !matches!(
                c,
                '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}' | '\u{640}' | '\u{64b}'..='\u{652}'
            )
        })
        .nfkc()
        .map(|c| if c == 'İ' { 'i' } else { c }).default_case_fold().map(unify_letter).collect()
}

/// `I` is the capital of both `i` and the Turkish `ı`. Persian is typed with both its own and the
/// Arabic yeh and kaf.
pub(super) fn unify_letter(character: char) -> char {
    match character {
        '\u{2019}' => '\'',
        'ı' => 'i',
        '\u{6cc}' => '\u{64a}',
        '\u{6a9}' => '\u{643}',
        '\u{6c0}' => '\u{647}',
        _ => character,
    }
}

/// Formats a surface form for a label.
pub fn to_display_form(surface_form: &str) -> String {
    if surface_form
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric())
    {
        return surface_form.to_ascii_lowercase();
    }
    let word = surface_form
        .nfkc()
        .map(|c| if c == 'İ' { 'i' } else { c })
        .collect::<String>()
        .to_lowercase()
        .replace('\u{2019}', "'");
    let word = word.strip_suffix("'s").unwrap_or(&word);
    if word.contains('.') {
        format!("{word}.")
    } else {
        word.to_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spelling_variants_fold_to_one_string() {
        for (word, expected) in [
            ("STRASSE", "strasse"),
            ("Straße", "strasse"),
            ("İZMİR", "izmir"),
            ("KAPI", "kapi"),
            ("kapı", "kapi"),
            ("کشتی", "كشتي"),
            ("cafe\u{301}", "café"),
            ("ﬁ\u{ad}nal", "final"),
            ("It’s", "it's"),
        ] {
            assert_eq!(fold_word(word), expected);
        }
    }

    proptest::proptest! {
        #[test]
        fn table_matches_the_unicode_algorithms(word in "[a-cA-C’\u{a0}-\u{52f}]{0,6}") {
            proptest::prop_assert_eq!(fold_word(&word), fold_unicode(&word));
        }
    }

    #[test]
    fn display_form_drops_a_possessive_and_completes_an_abbreviation() {
        assert_eq!(to_display_form("Mayor’s"), "mayor");
        assert_eq!(to_display_form("U.N"), "u.n.");
    }
}
