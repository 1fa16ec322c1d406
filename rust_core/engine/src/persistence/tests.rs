use textshoal_input::Batch;

use super::*;
use crate::config::Weighting;
use crate::engine::Engine;
use crate::test_support::*;
use crate::text::TextSettings;
use crate::vectorization::VectorizerSettings;

const FIRST: Section = Section {
    name: "first",
    version: 1,
};
const SECOND: Section = Section {
    name: "second",
    version: 4,
};

fn write_example() -> Vec<u8> {
    let mut writer = ContainerWriter::new();
    writer.write_sequence(FIRST, 3, [1u32, 300, 70_000].into_iter());
    writer.write_json(SECOND, &["text"]);
    writer.finish()
}

fn open_reader(bytes: &[u8]) -> ContainerReader<'_> {
    match open_container(bytes) {
        Ok(StoredData::V2(reader)) => reader,
        _ => panic!("expected a valid container of format 2"),
    }
}

/// Reloads the model after `modify` has changed its stored sections.
fn reload_modified(engine: &Engine, modify: impl FnOnce(&mut schema::Model)) -> Engine {
    let bytes = engine.to_bytes(b"");
    let reader = open_reader(&bytes);
    let (settings, mut sections) = (
        read_settings(&reader).unwrap(),
        read_model_sections(&reader).unwrap(),
    );
    modify(&mut sections);
    let analyzers = AnalyzerPool::for_model(&settings, Some(1)).unwrap();
    let state = ModelState::from_schema(settings, sections, &analyzers).unwrap();
    Engine::from_bytes(&serialize_model(&state, b""), Some(1))
        .unwrap()
        .0
}

fn change_every_key(vocabulary: &mut schema::Vocabulary) {
    for (key, _) in &mut vocabulary.terms.entries {
        key.0 = !key.0;
    }
}

fn predict_cluster_ids(engine: &Engine, records: Vec<textshoal_input::Record>) -> Vec<Option<u64>> {
    engine
        .predict(&Batch::from(records))
        .assignments()
        .map(|assignment| assignment?.cluster)
        .collect()
}

fn list_cluster_ids(engine: &Engine, document_count: usize) -> Vec<Option<u64>> {
    (0..document_count)
        .map(|index| get_cluster_id(engine, &index.to_string()))
        .collect()
}

#[test]
fn sections_are_read_by_name() {
    let bytes = write_example();
    let reader = open_reader(&bytes);
    assert_eq!(reader.read_json::<Vec<String>>(SECOND).unwrap(), ["text"]);
    assert_eq!(
        reader.read_postcard::<Vec<u32>>(FIRST).unwrap(),
        [1, 300, 70_000]
    );
    assert_eq!(reader.read_optional_postcard::<u8>(TOTALS), Ok(None));
    assert_eq!(
        reader.read_bytes(TOTALS),
        Err(FormatError::MissingSection { section: "totals" }.into())
    );
}

#[test]
fn every_flipped_bit_is_detected() {
    let bytes = write_example();
    for bit in 0..bytes.len() * 8 {
        let mut damaged = bytes.clone();
        damaged[bit / 8] ^= 1 << (bit % 8);
        assert!(open_container(&damaged).is_err(), "bit {bit}");
    }
}

#[test]
fn every_truncation_is_reported_as_damage() {
    let bytes = write_example();
    for length in 0..bytes.len() {
        assert!(
            matches!(open_container(&bytes[..length]), Err(Error::Format(_))),
            "length {length}"
        );
    }
}

#[test]
fn checksum_error_names_the_section() {
    let mut bytes = write_example();
    let index = bytes.len() - 6;
    bytes[index] ^= 1;
    assert_eq!(
        open_container(&bytes).err().unwrap().to_string(),
        "the model is damaged: the checksum of section \"second\" does not match"
    );
}

#[test]
fn other_container_version_is_not_reported_as_damage() {
    for (version, message) in [(0, "older than"), (3, "upgrade textshoal")] {
        let mut bytes = write_example();
        bytes[8] = version;
        let error = open_container(&bytes).err().unwrap();
        assert!(
            matches!(error, Error::UnsupportedVersion { .. })
                && error.to_string().contains(message),
            "{error}"
        );
    }
}

#[test]
fn other_section_version_is_not_reported_as_damage() {
    let bytes = write_example();
    let error = open_reader(&bytes)
        .read_bytes(Section {
            version: 3,
            ..SECOND
        })
        .unwrap_err();
    assert!(
        matches!(
            error,
            Error::UnsupportedVersion {
                version: 4,
                max_supported_version: 3,
                ..
            }
        ),
        "{error}"
    );
}

#[test]
fn reloaded_model_serializes_to_the_same_bytes() {
    for settings in list_settings_variants() {
        let engine = create_engine(settings);
        add_records(&engine, &generate_mixed_records(160, 0));
        let bytes = engine.to_bytes(b"caller's header");
        let (reloaded, header) = Engine::from_bytes(&bytes, Some(1)).unwrap();
        assert!(reloaded.to_bytes(&header) == bytes);
    }
}

#[test]
fn model_without_a_trigger_is_scheduled_on_loading() {
    let engine = create_engine(Settings::default());
    add_records(&engine, &generate_documents("a", 32, 0));
    let reloaded = reload_modified(&engine, |model| model.maintenance.trigger = None);
    assert!(reloaded.to_bytes(b"") == engine.to_bytes(b""));
}

