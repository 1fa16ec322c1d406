//! Builds story vectors from terms, and rebuilds them while the term weights are still settling.

use textshoal_algorithms::linear_algebra::QuantizedVector;

use super::StoryStrategy;
use super::graph::StoryGraph;
use crate::ids::{TermId, TermKey};
use crate::scoring::{Minute, StoryVector, WeightedTerm};
use crate::strategy::{IncomingDocument, StrategyContext};
use crate::text::Capitalization;
use crate::vectorization::FeatureSpace;
use crate::vocabulary::{TermCount, TermWeighter, UNKNOWN_TERM};

pub const FIRST_UPDATE_COUNT: u64 = 8;
/// Up to this many documents, vectors are rebuilt whenever the stream has doubled. After that a
/// document keeps the weights of its time.
const MAX_REWEIGHTED_DOCUMENTS: u64 = 4_096;

pub fn convert_to_minute(timestamp_ms: i64) -> Minute {
    // The margin leaves room for arithmetic on times.
    timestamp_ms.div_euclid(60_000).clamp(-(1 << 30), 1 << 30) as Minute
}

fn build_vector(
    terms: impl Iterator<Item = (TermCount, TermKey, Capitalization)>,
    numbers: impl Iterator<Item = u32>,
    dense: QuantizedVector,
    weighter: TermWeighter,
    space: &FeatureSpace,
) -> StoryVector {
    let terms =
        terms.zip(1..).map(
            |((term, key, capitalization), offset): (_, TermId)| WeightedTerm {
                // In a prediction, each new term needs an id that no other term has.
                id: if term.id() == UNKNOWN_TERM {
                    UNKNOWN_TERM + offset
                } else {
                    term.id()
                },
                key,
                weight: weighter.compute_weight(term),
                idf: weighter.compute_idf(term.id()),
                name_probability: space
                    .vocabulary()
                    .estimate_name_probability(term.id(), capitalization),
            },
        );
    StoryVector::new(&terms.collect::<Vec<_>>(), numbers, dense)
}

pub fn build_incoming_vector(document: &IncomingDocument, space: &FeatureSpace) -> StoryVector {
    let terms = document
        .terms
        .iter()
        .zip(&document.analysis.tokens)
        .map(|(&term, token)| (term, token.key, token.capitalization()));
    let numbers = document
        .analysis
        .numbers
        .iter()
        .filter(|_| !document.terms.is_empty())
        .map(|&key| key as u32);
    build_vector(
        terms,
        numbers,
        document.dense.clone(),
        space.create_weighter().for_new_document(),
        space,
    )
}

impl StoryStrategy {
    pub(super) fn update_vectors_if_due(&mut self, context: &mut StrategyContext) {
        let count = self.graph.statistics.document_count;
        if count >= self.next_update_count {
            self.next_update_count = count
                + count
                    .min(MAX_REWEIGHTED_DOCUMENTS.max(context.space.settings().window as u64 / 2));
            if count <= MAX_REWEIGHTED_DOCUMENTS {
                self.rebuild_graph(context);
            } else {
                self.graph.update_mean();
            }
        }
    }

    pub(super) fn rebuild_graph_if_small(&mut self, context: &mut StrategyContext) {
        if self.graph.statistics.document_count <= 2 * MAX_REWEIGHTED_DOCUMENTS {
            self.rebuild_graph(context);
        }
    }

    /// Weights the stored documents by the current frequencies, and finds their neighbors again.
    pub(super) fn rebuild_graph(&mut self, context: &mut StrategyContext) {
        let StrategyContext {
            store,
            space,
            scratch,
        } = context;
        let documents = store
            .window()
            .distinct_documents()
            .filter_map(|(position, document)| {
                let terms = space
                    .settings()
                    .select_clustered_terms(&document.features.terms);
                let terms = terms.iter().map(|&term| {
                    (
                        term,
                        space.vocabulary().get_key(term.id()),
                        Capitalization::Unknown,
                    )
                });
                // Numbers are not terms, so only the previous vector has them.
                let numbers = self
                    .graph
                    .get_node(position)
                    .into_iter()
                    .flat_map(|node| node.vector.iter_numbers());
                let vector = build_vector(
                    terms,
                    numbers,
                    document.features.dense.clone(),
                    space.create_weighter(),
                    space,
                );
                Some((
                    position,
                    vector,
                    document.timestamp_ms.map(convert_to_minute),
                    document.cluster_slot?,
                ))
            });
        let mut graph = StoryGraph::from_documents(space.settings(), documents.collect(), scratch);
        graph.statistics.document_count = graph
            .statistics
            .document_count
            .max(self.graph.statistics.document_count);
        // A large rebuild is a migration or a refit, after which stories must stay as they are.
        if self.graph.statistics.document_count > 0
            && graph.statistics.document_count <= MAX_REWEIGHTED_DOCUMENTS
        {
            let live_stories = graph
                .iter_stories()
                .filter(|(slot, _)| store.is_live(*slot));
            self.change_counts
                .extend(live_stories.map(|(slot, story)| (slot, story.group.count as u32)));
        }
        self.next_update_count = self
            .next_update_count
            .max(graph.statistics.document_count + 1);
        self.graph = graph;
    }
}
