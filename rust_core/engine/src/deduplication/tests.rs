use super::*;
use crate::config::Settings;
use crate::test_support::*;

fn generate_sentence(numbers: std::ops::Range<usize>) -> String {
    numbers.map(generate_word).collect::<Vec<_>>().join(" ") + ". "
}

#[test]
fn cache_accumulates_evidence_and_survives_growth() {
    let (mut cache, hash) = (PassageCache::default(), 0xabcd_ef01_2345_6789);
    for position in [5, 6, 1 << 27] {
        cache.record_passage(hash, position, 2);
    }
    for number in 0..5_000u64 {
        cache.record_passage(number.wrapping_mul(0x9e37_79b9_7f4a_7c15), 1, 0);
    }
    let entry = cache.find_passage(hash).unwrap();
    assert_eq!(
        (entry.evidence(), entry.decode_position((1 << 27) + 9)),
        (BOILERPLATE_EVIDENCE, 1 << 27)
    );
}

#[test]
fn lightly_extended_copy_is_a_duplicate() {
    let text = generate_sentence(0..10) + &generate_sentence(10..20) + &generate_sentence(20..30);
    let records = [
        create_document("a", &text),
        create_document("b", &(text.clone() + &generate_sentence(30..33))),
    ];
    let result = add_records(&create_engine(Settings::default()), &records);
    assert_eq!(
        result
            .assignments()
            .last()
            .flatten()
            .unwrap()
            .duplicate_of
            .as_deref(),
        Some("a")
    );
}

#[test]
fn shared_footer_does_not_join_unrelated_documents() {
    let footer = generate_sentence(900..915) + &generate_sentence(915..930);
    let records: Vec<_> = (0..6)
        .map(|index| {
            create_document(
                &index.to_string(),
                &(generate_sentence(index * 12..index * 12 + 12) + &footer),
            )
        })
        .collect();
    let engine = create_engine(Settings::default());
    add_records(&engine, &records);
    assert_eq!(
        engine.read(|model| (model.get_stats().clusters, model.get_stats().duplicates)),
        (6, 0)
    );
}
