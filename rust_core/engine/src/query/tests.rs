use crate::config::Settings;
use crate::test_support::*;

#[test]
fn timeline_counts_every_member_within_the_bin_limit() {
    for records in [
        generate_mixed_records(120, 0),
        generate_documents("", 120, 0),
    ] {
        let engine = create_engine(Settings::default());
        add_records(&engine, &records);
        let ids: Vec<u64> = (0..12).collect();
        for max_bin_count in [1, 2, 7, 500] {
            engine.read(|model| {
                for (id, counts) in model.build_timeline(&ids, max_bin_count).counts {
                    assert!(counts.len() <= max_bin_count);
                    assert_eq!(
                        counts.iter().sum::<u32>() as usize,
                        model.list_members(id, None, 0, false).len()
                    );
                }
            });
        }
    }
}

#[test]
fn search_requires_every_term_in_one_document() {
    let engine = create_engine(Settings::default());
    add_records(
        &engine,
        &[
            create_document(
                "a",
                "volcano erupts overnight, sending lava, smoke and hot ash toward a remote mountain village",
            ),
            create_document(
                "b",
                "family bakery wins national prize with sourdough loaves, delighting its coastal village",
            ),
        ],
    );
    let search = |text: &str| {
        engine.read(|model| {
            let ids = model.find_documents(text).into_iter();
            ids.filter_map(|id| model.get_document(id)?.cluster)
                .collect::<Vec<_>>()
        })
    };
    assert_eq!(search("villages"), [0, 1]);
    assert_eq!(search("village bakery"), [1]);
    assert!(search("volcano bakery").is_empty());
}
