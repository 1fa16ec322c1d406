use proptest::prelude::*;

use super::*;
use crate::test_support::{START_MS, create_proptest_config};

const MINUTE_MS: i64 = 60_000;
const YEAR_MS: i64 = 365 * DAY_MS;
const SOURCES: [&str; 6] = ["a", "b", "c", "d", "e", "f"];

/// Observes `offset_ms` after `START_MS`, and returns the clock as such an offset.
fn observe(clock: &mut EventClock, offset_ms: i64, source: Option<&str>) -> i64 {
    clock.observe_timestamp(START_MS + offset_ms, source);
    clock.now_ms().unwrap() - START_MS
}

/// 200 records a minute apart and up to offset 0, from `source_count` sources or from none.
fn create_running_clock(source_count: usize) -> EventClock {
    let mut clock = EventClock::default();
    for index in 0..200 {
        let offset_ms = (index as i64 - 199) * MINUTE_MS;
        observe(&mut clock, offset_ms, get_source(index, source_count));
    }
    clock
}

fn get_source(index: usize, source_count: usize) -> Option<&'static str> {
    index.checked_rem(source_count).map(|index| SOURCES[index])
}

fn compute_idle_days(clock: &EventClock) -> i64 {
    (clock.now_ms().unwrap() - clock.expiry_cutoff_ms(30.0).unwrap()) / DAY_MS
}

#[test]
fn sorted_stream_is_followed_two_records_behind() {
    for step_ms in [1, MINUTE_MS, DAY_MS, 30 * DAY_MS, -DAY_MS] {
        for source_count in [0, 1, 2, 6] {
            let mut clock = EventClock::default();
            for index in 0..300 {
                let source = get_source(index as usize, source_count);
                let now_ms = observe(&mut clock, index * step_ms, source);
                assert!(
                    index < 8 || now_ms == (index - 2) * step_ms,
                    "{step_ms} {index}"
                );
            }
            assert_eq!(compute_idle_days(&clock), 30);
        }
    }
}

#[test]
fn thirty_misdated_records_do_not_move_the_clock() {
    for offset_ms in [2 * DAY_MS, 40 * DAY_MS, 50 * YEAR_MS, -40 * DAY_MS] {
        for source_count in [0, 1, 6] {
            let mut clock = create_running_clock(source_count);
            for index in 0..30 {
                let now_ms = observe(&mut clock, offset_ms, get_source(index, source_count));
                assert_eq!(now_ms, -2 * MINUTE_MS);
            }
        }
    }
}

#[test]
fn burst_from_one_source_does_not_move_the_clock() {
    // A step makes the feed a calendar of upcoming events, which leaves the clock gradually.
    for (start_ms, step_ms) in [(40 * DAY_MS, 0), (-YEAR_MS, 0), (0, 60 * MINUTE_MS)] {
        for source_count in [0, 2, 6] {
            let mut clock = create_running_clock(source_count);
            for index in 0..900 {
                let now_ms = observe(&mut clock, start_ms + index * step_ms, Some("feed"));
                assert!(now_ms.abs() <= DAY_MS, "{start_ms} {source_count} {index}");
            }
        }
    }
}

#[test]
fn source_with_most_of_the_traffic_moves_neither_clock_nor_cutoff() {
    for source_count in [0, 1, 6] {
        let mut clock = create_running_clock(source_count);
        for index in 0..5_000 {
            let offset_ms = index * MINUTE_MS;
            let now_ms = if index % 10 == 0 {
                observe(
                    &mut clock,
                    offset_ms,
                    get_source(index as usize / 10, source_count),
                )
            } else {
                observe(&mut clock, offset_ms + YEAR_MS, Some("feed"))
            };
            assert!((offset_ms - now_ms).abs() <= 30 * MINUTE_MS);
            assert_eq!(compute_idle_days(&clock), 30);
        }
    }
}

#[test]
fn jump_of_the_whole_stream_is_followed_within_three_dozen_records() {
    for offset_ms in [5 * YEAR_MS, -5 * YEAR_MS, 7 * DAY_MS] {
        for source_count in [0, 1, 2, 6] {
            let mut clock = create_running_clock(source_count);
            for index in 0..36 {
                observe(&mut clock, offset_ms, get_source(index, source_count));
            }
            assert_eq!(clock.now_ms(), Some(START_MS + offset_ms));
        }
    }
}

#[test]
fn only_remaining_source_is_followed_once_the_other_samples_have_aged_out() {
    let mut clock = create_running_clock(6);
    for _ in 0..MAX_SAMPLE_AGE {
        observe(&mut clock, YEAR_MS, Some("a"));
    }
    assert_eq!(clock.now_ms(), Some(START_MS + YEAR_MS));
}

#[test]
fn clock_recovers_from_wrong_first_dates() {
    for (wrong_count, correct_count) in [(1, 2), (10, 11), (500, 33)] {
        let mut clock = EventClock::default();
        for _ in 0..wrong_count {
            observe(&mut clock, 20 * YEAR_MS, Some("feed"));
        }
        for index in 0..correct_count {
            observe(&mut clock, 0, get_source(index, 3));
        }
        assert_eq!(clock.now_ms(), Some(START_MS));
    }
}

#[test]
fn shuffled_input_delays_expiry() {
    let mut clock = EventClock::default();
    for index in 0..128 {
        observe(&mut clock, index * 37 % 100 * DAY_MS, None);
    }
    assert_eq!(compute_idle_days(&clock), 30 + 5 * 37);
}

proptest! {
    #![proptest_config(create_proptest_config(64))]

    #[test]
    fn clock_is_the_median_of_the_last_five_within_a_day(
        offsets_ms in prop::collection::vec(0..DAY_MS, 5..200),
    ) {
        let mut clock = EventClock::default();
        for &offset_ms in &offsets_ms {
            observe(&mut clock, offset_ms, None);
        }
        let mut last_ms = offsets_ms[offsets_ms.len() - 5..].to_vec();
        last_ms.sort_unstable();
        prop_assert_eq!(clock.now_ms(), Some(START_MS + last_ms[2]));
    }

    #[test]
    fn storing_the_clock_changes_nothing(
        records in prop::collection::vec(
            (prop_oneof![0..30 * DAY_MS, any::<i64>()], prop::option::of(0..3usize)),
            1..300,
        ),
    ) {
        let (mut live, mut restored) = (EventClock::default(), EventClock::default());
        for (timestamp_ms, source_index) in records {
            restored = EventClock::from_schema(restored.to_schema());
            for clock in [&mut live, &mut restored] {
                clock.observe_timestamp(timestamp_ms, source_index.map(|index| SOURCES[index]));
            }
            prop_assert_eq!(format!("{live:?}"), format!("{restored:?}"));
        }
    }
}
