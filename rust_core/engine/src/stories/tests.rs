use proptest::prelude::*;
use rand::{RngExt, SeedableRng};
use textshoal_algorithms::Rng;
use textshoal_algorithms::linear_algebra::quantize;

use super::graph::{Node, StoryGraph};
use super::top_k::TopK;
use crate::config::Settings;
use crate::scoring::{Group, Minute, Pair, StoryVector, TERM, WeightedTerm};
use crate::strategy::SearchScratch;
use crate::test_support::create_proptest_config;

const STORY_COUNT: u32 = 60;

/// Eight of a story's twelve terms, and four of a shared pool.
fn generate_term_vector(story: u32, rng: &mut Rng) -> StoryVector {
    let mut ids: Vec<u32> = (0..12)
        .map(|index| {
            if index < 8 {
                500 + story * 12 + rng.random_range(0..12)
            } else {
                rng.random_range(0..500)
            }
        })
        .collect();
    ids.sort_unstable();
    ids.dedup();
    let weight_term = |id: u32| {
        let weight = rng.random_range(1.0..3.0);
        WeightedTerm {
            id,
            key: u64::from(id).wrapping_mul(0x9e37_79b9_7f4a_7c15),
            weight,
            idf: weight,
            name_probability: (id % 3) as f32 / 2.0,
        }
    };
    StoryVector::new(
        &ids.into_iter().map(weight_term).collect::<Vec<_>>(),
        [story, 7].into_iter(),
        Default::default(),
    )
}

fn generate_dense_vector(story: u32, rng: &mut Rng) -> StoryVector {
    let mut center_rng = Rng::seed_from_u64(story.into());
    let values: Vec<f32> = (0..96)
        .map(|_| center_rng.random_range(-1.0..1.0) + rng.random_range(-0.5..0.5))
        .collect();
    StoryVector {
        dense: quantize(&values),
        ..StoryVector::default()
    }
}

/// Document `index` belongs to story `index % STORY_COUNT`.
fn build_graph(vectors: &[StoryVector], get_time: impl Fn(u64) -> Option<Minute>) -> StoryGraph {
    let documents = (0..).zip(vectors).map(|(position, vector)| {
        (
            position,
            vector.clone(),
            get_time(position),
            position as u32 % STORY_COUNT,
        )
    });
    StoryGraph::from_documents(
        &Settings::default(),
        documents.collect(),
        &mut SearchScratch::default(),
    )
}

fn generate_vectors(
    count: u32,
    generate_vector: fn(u32, &mut Rng) -> StoryVector,
    rng: &mut Rng,
) -> Vec<StoryVector> {
    (0..count)
        .map(|index| generate_vector(index % STORY_COUNT, rng))
        .collect()
}

fn find_nearest(graph: &StoryGraph, vector: &StoryVector, time: Option<Minute>) -> Option<u64> {
    let neighbors = graph.find_neighbors(
        1 << 20,
        vector,
        &Group::from_document(vector, time),
        &mut SearchScratch::default(),
    );
    neighbors
        .as_slice()
        .first()
        .map(|&(key, _)| graph.resolve_key(key))
}

fn assert_search_is_exhaustive(generate_vector: fn(u32, &mut Rng) -> StoryVector) {
    let mut rng = Rng::seed_from_u64(1);
    let graph = build_graph(&generate_vectors(600, generate_vector, &mut rng), |_| None);
    for query in generate_vectors(120, generate_vector, &mut rng) {
        let group = Group::from_document(&query, None);
        let compute_similarity = |node: &Node| graph.compute_similarity(&group, &node.vector);
        let best = graph
            .iter_nodes()
            .map(|(_, node)| compute_similarity(node))
            .fold(0.0, f32::max);
        assert_eq!(
            compute_similarity(
                graph
                    .get_node(find_nearest(&graph, &query, None).unwrap())
                    .unwrap()
            ),
            best
        );
    }
}

#[test]
fn term_search_agrees_with_exhaustive_search() {
    assert_search_is_exhaustive(generate_term_vector);
}

#[test]
fn signature_search_agrees_with_exhaustive_search() {
    assert_search_is_exhaustive(generate_dense_vector);
}

