//! Copies of the window, for an archive that does not follow each change of the model.

use super::ModelReader;
use crate::ids::{ClusterId, StreamPosition};
use crate::model::ChangeSet;
use crate::store::EventKind;

impl ModelReader<'_> {
    /// The position and the event count. One of them increases with every change of a membership.
    pub fn get_version(self) -> (StreamPosition, u64) {
        let store = self.state.store();
        (store.position(), store.events().last_sequence_number())
    }

    /// The documents of the window, the retained merges and the state of each cluster.
    pub fn export_window(self) -> ChangeSet {
        let mut changes = ChangeSet::default();
        changes.record_store(self.state.store());
        changes.record_progress(self.state.store());
        changes
    }

    /// The changes since the model was at `position` and `event_count`, or None if it no longer
    /// retains all of them. No models may have been merged into it since.
    pub fn export_changes(self, position: StreamPosition, event_count: u64) -> Option<ChangeSet> {
        let (store, window) = (self.state.store(), self.state.store().window());
        let mut events = store.events().iter_after(event_count).peekable();
        let has_gap = (events.peek()).is_some_and(|event| event.sequence_number > event_count + 1);
        if has_gap || position < window.start() {
            return None;
        }
        let mut changes = ChangeSet::default();
        for event in events {
            changes.record_event(event);
            if let (EventKind::Moved { document_id, .. }, None) = (&event.kind, event.cluster_id)
                && window.find_by_id(document_id).is_none()
            {
                changes.record_removal(document_id);
            }
        }
        for position in (position..window.end()).filter(|&each| window.get(each).is_some()) {
            changes.record_arrival(store, position);
        }
        changes.record_progress(store);
        Some(changes)
    }

    /// The id, the size and the number of distinct documents of each cluster.
    pub fn list_cluster_sizes(self) -> Vec<(ClusterId, u64, u64)> {
        let clusters = self.state.store().clusters();
        clusters
            .map(|(_, cluster)| (cluster.id, cluster.size, cluster.distinct_count))
            .collect()
    }

    /// The positions of the documents that clusters keep from before the start of the window.
    pub fn list_retained_positions(self) -> Vec<StreamPosition> {
        let window = self.state.store().window();
        let positions = window.documents().map(|(position, _)| position);
        positions
            .take_while(|&each| each < window.start())
            .collect()
    }
}
