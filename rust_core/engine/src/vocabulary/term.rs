//! The terms of one document.

use std::sync::Arc;

use crate::ids::TermId;
use crate::schema;

/// The id of every term that is not in the vocabulary.
pub const UNKNOWN_TERM: TermId = (1 << 24) - 1;

/// A term id in 24 bits, and its number of occurrences in a document in 8 bits.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct TermCount(u32);

impl TermCount {
    #[inline]
    pub fn new(id: TermId, count: u8) -> Self {
        Self(id << 8 | u32::from(count))
    }

    #[inline]
    pub fn id(self) -> TermId {
        self.0 >> 8
    }

    #[inline]
    pub fn count(self) -> u8 {
        self.0 as u8
    }

    pub fn with_id(self, id: TermId) -> Self {
        Self::new(id, self.count())
    }

    pub fn to_schema(self) -> schema::FixedU32 {
        schema::FixedU32(self.0)
    }

    pub fn from_schema(stored: schema::FixedU32) -> Self {
        Self(stored.0)
    }
}

/// Replaces each id with its entry in `id_mapping`, and adds the counts of terms that coincide.
pub fn remap_terms(terms: &[TermCount], id_mapping: &[TermId]) -> Arc<[TermCount]> {
    let mut remapped: Vec<TermCount> = Vec::with_capacity(terms.len());
    for term in terms {
        let id = id_mapping[term.id() as usize];
        match remapped.iter_mut().find(|existing| existing.id() == id) {
            Some(existing) => {
                *existing = TermCount::new(id, existing.count().saturating_add(term.count()))
            }
            None => remapped.push(term.with_id(id)),
        }
    }
    remapped.into()
}
