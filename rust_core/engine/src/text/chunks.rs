//! Splits text into chunks at ASCII whitespace and punctuation, 64 bytes at a time. Chunks repeat
//! frequently, so the result of the Unicode rules is cached for each.

use super::hashing::hash_pair;
use textshoal_algorithms::simd::dispatch_simd;

/// Padded text has one space before it and this suffix, so that every block load is in bounds.
pub const PADDING: &str = "                                                                  ";

#[inline(always)]
fn is_word_byte(byte: u8) -> bool {
    ((byte | 0x20).wrapping_sub(b'a') < 26) | (byte.wrapping_sub(b'0') < 10) | (byte >= 0x80)
}

#[inline(always)]
fn is_joiner(byte: u8) -> bool {
    (byte == b'-') | (byte == b'.') | (byte == b'\'')
}

/// Returns a bit for each of the 64 middle bytes, set if the byte belongs to a chunk.
#[inline(always)]
fn compute_chunk_mask(block: &[u8; 66]) -> u64 {
    let mut byte_flags = [0u8; 64];
    for (i, flag) in byte_flags.iter_mut().enumerate() {
        let is_inner_joiner =
            is_joiner(block[i + 1]) & is_word_byte(block[i]) & is_word_byte(block[i + 2]);
        *flag = u8::from(is_word_byte(block[i + 1]) | is_inner_joiner);
    }
    let (groups, _) = byte_flags.as_chunks::<8>();
    groups.iter().enumerate().fold(0, |bits, (group, flags)| {
        // The product gathers the low bit of each byte into the top byte.
        bits | (u64::from_le_bytes(*flags).wrapping_mul(0x0102_0408_1020_4080) >> 56) << (8 * group)
    })
}

/// Fills `boundaries` with the alternating start and end offsets of the chunks of padded `text`.
pub fn find_boundaries(text: &[u8], boundaries: &mut Vec<u32>) {
    boundaries.clear();
    dispatch_simd(
        #[inline(always)]
        || {
            let (mut offset, mut carry) = (0, 0);
            while let Some(block) = text[offset..].first_chunk::<66>() {
                let mask = compute_chunk_mask(block);
                let mut transitions = mask ^ (mask << 1 | carry);
                carry = mask >> 63;
                boundaries.extend((0..transitions.count_ones()).map(|_| {
                    let boundary = offset as u32 + 1 + transitions.trailing_zeros();
                    transitions &= transitions.wrapping_sub(1);
                    boundary
                }));
                offset += 64;
            }
        },
    );
}

/// Hashes a chunk of padded `text`. A chunk of up to 16 bytes takes a branchless path that ignores
/// ASCII case.
#[inline(always)]
pub fn hash_chunk(text: &[u8], start: usize, end: usize, seed: u64) -> u64 {
    match text[start..].first_chunk::<16>() {
        Some(bytes) if end - start <= 16 => {
            let word = u128::from_le_bytes(*bytes);
            // Among the ASCII bytes of a chunk, only uppercase letters have bit 0x20 clear.
            let lowercase = word | (!word >> 2 & u128::from_le_bytes([0x20; 16]));
            let word = lowercase & (u128::MAX >> (128 - 8 * (end - start)));
            hash_pair(word as u64, (word >> 64) as u64 ^ seed)
        }
        _ => xxhash_rust::xxh3::xxh3_64(&text[start..end]) ^ seed,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn boundaries_match_a_byte_by_byte_scan(raw in "[a-cA0 .'\\-,é語\n]{0,200}") {
            let text = format!(" {raw}{PADDING}").into_bytes();
            let is_in_chunk = |i: usize| {
                let word = |b: u8| b.is_ascii_alphanumeric() || !b.is_ascii();
                word(text[i]) || (b"-.'".contains(&text[i]) && word(text[i - 1]) && word(text[i + 1]))
            };
            let expected: Vec<u32> = (1..raw.len() + 2).filter(|&i| is_in_chunk(i) != is_in_chunk(i - 1)).map(|i| i as u32).collect();
            let mut boundaries = Vec::new();
            find_boundaries(&text, &mut boundaries);
            prop_assert_eq!(boundaries, expected);
        }
    }
}
