//! Applies refinement's changes to the store, which reports them back to the graph.

use super::StoryStrategy;
use super::matching::Matcher;
use super::refinement::{StoryEditor, StoryMerger};
use crate::ids::{ClusterSlot, StreamPosition};
use crate::store::ClusterStore;

pub struct StoreEditor<'a> {
    pub strategy: &'a mut StoryStrategy,
    pub store: &'a mut ClusterStore,
    /// Two ids that other shards use are merged only with all shards in view.
    pub can_merge_shared: bool,
}

impl StoryMerger for StoreEditor<'_> {
    fn get_matcher(&self) -> Matcher<'_> {
        self.strategy.get_matcher()
    }

    fn can_merge(&self, first: ClusterSlot, second: ClusterSlot) -> bool {
        self.can_merge_shared || !(self.store[first].is_shared && self.store[second].is_shared)
    }

    fn merge_stories(&mut self, first: ClusterSlot, second: ClusterSlot) -> ClusterSlot {
        let (target_slot, source_slot) = self.store.select_merge_target(first, second);
        self.store
            .merge_clusters(source_slot, target_slot, self.strategy);

        target_slot
    }
}

impl StoryEditor for StoreEditor<'_> {
    fn split_story(&mut self, slot: ClusterSlot, positions: &[StreamPosition]) -> ClusterSlot {
        let child_slot = self.store.split_cluster(slot, positions, self.strategy);
        self.store.recompute_time_range(slot);
        child_slot
    }

    fn move_documents(
        &mut self,
        slot: ClusterSlot,
        moves: &[(StreamPosition, Option<ClusterSlot>)],
    ) -> Vec<ClusterSlot> {
        let mut target_slots = Vec::new();
        for &(position, target_slot) in moves {
            target_slots.push(match target_slot {
                Some(target_slot) => {
                    self.store
                        .move_document(position, target_slot, self.strategy);

                    target_slot
                }
                None => self.store.split_cluster(slot, &[position], self.strategy),
            });
        }
        self.store.recompute_time_range(slot);
        target_slots
    }
}
