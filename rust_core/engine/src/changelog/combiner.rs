//! Combines the rows of several shards, so that a shared cluster has one row with its totals.

use std::collections::{BTreeMap, BTreeSet};

use hashbrown::HashMap;
use serde::{Deserialize, Serialize};

use super::ClusterRow;
use crate::description::{ClusterStatus, select_top_sources};
use crate::ids::ClusterId;

const MAX_ALIASES: usize = 200_000;

/// Stored as JSON, so field names are stored keys.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct RowCombiner {
    /// The last row of each part of each shared cluster that some shard still holds.
    parts: BTreeMap<ClusterId, Vec<ClusterRow>>,
    /// Merged shared ids. A shard in which the cluster had expired keeps using the old id.
    aliases: BTreeMap<ClusterId, ClusterId>,
}

impl RowCombiner {
    /// Forgets the parts that shards still hold, which new shards are about to publish again.
    pub fn discard_open_parts(&mut self) {
        self.parts.retain(|_, parts| {
            parts.retain(is_final);
            !parts.is_empty()
        });
    }

    /// `shard_rows` has each shard's rows in order, up to the same merge plan in all shards.
    pub fn combine_rows(&mut self, shard_rows: Vec<ClusterRow>) -> Vec<ClusterRow> {
        let mut rows = BTreeMap::new();
        let mut shared_ids = BTreeSet::new();
        let (merges, updates): (Vec<_>, Vec<_>) =
            (shard_rows.into_iter()).partition(|row| row.merged_into.is_some());
        for mut row in updates {
            let id = self.resolve_alias(row.id);
            if row.part.is_none() {
                row.shard = None;
                rows.insert(row.id, row);
                continue;
            }
            let parts = self.parts.entry(id).or_default();
            parts.retain(|other| !is_open_part(other, row.id, row.shard));
            parts.push(row);
            shared_ids.insert(id);
        }
        for mut row in merges {
            let shard = row.shard.take();
            let target_id = self.resolve_alias(row.merged_into.unwrap_or(row.id));
            if target_id == row.id {
                continue;
            }
            if let Some(parts) = self.parts.remove(&row.id) {
                self.parts.entry(target_id).or_default().extend(parts);
                self.aliases.insert(row.id, target_id);
                if self.aliases.len() > MAX_ALIASES {
                    self.aliases.pop_first();
                }
            }
            // The shard now counts these documents in its part of the target.
            if let Some(parts) = self.parts.get_mut(&target_id) {
                parts.retain(|other| !is_open_part(other, row.id, shard));
                shared_ids.insert(target_id);
            }
            row.merged_into = Some(target_id);
            rows.insert(row.id, row);
        }
        for id in shared_ids {
            let Some(parts) = self.parts.get_mut(&id) else {
                continue;
            };
            rows.extend(sum_parts(id, parts).map(|row| (id, row)));
            if parts.iter().all(is_final) {
                self.parts.remove(&id);
            }
        }
        rows.into_values().collect()
    }

    fn resolve_alias(&self, id: ClusterId) -> ClusterId {
        let chain = std::iter::successors(Some(id), |id| self.aliases.get(id).copied());
        chain.take(self.aliases.len() + 1).last().unwrap_or(id)
    }
}

fn is_final(row: &ClusterRow) -> bool {
    row.part.is_some_and(|part| part.is_final)
}

fn is_open_part(row: &ClusterRow, id: ClusterId, shard: Option<u64>) -> bool {
    row.id == id && !is_final(row) && row.shard == shard
}

/// The status and the description are those of the largest active part, if there is one.
fn sum_parts(id: ClusterId, parts: &[ClusterRow]) -> Option<ClusterRow> {
    let main_part = parts
        .iter()
        .max_by_key(|row| (row.status == ClusterStatus::Active, row.size, row.shard))?;
    let mut source_counts = HashMap::new();
    for (source, count) in parts.iter().flat_map(|row| &row.source_counts) {
        *source_counts.entry(source.as_str()).or_default() += count;
    }
    Some(ClusterRow {
        id,
        status: main_part.status,
        merged_into: None,
        size: parts.iter().map(|row| row.size).sum(),
        distinct: parts.iter().map(|row| row.distinct).sum(),
        confirmed: parts.iter().any(|row| row.confirmed),
        description: main_part.description.clone(),
        source_counts: select_top_sources(source_counts),
        first_time: parts.iter().filter_map(|row| row.first_time).min(),
        last_time: parts.iter().filter_map(|row| row.last_time).max(),
        fields: main_part.fields.clone(),
        shard: None,
        part: None,
    })
}