#[test]
fn story_state_is_rebuilt_from_the_terms() {
    let engine = create_engine(Settings::default());
    add_records(&engine, &generate_documents("", 100, 0));
    let rebuilt = reload_modified(&engine, |model| {
        model.stories = None;
    });
    assert_eq!(
        list_cluster_ids(&rebuilt, 100),
        list_cluster_ids(&engine, 100)
    );
    assert_eq!(
        predict_cluster_ids(&rebuilt, generate_documents("new", SUBJECT_COUNT, 1)),
        list_cluster_ids(&engine, SUBJECT_COUNT)
    );
}

#[test]
fn story_section_of_another_scorer_is_not_decoded() {
    let bytes = create_engine(Settings::default()).to_bytes(b"");
    let (reader, mut writer) = (open_reader(&bytes), ContainerWriter::new());
    for section in [
        HEADER,
        SETTINGS,
        VOCABULARY,
        FEATURES,
        PASSAGES,
        CLUSTERS,
        DOCUMENTS,
        EVENTS,
        MAINTENANCE,
        TOTALS,
        SOURCES,
        CHANGELOG,
        CHANGED_CLUSTERS,
    ] {
        writer.write_bytes(section, reader.read_bytes(section).unwrap());
    }
    writer.write_json(
        IDENTITIES,
        &schema::Identities {
            scorer: "other".into(),
            ..get_current_identities()
        },
    );
    writer.write_bytes(
        Section {
            version: 99,
            ..STORIES
        },
        b"another layout",
    );
    assert!(Engine::from_bytes(&writer.finish(), Some(1)).is_ok());
}

#[test]
fn new_documents_find_old_clusters_after_an_analyzer_change() {
    let reduced = Settings {
        reduce: Some(crate::config::Reduction::Gaussian),
        ..Settings::default()
    };
    for settings in [
        Settings::default(),
        Settings {
            k: Some(SUBJECT_COUNT),
            ..Settings::default()
        },
        reduced,
    ] {
        let engine = create_engine(settings);
        add_records(&engine, &generate_documents("", 128, 0));
        let expected = predict_cluster_ids(&engine, generate_documents("new", SUBJECT_COUNT, 1));
        assert!(expected.iter().flatten().count() > SUBJECT_COUNT / 2);
        let reload_with_identity = |identity: &str| {
            reload_modified(&engine, |model| {
                change_every_key(&mut model.vocabulary);
                model.identities.analyzer = identity.into();
            })
        };
        let rekeyed = reload_with_identity("other");
        assert_eq!(
            list_cluster_ids(&rekeyed, 128),
            list_cluster_ids(&engine, 128)
        );
        assert_eq!(
            predict_cluster_ids(&rekeyed, generate_documents("new", SUBJECT_COUNT, 1)),
            expected
        );
        if engine.clone_state().settings().reduce.is_none() {
            assert_ne!(
                predict_cluster_ids(
                    &reload_with_identity(ANALYZER_IDENTITY),
                    generate_documents("new", SUBJECT_COUNT, 1)
                ),
                expected
            );
        }
    }
}

#[test]
fn rekeying_infers_the_language_of_each_document() {
    // Model-written texts. The titles have no stop words from which to detect a language.
    let create_record = |title: &str, text: &str| {
        textshoal_input::Record::Document(textshoal_input::Document {
            title: title.into(),
            text: text.into(),
            ..Default::default()
        })
    };
    let engine = create_engine(Settings::default());
    add_records(
        &engine,
        &[
            create_record(
                "Regierungen planen Steuern",
                "Die Regierungen der Länder wollen die Steuern für die Unternehmen und die Familien senken",
            ),
            create_record(
                "Bomberos apagan incendios",
                "Los bomberos de las ciudades apagaron los incendios que amenazaban a las viviendas y los bosques",
            ),
            create_record(
                "Runners finishing races",
                "The runners were finishing the races while the crowds cheered along the streets",
            ),
        ],
    );
    let rekeyed = reload_modified(&engine, |model| {
        for (key, _) in model.vocabulary.terms.entries.iter_mut().step_by(4) {
            key.0 = !key.0;
        }
        model.identities.analyzer = "other".into();
    });
    let list_keys = |engine: &Engine| {
        let state = engine.clone_state();
        let vocabulary = state.space().vocabulary();
        vocabulary
            .ids()
            .map(|id| {
                (
                    vocabulary.get_surface_form(id).to_owned(),
                    vocabulary.get_key(id),
                )
            })
            .collect::<Vec<_>>()
    };
    assert_eq!(list_keys(&rekeyed), list_keys(&engine));
}

#[test]
fn vectorizer_keeps_its_columns_after_an_analyzer_change() {
    let settings = VectorizerSettings {
        text: TextSettings::default(),
        weighting: Weighting::Tfidf,
    };
    let mut vectorizer = Vectorizer::new(settings, Some(1)).unwrap();
    let batch = Batch::from(generate_documents("", 10, 0));
    let expected = vectorizer.transform_batch(&batch, true).unwrap();
    let mut vocabulary = vectorizer.vocabulary().to_schema();
    change_every_key(&mut vocabulary);
    let mut writer = ContainerWriter::new();
    writer.write_json(VECTORIZER_SETTINGS, vectorizer.settings());
    writer.write_json(IDENTITIES, &schema::Identities::default());
    writer.write_postcard(VOCABULARY, &vocabulary);
    for bytes in [serialize_vectorizer(&vectorizer), writer.finish()] {
        assert_eq!(
            deserialize_vectorizer(&bytes, Some(1))
                .unwrap()
                .transform_batch(&batch, false)
                .unwrap(),
            expected
        );
    }
}
