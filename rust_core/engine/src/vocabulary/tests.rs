use super::*;
use crate::config::{Settings, Weighting};
use crate::vectorization::AnalyzerPool;

fn build_vocabulary(texts: &[&str]) -> Vocabulary {
    let analyzers = AnalyzerPool::for_model(&Settings::default(), Some(1)).unwrap();
    let mut vocabulary = Vocabulary::default();
    for text in texts {
        let analysis = analyzers.analyze_text("", text, Some("en"));
        let mut terms = vocabulary.look_up_terms(&analysis);
        vocabulary.register_terms(&analysis, &mut terms);
        vocabulary.frequencies_mut().add_document(&terms);
    }
    vocabulary
}

fn list_terms(vocabulary: &Vocabulary) -> Vec<(&str, u32)> {
    vocabulary
        .ids()
        .map(|id| {
            (
                vocabulary.get_surface_form(id),
                vocabulary.frequencies().get_frequency(id),
            )
        })
        .collect()
}

#[test]
fn surface_form_is_the_majority_inflection() {
    let vocabulary = build_vocabulary(&["flood", "floods", "floods", "flooded", "floods"]);
    assert_eq!(list_terms(&vocabulary), [("floods", 5)]);
}

#[test]
fn eviction_frees_rare_old_terms_for_reuse() {
    let mut vocabulary = build_vocabulary(&["comet river", "river", "river castle"]);
    let evicted_key = vocabulary.get_key(0);
    assert_eq!(vocabulary.evict_terms(1), [true, false, false]);
    assert_eq!(vocabulary.find_id(evicted_key), UNKNOWN_TERM);
    assert_eq!(
        vocabulary.merge_from(&build_vocabulary(&["river tunnel"])),
        [1, 0]
    );
    assert_eq!(
        list_terms(&vocabulary),
        [("tunnel", 1), ("river", 4), ("castle", 1)]
    );
}

#[test]
fn terms_with_the_same_new_key_are_combined() {
    let mut vocabulary = build_vocabulary(&["colour color tunnel", "color"]);
    let id_mapping = vocabulary.replace_keys(&[7, 7, 9]);
    assert_eq!(
        (
            vocabulary.find_id(7),
            vocabulary.frequencies().get_frequency(1)
        ),
        (1, 3)
    );
    let terms = [
        TermCount::new(0, 2),
        TermCount::new(2, 1),
        TermCount::new(1, 3),
    ];
    assert_eq!(
        *remap_terms(&terms, &id_mapping),
        [TermCount::new(1, 5), TermCount::new(2, 1)]
    );
    assert_eq!(
        Vocabulary::from_schema(vocabulary.to_schema())
            .unwrap()
            .find_id(7),
        1
    );
}

#[test]
fn weights_follow_their_formulas_and_the_selection() {
    let mut frequencies = build_vocabulary(&["comet river", "river"])
        .frequencies()
        .clone();
    let idf = (53.0f32 / 2.5).ln();
    for (weighting, expected) in [
        (Weighting::Binary, 1.0),
        (Weighting::Tf, 3.0),
        (Weighting::Tfidf, 3.0 * idf),
        (Weighting::Sublinear, (1.0 + 3f32.ln()) * idf),
    ] {
        let weight = frequencies
            .create_weighter(weighting)
            .compute_weight(TermCount::new(1, 3));
        assert!((weight - expected).abs() < 1e-4, "{weighting:?}: {weight}");
    }
    frequencies.set_selection(&[true, false]);
    assert_eq!(
        frequencies
            .create_weighter(Weighting::Tf)
            .compute_weight(TermCount::new(1, 3)),
        0.0
    );
    assert_eq!(frequencies.to_vec(), [1, 2]);
}
