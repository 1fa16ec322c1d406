//! Assembles a record from named values.

use std::borrow::Cow;

use compact_str::{CompactString, format_compact};

use crate::field_mapping::{RoleMatch, is_envelope, normalize_path};
use crate::field_names::{self as names, DeletionMarker};
use crate::field_report::find_time_candidate;
use crate::kept_fields::serialize_kept_fields;
use crate::node::list_leaf_paths;
use crate::record::truncate;
use crate::{
    DateErrorKind, DateParseError, Document, FieldMapping, FieldMatch, FieldReport, FieldValue,
    MAX_METADATA_BYTES, MAX_NESTING_DEPTH, MAX_RECORD_BYTES, MAX_VECTOR_LENGTH, Member, Node,
    ParsedRecord, Record, RejectReason, Role, json,
};

/// Added to the rank of a blank value, so that every other value has precedence.
const BLANK_PENALTY: u16 = 20_000;
const CONSTANT_PENALTY: u16 = 5_000;
const MAX_FIELD_LIST_BYTES: usize = 400;
/// Above this, consecutive integers have the same `f64`.
const MAX_EXACT_FLOAT: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;

struct Candidate<'a> {
    rank: u16,
    path: CompactString,
    value: FieldValue<'a>,
}

pub struct RecordBuilder<'a, 'm> {
    mapping: &'m FieldMapping,
    /// The best-ranked value of each role.
    candidates: [Option<Candidate<'a>>; Role::COUNT],
    /// The value of a time field without a date, which completes a date without a time.
    time_of_day: Option<CompactString>,
    deletion_marker: Option<&'static DeletionMarker>,
    report: Option<FieldReport>,
}

impl<'a, 'm> RecordBuilder<'a, 'm> {
    /// If `is_sampled`, the result has a [`FieldReport`].
    pub fn new(mapping: &'m FieldMapping, is_sampled: bool) -> Self {
        Self {
            mapping,
            candidates: Default::default(),
            time_of_day: None,
            deletion_marker: None,
            report: is_sampled.then(FieldReport::default),
        }
    }

