//! The documents of the window, the clusters, and which belongs to which.
//!
//! All mutation goes through [`ClusterStore`]'s methods, which emit the events and notify the
//! clustering strategy through [`MembershipObserver`].

mod cluster;
mod document;
mod events;
mod journal;
mod membership;
mod reconciliation;
mod serialization;
mod sharing;
mod window;

use std::collections::{BTreeSet, VecDeque};
use std::ops::Index;

use hashbrown::HashMap;

use crate::config::Settings;
use crate::ids::{ClusterId, ClusterSlot, StreamPosition};
use crate::time::EventClock;

pub use cluster::Cluster;
pub use document::{DocumentFeatures, StoredDocument};
pub use events::{Event, EventKind, EventLog};
pub use journal::{ChangeJournal, MAJOR_CHANGE};
pub use membership::MembershipObserver;
pub use sharing::SlotMapping;
pub use window::DocumentWindow;

/// Bounds both the merge history and the set of locally expired ids.
const MAX_RETAINED_IDS: usize = 200_000;

#[derive(Debug, Clone, Default)]
pub struct ClusterStore {
    window: DocumentWindow,
    events: EventLog,
    journal: ChangeJournal,
    clock: EventClock,
    clusters: Vec<Option<Cluster>>,
    free_slots: Vec<ClusterSlot>,
    next_id: ClusterId,
    /// The shard count: each shard issues the ids of one residue class.
    id_stride: u64,
    /// The number of distinct documents at which a cluster is confirmed.
    confirmation_size: u64,
    /// Pairs of a merged id and its target, oldest first.
    merge_history: VecDeque<(ClusterId, ClusterId)>,
    /// Shared ids that have expired in this shard. Their event waits for all the other shards.
    locally_expired_ids: BTreeSet<ClusterId>,
    aliases: HashMap<ClusterId, ClusterId>,
    slots_by_id: HashMap<ClusterId, ClusterSlot>,
}

impl ClusterStore {
    pub fn new(settings: &Settings) -> Self {
        Self {
            next_id: settings.shard,
            id_stride: settings.shards,
            confirmation_size: settings.confirm_at,
            ..Self::default()
        }
    }

    pub fn window(&self) -> &DocumentWindow {
        &self.window
    }

    pub fn events(&self) -> &EventLog {
        &self.events
    }

    pub fn clock(&self) -> &EventClock {
        &self.clock
    }

    /// The position of the next record.
    pub fn position(&self) -> StreamPosition {
        self.window.end()
    }

    /// In slot order. Includes expired clusters that still have documents in the window.
    pub fn clusters(&self) -> impl Iterator<Item = (ClusterSlot, &Cluster)> {
        (0..)
            .zip(&self.clusters)
            .filter_map(|(slot, cluster)| Some((slot, cluster.as_ref()?)))
    }

    pub fn cluster_count(&self) -> usize {
        self.slots_by_id.len()
    }

    pub fn live_clusters(&self) -> impl Iterator<Item = (ClusterSlot, &Cluster)> {
        self.clusters().filter(|(_, cluster)| !cluster.is_expired)
    }

    /// The slots of the live clusters that satisfy `predicate`, in ascending order.
    pub fn select_live_slots(&self, predicate: impl Fn(&Cluster) -> bool) -> Vec<ClusterSlot> {
        self.live_clusters()
            .filter(|(_, cluster)| predicate(cluster))
            .map(|(slot, _)| slot)
            .collect()
    }

    pub fn is_live(&self, slot: ClusterSlot) -> bool {
        matches!(self.clusters.get(slot as usize), Some(Some(cluster)) if !cluster.is_expired)
    }

    /// The id that `id` has been merged into, transitively, or `id` itself.
    pub fn resolve_alias(&self, id: ClusterId) -> ClusterId {
        resolve_alias(&self.aliases, id)
    }

    /// The slot of cluster `id`, or of the cluster that it has been merged into.
    pub fn find_slot(&self, id: ClusterId) -> Option<ClusterSlot> {
        self.slots_by_id.get(&self.resolve_alias(id)).copied()
    }

