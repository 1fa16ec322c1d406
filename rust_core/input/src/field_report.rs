//! Diagnostics about which fields a sample of the records used.

use compact_str::CompactString;

use crate::field_names::TIME_NAME_HINTS;
use crate::node::visit_leaves;
use crate::{DateErrorKind, FieldMapping, FieldValue, Member, Node, Role};

/// The number of leading records of a batch that are sampled.
const SAMPLE_SIZE: usize = 16;
const MAX_FIELD_COUNT: usize = 40;
/// 1995 to 2065. Smaller and larger numbers are more likely to be counts or ids.
const PLAUSIBLE_TIMES_MS: std::ops::Range<i64> = 789_000_000_000..3_000_000_000_000;
const MIN_TIME_DIGITS: usize = 5;

/// Whether the record at `index` of its batch contributes to the batch's [`FieldReport`].
pub fn is_sampled(index: usize) -> bool {
    index < SAMPLE_SIZE
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct FieldReport {
    /// Each role with a field that supplied its value, without duplicates.
    pub used_fields: Vec<(Role, CompactString)>,
    /// An unmapped field that holds a timestamp, in a document without a time.
    pub time_candidate: Option<String>,
}

impl FieldReport {
    pub(crate) fn merge(&mut self, other: &Self) {
        for field in &other.used_fields {
            if self.used_fields.len() < MAX_FIELD_COUNT && !self.used_fields.contains(field) {
                self.used_fields.push(field.clone());
            }
        }
        if self.time_candidate.is_none() {
            self.time_candidate.clone_from(&other.time_candidate);
        }
    }
}

pub(crate) fn find_time_candidate<'a, N: Node<'a>>(
    members: &[Member<'a, N>],
    mapping: &FieldMapping,
) -> Result<Option<String>, N::Error> {
    let mut result = Ok(None);
    visit_leaves(members, &mut |path, node| {
        if matches!(result, Ok(None))
            && node.may_be_timestamp()
            && mapping.match_field(&path).is_none()
        {
            result = node.to_value().map(|value| {
                let is_time = value.is_some_and(|value| is_timestamp(&path, &value, mapping));
                is_time.then_some(path)
            });
        }
    });
    result
}

fn is_timestamp(path: &str, value: &FieldValue, mapping: &FieldMapping) -> bool {
    let (FieldValue::Text(text) | FieldValue::Number(text)) = value else {
        return matches!(value, FieldValue::TimestampMs(_));
    };
    let has_hint = || {
        let path = path.to_lowercase();
        TIME_NAME_HINTS.iter().any(|hint| path.contains(hint)) && !path.ends_with("id")
    };
    match mapping.timestamp_parser.parse(text, None) {
        Ok(time) if text.trim().parse::<f64>().is_ok() => {
            text.len() >= MIN_TIME_DIGITS && PLAUSIBLE_TIMES_MS.contains(&time) && has_hint()
        }
        // A URL or a sentence may contain a date.
        Ok(_) if text.contains("://") || text.starts_with('/') => false,
        Ok(_) if text.split_whitespace().count() > 8 => false,
        Ok(time) => PLAUSIBLE_TIMES_MS.contains(&time) || has_hint(),
        Err(error) => error.kind != DateErrorKind::Invalid && has_hint(),
    }
}
