//! Scores a query against the stories of its neighbors. Every story decision is made here.

use super::graph::{NEIGHBOR_COUNT, Neighbors, StoryGraph};
use super::top_k::TopK;
use super::training::PairRecorder;
use crate::ids::{ClusterSlot, StreamPosition};
use crate::scoring::{Group, Minute, Pair, PairFeatures, StoryScorer, StoryVector, compress};
use crate::strategy::SearchScratch;

/// The stories that are scored for one query, beside its own.
const CANDIDATE_COUNT: usize = 3;
/// A story whose votes are below this share of the best story's is not scored.
const MIN_VOTE_RATIO: f32 = 0.2;
/// Keeps a story's share of a very young stream small.
const PRIOR_DOCUMENTS: f32 = 20.0;
const MIN_SECOND_LINK_RATIO: f32 = 0.25;

/// A story, and the log-odds that the query reports its event.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct StoryMatch {
    pub slot: ClusterSlot,
    pub logit: f32,
}

/// The links from a query's documents to one story.
#[derive(Debug, Clone, Copy, Default)]
struct Links {
    slot: ClusterSlot,
    votes: f32,
    /// The story's documents with the most similar links.
    nearest: TopK<StreamPosition, 5>,
    /// The same for the query's documents, by their index.
    nearest_sources: TopK<u32, 2>,
}

impl Links {
    /// Whether one document, such as a live blog on two events, accounts for all strong links.
    fn rest_on_one_document(&self) -> bool {
        fn has_one_strong_item<T>(items: &[(T, f32)]) -> bool {
            items.first().is_some_and(|first| {
                items
                    .get(1)
                    .is_none_or(|second| second.1 < MIN_SECOND_LINK_RATIO * first.1)
            })
        }
        has_one_strong_item(self.nearest.as_slice())
            || has_one_strong_item(self.nearest_sources.as_slice())
    }
}

/// The links from a query's documents to all documents outside it.
#[derive(Debug, Clone, Default)]
pub struct Neighborhood {
    links: Vec<Links>,
    background_total: f32,
    document_count: u32,
}

impl Neighborhood {
    /// Adds the neighbors of one of the query's documents. `get_slot` is None for a neighbor
    /// inside the query.
    pub fn add(
        &mut self,
        graph: &StoryGraph,
        neighbors: &Neighbors,
        get_slot: impl Fn(StreamPosition, ClusterSlot) -> Option<ClusterSlot>,
    ) {
        self.background_total += neighbors.get_threshold();
        self.document_count += 1;
        for &(key, similarity) in neighbors.as_slice() {
            let position = graph.resolve_key(key);
            let Some(slot) = graph
                .get_node(position)
                .and_then(|node| get_slot(position, node.slot))
            else {
                continue;
            };
            let index = self
                .links
                .iter()
                .position(|links| links.slot == slot)
                .unwrap_or_else(|| {
                    self.links.push(Links {
                        slot,
                        ..Links::default()
                    });
                    self.links.len() - 1
                });
            let links = &mut self.links[index];
            links.votes += similarity * similarity;
            links.nearest.push_distinct(position, similarity);
            links
                .nearest_sources
                .push_distinct(self.document_count, similarity);
        }
    }

    pub fn from_neighbors(graph: &StoryGraph, neighbors: &Neighbors) -> Self {
        let mut neighborhood = Self::default();
        neighborhood.add(graph, neighbors, |_, slot| Some(slot));
        neighborhood
    }

    /// The stories with enough votes to be scored, most votes first, without `own_slot`.
    fn select_candidates(&self, own_slot: Option<ClusterSlot>) -> TopK<Links, CANDIDATE_COUNT> {
        let min_votes = MIN_VOTE_RATIO
            * self
                .links
                .iter()
                .map(|links| links.votes)
                .fold(0.0, f32::max);
        let mut candidates = TopK::default();
        for links in self
            .links
            .iter()
            .filter(|links| Some(links.slot) != own_slot && links.votes >= min_votes)
        {
            candidates.push(*links, links.votes);
        }
        candidates
    }

