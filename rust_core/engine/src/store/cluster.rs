use std::collections::{BTreeMap, BTreeSet};

use compact_str::CompactString;

use crate::ids::{ClusterId, StreamPosition};
use crate::schema;
use crate::time::TimeRange;

/// Evicted documents from further sources are not counted by source.
const MAX_EVICTED_SOURCES: usize = 2_000;

#[derive(Debug, Clone, Default)]
pub struct Cluster {
    pub id: ClusterId,
    /// Includes documents that have been evicted from the window.
    pub size: u64,
    /// `size` without duplicates.
    pub distinct_count: u64,
    pub time_range: Option<TimeRange>,
    pub is_confirmed: bool,
    pub is_expired: bool,
    /// Whether other shards use this id too.
    pub is_shared: bool,
    /// The documents that are in the window, including duplicates.
    pub members: BTreeSet<StreamPosition>,
    /// The documents that have left the window, by source.
    pub evicted_source_counts: BTreeMap<CompactString, u64>,
}

impl Cluster {
    pub(super) fn decrease_counts(&mut self, size: u64, distinct_count: u64) {
        self.size = self.size.saturating_sub(size);
        self.distinct_count = self.distinct_count.saturating_sub(distinct_count);
    }

    pub(super) fn count_evicted_documents(&mut self, source: &str, count: u64) {
        if let Some(total_count) = self.evicted_source_counts.get_mut(source) {
            *total_count += count;
        } else if self.evicted_source_counts.len() < MAX_EVICTED_SOURCES {
            self.evicted_source_counts.insert(source.into(), count);
        }
    }

    pub(super) fn add_evicted_source_counts(&mut self, other: &Self) {
        for (source, &count) in &other.evicted_source_counts {
            self.count_evicted_documents(source, count);
        }
    }

    pub(super) fn to_schema(&self) -> schema::Cluster {
        schema::Cluster {
            id: self.id,
            size: self.size,
            distinct_count: self.distinct_count,
            time_range: self.time_range.map(TimeRange::to_schema),
            is_confirmed: self.is_confirmed,
            is_expired: self.is_expired,
            is_shared: self.is_shared,
        }
    }

    pub(super) fn from_schema(stored: schema::Cluster) -> Self {
        Self {
            id: stored.id,
            size: stored.size,
            distinct_count: stored.distinct_count,
            time_range: stored.time_range.map(TimeRange::from_schema),
            is_confirmed: stored.is_confirmed,
            is_expired: stored.is_expired,
            is_shared: stored.is_shared,
            ..Self::default()
        }
    }
}
