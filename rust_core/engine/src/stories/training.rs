//! Turns the pairs that a run scores into training examples.

use parking_lot::Mutex;

use super::graph::StoryGraph;
use crate::ids::StreamPosition;
use crate::scoring::{MINUTES_PER_DAY, Minute, PairFeatures};

/// Two unlabelled documents that are this far apart are taken to report different events.
const UNRELATED_GAP_MINUTES: u32 = 14 * MINUTES_PER_DAY as u32;
const MAX_QUERY_DOCUMENTS: usize = 16;
const MAX_CANDIDATE_DOCUMENTS: usize = 32;

/// Only observes: the labels never affect a decision.
#[derive(Debug)]
pub struct PairRecorder {
    /// The story of the document at each position, or a negative number if it has no label.
    labels: Vec<i64>,
    rows: Mutex<Vec<f32>>,
}

impl PairRecorder {
    pub fn new(labels: Vec<i64>) -> Self {
        Self {
            labels,
            rows: Mutex::default(),
        }
    }

    /// A row for each pair: its features, the share of its document pairs that have one label,
    /// and its weight.
    pub fn take_rows(&self) -> Vec<f32> {
        std::mem::take(&mut self.rows.lock())
    }

    /// `query_time` stands in for the time of a query document that is not in `graph` yet.
    pub(super) fn record_pair(
        &self,
        features: &PairFeatures,
        graph: &StoryGraph,
        query: &[StreamPosition],
        query_time: Option<Minute>,
        candidate: &[StreamPosition],
    ) {
        let get_label = |position: StreamPosition| {
            self.labels
                .get(position as usize)
                .copied()
                .filter(|&label| label >= 0)
        };
        let get_time = |position| {
            graph
                .get_node(position)
                .map_or(query_time, |node| node.time)
        };
        let (mut same_count, mut known_count, mut pair_count) = (0.0, 0.0, 0.0);
        for &first in query
            .iter()
            .step_by(query.len().div_ceil(MAX_QUERY_DOCUMENTS).max(1))
        {
            for &second in candidate
                .iter()
                .step_by(candidate.len().div_ceil(MAX_CANDIDATE_DOCUMENTS).max(1))
            {
                let is_labelled = get_label(first).or(get_label(second)).is_some();
                let is_distant = || {
                    get_time(first)
                        .zip(get_time(second))
                        .is_some_and(|(a, b)| a.abs_diff(b) > UNRELATED_GAP_MINUTES)
                };
                pair_count += 1.0;
                known_count += f32::from(is_labelled || is_distant());
                same_count += f32::from(is_labelled && get_label(first) == get_label(second));
            }
        }
        if known_count > 0.0 {
            // A decision about a group affects more documents than a decision about one.
            let weight = known_count / pair_count * (query.len().min(64) as f32).sqrt();
            let mut rows = self.rows.lock();
            rows.extend(features.to_array());
            rows.extend([same_count / known_count, weight]);
        }
    }
}
