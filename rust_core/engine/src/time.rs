//! Event time. Timestamps are milliseconds since 1970, UTC.

mod clock;

use std::ops::Range;

use crate::schema;
pub use clock::EventClock;

pub const DAY_MS: i64 = 86_400_000;
/// 1 January 1901 to 1 January 2099.
const PLAUSIBLE_TIMESTAMPS_MS: Range<i64> = -2_177_452_800_000..4_070_908_800_000;

/// An inclusive range of timestamps.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct TimeRange {
    pub first_ms: i64,
    pub last_ms: i64,
}

impl TimeRange {
    pub fn from_timestamp(timestamp_ms: Option<i64>) -> Option<Self> {
        timestamp_ms.map(|timestamp_ms| Self {
            first_ms: timestamp_ms,
            last_ms: timestamp_ms,
        })
    }

    /// The smallest range that contains all of `timestamps_ms`.
    pub fn from_timestamps(timestamps_ms: impl Iterator<Item = Option<i64>>) -> Option<Self> {
        timestamps_ms
            .map(Self::from_timestamp)
            .fold(None, Self::union)
    }

    pub fn union(left: Option<Self>, right: Option<Self>) -> Option<Self> {
        let combined = left.zip(right).map(|(left, right)| Self {
            first_ms: left.first_ms.min(right.first_ms),
            last_ms: left.last_ms.max(right.last_ms),
        });
        combined.or(left).or(right)
    }

    pub fn to_schema(self) -> schema::TimeRange {
        schema::TimeRange {
            first_ms: self.first_ms,
            last_ms: self.last_ms,
        }
    }

    pub fn from_schema(stored: schema::TimeRange) -> Self {
        Self {
            first_ms: stored.first_ms,
            last_ms: stored.last_ms,
        }
    }
}

/// False for placeholders of a missing date, such as 1 January 1970 or the year 9999.
pub fn is_plausible_timestamp(timestamp_ms: i64) -> bool {
    PLAUSIBLE_TIMESTAMPS_MS.contains(&timestamp_ms) && timestamp_ms.abs() >= DAY_MS
}

pub fn convert_days_to_ms(days: f64) -> i64 {
    (days * DAY_MS as f64) as i64
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::test_support::START_MS;

    #[test]
    fn placeholder_dates_are_implausible() {
        assert_eq!(
            [0, -1, i64::MAX, START_MS, -2 * DAY_MS].map(is_plausible_timestamp),
            [false, false, false, true, true]
        );
    }
}
