//! The distinct documents of the window, each linked to its nearest neighbors, and the stories
//! that they form. Refinement takes its candidates from the links, so it searches no index.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use textshoal_algorithms::linear_algebra::{QUANTIZED_NORM, centered_cosine};

use super::index::{DocumentIndex, DocumentKey, SortKey};
use super::top_k::TopK;
use crate::config::Settings;
use crate::ids::{ClusterSlot, StreamPosition};
use crate::scoring::{
    Entry, Group, MINUTES_PER_DAY, Minute, StoryVector, TERM, blend_similarities, compute_dot,
};
use crate::strategy::SearchScratch;

pub const NEIGHBOR_COUNT: usize = 10;
/// The matches of each index whose exact similarity is computed.
const TERM_SHORTLIST_SIZE: usize = 12;
const DENSE_SHORTLIST_SIZE: usize = 16;
/// Documents that are assumed to be zero, so that the mean of a young stream stays small.
const PRIOR_MEAN_DOCUMENTS: f64 = 10.0;
/// Running means follow about this many documents.
const RUNNING_MEAN_DOCUMENTS: f32 = 2_000.0;

/// Neighbors with their time-decayed similarities. Some may since have left the window.
pub type Neighbors = TopK<DocumentKey, NEIGHBOR_COUNT>;

#[derive(Debug, Clone)]
pub struct Node {
    pub vector: StoryVector,
    pub time: Option<Minute>,
    pub slot: ClusterSlot,
    pub neighbors: Neighbors,
}

#[derive(Debug, Clone, Default)]
pub struct Story {
    pub group: Group,
    pub members: BTreeSet<StreamPosition>,
}

/// Running means over arriving documents, which tell the scorer the scale of this stream.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct StreamStatistics {
    pub document_count: u64,
    pub nearest_similarity: f32,
    pub background_similarity: f32,
}

impl StreamStatistics {
    fn observe(&mut self, neighbors: &Neighbors) {
        self.document_count += 1;
        let rate = (self.document_count as f32)
            .min(RUNNING_MEAN_DOCUMENTS)
            .recip();
        let nearest = neighbors
            .as_slice()
            .first()
            .map_or(0.0, |&(_, similarity)| similarity);
        self.nearest_similarity += rate * (nearest - self.nearest_similarity);
        self.background_similarity +=
            rate * (neighbors.get_threshold() - self.background_similarity);
    }
}

#[derive(Debug, Clone, Default)]
pub struct StoryGraph {
    /// The position of the first of `nodes`.
    start: StreamPosition,
    nodes: VecDeque<Option<Node>>,
    stories: Vec<Story>,
    index: DocumentIndex,
    node_count: usize,
    day_counts: BTreeMap<i32, u32>,
    search_depth: usize,
    /// Documents further apart than this are never neighbors.
    max_gap_minutes: u32,
    /// The stream's mean dense vector, as of the last rebuild.
    mean: Vec<i32>,
    pub statistics: StreamStatistics,
}

fn make_sort_key(position: StreamPosition, time: Option<Minute>) -> SortKey {
    SortKey {
        time: time.unwrap_or(Minute::MIN),
        document: position as DocumentKey,
    }
}

fn get_day(time: Minute) -> i32 {
    time.div_euclid(MINUTES_PER_DAY as i32)
}

impl StoryGraph {
    pub fn new(settings: &Settings, mean: Vec<i32>) -> Self {
        Self {
            search_depth: settings.search_depth,
            max_gap_minutes: (settings.expire_days * f64::from(MINUTES_PER_DAY)) as u32,
            mean,
            ..Self::default()
        }
    }

