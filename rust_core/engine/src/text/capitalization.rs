//! Evidence from letter case that a term is a name.

use super::analysis::Occurrence;

pub(super) const LOWERCASE: u8 = 1;
pub(super) const CAPITALIZED: u8 = 1 << 1;
/// A sentence with at most one lowercase term in this many is in title case or all capitals.
const TITLE_CASE_RATIO: usize = 8;
/// A longer word in capitals is emphasis or a dateline.
const MAX_ACRONYM_BYTES: u8 = 5;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Capitalization {
    /// It occurs only at the start of a sentence, in title case or all capitals, or in a script
    /// without case.
    Unknown,
    /// It occurs in lowercase, and never as `Capitalized`.
    Lowercase,
    /// It occurs capitalized inside a sentence, or as an acronym.
    Capitalized,
}

/// Returns the case flag of a word with a non-ASCII initial. The chunk cache ignores ASCII case, so
/// `resolve_sentence` reads ASCII initials from the text.
pub(super) fn get_non_ascii_case(word: &str) -> u8 {
    match word.chars().next() {
        Some(initial) if !initial.is_ascii() => {
            u8::from(initial.is_lowercase()) * LOWERCASE
                + u8::from(initial.is_uppercase()) * CAPITALIZED
        }
        _ => 0,
    }
}

/// Sets the case flags of the occurrences of one sentence of the padded `text`.
#[inline]
pub(super) fn resolve_sentence(text: &[u8], sentence: &mut [Occurrence]) {
    let (mut lowercase_count, mut capitalized_count) = (0, 0);
    for occurrence in &mut *sentence {
        let start = occurrence.start as usize;
        let flags = occurrence.flags | ASCII_CASE[usize::from(text[start])];
        lowercase_count += usize::from(flags & LOWERCASE);
        capitalized_count += usize::from(flags & CAPITALIZED != 0);
        // Branchless, because capitals are unpredictable.
        let is_evidence = is_inside_sentence(text, start) | is_acronym(text, occurrence);
        occurrence.flags = flags & !(u8::from(!is_evidence) * CAPITALIZED);
    }
    if capitalized_count > 0
        && lowercase_count * TITLE_CASE_RATIO <= lowercase_count + capitalized_count
    {
        for occurrence in sentence {
            occurrence.flags &= !(LOWERCASE | CAPITALIZED);
        }
    }
}

const ASCII_CASE: [u8; 256] = {
    let (mut table, mut index) = ([0; 256], 0);
    while index < 26 {
        table[b'a' as usize + index] = LOWERCASE;
        table[b'A' as usize + index] = CAPITALIZED;
        index += 1;
    }
    table
};

/// True if the word at `start` follows a word or a comma, and not a quotation mark, colon or dash.
#[inline]
fn is_inside_sentence(text: &[u8], start: usize) -> bool {
    let Some(&[lead, _, previous, separator]) = text[..start].last_chunk() else {
        return false;
    };
    // 0xe2 is the lead byte of the punctuation and symbol blocks.
    (CONTEXT[usize::from(separator)] >> 1 & CONTEXT[usize::from(previous)] != 0) & (lead != 0xe2)
}

/// Bit 0: the byte can end a word or clause. Bit 1: it separates the words of a sentence.
const CONTEXT: [u8; 256] = {
    let (mut table, mut index) = ([0; 256], 0);
    while index < 256 {
        table[index] = match index as u8 {
            b' ' | b'-' | b'/' => 2,
            byte => (byte.is_ascii_alphanumeric() || byte == b',' || !byte.is_ascii()) as u8,
        };
        index += 1;
    }
    table
};

#[inline]
fn is_acronym(text: &[u8], occurrence: &Occurrence) -> bool {
    let last_byte = text[occurrence.start as usize + usize::from(occurrence.len) - 1];
    (occurrence.len <= MAX_ACRONYM_BYTES) & last_byte.is_ascii_uppercase()
}
