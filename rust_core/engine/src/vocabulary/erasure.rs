//! Erases terms without freeing their ids, to which centers and indexes may still refer.
//!
//! An erased id has no surface form, and a key that no word has. The next eviction frees it.

use xxhash_rust::xxh3::xxh3_64;

use super::{TermEntry, TermUsage, Vocabulary};
use crate::ids::TermId;

/// A term of this many documents is common: it is no longer counted, and is never erased.
pub(super) const MAX_REFERENCE_COUNT: u8 = u8::MAX;

impl Vocabulary {
    /// The number of terms and of erased ids, which `max_terms` bounds.
    pub fn allocated_count(&self) -> usize {
        self.id_bound() - self.free_ids.len()
    }

    /// Whether exactly one document has the term.
    pub fn is_unique(&self, id: TermId) -> bool {
        self.reference_counts[id as usize] == 1
    }

    /// Records that a document with these terms was removed, and erases those that no other has.
    pub fn release_terms(&mut self, ids: impl IntoIterator<Item = TermId>) {
        for id in ids {
            match &mut self.reference_counts[id as usize] {
                0 | &mut MAX_REFERENCE_COUNT => {}
                1 => self.erase_term(id),
                count => *count -= 1,
            }
        }
    }

    /// Erases the terms that are false in `is_used`, unless they are common.
    pub fn erase_unused_terms(&mut self, is_used: &[bool]) {
        let is_erased = |&id: &TermId| {
            !is_used[id as usize] && self.reference_counts[id as usize] < MAX_REFERENCE_COUNT
        };
        for id in self.ids().filter(is_erased).collect::<Vec<_>>() {
            self.erase_term(id);
        }
    }

    /// True for a vocabulary from format 1.
    pub fn lacks_reference_counts(&self) -> bool {
        self.reference_counts.iter().all(|&count| count == 0)
    }

    /// `ids` has the terms of every document in the window.
    pub fn restore_reference_counts(&mut self, ids: impl Iterator<Item = TermId>) {
        let mut counts = vec![0u32; self.id_bound()];
        ids.for_each(|id| counts[id as usize] += 1);
        for id in self.ids().collect::<Vec<_>>() {
            let count = counts[id as usize].max(self.frequencies.get_frequency(id));
            self.reference_counts[id as usize] = count.try_into().unwrap_or(MAX_REFERENCE_COUNT);
        }
    }

    #[inline]
    pub(super) fn add_references(&mut self, id: TermId, count: u8) {
        if let Some(total_count) = self.reference_counts.get_mut(id as usize) {
            *total_count = total_count.saturating_add(count);
        }
    }

    /// A flag for each id.
    pub(super) fn list_erased_ids(&self) -> Vec<bool> {
        let entries = self.entries.iter();
        let mut is_erased: Vec<_> = entries.map(|entry| entry.surface_form.is_empty()).collect();
        (self.free_ids.iter()).for_each(|&id| is_erased[id as usize] = false);
        is_erased
    }

    fn erase_term(&mut self, id: TermId) {
        let key = self.get_key(id);
        if let Ok(entry) = self.ids_by_key.find_entry(key, |entry| entry.1 == id) {
            entry.remove();
        }
        // No word is valid UTF-8 with this prefix.
        let key = xxh3_64(&(u64::from(id) << 8 | 0xff).to_le_bytes());
        self.entries[id as usize] = TermEntry {
            key,
            ..TermEntry::default()
        };
        self.usage[id as usize] = TermUsage::default();
        self.reference_counts[id as usize] = 0;
        self.frequencies.reset_term(id);
    }
}
