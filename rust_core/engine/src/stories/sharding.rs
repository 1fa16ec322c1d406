//! Identifies the same story in several shards, by refinement's merge rule over samples of the
//! stories' documents.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use hashbrown::HashMap;
use textshoal_algorithms::CancellationToken;

use super::graph::{Node, StoryGraph};
use super::matching::Matcher;
use super::refinement::{StoryMerger, StoryRefiner};
use crate::error::Result;
use crate::ids::{ClusterId, ClusterSlot};
use crate::scoring::{Group, StoryScorer, StoryVector, Thresholds};
use crate::store::resolve_alias;
use crate::strategy::{
    ClusterSummary, MergeGroup, SearchScratch, ShardSummary, SummaryDocument, TermColumns,
};
use crate::vocabulary::Vocabulary;

const MAX_SAMPLED_DOCUMENTS: usize = 32;

pub fn sample_documents(
    graph: &StoryGraph,
    slot: ClusterSlot,
    vocabulary: &Vocabulary,
) -> Vec<SummaryDocument> {
    let members = &graph.get_story(slot).members;
    let positions = members
        .iter()
        .rev()
        .step_by(members.len().div_ceil(MAX_SAMPLED_DOCUMENTS).max(1));
    let summarize = |node: &Node| SummaryDocument {
        terms: node
            .vector
            .terms
            .iter()
            .map(|&(id, weights)| (vocabulary.get_key(id), weights))
            .collect(),
        phrases: node.vector.phrases.clone(),
        dense: node.vector.dense.clone(),
        time: node.time,
    };
    positions
        .filter_map(|&position| graph.get_node(position))
        .map(summarize)
        .collect()
}

/// `shards` must not be empty.
pub fn plan_merge_groups(
    shards: &[ShardSummary],
    scorer: &dyn StoryScorer,
    cancellation: &CancellationToken,
) -> Result<Vec<MergeGroup>> {
    let aliases: HashMap<ClusterId, ClusterId> = shards
        .iter()
        .flat_map(|shard| shard.recent_merges.iter().copied())
        .collect();
    let mut parts_by_id = BTreeMap::<ClusterId, Vec<&ClusterSummary>>::new();
    for part in shards.iter().flat_map(|shard| &shard.clusters) {
        parts_by_id
            .entry(resolve_alias(&aliases, part.id))
            .or_default()
            .push(part);
    }
    let (ids, parts_by_slot): (Vec<ClusterId>, Vec<Vec<&ClusterSummary>>) =
        parts_by_id.into_iter().unzip();
    let has_new_documents: Vec<bool> = parts_by_slot
        .iter()
        .map(|parts| parts.iter().any(|part| part.has_new_documents))
        .collect();
    let graph = build_graph(shards, &parts_by_slot, &has_new_documents, cancellation)?;
    let changed_slots = (0..)
        .zip(&has_new_documents)
        .filter(|(_, is_changed)| **is_changed)
        .map(|(slot, _)| slot)
        .collect();
    let mut planner = MergePlanner {
        graph,
        scorer,
        parts_by_slot,
    };
    let thresholds = Thresholds::new(shards[0].settings.strictness);
    StoryRefiner {
        editor: &mut planner,
        thresholds,
        cancellation,
    }
    .merge_stories(changed_slots, true)?;
    let groups = ids
        .into_iter()
        .zip(planner.parts_by_slot)
        .filter(|(id, parts)| parts.len() > 1 || parts.iter().any(|part| part.id != *id));
    let copy_part = |part: &ClusterSummary| ClusterSummary {
        term_weights: Vec::new(),
        dense: Vec::new(),
        documents: Vec::new(),
        ..*part
    };
    Ok(groups
        .map(|(id, parts)| MergeGroup {
            id,
            parts: parts.into_iter().map(copy_part).collect(),
        })
        .collect())
}

/// Only the documents of changed stories search for neighbors, as only those stories are queries.
fn build_graph(
    shards: &[ShardSummary],
    parts_by_slot: &[Vec<&ClusterSummary>],
    has_new_documents: &[bool],
    cancellation: &CancellationToken,
) -> Result<StoryGraph> {
    let mut columns = TermColumns::default();
    let mut documents = Vec::new();
    for (slot, parts) in (0..).zip(parts_by_slot) {
        for (rank, document) in parts
            .iter()
            .flat_map(|part| part.documents.iter().enumerate())
        {
            let terms = document
                .terms
                .iter()
                .map(|&(key, weights)| (columns.get_or_assign(key), weights));
            let vector = StoryVector {
                terms: terms.collect(),
                phrases: document.phrases.clone(),
                dense: document.dense.clone(),
            };
            documents.push((
                has_new_documents[slot as usize],
                document.time,
                rank,
                slot,
                vector,
            ));
        }
    }
    // Interleaving the stories makes the order resemble a stream.
    documents.sort_by_key(|&(is_changed, time, rank, ..)| (is_changed, time, Reverse(rank)));
    let mean = StoryGraph::compute_mean(
        documents
            .iter()
            .map(|(_, _, _, slot, vector)| (*slot, vector)),
    );
    let (mut graph, mut scratch) = (
        StoryGraph::new(&shards[0].settings, mean),
        SearchScratch::default(),
    );
    for (position, (is_changed, time, _, slot, vector)) in (0..).zip(documents) {
        cancellation.check()?;
        if is_changed {
            let neighbors = graph.find_neighbors(
                position,
                &vector,
                &Group::from_document(&vector, time),
                &mut scratch,
            );
            graph.append(
                position,
                Node {
                    vector,
                    time,
                    slot,
                    neighbors,
                },
            );
        } else {
            graph.insert(
                position,
                Node {
                    vector,
                    time,
                    slot,
                    neighbors: Default::default(),
                },
            );
            graph.statistics.document_count += 1;
        }
    }
    Ok(graph)
}

struct MergePlanner<'a> {
    graph: StoryGraph,
    scorer: &'a dyn StoryScorer,
    parts_by_slot: Vec<Vec<&'a ClusterSummary>>,
}

impl StoryMerger for MergePlanner<'_> {
    fn get_matcher(&self) -> Matcher<'_> {
        Matcher {
            graph: &self.graph,
            scorer: self.scorer,
            recorder: None,
        }
    }

    fn can_merge(&self, _first: ClusterSlot, _second: ClusterSlot) -> bool {
        true
    }

    fn merge_stories(&mut self, first: ClusterSlot, second: ClusterSlot) -> ClusterSlot {
        let mut slots = [first, second];
        slots.sort_by_key(|&slot| {
            (
                self.parts_by_slot[slot as usize]
                    .iter()
                    .map(|part| u64::from(part.document_count))
                    .sum::<u64>(),
                Reverse(slot),
            )
        });
        let [source_slot, target_slot] = slots;
        for position in self.graph.get_story(source_slot).members.clone() {
            self.graph.move_document(position, target_slot);
        }
        let parts = std::mem::take(&mut self.parts_by_slot[source_slot as usize]);
        self.parts_by_slot[target_slot as usize].extend(parts);
        target_slot
    }
}
