//! Tests of the whole pipeline. The sample texts are model-written.

use proptest::prelude::*;

use super::*;
use crate::text::analysis::MAX_NUMBERS;
use crate::text::{Capitalization, TextSettings};

fn create_analyzer(settings: &TextSettings, max_term_count: usize) -> Analyzer {
    Analyzer::new(
        Arc::new(TermNormalizer::new(settings).unwrap()),
        max_term_count,
    )
}

pub fn analyze(title: &str, body: &str, lang: Option<&str>) -> Analysis {
    create_analyzer(&TextSettings::default(), 1_000).analyze(title, body, lang)
}

pub fn list_words(analysis: &Analysis) -> Vec<&str> {
    analysis
        .tokens
        .iter()
        .map(|token| analysis.surface_form(token))
        .collect()
}

fn list_keys(text: &str, lang: Option<&str>) -> Vec<u64> {
    analyze("", text, lang)
        .tokens
        .iter()
        .map(|token| token.key)
        .collect()
}

#[test]
fn inflections_are_counted_as_one_term() {
    let analysis = analyze(
        "Floods close roads",
        "The flooding closed a road in 2024.",
        None,
    );
    assert_eq!(list_words(&analysis), ["Floods", "close", "roads"]);
    assert!(analysis.tokens.iter().all(|token| token.count == 2));
}

#[test]
fn urls_produce_no_terms() {
    let analysis = analyze(
        "",
        "Visit https://example.org/path or www.example.org/page today",
        None,
    );
    assert_eq!(list_words(&analysis), ["Visit", "today"]);
}

#[test]
fn model_numbers_and_abbreviations_are_single_terms() {
    assert_eq!(
        list_keys("F-35 U.N. covid-19", None),
        list_keys("F35 UN covid19", None)
    );
}

#[test]
fn fingerprint_ignores_case_spacing_and_punctuation() {
    let compute_fingerprint = |text| analyze("", text, None).fingerprint;
    let expected = compute_fingerprint("Ferry resumes at 9, says the port");
    assert_eq!(
        compute_fingerprint("FERRY  resumes at 9 - says the port!"),
        expected
    );
    assert_ne!(
        compute_fingerprint("Ferry resumes at 8, says the port"),
        expected
    );
}

#[test]
fn declared_language_selects_the_stemmer() {
    assert_eq!(
        list_keys("Häuser", Some("de")),
        list_keys("Haus", Some("de"))
    );
    assert_ne!(
        list_keys("Häuser", Some("en")),
        list_keys("Haus", Some("en"))
    );
}

#[test]
fn half_width_katakana_is_normalized() {
    assert_eq!(list_keys("ﾆｭｰｽ", None), list_keys("ニュース", None));
    assert_eq!(list_keys("ニュース", None).len(), 1);
}

#[test]
fn term_count_is_limited() {
    let analysis =
        create_analyzer(&TextSettings::default(), 2).analyze("", "red green blue red", None);
    assert_eq!(list_words(&analysis), ["red", "green"]);
    assert_eq!(analysis.tokens[0].count, 2);
}

#[test]
fn body_replaces_an_empty_title() {
    assert_eq!(analyze(" Title ", "Body", None).title_or_body(), "Title");
    assert_eq!(analyze("", "<p>Body</p>", None).title_or_body(), "Body");
}

fn list_words_with(analysis: &Analysis, capitalization: Capitalization) -> Vec<&str> {
    let tokens = analysis
        .tokens
        .iter()
        .filter(|token| token.capitalization() == capitalization);
    tokens.map(|token| analysis.surface_form(token)).collect()
}

#[test]
fn names_are_capitalized_inside_a_sentence_or_acronyms() {
    let analysis = analyze(
        "Storm Hits Orkney Harbor",
        "NATO ships left Orkney, Évian reported. “Crews rested.” Waves hit.",
        None,
    );
    assert_eq!(
        list_words_with(&analysis, Capitalization::Capitalized),
        ["Orkney", "NATO", "Évian"]
    );
    assert_eq!(
        list_words_with(&analysis, Capitalization::Unknown),
        ["Storm", "Harbor", "Crews", "Waves"]
    );
    assert_eq!(analysis.title_token_count, 4);
    assert_eq!(
        list_words_with(
            &analyze("STORM HITS UK", "東京", None),
            Capitalization::Unknown
        )
        .len(),
        6
    );
}

#[test]
fn numbers_are_normalized_distinct_and_limited() {
    let list_numbers = |text: &str| analyze("", text, None).numbers;
    assert_eq!(
        list_numbers("Paid $1,200 for 3 F-35 models, 1200 on the 3rd https://example.org/7"),
        list_numbers("cost 1200 or 3")
    );
    assert_eq!(list_numbers("死者１２人"), list_numbers("dead: 12"));
    assert_eq!(
        list_numbers(
            &(1..30)
                .map(|number| format!("item {number}, "))
                .collect::<String>()
        )
        .len(),
        MAX_NUMBERS
    );
}

