//! The event clock: the time that a stream has reached, judged from its records' timestamps.

use std::collections::VecDeque;

use xxhash_rust::xxh3::xxh3_64;

use super::{DAY_MS, convert_days_to_ms};
use crate::schema;

const MAX_SAMPLES: usize = 64;
/// Beyond this many samples, the source with the most gives way to the others. One source is
/// then a minority, and two are a majority.
const MAX_SAMPLES_PER_SOURCE: u8 = 20;
/// In observations. It bounds how long silent sources can outvote an active one.
const MAX_SAMPLE_AGE: u64 = 1_024;
/// The clock is the median of this many of the newest accepted samples.
const MEDIAN_SAMPLE_COUNT: usize = 5;
/// In median absolute deviations. The newest sample of an evenly paced stream is at 2.
const TOLERANCE_DEVIATIONS: u64 = 3;
const MIN_TOLERANCE_MS: u64 = DAY_MS as u64;
/// In observations. A timestamp outside the accepted range also updates that range.
const UPDATE_INTERVAL: u64 = 16;

#[derive(Debug, Clone, Copy)]
struct Sample {
    timestamp_ms: i64,
    source_hash: Option<u64>,
    observation_number: u64,
    /// The number of newer samples from the same source. Zero without a source.
    source_rank: u8,
}

/// Follows the newest timestamps that agree with the majority of a longer history, so that
/// neither a few records nor one of several sources can move it.
#[derive(Debug, Clone, Default)]
pub struct EventClock {
    /// Newest first.
    samples: VecDeque<Sample>,
    now_ms: Option<i64>,
    /// A sample is accepted if it is within `tolerance_ms` of the median `center_ms`.
    center_ms: i64,
    tolerance_ms: u64,
    /// The typical distance between consecutive accepted samples, in the rarer direction.
    out_of_orderness_ms: i64,
    observation_count: u64,
}

impl EventClock {
    pub fn now_ms(&self) -> Option<i64> {
        self.now_ms
    }

    pub fn observe_timestamp(&mut self, timestamp_ms: i64, source: Option<&str>) {
        self.observation_count = self.observation_count.wrapping_add(1);
        self.insert_sample(Sample {
            timestamp_ms,
            source_hash: source.map(|source| xxh3_64(source.as_bytes())),
            observation_number: self.observation_count,
            source_rank: 0,
        });
        let is_update_due = self.samples.len() < MAX_SAMPLES
            || self.observation_count.is_multiple_of(UPDATE_INTERVAL);
        if is_update_due || !self.is_accepted(timestamp_ms) {
            self.update_accepted_range();
        }
        if is_update_due {
            self.out_of_orderness_ms = self.compute_out_of_orderness_ms();
        }
        let mut buffer = [0; MEDIAN_SAMPLE_COUNT];
        let newest_ms = fill_buffer(&mut buffer, self.iter_accepted_timestamps());
        self.now_ms = Some(select_lower_median(newest_ms));
    }

    /// A story whose last timestamp is before the cutoff has expired. Out-of-order input moves the
    /// cutoff back, because in a shuffled archive a later date does not end a story.
    pub fn expiry_cutoff_ms(&self, expire_days: f64) -> Option<i64> {
        let idle_ms = convert_days_to_ms(expire_days)
            .saturating_add(self.out_of_orderness_ms.saturating_mul(5));
        self.now_ms.map(|now_ms| now_ms.saturating_sub(idle_ms))
    }

    /// An evicted sample is always the oldest of its source, so eviction changes no rank.
    fn insert_sample(&mut self, sample: Sample) {
        let (mut max_rank, mut max_rank_index) = (0, 0);
        for (index, older) in self.samples.iter_mut().enumerate() {
            older.source_rank +=
                u8::from(sample.source_hash.is_some() && older.source_hash == sample.source_hash);
            if older.source_rank >= max_rank {
                (max_rank, max_rank_index) = (older.source_rank, index);
            }
        }
        if let Some(oldest) = self.samples.get(MAX_SAMPLES - 1) {
            let age = (sample.observation_number).wrapping_sub(oldest.observation_number);
            if max_rank >= MAX_SAMPLES_PER_SOURCE && age < MAX_SAMPLE_AGE {
                self.samples.remove(max_rank_index);
            } else {
                self.samples.pop_back();
            }
        }
        self.samples.push_front(sample);
    }

