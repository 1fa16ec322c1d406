//! Time zone names and abbreviations, from the bundled IANA database.
//!
//! The system's database is not used, so results are identical on every machine.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use compact_str::CompactString;
use jiff::civil::date;
use jiff::tz::{Offset, TimeZone, TimeZoneDatabase};

use super::DateErrorKind;

/// Abbreviations are sampled in these years, which excludes obsolete meanings.
const SAMPLE_YEARS: [i16; 2] = [2020, 2025];
/// RFC 5322 defines these as North American zones, whatever else they abbreviate.
const MAIL_ZONES: [(&str, &str); 4] = [
    ("ET", "America/New_York"),
    ("CT", "America/Chicago"),
    ("MT", "America/Denver"),
    ("PT", "America/Los_Angeles"),
];
/// Also Arabia and Singapore, for which the database has only numeric abbreviations.
const UNLISTED_AMBIGUITIES: [&str; 2] = ["AST", "SST"];
const ALIASES: [(&str, &str); 9] = [
    ("EASTERN", "ET"),
    ("CENTRAL", "CT"),
    ("MOUNTAIN", "MT"),
    ("PACIFIC", "PT"),
    ("Z", "UTC"),
    ("UT", "UTC"),
    ("MEZ", "CET"),
    ("MESZ", "CEST"),
    ("МСК", "MSK"),
];

/// The offset of each abbreviation, or `None` if it has several.
static OFFSETS: LazyLock<BTreeMap<CompactString, Option<Offset>>> = LazyLock::new(|| {
    let (database, mut offsets) = (TimeZoneDatabase::bundled(), BTreeMap::new());
    let zones = (database.available()).filter_map(|name| database.get(name.as_str()).ok());
    for (abbreviation, offset) in zones.flat_map(|zone| list_abbreviations(&zone)) {
        let existing = offsets.entry(abbreviation).or_insert(Some(offset));
        existing.take_if(|existing| *existing != offset);
    }
    offsets
});

fn list_abbreviations(zone: &TimeZone) -> Vec<(CompactString, Offset)> {
    let dates = SAMPLE_YEARS.map(|year| [date(year, 1, 15), date(year, 7, 15)]);
    let abbreviations = dates.into_iter().flatten().filter_map(|date| {
        let info = zone.to_offset_info(Offset::UTC.to_timestamp(date.into()).ok()?);
        let abbreviation = CompactString::from(info.abbreviation()).to_ascii_uppercase();
        Some((abbreviation, info.offset()))
    });
    abbreviations.collect()
}

pub(super) fn find_iana_zone(name: &str) -> Option<TimeZone> {
    let zone = TimeZoneDatabase::bundled().get(name).ok()?;
    (!zone.is_unknown()).then_some(zone)
}

fn find_abbreviation(zone: &TimeZone, abbreviation: &str) -> Option<TimeZone> {
    let mut abbreviations = list_abbreviations(zone).into_iter();
    abbreviations.find_map(|(name, offset)| (name == abbreviation).then(|| offset.to_time_zone()))
}

/// Resolves an abbreviation in any letter case. The `default_zone` has precedence.
///
/// `is_american_format` resolves `CST`, which is as common for China as for the central US.
pub(super) fn resolve_abbreviation(
    text: &str,
    default_zone: Option<&TimeZone>,
    is_american_format: bool,
) -> Result<TimeZone, DateErrorKind> {
    let uppercase = CompactString::from(text).to_uppercase();
    let alias = ALIASES.iter().find(|(alias, _)| *alias == uppercase);
    let name = alias.map_or(uppercase.as_str(), |(_, name)| name);
    if matches!(name, "UTC" | "GMT") {
        return Ok(TimeZone::UTC);
    }
    let mail_zone = || find_mail_zone(name).filter(|_| is_american_format || name != "CST");
    if let Some(zone) = default_zone
        .and_then(|zone| find_abbreviation(zone, name))
        .or_else(mail_zone)
    {
        return Ok(zone);
    }
    let error = match OFFSETS.get(name) {
        Some(None) => return Err(DateErrorKind::AmbiguousZone(text.into())),
        _ if UNLISTED_AMBIGUITIES.contains(&name) => DateErrorKind::AmbiguousZone(text.into()),
        Some(Some(offset)) => return Ok(offset.to_time_zone()),
        None => DateErrorKind::UnknownZone(text.into()),
    };
    // A zone such as Asia/Singapore has no abbreviation in the database, so an unlisted one is its.
    let has_no_abbreviation = |zone: &&TimeZone| {
        (list_abbreviations(zone).iter()).all(|(name, _)| name.starts_with(['+', '-']))
    };
    let zone = default_zone.filter(has_no_abbreviation);
    zone.filter(|_| has_abbreviation_syntax(text))
        .cloned()
        .ok_or(error)
}

/// Resolves `EST` and `EDT` to an offset, and `ET` to the zone with its daylight saving rules.
fn find_mail_zone(name: &str) -> Option<TimeZone> {
    let (generic_name, iana_name) = MAIL_ZONES.iter().find(|(generic_name, _)| {
        matches!(
            name.strip_prefix(&generic_name[..1]),
            Some("T" | "ST" | "DT")
        )
    })?;
    let zone = find_iana_zone(iana_name)?;
    if name == *generic_name {
        return Some(zone);
    }
    find_abbreviation(&zone, name)
}

pub(super) fn has_abbreviation_syntax(word: &str) -> bool {
    (1..=5).contains(&word.chars().count()) && word.chars().all(char::is_uppercase)
}

pub(super) fn is_known_abbreviation(word: &str) -> bool {
    let result = resolve_abbreviation(word, None, true);
    !matches!(result, Err(DateErrorKind::UnknownZone(_)))
}
