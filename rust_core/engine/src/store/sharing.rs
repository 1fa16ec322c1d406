//! Operations on ids that several shards share, and the concatenation of several stores.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::{Cluster, ClusterStore, DocumentWindow, EventKind, MembershipObserver, StoredDocument};
use crate::error::Result;
use crate::ids::{ClusterId, ClusterSlot, IdBounds, StreamPosition, TermId};
use crate::time::TimeRange;
use crate::vocabulary::UNKNOWN_TERM;

/// The slot in a concatenated store for each slot of one source.
pub type SlotMapping = BTreeMap<ClusterSlot, ClusterSlot>;

impl ClusterStore {
    pub fn id_bounds(&self) -> IdBounds {
        IdBounds {
            cluster_id: self.next_id,
            document_number: self.position() * self.id_stride,
        }
    }

    /// Makes an empty store skip the ids below `bounds`. It has no effect on any other store.
    pub fn skip_issued_ids(&mut self, bounds: IdBounds) {
        if self.window.document_count() == 0 {
            self.next_id += bounds
                .cluster_id
                .saturating_sub(self.next_id)
                .next_multiple_of(self.id_stride);
            let start = self
                .position()
                .max(bounds.document_number.div_ceil(self.id_stride));
            self.window = DocumentWindow::starting_at(start);
        }
    }

    /// Pairs of a merged id and its target, oldest first.
    pub fn merge_history(&self) -> impl DoubleEndedIterator<Item = (ClusterId, ClusterId)> {
        self.merge_history.iter().copied()
    }

    /// Shared ids that have expired in this shard, but perhaps not in the others.
    pub fn locally_expired_ids(&self) -> impl Iterator<Item = ClusterId> {
        self.locally_expired_ids.iter().copied()
    }

    /// Records that a shared id has expired in every shard. Exactly one shard emits the event.
    pub fn confirm_shared_expiry(&mut self, id: ClusterId, should_emit_event: bool) {
        if self.locally_expired_ids.remove(&id) && should_emit_event {
            self.emit_event(Some(id), EventKind::Expired);
        }
    }

    /// Makes the local cluster `id`, if it exists, part of the shared cluster `shared_id`.
    pub fn join_shared_cluster(
        &mut self,
        id: ClusterId,
        shared_id: ClusterId,
        observer: &mut dyn MembershipObserver,
    ) {
        let Some(slot) = self.find_slot(id) else {
            return;
        };
        let shared_slot = self.merge_into_id(slot, self.resolve_alias(shared_id), observer);
        self.mark_shared(shared_slot);
    }

    /// Merges the cluster at `slot` into the cluster `target_id`, or gives it that id if there is
    /// no such cluster. `target_id` must not be an alias. Returns the resulting slot.
    pub(super) fn merge_into_id(
        &mut self,
        slot: ClusterSlot,
        target_id: ClusterId,
        observer: &mut dyn MembershipObserver,
    ) -> ClusterSlot {
        let Some(target_slot) = self.find_slot(target_id) else {
            self.change_cluster_id(slot, target_id);
            return slot;
        };
        if target_slot != slot {
            self.merge_clusters(slot, target_slot, observer);
        }
        target_slot
    }

    /// The slot for the shared cluster `id`, which is created empty if this shard lacks it.
    pub fn acquire_shared_cluster(&mut self, id: ClusterId) -> ClusterSlot {
        let slot = match self.find_slot(id) {
            None if self.resolve_alias(id) == id => self.allocate_slot(Cluster {
                id,
                is_confirmed: true,
                ..Cluster::default()
            }),
            Some(slot) if self[slot].id == id => slot,
            // The id has become an alias in this shard, and an alias is never revived.
            _ => self.create_cluster(),
        };
        self.locally_expired_ids.remove(&id);
        self.mark_shared(slot);
        slot
    }

