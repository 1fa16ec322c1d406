//! Methods that choose the initial centers.

use std::str::FromStr;

use rand::{RngExt, SeedableRng};

use super::geometry::DUPLICATE_TOLERANCE;
use super::{ClusterSums, Geometry, WeightedRows};
use crate::linear_algebra::{DenseMatrix, SparseMatrix, argmax};
use crate::random::{WeightedSampler, sample_indices};
use crate::{CancellationToken, Error, Result, Rng};

/// The candidates for each k-means++ center. One SIMD pass scores eight at the cost of one.
const CANDIDATE_COUNT: usize = 8;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Initialization {
    /// Random rows.
    Random,
    /// The mean of all rows, plus uniform noise of up to one standard deviation in each column.
    Perturbation,
    /// Random rows, then one pass in which each row joins the nearest center and updates it.
    MacQueen,
    /// A random row, then repeatedly the row furthest from those selected.
    Fpf,
    /// Greedy k-means++: the best of several rows drawn by squared distance from those selected.
    KMeansPlusPlus,
}

impl FromStr for Initialization {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "random" => Ok(Self::Random),
            "perturbation" => Ok(Self::Perturbation),
            "macqueen" => Ok(Self::MacQueen),
            "fpf" => Ok(Self::Fpf),
            "k-means++" => Ok(Self::KMeansPlusPlus),
            _ => Err(Error::unknown_name(
                "init",
                name,
                "k-means++, random, perturbation, macqueen or fpf",
            )),
        }
    }
}

impl Initialization {
    /// A matrix with a column for each center. `cluster_count` is from 1 to the number of rows.
    pub(super) fn create_centers(
        self,
        data: WeightedRows,
        cluster_count: usize,
        geometry: Geometry,
        rng: &mut Rng,
        cancellation: &CancellationToken,
    ) -> Result<DenseMatrix> {
        let mut seed_rows = match self {
            Self::Perturbation => return Ok(perturb_mean(data, cluster_count, geometry, rng)),
            Self::MacQueen => {
                return run_macqueen(data, cluster_count, geometry, rng, cancellation);
            }
            Self::Random => data.sample_rows(cluster_count, rng),
            Self::Fpf => select_fpf_seeds(data, cluster_count, rng, cancellation)?,
            Self::KMeansPlusPlus => select_plus_plus_seeds(data, cluster_count, rng, cancellation)?,
        };
        // With too few distinct rows, the remaining centers duplicate the first and get no rows.
        seed_rows.resize(cluster_count, seed_rows[0]);
        Ok(DenseMatrix::from_selected_rows(data.rows, &seed_rows))
    }
}

/// The indices of up to `seed_count` distinct unit `rows` that are far apart but are not outliers.
///
/// Plain FPF selects outliers, so it is restricted to the half of a sample whose nearest neighbors
/// are closest.
pub fn select_trimmed_fpf_seeds(rows: &SparseMatrix, seed_count: usize, seed: u64) -> Vec<usize> {
    let rng = &mut Rng::seed_from_u64(seed);
    let sampled_rows = sample_indices(rows.row_count(), seed_count.saturating_mul(4).max(256), rng);
    let sample = rows.select_rows(sampled_rows.iter().copied());
    let mut order: Vec<usize> = (0..sample.row_count()).collect();
    let mut neighbor_cosines = vec![0.0; sample.row_count()];
    for block in order.chunks(64) {
        let cosines = DenseMatrix::from_selected_rows(&sample, block).premultiply_sparse(&sample);
        for (max_cosine, cosines) in neighbor_cosines.iter_mut().zip(cosines.rows()) {
            let distinct = (cosines.iter()).filter(|&&cosine| cosine < 1.0 - DUPLICATE_TOLERANCE);
            *max_cosine = distinct.copied().fold(*max_cosine, f32::max);
        }
    }
    order.sort_by(|&a, &b| neighbor_cosines[b].total_cmp(&neighbor_cosines[a]));
    let mut select_among_first = |candidate_count: usize| {
        let candidates = sample.select_rows(order[..candidate_count].iter().copied());
        let data = WeightedRows::uniform(&candidates);
        select_fpf_seeds(data, seed_count, rng, &CancellationToken::default()).unwrap_or_default()
    };
    let mut seeds = select_among_first(sample.row_count() / 2);
    if seeds.len() < seed_count {
        seeds = select_among_first(sample.row_count());
    }
    seeds
        .into_iter()
        .map(|rank| sampled_rows[order[rank]])
        .collect()
}

fn select_fpf_seeds(
    data: WeightedRows,
    seed_count: usize,
    rng: &mut Rng,
    cancellation: &CancellationToken,
) -> Result<Vec<usize>> {
    select_seeds_greedily(data, seed_count, rng, cancellation, |errors, _| {
        vec![argmax(errors.iter().copied())]
    })
}

