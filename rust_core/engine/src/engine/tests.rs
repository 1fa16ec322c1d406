use std::sync::atomic::{AtomicBool, Ordering};

use textshoal_input::Record;

use super::*;
use crate::config::Method;
use crate::error::Error;
use crate::test_support::*;

/// The assignments and the events.
fn run_batches(
    mut engine: Engine,
    records: &[Record],
    batch_size: usize,
    should_reload: bool,
) -> [Vec<u8>; 2] {
    let mut results = Vec::new();
    for batch in records.chunks(batch_size) {
        results.push(add_records(&engine, batch));
        if should_reload {
            engine = reload_engine(&engine);
        }
    }
    results.push(execute_command(&engine, &Command::Refine));
    [
        BatchResult::serialize_assignments,
        BatchResult::serialize_events,
    ]
    .map(|serialize| {
        results
            .iter()
            .flat_map(|result| serialize(result, None))
            .collect()
    })
}

fn create_filled_engine(settings: Settings, prefix: &str, count: usize) -> Engine {
    let seed = settings.shard;
    let engine = create_engine(settings);
    add_records(&engine, &generate_documents(prefix, count, seed));
    engine
}

fn create_plan_command(engines: &[&Engine]) -> Command {
    let summaries: Vec<Vec<u8>> = engines
        .iter()
        .map(|engine| engine.create_shard_summary().unwrap())
        .collect();
    let plan = create_merge_plan(
        &summaries.iter().map(Vec::as_slice).collect::<Vec<_>>(),
        &CancellationToken::default(),
    );
    Command::from_merge_plan(&plan.unwrap()).unwrap()
}

fn get_refinement_count(engine: &Engine) -> u64 {
    engine.read(|model| model.get_stats().refinements)
}

#[test]
fn output_is_independent_of_batch_size_threads_and_reloading() {
    for (seed, settings) in (0..).zip(list_settings_variants()) {
        let records = generate_mixed_records(260, seed);
        let expected = run_batches(
            Engine::new(settings.clone(), Some(3)).unwrap(),
            &records,
            records.len(),
            false,
        );
        assert!(
            run_batches(create_engine(settings.clone()), &records, 1, false) == expected,
            "{settings:?}"
        );
        assert!(
            run_batches(create_engine(settings.clone()), &records, 47, true) == expected,
            "{settings:?}"
        );
    }
}

#[test]
fn background_refit_takes_effect_at_a_fixed_position_after_reloading() {
    let engine = create_filled_engine(
        Settings {
            k: Some(3),
            upkeep_documents: Some(600),
            ..Settings::default()
        },
        "a",
        600,
    );
    let reloaded = reload_engine(&engine);
    assert_eq!(reloaded.get_maintenance_status(), MaintenanceStatus::Ready);
    let records = generate_documents("b", 150, 1);
    for engine in [&engine, &reloaded] {
        add_records(engine, &records[..149]);
        assert_ne!(engine.get_maintenance_status(), MaintenanceStatus::Stale);
        add_records(engine, &records[149..]);
        assert_eq!(engine.get_maintenance_status(), MaintenanceStatus::Stale);
    }
    assert!(engine.to_bytes(b"") == reloaded.to_bytes(b""));
}

#[test]
fn maintenance_stays_scheduled_wherever_a_batch_is_abandoned() {
    let batch = Batch::from(generate_documents("a", 100, 0));
    let (engine, mut result) = (create_engine(Settings::default()), BatchResult::default());
    let mut interruption_count = 0;
    while !engine.add(&batch, &mut result) {
        interruption_count += 1;
        let reloaded = reload_engine(&engine);
        add_records(&reloaded, &generate_documents("b", 64, 1));
        assert!(get_refinement_count(&reloaded) > get_refinement_count(&engine));
    }
    assert_eq!(interruption_count, 2);
}

#[test]
fn begin_maintenance_restarts_the_interval() {
    let engine = create_filled_engine(
        Settings {
            upkeep_documents: Some(10),
            ..Settings::default()
        },
        "a",
        5,
    );
    assert_eq!(engine.get_maintenance_status(), MaintenanceStatus::Stale);
    execute_command(&engine, &Command::BeginMaintenance);
    assert_eq!(engine.get_maintenance_status(), MaintenanceStatus::Fresh);
    add_records(&engine, &generate_documents("b", 9, 1));
    assert_eq!(engine.get_maintenance_metrics().run_count, 1);
    add_records(&engine, &generate_documents("c", 1, 2));
    assert_eq!(engine.get_maintenance_metrics().run_count, 2);
}

#[test]
fn reads_need_no_writer_mutex() {
    let engine = create_filled_engine(Settings::default(), "a", 20);
    // This is the locking state during a snapshot; a refit holds only the first.
    let _guards = (engine.writer_mutex.lock(), engine.state.read());
    assert_eq!(engine.read(|model| model.get_stats().documents), 20);
    assert_eq!(
        engine
            .predict(&Batch::from(generate_documents("b", 3, 1)))
            .record_count(),
        3
    );
    assert_eq!(engine.get_maintenance_status(), MaintenanceStatus::Stale);
}

