//! The vector sum and the documents that represent a cluster.

use super::Describer;
use crate::ids::{ClusterSlot, StreamPosition, TermId};
use crate::store::StoredDocument;
use crate::vectorization::{FeatureSum, FeatureVector};

/// A larger cluster is described by this many of its documents, evenly spaced.
const MAX_SAMPLED_DOCUMENTS: usize = 200;
const MAX_TOP_TERMS: usize = 40;

pub struct RankedDocument<'a> {
    pub position: StreamPosition,
    pub document: &'a StoredDocument,
    /// The dot product with the cluster's sum, up to a constant factor.
    pub centrality: f32,
}

pub struct ClusterSample<'a> {
    /// Estimates the sum over all distinct documents, with both their terms and their dense parts.
    pub sum: FeatureSum,
    /// The largest terms of `sum`, in descending order.
    pub top_terms: Vec<(TermId, f32)>,
    /// Most central first.
    pub documents: Vec<RankedDocument<'a>>,
}

impl<'a> Describer<'a> {
    pub fn sample_cluster(self, slot: ClusterSlot) -> ClusterSample<'a> {
        let positions: Vec<StreamPosition> = self.store.distinct_positions(slot).collect();
        let stride = positions.len().div_ceil(MAX_SAMPLED_DOCUMENTS).max(1);
        let sampled = positions.iter().rev().step_by(stride).rev();
        self.sample_documents(
            sampled.map(|&position| (position, &self.store.window()[position])),
            positions.len(),
        )
    }

    /// `documents`, oldest first, stand for `total_count` distinct documents.
    pub fn sample_documents(
        self,
        documents: impl ExactSizeIterator<Item = (StreamPosition, &'a StoredDocument)>,
        total_count: usize,
    ) -> ClusterSample<'a> {
        let weighter = self.space.create_weighter();
        let scale = total_count as f32 / documents.len() as f32;
        let mut sum = FeatureSum::new(self.space.dense_dimensions());
        let mut vectors = vec![FeatureVector::default(); documents.len()];
        let mut ranked = Vec::with_capacity(documents.len());
        for (vector, (position, document)) in vectors.iter_mut().zip(documents) {
            vector.fill(&document.features.terms, &document.features.dense, weighter);
            sum.add_vector(vector, scale);
            ranked.push(RankedDocument {
                position,
                document,
                centrality: 1.0,
            });
        }
        if ranked.len() > 2 {
            // Under cosine similarity, the document closest to the sum is the medoid.
            for (document, vector) in ranked.iter_mut().zip(&vectors) {
                document.centrality = sum.dot(vector);
            }
            ranked.sort_by(|left, right| right.centrality.total_cmp(&left.centrality));
        }
        ClusterSample {
            top_terms: sum.select_top_terms(MAX_TOP_TERMS),
            sum,
            documents: ranked,
        }
    }
}
