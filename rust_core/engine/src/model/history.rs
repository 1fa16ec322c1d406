//! Connects one call to the archive: what it is told about old documents, and what it changes.

use compact_str::CompactString;
use hashbrown::HashMap;
use textshoal_input::Batch;

use super::changes::{ArchivedDocument, ChangeSet};
use super::result::Assignment;
use super::{BatchResult, DocumentTotals, ModelState};
use crate::ids::StreamPosition;

/// The part of a [`BatchResult`] that only a model with an archive has.
#[derive(Debug, Clone, Default)]
pub struct History {
    /// The archive's entries for the ids of the batch, as of before it. With None, a document
    /// outside the window is unknown.
    archived: Option<HashMap<CompactString, ArchivedDocument>>,
    pub(super) changes: ChangeSet,
    /// The number of the result's events that `changes` includes.
    recorded_event_count: usize,
    /// Likewise, of its cluster rows.
    recorded_row_count: usize,
}

impl History {
    pub fn new(archived: Option<Vec<ArchivedDocument>>) -> Self {
        Self {
            archived: archived.map(index_by_id),
            ..Self::default()
        }
    }
}

/// Brings the entries that were read for `batch` up to date with changes that the archive had not
/// committed yet. `pending` is in stream order.
pub fn update_archived_documents(
    archived: Vec<ArchivedDocument>,
    batch: &Batch,
    pending: &[&ChangeSet],
) -> Vec<ArchivedDocument> {
    let archived = index_by_id(archived);
    let update = |id| {
        let stored = archived.get(id).cloned();
        (pending.iter()).fold(stored, |entry, changes| changes.update_document(id, entry))
    };
    batch.iter_ids().filter_map(update).collect()
}

fn index_by_id(documents: Vec<ArchivedDocument>) -> HashMap<CompactString, ArchivedDocument> {
    let documents = documents.into_iter();
    documents.map(|entry| (entry.id.clone(), entry)).collect()
}

impl ModelState {
    /// Moves the events emitted since the last call to `result`, and to its change set.
    pub(crate) fn drain_events(&mut self, result: &mut BatchResult) {
        self.store.drain_events(&mut result.events);
        if let Some(history) = &mut result.history {
            for event in &result.events[history.recorded_event_count..] {
                history.changes.record_event(event);
            }
            history.recorded_event_count = result.events.len();
            for row in &result.cluster_rows[history.recorded_row_count..] {
                history.changes.record_cluster_row(row);
            }
            history.recorded_row_count = result.cluster_rows.len();
            history.changes.record_progress(&self.store);
        }
    }

    /// Records the whole window in `result`, after a merge has added documents without records.
    pub(crate) fn record_window(&mut self, result: &mut BatchResult) {
        if let Some(changes) = self.update_changes(result) {
            changes.record_store(&self.store);
        }
    }

    pub(super) fn record_arrival(&mut self, position: StreamPosition, result: &mut BatchResult) {
        if let Some(changes) = self.update_changes(result) {
            changes.record_arrival(&self.store, position);
        }
    }

    pub(super) fn record_removal(&mut self, id: &str, result: &mut BatchResult) {
        if let Some(changes) = self.update_changes(result) {
            changes.record_removal(id);
        }
    }

    /// The current version of document `id`, if it has left the window and is in the archive.
    pub(super) fn find_archived_document(
        &mut self,
        id: &str,
        result: &mut BatchResult,
    ) -> Option<ArchivedDocument> {
        let stored = result.history.as_ref()?.archived.as_ref()?.get(id).cloned();
        if self.store.window().find_by_id(id).is_some() {
            return None;
        }
        let mut document = self.update_changes(result)?.update_document(id, stored)?;
        document.cluster_id = document.cluster_id.map(|id| self.store.resolve_alias(id));
        Some(document)
    }

    /// Takes a replaced or removed document that has left the window out of the counts.
    pub(super) fn subtract_archived_document(
        &mut self,
        document: &ArchivedDocument,
        result: &mut BatchResult,
    ) {
        let is_duplicate = document.duplicate_of.is_some();
        self.totals.subtract(DocumentTotals {
            document_count: 1,
            duplicate_count: is_duplicate.into(),
            unclustered_count: document.cluster_id.is_none().into(),
        });
        if let (Some(id), Some(history)) = (document.cluster_id, &mut result.history) {
            history.changes.invalidate_description(id);
            self.store
                .remove_evicted_document(id, !is_duplicate, document.source.as_deref());
        }
    }

    fn update_changes<'a>(&mut self, result: &'a mut BatchResult) -> Option<&'a mut ChangeSet> {
        result.history.as_ref()?;
        self.drain_events(result);
        Some(&mut result.history.as_mut()?.changes)
    }
}

impl From<ArchivedDocument> for Assignment {
    fn from(document: ArchivedDocument) -> Self {
        Self {
            id: Some(document.id),
            cluster: document.cluster_id,
            score: document.score,
            duplicate_of: document.duplicate_of,
            position: document.position,
            ..Self::default()
        }
    }
}
