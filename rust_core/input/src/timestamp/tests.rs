//! The sample values are model-written.

use jiff::tz::Offset;
use proptest::prelude::*;

use super::*;
use crate::test_support::create_proptest_config;

fn parse_with(parser: &TimestampParser, text: &str, language: Option<&str>) -> String {
    match parser.parse(text, language) {
        Ok(time) => Timestamp::from_millisecond(time).unwrap().to_string(),
        Err(error) => format!("{:?}", error.kind),
    }
}

fn parse(text: &str) -> String {
    parse_with(&TimestampParser::default(), text, None)
}

fn assert_all_parse_as(expected: &str, texts: &[&str]) {
    let results = texts.iter().map(|&text| (text, parse(text)));
    let failures: Vec<_> = results.filter(|(_, actual)| actual != expected).collect();
    assert_eq!(failures, []);
}

#[test]
fn parses_machine_formats() {
    assert_all_parse_as(
        "2024-03-25T14:30:00Z",
        &[
            "2024-03-25T16:30:00+02:00",
            "2024-03-25 14:30",
            "2024-03-25 14:30:00 UTC",
            "2024-03-25 15:30:00.000 +0100 CET",
            "2024-03-25T15:30[Europe/Paris]",
            "2024-03-25 11:30 America/Argentina/Buenos_Aires",
            "2024/03/25 15:30 +01:00",
            "20240325T143000Z",
            "20240325 1430",
            "202403251430",
            "20240325143000",
            "25/Mar/2024:07:30:00 -0700",
            "Mon Mar 25 14:30:00 +0000 2024",
            "Mon Mar 25 2024 15:30:00 GMT+0100 (Central European Standard Time)",
            "1711377000",
            "1711377000.0",
            "1,711,377,000",
            "1711377000000",
            "1711377000000000",
            "1711377000000000000",
        ],
    );
}

#[test]
fn parses_english_dates() {
    assert_all_parse_as(
        "2025-09-03T14:30:00Z",
        &[
            "Sept 3, 2025 14:30",
            "Sept. 3rd, 2025 at 2:30 p.m.",
            "WEDNESDAY, SEPTEMBER 3, 2025 2:30PM",
            "Weds 3rd of September 2025, 2.30pm",
            "September 3, 2025 - 14:30",
            "03-Sep-25 14:30",
            "Sep 3, 2025 10:30 a.m. E.T.",
            "Sep 3, 2025 7:30 AM Pacific Daylight Time",
            "10:30 AM EDT, Wed September 3, 2025",
            "14:30 on 3 Sep 2025",
            "Published: Sep 3, 2025 | 10:30 a.m. ET",
            "Wed, 03 Sep 2025 16:30:00 GMT+2",
            "Wed, 03 Sep 2025 20:00:00 UTC+5:30",
            "3 Sep 2025 11:30 GMT\u{2212}3",
            "Sep 3, 2025, 2:30\u{202f}PM",
        ],
    );
}

#[test]
fn parses_localized_dates() {
    assert_all_parse_as(
        "2026-02-17T14:30:00Z",
        &[
            "mardi 17 février 2026 à 14h30",
            "mar. 17 févr. 2026 14:30",
            "le 17 fevrier 2026 à 14 h 30",
            "Dienstag, den 17. Februar 2026 um 14.30 Uhr",
            "17.02.2026, 15:30 Uhr MEZ",
            "14:30 Uhr am 17. Februar 2026",
            "martes, 17 de febrero de 2026, 2:30 p. m.",
            "17 de febrero del 2026 a las 14:30 h",
            "mar, 17/02/2026 - 14:30",
            "terça-feira, 17 de fevereiro de 2026 às 14h30",
            "martedì 17 febbraio 2026 ore 14:30",
            "dinsdag 17 februari 2026 om 14:30 uur",
            "tirsdag den 17. februar 2026 kl. 14.30",
            "wtorek, 17 lutego 2026 r., godz. 14:30",
            "17. února 2026 14:30",
            "17. helmikuuta 2026 klo 14.30",
            "2026. február 17. 14:30",
            "17 ŞUBAT 2026 Salı 14:30",
            "17 февраля 2026 г., 17:30 мск",
            "17 лютого 2026, 14:30",
            "17 Φεβρουαρίου 2026 2:30 μμ",
            "١٧ فبراير ٢٠٢٦ ١٤:٣٠",
            "17 फ़रवरी 2026 14:30",
            "Thứ 3, 17/02/2026 14:30",
            "ngày 17 tháng 2 năm 2026 14:30",
            "2026年2月17日(火) 14時30分",
            "2026年2月17日下午2:30",
            "2026년 2월 17일 오후 2시 30분",
        ],
    );
    assert_all_parse_as(
        "2026-03-01T00:00:00Z",
        &["1er mars 2026", "1. Mrz 26", "1º de março de 2026"],
    );
}

