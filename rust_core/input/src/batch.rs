//! Records in stream order, with their input locations.

use std::borrow::Cow;

use crate::{
    DateParseError, DeserializeError, Document, Error, FieldReport, ParsedRecord, Record, Result,
    schema_v1, schema_v2,
};

/// The origin of records that precede every [`LocationRun`]. They are numbered by index.
const DEFAULT_ORIGIN: &str = "item";

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Batch {
    pub records: Vec<Record>,
    pub(crate) location_runs: Vec<LocationRun>,
    /// The record index and the error of each invalid time, in index order. Not serialized.
    pub unparsed_times: Vec<(usize, DateParseError)>,
    /// Not serialized.
    pub field_report: FieldReport,
}

/// Run-length encoding of the locations of consecutively numbered records from one origin.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct LocationRun {
    pub start_index: usize,
    pub origin: String,
    pub first_number: Option<u64>,
}

impl LocationRun {
    fn get_number(&self, index: usize) -> Option<u64> {
        let distance = index.saturating_sub(self.start_index) as u64;
        self.first_number
            .map(|number| number.saturating_add(distance))
    }
}

impl From<Vec<Record>> for Batch {
    fn from(records: Vec<Record>) -> Self {
        Self {
            records,
            ..Self::default()
        }
    }
}

impl Batch {
    /// Appends a record whose location is `origin` and `number`, such as `news.jsonl line` and 17.
    pub fn push(&mut self, parsed: impl Into<ParsedRecord>, origin: &str, number: Option<u64>) {
        let (parsed, index) = (parsed.into(), self.records.len());
        let continues_run = match self.location_runs.last() {
            Some(run) => run.origin == origin && run.get_number(index) == number,
            None => origin == DEFAULT_ORIGIN && number == Some(index as u64),
        };
        if !continues_run {
            self.location_runs.push(LocationRun {
                start_index: index,
                origin: origin.to_owned(),
                first_number: number,
            });
        }
        self.unparsed_times
            .extend(parsed.unparsed_time.map(|error| (index, *error)));
        if let Some(report) = &parsed.field_report {
            self.field_report.merge(report);
        }
        self.records.push(parsed.record);
    }

    /// Returns the location of record `index`, such as `news.jsonl line 17`.
    pub fn format_location(&self, index: usize) -> String {
        match self.get_location(index) {
            (origin, Some(number)) => format!("{origin} {number}"),
            (origin, None) => origin.to_owned(),
        }
    }

    fn get_location(&self, index: usize) -> (&str, Option<u64>) {
        let runs = &self.location_runs;
        match runs[..runs.partition_point(|run| run.start_index <= index)].last() {
            Some(run) => (&run.origin, run.get_number(index)),
            None => (DEFAULT_ORIGIN, Some(index as u64)),
        }
    }

    /// Appends the records of `other` at `indices`, with their locations and diagnostics.
    /// Out-of-range indices are ignored.
    pub fn extend_from(&mut self, other: &Self, indices: impl IntoIterator<Item = usize>) {
        self.field_report.merge(&other.field_report);
        for index in indices {
            let Some(record) = other.records.get(index).cloned() else {
                continue;
            };
            let times = &other.unparsed_times;
            let time_index = times.binary_search_by_key(&index, |entry| entry.0);
            let parsed = ParsedRecord {
                record,
                unparsed_time: time_index.ok().map(|index| times[index].1.clone().into()),
                field_report: None,
            };
            let (origin, number) = other.get_location(index);
            self.push(parsed, origin, number);
        }
    }

    /// Yields the id of each document that has one, and of each removal.
    pub fn iter_ids(&self) -> impl Iterator<Item = &str> {
        self.records.iter().filter_map(|record| match record {
            Record::Document(document) => document.id.as_deref(),
            Record::Removal { id } => Some(id.as_str()),
            Record::Reject { .. } => None,
        })
    }

    /// Yields one item per record: the title and text of a document without a vector, or `None`.
    pub fn iter_texts_to_embed(&self) -> impl Iterator<Item = Option<Cow<'_, str>>> {
        self.records.iter().map(|record| match record {
            Record::Document(Document {
                vector: None,
                title,
                text,
                ..
            }) => Some(match (title.is_empty(), text.is_empty()) {
                (true, _) => text.into(),
                (_, true) => title.into(),
                _ => format!("{title}\n{text}").into(),
            }),
            _ => None,
        })
    }

    /// Returns a copy in which the documents without a vector are assigned `vectors`, in order.
    pub fn with_vectors(&self, vectors: Vec<Vec<f32>>) -> Result<Self> {
        let mut batch = self.clone();
        let documents = batch.records.iter_mut().filter_map(|record| match record {
            Record::Document(document) if document.vector.is_none() => Some(document),
            _ => None,
        });
        let documents: Vec<_> = documents.collect();
        if documents.len() != vectors.len() {
            return Err(Error::VectorCountMismatch {
                vector_count: vectors.len(),
                document_count: documents.len(),
            });
        }
        for (document, vector) in documents.into_iter().zip(vectors) {
            document.vector = Some(vector);
        }
        Ok(batch)
    }

    /// Serializes the batch for the write-ahead log. The first byte is the format version.
    pub fn to_bytes(&self) -> Vec<u8> {
        schema_v2::serialize_batch(self)
    }

    pub fn from_bytes(bytes: &[u8]) -> std::result::Result<Self, DeserializeError> {
        let message = match bytes.split_first() {
            Some((&schema_v1::VERSION, payload)) => match schema_v1::deserialize_batch(payload) {
                Ok(batch) => return Ok(batch),
                Err(error) => error.to_string(),
            },
            Some((&schema_v2::VERSION, payload)) => match schema_v2::deserialize_batch(payload) {
                Ok(batch) => return Ok(batch),
                Err(message) => message,
            },
            Some((&version, _)) if version > schema_v2::VERSION => {
                return Err(DeserializeError::UnsupportedVersion { version });
            }
            _ => "it has no format version".to_owned(),
        };
        Err(DeserializeError::Corrupt { message })
    }
}