#[test]
fn concurrent_readers_do_not_affect_the_result() {
    let records = generate_mixed_records(200, 0);
    let [engine, reference] = [(); 2].map(|()| create_engine(Settings::default()));
    let run_stream = |engine: &Engine| {
        add_records(engine, &records);
        execute_command(engine, &Command::Refine);
    };
    let is_finished = AtomicBool::new(false);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_finished.load(Ordering::Relaxed) {
                engine.predict(&Batch::from(records[..3].to_vec()));
            }
        });
        let writer_outcome = scope.spawn(|| run_stream(&engine)).join();
        is_finished.store(true, Ordering::Relaxed);
        writer_outcome.unwrap();
    });
    run_stream(&reference);
    assert!(engine.to_bytes(b"") == reference.to_bytes(b""));
}

#[test]
fn cancelled_command_leaves_a_valid_model() {
    let cancellation = CancellationToken::default();
    cancellation.cancel();
    for settings in list_settings_variants() {
        let engine = create_filled_engine(settings, "a", 50);
        let refinement_count = get_refinement_count(&engine);
        let outcome = engine.execute(&Command::Refine, &mut BatchResult::default(), &cancellation);
        assert_eq!(outcome, Err(Error::Cancelled));
        assert_eq!(
            get_refinement_count(&reload_engine(&engine)),
            refinement_count
        );
    }
}

#[test]
fn undecodable_merge_plan_is_an_invalid_argument() {
    let model_bytes = create_engine(Settings::default()).to_bytes(b"");
    for bytes in [&b"junk"[..], &model_bytes] {
        assert!(matches!(
            Command::from_merge_plan(bytes),
            Err(Error::InvalidMergePlan { .. })
        ));
    }
}

#[test]
fn invalid_commands_fail_validation_and_change_nothing() {
    let stories = create_filled_engine(Settings::default(), "a", 20);
    let topics = create_filled_engine(
        Settings {
            k: Some(2),
            ..Settings::default()
        },
        "b",
        20,
    );
    let som = create_filled_engine(
        Settings {
            method: Method::Som,
            dimensions: 8,
            ..Settings::default()
        },
        "c",
        20,
    );
    for (engine, command, message) in [
        (
            &stories,
            create_plan_command(&[&topics]),
            "it is for topics, but the model has stories",
        ),
        (
            &stories,
            Command::MergeModels(vec![topics.clone_state()]),
            "differ in k",
        ),
        (&som, create_plan_command(&[&topics]), "method=som"),
    ] {
        let bytes = engine.to_bytes(b"");
        let error = engine.validate_command(&command).unwrap_err();
        assert!(error.to_string().contains(message), "{error}");
        assert_eq!(
            engine.execute(
                &command,
                &mut BatchResult::default(),
                &CancellationToken::default()
            ),
            Err(error)
        );
        assert!(engine.to_bytes(b"") == bytes);
    }
}

#[test]
fn merge_plan_gives_a_subject_one_id_in_all_shards() {
    for k in [None, Some(SUBJECT_COUNT)] {
        let [first, second] = [0, 1].map(|shard| {
            create_filled_engine(
                Settings {
                    k,
                    shard,
                    shards: 2,
                    ..Settings::default()
                },
                "",
                128,
            )
        });
        assert_ne!(get_cluster_id(&first, "0"), get_cluster_id(&second, "0"));
        let command = create_plan_command(&[&first, &second]);
        for engine in [&first, &second] {
            execute_command(engine, &command);
        }
        let [first_ids, second_ids] = [first, second].map(|engine| {
            let engine = reload_engine(&engine);
            (0..SUBJECT_COUNT)
                .map(|subject| get_cluster_id(&engine, &subject.to_string()).unwrap())
                .collect::<Vec<_>>()
        });
        assert_eq!(first_ids, second_ids);
    }
}

#[test]
fn merging_models_joins_the_clusters_of_each_subject() {
    for k in [None, Some(SUBJECT_COUNT)] {
        let engine = create_filled_engine(
            Settings {
                k,
                ..Settings::default()
            },
            "a",
            128,
        );
        let other = create_engine(Settings {
            k,
            ..Settings::default()
        });
        add_records(&other, &generate_documents("b", 128, 7));
        execute_command(&engine, &Command::MergeModels(vec![other.clone_state()]));
        let engine = reload_engine(&engine);
        assert_eq!(
            engine.read(|model| (model.get_stats().documents, model.get_stats().clusters)),
            (256, SUBJECT_COUNT)
        );
        assert_eq!(get_cluster_id(&engine, "a3"), get_cluster_id(&engine, "b3"));
    }
}
