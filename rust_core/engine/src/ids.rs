//! The integer identifiers that all layers share.

/// The number of documents and removals that preceded a record.
pub type StreamPosition = u64;

/// The public identifier of a cluster. It is never reused.
pub type ClusterId = u64;

/// The index of a cluster in the store. Unlike a [`ClusterId`], a slot is reused.
pub type ClusterSlot = u32;

/// The index of a term in the vocabulary. It is reused after the term is evicted.
pub type TermId = u32;

/// The hash of a normalized term. Unlike a [`TermId`], it is the same in every model.
pub type TermKey = u64;

/// Exclusive upper bounds of the identifiers that a model has issued.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct IdBounds {
    pub cluster_id: ClusterId,
    /// Bounds the number in a generated document id such as `#17`.
    pub document_number: u64,
}

impl IdBounds {
    pub fn union(self, other: Self) -> Self {
        Self {
            cluster_id: self.cluster_id.max(other.cluster_id),
            document_number: self.document_number.max(other.document_number),
        }
    }
}
