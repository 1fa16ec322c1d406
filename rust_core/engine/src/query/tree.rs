//! A hierarchy of themes over the clusters, by average linkage of their centroids.

use std::cmp::Reverse;

use serde::Serialize;
use textshoal_algorithms::CancellationToken;
use textshoal_algorithms::distance::Distance;
use textshoal_algorithms::hierarchical::{Linkage, agglomerate};
use textshoal_algorithms::linear_algebra::SparseMatrix;

use super::ModelReader;
use crate::description::select_group_label;
use crate::error::Result;
use crate::ids::ClusterId;
use crate::vectorization::FeatureSum;
use crate::vocabulary::Vocabulary;

const MAX_CLUSTERS: usize = 2_000;
const MAX_CENTROID_TERMS: usize = 100;
/// The similarities that separate the levels. Merges within one level form one theme.
const LEXICAL_LEVEL_THRESHOLDS: [f64; 3] = [0.015, 0.05, 0.15];
const DENSE_LEVEL_THRESHOLDS: [f64; 3] = [0.08, 0.2, 0.4];

#[derive(Debug, Serialize)]
pub struct Theme {
    size: u64,
    terms: Vec<String>,
    /// Set for a leaf.
    cluster: Option<ClusterId>,
    children: Vec<Theme>,
    #[serde(skip)]
    sum: FeatureSum,
    /// None for a leaf.
    #[serde(skip)]
    level: Option<usize>,
}

impl ModelReader<'_> {
    /// The tree over the `limit` largest clusters.
    pub fn build_tree(
        self,
        limit: usize,
        includes_expired: bool,
        cancellation: &CancellationToken,
    ) -> Result<Theme> {
        let (vocabulary, dimensions) = (
            self.state.space().vocabulary(),
            self.state.space().dense_dimensions(),
        );
        let mut clusters: Vec<_> = self
            .state
            .store()
            .clusters()
            .filter(|(_, cluster)| includes_expired || !cluster.is_expired)
            .collect();
        clusters.sort_by_key(|(_, cluster)| (Reverse(cluster.size), cluster.id));
        clusters.truncate(limit.min(MAX_CLUSTERS));
        let mut centroids = SparseMatrix::new(dimensions + vocabulary.id_bound());
        let mut nodes: Vec<Option<Theme>> = Vec::new();
        for (slot, cluster) in clusters {
            let description = self.create_describer().sample_cluster(slot);
            let centroid = description.sum.to_truncated_vector(MAX_CENTROID_TERMS);
            centroids.push_row(centroid.entries());
            // Weighting by the fourth root of the size lets small clusters affect a theme's label.
            let norm = centroid
                .values
                .iter()
                .map(|value| value * value)
                .sum::<f32>()
                .sqrt();
            let mut sum = FeatureSum::new(dimensions);
            sum.add_vector(
                &centroid,
                (cluster.distinct_count as f32 + 1.0).sqrt().sqrt() / norm.max(1e-9),
            );
            let terms = self.create_describer().select_terms(&description);
            nodes.push(Some(Theme {
                size: cluster.size,
                terms,
                cluster: Some(cluster.id),
                children: Vec::new(),
                sum,
                level: None,
            }));
        }
        if nodes.len() > 1 {
            let thresholds = if dimensions > 0 {
                DENSE_LEVEL_THRESHOLDS
            } else {
                LEXICAL_LEVEL_THRESHOLDS
            };
            for merge in agglomerate(
                &*Distance::Cosine.build_space(&centroids)?,
                Linkage::Average,
                cancellation,
            )? {
                let level =
                    thresholds.partition_point(|&threshold| threshold <= 1.0 - merge.height);
                let parts = [merge.left, merge.right].map(|index| nodes[index].take());
                nodes.push(Some(Theme::from_parts(parts, level, dimensions)));
            }
        }
        let mut root = match nodes.pop().flatten() {
            Some(theme) if theme.cluster.is_none() => theme,
            leaf => Theme::from_parts([leaf, None], 0, dimensions),
        };
        root.assign_labels(vocabulary);
        Ok(root)
    }
}

impl Theme {
    /// A part of the same level is flattened into its children.
    fn from_parts(parts: [Option<Self>; 2], level: usize, dense_dimensions: usize) -> Self {
        let children: Vec<Self> = parts
            .into_iter()
            .flatten()
            .flat_map(|part| {
                if part.level == Some(level) {
                    part.children
                } else {
                    vec![part]
                }
            })
            .collect();
        Self {
            size: children.iter().map(|child| child.size).sum(),
            terms: Vec::new(),
            cluster: None,
            children,
            sum: FeatureSum::new(dense_dimensions),
            level: Some(level),
        }
    }

    /// Sorts and labels the inner nodes, bottom-up.
    fn assign_labels(&mut self, vocabulary: &Vocabulary) {
        if self.cluster.is_some() {
            return;
        }
        self.children.sort_by_key(|child| Reverse(child.size));
        for child in &mut self.children {
            child.assign_labels(vocabulary);
            self.sum
                .add_vector(&child.sum.to_truncated_vector(MAX_CENTROID_TERMS), 1.0);
        }
        self.terms = select_group_label(&self.sum, vocabulary);
    }
}
