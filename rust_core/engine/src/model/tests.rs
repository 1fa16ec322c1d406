use textshoal_algorithms::CancellationToken;
use textshoal_algorithms::partitioning::RefinementMode;
use textshoal_input::{Batch, Document, Record};

use super::*;
use crate::engine::{Command, Engine};
use crate::persistence::{deserialize_model, serialize_model};
use crate::test_support::*;

const TEXT: &str = "harbor crane collapse injures dock workers during storm";
const OTHER_TEXT: &str = "orchestra premieres symphony written by teenage composer";

fn get_counts(engine: &Engine) -> (u64, u64, u64) {
    let stats = engine.read(|model| model.get_stats());
    (stats.documents, stats.duplicates, stats.unclustered)
}

#[test]
fn duplicate_count_follows_replacement_and_removal() {
    let engine = create_engine(Settings::default());
    add_records(
        &engine,
        &["a", "b", "c", "d"].map(|id| create_document(id, TEXT)),
    );
    assert_eq!(get_counts(&engine), (4, 3, 0));
    add_records(&engine, &[create_document("b", OTHER_TEXT)]);
    assert_eq!(get_counts(&engine), (4, 2, 0));
    add_records(&engine, &[create_removal("c")]);
    assert_eq!(get_counts(&engine), (3, 1, 0));
    // The remaining duplicate becomes canonical.
    add_records(&engine, &[create_removal("a")]);
    assert_eq!(get_counts(&engine), (2, 0, 0));
}

#[test]
fn unclustered_count_follows_replacement_and_removal() {
    let engine = create_engine(Settings::default());
    add_records(&engine, &["a", "b"].map(|id| create_document(id, "")));
    assert_eq!(get_counts(&engine), (2, 0, 2));
    add_records(&engine, &[create_document("a", TEXT), create_removal("b")]);
    assert_eq!(get_counts(&engine), (1, 0, 0));
}

#[test]
fn totals_equal_a_count_of_the_window_if_nothing_was_evicted() {
    for seed in 0..4 {
        let engine = create_engine(Settings::default());
        add_records(&engine, &generate_mixed_records(200, seed));
        // Merging a model that has the same ids replaces documents too.
        let other = create_engine(Settings::default());
        add_records(&other, &generate_mixed_records(100, seed + 10));
        execute_command(&engine, &Command::MergeModels(vec![other.clone_state()]));
        let state = engine.clone_state();
        let count = |predicate: fn(&StoredDocument) -> bool| {
            state.store.window().select_positions(predicate).len() as u64
        };
        let expected = (
            count(|_| true),
            count(|document| document.canonical_position.is_some()),
            count(|document| document.cluster_slot.is_none()),
        );
        assert!(expected.1 > 0 && expected.2 > 0);
        assert_eq!(get_counts(&engine), expected);
    }
}

#[test]
fn redelivery_changes_nothing() {
    let engine = create_engine(Settings::default());
    let first = add_records(&engine, &[create_document("a", TEXT)]);
    let bytes = engine.to_bytes(b"");
    let second = add_records(&engine, &[create_document("a", TEXT)]);
    assert_eq!(
        first.serialize_assignments(None),
        second.serialize_assignments(None)
    );
    assert_eq!(engine.to_bytes(b""), bytes);
}

#[test]
fn vocabulary_and_window_stay_within_their_bounds() {
    let engine = create_engine(Settings {
        max_terms: 100,
        window: 30,
        ..Settings::default()
    });
    for records in generate_documents("", 200, 0).chunks(7) {
        add_records(&engine, records);
        let stats = engine.read(|model| model.get_stats());
        assert!(stats.terms <= 100 && stats.window <= 30, "{stats:?}");
    }
}

#[test]
fn vector_of_another_length_is_rejected_with_its_location() {
    let create_record = |vector: &[f32]| {
        Record::Document(Document {
            vector: Some(vector.to_vec()),
            ..Document::default()
        })
    };
    let result = add_records(
        &create_engine(Settings::default()),
        &[create_record(&[1.0, 0.0]), create_record(&[1.0, 0.0, 1.0])],
    );
    let reject: serde_json::Value =
        serde_json::from_slice(&result.serialize_rejects(None)).unwrap();
    assert_eq!(reject["place"], "item 1");
    assert_eq!(
        reject["reason"],
        "the vector has 3 numbers, but this model's have 2"
    );
    assert_eq!(
        result.compute_counts(),
        BatchCounts {
            document_count: 1,
            reject_count: 1,
            event_count: 1,
            ..BatchCounts::default()
        }
    );
}

