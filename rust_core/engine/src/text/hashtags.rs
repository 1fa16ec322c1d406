//! Splits camel-case hashtags into words.

use std::ops::Range;

/// Returns the byte ranges of the words of `hashtag`, which has no `#`. `NHSPayDeal2024` is
/// `NHS`, `Pay`, `Deal` and `2024`.
pub fn split_camel_case(hashtag: &str) -> Vec<Range<usize>> {
    let characters: Vec<(usize, char)> = hashtag.char_indices().collect();
    let mut words = Vec::new();
    let mut start = 0;
    for (index, &[(_, previous), (offset, current)]) in characters.array_windows().enumerate() {
        let precedes_lowercase = characters
            .get(index + 2)
            .is_some_and(|(_, next)| next.is_lowercase());
        let is_boundary = (previous.is_lowercase()
            && (current.is_uppercase() || current.is_numeric()))
            || (current.is_uppercase() && precedes_lowercase);
        if is_boundary {
            words.push(start..offset);
            start = offset;
        }
    }
    words.push(start..hashtag.len());
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_start_at_case_changes() {
        for (hashtag, expected) in [
            ("NHSPayDeal2024", &["NHS", "Pay", "Deal", "2024"][..]),
            ("grèveÀParis", &["grève", "À", "Paris"]),
            ("COVID19", &["COVID19"]),
            ("ferry", &["ferry"]),
        ] {
            let actual: Vec<&str> = split_camel_case(hashtag)
                .into_iter()
                .map(|range| &hashtag[range])
                .collect();
            assert_eq!(actual, expected);
        }
    }
}
