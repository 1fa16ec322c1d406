//! Splits a timestamp into numbers, words and symbols.

use std::borrow::Cow;

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

/// The zero of the Arabic, Persian, Devanagari, Bengali and Thai digits, which NFKC preserves.
const DIGIT_ZEROS: [u32; 5] = [0x660, 0x6f0, 0x966, 0x9e6, 0xe50];

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum TokenKind {
    Number,
    Word,
    Symbol,
    End,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Token<'a> {
    pub kind: TokenKind,
    pub text: &'a str,
    /// The input from the start of this token.
    pub remainder: &'a str,
    pub follows_space: bool,
}

impl Token<'_> {
    pub const END: Self = Self {
        kind: TokenKind::End,
        text: "",
        remainder: "",
        follows_space: true,
    };

    /// Returns the value of a number whose digit count is in `digit_counts`.
    pub fn to_number(self, digit_counts: std::ops::RangeInclusive<usize>) -> Option<i32> {
        let is_match = self.kind == TokenKind::Number && digit_counts.contains(&self.text.len());
        is_match.then(|| self.text.parse().ok())?
    }

    pub fn is_any_of(self, texts: &[&str]) -> bool {
        texts
            .iter()
            .any(|text| text.eq_ignore_ascii_case(self.text))
    }
}

/// Converts digits, spaces and minus signs to ASCII.
pub(super) fn normalize(text: &str) -> Cow<'_, str> {
    if text.is_ascii() {
        return text.into();
    }
    let convert = |character: char| match character {
        '\u{2212}' => '-',
        '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' => ' ',
        _ => (DIGIT_ZEROS.iter())
            .find_map(|&zero| char::from_digit(u32::from(character).checked_sub(zero)?, 10))
            .unwrap_or(character),
    };
    text.nfkc().map(convert).collect()
}

/// Whether `character` belongs to a script that is written without spaces around date units.
pub(super) fn is_cjk(character: char) -> bool {
    matches!(character, '\u{3040}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}')
}

fn classify(character: char) -> TokenKind {
    match character {
        '0'..='9' => TokenKind::Number,
        _ if character.is_alphabetic() || is_combining_mark(character) => TokenKind::Word,
        _ => TokenKind::Symbol,
    }
}

pub(super) fn tokenize(mut text: &str) -> Vec<Token<'_>> {
    let mut tokens: Vec<Token> = Vec::with_capacity(16);
    loop {
        let remainder = text.trim_start();
        let Some(first) = remainder.chars().next() else {
            return tokens;
        };
        let (kind, follows_space) = (classify(first), remainder.len() < text.len());
        let follows_number = !follows_space
            && (tokens.last()).is_some_and(|previous| previous.kind == TokenKind::Number);
        let length = if kind == TokenKind::Symbol || (follows_number && is_cjk(first)) {
            first.len_utf8()
        } else {
            let end = remainder.find(|character| classify(character) != kind);
            end.unwrap_or(remainder.len())
        };
        tokens.push(Token {
            kind,
            text: &remainder[..length],
            remainder,
            follows_space,
        });
        text = &remainder[length..];
    }
}
