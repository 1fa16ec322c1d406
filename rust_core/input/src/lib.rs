//! Parsers that convert bytes and named values to records.
//!
//! Every format yields named values. A [`FieldMapping`] assigns each name a role, and a
//! [`RecordBuilder`] assembles the record, so a document is identical in every input format.

mod batch;
mod block_parser;
mod csv;
mod encoding;
mod error;
mod field_mapping;
mod field_names;
mod field_report;
mod framing;
mod json;
mod kept_fields;
mod message;
mod node;
mod record;
mod record_builder;
mod schema_v1;
mod schema_v2;
#[cfg(test)]
mod test_support;
mod timestamp;

pub use batch::Batch;
pub use block_parser::{BlockParser, FilePosition, ParsedBlock, TextFormat};
pub use encoding::decode_text;
pub use error::{DeserializeError, Error, RejectReason, Result};
pub use field_mapping::{FieldMapping, FieldMatch, Role};
pub use field_report::{FieldReport, is_sampled};
pub use json::parse_json_batch;
pub use kept_fields::{MAX_KEPT_BYTES, convert_to_json};
pub use message::parse_message;
pub use node::{FieldValue, Member, Node, join_list_items};
pub use record::{
    Document, MAX_METADATA_BYTES, MAX_NESTING_DEPTH, MAX_RAW_BYTES, MAX_RECORD_BYTES,
    MAX_VECTOR_LENGTH, ParsedRecord, Record,
};
pub use record_builder::RecordBuilder;
pub use timestamp::{
    DateErrorKind, DateParseError, DateStyle, MAX_TIMESTAMP_BYTES, TimestampParser,
};
