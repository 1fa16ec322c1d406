//! When maintenance is due. This depends on stream positions and event time, never on batching.

use crate::config::Settings;
use crate::ids::StreamPosition;
use crate::schema;
use crate::time::convert_days_to_ms;

const MIN_INTERVAL_DOCUMENTS: u64 = 32;
const MAX_STORY_INTERVAL_DOCUMENTS: u64 = 1_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct MaintenanceTrigger {
    /// Maintenance is due at this position at the latest.
    position: StreamPosition,
    /// It is due from `earliest_position` once the event time is `interval_ms` from `start_ms`.
    interval_ms: u64,
    start_ms: Option<i64>,
    earliest_position: StreamPosition,
}

impl MaintenanceTrigger {
    /// The trigger that follows maintenance at `position`. None if automatic refinement is off.
    pub fn schedule_next(
        settings: &Settings,
        position: StreamPosition,
        now_ms: Option<i64>,
    ) -> Option<Self> {
        // Intervals double up to a size at which the cost for each document is constant. Stories
        // are refined where they changed, and topics over the whole window.
        let max_interval = if settings.k.is_some() || settings.auto_k {
            settings.window as u64 / 2
        } else {
            MAX_STORY_INTERVAL_DOCUMENTS
        };
        let interval = settings
            .upkeep_documents
            .unwrap_or(position.max(MIN_INTERVAL_DOCUMENTS).min(max_interval));
        settings.refine.then(|| Self {
            position: position.saturating_add(interval.max(1)),
            interval_ms: convert_days_to_ms(settings.upkeep_days) as u64,
            start_ms: now_ms,
            // Sparse timestamps must not cause maintenance every few documents.
            earliest_position: position.saturating_add((interval / 4).max(1)),
        })
    }

    /// Starts the event-time interval, if the stream had no event time when this was scheduled.
    pub fn start_clock(&mut self, now_ms: Option<i64>) {
        self.start_ms = self.start_ms.or(now_ms);
    }

    pub fn is_due(&self, position: StreamPosition, now_ms: Option<i64>) -> bool {
        let elapsed_ms = self
            .start_ms
            .zip(now_ms)
            .map_or(0, |(start_ms, now_ms)| now_ms.abs_diff(start_ms));
        position
            >= if elapsed_ms >= self.interval_ms {
                self.earliest_position
            } else {
                self.position
            }
    }

    pub fn latest_position(&self) -> StreamPosition {
        self.position
    }

    pub fn to_schema(self) -> schema::MaintenanceTrigger {
        let Self {
            position,
            interval_ms,
            start_ms,
            earliest_position,
        } = self;
        schema::MaintenanceTrigger {
            position,
            interval_ms,
            start_ms,
            earliest_position,
        }
    }

    pub fn from_schema(stored: schema::MaintenanceTrigger) -> Self {
        let schema::MaintenanceTrigger {
            position,
            interval_ms,
            start_ms,
            earliest_position,
        } = stored;
        Self {
            position,
            interval_ms,
            start_ms,
            earliest_position,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::time::DAY_MS;

    /// The first `count` positions of maintenance in a stream without event time.
    fn list_due_positions(settings: Settings, count: usize) -> Vec<StreamPosition> {
        let find_next = |&position: &StreamPosition| {
            let trigger = MaintenanceTrigger::schedule_next(&settings, position, None)?;
            (position..).find(|&next_position| trigger.is_due(next_position, None))
        };
        std::iter::successors(Some(0), find_next)
            .skip(1)
            .take(count)
            .collect()
    }

    #[test]
    fn story_intervals_double_up_to_a_thousand() {
        assert_eq!(
            list_due_positions(Settings::default(), 8),
            [32, 64, 128, 256, 512, 1024, 2024, 3024]
        );
    }

    #[test]
    fn topic_intervals_double_up_to_half_the_window() {
        let settings = Settings {
            auto_k: true,
            window: 200,
            ..Settings::default()
        };
        assert_eq!(
            list_due_positions(settings.clone(), 5),
            [32, 64, 128, 228, 328]
        );
        assert_eq!(
            list_due_positions(
                Settings {
                    window: 1,
                    ..settings
                },
                3
            ),
            [1, 2, 3]
        );
    }

    #[test]
    fn settings_fix_the_interval_or_disable_maintenance() {
        assert_eq!(
            list_due_positions(
                Settings {
                    upkeep_documents: Some(5),
                    ..Settings::default()
                },
                3
            ),
            [5, 10, 15]
        );
        assert!(
            list_due_positions(
                Settings {
                    refine: false,
                    ..Settings::default()
                },
                1
            )
            .is_empty()
        );
    }

    #[test]
    fn event_time_shortens_the_interval_to_at_most_a_quarter() {
        let mut trigger =
            MaintenanceTrigger::schedule_next(&Settings::default(), 400, None).unwrap();
        trigger.start_clock(Some(DAY_MS));
        trigger.start_clock(Some(5 * DAY_MS));
        assert!(!trigger.is_due(799, Some(8 * DAY_MS - 1)));
        assert!(!trigger.is_due(499, Some(8 * DAY_MS)));
        assert!(trigger.is_due(500, Some(8 * DAY_MS)));
    }
}
