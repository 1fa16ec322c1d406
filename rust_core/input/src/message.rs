//! Records from the keyed messages of a log such as Kafka.

use serde_json::value::RawValue;

use crate::{FieldMapping, MAX_METADATA_BYTES, ParsedRecord, Record, RejectReason, json};

/// Parses `value` as JSON or plain text. A message without a value (a tombstone) removes `key`.
///
/// `key` and `timestamp_ms` are the defaults for the document's id and time.
pub fn parse_message(
    value: Option<&[u8]>,
    key: Option<&[u8]>,
    timestamp_ms: Option<i64>,
    mapping: &FieldMapping,
    is_sampled: bool,
) -> ParsedRecord {
    let key = key.filter(|key| !key.is_empty()).map(format_key);
    let timestamp_ms = timestamp_ms.filter(|&time| time >= 0);
    let mut parsed = match (value, &key) {
        (None, Some(id)) => return Record::Removal { id: id.clone() }.into(),
        (None, None) => Record::reject(None, RejectReason::TombstoneWithoutKey, b"").into(),
        (Some(value), _) => parse_value(value, mapping, is_sampled),
    };
    match &mut parsed.record {
        Record::Document(document) => {
            document.id = document.id.take().or(key);
            document.time = document.time.or(timestamp_ms);
        }
        Record::Reject { id, .. } => *id = id.take().or(key),
        Record::Removal { .. } => {}
    }
    parsed
}

fn parse_value(value: &[u8], mapping: &FieldMapping, is_sampled: bool) -> ParsedRecord {
    let Ok(text) = simdutf8::basic::from_utf8(value) else {
        return Record::reject(None, RejectReason::InvalidUtf8, value).into();
    };
    let text = text.trim_start_matches('\u{feff}').trim_start();
    let is_json = text.starts_with('{')
        || (text.starts_with(['[', '"']) && serde_json::from_str::<&RawValue>(text).is_ok());
    if is_json {
        json::parse_record(text, mapping, is_sampled)
    } else {
        ParsedRecord::from_text(text.into())
    }
}

/// A binary key is hex-encoded and an oversized key is hashed, so that distinct keys stay distinct.
fn format_key(key: &[u8]) -> String {
    match std::str::from_utf8(key) {
        Ok(text) if text.len() <= MAX_METADATA_BYTES => text.to_owned(),
        _ if key.len() > MAX_METADATA_BYTES / 2 => {
            format!("{:032x}", xxhash_rust::xxh3::xxh3_128(key))
        }
        _ => key.iter().map(|byte| format!("{byte:02x}")).collect(),
    }
}
