//! Error types. Their messages are shown to users unchanged.

use serde::{Serialize, Serializer};

use crate::{DateParseError, MAX_METADATA_BYTES, MAX_RECORD_BYTES, MAX_VECTOR_LENGTH};

/// An invalid argument, which fails the whole call.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("a record has no field {name}")]
    UnknownRole { name: String },
    #[error("dates must be auto, day-first, month-first or serial, not {name}")]
    UnknownDateStyle { name: String },
    #[error("timezone must be an IANA name such as Europe/Paris, not {name}")]
    UnknownTimeZone { name: String },
    #[error("invalid JSON: {message}")]
    InvalidJson { message: String },
    #[error("the array has {record_count} items; the maximum is {max_record_count}")]
    TooManyRecords {
        record_count: usize,
        max_record_count: usize,
    },
    #[error("{vector_count} vectors for {document_count} documents")]
    VectorCountMismatch {
        vector_count: usize,
        document_count: usize,
    },
}

pub type Result<T> = std::result::Result<T, Error>;

/// Why stored bytes are not a batch.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum DeserializeError {
    #[error("a stored batch is damaged: {message}")]
    Corrupt { message: String },
    #[error("a stored batch has format {version}, which requires a newer version of textshoal")]
    UnsupportedVersion { version: u8 },
}

/// Why one record is invalid. The other records of its batch are unaffected.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum RejectReason {
    #[error("the record is larger than {} MiB", MAX_RECORD_BYTES >> 20)]
    RecordTooLarge,
    #[error("the fields of keep_fields exceed {} bytes", crate::MAX_KEPT_BYTES)]
    KeptFieldsTooLarge,
    #[error("not UTF-8")]
    InvalidUtf8,
    #[error("not UTF-8: set the encoding option, for example to windows-1252")]
    InvalidEncoding,
    #[error("invalid JSON: {message}")]
    InvalidJson { message: String },
    #[error("not a JSON object")]
    NotJsonObject,
    #[error("only the first list of records in a JSON object is read")]
    AdditionalRecordArray,
    #[error("not a string or a mapping, but {type_name}")]
    UnsupportedType { type_name: String },
    #[error("{cell_count} cells, but the header has {column_count}")]
    TooManyCells {
        cell_count: usize,
        column_count: usize,
    },
    #[error("no text or title; the fields are: {field_names}")]
    MissingContent { field_names: String },
    #[error("the {field} is {actual}, not {expected}")]
    TypeMismatch {
        field: &'static str,
        actual: &'static str,
        expected: &'static str,
    },
    #[error("the id is longer than {MAX_METADATA_BYTES} bytes")]
    IdTooLong,
    #[error("the vector is not a list of numbers")]
    InvalidVector,
    #[error("the vector is longer than {MAX_VECTOR_LENGTH} numbers")]
    VectorTooLong,
    #[error("the vector holds NaN or an infinite number")]
    NonFiniteVector,
    #[error("the id {value} was rounded to a float, so it may not be unique: store ids as strings")]
    RoundedId { value: String },
    #[error("{0}")]
    AmbiguousDate(DateParseError),
    #[error("a deletion without an id")]
    DeletionWithoutId,
    #[error("no value, and no key to remove")]
    TombstoneWithoutKey,
    /// A reason that a connector supplied, or that was read from a stored batch.
    #[error("{0}")]
    Other(String),
}

impl Serialize for RejectReason {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