    pub fn get_cluster_id(&self, document: &StoredDocument) -> Option<ClusterId> {
        document.cluster_slot.map(|slot| self[slot].id)
    }

    /// The positions of a cluster's documents, without duplicates, oldest first.
    pub fn distinct_positions(
        &self,
        slot: ClusterSlot,
    ) -> impl DoubleEndedIterator<Item = StreamPosition> {
        self[slot]
            .members
            .iter()
            .copied()
            .filter(|&position| self.window[position].canonical_position.is_none())
    }

    /// The features of the documents at [`Self::distinct_positions`].
    pub fn distinct_features(&self, slot: ClusterSlot) -> impl Iterator<Item = &DocumentFeatures> {
        self.distinct_positions(slot)
            .map(|position| &self.window[position].features)
    }

    /// Orders two clusters for a merge as `(target, source)`. The target keeps its id.
    pub fn select_merge_target(
        &self,
        left: ClusterSlot,
        right: ClusterSlot,
    ) -> (ClusterSlot, ClusterSlot) {
        let get_priority = |cluster: &Cluster| {
            (
                cluster.is_shared,
                cluster.distinct_count,
                std::cmp::Reverse(cluster.id),
            )
        };
        if get_priority(&self[left]) > get_priority(&self[right]) {
            (left, right)
        } else {
            (right, left)
        }
    }

    pub fn observe_timestamp(&mut self, timestamp_ms: i64, source: Option<&str>) {
        self.clock.observe_timestamp(timestamp_ms, source);
    }

    /// Moves the events emitted since the last call to `target`.
    pub fn drain_events(&mut self, target: &mut Vec<Event>) {
        self.events.drain_pending(target);
    }

    fn emit_event(&mut self, cluster_id: Option<ClusterId>, kind: EventKind) {
        if let Some(id) = cluster_id {
            self.journal.record_change(id, 0);
        }
        if let EventKind::Moved { document_id, .. } = &kind
            && self.journal.tracks_moves
        {
            self.journal
                .record_moves(self.window.find_by_id(document_id));
        }
        self.events
            .append_event(self.position(), self.clock.now_ms(), cluster_id, kind);
    }

    fn get_cluster_mut(&mut self, slot: ClusterSlot) -> &mut Cluster {
        self.clusters[slot as usize]
            .as_mut()
            .expect("the slot is in use")
    }

    fn allocate_slot(&mut self, cluster: Cluster) -> ClusterSlot {
        let slot = self.free_slots.pop().unwrap_or_else(|| {
            self.clusters.push(None);
            self.clusters.len() as ClusterSlot - 1
        });
        self.slots_by_id.insert(cluster.id, slot);
        self.clusters[slot as usize] = Some(cluster);
        slot
    }

    fn free_slot(&mut self, slot: ClusterSlot) -> Cluster {
        let cluster = self.clusters[slot as usize]
            .take()
            .expect("the slot is in use");
        self.slots_by_id.remove(&cluster.id);
        self.free_slots.push(slot);
        cluster
    }

    fn record_alias(&mut self, merged_id: ClusterId, target_id: ClusterId) {
        if self.merge_history.len() >= MAX_RETAINED_IDS
            && let Some((oldest_id, _)) = self.merge_history.pop_front()
        {
            self.aliases.remove(&oldest_id);
        }
        self.merge_history.push_back((merged_id, target_id));
        self.aliases.insert(merged_id, target_id);
        self.journal.invalidate_description(merged_id);
    }
}

impl Index<ClusterSlot> for ClusterStore {
    type Output = Cluster;

    #[inline]
    fn index(&self, slot: ClusterSlot) -> &Cluster {
        self.clusters[slot as usize]
            .as_ref()
            .expect("the slot is in use")
    }
}

/// Follows `aliases` from `id` to the end of the chain. It terminates even on a cycle.
pub fn resolve_alias(aliases: &HashMap<ClusterId, ClusterId>, id: ClusterId) -> ClusterId {
    let chain = std::iter::successors(Some(id), |id| aliases.get(id).copied());
    chain.take(aliases.len() + 1).last().unwrap_or(id)
}

#[cfg(test)]
mod tests;
