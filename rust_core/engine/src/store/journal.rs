//! The changes that have not been published as cluster rows or as new assignments.

use std::collections::BTreeMap;

use super::{Cluster, ClusterStore, StoredDocument};
use crate::ids::{ClusterId, StreamPosition};

/// A change that makes any earlier description of a cluster out of date.
pub const MAJOR_CHANGE: u64 = u32::MAX as u64;

/// Records nothing until it is enabled.
#[derive(Debug, Clone, Default)]
pub struct ChangeJournal {
    pub tracks_clusters: bool,
    pub tracks_moves: bool,
    /// The documents that each changed cluster has gained. Zero if only its status has changed.
    pub change_counts: BTreeMap<ClusterId, u64>,
    // The remaining fields are drained after every record and command, and so are not stored.
    /// Clusters that have left the store, with their last document if it was evicted.
    pub closed_clusters: Vec<(Cluster, Option<StoredDocument>)>,
    /// Clusters whose description must be discarded, as it may quote a removed document.
    pub invalidated_ids: Vec<ClusterId>,
    pub moved_positions: Vec<StreamPosition>,
}

impl ChangeJournal {
    #[inline]
    pub fn record_change(&mut self, id: ClusterId, document_count: u64) {
        if self.tracks_clusters {
            *self.change_counts.entry(id).or_default() += document_count;
        }
    }

    pub fn invalidate_description(&mut self, id: ClusterId) {
        if self.tracks_clusters {
            self.record_change(id, MAJOR_CHANGE);
            self.invalidated_ids.push(id);
        }
    }

    pub(super) fn record_moves(&mut self, positions: impl IntoIterator<Item = StreamPosition>) {
        if self.tracks_moves {
            self.moved_positions.extend(positions);
        }
    }

    pub(super) fn record_closure(&mut self, cluster: Cluster) {
        if self.tracks_clusters {
            self.closed_clusters.push((cluster, None));
        }
    }

    /// Keeps `document` if its eviction has just closed cluster `id`.
    pub(super) fn record_eviction(&mut self, id: ClusterId, document: StoredDocument) {
        if let Some((cluster, last_document)) = self.closed_clusters.last_mut()
            && cluster.id == id
        {
            *last_document = Some(document);
        }
    }
}

impl ClusterStore {
    pub fn journal(&self) -> &ChangeJournal {
        &self.journal
    }

    pub fn journal_mut(&mut self) -> &mut ChangeJournal {
        &mut self.journal
    }
}
