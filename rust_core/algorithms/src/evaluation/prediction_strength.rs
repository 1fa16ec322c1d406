//! Prediction strength: how well the clusters of one subset of the rows predict those of another.

use rand::{RngExt, SeedableRng};
use rayon::prelude::*;

use crate::distance::DistanceSpace;
use crate::fpf::fit_fpf;
use crate::kmeans::{KMeans, WeightedRows, find_nearest_centers};
use crate::linear_algebra::SparseMatrix;
use crate::random::sample_indices;
use crate::{CancellationToken, Error, Result, Rng};

/// The minimum, over the clusters of `labels`, of the fraction of a cluster's pairs that share a
/// predicted label. Singletons have no pairs and are skipped; with only singletons it is 0.
pub(super) fn compute_prediction_strength(labels: &[u32], predicted_labels: &[u32]) -> f64 {
    let count_clusters = |labels: &[u32]| labels.iter().max().map_or(0, |&max| max as usize + 1);
    let mut predictions_by_cluster = vec![Vec::new(); count_clusters(labels)];
    for (&label, &prediction) in labels.iter().zip(predicted_labels) {
        predictions_by_cluster[label as usize].push(prediction as usize);
    }
    let mut counts = vec![0u64; count_clusters(predicted_labels)];
    let compute_pair_fraction = |predictions: &Vec<usize>| {
        let mut pair_count = 0;
        for &prediction in predictions {
            pair_count += counts[prediction];
            counts[prediction] += 1;
        }
        for &prediction in predictions {
            counts[prediction] = 0;
        }
        2.0 * pair_count as f64 / (predictions.len() * (predictions.len() - 1)) as f64
    };
    (predictions_by_cluster.iter())
        .filter(|predictions| predictions.len() > 1)
        .map(compute_pair_fraction)
        .reduce(f64::min)
        .unwrap_or(0.0)
}

/// Tibshirani and Walther's prediction strength of `kmeans`, for each k from 1 to `max_k`: the mean
/// over `split_count` random splits into two halves, each of which predicts the other.
pub fn compute_kmeans_strengths(
    rows: &SparseMatrix,
    kmeans: &KMeans,
    max_k: usize,
    split_count: usize,
    seed: u64,
    cancellation: &CancellationToken,
) -> Result<Vec<f64>> {
    let row_count = rows.row_count();
    check_max_k(max_k, row_count)?;
    let rng = &mut Rng::seed_from_u64(seed);
    let mut means = vec![0.0; max_k];
    for _ in 0..split_count {
        let order = sample_indices(row_count, row_count, rng);
        let halves: [&[usize]; 2] = order.split_at(row_count / 2).into();
        let halves = halves.map(|half| rows.select_rows(half.iter().copied()));
        let seed = rng.random();
        let add_strength = |(index, mean): (usize, &mut f64)| {
            let fit_half =
                |half| kmeans.fit(WeightedRows::uniform(half), index + 1, seed, cancellation);
            let fits = [fit_half(&halves[0])?, fit_half(&halves[1])?];
            for (test, training) in [(0, 1), (1, 0)] {
                let predicted_labels =
                    find_nearest_centers(&halves[test], &fits[training].centers, cancellation)?;
                let strength = compute_prediction_strength(&fits[test].labels, &predicted_labels);
                *mean += strength / (2 * split_count) as f64;
            }
            Ok(())
        };
        means
            .par_iter_mut()
            .enumerate()
            .try_for_each(add_strength)?;
    }
    Ok(means)
}

/// Geraci's prediction strength of FPF, for each k from 1 to `max_k`, in `O(max_k * n)` time for
/// `n` points. FPF ranks a training sample of about `sqrt(n)` points, and its first k centers
/// predict the k clusters of the remaining points.
pub fn compute_fpf_strengths(
    space: &dyn DistanceSpace,
    max_k: usize,
    seed: u64,
    cancellation: &CancellationToken,
) -> Result<Vec<f64>> {
    let point_count = space.point_count();
    check_max_k(max_k, point_count)?;
    let rng = &mut Rng::seed_from_u64(seed);
    let order = sample_indices(point_count, point_count, rng);
    let (training_points, test_points) = order.split_at(point_count.isqrt().max(max_k));
    let mut rank_centers = |points: &[usize]| -> Result<Vec<usize>> {
        let fit = fit_fpf(
            &*space.select_points(points),
            max_k,
            rng.random(),
            cancellation,
        )?;
        Ok((fit.assignment.centers.iter())
            .map(|&index| points[index])
            .collect())
    };
    // Index 0 holds the test points' own clustering, and index 1 its prediction.
    let centers = [rank_centers(test_points)?, rank_centers(training_points)?];
    let mut labels = [(); 2].map(|()| vec![0; test_points.len()]);
    let mut min_distances = [(); 2].map(|()| vec![f32::INFINITY; test_points.len()]);
    let add_next_centers = |rank: usize| {
        cancellation.check()?;
        for side in 0..2 {
            let distances = space.distances_from(centers[side][rank]);
            for (index, &point) in test_points.iter().enumerate() {
                if distances[point] < min_distances[side][index] {
                    min_distances[side][index] = distances[point];
                    labels[side][index] = rank as u32;
                }
            }
        }
        Ok(compute_prediction_strength(&labels[0], &labels[1]))
    };
    (0..max_k).map(add_next_centers).collect()
}

fn check_max_k(max_k: usize, row_count: usize) -> Result<()> {
    if (1..=row_count / 2).contains(&max_k) {
        return Ok(());
    }
    let expected = format!("from 1 to half the number of rows ({row_count})");
    Err(Error::invalid_parameter("max_k", expected, max_k))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::test_support::*;

    proptest! {
        #![proptest_config(seeded_config())]

        #[test]
        fn prediction_strength_matches_an_enumeration_of_pairs(
            rows in prop::collection::vec((0..4u32, 0..3u32), 0..30),
        ) {
            let (labels, predictions): (Vec<u32>, Vec<u32>) = rows.into_iter().unzip();
            let fractions = (0..4).filter_map(|cluster| {
                let agreements: Vec<f64> = (0..labels.len())
                    .flat_map(|a| (0..a).map(move |b| (a, b)))
                    .filter(|&(a, b)| labels[a] == cluster && labels[b] == cluster)
                    .map(|(a, b)| f64::from(predictions[a] == predictions[b]))
                    .collect();
                (!agreements.is_empty()).then(|| agreements.iter().sum::<f64>() / agreements.len() as f64)
            });
            let expected = fractions.reduce(f64::min).unwrap_or(0.0);
            assert_close(compute_prediction_strength(&labels, &predictions), expected);
        }
    }
}
