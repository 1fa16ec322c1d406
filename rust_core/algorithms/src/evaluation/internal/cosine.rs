//! The exact measures under cosine, with no pairwise distances: the sum of a row's cosines with a
//! cluster's members is its dot product with the sum of their unit vectors.

use rayon::prelude::*;

use super::{Clustering, CosineMeasures, PointMeasures};
use crate::distance::snap_to_zero;
use crate::linear_algebra::{ColumnIndex, SparseMatrix, squared_norm};
use crate::simd::dispatch_simd;
use crate::threads::MIN_ROWS_PER_TASK;

/// `labels` has a label for each row. Rows may have any norm, and centers are centroids.
pub fn compute_cosine_measures<L: Copy + Into<u64>>(
    rows: &SparseMatrix,
    labels: &[L],
) -> CosineMeasures {
    let clustering = Clustering::new(labels);
    let row_inverse_norms: Vec<f64> = (0..labels.len())
        .into_par_iter()
        .map(|row| compute_inverse_norm(rows.row(row).1))
        .collect();
    let sums = sum_unit_rows(rows, &row_inverse_norms, &clustering);
    let sum_entries = sums.iter().map(|sum| (&*sum.columns, &*sum.values));
    let index = ColumnIndex::new(sum_entries, rows.column_count());
    let inverse_sizes: Vec<f64> = (clustering.sizes.iter())
        .map(|&size| (size as f64).recip())
        .collect();
    let inverse_norms: Vec<f64> = sums
        .iter()
        .map(|sum| compute_inverse_norm(&sum.values))
        .collect();

    let measure_row = |dots: &mut Vec<f64>, (row, &cluster): (usize, &usize)| {
        dots.fill(0.0);
        dispatch_simd(
            #[inline(always)]
            || index.accumulate(rows.row(row), 0, dots, |sum, a, b| sum + a * b),
        );
        let (row_inverse_norm, size) = (row_inverse_norms[row], clustering.sizes[cluster]);
        let find_inter_distance = |scales: &[f64]| {
            let max_before = find_max_product(&dots[..cluster], &scales[..cluster]);
            let max = max_before.max(find_max_product(
                &dots[cluster + 1..],
                &scales[cluster + 1..],
            ));
            if max.is_finite() {
                snap_to_zero(1.0 - max * row_inverse_norm)
            } else {
                f64::INFINITY
            }
        };
        let cosine_sum = dots[cluster] * row_inverse_norm;
        let self_cosine = f64::from(row_inverse_norm > 0.0);
        let mean_cosine = (cosine_sum - self_cosine) / (size - 1).max(1) as f64;
        let mean_distance = snap_to_zero(1.0 - mean_cosine) * f64::from(size > 1);
        let center_distance = snap_to_zero(1.0 - cosine_sum * inverse_norms[cluster]);
        (
            PointMeasures::new(mean_distance, find_inter_distance(&inverse_sizes), size),
            PointMeasures::new(center_distance, find_inter_distance(&inverse_norms), size),
        )
    };
    let (exact_points, approximate_points): (Vec<_>, _) =
        (clustering.point_clusters.par_iter().enumerate())
            .with_min_len(MIN_ROWS_PER_TASK)
            .map_init(|| vec![0.0; clustering.cluster_count()], measure_row)
            .unzip();

    let sum_inter_distances = |get_scale: &dyn Fn(usize) -> f64| {
        clustering.count_inter_cluster_pairs()
            - sum_cross_dots(&sums, get_scale, rows.column_count())
    };
    let exact_sum = sum_inter_distances(&|_| 1.0);
    let approximate_sum =
        sum_inter_distances(&|cluster| inverse_norms[cluster] / inverse_sizes[cluster]);
    let mut measures = CosineMeasures {
        clusters: clustering.aggregate_by_cluster(&exact_points),
        exact: clustering.aggregate_exact(exact_points, exact_sum),
        approximate: clustering.aggregate_approximate(approximate_points, approximate_sum),
    };
    for mean in [
        &mut measures.exact.homogeneity,
        &mut measures.exact.separation,
        &mut measures.approximate.approximate_homogeneity,
        &mut measures.approximate.approximate_separation,
    ] {
        *mean = mean.map(|distance| 1.0 - distance);
    }
    measures
}

