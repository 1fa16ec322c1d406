//! The net effect of a run of records and commands on the archive's tables.

use std::collections::{BTreeMap, BTreeSet};

use compact_str::CompactString;
use hashbrown::HashMap;
use serde::{Deserialize, Serialize};

use crate::changelog::ClusterRow;
use crate::description::Description;
use crate::ids::{ClusterId, StreamPosition};
use crate::store::{ClusterStore, Event, EventKind, resolve_alias};
use crate::vectorization::DocumentMetadata;

/// What a resend, an update or a removal needs to know about a document outside the window.
/// The archive produces it as a JSON array, so the field order is fixed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ArchivedDocument {
    pub id: CompactString,
    /// Signed, as SQLite stores it. None matches no content.
    pub content_hash: Option<i64>,
    /// It may have been merged since.
    pub cluster_id: Option<ClusterId>,
    /// On arrival, like `duplicate_of`.
    pub score: f32,
    pub duplicate_of: Option<CompactString>,
    pub position: StreamPosition,
    pub source: Option<Box<str>>,
}

/// A new document, or a new version of one.
#[derive(Debug, Clone)]
pub struct Arrival {
    pub document: ArchivedDocument,
    pub timestamp_ms: Option<i64>,
    pub metadata: DocumentMetadata,
    /// The index of the document's first version in this change set.
    pub first_index: usize,
}

/// Where a model stands after a change set.
#[derive(Debug, Clone, Copy, Default, Serialize)]
pub struct StreamProgress {
    pub position: StreamPosition,
    pub event_count: u64,
    pub window_start: StreamPosition,
    pub clock_ms: Option<i64>,
}

/// Changes to apply in this order: removals, arrivals, moves, merges, cluster states. The result is
/// the same however the stream is divided into change sets.
#[derive(Debug, Clone, Default)]
pub struct ChangeSet {
    removed_ids: BTreeSet<CompactString>,
    /// None for a version that a later one replaced, or that was removed.
    arrivals: Vec<Option<Arrival>>,
    arrival_indices: HashMap<CompactString, usize>,
    /// Only of documents that are not among `arrivals`.
    moves: BTreeMap<CompactString, Option<ClusterId>>,
    merges: HashMap<ClusterId, ClusterId>,
    /// Whether each cluster is expired, for those where this may have changed.
    expiries: BTreeMap<ClusterId, bool>,
    descriptions: BTreeMap<ClusterId, Description>,
    /// Clusters that have lost an archived document since their last description.
    invalidated_ids: BTreeSet<ClusterId>,
    progress: StreamProgress,
}

impl ChangeSet {
    pub fn removed_ids(&self) -> impl ExactSizeIterator<Item = &str> {
        self.removed_ids.iter().map(CompactString::as_str)
    }

    /// In arrival order, with None for a superseded version.
    pub fn arrivals(&self) -> &[Option<Arrival>] {
        &self.arrivals
    }

    pub fn moves(&self) -> impl Iterator<Item = (&str, Option<ClusterId>)> {
        self.moves.iter().map(|(id, &target)| (id.as_str(), target))
    }

    /// Each merged id, with the id that it finally resolves to, in ascending order.
    pub fn list_merges(&self) -> Vec<(ClusterId, ClusterId)> {
        let ids = self.merges.keys();
        let mut merges: Vec<_> = ids.map(|&id| (id, self.resolve_alias(id))).collect();
        merges.sort_unstable();
        merges
    }

    pub fn resolve_alias(&self, id: ClusterId) -> ClusterId {
        resolve_alias(&self.merges, id)
    }

    pub fn expiries(&self) -> impl Iterator<Item = (ClusterId, bool)> {
        self.expiries.iter().map(|(&id, &value)| (id, value))
    }

    pub fn descriptions(&self) -> impl Iterator<Item = (ClusterId, &Description)> {
        self.descriptions.iter().map(|(&id, value)| (id, value))
    }

    pub fn invalidated_ids(&self) -> impl Iterator<Item = ClusterId> {
        self.invalidated_ids.iter().copied()
    }

    pub fn progress(&self) -> StreamProgress {
        self.progress
    }

    /// Appends the changes of `later`.
    pub fn extend(&mut self, later: &Self) {
        for id in &later.removed_ids {
            self.record_removal(id);
        }
        let offset = self.arrivals.len();
        for arrival in &later.arrivals {
            match arrival {
                Some(arrival) => self.push_arrival(Arrival {
                    first_index: offset + arrival.first_index,
                    ..arrival.clone()
                }),
                None => self.arrivals.push(None),
            }
        }
        for (id, cluster_id) in later.moves() {
            self.record_move(id, cluster_id);
        }
        self.merges.extend(&later.merges);
        self.expiries.extend(&later.expiries);
        for (id, description) in later.descriptions() {
            self.insert_description(id, description.clone());
        }
        self.invalidated_ids.extend(&later.invalidated_ids);
        self.progress = later.progress;
    }