    fn update_accepted_range(&mut self) {
        let mut buffer = [0; MAX_SAMPLES];
        let timestamps = self.samples.iter().map(|sample| sample.timestamp_ms);
        let timestamps_ms = fill_buffer(&mut buffer, timestamps);
        let count = timestamps_ms.len();
        let (_, &mut lower_ms, later_ms) = timestamps_ms.select_nth_unstable((count - 1) / 2);
        let upper_ms = later_ms.iter().copied().min().filter(|_| count % 2 == 0);
        // If two halves disagree, the clock stays with the half that it has been following.
        let now_ms = self.now_ms.unwrap_or(lower_ms);
        let center_ms = upper_ms
            .filter(|upper_ms| upper_ms.abs_diff(now_ms) < lower_ms.abs_diff(now_ms))
            .unwrap_or(lower_ms);
        for value in &mut *timestamps_ms {
            *value = value.saturating_sub(center_ms).saturating_abs();
        }
        let deviation_ms = select_lower_median(timestamps_ms).unsigned_abs();
        self.center_ms = center_ms;
        self.tolerance_ms = deviation_ms
            .saturating_mul(TOLERANCE_DEVIATIONS)
            .max(MIN_TOLERANCE_MS);
    }

    fn is_accepted(&self, timestamp_ms: i64) -> bool {
        timestamp_ms.abs_diff(self.center_ms) <= self.tolerance_ms
    }

    /// Newest first.
    fn iter_accepted_timestamps(&self) -> impl Iterator<Item = i64> {
        self.samples
            .iter()
            .map(|sample| sample.timestamp_ms)
            .filter(|&timestamp_ms| self.is_accepted(timestamp_ms))
    }

    /// The smaller of the 7/8 quantiles of the forward and the backward steps.
    fn compute_out_of_orderness_ms(&self) -> i64 {
        let mut buffer = [0; MAX_SAMPLES];
        let steps = self
            .iter_accepted_timestamps()
            .zip(self.iter_accepted_timestamps().skip(1))
            .map(|(newer_ms, older_ms)| newer_ms.saturating_sub(older_ms));
        let steps_ms = fill_buffer(&mut buffer, steps);
        let Some(last_index) = steps_ms.len().checked_sub(1) else {
            return 0;
        };
        let index = steps_ms.len() * 7 / 8;
        let forward_ms = *steps_ms.select_nth_unstable(index).1;
        let backward_ms = *steps_ms.select_nth_unstable(last_index - index).1;
        forward_ms.min(backward_ms.saturating_neg()).max(0)
    }

    pub fn to_schema(&self) -> schema::EventClock {
        let samples = self.samples.iter().map(|sample| schema::ClockSample {
            timestamp_ms: sample.timestamp_ms,
            source_hash: sample.source_hash,
            observation_number: sample.observation_number,
        });
        schema::EventClock {
            samples: samples.collect(),
            now_ms: self.now_ms,
            center_ms: self.center_ms,
            tolerance_ms: self.tolerance_ms,
            out_of_orderness_ms: self.out_of_orderness_ms,
            observation_count: self.observation_count,
        }
    }

    pub fn from_schema(stored: schema::EventClock) -> Self {
        let mut clock = Self {
            samples: VecDeque::new(),
            now_ms: stored.now_ms,
            center_ms: stored.center_ms,
            tolerance_ms: stored.tolerance_ms,
            out_of_orderness_ms: stored.out_of_orderness_ms,
            observation_count: stored.observation_count,
        };
        for sample in stored.samples.into_iter().take(MAX_SAMPLES).rev() {
            clock.insert_sample(Sample {
                timestamp_ms: sample.timestamp_ms,
                source_hash: sample.source_hash,
                observation_number: sample.observation_number,
                source_rank: 0,
            });
        }
        clock
    }
}

/// Returns the prefix of `buffer` that `values` filled.
fn fill_buffer(buffer: &mut [i64], values: impl Iterator<Item = i64>) -> &mut [i64] {
    let mut count = 0;
    for (target, value) in buffer.iter_mut().zip(values) {
        *target = value;
        count += 1;
    }
    &mut buffer[..count]
}

fn select_lower_median(values: &mut [i64]) -> i64 {
    *values.select_nth_unstable((values.len() - 1) / 2).1
}

#[cfg(test)]
mod tests;
