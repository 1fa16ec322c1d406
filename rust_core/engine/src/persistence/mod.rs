//! Converts models, merge plans, shard summaries, vectorizers and maps to and from bytes.
//!
//! Everything is written in format 2, and read from format 1 or 2. Settings and identities are
//! JSON, so that keys can be added; bulk data is postcard of the types in `schema`.

mod container;
mod migration;

use textshoal_algorithms::som::Som;

use crate::config::Settings;
use crate::error::{Error, FormatError, Result};
use crate::ids::IdBounds;
use crate::model::{MergePlan, ModelState, Strategy, validate_settings};
use crate::schema::{self, v1};
use crate::scoring::SCORER_IDENTITY;
use crate::strategy::{ClusterSummary, MergeGroup, ShardSummary};
use crate::text::ANALYZER_IDENTITY;
use crate::time::EventClock;
use crate::topics::{convert_som_from_schema, convert_som_to_schema};
use crate::vectorization::{AnalyzerPool, Vectorizer};
use crate::vocabulary::Vocabulary;
use container::{
    ContainerReader, ContainerWriter, Section, StoredData, decode_postcard, open_container,
};

/// The caller's own bytes. Python stores JSON with its settings and the embedder's identity.
const HEADER: Section = Section {
    name: "header",
    version: 1,
};
const SETTINGS: Section = Section {
    name: "settings",
    version: 1,
};
const IDENTITIES: Section = Section {
    name: "identities",
    version: 1,
};
const VOCABULARY: Section = Section {
    name: "vocabulary",
    version: 1,
};
const FEATURES: Section = Section {
    name: "features",
    version: 1,
};
const PASSAGES: Section = Section {
    name: "passages",
    version: 1,
};
const CLUSTERS: Section = Section {
    name: "clusters",
    version: 1,
};
const DOCUMENTS: Section = Section {
    name: "documents",
    version: 1,
};
const EVENTS: Section = Section {
    name: "events",
    version: 1,
};
const STORIES: Section = Section {
    name: "stories",
    version: 1,
};
const TOPICS: Section = Section {
    name: "topics",
    version: 1,
};
const MAINTENANCE: Section = Section {
    name: "maintenance",
    version: 1,
};
const TOTALS: Section = Section {
    name: "totals",
    version: 1,
};
const SOURCES: Section = Section {
    name: "sources",
    version: 1,
};
const CHANGELOG: Section = Section {
    name: "changelog",
    version: 1,
};
const CHANGED_CLUSTERS: Section = Section {
    name: "changed_clusters",
    version: 1,
};
const SHARD_SUMMARY: Section = Section {
    name: "shard_summary",
    version: 1,
};
const MERGE_PLAN: Section = Section {
    name: "merge_plan",
    version: 1,
};
const VECTORIZER_SETTINGS: Section = Section {
    name: "vectorizer_settings",
    version: 1,
};
const SOM: Section = Section {
    name: "som",
    version: 1,
};

pub(crate) struct LoadedModel {
    pub header: Vec<u8>,
    pub state: ModelState,
    pub analyzers: AnalyzerPool,
}

pub(crate) fn serialize_model(state: &ModelState, header: &[u8]) -> Vec<u8> {
    let mut writer = ContainerWriter::new();
    writer.write_bytes(HEADER, header);
    writer.write_json(SETTINGS, state.settings());
    writer.write_json(IDENTITIES, &get_current_identities());
    writer.write_postcard(VOCABULARY, &state.space().vocabulary().to_schema());
    writer.write_postcard(FEATURES, &state.space().to_schema());
    writer.write_postcard(PASSAGES, &state.passage_cache().to_schema());
    writer.write_postcard(CLUSTERS, &state.store().to_schema());
    let window = state.store().window();
    writer.write_sequence(
        DOCUMENTS,
        window.documents().count(),
        window
            .documents()
            .map(|(position, document)| (position, document.to_schema())),
    );
    writer.write_postcard(EVENTS, &state.store().events().to_schema());
    match state.strategy() {
        Strategy::Stories(stories) => writer.write_postcard(STORIES, &stories.to_schema()),
        Strategy::Topics(topics) => writer.write_postcard(TOPICS, &topics.to_schema()),
    }
    writer.write_postcard(MAINTENANCE, &state.maintenance().to_schema());
    writer.write_postcard(TOTALS, &state.totals().to_schema());
    writer.write_postcard(SOURCES, &state.store().list_evicted_source_counts());
    writer.write_json(CHANGELOG, state.changelog());
    writer.write_postcard(CHANGED_CLUSTERS, &state.store().journal().change_counts);
    writer.finish()
}