/// The sparse sum of a cluster's unit rows.
struct ClusterSum {
    columns: Vec<u32>,
    values: Vec<f64>,
}

fn sum_unit_rows(
    rows: &SparseMatrix,
    row_inverse_norms: &[f64],
    clustering: &Clustering,
) -> Vec<ClusterSum> {
    let mut rows_by_cluster = vec![Vec::new(); clustering.cluster_count()];
    for (row, &cluster) in clustering.point_clusters.iter().enumerate() {
        rows_by_cluster[cluster].push(row);
    }
    let sum_members = |accumulator: &mut Vec<f64>, members: &Vec<usize>| {
        let mut used_columns = Vec::new();
        for &row in members {
            for (column, value) in rows.row_entries(row) {
                if accumulator[column as usize] == 0.0 {
                    used_columns.push(column);
                }
                accumulator[column as usize] += f64::from(value) * row_inverse_norms[row];
            }
        }
        // A column whose sum passed through 0 is listed twice, and is 0 the second time.
        let (columns, values) = (used_columns.into_iter())
            .map(|column| (column, std::mem::take(&mut accumulator[column as usize])))
            .filter(|&(_, sum)| sum != 0.0)
            .unzip();
        ClusterSum { columns, values }
    };
    (rows_by_cluster.par_iter())
        .with_min_len(1 + rows_by_cluster.len() / 16)
        .map_init(|| vec![0.0; rows.column_count()], sum_members)
        .collect()
}

/// The sum of dot products over ordered pairs of different `sums`, each scaled by `get_scale`.
fn sum_cross_dots(
    sums: &[ClusterSum],
    get_scale: impl Fn(usize) -> f64,
    column_count: usize,
) -> f64 {
    let (mut prefix_sum, mut total) = (vec![0.0; column_count], 0.0);
    for (cluster, sum) in sums.iter().enumerate() {
        let scale = get_scale(cluster);
        for (&column, value) in sum.columns.iter().zip(&sum.values) {
            total += prefix_sum[column as usize] * scale * value;
            prefix_sum[column as usize] += scale * value;
        }
    }
    2.0 * total
}

/// Returns 0 for a zero vector.
fn compute_inverse_norm<T: Copy + Into<f64>>(values: &[T]) -> f64 {
    let norm = squared_norm(values).sqrt();
    if norm > 0.0 { norm.recip() } else { 0.0 }
}

fn find_max_product(a: &[f64], b: &[f64]) -> f64 {
    let products = a.iter().zip(b).map(|(a, b)| a * b);
    products.fold(f64::NEG_INFINITY, f64::max)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::CancellationToken;
    use crate::distance::Distance;
    use crate::evaluation::internal::compute_exact_measures;
    use crate::test_support::*;

    proptest! {
        #![proptest_config(seeded_config())]

        #[test]
        fn linear_and_quadratic_silhouettes_match_the_definition(
            rows in arbitrary_matrix(8..30),
            label_count in 2..7usize,
        ) {
            let labels: Vec<u32> = (0..rows.row_count()).map(|row| 5 * (row % label_count) as u32).collect();
            let space = Distance::Cosine.build_space(&rows).unwrap();
            let linear = compute_cosine_measures(&rows, &labels).exact;
            let quadratic =
                compute_exact_measures(&*space, &Clustering::new(&labels), &CancellationToken::default()).unwrap();
            assert_close(linear.homogeneity.unwrap(), 1.0 - quadratic.homogeneity.unwrap());
            assert_close(linear.separation.unwrap(), 1.0 - quadratic.separation.unwrap());
            for (point, distances) in collect_distances(&*space).iter().enumerate() {
                let mean_distance = |label: u32| {
                    let others = (0..labels.len()).filter(|&other| other != point && labels[other] == label);
                    others.clone().map(|other| distances[other]).sum::<f64>() / others.count() as f64
                };
                let a = mean_distance(labels[point]);
                let b = minimum(labels.iter().copied().filter(|&label| label != labels[point]).map(mean_distance));
                let expected = if a.is_nan() { 0.0 } else { (b - a) / a.max(b) };
                assert_close(linear.points[point].silhouette, expected);
                assert_close(quadratic.points[point].silhouette, expected);
            }
        }
    }
}
