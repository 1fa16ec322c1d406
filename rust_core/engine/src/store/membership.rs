//! The only implementation of each membership change. Ingestion, refinement and sharding call it.

use std::sync::Arc;

use compact_str::CompactString;
use textshoal_algorithms::linear_algebra::QuantizedVector;

use super::window::Promotion;
use super::{Cluster, ClusterStore, EventKind, MAJOR_CHANGE, MAX_RETAINED_IDS, StoredDocument};
use crate::ids::{ClusterId, ClusterSlot, StreamPosition};
use crate::time::TimeRange;
use crate::vocabulary::TermCount;

/// State that is derived from memberships. A strategy learns of a new document by assigning it.
pub trait MembershipObserver {
    /// A distinct document changed its cluster.
    fn on_document_moved(&mut self, _position: StreamPosition, _target_slot: ClusterSlot) {}

    /// A distinct document without duplicates left the window.
    fn on_document_removed(&mut self, _position: StreamPosition, _is_eviction: bool) {}

    /// A distinct document left the window, and one of its duplicates took over its features.
    fn on_duplicate_promoted(
        &mut self,
        _position: StreamPosition,
        _promoted_position: StreamPosition,
    ) {
    }

    /// A live cluster expired, or was merged into another. Its slot may be reused.
    fn on_cluster_closed(&mut self, _slot: ClusterSlot) {}
}

impl ClusterStore {
    /// Creates an empty cluster with a new id.
    pub fn create_cluster(&mut self) -> ClusterSlot {
        let id = self.next_id;
        self.next_id += self.id_stride;
        self.emit_event(Some(id), EventKind::Born);
        self.allocate_slot(Cluster {
            id,
            ..Cluster::default()
        })
    }

    /// Appends a document at the next position.
    pub fn insert_document(&mut self, document: StoredDocument) {
        if let Some(slot) = document.cluster_slot {
            self.reopen_cluster(slot);
            let position = self.position();
            self.get_cluster_mut(slot).members.insert(position);
            self.increase_counts(
                slot,
                1,
                document.is_distinct().into(),
                TimeRange::from_timestamp(document.timestamp_ms),
            );
        }
        self.window.push_document(document);
    }

    /// Takes a document out of the window and out of its cluster's counts. It emits no event for
    /// the document, as in a replacement.
    pub fn remove_document(
        &mut self,
        position: StreamPosition,
        observer: &mut dyn MembershipObserver,
    ) -> StoredDocument {
        let document = self.take_document(position, Promotion::Oldest, observer);
        if let Some(slot) = document.cluster_slot {
            self.get_cluster_mut(slot)
                .decrease_counts(1, document.is_distinct().into());
            self.journal.invalidate_description(self[slot].id);
        }
        self.detach_document(position, &document, observer);
        document
    }

    /// Applies a removal record: [`Self::remove_document`] with an event, at its own position.
    pub fn apply_removal_record(
        &mut self,
        position: StreamPosition,
        observer: &mut dyn MembershipObserver,
    ) -> StoredDocument {
        let document = &self.window[position];
        let kind = EventKind::Moved {
            document_id: document.id.clone(),
            previous_id: self.get_cluster_id(document),
        };
        self.emit_event(None, kind);
        let document = self.remove_document(position, observer);
        self.window.skip_position();
        document
    }

    /// Takes a document that has left the window out of the counts of cluster `id`, if that exists.
    pub fn remove_evicted_document(
        &mut self,
        id: ClusterId,
        is_distinct: bool,
        source: Option<&str>,
    ) {
        let Some(slot) = self.find_slot(id) else {
            return;
        };
        // Eviction promotes a duplicate, which then stands for its evicted canonical document.
        let window_distinct_count = self.distinct_positions(slot).take(1).count() as u64;
        let cluster = self.get_cluster_mut(slot);
        let has_evicted_document = cluster.size > cluster.members.len() as u64;
        let is_counted = is_distinct && cluster.distinct_count > window_distinct_count;
        cluster.decrease_counts(has_evicted_document.into(), is_counted.into());
        if let Some(source) = source
            && let Some(count) = cluster.evicted_source_counts.get_mut(source)
        {
            *count -= 1;
            if *count == 0 {
                cluster.evicted_source_counts.remove(source);
            }
        }
        self.journal.invalidate_description(id);
    }

    /// Emits the event of a removal record for a document that has left the window, and takes the
    /// record's position.
    pub fn apply_evicted_removal_record(
        &mut self,
        document_id: CompactString,
        previous_id: Option<ClusterId>,
    ) {
        self.emit_event(
            None,
            EventKind::Moved {
                document_id,
                previous_id,
            },
        );
        self.window.skip_position();
    }

