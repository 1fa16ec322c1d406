//! A self-organizing map of the newest documents.

use std::collections::BTreeMap;

use rand::SeedableRng;
use serde::Serialize;
use textshoal_algorithms::linear_algebra::{ProjectionKind, RandomProjection};
use textshoal_algorithms::random::sample_indices;
use textshoal_algorithms::som::{Som, SomConfig};
use textshoal_algorithms::{CancellationToken, Rng};
use xxhash_rust::xxh3::xxh3_64;

use super::ModelReader;
use crate::description::select_group_label;
use crate::error::Result;
use crate::ids::ClusterId;
use crate::strategy::WindowSample;
use crate::vectorization::{FeatureSum, FeatureVector};

const MAX_DOCUMENTS: usize = 4_000;
const MAX_PCA_DOCUMENTS: usize = 500;
const DIMENSIONS: usize = 128;
const TRAINING_STEP_COUNT: usize = 6_000;

type Point = [f32; DIMENSIONS];

#[derive(Debug, Serialize)]
struct MapCell {
    x: f32,
    y: f32,
    size: usize,
    cluster: Option<ClusterId>,
    terms: Vec<String>,
}

#[derive(Debug, Default, Serialize)]
pub struct DocumentMap {
    cells: Vec<MapCell>,
    #[serde(rename = "quantisation_error")]
    quantization_error: f64,
    topographic_error: f64,
}

impl ModelReader<'_> {
    /// Uses the model's own map if it has one, and otherwise trains one.
    pub fn build_map(self, cancellation: &CancellationToken) -> Result<DocumentMap> {
        let sample =
            WindowSample::from_newest(self.state.store(), self.state.space(), MAX_DOCUMENTS);
        if sample.documents.is_empty() {
            return Ok(DocumentMap::default());
        }
        let (som, values) = match self
            .state
            .strategy()
            .as_topics()
            .and_then(|topics| topics.som())
        {
            Some(som) => (som.clone(), sample.build_feature_matrix().into_parts().2),
            None => {
                let points = project_documents(&sample);
                (
                    train_som(&points, sample.settings.seed, cancellation)?,
                    points.into_flattened(),
                )
            }
        };
        let mut documents_by_unit = vec![Vec::new(); som.unit_count()];
        for (point, document) in values.chunks_exact(som.dimensions()).zip(&sample.documents) {
            documents_by_unit[som.find_best_unit(point)].push(document);
        }
        let mut vector = FeatureVector::default();
        let cells = documents_by_unit
            .iter()
            .enumerate()
            .map(|(unit, documents)| {
                let (mut sum, mut counts_by_cluster) =
                    (FeatureSum::new(0), BTreeMap::<ClusterId, usize>::new());
                for document in documents {
                    vector.fill(&document.terms, &[], sample.create_weighter());
                    sum.add_vector(&vector, 1.0);
                    *counts_by_cluster.entry(document.cluster_id).or_default() += 1;
                }
                let (x, y) = som.unit_position(unit);
                let cluster = counts_by_cluster
                    .into_iter()
                    .max_by_key(|&(_, count)| count)
                    .map(|(id, _)| id);
                MapCell {
                    x,
                    y,
                    size: documents.len(),
                    cluster,
                    terms: select_group_label(&sum, self.state.space().vocabulary()),
                }
            });
        let errors = som.compute_errors(&values);
        Ok(DocumentMap {
            cells: cells.collect(),
            quantization_error: errors.quantization,
            topographic_error: errors.topographic,
        })
    }
}

/// Projects each document, and moves it toward its cluster's centroid. Otherwise the noise of the
/// projection would scatter a cluster over the map.
fn project_documents(sample: &WindowSample) -> Vec<Point> {
    let projection = RandomProjection::new(ProjectionKind::Signs, DIMENSIONS, sample.settings.seed);
    let matrix = sample.build_feature_matrix();
    let mut points = vec![[0.0; DIMENSIONS]; matrix.row_count()];
    let mut sums: BTreeMap<ClusterId, Point> = BTreeMap::new();
    for (row, (point, document)) in points.iter_mut().zip(&sample.documents).enumerate() {
        for (column, value) in matrix.row_entries(row) {
            add_scaled(
                point,
                projection.direction(xxh3_64(&column.to_le_bytes())),
                value,
            );
        }
        add_scaled(
            sums.entry(document.cluster_id).or_insert([0.0; DIMENSIONS]),
            point,
            1.0,
        );
    }
    for (point, document) in points.iter_mut().zip(&sample.documents) {
        let sum = &sums[&document.cluster_id];
        add_scaled(point, sum, compute_inverse_norm(sum));
        let scale = compute_inverse_norm(point);
        *point = point.map(|value| value * scale);
    }
    points
}

fn train_som(points: &[Point], seed: u64, cancellation: &CancellationToken) -> Result<Som> {
    let row_count = (points.len() / 8).isqrt().clamp(2, 12);
    let config = SomConfig {
        horizon: TRAINING_STEP_COUNT as u64 * 3 / 4,
        ..SomConfig::new(row_count, row_count * 5 / 3)
    };
    let mut som = Som::new(config, DIMENSIONS, seed)?;
    som.initialize_with_pca(
        points[..points.len().min(MAX_PCA_DOCUMENTS)].as_flattened(),
        cancellation,
    )?;
    let order = sample_indices(points.len(), points.len(), &mut Rng::seed_from_u64(seed));
    for index in order.into_iter().cycle().take(TRAINING_STEP_COUNT) {
        som.train(&points[index]);
    }
    Ok(som)
}

fn add_scaled(target: &mut Point, source: &[f32], scale: f32) {
    for (sum, value) in target.iter_mut().zip(source) {
        *sum += scale * value;
    }
}

fn compute_inverse_norm(point: &Point) -> f32 {
    point
        .iter()
        .map(|value| value * value)
        .sum::<f32>()
        .sqrt()
        .max(1e-9)
        .recip()
}
