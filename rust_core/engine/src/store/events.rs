//! The numbered log of changes to clusters.

use std::collections::VecDeque;

use compact_str::CompactString;
use serde::Serialize;

use crate::ids::{ClusterId, StreamPosition};
use crate::schema;

const MAX_RETAINED_EVENTS: usize = 200_000;

#[derive(Debug, Clone, PartialEq)]
pub enum EventKind {
    Born,
    Confirmed,
    Merged {
        target_id: ClusterId,
    },
    Split {
        parent_id: ClusterId,
    },
    /// With no cluster id in the event, the document was removed, or is unclustered.
    Moved {
        document_id: CompactString,
        previous_id: Option<ClusterId>,
    },
    Expired,
    /// An expired story is about to change, as by a late document.
    Reopened,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Event {
    pub sequence_number: u64,
    pub position: StreamPosition,
    pub timestamp_ms: Option<i64>,
    pub cluster_id: Option<ClusterId>,
    pub kind: EventKind,
}

/// An event with the documented output keys.
#[derive(Debug, Default, Serialize)]
pub struct EventRow<'a> {
    seq: u64,
    r#type: &'static str,
    position: StreamPosition,
    cluster: Option<ClusterId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    time: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    into: Option<ClusterId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    parent: Option<ClusterId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    previous: Option<ClusterId>,
}

impl Event {
    pub fn to_row(&self) -> EventRow<'_> {
        let create_row = |r#type| EventRow {
            seq: self.sequence_number,
            r#type,
            position: self.position,
            cluster: self.cluster_id,
            time: self.timestamp_ms,
            ..EventRow::default()
        };
        match &self.kind {
            EventKind::Born => create_row("born"),
            EventKind::Confirmed => create_row("confirmed"),
            EventKind::Merged { target_id } => EventRow {
                into: Some(*target_id),
                ..create_row("merged")
            },
            EventKind::Split { parent_id } => EventRow {
                parent: Some(*parent_id),
                ..create_row("split")
            },
            EventKind::Moved {
                document_id,
                previous_id,
            } => EventRow {
                id: Some(document_id),
                previous: *previous_id,
                ..create_row("moved")
            },
            EventKind::Expired => create_row("expired"),
            EventKind::Reopened => create_row("reopened"),
        }
    }

    fn to_schema(&self) -> schema::Event {
        let kind = match self.kind.clone() {
            EventKind::Born => schema::EventKind::Born,
            EventKind::Confirmed => schema::EventKind::Confirmed,
            EventKind::Merged { target_id } => schema::EventKind::Merged { target_id },
            EventKind::Split { parent_id } => schema::EventKind::Split { parent_id },
            EventKind::Moved {
                document_id,
                previous_id,
            } => schema::EventKind::Moved {
                document_id,
                previous_id,
            },
            EventKind::Expired => schema::EventKind::Expired,
            EventKind::Reopened => schema::EventKind::Reopened,
        };
        let Self {
            sequence_number,
            position,
            timestamp_ms,
            cluster_id,
            ..
        } = *self;
        schema::Event {
            sequence_number,
            position,
            timestamp_ms,
            cluster_id,
            kind,
        }
    }

    fn from_schema(stored: schema::Event) -> Self {
        let schema::Event {
            sequence_number,
            position,
            timestamp_ms,
            cluster_id,
            kind,
        } = stored;
        let kind = match kind {
            schema::EventKind::Born => EventKind::Born,
            schema::EventKind::Confirmed => EventKind::Confirmed,
            schema::EventKind::Merged { target_id } => EventKind::Merged { target_id },
            schema::EventKind::Split { parent_id } => EventKind::Split { parent_id },
            schema::EventKind::Moved {
                document_id,
                previous_id,
            } => EventKind::Moved {
                document_id,
                previous_id,
            },
            schema::EventKind::Expired => EventKind::Expired,
            schema::EventKind::Reopened => EventKind::Reopened,
        };
        Self {
            sequence_number,
            position,
            timestamp_ms,
            cluster_id,
            kind,
        }
    }
}

#[derive(Debug, Clone, Default)]
pub struct EventLog {
    last_sequence_number: u64,
    retained: VecDeque<Event>,
    /// The events of the call in progress. Unlike `retained`, this is unbounded.
    pending: Vec<Event>,
}

impl EventLog {
    /// Zero before the first event.
    pub fn last_sequence_number(&self) -> u64 {
        self.last_sequence_number
    }

    /// The retained events that follow `sequence_number`, oldest first.
    pub fn iter_after(&self, sequence_number: u64) -> impl Iterator<Item = &Event> {
        self.retained.range(
            self.retained
                .partition_point(|event| event.sequence_number <= sequence_number)..,
        )
    }

    pub(super) fn append_event(
        &mut self,
        position: StreamPosition,
        timestamp_ms: Option<i64>,
        cluster_id: Option<ClusterId>,
        kind: EventKind,
    ) {
        self.last_sequence_number += 1;
        let event = Event {
            sequence_number: self.last_sequence_number,
            position,
            timestamp_ms,
            cluster_id,
            kind,
        };
        if self.retained.len() >= MAX_RETAINED_EVENTS {
            self.retained.pop_front();
        }
        self.retained.push_back(event.clone());
        self.pending.push(event);
    }

    pub(super) fn skip_sequence_numbers(&mut self, count: u64) {
        self.last_sequence_number += count;
    }

    pub(super) fn erase_document_ids(&mut self, ids: &[String]) {
        let ids: hashbrown::HashSet<&str> = ids.iter().map(String::as_str).collect();
        for event in &mut self.retained {
            if let EventKind::Moved { document_id, .. } = &mut event.kind
                && ids.contains(document_id.as_str())
            {
                *document_id = CompactString::default();
            }
        }
    }

    pub(super) fn drain_pending(&mut self, target: &mut Vec<Event>) {
        target.append(&mut self.pending);
    }

    pub fn to_schema(&self) -> schema::EventLog {
        schema::EventLog {
            last_sequence_number: self.last_sequence_number,
            events: self.retained.iter().map(Event::to_schema).collect(),
        }
    }

    pub(super) fn from_schema(stored: schema::EventLog) -> Self {
        Self {
            last_sequence_number: stored.last_sequence_number,
            retained: stored.events.into_iter().map(Event::from_schema).collect(),
            pending: Vec::new(),
        }
    }
}
