//! The most recent documents, indexed by position, id and fingerprint.

use std::collections::{BTreeMap, VecDeque};
use std::ops::{Index, IndexMut};

use compact_str::CompactString;
use hashbrown::HashMap;

use super::StoredDocument;
use crate::error::{Result, check_invariant};
use crate::ids::StreamPosition;

/// Which duplicate becomes canonical when the canonical document is taken out.
#[derive(Debug, Clone, Copy)]
pub(super) enum Promotion {
    Oldest,
    Newest,
}

#[derive(Debug, Clone, Default)]
pub struct DocumentWindow {
    /// The position of the first entry of `recent`.
    start: StreamPosition,
    /// None at the position of a removal record, and of a document that was taken out.
    recent: VecDeque<Option<StoredDocument>>,
    /// Documents before `start` that were kept because their topic has few others.
    retained: BTreeMap<StreamPosition, StoredDocument>,
    positions_by_id: HashMap<CompactString, StreamPosition>,
    positions_by_fingerprint: HashMap<u64, StreamPosition>,
}

impl DocumentWindow {
    pub(super) fn starting_at(start: StreamPosition) -> Self {
        Self {
            start,
            ..Self::default()
        }
    }

    /// Builds a window over `start..end`, with its indexes. Documents before `start` are retained.
    pub(super) fn from_documents(
        start: StreamPosition,
        end: StreamPosition,
        documents: impl Iterator<Item = (StreamPosition, StoredDocument)>,
    ) -> Result<Self> {
        let mut window = Self::starting_at(start);
        window.recent.resize_with((end - start) as usize, || None);
        let mut positions: Vec<StreamPosition> = Vec::new();
        for (position, document) in documents {
            check_invariant(
                position < end && positions.last() < Some(&position),
                "document positions ascend within the window",
            )?;
            positions.push(position);
            match position.checked_sub(start) {
                Some(offset) => window.recent[offset as usize] = Some(document),
                None => drop(window.retained.insert(position, document)),
            }
        }
        for position in positions {
            let document = &window[position];
            let has_valid_canonical =
                document
                    .canonical_position
                    .is_none_or(|canonical_position| {
                        window.get(canonical_position).is_some_and(|canonical| {
                            canonical.is_distinct()
                                && canonical.cluster_slot == document.cluster_slot
                        })
                    });
            check_invariant(
                has_valid_canonical,
                "a duplicate is in the cluster of its canonical document",
            )?;
            window.index_document(position);
        }
        Ok(window)
    }

    pub fn start(&self) -> StreamPosition {
        self.start
    }

    /// The position of the next record.
    pub fn end(&self) -> StreamPosition {
        self.start + self.recent.len() as StreamPosition
    }

    pub fn document_count(&self) -> usize {
        self.positions_by_id.len()
    }

    #[inline]
    pub fn get(&self, position: StreamPosition) -> Option<&StoredDocument> {
        match position.checked_sub(self.start) {
            Some(offset) => self.recent.get(offset as usize)?.as_ref(),
            None => self.retained.get(&position),
        }
    }

    /// The number of documents before `start`, and the first of them.
    pub fn get_retained_front(&self) -> Option<(usize, StreamPosition)> {
        Some((self.retained.len(), *self.retained.first_key_value()?.0))
    }

    pub fn find_by_id(&self, id: &str) -> Option<StreamPosition> {
        self.positions_by_id.get(id).copied()
    }

    pub fn find_by_fingerprint(&self, fingerprint: u64) -> Option<StreamPosition> {
        self.positions_by_fingerprint.get(&fingerprint).copied()
    }

    /// Oldest first.
    pub fn documents(&self) -> impl DoubleEndedIterator<Item = (StreamPosition, &StoredDocument)> {
        let recent = self
            .recent
            .iter()
            .enumerate()
            .filter_map(|(offset, document)| {
                Some((self.start + offset as StreamPosition, document.as_ref()?))
            });
        self.retained
            .iter()
            .map(|(position, document)| (*position, document))
            .chain(recent)
    }

