//! Timestamp parsing for every input: ISO 8601, epoch numbers and localized dates.

mod grammar;
mod locales;
mod numeric;
#[cfg(test)]
mod tests;
mod tokenizer;
mod zones;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use crate::record::truncate;
use crate::{Error, Result};

pub const MAX_TIMESTAMP_BYTES: usize = 160;
/// Other years belong to other calendars, such as 1447 (Hijri) and 2569 (Thai).
const VALID_YEARS: std::ops::RangeInclusive<i16> = 1500..=2400;

/// How to interpret values that have more than one meaning.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum DateStyle {
    /// 01/02/2024 is an error.
    #[default]
    Auto,
    DayFirst,
    MonthFirst,
    /// Numbers are spreadsheet serial dates: days since 1899-12-30.
    Serial,
}

impl std::str::FromStr for DateStyle {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "auto" => Ok(Self::Auto),
            "day-first" => Ok(Self::DayFirst),
            "month-first" => Ok(Self::MonthFirst),
            "serial" => Ok(Self::Serial),
            _ => Err(Error::UnknownDateStyle { name: name.into() }),
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum DateErrorKind {
    Invalid,
    /// Both the day-first and the month-first interpretation are valid dates.
    AmbiguousOrder,
    AmbiguousZone(String),
    UnknownZone(String),
}

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub struct DateParseError {
    pub kind: DateErrorKind,
    pub value: String,
}

impl DateParseError {
    /// Returns the zone name that caused the error, if one did.
    pub fn get_zone(&self) -> Option<&str> {
        match &self.kind {
            DateErrorKind::AmbiguousZone(zone) | DateErrorKind::UnknownZone(zone) => Some(zone),
            DateErrorKind::Invalid | DateErrorKind::AmbiguousOrder => None,
        }
    }

    pub(crate) fn new(kind: DateErrorKind, value: &str) -> Self {
        let value = truncate(value, MAX_TIMESTAMP_BYTES).into();
        Self { kind, value }
    }
}

impl std::fmt::Display for DateParseError {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let value = self.value.escape_debug();
        let (zone, problem) = match &self.kind {
            DateErrorKind::Invalid => return write!(formatter, "cannot read '{value}'"),
            DateErrorKind::AmbiguousOrder => {
                return write!(
                    formatter,
                    "ambiguous date {value}: write it as ISO 8601, \
                     or set the dates option to day-first or month-first"
                );
            }
            DateErrorKind::AmbiguousZone(zone) => (zone, "ambiguous"),
            DateErrorKind::UnknownZone(zone) => (zone, "unknown"),
        };
        write!(
            formatter,
            "the time zone {zone} in '{value}' is {problem}: \
             write a UTC offset, or set the timezone option"
        )
    }
}

#[derive(Debug, Clone, Default)]
pub struct TimestampParser {
    style: DateStyle,
    /// Applies to values without a zone, and resolves ambiguous abbreviations. UTC if `None`.
    timezone: Option<TimeZone>,
}

impl TimestampParser {
    /// `timezone` is an IANA name such as `Asia/Kolkata`.
    pub fn new(style: DateStyle, timezone: Option<&str>) -> Result<Self> {
        let timezone = timezone.map(|name| {
            zones::find_iana_zone(name).ok_or_else(|| Error::UnknownTimeZone { name: name.into() })
        });
        let timezone = timezone.transpose()?;
        Ok(Self { style, timezone })
    }

    pub fn has_timezone(&self) -> bool {
        self.timezone.is_some()
    }

    /// Returns milliseconds since the Unix epoch.
    ///
    /// `language` is a tag such as `pl`. It resolves month names that differ between languages.
    pub fn parse(
        &self,
        text: &str,
        language: Option<&str>,
    ) -> std::result::Result<i64, DateParseError> {
        let text = text.trim();
        self.parse_trimmed(text, language)
            .map_err(|kind| DateParseError::new(kind, text))
    }

    fn parse_trimmed(
        &self,
        text: &str,
        language: Option<&str>,
    ) -> std::result::Result<i64, DateErrorKind> {
        if text.len() > MAX_TIMESTAMP_BYTES {
            return Err(DateErrorKind::Invalid);
        }
        if let Ok(timestamp) = text.parse::<Timestamp>() {
            return Ok(timestamp.as_millisecond());
        }
        if let Some(result) = numeric::parse_number(text, self) {
            return result;
        }
        // The civil parser discards a bracketed zone name.
        if !text.ends_with(']')
            && let Ok(datetime) = text.parse()
        {
            return self.convert_local(datetime, None);
        }
        grammar::parse_datetime(text, language, self)
    }

    /// Converts a wall-clock time in `zone`, or else in the default zone, to epoch milliseconds.
    fn convert_local(
        &self,
        datetime: DateTime,
        zone: Option<&TimeZone>,
    ) -> std::result::Result<i64, DateErrorKind> {
        static UTC: TimeZone = TimeZone::UTC;
        let zone = zone.or(self.timezone.as_ref()).unwrap_or(&UTC);
        match zone.to_timestamp(datetime) {
            Ok(time) if VALID_YEARS.contains(&datetime.year()) => Ok(time.as_millisecond()),
            _ => Err(DateErrorKind::Invalid),
        }
    }
}