    /// Takes a document out of the window. Its cluster's size still counts it.
    pub fn evict_document(
        &mut self,
        position: StreamPosition,
        observer: &mut dyn MembershipObserver,
    ) {
        let document = self.take_document(position, Promotion::Newest, observer);
        let Some(slot) = document.cluster_slot else {
            return;
        };
        let cluster = self.get_cluster_mut(slot);
        let id = cluster.id;
        if cluster.members.len() > 1
            && let Some(source) = &document.metadata.source
        {
            cluster.count_evicted_documents(source, 1);
        }
        self.detach_document(position, &document, observer);
        self.journal.record_eviction(id, document);
    }

    /// Shrinks the window to `window_size` positions. Each cluster keeps its newest
    /// `min_retained_count` documents even if they are older than that.
    pub fn evict_overflow(
        &mut self,
        window_size: usize,
        min_retained_count: usize,
        observer: &mut dyn MembershipObserver,
    ) {
        while self.window.end() - self.window.start() > window_size as u64 {
            let oldest_position = self.window.start();
            match self
                .window
                .get(oldest_position)
                .map(|document| document.cluster_slot)
            {
                Some(Some(slot)) if min_retained_count > 0 => {
                    while self[slot].members.len() > min_retained_count
                        && let Some(&position) = self[slot].members.first()
                        && position <= oldest_position
                    {
                        self.evict_document(position, observer);
                    }
                }
                Some(_) => self.evict_document(oldest_position, observer),
                None => {}
            }
            self.window.advance_start();
        }
    }

    /// Moves a distinct document, with its duplicates, to another cluster. A source cluster that
    /// becomes empty stays live until [`Self::expire_empty_clusters`].
    pub fn move_document(
        &mut self,
        position: StreamPosition,
        target_slot: ClusterSlot,
        observer: &mut dyn MembershipObserver,
    ) {
        let document = &self.window[position];
        let Some(source_slot) = document.cluster_slot.filter(|&slot| slot != target_slot) else {
            return;
        };
        observer.on_document_moved(position, target_slot);
        let positions: Vec<StreamPosition> = std::iter::once(position)
            .chain(document.duplicate_positions.iter().copied())
            .collect();
        self.reopen_cluster(source_slot);
        self.reopen_cluster(target_slot);
        let (source_id, target_id) = (self[source_slot].id, self[target_slot].id);
        for &position in &positions {
            self.get_cluster_mut(source_slot).members.remove(&position);
            self.get_cluster_mut(target_slot).members.insert(position);
            self.window[position].cluster_slot = Some(target_slot);
            let kind = EventKind::Moved {
                document_id: self.window[position].id.clone(),
                previous_id: Some(source_id),
            };
            self.emit_event(Some(target_id), kind);
        }
        let time_range = TimeRange::from_timestamps(
            positions
                .iter()
                .map(|&position| self.window[position].timestamp_ms),
        );
        self.get_cluster_mut(source_slot)
            .decrease_counts(positions.len() as u64, 1);
        self.journal.record_change(source_id, MAJOR_CHANGE);
        self.increase_counts(target_slot, positions.len() as u64, 1, time_range);
    }

    /// Moves all documents of the source to the target, and makes the source's id an alias.
    pub fn merge_clusters(
        &mut self,
        source_slot: ClusterSlot,
        target_slot: ClusterSlot,
        observer: &mut dyn MembershipObserver,
    ) {
        self.reopen_cluster(source_slot);
        self.reopen_cluster(target_slot);
        observer.on_cluster_closed(source_slot);
        for position in self.distinct_positions(source_slot) {
            observer.on_document_moved(position, target_slot);
        }
        let source = self.free_slot(source_slot);
        self.journal.record_moves(source.members.iter().copied());
        self.get_cluster_mut(target_slot)
            .add_evicted_source_counts(&source);
        for &position in &source.members {
            self.window[position].cluster_slot = Some(target_slot);
        }
        self.get_cluster_mut(target_slot)
            .members
            .extend(source.members);
        let target_id = self[target_slot].id;
        self.emit_event(Some(source.id), EventKind::Merged { target_id });
        self.record_alias(source.id, target_id);
        self.increase_counts(
            target_slot,
            source.size,
            source.distinct_count,
            source.time_range,
        );
    }

    /// Creates a child of `parent_slot`, and moves the distinct documents at `positions` to it.
    pub fn split_cluster(
        &mut self,
        parent_slot: ClusterSlot,
        positions: &[StreamPosition],
        observer: &mut dyn MembershipObserver,
    ) -> ClusterSlot {
        self.reopen_cluster(parent_slot);
        let child_slot = self.create_cluster();
        self.emit_event(
            Some(self[child_slot].id),
            EventKind::Split {
                parent_id: self[parent_slot].id,
            },
        );
        for &position in positions {
            self.move_document(position, child_slot, observer);
        }
        child_slot
    }

