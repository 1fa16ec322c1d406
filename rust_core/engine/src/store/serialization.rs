//! Conversion of the store to and from its schema. Indexes are rebuilt, not stored.

use std::collections::BTreeSet;

use super::{Cluster, ClusterStore, DocumentWindow, EventLog, StoredDocument};
use crate::config::MAX_WINDOW_SIZE;
use crate::error::{Result, check_invariant};
use crate::ids::StreamPosition;
use crate::schema;
use crate::time::EventClock;

/// Leaves room to multiply a position by the shard count.
const MAX_STREAM_POSITION: StreamPosition = u64::MAX >> 16;

impl ClusterStore {
    /// Excludes the documents and the events, which have their own sections.
    pub fn to_schema(&self) -> schema::ClusterStore {
        schema::ClusterStore {
            window_start: self.window.start(),
            window_end: self.window.end(),
            clock: self.clock.to_schema(),
            clusters: schema::ClusterTable {
                clusters: self
                    .clusters
                    .iter()
                    .map(|cluster| cluster.as_ref().map(Cluster::to_schema))
                    .collect(),
                free_slots: self.free_slots.clone(),
                next_id: self.next_id,
                id_stride: self.id_stride,
                confirmation_size: self.confirmation_size,
                merge_history: self.merge_history().collect(),
                locally_expired_ids: self.locally_expired_ids().collect(),
            },
        }
    }

    pub fn from_schema(
        stored: schema::ClusterStore,
        documents: Vec<(StreamPosition, schema::StoredDocument)>,
        events: schema::EventLog,
    ) -> Result<Self> {
        let schema::ClusterStore {
            window_start,
            window_end,
            clock,
            clusters: table,
        } = stored;
        check_invariant(
            window_start <= MAX_STREAM_POSITION
                && (window_start..=window_start + MAX_WINDOW_SIZE as u64).contains(&window_end),
            "the window's bounds are in range",
        )?;
        check_invariant(table.id_stride > 0, "the cluster id stride is positive")?;
        let documents = documents
            .into_iter()
            .map(|(position, document)| (position, StoredDocument::from_schema(document)));
        let mut store = Self {
            window: DocumentWindow::from_documents(window_start, window_end, documents)?,
            events: EventLog::from_schema(events),
            clock: EventClock::from_schema(clock),
            clusters: table
                .clusters
                .into_iter()
                .map(|cluster| cluster.map(Cluster::from_schema))
                .collect(),
            free_slots: table.free_slots,
            next_id: table.next_id,
            id_stride: table.id_stride,
            confirmation_size: table.confirmation_size,
            merge_history: table.merge_history.into(),
            locally_expired_ids: table.locally_expired_ids.into_iter().collect(),
            ..Self::default()
        };
        store.rebuild_indexes()?;
        Ok(store)
    }

    pub fn list_evicted_source_counts(&self) -> schema::EvictedSourceCounts {
        self.clusters()
            .filter(|(_, cluster)| !cluster.evicted_source_counts.is_empty())
            .map(|(slot, cluster)| (slot, cluster.evicted_source_counts.clone()))
            .collect()
    }

    pub fn restore_evicted_source_counts(
        &mut self,
        stored: schema::EvictedSourceCounts,
    ) -> Result<()> {
        for (slot, counts) in stored {
            let is_used = matches!(self.clusters.get(slot as usize), Some(Some(_)));
            check_invariant(is_used, "source counts belong to a cluster")?;
            self.get_cluster_mut(slot).evicted_source_counts = counts;
        }
        Ok(())
    }

    /// Derives the alias map, the id index and the member sets, which must be empty.
    pub(super) fn rebuild_indexes(&mut self) -> Result<()> {
        self.aliases = self.merge_history().collect();
        self.slots_by_id = self
            .clusters()
            .map(|(slot, cluster)| (cluster.id, slot))
            .collect();
        for (position, document) in self.window.documents() {
            if let Some(slot) = document.cluster_slot {
                let cluster = self
                    .clusters
                    .get_mut(slot as usize)
                    .and_then(Option::as_mut);
                let is_inserted = cluster.is_some_and(|cluster| cluster.members.insert(position));
                check_invariant(is_inserted, "every document's cluster exists")?;
            }
        }
        let vacant_slots: BTreeSet<_> = self
            .free_slots
            .iter()
            .filter(|&&slot| matches!(self.clusters.get(slot as usize), Some(None)))
            .collect();
        check_invariant(
            vacant_slots.len() == self.free_slots.len(),
            "free cluster slots are vacant and unique",
        )?;
        check_invariant(
            self.clusters()
                .all(|(_, cluster)| !cluster.members.is_empty()),
            "every cluster has a document",
        )
    }
}
