//! An immutable copy of the window, for computations that run without a lock on the model.

use std::sync::Arc;

use textshoal_algorithms::linear_algebra::{QUANTIZED_NORM, QuantizedVector, SparseMatrix};

use crate::config::Settings;
use crate::error::{Result, check_invariant};
use crate::ids::{ClusterId, StreamPosition, TermId};
use crate::schema;
use crate::store::ClusterStore;
use crate::time::EventClock;
use crate::vectorization::{FeatureSpace, FeatureVector};
use crate::vocabulary::{DocumentFrequencies, TermCount, TermWeighter};

#[derive(Debug, Clone)]
pub struct SampledDocument {
    pub position: StreamPosition,
    pub cluster_id: ClusterId,
    pub timestamp_ms: Option<i64>,
    pub terms: Arc<[TermCount]>,
    pub dense: QuantizedVector,
}

#[derive(Debug, Clone)]
pub struct WindowSample {
    pub settings: Arc<Settings>,
    pub frequencies: DocumentFrequencies,
    pub clock: EventClock,
    /// Distinct documents, oldest first.
    pub documents: Vec<SampledDocument>,
}

/// Unit rows of term weights, with a column for each term that occurs.
pub struct TermMatrix {
    pub matrix: SparseMatrix,
    pub ids_by_column: Vec<TermId>,
}

impl WindowSample {
    /// Copies the newest `max_count` distinct documents.
    pub fn from_newest(store: &ClusterStore, space: &FeatureSpace, max_count: usize) -> Self {
        let newest = store.window().distinct_documents().rev().take(max_count);
        let mut documents: Vec<SampledDocument> = newest
            .filter_map(|(position, document)| {
                Some(SampledDocument {
                    position,
                    cluster_id: store.get_cluster_id(document)?,
                    timestamp_ms: document.timestamp_ms,
                    terms: document.features.terms.clone(),
                    dense: document.features.dense.clone(),
                })
            })
            .collect();
        documents.reverse();
        Self {
            settings: space.settings().clone(),
            frequencies: space.vocabulary().frequencies().clone(),
            clock: store.clock().clone(),
            documents,
        }
    }

    pub fn from_window(store: &ClusterStore, space: &FeatureSpace) -> Self {
        Self::from_newest(store, space, usize::MAX)
    }

    pub fn select_documents(&self, indices: &[usize]) -> Self {
        Self {
            settings: self.settings.clone(),
            frequencies: self.frequencies.clone(),
            clock: self.clock.clone(),
            documents: indices
                .iter()
                .map(|&index| self.documents[index].clone())
                .collect(),
        }
    }

    /// The index in `documents` of the document at `position`.
    pub fn find_index(&self, position: StreamPosition) -> Option<usize> {
        self.documents
            .binary_search_by_key(&position, |document| document.position)
            .ok()
    }

    pub fn create_weighter(&self) -> TermWeighter<'_> {
        self.frequencies.create_weighter(self.settings.weighting)
    }

    pub fn dense_dimensions(&self) -> usize {
        self.documents
            .first()
            .map_or(0, |document| document.dense.len())
    }

    /// Fills `vector` with the clustered features of `document`.
    pub fn fill_vector(&self, vector: &mut FeatureVector, document: &SampledDocument) {
        vector.fill(
            self.settings.select_clustered_terms(&document.terms),
            &document.dense,
            self.create_weighter(),
        );
    }

    /// A row of clustered features for each document.
    pub fn build_feature_matrix(&self) -> SparseMatrix {
        let mut matrix = SparseMatrix::new(self.dense_dimensions() + self.frequencies.id_bound());
        let mut vector = FeatureVector::default();
        for document in &self.documents {
            self.fill_vector(&mut vector, document);
            matrix.push_row(vector.entries());
        }
        matrix
    }

    /// The matrix of the terms that satisfy `is_included`, whether or not they are clustered.
    pub fn build_term_matrix(&self, is_included: impl Fn(TermId) -> bool) -> TermMatrix {
        let weighter = self.create_weighter();
        let mut columns_by_id = vec![u32::MAX; self.frequencies.id_bound()];
        let mut ids_by_column = Vec::new();
        let (mut row_starts, mut indices, mut values) = (vec![0], Vec::new(), Vec::new());
        for document in &self.documents {
            for &term in document.terms.iter().filter(|term| is_included(term.id())) {
                let weight = weighter.compute_weight(term);
                if weight == 0.0 {
                    continue;
                }
                let column = &mut columns_by_id[term.id() as usize];
                if *column == u32::MAX {
                    *column = ids_by_column.len() as u32;
                    ids_by_column.push(term.id());
                }
                indices.push(*column);
                values.push(weight);
            }
            row_starts.push(indices.len());
        }
        let mut matrix = SparseMatrix::from_parts(row_starts, indices, values, ids_by_column.len())
            .expect("term weights are finite");
        matrix.normalize_rows();
        TermMatrix {
            matrix,
            ids_by_column,
        }
    }

    /// Calls `algorithm` with the clustered terms, and the dense rows with their length.
    pub fn run_on_parts<T>(
        &self,
        algorithm: impl FnOnce(&SparseMatrix, Option<(&[f32], usize)>) -> T,
    ) -> T {
        let terms = self.build_term_matrix(|_| self.settings.clusters_terms());
        let values = self
            .documents
            .iter()
            .flat_map(|document| document.dense.iter());
        let dense: Vec<f32> = values
            .map(|&value| f32::from(value) / QUANTIZED_NORM)
            .collect();
        let dimensions = self.dense_dimensions();
        algorithm(
            &terms.matrix,
            (dimensions > 0).then_some((&dense, dimensions)),
        )
    }

    pub fn to_schema(&self) -> schema::WindowSample {
        let documents = self
            .documents
            .iter()
            .map(|document| schema::SampledDocument {
                position: document.position,
                cluster_id: document.cluster_id,
                timestamp_ms: document.timestamp_ms,
                terms: document
                    .terms
                    .iter()
                    .copied()
                    .map(TermCount::to_schema)
                    .collect(),
                dense: document.dense.clone(),
            });
        schema::WindowSample {
            frequencies: self.frequencies.to_schema(),
            clock: self.clock.to_schema(),
            documents: documents.collect(),
        }
    }

    pub fn from_schema(stored: schema::WindowSample, space: &FeatureSpace) -> Result<Self> {
        let documents = stored
            .documents
            .into_iter()
            .map(|document| SampledDocument {
                position: document.position,
                cluster_id: document.cluster_id,
                timestamp_ms: document.timestamp_ms,
                terms: document
                    .terms
                    .into_iter()
                    .map(TermCount::from_schema)
                    .collect(),
                dense: document.dense,
            });
        let sample = Self {
            settings: space.settings().clone(),
            frequencies: DocumentFrequencies::from_schema(stored.frequencies),
            clock: EventClock::from_schema(stored.clock),
            documents: documents.collect(),
        };
        let id_bound = sample.frequencies.id_bound();
        let is_valid = |document: &SampledDocument| {
            document.dense.len() == space.dense_dimensions()
                && document
                    .terms
                    .iter()
                    .all(|term| (term.id() as usize) < id_bound)
        };
        check_invariant(
            id_bound <= space.vocabulary().id_bound() && sample.documents.iter().all(is_valid),
            "a refit's sample lies in the model's feature space",
        )?;
        Ok(sample)
    }
}