#[test]
fn applies_zone_abbreviations() {
    assert_all_parse_as(
        "2026-01-10T12:00:00Z",
        &[
            "Sat, 10 Jan 2026 13:00:00 CET",
            "Sat, 10 Jan 2026 14:00:00 CEST",
            "Sat, 10 Jan 2026 21:00:00 JST",
            "Sat, 10 Jan 2026 23:00:00 AEDT",
            "Sat, 10 Jan 2026 06:00:00 CST",
            "2026-01-10 04:00 PST",
            "2026-01-10 07:00 ET",
            "2026-01-10 20:00 (HKT)",
            "2026-01-10 14:00 sast",
            "Sat Jan 10 21:00:00 KST 2026",
        ],
    );
}

#[test]
fn names_ambiguous_and_unknown_zones() {
    assert_eq!(parse("10 Jan 2026 17:30 IST"), r#"AmbiguousZone("IST")"#);
    assert_eq!(parse("2026-01-10 20:00 CST"), r#"AmbiguousZone("CST")"#);
    assert_eq!(parse("17:30 XYZ 10 Jan 2026"), r#"UnknownZone("XYZ")"#);
    assert_eq!(
        parse("10 Jan 2026 17:30 Lisbon time"),
        r#"UnknownZone("Lisbon")"#
    );
}

#[test]
fn default_zone_resolves_local_times_and_abbreviations() {
    for (zone, text) in [
        ("Asia/Kolkata", "10 Jan 2026 17:30 IST"),
        ("Asia/Kolkata", "2026-01-10T17:30"),
        ("Asia/Kolkata", "10 Jan 2026 13:00 CET"),
        ("Asia/Shanghai", "Sat, 10 Jan 2026 20:00:00 CST"),
        ("Asia/Singapore", "2026-01-10 20:00 SGT"),
        ("Asia/Singapore", "1768046400"),
    ] {
        let parser = TimestampParser::new(DateStyle::Auto, Some(zone)).unwrap();
        assert_eq!(parse_with(&parser, text, None), "2026-01-10T12:00:00Z");
    }
    assert!(TimestampParser::new(DateStyle::Auto, Some("Mars/Olympus")).is_err());
}

#[test]
fn style_resolves_numeric_dates() {
    for (style, text, expected) in [
        (DateStyle::Auto, "01/02/2024", "AmbiguousOrder"),
        (DateStyle::Auto, "01.02.2024", "2024-02-01T00:00:00Z"),
        (DateStyle::Auto, "3/25/24", "2024-03-25T00:00:00Z"),
        (DateStyle::DayFirst, "01/02/2024", "2024-02-01T00:00:00Z"),
        (DateStyle::DayFirst, "3/25/24", "Invalid"),
        (DateStyle::MonthFirst, "01-02-24", "2024-01-02T00:00:00Z"),
        (DateStyle::Serial, "45376,5", "2024-03-25T12:00:00Z"),
    ] {
        let parser = TimestampParser::new(style, None).unwrap();
        assert_eq!(parse_with(&parser, text, None), expected, "{text}");
    }
}

#[test]
fn language_resolves_conflicting_month_names() {
    let parser = TimestampParser::default();
    assert_eq!(parse("5 listopada 2025"), "2025-11-05T00:00:00Z");
    assert_eq!(parse("5. listopada 2025."), "2025-10-05T00:00:00Z");
    let actual = parse_with(&parser, "5 listopada 2025", Some("hr-HR"));
    assert_eq!(actual, "2025-10-05T00:00:00Z");
}

#[test]
fn rejects_values_that_are_not_dates() {
    assert_all_parse_as(
        "Invalid",
        &[
            "",
            "nan",
            "last Tuesday",
            "2 hours 15 minutes ago",
            "1 day 2 hours 30 minutes",
            "March 2026",
            "14:30",
            "31 February 2026",
            "2026-03-25 25:00",
            "1404/01/05",
            "17 กุมภาพันธ์ 2569",
            "2026年2月17日 晚上8:30",
            "25 Mar 2026 14:30 CET JST",
            "25 Mar 2026 14:30 Central European Time",
        ],
    );
}

proptest! {
    #![proptest_config(create_proptest_config())]

    #[test]
    fn round_trips_strftime_output(seconds in 200_000_000_i64..4_000_000_000, quarter_hours in -48..=56) {
        let zone = Offset::from_seconds(quarter_hours * 900).unwrap().to_time_zone();
        let zoned = Timestamp::from_second(seconds).unwrap().to_zoned_datetime(zone);
        for format in [
            "%a, %d %b %Y %H:%M:%S %z",
            "%A, %B %-d, %Y at %-I:%M:%S %p GMT%:z",
            "%H:%M:%S %z %d.%m.%Y",
            "%a %b %e %H:%M:%S %z %Y",
            "%Y/%m/%d %H:%M:%S%:z",
        ] {
            let text = zoned.strftime(format).to_string();
            prop_assert_eq!(TimestampParser::default().parse(&text, None), Ok(seconds * 1000));
        }
    }

    #[test]
    fn never_panics(text in "([0-9]{1,9}|[-+:./, T]|Mar|pm|a|m|h|GMT|Asia/Tokyo|[年月時下午é\u{301}١]){0,14}") {
        if let Ok(time) = TimestampParser::default().parse(&text, Some("pl")) {
            prop_assert!(Timestamp::from_millisecond(time).is_ok());
        }
    }
}
