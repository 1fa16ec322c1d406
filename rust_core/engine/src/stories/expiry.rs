//! When stories end. Expiry is a status: it does not decide which story a document joins, so a late
//! document reopens its story for as long as that has documents in the window.

use super::StoryStrategy;
use crate::config::Settings;
use crate::schema;
use crate::store::ClusterStore;
use crate::time::DAY_MS;

/// The number of scans for idle stories in each `expire_days` of event time.
const SCANS_PER_PERIOD: f64 = 32.0;
/// Scans are spaced so that they visit at most this many clusters for each record.
const MAX_SCANNED_CLUSTERS_PER_RECORD: u64 = 64;
/// In a fast stream, a story's last document stays beyond the window for this long, so that the
/// story can still be joined. At most one further window of documents stays, for four windows.
const RETENTION_MS: i64 = DAY_MS;
const MAX_RETENTION_WINDOWS: u64 = 4;

#[derive(Debug, Clone, Copy, Default)]
pub struct ExpirySchedule(schema::ExpirySchedule);

impl ExpirySchedule {
    pub fn is_scan_due(&self, store: &ClusterStore, settings: &Settings) -> bool {
        let interval_ms = settings.expire_days * DAY_MS as f64 / SCANS_PER_PERIOD;
        store.position() >= self.0.earliest_scan_position
            && store
                .clock()
                .now_ms()
                .is_some_and(|now_ms| now_ms.abs_diff(self.0.last_scan_ms) as f64 >= interval_ms)
    }

    pub fn to_schema(self) -> schema::ExpirySchedule {
        self.0
    }

    pub fn from_schema(stored: schema::ExpirySchedule) -> Self {
        Self(stored)
    }
}

impl StoryStrategy {
    pub(super) fn evict_retained_documents(
        &mut self,
        store: &mut ClusterStore,
        settings: &Settings,
    ) {
        while let Some((count, position)) = store.window().get_retained_front() {
            let times_ms = store.window()[position]
                .timestamp_ms
                .zip(store.clock().now_ms());
            let is_recent = times_ms.is_some_and(|(timestamp_ms, now_ms)| {
                timestamp_ms.abs_diff(now_ms) < RETENTION_MS as u64
            });
            if is_recent
                && count <= settings.window
                && store.window().start() - position
                    <= MAX_RETENTION_WINDOWS * settings.window as u64
            {
                break;
            }
            store.evict_document(position, self);
        }
    }

    /// With `should_await_refinement`, a story that is due for refinement stays live until then.
    pub(super) fn expire_idle_stories(
        &mut self,
        store: &mut ClusterStore,
        settings: &Settings,
        should_await_refinement: bool,
    ) {
        let Some(now_ms) = store.clock().now_ms() else {
            return;
        };
        let cutoff_ms = store.clock().expiry_cutoff_ms(settings.expire_days);
        for slot in store.select_live_slots(|story| {
            story
                .time_range
                .is_some_and(|range| Some(range.last_ms) < cutoff_ms)
        }) {
            if !(should_await_refinement && self.is_due(slot)) {
                self.change_counts.remove(&slot);
                store.expire_cluster(slot, self);
            }
        }

        self.expiry.0.last_scan_ms = now_ms;
        self.expiry.0.earliest_scan_position =
            store.position() + store.cluster_count() as u64 / MAX_SCANNED_CLUSTERS_PER_RECORD;
    }
}
