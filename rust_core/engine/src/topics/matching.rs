//! Applies a new partition as moves between existing clusters, so that cluster ids persist.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use crate::ids::{ClusterSlot, StreamPosition};
use crate::store::{ClusterStore, MembershipObserver};

/// The weight in an overlap of a document that was already in the previous refit.
const REFITTED_DOCUMENT_WEIGHT: u64 = 1_000;
/// Until the refits have seen this many documents for each topic, an id has no settled subject.
const MIN_DOCUMENTS_PER_STABLE_TOPIC: u64 = 20;

/// The correspondence between the current clusters and the columns of a new partition.
pub struct PartitionMatching {
    /// Each distinct document, with its new column.
    labels: Vec<(StreamPosition, u32)>,
    /// The pairs of a cluster and a column that share documents, largest overlap first.
    overlaps: Vec<(ClusterSlot, u32)>,
    last_refit_position: StreamPosition,
}

impl PartitionMatching {
    pub fn new(
        store: &ClusterStore,
        labels: Vec<(StreamPosition, u32)>,
        last_refit_position: StreamPosition,
    ) -> Self {
        let mut weights: BTreeMap<(ClusterSlot, u32), u64> = BTreeMap::new();
        for &(position, column) in &labels {
            if let Some(slot) = store.window()[position].cluster_slot {
                *weights.entry((slot, column)).or_default() += if position < last_refit_position {
                    REFITTED_DOCUMENT_WEIGHT
                } else {
                    1
                };
            }
        }
        let mut overlaps: Vec<(ClusterSlot, u32)> = weights.keys().copied().collect();
        overlaps.sort_by_key(|pair| Reverse(weights[pair]));
        Self {
            labels,
            overlaps,
            last_refit_position,
        }
    }

    /// Greedily gives each of `k` columns the unmatched cluster that overlaps it most.
    pub fn match_clusters(&self, k: usize) -> Vec<Option<ClusterSlot>> {
        let (mut slots_by_column, mut matched_slots) = (vec![None; k], BTreeSet::new());
        for &(slot, column) in &self.overlaps {
            if slots_by_column[column as usize].is_none() && matched_slots.insert(slot) {
                slots_by_column[column as usize] = Some(slot);
            }
        }
        slots_by_column
    }

    /// [`Self::match_clusters`], with a cluster split off for each non-empty column that has none.
    pub fn match_or_split_clusters(
        &self,
        k: usize,
        store: &mut ClusterStore,
        observer: &mut dyn MembershipObserver,
    ) -> Vec<Option<ClusterSlot>> {
        let mut slots_by_column = self.match_clusters(k);
        // An id may change its subject early in a stream, or if the next merge plan redefines it.
        let is_early = self.last_refit_position < MIN_DOCUMENTS_PER_STABLE_TOPIC * k as u64;
        let mut reusable_slots: Vec<ClusterSlot> = find_unmatched_slots(store, &slots_by_column)
            .into_iter()
            .filter(|&slot| is_early || store[slot].is_shared)
            .collect();
        for &(slot, column) in &self.overlaps {
            slots_by_column[column as usize].get_or_insert_with(|| {
                reusable_slots
                    .pop()
                    .unwrap_or_else(|| store.split_cluster(slot, &[], observer))
            });
        }
        slots_by_column
    }

    /// Moves every document to the cluster of its column. An unmatched cluster is merged into the
    /// one that receives most of it. An emptied cluster expires, and leaves `slots_by_column`.
    pub fn move_documents(
        &self,
        slots_by_column: &mut [Option<ClusterSlot>],
        store: &mut ClusterStore,
        observer: &mut dyn MembershipObserver,
    ) {
        let unmatched_slots = find_unmatched_slots(store, slots_by_column);
        let mut merge_columns: BTreeMap<ClusterSlot, u32> = BTreeMap::new();
        for &(slot, column) in &self.overlaps {
            // One shard alone cannot merge a shared id.
            if unmatched_slots.contains(&slot) && !store[slot].is_shared {
                merge_columns.entry(slot).or_insert(column);
            }
        }
        for &(position, column) in &self.labels {
            let moves_by_merge = store.window()[position]
                .cluster_slot
                .is_some_and(|slot| merge_columns.get(&slot) == Some(&column));
            if !moves_by_merge && let Some(target_slot) = slots_by_column[column as usize] {
                store.move_document(position, target_slot, observer);
            }
        }
        for (source_slot, column) in merge_columns {
            if let Some(target_slot) = slots_by_column[column as usize] {
                store.merge_clusters(source_slot, target_slot, observer);
            }
        }
        store.expire_empty_clusters(observer);
        for entry in slots_by_column {
            *entry = entry.filter(|&slot| store.is_live(slot));
            if let Some(slot) = *entry {
                store.recompute_time_range(slot);
            }
        }
    }
}

fn find_unmatched_slots(
    store: &ClusterStore,
    slots_by_column: &[Option<ClusterSlot>],
) -> BTreeSet<ClusterSlot> {
    let matched_slots: BTreeSet<ClusterSlot> = slots_by_column.iter().flatten().copied().collect();
    store
        .live_clusters()
        .map(|(slot, _)| slot)
        .filter(|slot| !matched_slots.contains(slot))
        .collect()
}
