//! Documents and clusters.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};

use super::ModelReader;
use crate::description::{ClusterStatus, Description, SourceCounts};
use crate::ids::{ClusterId, ClusterSlot, StreamPosition};
use crate::store::Cluster;
use crate::time::DAY_MS;

const MAX_EXAMPLES: usize = 3;

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum ClusterOrder {
    Size,
    Recent,
    Rising,
}

/// Selects a page of the clusters that the model holds.
#[derive(Debug, Deserialize)]
pub struct ClusterQuery {
    limit: Option<usize>,
    offset: usize,
    min_size: u64,
    order: ClusterOrder,
    #[serde(rename = "expired")]
    includes_expired: bool,
}

#[derive(Debug, Serialize)]
pub struct DocumentView<'a> {
    pub id: &'a str,
    pub cluster: Option<ClusterId>,
    pub score: f32,
    pub duplicate_of: Option<&'a str>,
    pub position: StreamPosition,
    pub headline: &'a str,
    pub time: Option<i64>,
    pub source: Option<&'a str>,
    pub url: Option<&'a str>,
}

#[derive(Debug, Serialize)]
pub struct ClusterView<'a> {
    pub id: ClusterId,
    pub size: u64,
    pub distinct: u64,
    pub recent: usize,
    pub status: ClusterStatus,
    #[serde(flatten)]
    pub description: Description,
    pub source_counts: SourceCounts,
    pub examples: Vec<DocumentView<'a>>,
    pub first_time: Option<i64>,
    pub last_time: Option<i64>,
    pub confirmed: bool,
    pub expired: bool,
}

impl<'a> ModelReader<'a> {
    pub fn get_document(self, id: &str) -> Option<DocumentView<'a>> {
        self.state
            .store()
            .window()
            .find_by_id(id)
            .map(|position| self.build_document_view(position))
    }

    /// A merged id yields the cluster that it resolves to.
    pub fn get_cluster(self, id: ClusterId) -> Option<ClusterView<'a>> {
        self.state
            .store()
            .find_slot(id)
            .map(|slot| self.build_cluster_view(slot))
    }

    /// The id that `id` has been merged into, as far as the model remembers, or `id` itself.
    pub fn resolve_cluster_id(self, id: ClusterId) -> ClusterId {
        self.state.store().resolve_alias(id)
    }

    pub fn list_clusters(self, query: &ClusterQuery) -> Vec<ClusterView<'a>> {
        self.rank_slots(query)
            .map(|slot| self.build_cluster_view(slot))
            .collect()
    }

    pub fn list_cluster_ids(self, query: &ClusterQuery) -> Vec<ClusterId> {
        self.rank_slots(query)
            .map(|slot| self.state.store()[slot].id)
            .collect()
    }

    /// A page of a cluster's documents in the window, by event time and then by arrival.
    pub fn list_members(
        self,
        id: ClusterId,
        limit: Option<usize>,
        offset: usize,
        is_oldest_first: bool,
    ) -> Vec<DocumentView<'a>> {
        let window = self.state.store().window();
        let mut positions: Vec<StreamPosition> = self.member_positions(id).collect();
        positions.sort_by_key(|&position| window[position].timestamp_ms);
        if !is_oldest_first {
            positions.reverse();
        }
        let page = positions
            .into_iter()
            .skip(offset)
            .take(limit.unwrap_or(usize::MAX));
        page.map(|position| self.build_document_view(position))
            .collect()
    }

    /// Oldest first, and empty for an unknown id.
    pub(super) fn member_positions(
        self,
        id: ClusterId,
    ) -> impl DoubleEndedIterator<Item = StreamPosition> {
        let store = self.state.store();
        store
            .find_slot(id)
            .into_iter()
            .flat_map(move |slot| store[slot].members.iter().copied())
    }

    fn rank_slots(self, query: &ClusterQuery) -> impl Iterator<Item = ClusterSlot> {
        let selected = self.state.store().clusters().filter(|(_, cluster)| {
            cluster.size >= query.min_size && (query.includes_expired || !cluster.is_expired)
        });
        let mut ranked: Vec<_> = selected
            .map(|(slot, cluster)| {
                (
                    Reverse(self.compute_sort_key(cluster, query.order)),
                    cluster.id,
                    slot,
                )
            })
            .collect();
        ranked.sort_unstable();
        let page = ranked.into_iter().skip(query.offset);
        page.take(query.limit.unwrap_or(usize::MAX))
            .map(|(.., slot)| slot)
    }

    /// The members in the newest tenth of the window and, if there is an event time, the last day.
    fn count_recent_members(self, cluster: &Cluster) -> usize {
        let (window, now_ms) = (
            self.state.store().window(),
            self.state.store().clock().now_ms(),
        );
        let cutoff_ms = now_ms.map(|now_ms| now_ms.saturating_sub(DAY_MS));
        let newest = cluster
            .members
            .range(window.end() - (window.end() - window.start()).div_ceil(10)..);
        newest
            .filter(|&&position| window[position].timestamp_ms >= cutoff_ms)
            .count()
    }

    /// Larger keys are listed first.
    fn compute_sort_key(self, cluster: &Cluster, order: ClusterOrder) -> i64 {
        match order {
            ClusterOrder::Size => cluster.size as i64,
            ClusterOrder::Recent => cluster
                .members
                .last()
                .map_or(0, |&position| position as i64),
            // The recent count, multiplied by its smoothed share of the cluster, in fixed point.
            ClusterOrder::Rising => {
                (self.count_recent_members(cluster).pow(2) << 10) as i64
                    / (cluster.members.len() as i64 + 3)
            }
        }
    }

    fn build_document_view(self, position: StreamPosition) -> DocumentView<'a> {
        let store = self.state.store();
        let document = &store.window()[position];
        DocumentView {
            id: &document.id,
            cluster: store.get_cluster_id(document),
            score: document.score,
            duplicate_of: document
                .canonical_position
                .map(|position| store.window()[position].id.as_str()),
            position,
            headline: &document.metadata.headline,
            time: document.metadata.published_ms,
            source: document.metadata.source.as_deref(),
            url: document.metadata.url.as_deref(),
        }
    }

    fn build_cluster_view(self, slot: ClusterSlot) -> ClusterView<'a> {
        let (cluster, describer) = (&self.state.store()[slot], self.create_describer());
        let sample = describer.sample_cluster(slot);
        let examples = sample.documents.iter().take(MAX_EXAMPLES);
        ClusterView {
            id: cluster.id,
            size: cluster.size,
            distinct: cluster.distinct_count,
            recent: self.count_recent_members(cluster),
            status: ClusterStatus::of_cluster(cluster),
            description: describer.describe(&sample),
            source_counts: describer.count_sources(cluster, None),
            examples: examples
                .map(|ranked| self.build_document_view(ranked.position))
                .collect(),
            first_time: cluster.time_range.map(|range| range.first_ms),
            last_time: cluster.time_range.map(|range| range.last_ms),
            confirmed: cluster.is_confirmed,
            expired: cluster.is_expired,
        }
    }
}
