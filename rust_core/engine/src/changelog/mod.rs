//! Turns the store's journal into cluster rows. The last row for an id is its current state.

mod combiner;
mod row;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::description::{Describer, Description};
use crate::ids::{ClusterId, ClusterSlot, StreamPosition};
use crate::store::{Cluster, StoredDocument};
use crate::time::DAY_MS;
use crate::vectorization::KeptFields;

pub use combiner::RowCombiner;
pub use row::{ClusterPart, ClusterRow};

/// Changes are published whenever the stream position reaches a multiple of this.
pub const PUBLICATION_INTERVAL: StreamPosition = 1_000;
/// A cluster is described again once it has grown by a quarter, or by this many documents.
const MAX_UNDESCRIBED_DOCUMENTS: u64 = 64;
/// It is also described again once its last time has advanced by this much.
const MAX_DESCRIPTION_AGE_MS: u64 = DAY_MS as u64 / 4;

/// Which optional outputs a model produces. Field names are stored.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct OutputOptions {
    /// Names the consumers of cluster rows. A new one causes every row to be published again.
    pub cluster_consumers: Vec<String>,
    /// Whether a document gets a new assignment when its cluster changes.
    pub publishes_moves: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct CachedDescription {
    description: Description,
    fields: Option<KeptFields>,
    /// The documents gained since it was computed.
    change_count: u64,
    last_ms: Option<i64>,
}

/// Stored as JSON, so field names are stored keys.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Changelog {
    pub options: OutputOptions,
    /// The stream position of the last publication.
    pub published_position: StreamPosition,
    pub combiner: RowCombiner,
    /// Of clusters with several documents. It outlives the documents that it was computed from.
    descriptions: BTreeMap<ClusterId, CachedDescription>,
    /// For each cluster, the ids whose rows have it as `merged_into`.
    merged_ids: BTreeMap<ClusterId, Vec<ClusterId>>,
}

impl Changelog {
    pub fn discard_description(&mut self, id: ClusterId) {
        self.descriptions.remove(&id);
    }

    pub fn discard_all_descriptions(&mut self) {
        self.descriptions.clear();
        self.merged_ids.clear();
    }

    /// Appends the rows of the ids that have changed, each with the documents that it has gained.
    pub fn publish_changes(
        &mut self,
        change_counts: &[(ClusterId, u64)],
        describer: Describer,
        rows: &mut Vec<ClusterRow>,
    ) {
        let store = describer.store;
        let current_rows =
            (describer.analyzers).map_in_parallel(change_counts, |&(id, change_count)| {
                let slot = store.find_slot(id).filter(|&slot| store[slot].id == id)?;
                Some(self.create_current_row(slot, change_count, describer))
            });
        for (&(id, change_count), current) in change_counts.iter().zip(current_rows) {
            if let Some((row, is_cached)) = current {
                self.update_cache(&row, is_cached.then_some(change_count));
                rows.push(row);
            } else if let target_id = store.resolve_alias(id)
                && target_id != id
            {
                self.descriptions.remove(&id);
                let mut ids = self.merged_ids.remove(&id).unwrap_or_default();
                ids.push(id);
                rows.extend((ids.iter()).map(|&id| ClusterRow::for_merged_id(id, target_id)));
                if store.find_slot(target_id).is_some() {
                    self.merged_ids.entry(target_id).or_default().extend(ids);
                }
            }
        }
    }

    /// Also returns whether the description is the cached one.
    fn create_current_row(
        &self,
        slot: ClusterSlot,
        change_count: u64,
        describer: Describer,
    ) -> (ClusterRow, bool) {
        let (window, cluster) = (describer.store.window(), &describer.store[slot]);
        let last_ms = cluster.time_range.map(|range| range.last_ms);
        let cached = self.descriptions.get(&cluster.id).filter(|cached| {
            let age_ms =
                (last_ms.zip(cached.last_ms)).map_or(0, |(new_ms, old_ms)| new_ms.abs_diff(old_ms));
            let max_change_count = cluster.size.div_ceil(5).min(MAX_UNDESCRIBED_DOCUMENTS);
            cached.change_count + change_count < max_change_count && age_ms < MAX_DESCRIPTION_AGE_MS
        });
        let content = match cached {
            Some(cached) => (cached.description.clone(), cached.fields.clone()),
            None => {
                let description = describer.describe(&describer.sample_cluster(slot));
                let position =
                    (description.headline_id.as_ref()).and_then(|id| window.find_by_id(id));
                let fields =
                    position.and_then(|position| window[position].metadata.kept_fields.clone());
                (description, fields)
            }
        };
        (
            create_row(cluster, content, None, describer),
            cached.is_some(),
        )
    }

    /// The last row of a cluster that has left the store, unless its previous row is still true.
    pub fn publish_closure(
        &mut self,
        cluster: &Cluster,
        last_document: Option<&StoredDocument>,
        has_changed: bool,
        describer: Describer,
    ) -> Option<ClusterRow> {
        self.merged_ids.remove(&cluster.id);
        let cached = self.descriptions.remove(&cluster.id);
        if !has_changed && !cluster.is_shared {
            return None;
        }
        let description = match (cached, last_document) {
            (Some(cached), _) if cluster.size > 0 => (cached.description, cached.fields),
            (_, Some(document)) => {
                let sample = describer.sample_documents([(0, document)].into_iter(), 1);
                (
                    describer.describe(&sample),
                    document.metadata.kept_fields.clone(),
                )
            }
            _ => Default::default(),
        };
        Some(create_row(cluster, description, last_document, describer))
    }

    /// `change_count` is None if the description of `row` is new.
    fn update_cache(&mut self, row: &ClusterRow, change_count: Option<u64>) {
        if let Some(change_count) = change_count {
            (self.descriptions.entry(row.id))
                .and_modify(|cached| cached.change_count += change_count);
        } else if row.size > 1 {
            let cached = CachedDescription {
                description: row.description.clone(),
                fields: row.fields.clone(),
                change_count: 0,
                last_ms: row.last_time,
            };
            self.descriptions.insert(row.id, cached);
        } else {
            self.descriptions.remove(&row.id);
        }
    }
}

fn create_row(
    cluster: &Cluster,
    (description, fields): (Description, Option<KeptFields>),
    last_document: Option<&StoredDocument>,
    describer: Describer,
) -> ClusterRow {
    let settings = describer.space.settings();
    let source_counts = describer.count_sources(cluster, last_document);
    ClusterRow {
        part: (cluster.is_shared && settings.shards > 1).then_some(ClusterPart {
            is_final: cluster.members.is_empty(),
        }),
        fields,
        ..ClusterRow::new(cluster, description, source_counts)
    }
}