pub(crate) fn deserialize_model(bytes: &[u8], thread_count: Option<usize>) -> Result<LoadedModel> {
    let container = open_container(bytes)?;
    let (changelog, change_counts) = match &container {
        StoredData::V1(_) => Default::default(),
        StoredData::V2(reader) => (
            reader.read_json(CHANGELOG)?,
            reader.read_postcard(CHANGED_CLUSTERS)?,
        ),
    };
    let (header, settings, sections) = match container {
        StoredData::V1(payload) => {
            migration::migrate_model(decode_postcard("the format 1 model", payload)?)?
        }
        StoredData::V2(reader) => (
            reader.read_bytes(HEADER)?.to_vec(),
            read_settings(&reader)?,
            read_model_sections(&reader)?,
        ),
    };
    validate_settings(&settings).map_err(report_invalid_settings)?;
    let analyzers =
        AnalyzerPool::for_model(&settings, thread_count).map_err(report_invalid_settings)?;
    let mut state = ModelState::from_schema(settings, sections, &analyzers)?;
    state.restore_changelog(changelog, change_counts);
    Ok(LoadedModel {
        header,
        state,
        analyzers,
    })
}

fn read_model_sections(reader: &ContainerReader) -> Result<schema::Model> {
    let identities: schema::Identities = reader.read_json(IDENTITIES)?;
    Ok(schema::Model {
        vocabulary: reader.read_postcard(VOCABULARY)?,
        features: reader.read_postcard(FEATURES)?,
        passage_cache: reader.read_postcard(PASSAGES)?,
        store: reader.read_postcard(CLUSTERS)?,
        documents: reader.read_postcard(DOCUMENTS)?,
        events: reader.read_postcard(EVENTS)?,
        // Another scorer's story state is never decoded, so its layout need not be kept.
        stories: if identities.scorer == *SCORER_IDENTITY {
            reader.read_optional_postcard(STORIES)?
        } else {
            None
        },
        topics: reader.read_optional_postcard(TOPICS)?,
        maintenance: reader.read_postcard(MAINTENANCE)?,
        totals: reader.read_postcard(TOTALS)?,
        evicted_source_counts: reader.read_postcard(SOURCES)?,
        identities,
    })
}

pub(crate) fn serialize_shard_summary(summary: &ShardSummary) -> Vec<u8> {
    let stored = schema::ShardSummary {
        clock: summary.clock.to_schema(),
        is_fully_refined: summary.is_fully_refined,
        clusters: summary
            .clusters
            .iter()
            .map(|cluster| (cluster.to_schema(), cluster.documents.clone()))
            .collect(),
        recent_merges: summary.recent_merges.clone(),
        locally_expired_ids: summary.locally_expired_ids.clone(),
        id_bounds: (
            summary.id_bounds.cluster_id,
            summary.id_bounds.document_number,
        ),
    };
    let mut writer = ContainerWriter::new();
    writer.write_json(SETTINGS, &summary.settings);
    writer.write_postcard(SHARD_SUMMARY, &stored);
    writer.finish()
}

/// Summaries are exchanged but never stored, so format 1 needs no migration.
pub(crate) fn deserialize_shard_summary(bytes: &[u8]) -> Result<ShardSummary> {
    let StoredData::V2(reader) = open_container(bytes)? else {
        return Err(Error::UnsupportedVersion {
            component: "the shard summary".into(),
            version: 1,
            max_supported_version: 2,
        });
    };
    let stored: schema::ShardSummary = reader.read_postcard(SHARD_SUMMARY)?;
    let settings = read_settings(&reader)?;
    validate_settings(&settings).map_err(report_invalid_settings)?;
    let (cluster_id, document_number) = stored.id_bounds;
    Ok(ShardSummary {
        settings,
        clock: EventClock::from_schema(stored.clock),
        is_fully_refined: stored.is_fully_refined,
        clusters: stored
            .clusters
            .into_iter()
            .map(|(cluster, documents)| ClusterSummary {
                documents,
                ..ClusterSummary::from_schema(cluster)
            })
            .collect(),
        recent_merges: stored.recent_merges,
        locally_expired_ids: stored.locally_expired_ids,
        id_bounds: IdBounds {
            cluster_id,
            document_number,
        },
    })
}

