//! The engine's input types and their size limits.

use std::borrow::Cow;

use serde::Serialize;

use crate::{DateParseError, FieldReport, RejectReason};

pub const MAX_RECORD_BYTES: usize = 64 << 20;
pub const MAX_VECTOR_LENGTH: usize = 16_384;
/// The limit for `id`, `lang`, `source`, `url` and `label`.
pub const MAX_METADATA_BYTES: usize = 4_096;
/// Objects that are nested more deeply are not searched for fields.
pub const MAX_NESTING_DEPTH: usize = 8;
/// The length of the input prefix that a reject retains.
pub const MAX_RAW_BYTES: usize = 16_384;

/// The field names are output keys: a document that the engine rejects is reported as JSON.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Document {
    /// If `None`, the engine derives an id from the stream position.
    pub id: Option<String>,
    pub title: String,
    pub text: String,
    /// Milliseconds since the Unix epoch.
    pub time: Option<i64>,
    pub lang: Option<String>,
    pub source: Option<String>,
    pub url: Option<String>,
    /// The ground-truth class, used only for evaluation.
    pub label: Option<String>,
    pub vector: Option<Vec<f32>>,
    /// A JSON object with the fields that outputs repeat.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kept_fields: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub enum Record {
    Document(Document),
    Removal {
        id: String,
    },
    /// Input that could not be parsed.
    Reject {
        id: Option<String>,
        reason: RejectReason,
        /// The first [`MAX_RAW_BYTES`] of the input.
        raw: String,
    },
}

impl Record {
    pub fn reject(id: Option<String>, reason: RejectReason, raw: &[u8]) -> Self {
        let raw = String::from_utf8_lossy(&raw[..raw.len().min(MAX_RAW_BYTES)]).into_owned();
        Self::Reject { id, reason, raw }
    }
}

/// A record with its parse diagnostics.
#[derive(Debug, Clone, PartialEq)]
pub struct ParsedRecord {
    pub record: Record,
    /// Set if the document has a time field that is not a valid timestamp.
    pub unparsed_time: Option<Box<DateParseError>>,
    /// Set for a sampled document.
    pub field_report: Option<Box<FieldReport>>,
}

impl ParsedRecord {
    pub(crate) fn is_missing_content(&self) -> bool {
        matches!(
            self.record,
            Record::Reject {
                reason: RejectReason::MissingContent { .. },
                ..
            }
        )
    }

    /// Creates a document that has only `text`.
    pub fn from_text(text: Cow<str>) -> Self {
        if text.len() > MAX_RECORD_BYTES {
            return Record::reject(None, RejectReason::RecordTooLarge, text.as_bytes()).into();
        }
        let document = Document {
            text: text.into_owned(),
            ..Document::default()
        };
        Record::Document(document).into()
    }
}

impl From<Record> for ParsedRecord {
    fn from(record: Record) -> Self {
        Self {
            record,
            unparsed_time: None,
            field_report: None,
        }
    }
}

/// Returns at most `max_bytes` of `text`, ending at a character boundary.
pub(crate) fn truncate(text: &str, max_bytes: usize) -> &str {
    &text[..text.floor_char_boundary(max_bytes)]
}