    /// Adds the fields of a top-level object.
    pub fn add_members<N: Node<'a>>(&mut self, members: &[Member<'a, N>]) -> Result<(), N::Error> {
        self.add_nested_members(members, "", 1)
    }

    fn add_nested_members<N: Node<'a>>(
        &mut self,
        members: &[Member<'a, N>],
        parent_path: &str,
        depth: usize,
    ) -> Result<(), N::Error> {
        let has_member = |expected: &&str| members.iter().any(|(name, _)| name == expected);
        for (name, node) in members {
            if name == names::CHANGE_EVENT_METADATA
                && names::CHANGE_EVENT_MEMBERS.iter().all(has_member)
            {
                continue;
            }
            match parent_path {
                "" => self.add_node(name, node, depth)?,
                _ => self.add_node(&format_compact!("{parent_path}.{name}"), node, depth)?,
            }
        }
        Ok(())
    }

    fn add_node<N: Node<'a>>(
        &mut self,
        path: &str,
        node: &N,
        depth: usize,
    ) -> Result<(), N::Error> {
        let can_descend = depth < MAX_NESTING_DEPTH && path.len() < MAX_METADATA_BYTES;
        if node.is_object() {
            if can_descend && self.mapping.may_contain_fields(path) {
                self.add_nested_members(&node.list_members(), path, depth + 1)?;
            }
        } else if let Some(field_match) = self.mapping.match_field(path) {
            if let Some(value) = node.to_value()? {
                self.add_value(path, &field_match, value);
            }
        } else if can_descend
            && is_envelope(&normalize_path(path.rsplit('.').next().unwrap_or(path)))
            && let Some(FieldValue::Text(text)) = node.to_value()?
        {
            self.add_encoded_object(path, &text, depth);
        }
        Ok(())
    }

    /// Adds the fields of an envelope that holds JSON in a string, as Debezium's MongoDB events do.
    fn add_encoded_object(&mut self, path: &str, text: &str, depth: usize) {
        let Ok(members) = json::parse_members(text) else {
            return;
        };
        let mut inner = RecordBuilder::new(self.mapping, false);
        let Ok(()) = inner.add_nested_members(&members, path, depth + 1);
        self.deletion_marker = self.deletion_marker.or(inner.deletion_marker);
        for (index, candidate) in inner.candidates.into_iter().enumerate() {
            if let Some(Candidate { rank, path, value }) = candidate {
                self.insert_if_better(index, rank, &path, value.into_owned());
            }
        }
    }

    /// Adds one field, given the result of [`FieldMapping::match_field`] for `path`.
    pub fn add_value(&mut self, path: &str, field_match: &FieldMatch, mut value: FieldValue<'a>) {
        if let Some(marker) = field_match.deletion_marker
            && matches_marker(marker, &value)
        {
            self.deletion_marker = Some(marker);
        }
        if field_match.is_milliseconds
            && let FieldValue::Text(text) | FieldValue::Number(text) = &value
            && let Ok(time) = text.parse()
        {
            value = FieldValue::TimestampMs(time);
        }
        let mut matches = field_match.iter_matches();
        let Some(first_match) = matches.next() else {
            return;
        };
        for role_match in matches {
            self.add_role_value(path, role_match, value.clone());
        }
        self.add_role_value(path, first_match, value);
    }

    fn add_role_value(&mut self, path: &str, role_match: RoleMatch, mut value: FieldValue<'a>) {
        let role = role_match.role;
        let has_expected_type = match value {
            FieldValue::Text(_) => true,
            FieldValue::Number(_) => !matches!(role, Role::Text | Role::Vector),
            FieldValue::TimestampMs(_) => role == Role::Time,
            FieldValue::Vector(_) => role == Role::Vector,
            FieldValue::Boolean(_) | FieldValue::Unsupported(_) => false,
        };
        if !has_expected_type && !role_match.is_strict {
            return;
        }
        let mut rank = role_match.rank;
        if let FieldValue::Text(text) = &mut value {
            if role == Role::Text && names::TEXT_PLACEHOLDERS.contains(&&**text) {
                *text = Cow::Borrowed("");
            }
            if role == Role::Time && is_time_of_day(text) {
                self.time_of_day = Some(text.as_ref().into());
                rank += BLANK_PENALTY - CONSTANT_PENALTY;
            } else if text.trim_start().is_empty() || (role == Role::Time && is_missing_time(text))
            {
                rank += BLANK_PENALTY;
            }
        }
        self.insert_if_better(role as usize, rank, path, value);
    }

    fn insert_if_better(&mut self, index: usize, rank: u16, path: &str, value: FieldValue<'a>) {
        let best = &mut self.candidates[index];
        if best.as_ref().is_none_or(|best| rank < best.rank) {
            let path = path.into();
            *best = Some(Candidate { rank, path, value });
        }
    }

    fn add_constants(&mut self) {
        for (name, value) in &self.mapping.constants {
            let field_match = self.mapping.match_field(name).unwrap_or_default();
            for mut role_match in field_match.iter_matches() {
                role_match.rank += CONSTANT_PENALTY;
                self.add_role_value(name, role_match, FieldValue::Text(value.clone().into()));
            }
        }
    }

    /// Returns a document, a removal or a reject.
    ///
    /// `members` are all the fields of the input, for diagnostics. `format_raw` returns the input,
    /// and is called only for a reject.
    pub fn build<N: Node<'a>, Raw: AsRef<[u8]>>(
        mut self,
        members: &[Member<'a, N>],
        format_raw: impl FnOnce() -> Raw,
    ) -> Result<ParsedRecord, N::Error> {
        self.add_constants();
        let reject = |id, reason| Ok(Record::reject(id, reason, format_raw().as_ref()).into());
        let id = match self.take_id() {
            Ok(id) => id,
            Err(reason) => return reject(None, reason),
        };
        if self.is_removal() {
            return match id {
                Some(id) => Ok(Record::Removal { id }.into()),
                None => reject(None, RejectReason::DeletionWithoutId),
            };
        }
        let mut document = match self.take_document(|| list_leaf_paths(members)) {
            Ok(document) => document,
            Err(reason) => return reject(id, reason),
        };
        if !self.mapping.kept_paths.is_empty() {
            let (paths, constants) = (&self.mapping.kept_paths, &self.mapping.constants);
            let json = serialize_kept_fields(paths, members, constants)?;
            if json.len() > crate::MAX_KEPT_BYTES {
                return reject(id, RejectReason::KeptFieldsTooLarge);
            }
            document.kept_fields = Some(json);
        }
        // An invalid time is only reported, since the document is still worth clustering.
        let mut unparsed_time = None;
        match self.take_time(document.lang.as_deref()) {
            Ok(time) => document.time = time,
            Err(error) if error.kind == DateErrorKind::AmbiguousOrder => {
                return reject(id, RejectReason::AmbiguousDate(error));
            }
            Err(error) => unparsed_time = Some(Box::new(error)),
        }
        if let Some(report) = &mut self.report
            && document.time.is_none()
            && !self.mapping.is_disabled(Role::Time)
        {
            report.time_candidate = find_time_candidate(members, self.mapping)?;
        }
        Ok(ParsedRecord {
            record: Record::Document(Document { id, ..document }),
            unparsed_time,
            field_report: self.report.map(Box::new),
        })
    }

    fn is_removal(&self) -> bool {
        let has_value = |role: Role| {
            let candidate = self.candidates[role as usize].as_ref();
            candidate.is_some_and(|candidate| candidate.rank < BLANK_PENALTY)
        };
        let content_roles = [Role::Text, Role::Title, Role::Summary, Role::Vector];
        self.deletion_marker.is_some_and(|marker| {
            marker.allows_content || !content_roles.into_iter().any(has_value)
        })
    }

    /// Takes every field except the id and the time.
    fn take_document(
        &mut self,
        list_field_names: impl FnOnce() -> Vec<String>,
    ) -> Result<Document, RejectReason> {
        let (mut title, mut text) = (self.take_text(Role::Title)?, self.take_text(Role::Text)?);
        let is_missing = |part: &&mut Option<String>| part.as_ref().is_none_or(String::is_empty);
        if let Some(part) = [&mut text, &mut title].into_iter().find(is_missing)
            && let Ok(Some(summary)) = self.take_text(Role::Summary)
        {
            *part = Some(summary);
        }
        let vector = self.take_vector()?;
        if title.is_none() && text.is_none() && vector.is_none() {
            let field_names = list_field_names().join(", ");
            let field_names = truncate(&field_names, MAX_FIELD_LIST_BYTES).into();
            return Err(RejectReason::MissingContent { field_names });
        }
        let (title, text) = (title.unwrap_or_default(), text.unwrap_or_default());
        if title.len() + text.len() > MAX_RECORD_BYTES {
            return Err(RejectReason::RecordTooLarge);
        }
        let mut lang = self.take_metadata(Role::Lang);
        // A list of languages was joined with line breaks.
        if let Some(lang) = &mut lang {
            lang.truncate(lang.find('\n').unwrap_or(lang.len()));
        }
        Ok(Document {
            title,
            text,
            lang,
            source: self.take_metadata(Role::Source),
            url: self.take_metadata(Role::Url),
            label: self.take_metadata(Role::Label),
            vector,
            ..Document::default()
        })
    }

    fn take_value(&mut self, role: Role) -> Option<FieldValue<'a>> {
        let Candidate { rank, path, value } = self.candidates[role as usize].take()?;
        if let Some(report) = self.report.as_mut().filter(|_| rank < BLANK_PENALTY) {
            report.used_fields.push((role, path));
        }
        Some(value)
    }

    fn take_text(&mut self, role: Role) -> Result<Option<String>, RejectReason> {
        match self.take_value(role) {
            None => Ok(None),
            Some(FieldValue::Text(text)) => Ok(Some(text.into_owned())),
            Some(FieldValue::Number(text)) if role == Role::Title => Ok(Some(text.into_owned())),
            Some(FieldValue::Vector(items)) if items.is_empty() => Ok(Some(String::new())),
            Some(other) => Err(create_type_mismatch(role, &other, "a string")),
        }
    }

    fn take_id(&mut self) -> Result<Option<String>, RejectReason> {
        match self.take_value(Role::Id) {
            None => Ok(None),
            Some(FieldValue::Text(id)) if id.len() > MAX_METADATA_BYTES => {
                Err(RejectReason::IdTooLong)
            }
            Some(value) if has_lost_digits(&value) => Err(RejectReason::RoundedId {
                value: format_metadata(value).unwrap_or_default(),
            }),
            Some(value @ (FieldValue::Text(_) | FieldValue::Number(_))) => {
                Ok(format_metadata(value))
            }
            Some(other) => Err(create_type_mismatch(
                Role::Id,
                &other,
                "a string or a number",
            )),
        }
    }

    fn take_metadata(&mut self, role: Role) -> Option<String> {
        self.take_value(role).and_then(format_metadata)
    }

    fn take_vector(&mut self) -> Result<Option<Vec<f32>>, RejectReason> {
        let vector = match self.take_value(Role::Vector) {
            None => return Ok(None),
            Some(FieldValue::Vector(vector)) => vector,
            Some(FieldValue::Text(text)) => text
                .split([',', ' ', '\n', '\r', '[', ']'])
                .filter(|number| !number.is_empty())
                .map(str::parse)
                .collect::<Result<_, _>>()
                .map_err(|_| RejectReason::InvalidVector)?,
            Some(other) => {
                return Err(create_type_mismatch(
                    Role::Vector,
                    &other,
                    "a list of numbers",
                ));
            }
        };
        if vector.len() > MAX_VECTOR_LENGTH {
            return Err(RejectReason::VectorTooLong);
        }
        if !vector.iter().all(|number| number.is_finite()) {
            return Err(RejectReason::NonFiniteVector);
        }
        Ok((!vector.is_empty()).then_some(vector))
    }

    fn take_time(&mut self, language: Option<&str>) -> Result<Option<i64>, DateParseError> {
        let create_error = |value: &str| DateParseError::new(DateErrorKind::Invalid, value);
        let text = match self.take_value(Role::Time) {
            None => return Ok(None),
            Some(FieldValue::TimestampMs(time)) => {
                let timestamp = jiff::Timestamp::from_millisecond(time);
                return (timestamp.map(|_| Some(time)))
                    .map_err(|_| create_error(&time.to_string()));
            }
            Some(FieldValue::Text(text) | FieldValue::Number(text)) => text,
            Some(other) => return Err(create_error(other.describe_type())),
        };
        if is_missing_time(&text) {
            return Ok(None);
        }
        let parser = &self.mapping.timestamp_parser;
        if let Some(time_of_day) = &self.time_of_day {
            // A spreadsheet's date cell has the time 00:00:00.
            let date = text.trim_end_matches(" 00:00:00");
            match parser.parse(&format!("{date} {time_of_day}"), language) {
                Err(error) if error.kind == DateErrorKind::Invalid => {}
                result => return result.map(Some),
            }
        }
        parser.parse(&text, language).map(Some)
    }
}