    /// The story with the most votes other than `own_slot`, if it has enough to be scored.
    pub fn find_first_candidate(&self, own_slot: Option<ClusterSlot>) -> Option<ClusterSlot> {
        Some(self.select_candidates(own_slot).as_slice().first()?.0.slot)
    }
}

/// One document, a story, or part of a story.
#[derive(Debug, Clone, Copy)]
pub struct Query<'a> {
    pub group: &'a Group,
    pub neighborhood: &'a Neighborhood,
    /// A sample of its documents, ascending.
    pub positions: &'a [StreamPosition],
    /// The story that the query belongs to, if it is to be compared with the rest of that story.
    pub remainder: Option<Remainder<'a>>,
}

#[derive(Debug, Clone, Copy)]
pub struct Remainder<'a> {
    pub slot: ClusterSlot,
    /// The sum of the story's other documents. None if the query is one document, which is then
    /// subtracted from the story's sum.
    pub group: Option<&'a Group>,
}

#[derive(Clone, Copy)]
pub struct Matcher<'a> {
    pub graph: &'a StoryGraph,
    pub scorer: &'a dyn StoryScorer,
    pub recorder: Option<&'a PairRecorder>,
}

impl Matcher<'_> {
    /// The neighbors of a document that is not in the graph, and its best story, however poor.
    pub fn match_document(
        &self,
        position: StreamPosition,
        vector: &StoryVector,
        time: Option<Minute>,
        scratch: &mut SearchScratch,
    ) -> (Neighbors, Option<StoryMatch>) {
        let group = Group::from_document(vector, time);
        let neighbors = self.graph.find_neighbors(position, vector, &group, scratch);
        let neighborhood = Neighborhood::from_neighbors(self.graph, &neighbors);
        let query = Query {
            group: &group,
            neighborhood: &neighborhood,
            positions: &[position],
            remainder: None,
        };
        (neighbors, select_best(self.score_candidates(query)))
    }

    /// The score of the query's remainder, if it has one, followed by those of the other candidates.
    pub fn score_candidates(&self, query: Query) -> Vec<StoryMatch> {
        let mut candidates: Vec<(ClusterSlot, PairFeatures)> = self
            .select_candidates(query)
            .map(|links| (links.slot, self.compute_features(query, links)))
            .collect();
        set_rival_features(&mut candidates);
        let score = |(slot, features): (ClusterSlot, PairFeatures)| {
            if self.is_excluded(query, slot, &features) {
                return StoryMatch {
                    slot,
                    logit: f32::NEG_INFINITY,
                };
            }
            if let Some(recorder) = self.recorder {
                let members = self.graph.get_story(slot).members.iter().copied();
                let candidate: Vec<_> = members
                    .filter(|position| query.positions.binary_search(position).is_err())
                    .collect();
                recorder.record_pair(
                    &features,
                    self.graph,
                    query.positions,
                    query.group.times.first().copied(),
                    &candidate,
                );
            }
            StoryMatch {
                slot,
                logit: self.scorer.compute_logit(&features),
            }
        };
        candidates.into_iter().map(score).collect()
    }

    /// Guards against the two ways in which a story grows by chaining: through one stray document
    /// after another, and through one document that covers two events.
    fn is_excluded(&self, query: Query, slot: ClusterSlot, features: &PairFeatures) -> bool {
        let remainder = query
            .remainder
            .filter(|remainder| remainder.slot == slot)
            .and_then(|remainder| remainder.group);
        let counts = [
            query.group.count,
            remainder.unwrap_or(&self.graph.get_story(slot).group).count,
        ];
        // Only in so small a pair can each document have all the others as neighbors.
        let has_complete_links =
            counts[0].min(counts[1]) > 1 && (counts[0] + counts[1]) as usize <= NEIGHBOR_COUNT;
        features.idle_gap_minutes > self.graph.get_max_gap_minutes()
            || has_complete_links
                && query
                    .neighborhood
                    .links
                    .iter()
                    .any(|links| links.slot == slot && links.rest_on_one_document())
    }

    fn select_candidates(&self, query: Query) -> impl Iterator<Item = Links> + use<> {
        let own_slot = query.remainder.map(|remainder| remainder.slot);
        let all_links = &query.neighborhood.links;
        let own_links = own_slot.map(|slot| {
            let links = all_links.iter().find(|links| links.slot == slot);
            links.copied().unwrap_or(Links {
                slot,
                ..Links::default()
            })
        });
        let best = query.neighborhood.select_candidates(own_slot);
        own_links
            .into_iter()
            .chain((0..best.as_slice().len()).map(move |index| best.as_slice()[index].0))
    }

    fn compute_features(&self, query: Query, links: Links) -> PairFeatures {
        let (graph, neighborhood) = (self.graph, query.neighborhood);
        let story = &graph.get_story(links.slot).group;
        let remainder = query
            .remainder
            .filter(|remainder| remainder.slot == links.slot);
        let candidate = remainder
            .and_then(|remainder| remainder.group)
            .unwrap_or(story);
        let is_subset = remainder.is_some_and(|remainder| remainder.group.is_none());
        let pair = Pair {
            query: query.group,
            candidate,
            is_subset,
        };
        let candidate_count = candidate.count - i32::from(is_subset);
        let get_similarity = |rank: usize| {
            links
                .nearest
                .as_slice()
                .get(rank)
                .map_or(0.0, |&(_, similarity)| similarity)
        };
        let total_votes: f32 = neighborhood.links.iter().map(|links| links.votes).sum();
        let median_time = query.group.times.get(query.group.times.len() / 2);
        PairFeatures {
            candidate_share: candidate_count as f32
                / (graph.get_node_count() as f32 + PRIOR_DOCUMENTS),
            nearest_similarity: get_similarity(0).sqrt(),
            median_similarity: get_similarity((candidate_count as usize / 2).min(4)).sqrt(),
            neighbor_share: links.votes / (total_votes + 1e-3),
            background_similarity: (neighborhood.background_total
                / neighborhood.document_count.max(1) as f32)
                .sqrt(),
            stream_nearest_similarity: graph.statistics.nearest_similarity.sqrt(),
            stream_background_similarity: graph.statistics.background_similarity.sqrt(),
            stream_length: compress(graph.statistics.document_count.min(4_096) as f32),
            stream_density: median_time.map_or(0.0, |&time| {
                compress(graph.count_near(time, 1).min(8_192) as f32)
            }),
            ..pair.compute_features(graph.get_mean())
        }
    }
}

fn set_rival_features(candidates: &mut [(ClusterSlot, PairFeatures)]) {
    let mut ranking = TopK::<usize, 3>::default();
    for (index, (_, features)) in candidates.iter().enumerate() {
        ranking.push(index, features.get_cosine());
    }
    for index in 0..candidates.len() {
        let mut rivals = ranking
            .as_slice()
            .iter()
            .filter(|&&(other, _)| other != index);
        let (rival, rival_cosine) = rivals
            .next()
            .map_or_else(Default::default, |&(other, cosine)| {
                (candidates[other].1, cosine)
            });
        let features = &mut candidates[index].1;
        features.rival_cosine = rival_cosine;
        features.second_rival_cosine = rivals.next().map_or(0.0, |&(_, cosine)| cosine);
        features.rival_nearest_similarity = rival.nearest_similarity;
        features.rival_margin = features.get_cosine() - rival_cosine;
    }
}

/// The first of the matches with the highest logit.
pub fn select_best(matches: impl IntoIterator<Item = StoryMatch>) -> Option<StoryMatch> {
    matches
        .into_iter()
        .reduce(|best, next| if next.logit > best.logit { next } else { best })
}
