//! How far each story can be trusted: its coherence, and its prediction strength.

use std::collections::BTreeMap;

use rand::{RngExt, SeedableRng};
use textshoal_algorithms::{CancellationToken, Rng};

use super::graph::{Node, StoryGraph};
use super::matching::Matcher;
use crate::config::Settings;
use crate::error::Result;
use crate::ids::{ClusterId, ClusterSlot};
use crate::scoring::{LearnedScorer, Thresholds, convert_to_probability};
use crate::strategy::{QualityEstimator, SearchScratch, StoryQuality, WindowSample};

/// Coherence is estimated from this many documents of a story, evenly spaced.
const MAX_COHERENCE_DOCUMENTS: usize = 16;

type Document = (ClusterId, Node);

/// Copies what is needed, so that the estimate runs without a lock on the model.
pub fn create_estimator(
    graph: &StoryGraph,
    scorer: LearnedScorer,
    sample: &WindowSample,
) -> QualityEstimator {
    let documents = sample.documents.iter().filter_map(|document| {
        Some((
            document.cluster_id,
            graph.get_node(document.position)?.clone(),
        ))
    });
    let documents: Vec<Document> = documents.collect();
    let matcher = Matcher {
        graph,
        scorer: &scorer,
        recorder: None,
    };
    let slots_by_id: BTreeMap<ClusterId, ClusterSlot> = documents
        .iter()
        .map(|(id, node)| (*id, node.slot))
        .collect();
    let qualities = slots_by_id.into_iter().map(|(id, slot)| {
        (
            id,
            StoryQuality {
                coherence: estimate_coherence(matcher, slot),
                stability: None,
            },
        )
    });
    let qualities: BTreeMap<ClusterId, StoryQuality> = qualities.collect();
    let (settings, mean) = (sample.settings.clone(), graph.get_mean().to_vec());
    Box::new(move |cancellation| {
        let mut qualities = qualities.clone();
        for (id, stability) in
            estimate_stability(&documents, &settings, &mean, &scorer, cancellation)?
        {
            qualities.entry(id).or_default().stability = Some(stability);
        }
        Ok(qualities)
    })
}

/// The mean probability that a document reports the same event as the rest of its story.
fn estimate_coherence(matcher: Matcher, slot: ClusterSlot) -> Option<f64> {
    let members =
        Some(&matcher.graph.get_story(slot).members).filter(|members| members.len() > 1)?;
    let positions = members
        .iter()
        .step_by(members.len().div_ceil(MAX_COHERENCE_DOCUMENTS));
    let probabilities: Vec<f64> = positions
        .filter_map(|&position| matcher.score_member(position))
        .map(|(own, _)| convert_to_probability(own.logit).into())
        .collect();
    Some(probabilities.iter().sum::<f64>() / probabilities.len() as f64)
}

/// For each story, the fraction of its document pairs in one fold that a new clustering of the
/// other fold assigns to one cluster. A story without such a pair is omitted.
fn estimate_stability(
    documents: &[Document],
    settings: &Settings,
    mean: &[i32],
    scorer: &LearnedScorer,
    cancellation: &CancellationToken,
) -> Result<BTreeMap<ClusterId, f64>> {
    let [first, second] = split_into_folds(documents, settings.seed);
    let count_pairs = |size: usize| size * (size - 1);
    let mut pair_counts = BTreeMap::<ClusterId, (usize, usize)>::new();
    for (training, test) in [(&first, &second), (&second, &first)] {
        let graph = StoryGraph::new(settings, mean.to_vec());
        for (id, mut slots) in predict_fold(
            graph,
            training,
            test,
            Thresholds::new(settings.strictness),
            scorer,
            cancellation,
        )? {
            slots.sort_unstable();
            let (preserved_count, total_count) = pair_counts.entry(id).or_default();
            let groups = slots.chunk_by(|left, right| left.is_some() && left == right);
            *preserved_count += groups.map(|group| count_pairs(group.len())).sum::<usize>();
            *total_count += count_pairs(slots.len());
        }
    }
    let measured = pair_counts
        .into_iter()
        .filter(|(_, (_, total_count))| *total_count > 0);
    Ok(measured
        .map(|(id, (preserved_count, total_count))| {
            (id, preserved_count as f64 / total_count as f64)
        })
        .collect())
}

/// Stratified: the documents of each story alternate between the folds.
fn split_into_folds(documents: &[Document], seed: u64) -> [Vec<&Document>; 2] {
    let mut rng = Rng::seed_from_u64(seed);
    let mut folds: [Vec<&Document>; 2] = Default::default();
    let mut last_folds = BTreeMap::<ClusterId, bool>::new();
    for document in documents {
        let fold = last_folds.entry(document.0).or_insert_with(|| rng.random());
        *fold = !*fold;
        folds[usize::from(*fold)].push(document);
    }
    folds
}

/// Clusters `training` in an empty `graph`. Returns the predictions for the documents of `test`
/// whose story has a pair there, grouped by that story.
fn predict_fold(
    mut graph: StoryGraph,
    training: &[&Document],
    test: &[&Document],
    thresholds: Thresholds,
    scorer: &LearnedScorer,
    cancellation: &CancellationToken,
) -> Result<BTreeMap<ClusterId, Vec<Option<ClusterSlot>>>> {
    let mut scratch = SearchScratch::default();
    let mut predict_slot = |graph: &StoryGraph, position, node: &Node| {
        let (neighbors, story) = Matcher {
            graph,
            scorer,
            recorder: None,
        }
        .match_document(position, &node.vector, node.time, &mut scratch);
        (
            neighbors,
            story
                .filter(|story| story.logit >= thresholds.join)
                .map(|story| story.slot),
        )
    };
    for (position, (_, node)) in (0..).zip(training) {
        cancellation.check()?;
        let (neighbors, slot) = predict_slot(&graph, position, node);
        graph.append(
            position,
            Node {
                slot: slot.unwrap_or(position as ClusterSlot),
                neighbors,
                ..node.clone()
            },
        );
    }
    let mut nodes_by_id = BTreeMap::<ClusterId, Vec<&Node>>::new();
    test.iter()
        .for_each(|(id, node)| nodes_by_id.entry(*id).or_default().push(node));
    let mut predictions = BTreeMap::new();
    for (id, nodes) in nodes_by_id.into_iter().filter(|(_, nodes)| nodes.len() > 1) {
        cancellation.check()?;
        predictions.insert(
            id,
            nodes
                .into_iter()
                .map(|node| predict_slot(&graph, training.len() as u64, node).1)
                .collect(),
        );
    }
    Ok(predictions)
}
