//! Character n-grams, for scripts without word delimiters.

use xxhash_rust::xxh3::xxh3_64;

use super::analysis::Occurrence;
use super::hashing::hash_pair;

const CODE_POINT_BITS: u32 = 21;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CharacterClass {
    /// Tokenized as words.
    SpaceDelimited,
    Han,
    Hangul,
    /// A run is one loanword or name.
    Katakana,
    /// Thai, Lao, Myanmar and Khmer.
    SoutheastAsian,
    /// Punctuation, hiragana and the most frequent Chinese particles.
    Separator,
    SentenceTerminator,
    /// Decomposed or half-width, so the text requires NFKC normalization.
    Unnormalized,
}

#[inline]
pub fn classify_character(character: char) -> CharacterClass {
    use CharacterClass::*;
    match character {
        '的' | '了' | '是' => Separator,
        '\u{4e00}'..='\u{9fff}' => Han,
        '\0'..='\u{dff}' => SpaceDelimited,
        '。' | '！' | '？' => SentenceTerminator,
        '\u{3400}'..='\u{4dbf}' | '\u{20000}'..='\u{323af}' | '々' => Han,
        '\u{3099}'
        | '\u{309a}'
        | '\u{1100}'..='\u{11ff}'
        | '\u{ff66}'..='\u{ff9f}'
        | '\u{f900}'..='\u{faff}' => Unnormalized,
        '\u{3000}'..='\u{309f}' | '・' | '，' | '：' | '；' | '（' | '）' => Separator,
        '\u{30a1}'..='\u{30ff}' => Katakana,
        '\u{ac00}'..='\u{d7a3}' => Hangul,
        '\u{e00}'..='\u{eff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' => SoutheastAsian,
        _ => SpaceDelimited,
    }
}

/// Returns the longest prefix of `text` whose characters have one class.
#[inline]
pub fn find_leading_run(text: &str) -> Option<(CharacterClass, &str)> {
    let mut characters = text.char_indices();
    let class = classify_character(characters.next()?.1);
    let end = characters
        .find(|&(_, c)| classify_character(c) != class)
        .map_or(text.len(), |(index, _)| index);
    Some((class, &text[..end]))
}

/// True if `run` has a negating character or verb ending.
pub fn has_negation(class: CharacterClass, run: &str) -> bool {
    match class {
        CharacterClass::Han | CharacterClass::Hangul => run.contains(|c| {
            matches!(
                c,
                '不' | '未' | '没' | '沒' | '无' | '無' | '않' | '못' | '없'
            )
        }),
        CharacterClass::Separator => {
            run.len() > 3
                && ["ない", "なかっ", "ません", "せず"]
                    .iter()
                    .any(|ending| run.contains(ending))
        }
        CharacterClass::SoutheastAsian => run.contains("ไม่"),
        _ => false,
    }
}

/// Appends the terms of `run`, which starts at byte `offset` of its document.
pub fn append_ngrams(
    class: CharacterClass,
    run: &str,
    offset: usize,
    occurrences: &mut Vec<Occurrence>,
) {
    let mut append = |key: u64, start: usize, end: usize| {
        occurrences.push(Occurrence {
            key,
            start: (offset + start) as u32,
            len: (end - start) as u8,
            ..Occurrence::default()
        });
    };
    if class == CharacterClass::Katakana {
        if (4..=90).contains(&run.len()) {
            append(xxh3_64(run.as_bytes()), 0, run.len());
        }
        return;
    }
    // The last three code points, packed, and the offsets of the previous two.
    let (mut window, mut previous_starts) = (0u64, [0; 2]);
    for (index, (start, character)) in run.char_indices().enumerate() {
        window = window << CODE_POINT_BITS | u64::from(character);
        let end = start + character.len_utf8();
        let hash_suffix =
            |length: u32| hash_pair(window & ((1 << (CODE_POINT_BITS * length)) - 1), 0);
        if class == CharacterClass::Han {
            append(hash_suffix(1), start, end);
        }
        match class {
            CharacterClass::Han | CharacterClass::Hangul if index >= 1 => {
                append(hash_suffix(2), previous_starts[1], end)
            }
            CharacterClass::SoutheastAsian if index >= 2 => {
                append(hash_suffix(3), previous_starts[0], end)
            }
            _ => {}
        }
        previous_starts = [previous_starts[1], start];
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_script_has_its_ngram_lengths() {
        for (text, expected) in [
            ("東京都の", &["東", "京", "東京", "都", "京都"][..]),
            ("서울시", &["서울", "울시"]),
            ("ニュースです", &["ニュース"]),
            ("กขคง", &["กขค", "ขคง"]),
        ] {
            let (class, run) = find_leading_run(text).unwrap();
            let mut occurrences = Vec::new();
            append_ngrams(class, run, 0, &mut occurrences);
            let actual: Vec<&str> = occurrences
                .iter()
                .map(|ngram| &text[ngram.start as usize..][..ngram.len.into()])
                .collect();
            assert_eq!(actual, expected);
        }
    }
}