fn matches_marker(marker: &DeletionMarker, value: &FieldValue) -> bool {
    marker.value.is_none_or(|expected| match value {
        FieldValue::Text(text) => text.eq_ignore_ascii_case(expected),
        FieldValue::Boolean(value) => *value && expected == "true",
        _ => false,
    })
}

/// Whether `text` is like `14:30` or `2:30:15 PM EST`, and has no date.
fn is_time_of_day(text: &str) -> bool {
    let is_time_character =
        |character: char| character.is_ascii_digit() || ":.".contains(character);
    text.bytes().take(3).any(|byte| byte == b':')
        && (text
            .trim_start_matches(is_time_character)
            .split(['+', '-'])
            .next())
        .is_some_and(|rest| !rest.contains(|character: char| character.is_ascii_digit()))
}

fn is_missing_time(text: &str) -> bool {
    let text = text.trim();
    (names::TIME_PLACEHOLDERS.iter()).any(|placeholder| placeholder.eq_ignore_ascii_case(text))
}

/// Whether an id passed through a float or a spreadsheet's scientific notation, so that distinct
/// ids may have become equal.
fn has_lost_digits(value: &FieldValue) -> bool {
    let exceeds = |text: &str, limit| text.parse().is_ok_and(|number: f64| number.abs() >= limit);
    match value {
        FieldValue::Number(text) => {
            text.contains(['.', 'e', 'E']) && exceeds(text, MAX_EXACT_FLOAT)
        }
        FieldValue::Text(text) if text.ends_with(".0") => exceeds(text, MAX_EXACT_FLOAT),
        FieldValue::Text(text) => {
            text.contains('+') && text.contains(['e', 'E']) && exceeds(text, 1.0)
        }
        _ => false,
    }
}

fn format_metadata(value: FieldValue) -> Option<String> {
    let text = match &value {
        FieldValue::Text(text) => text.trim(),
        // A table column with missing values converts integers to floats.
        FieldValue::Number(number) => number.strip_suffix(".0").unwrap_or(number),
        _ => return None,
    };
    (!text.is_empty()).then(|| truncate(text, MAX_METADATA_BYTES).to_owned())
}

fn create_type_mismatch(role: Role, value: &FieldValue, expected: &'static str) -> RejectReason {
    RejectReason::TypeMismatch {
        field: role.as_str(),
        actual: value.describe_type(),
        expected,
    }
}
