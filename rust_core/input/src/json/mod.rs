//! Records in JSON.

mod node;
#[cfg(test)]
mod tests;

use serde_json::value::RawValue;

pub(crate) use self::node::parse_members;
use crate::field_mapping::normalize_path;
use crate::field_names::{RECORD_LISTS, RESPONSE_METADATA};
use crate::{
    Batch, Error, FieldMapping, FieldValue, MAX_NESTING_DEPTH, Node, ParsedRecord, Record,
    RecordBuilder, RejectReason, Result, framing, is_sampled,
};

/// Parses an object as a record, or a string as a document's text.
pub(crate) fn parse_record(json: &str, mapping: &FieldMapping, is_sampled: bool) -> ParsedRecord {
    let result = if json.trim_start().starts_with('{') {
        parse_members(json).map(|members| {
            let mut builder = RecordBuilder::new(mapping, is_sampled);
            let Ok(()) = builder.add_members(&members);
            let Ok(parsed) = builder.build(&members, || json);
            parsed
        })
    } else {
        serde_json::from_str(json).map(|raw: &RawValue| match raw.to_value() {
            Ok(Some(FieldValue::Text(text))) if raw.get().starts_with('"') => {
                ParsedRecord::from_text(text)
            }
            _ => Record::reject(None, RejectReason::NotJsonObject, json.as_bytes()).into(),
        })
    };
    result.unwrap_or_else(|error| {
        let message = error
            .to_string()
            .replace(" at line 1 column ", " at column ");
        Record::reject(None, RejectReason::InvalidJson { message }, json.as_bytes()).into()
    })
}

/// Parses an array of records, or a single record.
pub fn parse_json_batch(
    json: &[u8],
    mapping: &FieldMapping,
    max_record_count: usize,
) -> Result<Batch> {
    let items = if json.trim_ascii_start().starts_with(b"[") {
        serde_json::from_slice::<Vec<&RawValue>>(json)
    } else {
        serde_json::from_slice(json).map(|item| vec![item])
    };
    let items = items.map_err(|error| Error::InvalidJson {
        message: error.to_string(),
    })?;
    if items.len() > max_record_count {
        return Err(Error::TooManyRecords {
            record_count: items.len(),
            max_record_count,
        });
    }
    let mut batch = Batch::default();
    for (index, item) in items.into_iter().enumerate() {
        let parsed = parse_record(item.get(), mapping, is_sampled(index));
        batch.push(parsed, "item", Some(index as u64));
    }
    Ok(batch)
}

/// Parses the records in one page of an API response, such as `{"data": [...], "meta": {...}}`.
///
/// Returns `None` if `json` has no list with a valid record.
pub(crate) fn parse_page(json: &str, mapping: &FieldMapping) -> Option<Vec<ParsedRecord>> {
    parse_nested_page(json, mapping, 1)
}

fn parse_nested_page(
    json: &str,
    mapping: &FieldMapping,
    depth: usize,
) -> Option<Vec<ParsedRecord>> {
    let members = parse_members(json).ok()?;
    let mut lists =
        (members.iter()).filter(|(name, _)| RECORD_LISTS.contains(&&*normalize_path(name)));
    lists.find_map(|(_, raw)| {
        if raw.is_object() && depth < MAX_NESTING_DEPTH {
            return parse_nested_page(raw.get(), mapping, depth + 1);
        }
        let items: Vec<&RawValue> = serde_json::from_str(raw.get()).ok()?;
        items.first().filter(|item| item.is_object())?;
        let records: Vec<_> = (items.iter().enumerate())
            .map(|(index, item)| parse_record(item.get(), mapping, is_sampled(index)))
            .collect();
        let is_valid = |parsed: &ParsedRecord| !parsed.is_missing_content();
        records.iter().any(is_valid).then_some(records)
    })
}

/// Whether the part of an object after its first list of records contains another such list.
pub(crate) fn has_additional_records(mut json: &[u8]) -> bool {
    while let Some(index) = memchr::memchr2(b'[', b'"', json) {
        let rest = &json[index + 1..];
        if json[index] == b'[' {
            if rest.trim_ascii_start().starts_with(b"{") {
                return true;
            }
            json = rest;
            continue;
        }
        let length = framing::find_closing_quote(rest).unwrap_or(rest.len());
        json = rest.get(length + 1..).unwrap_or_default();
        if RESPONSE_METADATA
            .iter()
            .any(|name| name.as_bytes() == &rest[..length])
            && let Some(value) = json.trim_ascii_start().strip_prefix(b":")
        {
            let value = value.trim_ascii_start();
            json = &value[framing::find_json_value_end(value, true).unwrap_or(0)..];
        }
    }
    false
}