pub(crate) fn serialize_merge_plan(plan: &MergePlan) -> Vec<u8> {
    let groups = plan.groups.iter().map(|group| {
        (
            group.id,
            group.parts.iter().map(ClusterSummary::to_schema).collect(),
        )
    });
    let stored = schema::MergePlan {
        is_for_topics: plan.is_for_topics,
        expired_ids: plan.expired_ids.clone(),
        groups: groups.collect(),
        id_bounds: (plan.id_bounds.cluster_id, plan.id_bounds.document_number),
    };
    let mut writer = ContainerWriter::new();
    writer.write_postcard(MERGE_PLAN, &stored);
    writer.finish()
}

pub(crate) fn deserialize_merge_plan(bytes: &[u8]) -> Result<MergePlan> {
    let stored: schema::MergePlan = read_single_value(bytes, MERGE_PLAN)?;
    let groups = stored.groups.into_iter().map(|(id, parts)| MergeGroup {
        id,
        parts: parts.into_iter().map(ClusterSummary::from_schema).collect(),
    });
    let (cluster_id, document_number) = stored.id_bounds;
    Ok(MergePlan {
        is_for_topics: stored.is_for_topics,
        expired_ids: stored.expired_ids,
        groups: groups.collect(),
        id_bounds: IdBounds {
            cluster_id,
            document_number,
        },
    })
}

pub fn serialize_vectorizer(vectorizer: &Vectorizer) -> Vec<u8> {
    let mut writer = ContainerWriter::new();
    writer.write_json(VECTORIZER_SETTINGS, vectorizer.settings());
    writer.write_json(IDENTITIES, &get_current_identities());
    writer.write_postcard(VOCABULARY, &vectorizer.vocabulary().to_schema());
    writer.finish()
}

pub fn deserialize_vectorizer(bytes: &[u8], thread_count: Option<usize>) -> Result<Vectorizer> {
    let (settings, analyzer_identity, vocabulary) = match open_container(bytes)? {
        StoredData::V1(payload) => {
            let stored: v1::Vectorizer = decode_postcard("the format 1 vectorizer", payload)?;
            (
                migration::migrate_settings(&stored.settings)?,
                migration::V1_ANALYZER_IDENTITY.into(),
                migration::migrate_vocabulary(stored.vocabulary),
            )
        }
        StoredData::V2(reader) => (
            reader.read_json(VECTORIZER_SETTINGS)?,
            reader.read_json::<schema::Identities>(IDENTITIES)?.analyzer,
            reader.read_postcard(VOCABULARY)?,
        ),
    };
    let mut vectorizer =
        Vectorizer::with_vocabulary(settings, Vocabulary::from_schema(vocabulary)?, thread_count)?;
    if analyzer_identity != ANALYZER_IDENTITY {
        vectorizer.rekey_terms();
    }
    Ok(vectorizer)
}

pub fn serialize_som(som: &Som) -> Vec<u8> {
    let mut writer = ContainerWriter::new();
    writer.write_postcard(SOM, &convert_som_to_schema(som));
    writer.finish()
}

pub fn deserialize_som(bytes: &[u8]) -> Result<Som> {
    convert_som_from_schema(read_single_value(bytes, SOM)?)
}

/// Reads a value whose layout is the same in format 1 and in `section` of format 2.
fn read_single_value<'a, T: serde::Deserialize<'a>>(
    bytes: &'a [u8],
    section: Section,
) -> Result<T> {
    match open_container(bytes)? {
        StoredData::V1(payload) => decode_postcard(section.name, payload),
        StoredData::V2(reader) => reader.read_postcard(section),
    }
}

fn read_settings(reader: &ContainerReader) -> Result<Settings> {
    reader.read_json(SETTINGS)
}

fn report_invalid_settings(error: Error) -> Error {
    FormatError::Undecodable {
        section: SETTINGS.name,
        reason: error.to_string(),
    }
    .into()
}

fn get_current_identities() -> schema::Identities {
    schema::Identities {
        analyzer: ANALYZER_IDENTITY.into(),
        scorer: SCORER_IDENTITY.clone(),
    }
}

#[cfg(test)]
mod tests;
