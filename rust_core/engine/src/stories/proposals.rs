//! The changes that refinement considers for one story. Nothing here changes the graph.

use super::graph::Node;
use super::matching::{Matcher, Neighborhood, Query, Remainder, StoryMatch, select_best};
use crate::ids::{ClusterSlot, StreamPosition};
use crate::scoring::{Group, MINUTES_PER_DAY};

/// The links of a large story are read from this many of its documents, evenly spaced.
const MAX_SAMPLED_DOCUMENTS: usize = 64;
const SETTLED_SIMILARITY: f32 = 0.4;
const BISECTION_PASSES: usize = 2;
const MIN_PAUSE_MINUTES: f32 = 1.5 * MINUTES_PER_DAY;

/// The smaller part of a story, and the log-odds that it reports the same event as the rest.
#[derive(Debug, Clone, PartialEq)]
pub struct Split {
    pub positions: Vec<StreamPosition>,
    pub logit: f32,
}

type Member<'a> = (StreamPosition, &'a Node);

fn sample_positions(
    positions: impl ExactSizeIterator<Item = StreamPosition>,
) -> Vec<StreamPosition> {
    let step = positions.len().div_ceil(MAX_SAMPLED_DOCUMENTS).max(1);
    positions.step_by(step).collect()
}

impl Matcher<'_> {
    fn collect_neighborhood(
        &self,
        positions: &[StreamPosition],
        is_inside: impl Fn(StreamPosition, ClusterSlot) -> bool,
    ) -> Neighborhood {
        let mut neighborhood = Neighborhood::default();
        for node in positions
            .iter()
            .filter_map(|&position| self.graph.get_node(position))
        {
            neighborhood.add(self.graph, &node.neighbors, |position, slot| {
                (!is_inside(position, slot)).then_some(slot)
            });
        }
        neighborhood
    }

    /// The scores of the stories that the story in `slot` has most links to. Unless
    /// `is_exhaustive`, a pair of single documents is left out: it was scored on arrival.
    pub fn score_merges(&self, slot: ClusterSlot, is_exhaustive: bool) -> Vec<StoryMatch> {
        let story = self.graph.get_story(slot);
        let positions = sample_positions(story.members.iter().copied());
        let neighborhood = self.collect_neighborhood(&positions, |_, other| other == slot);
        let mut group = std::borrow::Cow::Borrowed(&story.group);
        if story.group.count == 1 {
            if neighborhood
                .find_first_candidate(None)
                .is_none_or(|other| !is_exhaustive && self.graph.get_size(other) == 1)
            {
                return Vec::new();
            }
            group.to_mut().build_tables();
        }
        self.score_candidates(Query {
            group: &group,
            neighborhood: &neighborhood,
            positions: &positions,
            remainder: None,
        })
    }

    /// Whether a document has a close neighbor, and no candidate beside its own story.
    pub fn is_settled(&self, position: StreamPosition) -> bool {
        self.graph.get_node(position).is_none_or(|node| {
            node.neighbors
                .as_slice()
                .first()
                .is_some_and(|&(_, similarity)| similarity > SETTLED_SIMILARITY)
                && Neighborhood::from_neighbors(self.graph, &node.neighbors)
                    .find_first_candidate(Some(node.slot))
                    .is_none()
        })
    }

    /// A document's score with the rest of its story, and its best match among the other stories.
    pub fn score_member(
        &self,
        position: StreamPosition,
    ) -> Option<(StoryMatch, Option<StoryMatch>)> {
        let node = self.graph.get_node(position)?;
        let neighborhood = Neighborhood::from_neighbors(self.graph, &node.neighbors);
        let mut matches = self
            .score_candidates(Query {
                group: &Group::from_document(&node.vector, node.time),
                neighborhood: &neighborhood,
                positions: &[position],
                remainder: Some(Remainder {
                    slot: node.slot,
                    group: None,
                }),
            })
            .into_iter();
        Some((matches.next()?, select_best(matches)))
    }

    /// The weaker of a story's bisections by time and by content.
    pub fn find_split(&self, slot: ClusterSlot) -> Option<Split> {
        if self.graph.get_size(slot) < 4 {
            return None;
        }
        let story = self.graph.get_story(slot);
        let members: Vec<Member> = story
            .members
            .iter()
            .filter_map(|&position| Some((position, self.graph.get_node(position)?)))
            .collect();
        let bisections = [
            bisect_by_time(&story.group, &members),
            Some(self.bisect_by_content(&story.group, &members)),
        ];
        let splits = bisections
            .into_iter()
            .flatten()
            .filter_map(|sides| self.score_split(slot, &members, &sides));
        splits.min_by(|a, b| a.logit.total_cmp(&b.logit))
    }

    fn score_split(&self, slot: ClusterSlot, members: &[Member], sides: &[bool]) -> Option<Split> {
        // The larger part keeps the id. Of two equal parts, that of the first document keeps it.
        let first_side_count = sides.iter().filter(|&&side| side == sides[0]).count();
        let leaving_side = sides[0] ^ (2 * first_side_count >= sides.len());
        let [mut part, mut rest] = <[Group; 2]>::default();
        let mut positions = Vec::new();
        for (&(position, node), &side) in members.iter().zip(sides) {
            if side == leaving_side {
                part.insert(&node.vector, node.time);
                positions.push(position);
            } else {
                rest.insert(&node.vector, node.time);
            }
        }
        if positions.len() < 2 {
            return None;
        }
        let is_inside = |position, _| positions.binary_search(&position).is_ok();
        let neighborhood =
            self.collect_neighborhood(&sample_positions(positions.iter().copied()), is_inside);
        let remainder = Some(Remainder {
            slot,
            group: Some(&rest),
        });
        let logit = self.score_candidates(Query {
            group: &part,
            neighborhood: &neighborhood,
            positions: &positions,
            remainder,
        })[0]
            .logit;
        Some(Split { positions, logit })
    }

    /// Two-means on a sample, from a furthest-point-first pair of seeds: the most central
    /// document, and a fairly central one that is far from it.
    fn bisect_by_content(&self, whole: &Group, members: &[Member]) -> Vec<bool> {
        let sample: Vec<&Node> = members
            .iter()
            .step_by(members.len().div_ceil(MAX_SAMPLED_DOCUMENTS))
            .map(|member| member.1)
            .collect();
        let compute_similarity =
            |group: &Group, node: &Node| self.graph.compute_similarity(group, &node.vector);
        let find_max = |get_score: &dyn Fn(usize) -> f32| {
            let scores = (0..sample.len()).map(|index| (index, get_score(index)));
            scores
                .max_by(|a, b| a.1.total_cmp(&b.1))
                .map_or(0, |(index, _)| index)
        };
        let centralities: Vec<f32> = sample
            .iter()
            .map(|node| compute_similarity(whole, node))
            .collect();
        let first =
            Group::from_document(&sample[find_max(&|index| centralities[index])].vector, None);
        let second_index = find_max(&|index| {
            centralities[index] / 2.0 - compute_similarity(&first, sample[index])
        });
        let mut centers = [
            first,
            Group::from_document(&sample[second_index].vector, None),
        ];
        let get_side = |centers: &[Group; 2], node: &Node| {
            compute_similarity(&centers[1], node) > compute_similarity(&centers[0], node)
        };
        for _ in 1..BISECTION_PASSES {
            let mut next_centers = <[Group; 2]>::default();
            for node in &sample {
                next_centers[usize::from(get_side(&centers, node))].add_vector(&node.vector, 1);
            }
            centers = next_centers;
        }
        members
            .iter()
            .map(|(_, node)| get_side(&centers, node))
            .collect()
    }
}

/// Cuts at the longest pause that has at least two documents on each side, if it is long enough.
fn bisect_by_time(whole: &Group, members: &[Member]) -> Option<Vec<bool>> {
    let times = whole.times.get(1..whole.times.len().checked_sub(1)?)?;
    let &[cut, next] = times
        .array_windows()
        .max_by_key(|[first, second]| first.abs_diff(*second))?;
    (cut.abs_diff(next) as f32 >= MIN_PAUSE_MINUTES).then(|| {
        members
            .iter()
            .map(|(_, node)| node.time > Some(cut))
            .collect()
    })
}