#[test]
fn model_is_valid_between_refinement_steps() {
    let engine = create_engine(Settings {
        refine: false,
        ..Settings::default()
    });
    add_records(&engine, &generate_documents("", 2_500, 0));
    let mut state = engine.clone_state();
    state.begin_refinement(RefinementMode::Full);
    let mut step_count = 0;
    while !state
        .continue_refinement(&CancellationToken::default())
        .unwrap()
    {
        step_count += 1;
        deserialize_model(&serialize_model(&state, b""), Some(1)).unwrap();
    }
    assert!(step_count > 1);
}

#[test]
fn shard_number_is_the_last_key_of_every_line() {
    let result = add_records(
        &create_engine(Settings::default()),
        &[create_document("a}\n", TEXT)],
    );
    assert_eq!(
        String::from_utf8(result.serialize_assignments(Some(3))).unwrap(),
        "{\"id\":\"a}\\n\",\"cluster\":0,\"score\":1.0,\"duplicate_of\":null,\"position\":0,\"shard\":3}\n"
    );
    assert_eq!(
        String::from_utf8(result.serialize_events(Some(3))).unwrap(),
        "{\"seq\":1,\"type\":\"born\",\"position\":0,\"cluster\":0,\"shard\":3}\n"
    );
}

#[test]
fn resolving_merged_ids_changes_only_the_cluster() {
    let engine = create_engine(Settings {
        shard: 1,
        shards: 2,
        ..Settings::default()
    });
    let lines = add_records(
        &engine,
        &[create_document("\"cluster\":1,", TEXT), create_removal("b")],
    )
    .serialize_assignments(Some(1));
    let mut state = engine.clone_state();
    assert_eq!(resolve_merged_ids(&lines, &state.store).unwrap(), lines);
    state
        .store
        .join_shared_cluster(1, 8, state.strategy.observer_mut());
    let expected = String::from_utf8(lines.clone())
        .unwrap()
        .replace(",\"cluster\":1,", ",\"cluster\":8,");
    assert_eq!(
        String::from_utf8(resolve_merged_ids(&lines, &state.store).unwrap()).unwrap(),
        expected
    );
}

#[test]
fn tracker_reproduces_the_final_clusters_in_either_reading_order() {
    let engine = create_engine(Settings {
        k: Some(5),
        ..Settings::default()
    });
    let result = add_records(&engine, &generate_mixed_records(200, 1));
    let mut outputs = [
        result.serialize_assignments(None),
        result.serialize_events(None),
    ];
    assert!(String::from_utf8_lossy(&outputs[1]).contains("moved"));
    for _ in 0..2 {
        let mut tracker = AssignmentTracker::default();
        outputs
            .iter()
            .for_each(|lines| tracker.read_lines(lines).unwrap());
        let lines = String::from_utf8(tracker.serialize_final_assignments()).unwrap();
        assert!(lines.lines().count() > 100);
        for line in lines.lines() {
            let row: serde_json::Value = serde_json::from_str(line).unwrap();
            assert_eq!(
                row["cluster"].as_u64(),
                get_cluster_id(&engine, row["id"].as_str().unwrap())
            );
        }
        outputs.reverse();
    }
}

#[test]
fn prediction_matches_assignment_and_changes_nothing() {
    for settings in [
        Settings::default(),
        Settings {
            k: Some(SUBJECT_COUNT),
            ..Settings::default()
        },
    ] {
        let engine = create_engine(settings);
        add_records(&engine, &generate_documents("old", 100, 0));
        for record in generate_documents("new", SUBJECT_COUNT, 1) {
            let bytes = engine.to_bytes(b"");
            let predicted = engine.predict(&Batch::from(vec![record.clone()]));
            assert_eq!(engine.to_bytes(b""), bytes);
            assert_eq!(
                predicted.serialize_records(),
                add_records(&engine, &[record]).serialize_records()
            );
        }
    }
}
