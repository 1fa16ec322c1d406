//! Histograms of clusters' documents over event time, or over stream position if there is none.

use std::collections::BTreeMap;

use serde::Serialize;

use super::ModelReader;
use crate::ids::ClusterId;
use crate::time::DAY_MS;

const MAX_BIN_COUNT: usize = 10_000;
/// These divide a day, so that daily cycles cause no aliasing.
const BIN_WIDTHS_MINUTES: [i64; 9] = [1, 5, 15, 30, 60, 180, 360, 720, 1440];

#[derive(Debug, Serialize)]
pub struct Timeline {
    pub dated: bool,
    pub start: i64,
    pub step: i64,
    pub counts: BTreeMap<ClusterId, Vec<u32>>,
}

impl ModelReader<'_> {
    /// All clusters share the same bins, of which there are at most `max_bin_count`.
    pub fn build_timeline(self, ids: &[ClusterId], max_bin_count: usize) -> Timeline {
        let store = self.state.store();
        let has_event_time = store.clock().now_ms().is_some();
        let list_coordinates = |&id: &ClusterId| {
            self.member_positions(id).filter_map(move |position| {
                if has_event_time {
                    store.window()[position].timestamp_ms
                } else {
                    Some(position as i64)
                }
            })
        };
        let min = ids.iter().flat_map(list_coordinates).min().unwrap_or(0);
        let max = ids.iter().flat_map(list_coordinates).max().unwrap_or(0);
        let (start, width, bin_count) =
            choose_timeline_bins(min, max, max_bin_count, has_event_time);
        let compute_bin = |coordinate: i64| (coordinate.saturating_sub(start) / width) as usize;
        let counts = ids.iter().map(|id| {
            let mut counts = vec![0; bin_count];
            for coordinate in list_coordinates(id) {
                counts[compute_bin(coordinate).min(bin_count - 1)] += 1;
            }
            (*id, counts)
        });
        Timeline {
            dated: has_event_time,
            start,
            step: width,
            counts: counts.collect(),
        }
    }
}

/// The start, the width and the number of the bins that cover `min..=max`.
pub fn choose_timeline_bins(
    min: i64,
    max: i64,
    max_bin_count: usize,
    has_event_time: bool,
) -> (i64, i64, usize) {
    let max_bin_count = max_bin_count.clamp(1, MAX_BIN_COUNT);
    let min_width =
        (max.saturating_sub(min).max(0) / (max_bin_count as i64 - 1).max(1)).saturating_add(1);
    let width = if has_event_time {
        round_up_bin_width(min_width)
    } else {
        min_width
    };
    let start = min.saturating_sub(min.rem_euclid(width.min(DAY_MS)));
    let last_bin = (max.saturating_sub(start).max(0) / width) as usize;
    (start, width, max_bin_count.min(last_bin + 1))
}

fn round_up_bin_width(min_width_ms: i64) -> i64 {
    let mut widths_ms = BIN_WIDTHS_MINUTES.iter().map(|minutes| minutes * 60_000);
    widths_ms
        .find(|&width_ms| width_ms >= min_width_ms)
        .unwrap_or((min_width_ms / DAY_MS + 1).saturating_mul(DAY_MS))
}
