//! The choice of a story for an arriving document.

use super::StoryStrategy;
use super::editor::StoreEditor;
use super::graph::{Neighbors, Node};
use super::matching::StoryMatch;
use super::refinement::StoryMerger;
use super::vectors::{build_incoming_vector, convert_to_minute};
use crate::ids::{ClusterSlot, StreamPosition};
use crate::scoring::{MINUTES_PER_DAY, Minute, StoryVector, convert_to_probability};
use crate::store::ClusterStore;
use crate::strategy::{AssignmentDecision, ClusterMatch, IncomingDocument, SearchScratch};
use crate::vectorization::FeatureSpace;

/// A time is suspect if it is far from the clock, with at most this many documents around it.
const MAX_MISDATED_DOCUMENTS: usize = 4;
const MISDATED_DAYS: i32 = 60;
/// A copy that is published later than this is not a duplicate. Otherwise an item that a feed
/// repeats every day would be one story without end.
const MAX_DUPLICATE_GAP_MINUTES: u32 = 10 * MINUTES_PER_DAY as u32;

/// Where a document belongs, before anything is changed.
pub struct Placement {
    vector: StoryVector,
    timestamp_ms: Option<i64>,
    neighbors: Neighbors,
    story: Option<StoryMatch>,
}

impl Placement {
    fn get_match(&self) -> Option<ClusterMatch> {
        self.story.map(|StoryMatch { slot, logit }| ClusterMatch {
            slot,
            score: convert_to_probability(logit),
        })
    }
}

/// A story of `size` documents counts about twice the root of its size in the document
/// frequencies. Otherwise a large story would make its own terms look common, and fall apart.
fn should_count_frequencies(size: u64) -> bool {
    size < 4 || (4 * size + 4).isqrt() > (4 * size).isqrt()
}

impl StoryStrategy {
    /// None if the document's vector is zero.
    pub(super) fn place_document(
        &self,
        document: IncomingDocument,
        store: &ClusterStore,
        space: &FeatureSpace,
        scratch: &mut SearchScratch,
    ) -> Option<Placement> {
        let vector =
            Some(build_incoming_vector(&document, space)).filter(|vector| !vector.is_empty())?;
        let now_ms = store.clock().now_ms();
        let placement = self.place_vector(store.position(), vector, document.timestamp_ms, scratch);
        // A later time may begin a new period of the stream, which only refinement can tell.
        if placement.story.is_none()
            && document.timestamp_ms < now_ms
            && self.is_misdated(document.timestamp_ms, store)
        {
            let retimed =
                self.place_vector(store.position(), placement.vector.clone(), now_ms, scratch);
            if retimed.story.is_some() {
                return Some(retimed);
            }
        }
        Some(placement)
    }

    /// A query without a time may be about any period, not only the present.
    pub(super) fn predict_story(
        &self,
        document: IncomingDocument,
        store: &ClusterStore,
        space: &FeatureSpace,
        scratch: &mut SearchScratch,
    ) -> Option<ClusterMatch> {
        let has_assumed_time = !document.is_dated && document.timestamp_ms.is_some();
        let placement = self.place_document(document, store, space, scratch)?;
        if placement.story.is_none() && has_assumed_time {
            return self
                .place_vector(store.position(), placement.vector, None, scratch)
                .get_match();
        }
        placement.get_match()
    }

    fn place_vector(
        &self,
        position: StreamPosition,
        vector: StoryVector,
        timestamp_ms: Option<i64>,
        scratch: &mut SearchScratch,
    ) -> Placement {
        let (neighbors, story) = self.get_matcher().match_document(
            position,
            &vector,
            timestamp_ms.map(convert_to_minute),
            scratch,
        );
        Placement {
            vector,
            timestamp_ms,
            neighbors,
            story: story.filter(|story| story.logit >= self.thresholds.join),
        }
    }