    /// `documents` are in order of position, each with its time and its story.
    pub fn from_documents(
        settings: &Settings,
        documents: Vec<(StreamPosition, StoryVector, Option<Minute>, ClusterSlot)>,
        scratch: &mut SearchScratch,
    ) -> Self {
        let mut graph = Self::new(
            settings,
            Self::compute_mean(documents.iter().map(|(_, vector, _, slot)| (*slot, vector))),
        );
        for (position, vector, time, slot) in documents {
            let neighbors = graph.find_neighbors(
                position,
                &vector,
                &Group::from_document(&vector, time),
                scratch,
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
        }
        graph
    }

    /// A story counts for the root of its size, so that a large one is not the mean itself.
    pub fn compute_mean<'a>(
        documents: impl Iterator<Item = (ClusterSlot, &'a StoryVector)> + Clone,
    ) -> Vec<i32> {
        let documents = documents.filter(|(_, vector)| !vector.dense.is_empty());
        let mut sizes = BTreeMap::<ClusterSlot, f64>::new();
        documents
            .clone()
            .for_each(|(slot, _)| *sizes.entry(slot).or_default() += 1.0);
        let (mut sums, mut total_weight) = (Vec::<f64>::new(), PRIOR_MEAN_DOCUMENTS);
        for (slot, vector) in documents {
            let weight = sizes[&slot].sqrt().recip();
            total_weight += weight;
            sums.resize(sums.len().max(vector.dense.len()), 0.0);
            sums.iter_mut()
                .zip(vector.dense.iter())
                .for_each(|(sum, &value)| *sum += weight * f64::from(value));
        }
        sums.into_iter()
            .map(|sum| (sum / total_weight) as i32)
            .collect()
    }

    pub fn update_mean(&mut self) {
        self.mean = Self::compute_mean(
            self.nodes
                .iter()
                .flatten()
                .map(|node| (node.slot, &node.vector)),
        );
        let nodes = (self.start..)
            .zip(&self.nodes)
            .filter_map(|(position, node)| Some((position, node.as_ref()?)));
        let documents = nodes
            .filter(|(_, node)| !node.vector.dense.is_empty())
            .map(|(position, node)| (make_sort_key(position, node.time), &*node.vector.dense));
        self.index.replace_signatures(documents, &self.mean);
    }

    pub fn get_node_count(&self) -> usize {
        self.node_count
    }

    pub fn get_max_gap_minutes(&self) -> u32 {
        self.max_gap_minutes
    }

    pub fn get_mean(&self) -> &[i32] {
        &self.mean
    }

    pub fn get_node(&self, position: StreamPosition) -> Option<&Node> {
        self.nodes
            .get(position.checked_sub(self.start)? as usize)?
            .as_ref()
    }

    fn get_node_mut(&mut self, position: StreamPosition) -> Option<&mut Node> {
        self.nodes
            .get_mut(position.checked_sub(self.start)? as usize)?
            .as_mut()
    }

    /// The position of a key, which is beyond every node if its document has left the window.
    #[inline]
    pub fn resolve_key(&self, key: DocumentKey) -> StreamPosition {
        self.start + StreamPosition::from(key.wrapping_sub(self.start as DocumentKey))
    }

    pub fn iter_nodes(&self) -> impl Iterator<Item = (StreamPosition, &Node)> {
        (self.start..)
            .zip(&self.nodes)
            .filter_map(|(position, node)| Some((position, node.as_ref()?)))
    }

    pub fn get_story(&self, slot: ClusterSlot) -> &Story {
        &self.stories[slot as usize]
    }

    pub fn iter_stories(&self) -> impl Iterator<Item = (ClusterSlot, &Story)> {
        (0..)
            .zip(&self.stories)
            .filter(|(_, story)| story.group.count > 0)
    }

    pub fn get_size(&self, slot: ClusterSlot) -> usize {
        self.stories
            .get(slot as usize)
            .map_or(0, |story| story.group.count as usize)
    }

    fn get_story_mut(&mut self, slot: ClusterSlot) -> &mut Story {
        if self.stories.len() <= slot as usize {
            self.stories.resize_with(slot as usize + 1, Story::default);
        }
        &mut self.stories[slot as usize]
    }

    /// The number of documents within `days` calendar days of `time`.
    pub fn count_near(&self, time: Minute, days: i32) -> u32 {
        let day = get_day(time);
        self.day_counts
            .range(day - days..=day + days)
            .map(|(_, count)| count)
            .sum()
    }

    /// Adds an arriving document, whose neighbors have just been found.
    pub fn append(&mut self, position: StreamPosition, node: Node) {
        self.statistics.observe(&node.neighbors);
        self.insert(position, node);
        self.link_neighbors(position);
    }

    /// Adds a document at a free position, without linking its neighbors back to it.
    pub fn insert(&mut self, position: StreamPosition, node: Node) {
        self.index
            .insert(make_sort_key(position, node.time), &node.vector, &self.mean);
        if let Some(time) = node.time {
            *self.day_counts.entry(get_day(time)).or_default() += 1;
        }
        let story = self.get_story_mut(node.slot);
        story.group.insert(&node.vector, node.time);
        story.members.insert(position);
        if self.nodes.is_empty() {
            self.start = position;
        }
        while position < self.start {
            self.nodes.push_front(None);
            self.start -= 1;
        }
        let offset = (position - self.start) as usize;
        self.nodes
            .resize_with(self.nodes.len().max(offset + 1), || None);
        self.nodes[offset] = Some(node);
        self.node_count += 1;
    }

    /// Offers the document at `position` to each of its neighbors as a neighbor.
    pub fn link_neighbors(&mut self, position: StreamPosition) {
        let Some(neighbors) = self.get_node(position).map(|node| node.neighbors) else {
            return;
        };
        for &(key, similarity) in neighbors.as_slice() {
            if let Some(neighbor) = self
                .get_node_mut(self.resolve_key(key))
                .filter(|_| key != position as DocumentKey)
            {
                neighbor.neighbors.push(position as DocumentKey, similarity);
            }
        }
    }

    pub fn remove(&mut self, position: StreamPosition) -> Option<Node> {
        let node = self
            .nodes
            .get_mut(position.checked_sub(self.start)? as usize)?
            .take()?;
        self.index
            .remove(make_sort_key(position, node.time), &node.vector);
        if let Some(day) = node.time.map(get_day)
            && let Some(count) = self.day_counts.get_mut(&day)
        {
            *count -= 1;
            if *count == 0 {
                self.day_counts.remove(&day);
            }
        }
        let story = self.get_story_mut(node.slot);
        story.group.remove(&node.vector, node.time);
        story.members.remove(&position);
        self.node_count -= 1;
        while self.nodes.pop_front_if(|node| node.is_none()).is_some() {
            self.start += 1;
        }
        Some(node)
    }

    /// Takes the terms whose flag is set out of every vector. `is_evicted` is indexed by term id.
    pub fn remove_terms(&mut self, is_evicted: &[bool]) {
        let is_retained = |&(id, _): &Entry<4>| !is_evicted[id as usize];
        let affected = self
            .iter_nodes()
            .filter(|(_, node)| !node.vector.terms.iter().all(is_retained));
        for position in affected.map(|(position, _)| position).collect::<Vec<_>>() {
            if let Some(mut node) = self.remove(position) {
                node.vector.terms = node
                    .vector
                    .terms
                    .iter()
                    .copied()
                    .filter(is_retained)
                    .collect();
                self.insert(position, node);
            }
        }
    }

    /// Moves a document in time, and finds its neighbors there.
    pub fn replace_time(
        &mut self,
        position: StreamPosition,
        time: Option<Minute>,
        scratch: &mut SearchScratch,
    ) {
        if let Some(Node { vector, slot, .. }) = self.remove(position) {
            let neighbors = self.find_neighbors(
                position,
                &vector,
                &Group::from_document(&vector, time),
                scratch,
            );
            self.insert(
                position,
                Node {
                    vector,
                    time,
                    slot,
                    neighbors,
                },
            );
            self.link_neighbors(position);
        }
    }

    /// Returns the document's previous slot.
    pub fn move_document(
        &mut self,
        position: StreamPosition,
        target_slot: ClusterSlot,
    ) -> Option<ClusterSlot> {
        let node = self.get_node_mut(position)?;
        let (vector, time) = (node.vector.clone(), node.time);
        let source_slot = std::mem::replace(&mut node.slot, target_slot);
        let source = self.get_story_mut(source_slot);
        source.group.remove(&vector, time);
        source.members.remove(&position);
        let target = self.get_story_mut(target_slot);
        target.group.insert(&vector, time);
        target.members.insert(position);
        Some(source_slot)
    }

    /// The factor on the similarity of two documents: 1 at the same time, and 0 beyond the maximum gap.
    #[inline]
    fn compute_time_decay(&self, first: SortKey, second: SortKey) -> f32 {
        if first.time == Minute::MIN || second.time == Minute::MIN {
            return 1.0;
        }
        let gap = first.time.abs_diff(second.time);
        let scaled_gap = gap as f32 / (4.0 * MINUTES_PER_DAY);
        if gap > self.max_gap_minutes {
            0.0
        } else {
            0.4 + 0.6 / (1.0 + scaled_gap * scaled_gap)
        }
    }

    /// The nearest documents to one that is not in the graph. `group` holds that document alone.
    pub fn find_neighbors(
        &self,
        position: StreamPosition,
        vector: &StoryVector,
        group: &Group,
        scratch: &mut SearchScratch,
    ) -> Neighbors {
        let key = make_sort_key(position, group.times.first().copied());
        let mut by_terms = TopK::<DocumentKey, TERM_SHORTLIST_SIZE>::default();
        let mut by_dense = TopK::<DocumentKey, DENSE_SHORTLIST_SIZE>::default();
        self.index.search_terms(
            key,
            vector,
            self.search_depth,
            self.nodes.len(),
            scratch,
            |other, cosine| {
                if cosine > by_terms.get_threshold() {
                    by_terms.push(other.document, cosine * self.compute_time_decay(key, other));
                }
            },
        );
        if !vector.dense.is_empty() {
            self.index.search_dense(
                key,
                &vector.dense,
                &self.mean,
                self.search_depth,
                |other, agreement| {
                    if agreement > by_dense.get_threshold() {
                        by_dense.push(
                            other.document,
                            agreement * self.compute_time_decay(key, other),
                        );
                    }
                },
            );
        }
        let is_new = |(document, _): &&(DocumentKey, f32)| {
            by_terms
                .as_slice()
                .iter()
                .all(|(other, _)| other != document)
        };
        let shortlist = by_terms
            .as_slice()
            .iter()
            .chain(by_dense.as_slice().iter().filter(is_new));
        let nodes = shortlist.filter_map(|&(document, _)| {
            Some((document, self.get_node(self.resolve_key(document))?))
        });
        let first_terms = nodes
            .clone()
            .filter_map(|(_, node)| node.vector.terms.first());
        std::hint::black_box(first_terms.fold(0, |bits, (term, _)| bits ^ term));
        let mut neighbors = Neighbors::default();
        for (document, node) in nodes {
            let decay = self.compute_time_decay(key, make_sort_key(document.into(), node.time));
            neighbors.push(
                document,
                self.compute_similarity(group, &node.vector) * decay,
            );
        }
        neighbors
    }

    /// The cosine of the sum of `group` and a document.
    pub fn compute_similarity(&self, group: &Group, vector: &StoryVector) -> f32 {
        let products = vector.terms.iter().filter_map(|(term, weights)| {
            Some(i64::from(group.terms.get(*term)?[TERM]) * i64::from(weights[TERM]))
        });
        let length = (group.terms.squares[TERM] as f32).sqrt().max(1.0);
        let term_cosine = products.sum::<i64>() as f32 / (length * QUANTIZED_NORM);
        if vector.dense.is_empty() {
            return term_cosine;
        }
        let (sum, dense, mean, count) = (
            &group.dense[..],
            &vector.dense[..],
            &self.mean[..],
            f64::from(group.count),
        );
        let dense_cosine = centered_cosine(
            compute_dot(sum, dense) / count,
            [
                compute_dot(sum, sum) / (count * count),
                compute_dot(sum, mean) / count,
            ],
            [compute_dot(dense, dense), compute_dot(dense, mean)],
            compute_dot(mean, mean),
        );
        blend_similarities(
            term_cosine,
            dense_cosine,
            group.term_count > 0 || !vector.terms.is_empty(),
            true,
        )
    }
}
