//! The output of one call: a result for each record, and the events that the call caused.

use compact_str::CompactString;
use serde::{Deserialize, Serialize, Serializer};
use textshoal_input::{Batch, Record};

use super::changes::{ArchivedDocument, ChangeSet};
use super::history::History;
use crate::changelog::ClusterRow;
use crate::error::{Error, Result};
use crate::ids::{ClusterId, StreamPosition};
use crate::store::{ClusterStore, Event};
use crate::vectorization::KeptFields;

/// Field names are the documented output keys.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Assignment {
    pub id: Option<CompactString>,
    pub cluster: Option<ClusterId>,
    pub score: f32,
    pub duplicate_of: Option<CompactString>,
    pub position: StreamPosition,
    /// For a removal: whether there was a document with the id.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub removed: Option<bool>,
    /// Whether an earlier document had this id and other content. It is counted, but not output.
    #[serde(skip)]
    pub is_replacement: bool,
    /// Whether this replaces the document's earlier assignment, and is not the result of a record.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub moved: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fields: Option<KeptFields>,
    /// Set only in a row that was read back from a shard's output.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shard: Option<u64>,
}

/// Why a record has no assignment. The messages are output, so the replay checksum covers them.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum RejectReason {
    #[error(transparent)]
    Unparsable(textshoal_input::RejectReason),
    #[error("the vector is missing: this model's documents have {expected_length} numbers each")]
    MissingVector { expected_length: usize },
    #[error("it has a vector, but with reduce the model makes its own")]
    VectorWithReduction,
    #[error("the vector contains NaN or infinity")]
    NonFiniteVector,
    #[error("the {distance} distance cannot take a vector with negative numbers")]
    NegativeVector { distance: String },
    #[error("it has a vector, but this model's first document had none")]
    UnexpectedVector,
    #[error("the vector has {length} numbers, but this model's have {expected_length}")]
    VectorLengthMismatch {
        length: usize,
        expected_length: usize,
    },
    #[error("a removal has no cluster to predict")]
    RemovalInPrediction,
}

impl Serialize for RejectReason {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[derive(Debug, Clone, Serialize)]
struct Reject {
    #[serde(rename = "place")]
    location: String,
    reason: RejectReason,
    id: Option<String>,
    raw: Option<String>,
}

#[derive(Debug, Clone, Serialize)]
#[serde(untagged)]
enum RecordResult {
    Assignment(Assignment),
    Reject(Box<Reject>),
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct BatchCounts {
    /// Includes duplicates.
    pub document_count: usize,
    pub duplicate_count: usize,
    pub removal_count: usize,
    pub reject_count: usize,
    pub event_count: usize,
    pub replacement_count: usize,
}

/// An output row, followed by the number of the shard that produced it.
#[derive(Serialize)]
struct ShardedRow<T> {
    #[serde(flatten)]
    row: T,
    #[serde(skip_serializing_if = "Option::is_none")]
    shard: Option<u64>,
}

#[derive(Debug, Clone, Default)]
pub struct BatchResult {
    records: Vec<RecordResult>,
    /// Each with the number of records that precede it.
    moves: Vec<(usize, Assignment)>,
    pub(super) cluster_rows: Vec<ClusterRow>,
    pub(super) events: Vec<Event>,
    pub(super) history: Option<History>,
}

impl BatchResult {
    /// A result that also collects a [`ChangeSet`]. `archived` has the archive's entries for the
    /// ids of the batch. It affects the assignments, so it must be logged with the batch.
    pub fn with_history(archived: Option<Vec<ArchivedDocument>>) -> Self {
        Self {
            history: Some(History::new(archived)),
            ..Self::default()
        }
    }

    /// None unless the result was created by [`Self::with_history`]. Call it once, at the end.
    pub fn take_changes(&mut self) -> Option<ChangeSet> {
        Some(self.history.take()?.changes)
    }

    pub fn record_count(&self) -> usize {
        self.records.len()
    }

    /// One item for each record, which is None for a reject.
    pub fn assignments(&self) -> impl ExactSizeIterator<Item = Option<&Assignment>> {
        self.records.iter().map(|record| match record {
            RecordResult::Assignment(assignment) => Some(assignment),
            RecordResult::Reject(_) => None,
        })
    }

    pub fn document_ids(&self) -> impl ExactSizeIterator<Item = Option<&str>> {
        self.records.iter().map(|record| match record {
            RecordResult::Assignment(assignment) => assignment.id.as_deref(),
            RecordResult::Reject(reject) => reject.id.as_deref(),
        })
    }

