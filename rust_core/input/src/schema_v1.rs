//! Format 1 of a serialized batch. This schema is frozen.
//!
//! postcard encodes fields and variants by declaration order, so none may be added, removed or
//! reordered here. Strings are borrowed, so serialization copies each text only once.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::batch::LocationRun;
use crate::{Batch, Document, Record, RejectReason};

pub(crate) const VERSION: u8 = 1;

#[derive(Serialize, Deserialize)]
struct BatchV1<'a> {
    #[serde(borrow)]
    records: Vec<RecordV1<'a>>,
    location_runs: Vec<LocationRunV1<'a>>,
}

#[derive(Serialize, Deserialize)]
enum RecordV1<'a> {
    Document {
        id: Option<&'a str>,
        title: &'a str,
        text: &'a str,
        time: Option<i64>,
        lang: Option<&'a str>,
        source: Option<&'a str>,
        url: Option<&'a str>,
        label: Option<&'a str>,
        vector: Option<Cow<'a, [f32]>>,
    },
    Removal {
        id: &'a str,
    },
    Reject {
        id: Option<&'a str>,
        reason: String,
        raw: &'a str,
    },
}

#[derive(Serialize, Deserialize)]
struct LocationRunV1<'a> {
    start_index: usize,
    origin: &'a str,
    first_number: Option<u64>,
}

pub(crate) fn serialize_batch(batch: &Batch) -> Vec<u8> {
    let location_runs = batch.location_runs.iter().map(|run| LocationRunV1 {
        start_index: run.start_index,
        origin: &run.origin,
        first_number: run.first_number,
    });
    let stored = BatchV1 {
        records: batch.records.iter().map(RecordV1::from).collect(),
        location_runs: location_runs.collect(),
    };
    let mut bytes = Vec::with_capacity(1 + postcard::serialized_size(&stored).unwrap_or(0));
    bytes.push(VERSION);
    postcard::to_extend(&stored, &mut bytes).expect("writing to memory cannot fail");
    bytes
}

/// `payload` excludes the version byte.
pub(crate) fn deserialize_batch(payload: &[u8]) -> Result<Batch, impl std::error::Error> {
    postcard::from_bytes(payload).map(|stored: BatchV1| {
        let location_runs = stored.location_runs.into_iter().map(|run| LocationRun {
            start_index: run.start_index,
            origin: run.origin.to_owned(),
            first_number: run.first_number,
        });
        Batch {
            records: stored.records.into_iter().map(Record::from).collect(),
            location_runs: location_runs.collect(),
            ..Batch::default()
        }
    })
}

impl<'a> From<&'a Record> for RecordV1<'a> {
    fn from(record: &'a Record) -> Self {
        match record {
            Record::Document(document) => Self::Document {
                id: document.id.as_deref(),
                title: &document.title,
                text: &document.text,
                time: document.time,
                lang: document.lang.as_deref(),
                source: document.source.as_deref(),
                url: document.url.as_deref(),
                label: document.label.as_deref(),
                vector: document.vector.as_deref().map(Cow::from),
            },
            Record::Removal { id } => Self::Removal { id },
            Record::Reject { id, reason, raw } => Self::Reject {
                id: id.as_deref(),
                reason: reason.to_string(),
                raw,
            },
        }
    }
}

impl From<RecordV1<'_>> for Record {
    fn from(record: RecordV1) -> Self {
        match record {
            RecordV1::Document {
                id,
                title,
                text,
                time,
                lang,
                source,
                url,
                label,
                vector,
            } => Self::Document(Document {
                id: id.map(String::from),
                title: title.into(),
                text: text.into(),
                time,
                lang: lang.map(String::from),
                source: source.map(String::from),
                url: url.map(String::from),
                label: label.map(String::from),
                vector: vector.map(Cow::into_owned),
                kept_fields: None,
            }),
            RecordV1::Removal { id } => Self::Removal { id: id.into() },
            RecordV1::Reject { id, reason, raw } => Self::Reject {
                id: id.map(String::from),
                reason: RejectReason::Other(reason),
                raw: raw.into(),
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::DeserializeError;
    use crate::test_support::create_proptest_config;

    /// Written by textshoal 0.1.0.
    const STORED_BATCH: &[u8] = b"\x01\x03\x00\x01\x01a\x01t\x02\xc3\xa9\x01\x80\x99\xa5\xe0\xcec\x01\x02de\x01\x01s\x01\x01u\x01\x01l\x01\x01\x00\x00\x00?\x01\x01r\x02\x00\x03why\x03raw\x03\x00\x06f line\x01\x07\x01\x04item\x01\x00\x02\x01g\x00";

    #[test]
    fn reads_and_writes_the_released_format() {
        let document = Document {
            id: Some("a".into()),
            title: "t".into(),
            text: "é".into(),
            time: Some(1_711_377_000_000),
            lang: Some("de".into()),
            source: Some("s".into()),
            url: Some("u".into()),
            label: Some("l".into()),
            vector: Some(vec![0.5]),
            kept_fields: None,
        };
        let mut expected = Batch::default();
        expected.push(Record::Document(document), "f line", Some(7));
        expected.push(Record::Removal { id: "r".into() }, "item", Some(0));
        expected.push(
            Record::reject(None, RejectReason::Other("why".into()), b"raw"),
            "g",
            None,
        );
        assert_eq!(expected.to_bytes(), STORED_BATCH);
        assert_eq!(Batch::from_bytes(STORED_BATCH), Ok(expected));
    }

    #[test]
    fn distinguishes_a_newer_version_from_corruption() {
        assert_eq!(
            Batch::from_bytes(&[3, 0, 0]),
            Err(DeserializeError::UnsupportedVersion { version: 3 })
        );
        for length in 0..STORED_BATCH.len() {
            let result = Batch::from_bytes(&STORED_BATCH[..length]);
            assert!(matches!(result, Err(DeserializeError::Corrupt { .. })));
        }
    }

    proptest! {
        #![proptest_config(create_proptest_config())]

        #[test]
        fn round_trip_preserves_locations(locations in prop::collection::vec(("item|a", prop::option::of(0..4_u64)), 0..12)) {
            let mut batch = Batch::default();
            for (origin, number) in &locations {
                batch.push(Record::Removal { id: "r".into() }, origin, *number);
            }
            let batch = Batch::from_bytes(&batch.to_bytes()).unwrap();
            for (index, (origin, number)) in locations.iter().enumerate() {
                let expected = number.map_or(origin.clone(), |number| format!("{origin} {number}"));
                prop_assert_eq!(batch.format_location(index), expected);
            }
        }
    }
}
