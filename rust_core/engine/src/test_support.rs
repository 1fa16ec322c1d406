//! Seeded generators of records, and helpers that drive an engine.

use proptest::test_runner::{Config, RngSeed};
use rand::{RngExt, SeedableRng};
use textshoal_algorithms::{CancellationToken, Rng};
use textshoal_input::{Batch, Document, Record};

use crate::config::{Method, Reduction, Settings};
use crate::engine::{Command, Engine};
use crate::model::BatchResult;
use crate::time::DAY_MS;

/// 1 January 2024.
pub const START_MS: i64 = 19_723 * DAY_MS;
pub const SUBJECT_COUNT: usize = 8;

pub fn create_proptest_config(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(0),
        failure_persistence: None,
        ..Config::default()
    }
}

/// One configuration for each strategy and method, with bounds that a short stream exceeds.
pub fn list_settings_variants() -> Vec<Settings> {
    let base = Settings {
        window: 120,
        dimensions: 16,
        expire_days: 3.0,
        ..Settings::default()
    };
    vec![
        base.clone(),
        Settings {
            max_terms: 100,
            ..base.clone()
        },
        Settings {
            reduce: Some(Reduction::Achlioptas),
            ..base.clone()
        },
        Settings {
            k: Some(4),
            max_terms: 100,
            ..base.clone()
        },
        Settings {
            k: Some(4),
            method: Method::Fpf,
            ..base.clone()
        },
        Settings {
            k: Some(4),
            method: Method::Som,
            ..base
        },
    ]
}

/// A distinct word for each `number`, which stemming leaves unchanged.
pub fn generate_word(number: usize) -> String {
    format!("term{number}x")
}

/// Twelve words from the subject's own twenty, and two from a large shared pool.
pub fn generate_text(subject: usize, rng: &mut Rng) -> String {
    let numbers = (0..14).map(|index| {
        if index < 12 {
            subject * 20 + rng.random_range(0..20)
        } else {
            rng.random_range(10_000..11_000)
        }
    });
    numbers.map(generate_word).collect::<Vec<_>>().join(" ")
}

pub fn create_document(id: &str, text: &str) -> Record {
    Record::Document(Document {
        id: Some(id.into()),
        text: text.into(),
        ..Document::default()
    })
}

pub fn create_removal(id: &str) -> Record {
    Record::Removal { id: id.into() }
}

/// Undated documents that cycle through the subjects. Their ids are `{prefix}{index}`.
pub fn generate_documents(prefix: &str, count: usize, seed: u64) -> Vec<Record> {
    let mut rng = Rng::seed_from_u64(seed);
    (0..count)
        .map(|index| {
            create_document(
                &format!("{prefix}{index}"),
                &generate_text(index % SUBJECT_COUNT, &mut rng),
            )
        })
        .collect()
}

/// Dated documents on drifting subjects, with duplicates, replacements, removals and empty texts.
pub fn generate_mixed_records(count: usize, seed: u64) -> Vec<Record> {
    let mut rng = Rng::seed_from_u64(seed);
    let (mut texts, mut records) = (vec![String::new()], Vec::new());
    for index in 0..count {
        let earlier_id = index.saturating_sub(rng.random_range(1..40)).to_string();
        let new_text = generate_text(index / 25 + rng.random_range(0..4), &mut rng);
        let (id, text) = match rng.random_range(0..20) {
            0 | 1 => {
                records.push(create_removal(&earlier_id));
                continue;
            }
            2 | 3 => (earlier_id, new_text),
            4..=6 => (
                index.to_string(),
                texts[texts.len().saturating_sub(rng.random_range(1..10))].clone(),
            ),
            7 => (index.to_string(), String::new()),
            _ => (index.to_string(), new_text),
        };
        texts.push(text.clone());
        let time = Some(START_MS + index as i64 * DAY_MS / 16);
        records.push(Record::Document(Document {
            id: Some(id),
            text,
            time,
            ..Document::default()
        }));
    }
    records
}

pub fn create_engine(settings: Settings) -> Engine {
    Engine::new(settings, Some(1)).unwrap()
}

pub fn add_records(engine: &Engine, records: &[Record]) -> BatchResult {
    let (batch, mut result) = (Batch::from(records.to_vec()), BatchResult::default());
    while !engine.add(&batch, &mut result) {}
    result
}

pub fn execute_command(engine: &Engine, command: &Command) -> BatchResult {
    let mut result = BatchResult::default();
    engine
        .execute(command, &mut result, &CancellationToken::default())
        .unwrap();
    result
}

/// Serializes and deserializes the model, which also checks its invariants.
pub fn reload_engine(engine: &Engine) -> Engine {
    Engine::from_bytes(&engine.to_bytes(b""), Some(1))
        .unwrap()
        .0
}

pub fn get_cluster_id(engine: &Engine, document_id: &str) -> Option<u64> {
    engine.read(|model| model.get_document(document_id)?.cluster)
}