    pub fn compute_counts(&self) -> BatchCounts {
        let mut counts = BatchCounts {
            event_count: self.events.len(),
            ..BatchCounts::default()
        };
        for assignment in self.assignments() {
            match assignment {
                None => counts.reject_count += 1,
                Some(Assignment {
                    removed: Some(is_removed),
                    ..
                }) => counts.removal_count += usize::from(*is_removed),
                Some(assignment) => {
                    counts.document_count += 1;
                    counts.duplicate_count += usize::from(assignment.duplicate_of.is_some());
                    counts.replacement_count += usize::from(assignment.is_replacement);
                }
            }
        }
        counts
    }

    /// A JSON array of the assignments and rejects, in record order.
    pub fn serialize_records(&self) -> Vec<u8> {
        serde_json::to_vec(&self.records).expect("results are serializable")
    }

    /// JSON Lines. With `shard`, each line ends with that key.
    pub fn serialize_assignments(&self, shard: Option<u64>) -> Vec<u8> {
        let mut rows = Vec::with_capacity(self.records.len() + self.moves.len());
        let mut moves = self.moves.iter().peekable();
        for (index, assignment) in self.assignments().enumerate() {
            while let Some((_, row)) = moves.next_if(|(record_count, _)| *record_count <= index) {
                rows.push(row);
            }
            rows.extend(assignment);
        }
        serialize_rows(rows.into_iter().chain(moves.map(|(_, row)| row)), shard)
    }

    /// Empty unless [`OutputOptions`](crate::OutputOptions) names a consumer.
    pub fn cluster_rows(&self) -> &[ClusterRow] {
        &self.cluster_rows
    }

    /// JSON Lines. With `shard`, each line ends with that key.
    pub fn serialize_cluster_rows(&self, shard: Option<u64>) -> Vec<u8> {
        serialize_rows(self.cluster_rows.iter(), shard)
    }

    pub(super) fn push_move(&mut self, assignment: Assignment) {
        self.moves.push((self.records.len(), assignment));
    }

    /// JSON Lines. With `shard`, each line ends with that key.
    pub fn serialize_rejects(&self, shard: Option<u64>) -> Vec<u8> {
        serialize_rows(
            self.records
                .iter()
                .filter(|record| matches!(record, RecordResult::Reject(_))),
            shard,
        )
    }

    /// JSON Lines. With `shard`, each line ends with that key.
    pub fn serialize_events(&self, shard: Option<u64>) -> Vec<u8> {
        serialize_rows(self.events.iter().map(Event::to_row), shard)
    }

    /// Appends the result of the next record of `batch`.
    pub(super) fn push_outcome(
        &mut self,
        outcome: std::result::Result<Assignment, RejectReason>,
        batch: &Batch,
    ) {
        let index = self.records.len();
        self.records.push(match outcome {
            Ok(mut assignment) => {
                if let Record::Document(document) = &batch.records[index] {
                    assignment.fields = document.kept_fields.as_deref().and_then(KeptFields::parse);
                }
                RecordResult::Assignment(assignment)
            }
            Err(reason) => {
                let (id, raw) = match &batch.records[index] {
                    Record::Document(document) => {
                        (document.id.clone(), serde_json::to_string(document).ok())
                    }
                    Record::Removal { id } => (Some(id.clone()), None),
                    Record::Reject { id, raw, .. } => (id.clone(), Some(raw.clone())),
                };
                RecordResult::Reject(Box::new(Reject {
                    location: batch.format_location(index),
                    reason,
                    id,
                    raw,
                }))
            }
        });
    }
}

/// Replaces each merged cluster id in serialized assignments with the id that it resolves to.
pub fn resolve_merged_ids(lines: &[u8], store: &ClusterStore) -> Result<Vec<u8>> {
    let mut rows = deserialize_json_lines::<Assignment>(lines).collect::<Result<Vec<_>>>()?;
    for row in &mut rows {
        row.cluster = row.cluster.map(|id| store.resolve_alias(id));
    }
    Ok(serialize_json_lines(rows.iter()))
}

pub fn deserialize_cluster_rows(lines: &[u8]) -> Result<Vec<ClusterRow>> {
    deserialize_json_lines(lines).collect()
}

fn serialize_rows(rows: impl Iterator<Item = impl Serialize>, shard: Option<u64>) -> Vec<u8> {
    match shard {
        Some(_) => serialize_json_lines(rows.map(|row| ShardedRow { row, shard })),
        None => serialize_json_lines(rows),
    }
}

pub(super) fn serialize_json_lines(rows: impl Iterator<Item = impl Serialize>) -> Vec<u8> {
    let mut lines = Vec::new();
    for row in rows {
        serde_json::to_writer(&mut lines, &row).expect("results are serializable");
        lines.push(b'\n');
    }
    lines
}

pub(super) fn deserialize_json_lines<'a, T: Deserialize<'a>>(
    lines: &'a [u8],
) -> impl Iterator<Item = Result<T>> {
    let rows = serde_json::Deserializer::from_slice(lines).into_iter();
    rows.map(|row| {
        row.map_err(|error| Error::InvalidJson {
            name: "output row",
            reason: error.to_string(),
        })
    })
}