    /// Adds the document to the graph, at the position at which the caller then stores it.
    pub(super) fn apply_placement(
        &mut self,
        placement: Placement,
        store: &mut ClusterStore,
    ) -> AssignmentDecision {
        let cluster = placement.get_match().unwrap_or_else(|| ClusterMatch {
            slot: store.create_cluster(),
            score: 1.0,
        });
        let Placement {
            vector,
            timestamp_ms,
            neighbors,
            ..
        } = placement;
        let dense = vector.dense.clone();
        self.graph.append(
            store.position(),
            Node {
                vector,
                time: timestamp_ms.map(convert_to_minute),
                slot: cluster.slot,
                neighbors,
            },
        );
        self.record_change(cluster.slot);

        AssignmentDecision {
            cluster,
            dense,
            timestamp_ms,
            should_count_frequencies: should_count_frequencies(store[cluster.slot].distinct_count),
        }
    }

    fn is_misdated(&self, timestamp_ms: Option<i64>, store: &ClusterStore) -> bool {
        timestamp_ms
            .zip(store.clock().now_ms())
            .is_some_and(|(timestamp_ms, now_ms)| {
                let time = convert_to_minute(timestamp_ms);
                is_distant(time, convert_to_minute(now_ms))
                    && self.graph.count_near(time, MISDATED_DAYS / 2) as usize
                        <= MAX_MISDATED_DOCUMENTS
            })
    }

    pub(super) fn is_concurrent_duplicate(
        &self,
        canonical_position: StreamPosition,
        published_ms: Option<i64>,
        store: &ClusterStore,
    ) -> bool {
        let canonical_time = self
            .graph
            .get_node(canonical_position)
            .and_then(|node| node.time);
        let gap = canonical_time
            .zip(published_ms)
            .map_or(0, |(time, published_ms)| {
                time.abs_diff(convert_to_minute(published_ms))
            });
        gap <= MAX_DUPLICATE_GAP_MINUTES.min(self.graph.get_max_gap_minutes())
            || (published_ms < store.clock().now_ms() && self.is_misdated(published_ms, store))
    }

    /// If a small story is dated far ahead of a stream that has carried on at its earlier time,
    /// merges it into the story that it would have joined at that time.
    pub(super) fn rejoin_misdated_documents(
        &mut self,
        slot: ClusterSlot,
        store: &mut ClusterStore,
        scratch: &mut SearchScratch,
    ) {
        let Some(now_ms) = store
            .clock()
            .now_ms()
            .filter(|_| (1..=MAX_MISDATED_DOCUMENTS).contains(&self.graph.get_size(slot)))
        else {
            return;
        };
        let first_ms = store[slot].time_range.map(|range| range.first_ms);
        if first_ms <= Some(now_ms) || !self.is_misdated(first_ms, store) {
            return;
        }
        let positions = Vec::from_iter(self.graph.get_story(slot).members.iter().copied());
        let is_current = |node: &Node| {
            node.time
                .is_some_and(|time| !is_distant(time, convert_to_minute(now_ms)))
        };
        let last_position = positions[positions.len() - 1];
        let Some(next_position) = (last_position + 1..store.position())
            .take(16)
            .find(|&position| self.graph.get_node(position).is_some_and(is_current))
        else {
            return;
        };
        let timestamp_ms = store.window()[next_position].timestamp_ms;
        let Some(vector) = self
            .graph
            .get_node(positions[0])
            .map(|node| node.vector.clone())
        else {
            return;
        };
        let Some(story) = self
            .place_vector(positions[0], vector, timestamp_ms, scratch)
            .story
            .filter(|story| story.slot != slot)
        else {
            return;
        };
        let mut editor = StoreEditor {
            strategy: self,
            store,
            can_merge_shared: false,
        };
        if editor.can_merge(slot, story.slot) {
            for position in positions {
                editor.strategy.graph.replace_time(
                    position,
                    timestamp_ms.map(convert_to_minute),
                    scratch,
                );
                editor.store.replace_timestamp(position, timestamp_ms);
            }
            editor.store.recompute_time_range(slot);
            editor.merge_stories(slot, story.slot);
        }
    }
}

fn is_distant(first: Minute, second: Minute) -> bool {
    first.abs_diff(second) as f32 > MISDATED_DAYS as f32 * MINUTES_PER_DAY
}
