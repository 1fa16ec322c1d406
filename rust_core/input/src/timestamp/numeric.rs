//! Timestamps that are a single number: epoch times, compact dates and spreadsheet serial dates.

use jiff::Timestamp;
use jiff::civil::{Date, DateTime};
use jiff::tz::Offset;

use super::{DateErrorKind, DateStyle, TimestampParser};

const SECONDS_PER_DAY: f64 = 86_400.0;
const UNIX_EPOCH_SERIAL_DATE: f64 = 25_569.0;

/// Returns `None` if `text` is not a number.
pub(super) fn parse_number(
    text: &str,
    parser: &TimestampParser,
) -> Option<Result<i64, DateErrorKind>> {
    let number = text.parse().ok().or_else(|| parse_formatted_number(text))?;
    Some(convert_number(text, number, parser))
}

/// Parses spreadsheet output: `1,773,640,800`, `1 773 640 800` or `46106,6`.
fn parse_formatted_number(text: &str) -> Option<f64> {
    let separator = text.chars().find(|c| !c.is_ascii_digit())?;
    if !matches!(separator, ',' | '.' | ' ' | '\'' | '\u{a0}' | '\u{202f}') {
        return None;
    }
    let groups: Vec<_> = text.split(separator).collect();
    match groups[..] {
        [first, ref rest @ ..] if first.len() <= 3 && rest.iter().all(|group| group.len() == 3) => {
            groups.concat().parse().ok()
        }
        [integer, fraction] if separator == ',' => format!("{integer}.{fraction}").parse().ok(),
        _ => None,
    }
}

fn convert_number(text: &str, number: f64, parser: &TimestampParser) -> Result<i64, DateErrorKind> {
    if let Some(datetime) = parse_compact_date(text) {
        return parser.convert_local(datetime, None);
    }
    let is_serial = parser.style == DateStyle::Serial;
    // The magnitude gives the unit: seconds up to the year 5138, then finer units.
    let milliseconds = match number.abs() {
        _ if is_serial => ((number - UNIX_EPOCH_SERIAL_DATE) * SECONDS_PER_DAY).round() * 1e3,
        ..1e11 => number * 1e3,
        ..1e14 => number,
        ..1e17 => number / 1e3,
        _ => number / 1e6,
    };
    match Timestamp::from_millisecond(milliseconds.round() as i64) {
        Ok(_) if !number.is_finite() => Err(DateErrorKind::Invalid),
        Ok(time) if is_serial => parser.convert_local(Offset::UTC.to_datetime(time), None),
        Ok(time) => Ok(time.as_millisecond()),
        Err(_) => Err(DateErrorKind::Invalid),
    }
}

/// Parses `2026`, `20260325`, `202603251430` or `20260325143000`.
fn parse_compact_date(text: &str) -> Option<DateTime> {
    // A table column with missing values converts integers to floats.
    let digits = text.strip_suffix(".0").unwrap_or(text);
    match digits.len() {
        _ if !(digits.starts_with("19") || digits.starts_with("20")) => None,
        4 => Some(Date::new(digits.parse().ok()?, 1, 1).ok()?.into()),
        8 => digits.parse().ok(),
        12 => DateTime::strptime("%Y%m%d%H%M", digits).ok(),
        14 => DateTime::strptime("%Y%m%d%H%M%S", digits).ok(),
        _ => None,
    }
}