#[test]
fn search_finds_the_contemporary_among_equal_documents_in_any_order() {
    let vector = generate_term_vector(0, &mut Rng::seed_from_u64(2));
    let get_time = |position: u64| Some((position * 337 % 1_000) as Minute * 1_440);
    let graph = build_graph(&vec![vector.clone(); 1_000], get_time);
    for position in [0, 123, 999] {
        assert_eq!(
            find_nearest(&graph, &vector, get_time(position)),
            Some(position)
        );
    }
    assert_eq!(find_nearest(&graph, &vector, Some(1_100 * 1_440)), None);
}

#[test]
fn removed_documents_and_terms_are_not_found() {
    let vectors = generate_vectors(2, generate_term_vector, &mut Rng::seed_from_u64(3));
    let mut graph = build_graph(&vectors, |_| None);
    graph.remove(0);
    assert_ne!(find_nearest(&graph, &vectors[0], None), Some(0));
    graph.remove_terms(&[true; 1_000]);
    assert_eq!(find_nearest(&graph, &vectors[1], None), None);
}

fn build_group(documents: &[(StoryVector, Minute)]) -> Group {
    let mut group = Group::default();
    documents
        .iter()
        .for_each(|(vector, time)| group.insert(vector, Some(*time)));
    group
}

fn generate_members(count: usize, seed: u64) -> Vec<(StoryVector, Minute)> {
    let mut rng = Rng::seed_from_u64(seed);
    let generate_member = |_| {
        let vector = StoryVector {
            dense: generate_dense_vector(0, &mut rng).dense,
            ..generate_term_vector(0, &mut rng)
        };
        (vector, rng.random_range(0..10) * 700)
    };
    (0..count).map(generate_member).collect()
}

proptest! {
    #![proptest_config(create_proptest_config(64))]

    #[test]
    fn leaving_a_member_out_equals_the_group_without_it(count in 2usize..12, seed: u64) {
        let members = generate_members(count, seed);
        let (vector, time) = &members[0];
        let query = &Group::from_document(vector, Some(*time));
        let compute = |candidate: &Group, is_subset| Pair { query, candidate, is_subset }.compute_features(&[3; 96]);
        let (mut whole, expected) = (build_group(&members), compute(&build_group(&members[1..]), false));
        prop_assert_eq!(compute(&whole, true), expected);
        whole.remove(vector, Some(*time));
        prop_assert_eq!(compute(&whole, false), expected);
    }

    #[test]
    fn linkage_and_cohesion_are_means_over_document_pairs(count in 4usize..12, seed: u64) {
        let members = generate_members(count, seed);
        let (query, candidate) = members.split_at(2);
        let compute_mean = |first: &[(StoryVector, Minute)], second: &[(StoryVector, Minute)]| {
            let pairs = first.iter().flat_map(|a| second.iter().map(move |b| (&a.0, &b.0))).filter(|(a, b)| !std::ptr::eq(*a, *b));
            let cosines: Vec<f32> = pairs.map(|(a, b)| {
                let matches = a.terms.iter().flat_map(|x| b.terms.iter().filter(move |y| x.0 == y.0).map(move |y| f32::from(x.1[TERM]) * f32::from(y.1[TERM])));
                matches.sum::<f32>() / 1024f32.powi(2)
            }).collect();
            cosines.iter().sum::<f32>() / cosines.len() as f32
        };
        let features = Pair { query: &build_group(query), candidate: &build_group(candidate), is_subset: false }.compute_features(&[]);
        prop_assert!((features.term_linkage.powi(2) - compute_mean(query, candidate)).abs() < 1e-4);
        prop_assert!((features.candidate_cohesion.powi(2) - compute_mean(candidate, candidate)).abs() < 3e-3);
    }

    #[test]
    fn top_k_equals_a_stable_sort(scores in prop::collection::vec(0u8..20, 0..30)) {
        let mut expected: Vec<(usize, f32)> = scores.iter().map(|&score| f32::from(score)).enumerate().collect();
        let mut top = TopK::<usize, 5>::default();
        expected.iter().for_each(|&(index, score)| top.push(index, score));
        expected.retain(|&(_, score)| score > 0.0);
        expected.sort_by(|a, b| b.1.total_cmp(&a.1));
        expected.truncate(5);
        prop_assert_eq!(top.as_slice(), expected);
    }
}
