//! The commands with which a migration reconciles the model with published output.

use super::ModelState;
use crate::ids::{ClusterId, StreamPosition};

impl ModelState {
    pub(crate) fn reserve_identifiers(&mut self, cluster_count: u64, event_count: u64) {
        self.store.reserve_identifiers(cluster_count, event_count);
    }

    /// `pairs` are `(source, target)`, and are applied in order.
    pub(crate) fn merge_cluster_ids(&mut self, pairs: &[(ClusterId, ClusterId)]) {
        for &(source_id, target_id) in pairs {
            self.store
                .merge_cluster_ids(source_id, target_id, self.strategy.observer_mut());
        }
    }

    pub(crate) fn republish_memberships(
        &mut self,
        start_position: StreamPosition,
        document_ids: &[String],
    ) {
        self.store
            .republish_memberships(start_position, document_ids);
    }
}