#[test]
fn negation_is_anchored_to_the_next_term() {
    let keys: Vec<u64> = analyze("", "The lake isn’t frozen and is not yet safe", None)
        .negation_facts
        .iter()
        .map(|fact| fact.key)
        .collect();
    assert_eq!(keys, list_keys("frozen yet", None));
}

#[test]
fn removed_text_equals_text_that_was_never_there() {
    let mut actual = analyze(
        "Ferry delayed 3 hours",
        "Subscribe for 12 euros. The ferry is not sailing. Call 555 now.",
        None,
    );
    let [subscribe, call] =
        ["Subscribe", "Call"].map(|word| actual.text.find(word).unwrap() as u32);
    assert!(!actual.remove_text(&[0..call, 0..1], &[], 0));
    assert!(actual.remove_text(&[subscribe..subscribe + 23, call..call + 13], &[], 0));
    let expected = analyze("Ferry delayed 3 hours", "The ferry is not sailing.", None);
    assert_eq!(list_words(&actual), list_words(&expected));
    assert_eq!(actual.numbers, expected.numbers);
}

#[test]
fn camel_case_hashtag_has_its_words_and_itself() {
    assert_eq!(
        list_keys("#SaveTheOldPier", None),
        list_keys("savetheoldpier save old pier", None)
    );
}

#[test]
fn turkish_case_and_suffixes_do_not_change_terms() {
    assert_eq!(
        list_keys("IRMAĞIN KIYISINDA İŞÇİLER", Some("tr")),
        list_keys("ırmağın kıyısında işçiler", Some("tr"))
    );
    assert_eq!(
        list_keys("Bursa'nın Mudanya’daki", None),
        list_keys("Bursa Mudanya", Some("tr"))
    );
    assert_eq!(
        list_keys("kapısında kitaplar", Some("tr")),
        list_keys("kapılar kitap", Some("tr"))
    );
}

#[test]
fn persian_letter_forms_are_equivalent() {
    assert_eq!(
        list_keys("كتابخانه ملي در تهران باز شد", None),
        list_keys("کتابخانه ملی در تهران باز شد", None)
    );
}

#[test]
fn detected_languages_have_stop_words() {
    for (sentence, expected) in [
        ("Most jest już w remoncie", "Most remoncie"),
        ("Most bude ještě v opravě", "Most opravě"),
        ("Міст вже на ремонті", "Міст ремонті"),
        ("Мост је због радова", "Мост радова"),
        ("Cầu đã được sửa", "Cầu sửa"),
        ("پل در تهران است", "پل تهران"),
    ] {
        assert_eq!(list_words(&analyze("", sentence, None)).join(" "), expected);
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: prop::test_runner::RngSeed::Fixed(1),
        ..ProptestConfig::default()
    })]

    #[test]
    fn cache_contents_do_not_affect_results(
        texts in prop::collection::vec("([a-cA-C1éÉ語İı]{1,4}[ .'’#-]{1,2}| the | und | der | not | ve ){0,20}", 1..5),
    ) {
        let mut shared_analyzer = create_analyzer(&TextSettings::default(), 1_000);
        for text in &texts {
            let (actual, expected) = (shared_analyzer.analyze("", text, None), analyze("", text, None));
            prop_assert_eq!(actual.tokens, expected.tokens);
            prop_assert_eq!(actual.passages, expected.passages);
            prop_assert_eq!(actual.number_facts, expected.number_facts);
            prop_assert_eq!(actual.negation_facts, expected.negation_facts);
            prop_assert_eq!(actual.fingerprint, expected.fingerprint);
        }
    }

    #[test]
    fn tokens_of_arbitrary_text_are_distinct_and_ordered(title in "\\PC{0,40}", body in "(\\PC{0,9} ){0,40}") {
        let analysis = analyze(&title, &body, None);
        prop_assert!(list_words(&analysis).iter().all(|word| !word.is_empty()));
        let keys: hashbrown::HashSet<u64> = analysis.tokens.iter().map(|token| token.key).collect();
        prop_assert_eq!(keys.len(), analysis.tokens.len());
        prop_assert!(analysis.tokens.windows(2).all(|pair| pair[0].start < pair[1].start + u32::from(pair[1].len)));
    }

    #[test]
    fn no_layout_panics(title in "[a-c #]{0,12}", body in "([A-Ca-c東京é1]{2,5} |[\n:.|#,-] ?|: |<nav>|</nav>|<svg>|</svg>|&lt;|Ã©|not ){0,60}") {
        let mut analysis = analyze(&title, &body, None);
        let token_count = analysis.tokens.len();
        analysis.remove_off_topic_text();
        prop_assert!(analysis.tokens.len() <= token_count);
    }
}
