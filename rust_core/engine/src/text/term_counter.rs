//! Reduces occurrences to distinct terms with counts.

use std::cell::RefCell;

use super::analysis::{Occurrence, Token};

const EMPTY_SLOT: u32 = u32::MAX;

thread_local! {
    /// An open-addressing table from term key to token index, reused between documents.
    static SLOTS: RefCell<Vec<u32>> = const { RefCell::new(Vec::new()) };
}

/// Returns the first `max_term_count` distinct terms, in order of first occurrence.
pub fn count_terms(occurrences: &[Occurrence], max_term_count: usize) -> Vec<Token> {
    let capacity = occurrences.len().min(max_term_count);
    let mask = (4 * capacity + 1).next_power_of_two() - 1;
    let mut slots = SLOTS.take();
    slots.clear();
    slots.resize(mask + 1, EMPTY_SLOT);
    let mut tokens: Vec<Token> = Vec::with_capacity(capacity);
    for &Occurrence {
        key,
        start,
        len,
        form,
        flags,
    } in occurrences
    {
        let mut slot = key as usize & mask;
        let has_capacity = tokens.len() < capacity;
        loop {
            match tokens.get_mut(slots[slot] as usize) {
                Some(token) if token.key == key => {
                    token.count = token.count.saturating_add(1);
                    token.flags |= flags;
                }
                Some(_) => {
                    slot = (slot + 1) & mask;
                    continue;
                }
                None if has_capacity => {
                    slots[slot] = tokens.len() as u32;
                    tokens.push(Token {
                        key,
                        start,
                        len,
                        form,
                        count: 1,
                        flags,
                    });
                }
                None => {}
            }
            break;
        }
    }
    SLOTS.set(slots);
    tokens
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn counts_match_a_linear_search(keys in prop::collection::vec(0..12u64, 0..600), limit in 0..15usize) {
            // The shift makes every key collide.
            let keys: Vec<u64> = keys.iter().map(|key| key << 32).collect();
            let mut expected: Vec<(u64, u8)> = Vec::new();
            for &key in &keys {
                if expected.len() < limit && expected.iter().all(|entry| entry.0 != key) {
                    expected.push((key, keys.iter().filter(|&&other| other == key).count().min(255) as u8));
                }
            }
            let occurrences: Vec<_> = keys.iter().map(|&key| Occurrence { key, ..Occurrence::default() }).collect();
            let tokens = count_terms(&occurrences, limit);
            prop_assert_eq!(tokens.iter().map(|token| (token.key, token.count)).collect::<Vec<_>>(), expected);
        }
    }
}