    /// Marks a cluster as ended. It keeps its slot while it has documents in the window.
    pub fn expire_cluster(&mut self, slot: ClusterSlot, observer: &mut dyn MembershipObserver) {
        if self.is_live(slot) {
            observer.on_cluster_closed(slot);
            self.get_cluster_mut(slot).is_expired = true;
            let id = self[slot].id;
            if self[slot].is_shared {
                self.journal.record_change(id, 0);
                self.locally_expired_ids.insert(id);
                if self.locally_expired_ids.len() > MAX_RETAINED_IDS {
                    self.locally_expired_ids.pop_first();
                }
            } else {
                self.emit_event(Some(id), EventKind::Expired);
            }
        }
        if self[slot].members.is_empty() {
            let cluster = self.free_slot(slot);
            self.journal.record_closure(cluster);
        }
    }

    /// Makes a cluster live if it has expired, so that every change concerns live ids. A shared id
    /// whose expiry has not been announced needs no event.
    fn reopen_cluster(&mut self, slot: ClusterSlot) {
        let was_expired = std::mem::take(&mut self.get_cluster_mut(slot).is_expired);
        let id = self[slot].id;
        if was_expired {
            self.journal.record_change(id, 0);
        }
        if was_expired && !self.locally_expired_ids.remove(&id) {
            self.emit_event(Some(id), EventKind::Reopened);
        }
    }

    pub fn expire_empty_clusters(&mut self, observer: &mut dyn MembershipObserver) {
        for slot in self.select_live_slots(|cluster| cluster.members.is_empty()) {
            self.expire_cluster(slot, observer);
        }
    }

    /// Replaces the dense vector of a distinct document. The caller must then rebuild everything
    /// that derives from it.
    pub fn replace_dense(&mut self, position: StreamPosition, dense: QuantizedVector) {
        self.window[position].features.dense = dense;
    }

    /// Replaces the time at which a misdated document counts. Its publication time is unchanged.
    pub fn replace_timestamp(&mut self, position: StreamPosition, timestamp_ms: Option<i64>) {
        self.window[position].timestamp_ms = timestamp_ms;
    }

    /// Replaces the term counts of a distinct document.
    pub fn replace_terms(&mut self, position: StreamPosition, terms: Arc<[TermCount]>) {
        self.window[position].features.terms = terms;
    }

    pub fn replace_keywords(&mut self, position: StreamPosition, keywords: Box<str>) {
        self.window[position].features.text.keywords = keywords;
    }

    /// Replaces `document_ids` with the empty id in the retained events.
    pub fn erase_event_ids(&mut self, document_ids: &[String]) {
        self.events.erase_document_ids(document_ids);
    }

    /// Narrows a cluster's time range to its documents, unless some have been evicted.
    pub fn recompute_time_range(&mut self, slot: ClusterSlot) {
        let Cluster { members, size, .. } = &self[slot];
        if members.len() as u64 == *size {
            let time_range = TimeRange::from_timestamps(
                members
                    .iter()
                    .map(|&position| self.window[position].timestamp_ms),
            );
            if self[slot].time_range != time_range {
                self.get_cluster_mut(slot).time_range = time_range;
                self.journal.record_change(self[slot].id, 0);
            }
        }
    }

    fn take_document(
        &mut self,
        position: StreamPosition,
        promotion: Promotion,
        observer: &mut dyn MembershipObserver,
    ) -> StoredDocument {
        let was_distinct = self.window[position].is_distinct();
        let document = self.window.take_document(position, promotion);
        match document.canonical_position {
            _ if !was_distinct => {}
            Some(promoted_position) => observer.on_duplicate_promoted(position, promoted_position),
            None => observer.on_document_removed(position, matches!(promotion, Promotion::Newest)),
        }
        document
    }

    /// Unlinks a document that has left the window, and expires its cluster if that is now empty.
    fn detach_document(
        &mut self,
        position: StreamPosition,
        document: &StoredDocument,
        observer: &mut dyn MembershipObserver,
    ) {
        let Some(slot) = document.cluster_slot else {
            return;
        };
        self.get_cluster_mut(slot).members.remove(&position);

        if self[slot].members.is_empty() {
            self.expire_cluster(slot, observer);
        }
    }

    fn increase_counts(
        &mut self,
        slot: ClusterSlot,
        size: u64,
        distinct_count: u64,
        time_range: Option<TimeRange>,
    ) {
        self.journal.record_change(self[slot].id, size);
        let confirmation_size = self.confirmation_size;
        let cluster = self.get_cluster_mut(slot);
        cluster.size += size;
        cluster.distinct_count += distinct_count;
        cluster.time_range = TimeRange::union(cluster.time_range, time_range);
        if !cluster.is_confirmed && cluster.distinct_count >= confirmation_size {
            cluster.is_confirmed = true;
            self.emit_event(Some(self[slot].id), EventKind::Confirmed);
        }
    }
}