    /// Oldest first.
    pub fn distinct_documents(
        &self,
    ) -> impl DoubleEndedIterator<Item = (StreamPosition, &StoredDocument)> {
        self.documents()
            .filter(|(_, document)| document.is_distinct())
    }

    /// The positions of the documents that satisfy `predicate`, oldest first.
    pub fn select_positions(
        &self,
        predicate: impl Fn(&StoredDocument) -> bool,
    ) -> Vec<StreamPosition> {
        self.documents()
            .filter(|(_, document)| predicate(document))
            .map(|(position, _)| position)
            .collect()
    }

    pub(super) fn push_document(&mut self, document: StoredDocument) {
        self.recent.push_back(Some(document));
        self.index_document(self.end() - 1);
    }

    /// Consumes a position without storing a document.
    pub(super) fn skip_position(&mut self) {
        self.recent.push_back(None);
    }

    /// Increments `start`. A document that is still at that position is retained.
    pub(super) fn advance_start(&mut self) {
        if let Some(Some(document)) = self.recent.pop_front() {
            self.retained.insert(self.start, document);
        }
        self.start += 1;
    }

    /// Takes a document out. If it has duplicates, one is promoted and receives its features, and
    /// the document is returned as a duplicate of that one.
    pub(super) fn take_document(
        &mut self,
        position: StreamPosition,
        promotion: Promotion,
    ) -> StoredDocument {
        let entry = match position.checked_sub(self.start) {
            Some(offset) => self.recent[offset as usize].take(),
            None => self.retained.remove(&position),
        };
        let mut document = entry.expect("the position holds a document");
        if self.find_by_id(&document.id) == Some(position) {
            self.positions_by_id.remove(&document.id);
        }
        if let Some(canonical_position) = document.canonical_position {
            self[canonical_position]
                .duplicate_positions
                .remove(&position);
        }
        if let Some(fingerprint) = document.features.fingerprint {
            self.positions_by_fingerprint.remove(&fingerprint);
        }
        let promoted_position = match promotion {
            Promotion::Oldest => document.duplicate_positions.pop_first(),
            Promotion::Newest => document.duplicate_positions.pop_last(),
        };
        if let Some(promoted_position) = promoted_position {
            for &duplicate_position in &document.duplicate_positions {
                self[duplicate_position].canonical_position = Some(promoted_position);
            }
            if let Some(fingerprint) = document.features.fingerprint {
                self.positions_by_fingerprint
                    .insert(fingerprint, promoted_position);
            }
            let promoted = &mut self[promoted_position];
            promoted.canonical_position = None;
            promoted.duplicate_positions = std::mem::take(&mut document.duplicate_positions);
            promoted.features = std::mem::take(&mut document.features);
            document.canonical_position = Some(promoted_position);
        }
        document
    }

    fn index_document(&mut self, position: StreamPosition) {
        let document = &self[position];
        let (fingerprint, canonical_position) =
            (document.features.fingerprint, document.canonical_position);
        self.positions_by_id.insert(document.id.clone(), position);
        if let Some(fingerprint) = fingerprint
            && let Some(older_position) =
                self.positions_by_fingerprint.insert(fingerprint, position)
        {
            self[older_position].features.fingerprint = None;
        }
        if let Some(canonical_position) = canonical_position {
            self[canonical_position]
                .duplicate_positions
                .insert(position);
        }
    }
}

impl Index<StreamPosition> for DocumentWindow {
    type Output = StoredDocument;

    #[inline]
    fn index(&self, position: StreamPosition) -> &StoredDocument {
        self.get(position).expect("the position holds a document")
    }
}

impl IndexMut<StreamPosition> for DocumentWindow {
    #[inline]
    fn index_mut(&mut self, position: StreamPosition) -> &mut StoredDocument {
        let document = match position.checked_sub(self.start) {
            Some(offset) => self.recent[offset as usize].as_mut(),
            None => self.retained.get_mut(&position),
        };
        document.expect("the position holds a document")
    }
}
