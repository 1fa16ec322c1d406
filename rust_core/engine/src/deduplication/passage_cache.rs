//! The last position of each passage hash, and the evidence that the passage is boilerplate.

use crate::error::{Result, check_invariant};
use crate::ids::StreamPosition;
use crate::schema;

/// The evidence at which a passage counts as boilerplate.
pub const BOILERPLATE_EVIDENCE: u64 = 3;
const MIN_CAPACITY: usize = 1 << 11;
const MAX_CAPACITY: usize = 1 << 21;
const HASH_SHIFT: u32 = 28;
const POSITION_MASK: u64 = (1 << 26) - 1;

/// From high to low: 36 bits of the hash, 26 bits of the position, and 2 bits of evidence.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct PassageEntry(u64);

impl PassageEntry {
    fn matches_hash(self, hash: u64) -> bool {
        (self.0 ^ hash) >> HASH_SHIFT == 0
    }

    pub fn evidence(self) -> u64 {
        self.0 & 3
    }

    /// The latest position up to `current_position` that has the stored low bits.
    pub fn decode_position(self, current_position: StreamPosition) -> StreamPosition {
        current_position.saturating_sub(current_position.wrapping_sub(self.0 >> 2) & POSITION_MASK)
    }
}

/// A direct-mapped cache. A colliding passage replaces an entry once its evidence has decayed.
#[derive(Debug, Clone)]
pub struct PassageCache {
    entries: Vec<PassageEntry>,
    occupied_count: usize,
}

impl Default for PassageCache {
    fn default() -> Self {
        Self {
            entries: vec![PassageEntry::default(); MIN_CAPACITY],
            occupied_count: 0,
        }
    }
}

impl PassageCache {
    #[inline]
    pub fn find_passage(&self, hash: u64) -> Option<PassageEntry> {
        Some(self.entries[self.compute_index(hash)]).filter(|entry| entry.matches_hash(hash))
    }

    /// Records an occurrence at `position`, and adds `evidence` to the passage's total.
    #[inline]
    pub fn record_passage(&mut self, hash: u64, position: StreamPosition, evidence: u64) {
        if self.occupied_count > self.entries.len() / 2 && self.entries.len() < MAX_CAPACITY {
            self.grow_capacity();
        }
        let index = self.compute_index(hash);
        let entry = &mut self.entries[index];
        self.occupied_count += usize::from(entry.0 == 0);
        if entry.matches_hash(hash) || entry.evidence() == 0 || evidence > entry.evidence() {
            let previous_evidence = if entry.matches_hash(hash) {
                entry.evidence()
            } else {
                0
            };
            entry.0 = hash >> HASH_SHIFT << HASH_SHIFT
                | (position & POSITION_MASK) << 2
                | (previous_evidence + evidence).min(BOILERPLATE_EVIDENCE);
        } else if position.is_multiple_of(4) {
            entry.0 -= 1;
        }
    }

    /// Clears each passage that is not boilerplate, unless `is_retained` holds for its position.
    pub fn retain_passages(
        &mut self,
        current_position: StreamPosition,
        is_retained: impl Fn(StreamPosition) -> bool,
    ) {
        for entry in self.entries.iter_mut().filter(|entry| entry.0 != 0) {
            if entry.evidence() < BOILERPLATE_EVIDENCE
                && !is_retained(entry.decode_position(current_position))
            {
                *entry = PassageEntry::default();
                self.occupied_count = self.occupied_count.saturating_sub(1);
            }
        }
    }

    fn compute_index(&self, hash: u64) -> usize {
        (hash >> HASH_SHIFT) as usize & (self.entries.len() - 1)
    }

    #[cold]
    fn grow_capacity(&mut self) {
        let larger = vec![PassageEntry::default(); self.entries.len() * 4];
        for entry in std::mem::replace(&mut self.entries, larger) {
            if entry.0 != 0 {
                let index = self.compute_index(entry.0);
                self.entries[index] = entry;
            }
        }
    }

    pub fn to_schema(&self) -> schema::PassageCache {
        schema::PassageCache {
            entries: self
                .entries
                .iter()
                .map(|entry| schema::FixedU64(entry.0))
                .collect(),
            occupied_count: self.occupied_count,
        }
    }

    pub fn from_schema(stored: schema::PassageCache) -> Result<Self> {
        check_invariant(
            stored.entries.len().is_power_of_two(),
            "the passage cache's capacity is a power of two",
        )?;
        Ok(Self {
            entries: stored
                .entries
                .into_iter()
                .map(|entry| PassageEntry(entry.0))
                .collect(),
            occupied_count: stored.occupied_count,
        })
    }
}
