//! Tokenizes words that were decoded in the wrong charset upstream.
//!
//! Word segmentation would split such a word at each symbol, into short fragments that unrelated
//! documents share.

use std::ops::Range;

const MIN_ASCII_RUN_BYTES: usize = 4;
/// One letter is garbled into two or three characters.
const MIN_NON_ASCII_CHARACTERS: usize = 8;

/// A symbol that a single-byte charset assigns to a UTF-8 continuation byte.
fn is_continuation_symbol(character: char) -> bool {
    match character {
        '«' | '»' | '·' | '´' | '\u{ad}' => false,
        '\u{80}'..='\u{9f}' | '\u{a1}'..='\u{bf}' => !character.is_alphabetic(),
        _ => matches!(
            character,
            '€' | '‚' | '†' | '‡' | '‰' | '˜' | '™' | '‹' | '›'
        ),
    }
}

/// True if `chunk` has a replacement character, or a symbol where a word cannot have one.
pub fn is_garbled(chunk: &str) -> bool {
    let mut previous = [' '; 2];
    chunk.chars().chain([' ']).any(|current| {
        let [letter, symbol] = previous;
        previous = [symbol, current];
        let is_suspect =
            is_continuation_symbol(symbol) && !letter.is_ascii() && letter.is_alphabetic();
        symbol == char::REPLACEMENT_CHARACTER
            || (is_suspect && (letter.is_uppercase() || current != ' '))
    })
}

/// Returns the byte ranges that are long enough to be specific: the intact runs of ASCII letters,
/// or the whole chunk if it has no such letter.
pub fn find_intact_words(chunk: &str) -> Vec<Range<usize>> {
    if !chunk.bytes().any(|byte| byte.is_ascii_alphabetic()) {
        let character_count = chunk
            .chars()
            .filter(|&c| c != char::REPLACEMENT_CHARACTER)
            .count();
        return (character_count >= MIN_NON_ASCII_CHARACTERS)
            .then_some(0..chunk.len())
            .into_iter()
            .collect();
    }
    let mut start = 0;
    let runs = chunk
        .as_bytes()
        .split(|byte| !byte.is_ascii_alphabetic())
        .map(|run| {
            let range = start..start + run.len();
            start = range.end + 1;
            range
        });
    runs.filter(|range| range.len() >= MIN_ASCII_RUN_BYTES)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn correct_words_are_not_garbled() {
        for chunk in [
            "été",
            "Nestlé®",
            "l’État",
            "«É»",
            "café’s",
            "20°C",
            "m²",
            "col·legi",
            "£5",
            "¿Qué",
        ] {
            assert!(!is_garbled(chunk), "{chunk}");
        }
    }

    #[test]
    fn only_long_fragments_of_garbled_words_remain() {
        for (chunk, expected) in [
            ("Ã©tÃ©", &[][..]),
            ("fÃ¼r", &[]),
            ("Mayorâ€™s", &["Mayor"]),
            ("Lâ€™Ã©glise", &["glise"]),
            ("d\u{fffd}j\u{fffd}", &[]),
            ("Ð½Ð°", &[]),
            ("Ð¼Ð¾Ñ\u{81}Ñ‚", &["Ð¼Ð¾Ñ\u{81}Ñ‚"]),
        ] {
            assert!(is_garbled(chunk), "{chunk}");
            let actual: Vec<&str> = find_intact_words(chunk)
                .into_iter()
                .map(|range| &chunk[range])
                .collect();
            assert_eq!(actual, expected);
        }
    }
}