    /// The archive's entry for `id` after these changes, given the one before them.
    pub fn update_document(
        &self,
        id: &str,
        previous: Option<ArchivedDocument>,
    ) -> Option<ArchivedDocument> {
        if let Some(&index) = self.arrival_indices.get(id) {
            return Some(self.arrivals[index].as_ref()?.document.clone());
        }
        let mut document = previous.filter(|_| !self.removed_ids.contains(id))?;
        if let Some(&cluster_id) = self.moves.get(id) {
            document.cluster_id = cluster_id;
        }
        Some(document)
    }

    /// Records the document at `position` of the window as having just arrived.
    pub(crate) fn record_arrival(&mut self, store: &ClusterStore, position: StreamPosition) {
        let (window, stored) = (store.window(), &store.window()[position]);
        let document = ArchivedDocument {
            id: stored.id.clone(),
            content_hash: Some(stored.content_hash.cast_signed()),
            cluster_id: store.get_cluster_id(stored),
            score: stored.score,
            duplicate_of: (stored.canonical_position).map(|position| window[position].id.clone()),
            position,
            source: stored.metadata.source.clone(),
        };
        self.push_arrival(Arrival {
            document,
            timestamp_ms: stored.timestamp_ms,
            metadata: stored.metadata.clone(),
            first_index: self.arrivals.len(),
        });
    }

    /// Records all that `store` holds, for an archive that has not followed its changes.
    pub(crate) fn record_store(&mut self, store: &ClusterStore) {
        for (position, _) in store.window().documents() {
            self.record_arrival(store, position);
        }
        self.merges.extend(store.merge_history());
        let clusters = store.clusters().map(|(_, cluster)| cluster);
        (self.expiries).extend(clusters.map(|cluster| (cluster.id, cluster.is_expired)));
    }

    pub(crate) fn record_removal(&mut self, id: &str) {
        if let Some(index) = self.arrival_indices.remove(id) {
            self.arrivals[index] = None;
        }
        self.moves.remove(id);
        self.removed_ids.insert(id.into());
    }

    pub(crate) fn record_event(&mut self, event: &Event) {
        match (&event.kind, event.cluster_id) {
            (EventKind::Moved { document_id, .. }, id) => self.record_move(document_id, id),
            (EventKind::Merged { target_id }, Some(id)) => _ = self.merges.insert(id, *target_id),
            (EventKind::Expired, Some(id)) => _ = self.expiries.insert(id, true),
            (EventKind::Reopened, Some(id)) => _ = self.expiries.insert(id, false),
            _ => {}
        }
    }

    pub(crate) fn record_cluster_row(&mut self, row: &ClusterRow) {
        let mut description = row.description.clone();
        // Most stories have one document, and their summaries would double the archive's size.
        if row.size == 1 {
            description.summary.clear();
        }
        if row.size > 0 {
            self.insert_description(row.id, description);
        }
    }

    pub(crate) fn invalidate_description(&mut self, id: ClusterId) {
        self.invalidated_ids.insert(id);
    }

    pub(crate) fn record_progress(&mut self, store: &ClusterStore) {
        self.progress = StreamProgress {
            position: store.position(),
            event_count: store.events().last_sequence_number(),
            window_start: store.window().start(),
            clock_ms: store.clock().now_ms(),
        };
    }

    fn insert_description(&mut self, id: ClusterId, description: Description) {
        self.invalidated_ids.remove(&id);
        self.descriptions.insert(id, description);
    }

    fn push_arrival(&mut self, mut arrival: Arrival) {
        let id = &arrival.document.id;
        self.moves.remove(id);
        let previous_index = self.arrival_indices.insert(id.clone(), self.arrivals.len());
        if let Some(previous) = previous_index.and_then(|index| self.arrivals[index].take()) {
            arrival.first_index = previous.first_index;
        }
        self.arrivals.push(Some(arrival));
    }

    fn record_move(&mut self, id: &str, cluster_id: Option<ClusterId>) {
        let index = self.arrival_indices.get(id);
        match index.and_then(|&index| self.arrivals[index].as_mut()) {
            Some(arrival) => arrival.document.cluster_id = cluster_id,
            None => _ = self.moves.insert(id.into(), cluster_id),
        }
    }
}
