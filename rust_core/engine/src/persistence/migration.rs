//! Converts the schema of format 1 to the current one.

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::container::decode_json;
use crate::config::{Settings, deserialize_exact_float};
use crate::error::Result;
use crate::schema::{self, v1};

/// The identities of the code that wrote format 1.
pub const V1_ANALYZER_IDENTITY: &str = "analyzer-1";
const V1_SCORER_IDENTITY: &str = "rules-1";

/// Format 1 stored the maintenance schedule only in the header that Python wrote.
#[derive(Deserialize)]
struct V1Header {
    settings: V1Schedule,
}

#[derive(Deserialize)]
struct V1Schedule {
    upkeep_documents: Option<u64>,
    #[serde(deserialize_with = "deserialize_exact_float")]
    upkeep_days: f64,
}

/// Returns the header, the settings and the remaining sections.
pub fn migrate_model(model: v1::Model) -> Result<(Vec<u8>, Settings, schema::Model)> {
    let V1Header { settings: schedule } = decode_json("header", &model.header)?;
    let settings = Settings {
        upkeep_documents: schedule.upkeep_documents,
        upkeep_days: schedule.upkeep_days,
        ..migrate_settings(&model.settings)?
    };
    let v1::DocumentWindow {
        start,
        recent,
        retained: mut documents,
    } = model.window;
    let window_end = start.saturating_add(recent.len() as u64);
    documents.extend(
        (start..window_end)
            .zip(recent)
            .filter_map(|(position, document)| Some((position, document?))),
    );
    let documents = documents
        .into_iter()
        .map(|(position, document)| (position, migrate_document(document)))
        .collect();
    // The story state of format 1 is that of another scorer, and is rebuilt from the documents.
    let topics = match model.strategy {
        v1::Strategy::Stories(_) => None,
        v1::Strategy::Topics(topics) => Some(topics),
    };
    let v1::MaintenanceState {
        trigger,
        pending_refit,
        history,
    } = model.maintenance;
    let pending_refit = pending_refit.map(
        |(
            v1::Refit {
                sample,
                term_keys,
                repartition,
                ..
            },
            position,
        )| {
            (
                schema::Refit {
                    sample: schema::WindowSample {
                        frequencies: sample.frequencies,
                        clock: migrate_clock(sample.clock),
                        documents: sample.documents,
                    },
                    term_keys,
                    repartition,
                },
                position,
            )
        },
    );
    let sections = schema::Model {
        identities: schema::Identities {
            analyzer: V1_ANALYZER_IDENTITY.into(),
            scorer: V1_SCORER_IDENTITY.into(),
        },
        vocabulary: migrate_vocabulary(model.vocabulary),
        features: schema::FeatureSpace {
            lsi_projection: model.lsi_projection,
            vector_length: model.vector_length,
        },
        passage_cache: model.passage_cache,
        store: schema::ClusterStore {
            window_start: start,
            window_end,
            clock: migrate_clock(model.clock),
            clusters: model.clusters,
        },
        documents,
        events: schema::EventLog {
            last_sequence_number: model.events.last_sequence_number,
            events: model.events.events.into_iter().map(migrate_event).collect(),
        },
        stories: None,
        topics,
        maintenance: schema::MaintenanceState {
            trigger,
            pending_refit,
            history,
        },
        totals: model.totals,
        evicted_source_counts: Vec::new(),
    };
    Ok((model.header, settings, sections))
}

/// Format 1 has no evidence of which terms are names.
pub fn migrate_vocabulary(terms: v1::Vocabulary) -> schema::Vocabulary {
    schema::Vocabulary {
        reference_counts: vec![0; terms.usage.len()],
        capitalization_counts: vec![[0; 2]; terms.usage.len()],
        terms,
    }
}

fn migrate_document(document: v1::StoredDocument) -> schema::StoredDocument {
    let v1::StoredDocument {
        id,
        content_hash,
        timestamp_ms,
        cluster_slot,
        score,
        canonical_position,
        terms,
        term_weights: _,
        dense,
        is_in_frequencies,
        fingerprint,
        headline,
        source,
        url,
        label_hash,
        published_ms,
    } = document;
    schema::StoredDocument {
        id,
        content_hash,
        timestamp_ms,
        cluster_slot,
        score,
        canonical_position,
        terms,
        dense,
        is_in_frequencies,
        fingerprint,
        headline,
        source,
        url,
        label_hash,
        published_ms,
        lead: Default::default(),
        kept_fields: None,
        text_hash: schema::FixedU32(0),
        text: Default::default(),
    }
}

fn migrate_event(event: v1::Event) -> schema::Event {
    let v1::Event {
        sequence_number,
        position,
        timestamp_ms,
        cluster_id,
        kind,
    } = event;
    let kind = match kind {
        v1::EventKind::Born => schema::EventKind::Born,
        v1::EventKind::Confirmed => schema::EventKind::Confirmed,
        v1::EventKind::Merged { target_id } => schema::EventKind::Merged { target_id },
        v1::EventKind::Split { parent_id } => schema::EventKind::Split { parent_id },
        v1::EventKind::Moved {
            document_id,
            previous_id,
        } => schema::EventKind::Moved {
            document_id,
            previous_id,
        },
        v1::EventKind::Expired => schema::EventKind::Expired,
    };
    schema::Event {
        sequence_number,
        position,
        timestamp_ms,
        cluster_id,
        kind,
    }
}

/// Format 1 stored no sources. The next timestamp that differs from `now_ms` sets the tolerance.
fn migrate_clock(clock: v1::EventClock) -> schema::EventClock {
    let samples = clock
        .recent_timestamps_ms
        .into_iter()
        .map(|timestamp_ms| schema::ClockSample {
            timestamp_ms,
            source_hash: None,
            observation_number: 0,
        });
    schema::EventClock {
        samples: samples.collect(),
        now_ms: clock.now_ms,
        center_ms: clock.now_ms.unwrap_or(0),
        tolerance_ms: 0,
        out_of_orderness_ms: clock.out_of_orderness_ms,
        observation_count: clock.observation_count.into(),
    }
}

/// Converts through JSON, in which the settings of both formats have the same keys.
pub fn migrate_settings<T: DeserializeOwned>(settings: &impl serde::Serialize) -> Result<T> {
    decode_json(
        "settings",
        &serde_json::to_vec(settings).expect("settings are serializable"),
    )
}