    /// A store with the clusters and documents of all `sources`, which continues the ids and the
    /// events of the first. Each source comes with the mapping of its term ids.
    pub fn concatenate(sources: &[(&Self, Vec<TermId>)]) -> Result<(Self, Vec<SlotMapping>)> {
        let first = sources[0].0;
        let mut store = Self {
            window: DocumentWindow::starting_at(first.position()),
            events: first.events.clone(),
            journal: first.journal.clone(),
            clock: first.clock.clone(),
            next_id: first.next_id,
            id_stride: first.id_stride,
            confirmation_size: first.confirmation_size,
            ..Self::default()
        };
        for (source, _) in sources {
            store.skip_issued_ids(source.id_bounds());
        }
        let mut slot_mappings = Vec::new();
        for (index, (source, _)) in sources.iter().enumerate() {
            let has_id_conflict = sources[..index]
                .iter()
                .any(|(earlier, _)| earlier.issues_same_ids_as(source));
            slot_mappings.push(store.import_clusters(source, has_id_conflict));
        }

        // Interleaving by age makes a full window keep the newest documents of every source.
        let mut order: Vec<(usize, StreamPosition)> = Vec::new();
        for (index, (source, _)) in sources.iter().enumerate() {
            order.extend(
                source
                    .window
                    .documents()
                    .map(|(position, _)| (index, position)),
            );
        }
        order.sort_by_key(|&(index, position)| {
            (Reverse(sources[index].0.position() - position), index)
        });
        let position_sum = sources.iter().map(|(source, _)| source.position()).sum();
        let end = store.position().max(position_sum).max(order.len() as u64);
        let start = end - order.len() as u64;
        let new_positions: BTreeMap<_, _> = order.iter().copied().zip(start..).collect();
        let mut generated_ids = BTreeSet::new();
        let documents = order.iter().map(|&(index, position)| {
            let (source, term_mapping) = &sources[index];
            let mut document = copy_with_term_mapping(&source.window[position], term_mapping);
            document.cluster_slot = document
                .cluster_slot
                .map(|slot| slot_mappings[index][&slot]);
            document.canonical_position = document
                .canonical_position
                .map(|position| new_positions[&(index, position)]);
            // Equal generated ids in two sources do not denote the same document.
            while document.id.starts_with('#') && !generated_ids.insert(document.id.clone()) {
                document.id.insert(0, '#');
            }
            document
        });
        store.window = DocumentWindow::from_documents(start, end, (start..).zip(documents))?;
        store.rebuild_indexes()?;
        Ok((store, slot_mappings))
    }

    fn mark_shared(&mut self, slot: ClusterSlot) {
        if !std::mem::replace(&mut self.get_cluster_mut(slot).is_shared, true) {
            self.journal.record_change(self[slot].id, 0);
        }
    }

    fn change_cluster_id(&mut self, slot: ClusterSlot, target_id: ClusterId) {
        let previous_id = std::mem::replace(&mut self.get_cluster_mut(slot).id, target_id);
        self.slots_by_id.remove(&previous_id);
        self.slots_by_id.insert(target_id, slot);
        self.emit_event(Some(previous_id), EventKind::Merged { target_id });
        self.record_alias(previous_id, target_id);
        self.journal.invalidate_description(target_id);
        self.journal.record_moves(self[slot].members.clone());
    }

    /// Whether both stores have issued cluster ids from the same residue class.
    fn issues_same_ids_as(&self, other: &Self) -> bool {
        let get_residue_class = |store: &Self| {
            (store.events.last_sequence_number() > 0)
                .then_some((store.id_stride, store.next_id % store.id_stride))
        };
        get_residue_class(self).is_some() && get_residue_class(self) == get_residue_class(other)
    }

    /// Adds the clusters of `source`, without members. They get new ids if `should_renumber`.
    fn import_clusters(&mut self, source: &Self, should_renumber: bool) -> SlotMapping {
        if !should_renumber {
            self.import_history(source);
        }
        let mut slot_mapping = SlotMapping::new();
        for (source_slot, imported) in source.clusters() {
            let id = self.resolve_alias(imported.id);
            let slot = match self.find_slot(id) {
                _ if should_renumber => self.create_cluster(),
                Some(existing_slot) => existing_slot,
                None => self.allocate_slot(Cluster {
                    id,
                    is_expired: true,
                    ..Cluster::default()
                }),
            };
            let cluster = self.get_cluster_mut(slot);
            cluster.is_expired = imported.is_expired && (cluster.is_expired || should_renumber);
            cluster.size += imported.size;
            cluster.add_evicted_source_counts(imported);
            cluster.distinct_count += imported.distinct_count;
            cluster.is_confirmed |= imported.is_confirmed;
            cluster.is_shared |= imported.is_shared;
            cluster.time_range = TimeRange::union(cluster.time_range, imported.time_range);
            slot_mapping.insert(source_slot, slot);
        }
        slot_mapping
    }

    /// Adds the aliases and locally expired ids of `source`, and takes its clock if that is later.
    fn import_history(&mut self, source: &Self) {
        for (merged_id, target_id) in source.merge_history() {
            let is_known =
                self.aliases.contains_key(&merged_id) || self.slots_by_id.contains_key(&merged_id);
            if !is_known && self.resolve_alias(target_id) != merged_id {
                self.record_alias(merged_id, target_id);
            }
        }
        self.locally_expired_ids.extend(&source.locally_expired_ids);
        if source.clock.now_ms() > self.clock.now_ms() {
            self.clock = source.clock.clone();
        }
    }
}

fn copy_with_term_mapping(document: &StoredDocument, term_mapping: &[TermId]) -> StoredDocument {
    let mut copy = StoredDocument {
        duplicate_positions: BTreeSet::new(),
        ..document.clone()
    };
    let features = &mut copy.features;
    let terms = features
        .terms
        .iter()
        .map(|term| term.with_id(term_mapping[term.id() as usize]));
    features.terms = terms.filter(|term| term.id() != UNKNOWN_TERM).collect();
    copy
}
