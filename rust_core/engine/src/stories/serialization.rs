//! The stored story state. Sums and indexes follow from it, and are rebuilt.

use super::StoryStrategy;
use super::expiry::ExpirySchedule;
use super::graph::{Neighbors, Node, StoryGraph, StreamStatistics};
use super::vectors::convert_to_minute;
use crate::error::{Result, check_invariant};
use crate::schema;
use crate::scoring::StoryVector;
use crate::store::ClusterStore;
use crate::vectorization::FeatureSpace;

impl StoryStrategy {
    pub fn to_schema(&self) -> schema::StoryStrategy {
        let StreamStatistics {
            document_count,
            nearest_similarity,
            background_similarity,
        } = self.graph.statistics;
        let documents = self
            .graph
            .iter_nodes()
            .map(|(_, node)| schema::StoryDocument {
                terms: node.vector.terms.clone(),
                phrases: node.vector.phrases.clone(),
                time: node.time,
                neighbors: node.neighbors.as_slice().to_vec(),
            });
        schema::StoryStrategy {
            documents: documents.collect(),
            dense_mean: self.graph.get_mean().to_vec(),
            document_count,
            nearest_similarity,
            background_similarity,
            next_update_count: self.next_update_count,
            change_counts: self.change_counts.clone(),
            expiry: self.expiry.to_schema(),
        }
    }

    pub fn from_schema(
        stored: schema::StoryStrategy,
        store: &ClusterStore,
        space: &FeatureSpace,
    ) -> Result<Self> {
        let schema::StoryStrategy {
            document_count,
            nearest_similarity,
            background_similarity,
            ..
        } = stored;
        check_invariant(
            stored.documents.len() == store.window().distinct_documents().count(),
            "every distinct document has a story vector",
        )?;
        let mut graph = StoryGraph::new(space.settings(), stored.dense_mean);
        graph.statistics = StreamStatistics {
            document_count,
            nearest_similarity,
            background_similarity,
        };
        for (story_document, (position, document)) in stored
            .documents
            .into_iter()
            .zip(store.window().distinct_documents())
        {
            let vector = StoryVector {
                terms: story_document.terms,
                phrases: story_document.phrases,
                dense: document.features.dense.clone(),
            };
            check_invariant(
                vector.is_valid(space.vocabulary().id_bound()),
                "story vectors lie in the model's feature space",
            )?;
            let mut neighbors = Neighbors::default();
            story_document
                .neighbors
                .into_iter()
                .for_each(|(key, similarity)| neighbors.push(key, similarity));
            let time = story_document
                .time
                .map(|time| convert_to_minute(i64::from(time) * 60_000));
            let slot = document
                .cluster_slot
                .expect("a distinct document has a cluster");
            graph.insert(
                position,
                Node {
                    vector,
                    time,
                    slot,
                    neighbors,
                },
            );
        }
        check_invariant(
            stored
                .change_counts
                .keys()
                .all(|&slot| graph.get_size(slot) > 0),
            "every changed story exists",
        )?;
        Ok(Self {
            graph,
            change_counts: stored.change_counts,
            expiry: ExpirySchedule::from_schema(stored.expiry),
            next_update_count: stored.next_update_count,
            ..Self::new(space.settings())
        })
    }
}
