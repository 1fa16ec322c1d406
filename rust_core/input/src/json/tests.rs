//! The sample records are model-written, in the layouts of the named exports.

use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::test_support::create_proptest_config;
use crate::{Document, Role};

const TIME_MS: i64 = 1_711_377_000_000;

fn parse(record: &Value) -> ParsedRecord {
    parse_record(&record.to_string(), &FieldMapping::default(), true)
}

/// Asserts that `record` is a document whose non-empty fields are exactly `expected`.
#[track_caller]
fn assert_document(record: Value, expected: Value) {
    let mut actual = json!(parse(&record).record);
    let fields = actual["Document"].as_object_mut().expect("a document");
    fields.retain(|_, value| !value.is_null() && value != "");
    assert_eq!(actual["Document"], expected);
}

fn get_reason(record: Value) -> RejectReason {
    match parse(&record).record {
        Record::Reject { reason, .. } => reason,
        other => panic!("expected a reject, got {other:?}"),
    }
}

#[test]
fn reads_news_exports() {
    assert_document(
        json!({"title": "t", "seendate": "20240325T143000Z", "domain": "a.example"}),
        json!({"title": "t", "time": TIME_MS, "source": "a.example"}),
    );
    assert_document(
        json!({"date_download": "2025-01-01", "date_publish": "2024-03-25 14:30:00",
            "description": "d", "maintext": "m", "source_domain": "a.example"}),
        json!({"text": "m", "time": TIME_MS, "source": "a.example"}),
    );
    assert_document(
        json!({"_id": {"$numberLong": "7"}, "body": "b", "embedding": [{"$numberDouble": "0.5"}],
            "date": {"$date": {"$numberLong": "-86400000"}}}),
        json!({"id": "7", "text": "b", "time": -86_400_000, "vector": [0.5]}),
    );
}

#[test]
fn reads_social_media_exports() {
    assert_document(
        json!({"kind": "t3", "data": {"title": "t", "selftext": "[removed]", "created": 1,
            "created_utc": 1_711_377_000.0}}),
        json!({"title": "t", "time": TIME_MS}),
    );
    assert_document(
        json!({"id": "2", "content": "", "language": null, "account": {"id": "9", "acct": "a"},
            "reblog": {"id": "1", "content": "c", "language": "de"}}),
        json!({"id": "2", "text": "c", "lang": "de", "source": "a"}),
    );
    assert_document(
        json!({"id": 1.5e18, "id_str": "1500000000000000001", "text": "RT @a: cu…",
            "retweeted_status": {"id": 1, "text": "cu…", "extended_tweet": {"full_text": "cut"}}}),
        json!({"id": "1500000000000000001", "text": "cut"}),
    );
    assert_document(
        json!({"date": "2024-03-25T17:30:00", "date_unixtime": "1711377000",
            "text": ["Sea", {"type": "bold", "text": "wall"}, " holds"]}),
        json!({"text": "Seawall holds", "time": TIME_MS}),
    );
    assert_document(
        json!({"post": {"uri": "at://p/1", "author": {"handle": "a"},
            "record": {"text": "t", "langs": ["pt", "en"], "createdAt": "2024-03-25T14:30:00Z"}}}),
        json!({"id": "at://p/1", "text": "t", "lang": "pt", "source": "a", "time": TIME_MS}),
    );
}

#[test]
fn reads_the_new_row_of_a_change_event() {
    let event = json!({"op": "u", "before": {"id": 1, "title": "old", "body": "old"},
        "after": {"id": 1, "title": "new"}, "source": {"name": "connector"}});
    let expected = json!({"id": "1", "title": "new"});
    assert_document(json!({"schema": {}, "payload": event}), expected.clone());
    assert_document(event, expected.clone());
    assert_document(
        json!({"op": "c", "after": r#"{"_id": {"$oid": "1"}, "title": "new"}"#}),
        expected,
    );
}

#[test]
fn reads_deletions_as_removals() {
    for record in [
        json!({"payload": {"op": "d", "before": {"id": 4, "title": "t"}, "after": null}}),
        json!({"id": 4, "title": "t", "__deleted": true}),
        json!({"operationType": "delete", "documentKey": {"_id": {"$oid": "4"}}}),
        json!({"commit": {"operation": "delete", "rkey": "4"}}),
        json!({"delete": {"status": {"id": 4, "id_str": "4"}}}),
    ] {
        assert_eq!(parse(&record).record, Record::Removal { id: "4".into() });
    }
    assert_document(
        json!({"op": "d", "text": "t", "deleted": true}),
        json!({"text": "t"}),
    );
    assert_eq!(
        get_reason(json!({"op": "d"})),
        RejectReason::DeletionWithoutId
    );
}

#[test]
fn combines_date_and_time_fields() {
    for date in ["25.03.2024", "2024-03-25 00:00:00", "2024-03-25T14:30:00Z"] {
        assert_document(
            json!({"text": "t", "time": "2:30 PM", "date": date}),
            json!({"text": "t", "time": TIME_MS}),
        );
    }
}

#[test]
fn rejects_ids_that_lost_digits() {
    for id in [
        json!(2.033e18),
        json!("2.03342E+18"),
        json!("9007199254740994.0"),
    ] {
        let reason = get_reason(json!({"id": id, "text": "t"}));
        assert!(matches!(reason, RejectReason::RoundedId { .. }), "{id}");
    }
    for id in ["12e45", "+4912345", "a+e"] {
        assert_document(
            json!({"id": id, "text": "t"}),
            json!({"id": id, "text": "t"}),
        );
    }
}

#[test]
fn reports_used_fields_and_a_time_candidate() {
    let record = json!({"Body": "b", "views": 1_711_377_000, "page": "https://a.example/2024/03/25",
        "crawl": {"fetched": "2024-03-25 14:30"}});
    let report = parse(&record).field_report.unwrap();
    assert_eq!(report.used_fields, [(Role::Text, "Body".into())]);
    assert_eq!(report.time_candidate.as_deref(), Some("crawl.fetched"));
}

#[test]
fn parses_pages_of_records() {
    let page = json!({"data": {"children": [{"data": {"title": "a"}}, {"data": {"title": "b"}}]}});
    let records = parse_page(&page.to_string(), &FieldMapping::default());
    assert_eq!(records.unwrap().len(), 2);
    assert!(parse_page(r#"{"items": [{"price": 1}]}"#, &FieldMapping::default()).is_none());
}

#[test]
fn response_metadata_is_not_additional_records() {
    assert!(!has_additional_records(
        br#"], "includes": {"users": [{}]}, "note": "[{"}"#
    ));
    assert!(has_additional_records(
        br#"], "includes": {}, "test": [ {}]}"#
    ));
}

#[test]
fn deep_nesting_does_not_overflow_the_stack() {
    let list = r#"[{"text":"#.repeat(20_000) + "1" + &"}]".repeat(20_000);
    let parsed = parse_record(
        &format!(r#"{{"text":{list}}}"#),
        &FieldMapping::default(),
        true,
    );
    assert!(matches!(parsed.record, Record::Reject { .. }));
}

proptest! {
    #![proptest_config(create_proptest_config())]

    #[test]
    fn round_trips_serde_json_output(
        title in any::<String>(),
        text in any::<String>(),
        vector in prop::collection::vec(-1e6_f32..1e6, 1..5),
    ) {
        let parsed = parse(&json!({"data": {"headline": title, "body": text}, "vector": vector}));
        let expected = Document { title, text, vector: Some(vector), ..Document::default() };
        prop_assert_eq!(parsed.record, Record::Document(expected));
    }
}