fn select_plus_plus_seeds(
    data: WeightedRows,
    seed_count: usize,
    rng: &mut Rng,
    cancellation: &CancellationToken,
) -> Result<Vec<usize>> {
    select_seeds_greedily(data, seed_count, rng, cancellation, |errors, rng| {
        let sampler = WeightedSampler::new(data.apply_weights(errors));
        (0..CANDIDATE_COUNT)
            .map(|_| sampler.sample_index(rng))
            .collect()
    })
}

/// Selects up to `seed_count` distinct rows. The first is random. Each later one is the candidate
/// that minimizes the inertia, among those that `propose_candidates` returns for each row's squared
/// distance to its nearest seed.
fn select_seeds_greedily(
    data: WeightedRows,
    seed_count: usize,
    rng: &mut Rng,
    cancellation: &CancellationToken,
    propose_candidates: impl Fn(&[f32], &mut Rng) -> Vec<usize>,
) -> Result<Vec<usize>> {
    let rows = data.rows;
    let squared_norms = rows.row_squared_norms();
    let mut errors = vec![f32::INFINITY; rows.row_count()];
    let mut seeds = Vec::new();
    while seeds.len() < seed_count && errors.iter().any(|&error| error > 0.0) {
        cancellation.check()?;
        let candidates = if seeds.is_empty() {
            vec![data.sample_row(rng)]
        } else {
            propose_candidates(&errors, rng)
        };
        let candidate_norms: Vec<f32> = candidates.iter().map(|&row| squared_norms[row]).collect();
        let mut inertias = vec![0.0; candidates.len()];
        // Each dot product is overwritten by the row's error if that candidate were selected.
        let mut new_errors =
            DenseMatrix::from_selected_rows(rows, &candidates).premultiply_sparse(rows);
        for (row, values) in new_errors.rows_mut().enumerate() {
            let (row_norm, old_error) = (squared_norms[row], errors[row]);
            let weight = f64::from(data.weight(row));
            for ((value, candidate_norm), inertia) in
                values.iter_mut().zip(&candidate_norms).zip(&mut inertias)
            {
                let error = row_norm + candidate_norm - 2.0 * *value;
                *value = old_error.min(error * f32::from(error > DUPLICATE_TOLERANCE * row_norm));
                *inertia += weight * f64::from(*value);
            }
        }
        let best = argmax(inertias.iter().map(|inertia| -inertia));
        errors = new_errors.rows().map(|values| values[best]).collect();
        seeds.push(candidates[best]);
    }
    Ok(seeds)
}

fn perturb_mean(
    data: WeightedRows,
    cluster_count: usize,
    geometry: Geometry,
    rng: &mut Rng,
) -> DenseMatrix {
    let moments = data.compute_column_moments();
    let points = DenseMatrix::from_fn(moments.len(), cluster_count, |column, _| {
        let (mean, variance) = moments[column];
        (mean + variance.sqrt() * rng.random_range(-1.0..1.0)) as f32
    });
    let squared_norms = points.column_squared_norms();
    geometry.convert_to_centers(points, &vec![1.0; cluster_count], &squared_norms)
}

fn run_macqueen(
    data: WeightedRows,
    cluster_count: usize,
    geometry: Geometry,
    rng: &mut Rng,
    cancellation: &CancellationToken,
) -> Result<DenseMatrix> {
    let rows = data.rows;
    let mut seed_labels = vec![None; rows.row_count()];
    for (cluster, row) in (0..).zip(data.sample_rows(cluster_count, rng)) {
        seed_labels[row] = Some(cluster);
    }
    let squared_norms = rows.row_squared_norms();
    let mut sums = ClusterSums::new(data, &seed_labels, cluster_count);
    let mut scratch = sums.vectors.allocate_scratch();
    for row in (0..rows.row_count()).filter(|&row| seed_labels[row].is_none()) {
        cancellation.check()?;
        let dots = sums.vectors.multiply_row(rows.row(row), &mut scratch);
        let nearest = argmax((0..cluster_count).map(|cluster| {
            let squared_norm = sums.squared_norms[cluster];
            let scale = geometry.center_scale(sums.weights[cluster], squared_norm);
            scale * (2.0 * f64::from(dots[cluster]) - scale * squared_norm)
        }));
        sums.add_row(
            nearest,
            rows.row(row),
            squared_norms[row],
            dots[nearest],
            data.weight(row),
        );
    }
    Ok(sums.into_centers(geometry))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::test_support::*;

    #[test]
    fn trimmed_fpf_covers_the_topics_and_skips_outliers() {
        let topic_rows = generate_topic_rows(90, 3);
        let first_unused_column = topic_rows.column_count() as u32;
        let mut rows = SparseMatrix::new(topic_rows.column_count() + 5);
        for row in 0..90 {
            rows.push_row(topic_rows.row_entries(row));
        }
        for outlier in 0..5 {
            rows.push_row([(first_unused_column + outlier, 1.0)]);
        }
        for seed in 0..5 {
            let seeds = select_trimmed_fpf_seeds(&rows, 3, seed);
            assert!(seeds.iter().all(|&row| row < 90), "{seeds:?}");
            assert!(
                (0..3).all(|topic| seeds.iter().any(|row| row % 3 == topic)),
                "{seeds:?}"
            );
        }
    }
}
