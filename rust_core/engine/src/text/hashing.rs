//! Hash functions whose values are stored, and are therefore equal on every platform.

/// Hashes two integers with one folded multiplication.
#[inline]
pub fn hash_pair(first: u64, second: u64) -> u64 {
    let product =
        u128::from(first ^ 0x9e37_79b9_7f4a_7c15) * u128::from(second ^ 0xd6e8_feb8_6659_fd93);
    (product >> 64) as u64 ^ product as u64
}
