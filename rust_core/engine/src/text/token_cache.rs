//! A lock-free, fixed-size cache that all threads share.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

const BUCKET_COUNT: usize = 1 << 18;
/// The bucket index already determines these bits of a hash.
const FLAG_BIT_COUNT: u32 = 16;

#[derive(Debug, Clone, Copy, Default)]
pub struct CacheEntry {
    pub value: u64,
    /// The low bits are flags. The others are `hash ^ value`, so a torn write matches no hash.
    tag: u64,
}

impl CacheEntry {
    pub fn new(hash: u64, value: u64, flags: u16) -> Self {
        Self {
            value,
            tag: (hash ^ value) >> FLAG_BIT_COUNT << FLAG_BIT_COUNT | u64::from(flags),
        }
    }

    #[inline]
    pub fn matches(self, hash: u64) -> bool {
        (self.tag ^ self.value ^ hash) >> FLAG_BIT_COUNT == 0
    }

    #[inline]
    pub fn flags(self) -> u16 {
        self.tag as u16
    }
}

/// A two-way set-associative cache.
#[derive(Debug)]
pub struct TokenCache(Box<[[[AtomicU64; 2]; 2]; BUCKET_COUNT]>);

impl Default for TokenCache {
    fn default() -> Self {
        Self(bytemuck::zeroed_box())
    }
}

impl TokenCache {
    /// Returns the entry for `hash` on a hit and an arbitrary entry on a miss; test it with
    /// `CacheEntry::matches`. It is branchless, so consecutive probes overlap their memory accesses.
    #[inline]
    pub fn probe(&self, hash: u64) -> CacheEntry {
        let load_entry = |[value, tag]: &[AtomicU64; 2]| CacheEntry {
            value: value.load(Relaxed),
            tag: tag.load(Relaxed),
        };
        let bucket = &self.0[hash as usize % BUCKET_COUNT];
        let (first, second) = (load_entry(&bucket[0]), load_entry(&bucket[1]));
        std::hint::select_unpredictable(first.matches(hash), first, second)
    }

    /// Evicts an entry if the bucket is full.
    pub fn insert(&self, hash: u64, entry: CacheEntry) {
        let bucket = &self.0[hash as usize % BUCKET_COUNT];
        let empty_slot = bucket.iter().find(|[_, tag]| tag.load(Relaxed) == 0);
        let [value, tag] = empty_slot.unwrap_or(&bucket[(hash >> 63) as usize]);
        value.store(entry.value, Relaxed);
        tag.store(entry.tag, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn full_bucket_evicts_one_entry() {
        let cache = TokenCache::default();
        let hashes = [1, 2, 3].map(|high_bits: u64| high_bits << 40 | 7);
        for (value, hash) in (10..).zip(hashes) {
            cache.insert(hash, CacheEntry::new(hash, value, 0x1ff));
        }
        let hits = hashes.map(|hash| Some(cache.probe(hash)).filter(|entry| entry.matches(hash)));
        let actual = hits.map(|hit| hit.map(|entry| (entry.value, entry.flags())));
        assert_eq!(actual, [None, Some((11, 0x1ff)), Some((12, 0x1ff))]);
    }

    #[test]
    fn torn_entry_matches_neither_hash() {
        let (first, second) = (
            CacheEntry::new(1 << 40, 1 << 20, 0),
            CacheEntry::new(2 << 40, 2 << 20, 0),
        );
        let torn = CacheEntry {
            value: first.value,
            tag: second.tag,
        };
        assert!(!torn.matches(1 << 40) && !torn.matches(2 << 40));
    }
}
