//! Operations that reconcile the store with output that another version published.

use std::collections::BTreeSet;

use super::{ClusterStore, EventKind, MembershipObserver};
use crate::error::{Error, Result};
use crate::ids::{ClusterId, StreamPosition};

/// The largest integer that every JSON parser reads exactly.
const MAX_IDENTIFIER: u64 = (1 << 53) - 1;

impl ClusterStore {
    pub fn validate_reservation(&self, cluster_count: u64, event_count: u64) -> Result<()> {
        let max_cluster_count = MAX_IDENTIFIER.saturating_sub(self.next_id) / self.id_stride;
        let max_event_count = MAX_IDENTIFIER.saturating_sub(self.events.last_sequence_number());
        for (name, count, max_count) in [
            ("cluster_count", cluster_count, max_cluster_count),
            ("event_count", event_count, max_event_count),
        ] {
            if count > max_count {
                let expected = format!("at most {max_count}");
                return Err(Error::invalid_value(name, count, expected));
            }
        }
        Ok(())
    }

    /// Skips cluster ids and event numbers. The reservation must be valid.
    pub fn reserve_identifiers(&mut self, cluster_count: u64, event_count: u64) {
        self.next_id += cluster_count * self.id_stride;
        self.events.skip_sequence_numbers(event_count);
    }

    /// Fails for an id that this store could still give to a new cluster.
    pub fn validate_issued_id(&self, id: ClusterId) -> Result<()> {
        let is_local = id % self.id_stride == self.next_id % self.id_stride;
        if id > MAX_IDENTIFIER || (is_local && id >= self.next_id) {
            let expected = "an id that has been issued or reserved";
            return Err(Error::invalid_value("a cluster id", id, expected));
        }
        Ok(())
    }

    /// Makes `source_id` an alias of `target_id`. Neither needs to have a cluster in this store.
    pub fn merge_cluster_ids(
        &mut self,
        source_id: ClusterId,
        target_id: ClusterId,
        observer: &mut dyn MembershipObserver,
    ) {
        let (source_id, target_id) = (self.resolve_alias(source_id), self.resolve_alias(target_id));
        if source_id == target_id {
            return;
        }
        if let Some(slot) = self.find_slot(source_id) {
            self.merge_into_id(slot, target_id, observer);
        } else {
            self.emit_event(Some(source_id), EventKind::Merged { target_id });
            self.record_alias(source_id, target_id);
        }
    }

    /// Emits a move, with no previous cluster, for each document from `start_position` on, and
    /// for each of `document_ids` that is in the window.
    pub fn republish_memberships(
        &mut self,
        start_position: StreamPosition,
        document_ids: &[String],
    ) {
        let window = &self.window;
        let positions: BTreeSet<StreamPosition> = window
            .documents()
            .map(|(position, _)| position)
            .filter(|&position| position >= start_position)
            .chain(document_ids.iter().filter_map(|id| window.find_by_id(id)))
            .collect();
        for position in positions {
            let document = &self.window[position];
            let kind = EventKind::Moved {
                document_id: document.id.clone(),
                previous_id: None,
            };
            self.emit_event(self.get_cluster_id(document), kind);
        }
    }
}
