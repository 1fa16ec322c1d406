//! The form in which headlines are indexed and searched.
//!
//! An entry is deleted from the index by folding its headline again, so a change here needs a new
//! archive format.

use caseless::Caseless;
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

/// Folds case, accents and compatibility forms, and replaces everything but letters, marks and
/// digits with spaces. In scripts without word delimiters, each character becomes a word, so that
/// a phrase query finds any substring.
pub fn fold_search_text(text: &str) -> String {
    let mut folded = String::with_capacity(text.len());
    if text.is_ascii() {
        text.chars().for_each(|c| push_folded(c, &mut folded));
    } else {
        // NFKD would turn a symbol such as ™ into letters that extend the word before it.
        let separated = text.chars().map(|c| match c {
            _ if c.is_alphanumeric() || is_combining_mark(c) || is_ignorable(c) => c,
            _ => ' ',
        });
        let letters = separated.nfkd().default_case_fold().nfkd();
        (letters.filter(|&c| !is_ignorable(c)).nfc()).for_each(|c| push_folded(c, &mut folded));
    }
    folded
}

fn push_folded(character: char, folded: &mut String) {
    match character {
        c if c.is_ascii_alphanumeric() => folded.push(c.to_ascii_lowercase()),
        c if c.is_ascii() => folded.push(' '),
        // Letters whose stroke or ligature has no decomposition.
        'ł' => folded.push('l'),
        'ø' => folded.push('o'),
        'đ' | 'ð' => folded.push('d'),
        'ħ' => folded.push('h'),
        'ı' => folded.push('i'),
        'æ' => folded.push_str("ae"),
        'œ' => folded.push_str("oe"),
        'ʼ' => folded.push(' '),
        c if is_written_without_spaces(c) => folded.extend([' ', c, ' ']),
        c if c.is_alphanumeric() || is_combining_mark(c) => folded.push(c),
        _ => folded.push(' '),
    }
}

/// Accents, the optional vowel points of Hebrew and Arabic, and invisible characters.
fn is_ignorable(character: char) -> bool {
    matches!(character,
        '\u{300}'..='\u{36f}' | '\u{591}'..='\u{5bd}' | '\u{5bf}' | '\u{5c1}' | '\u{5c2}' | '\u{5c7}'
        | '\u{640}' | '\u{64b}'..='\u{65f}' | '\u{670}' | '\u{ad}' | '\u{200c}' | '\u{200d}'
        | '\u{2060}' | '\u{fe00}'..='\u{fe0f}')
}

/// Thai, Lao, Myanmar, Khmer, kana and Han; and Hangul, which attaches particles to its words.
fn is_written_without_spaces(character: char) -> bool {
    matches!(character,
        '\u{e00}'..='\u{eff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' | '々'
        | '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{ac00}'..='\u{d7a3}'
        | '\u{20000}'..='\u{323af}')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_fold_to_plain_words() {
        for (text, expected) in [
            ("9/11 \"Memorial\"", "9 11 memorial"),
            ("Österreich’s STRAßE", "osterreich s strasse"),
            ("Łódź, Tromsø, İSTANBUL, Işık", "lodz tromso istanbul isik"),
            ("Αθήνας Пётр", "αθηνασ петр"),
            ("Zyx™ ﬁ\u{ad}nal ２５ 🎉", "zyx final 25"),
            ("東京ガスAI 서울", "東 京 ガ ス ai 서 울"),
            ("दिल्ली", "दिल्ली"),
        ] {
            let folded = fold_search_text(text);
            assert_eq!(
                folded.split_whitespace().collect::<Vec<_>>().join(" "),
                expected
            );
        }
    }
}
