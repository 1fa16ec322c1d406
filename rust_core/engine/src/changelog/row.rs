use serde::{Deserialize, Serialize};

use crate::description::{ClusterStatus, Description, SourceCounts};
use crate::ids::ClusterId;
use crate::store::Cluster;
use crate::vectorization::KeptFields;

/// The current state of a cluster. Field names are documented output keys, and are stored.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ClusterRow {
    pub id: ClusterId,
    pub status: ClusterStatus,
    pub merged_into: Option<ClusterId>,
    pub size: u64,
    pub distinct: u64,
    pub confirmed: bool,
    #[serde(flatten)]
    pub description: Description,
    pub source_counts: SourceCounts,
    pub first_time: Option<i64>,
    pub last_time: Option<i64>,
    /// Those of the document that the headline is from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fields: Option<KeptFields>,
    /// Set only in a row that was read back from a shard's output.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shard: Option<u64>,
    /// Set if the row covers only one shard's documents of a shared cluster.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub part: Option<ClusterPart>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct ClusterPart {
    /// Whether the part has left the shard's window, and so will not change again.
    pub is_final: bool,
}

impl ClusterRow {
    pub(super) fn new(
        cluster: &Cluster,
        description: Description,
        source_counts: SourceCounts,
    ) -> Self {
        let time_range = cluster.time_range.filter(|_| cluster.size > 0);
        Self {
            id: cluster.id,
            status: ClusterStatus::of_cluster(cluster),
            size: cluster.size,
            distinct: cluster.distinct_count,
            confirmed: cluster.is_confirmed,
            description,
            source_counts,
            first_time: time_range.map(|range| range.first_ms),
            last_time: time_range.map(|range| range.last_ms),
            ..Self::default()
        }
    }

    /// The target's row counts the documents, so that sizes add up over the table.
    pub(super) fn for_merged_id(id: ClusterId, target_id: ClusterId) -> Self {
        Self {
            id,
            status: ClusterStatus::Merged,
            merged_into: Some(target_id),
            ..Self::default()
        }
    }
}
