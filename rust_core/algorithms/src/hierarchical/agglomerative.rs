//! Agglomerative clustering under any Lance-Williams formula.
//!
//! Each cluster stores a lower bound on the distance to its nearest later cluster, and searches
//! again only when that bound is the global minimum (Müllner's generic algorithm, 2011).
//!
//! Updating a column of the matrix after each merge would cost a cache miss for each entry. Only
//! rows are updated instead, lazily: a row replays the pending merges when it is next read.

use std::hint::black_box;
use std::ops::Range;
use std::str::FromStr;

use rayon::prelude::*;

use super::Merge;
use crate::distance::{DistanceMatrix, DistanceSpace};
use crate::simd::dispatch_simd;
use crate::{CancellationToken, Error, Result};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Linkage {
    Single,
    Complete,
    Average,
    /// The minimum increase in variance. The distances must be Euclidean in some space.
    Ward,
    /// `alpha_i`, `alpha_j`, `beta` and `gamma`. Cluster `i` has the lower maximum point index.
    LanceWilliams([f64; 4]),
}

impl FromStr for Linkage {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "single" => Ok(Self::Single),
            "complete" => Ok(Self::Complete),
            "average" => Ok(Self::Average),
            "ward" => Ok(Self::Ward),
            _ => Err(Error::unknown_name(
                "linkage",
                name,
                "single, complete, average, ward or four coefficients",
            )),
        }
    }
}

/// Merges the two nearest clusters until one is left.
pub fn agglomerate(
    space: &dyn DistanceSpace,
    linkage: Linkage,
    cancellation: &CancellationToken,
) -> Result<Vec<Merge>> {
    let matrix = DistanceMatrix::compute(space, cancellation)?;
    match linkage {
        Linkage::Single => {
            build_dendrogram(matrix, cancellation, |_, to_i, to_j, _| to_i.min(to_j))
        }
        Linkage::Complete => {
            build_dendrogram(matrix, cancellation, |_, to_i, to_j, _| to_i.max(to_j))
        }
        Linkage::Average => build_dendrogram(matrix, cancellation, |merge, to_i, to_j, _| {
            let [size_i, size_j] = merge.sizes;
            to_i + (to_j - to_i) * (size_j / (size_i + size_j))
        }),
        Linkage::Ward => build_dendrogram(matrix, cancellation, |merge, to_i, to_j, size| {
            let [size_i, size_j] = merge.sizes.map(f64::from);
            let [to_i, to_j, height, size] = [to_i, to_j, merge.height, size].map(f64::from);
            let squares = (size_i + size) * to_i * to_i + (size_j + size) * to_j * to_j;
            ((squares - size * height * height) / (size_i + size_j + size)).sqrt() as f32
        }),
        Linkage::LanceWilliams([alpha_i, alpha_j, beta, gamma]) => {
            build_dendrogram(matrix, cancellation, |merge, to_i, to_j, _| {
                let [to_i, to_j, height] = [to_i, to_j, merge.height].map(f64::from);
                let difference_term = gamma * (to_i - to_j).abs();
                (alpha_i * to_i + alpha_j * to_j + beta * height + difference_term) as f32
            })
        }
    }
}

/// The merge of the cluster in slot `i` into the later slot `j`.
#[derive(Clone, Copy)]
struct SlotMerge {
    i: u32,
    j: u32,
    height: f32,
    sizes: [f32; 2],
}

/// `update_distance(merge, to_i, to_j, size)` is the distance from a third cluster of `size` points
/// to the result of `merge`, given its distances to the two merged clusters.
fn build_dendrogram(
    matrix: DistanceMatrix,
    cancellation: &CancellationToken,
    update_distance: impl Fn(SlotMerge, f32, f32, f32) -> f32,
) -> Result<Vec<Merge>> {
    let point_count = matrix.point_count();
    let mut state = LinkageState::new(matrix, update_distance);
    let mut nodes_by_slot: Vec<usize> = (0..point_count).collect();
    let mut merges = Vec::with_capacity(point_count);
    for node in point_count..(2 * point_count).saturating_sub(1) {
        cancellation.check()?;
        let (i, j, height) = state.find_nearest_pair();
        state.merge_clusters(i, j, height)?;
        let children = [nodes_by_slot[i], nodes_by_slot[j]];
        merges.push(Merge::new(children, height, state.sizes[j] as usize));
        nodes_by_slot[j] = node;
    }
    Ok(merges)
}

/// A cluster's slot is its maximum point index.
struct LinkageState<F> {
    /// A row for each slot. Distances to vacant slots are undefined.
    distances: Vec<f32>,
    update_distance: F,
    merges: Vec<SlotMerge>,
    /// The number of `merges` that each row reflects.
    applied_merge_counts: Vec<usize>,
    /// Infinite for a vacant slot and otherwise 0, so that adding it excludes vacant slots.
    vacancy_penalties: Vec<f32>,
    sizes: Vec<f32>,
    /// A lower bound on the distance from each slot to any later one.
    lower_bounds: Vec<f32>,
    /// The later slot that was last found at that bound.
    neighbors: Vec<u32>,
}

impl<F: Fn(SlotMerge, f32, f32, f32) -> f32> LinkageState<F> {
    fn new(matrix: DistanceMatrix, update_distance: F) -> Self {
        let slot_count = matrix.point_count();
        let vacancy_penalties = vec![0.0; slot_count];
        let (neighbors, lower_bounds) = (0..slot_count)
            .into_par_iter()
            .map(|slot| find_nearest_later_slot(matrix.row(slot), &vacancy_penalties, slot))
            .unzip();
        Self {
            distances: matrix.into_values(),
            update_distance,
            merges: Vec::with_capacity(slot_count),
            applied_merge_counts: vec![0; slot_count],
            vacancy_penalties,
            sizes: vec![1.0; slot_count],
            lower_bounds,
            neighbors,
        }
    }

    /// Brings the row of `slot` up to date, and returns its range in `distances`.
    fn apply_pending_merges(&mut self, slot: usize) -> Range<usize> {
        let (slot_count, size) = (self.sizes.len(), self.sizes[slot]);
        let range = slot * slot_count..(slot + 1) * slot_count;
        let row = &mut self.distances[range.clone()];
        let pending_merges = &self.merges[self.applied_merge_counts[slot]..];
        if pending_merges.len() > slot_count / 64 {
            // A sequential read prefetches the row much faster than the replay's random accesses.
            let cache_lines = row.iter().step_by(16);
            black_box(cache_lines.fold(0, |bits, value| bits | value.to_bits()));
        }
        for &merge in pending_merges {
            let (i, j) = (merge.i as usize, merge.j as usize);
            row[j] = (self.update_distance)(merge, row[i], row[j], size);
        }
        self.applied_merge_counts[slot] = self.merges.len();
        range
    }

    fn recompute_neighbor(&mut self, slot: usize) {
        let row = self.apply_pending_merges(slot);
        (self.neighbors[slot], self.lower_bounds[slot]) =
            find_nearest_later_slot(&self.distances[row], &self.vacancy_penalties, slot);
    }

    /// The slots of the two nearest clusters, in order, and their distance.
    fn find_nearest_pair(&mut self) -> (usize, usize, f32) {
        loop {
            let (i, bound) = find_minimum_sum(&self.lower_bounds, &self.vacancy_penalties);
            let (row, j) = (self.apply_pending_merges(i), self.neighbors[i] as usize);
            if self.distances[row][j] + self.vacancy_penalties[j] == bound {
                return (i, j, bound);
            }
            self.recompute_neighbor(i);
        }
    }

    fn merge_clusters(&mut self, i: usize, j: usize, height: f32) -> Result<()> {
        let merge = SlotMerge {
            i: i as u32,
            j: j as u32,
            height,
            sizes: [self.sizes[i], self.sizes[j]],
        };
        let rows = [self.apply_pending_merges(i), self.apply_pending_merges(j)];
        let [row_i, row_j] = self.distances.get_disjoint_mut(rows).expect("i is below j");
        // Neither merged cluster has a distance to their union.
        self.vacancy_penalties[i] = f32::INFINITY;
        self.vacancy_penalties[j] = f32::INFINITY;
        let is_valid = dispatch_simd(
            #[inline(always)]
            || {
                let slots = self.sizes.iter().zip(&self.vacancy_penalties);
                let mut is_valid = true;
                for ((to_j, &to_i), (&size, &penalty)) in row_j.iter_mut().zip(&*row_i).zip(slots) {
                    let distance = (self.update_distance)(merge, to_i, *to_j, size);
                    *to_j = if penalty == 0.0 { distance } else { 0.0 };
                    is_valid &= (0.0..=f32::MAX).contains(to_j);
                }
                let earlier_slots = self.lower_bounds[..j].iter_mut().zip(&mut self.neighbors);
                for ((bound, neighbor), &distance) in earlier_slots.zip(&*row_j) {
                    let is_nearer = distance <= *bound;
                    *neighbor = if is_nearer { merge.j } else { *neighbor };
                    *bound = if is_nearer { distance } else { *bound };
                }
                is_valid
            },
        );
        if !is_valid {
            return Err(Error::InvalidLinkageDistance {
                merge_index: self.merges.len(),
            });
        }
        self.vacancy_penalties[j] = 0.0;
        self.sizes[j] += self.sizes[i];
        self.merges.push(merge);
        self.applied_merge_counts[j] = self.merges.len();
        self.recompute_neighbor(j);
        Ok(())
    }
}

fn find_nearest_later_slot(row: &[f32], penalties: &[f32], slot: usize) -> (u32, f32) {
    let (offset, distance) = find_minimum_sum(&row[slot + 1..], &penalties[slot + 1..]);
    ((slot + 1 + offset) as u32, distance)
}

/// The first index of the minimum `value + penalty`, and that sum. No sum may be negative.
fn find_minimum_sum(values: &[f32], penalties: &[f32]) -> (usize, f32) {
    const BLOCK_SIZE: usize = 256;
    dispatch_simd(
        #[inline(always)]
        || {
            // Non-negative floats are ordered like their bits, and an integer minimum vectorizes.
            let to_bits = |(value, penalty): (&f32, &f32)| (value + penalty).to_bits();
            let (mut start, mut min_bits) = (0, f32::INFINITY.to_bits());
            let blocks = values.chunks(BLOCK_SIZE).zip(penalties.chunks(BLOCK_SIZE));
            for (block, (values, penalties)) in blocks.enumerate() {
                let sums = values.iter().zip(penalties).map(to_bits);
                let block_min_bits = sums.fold(u32::MAX, u32::min);
                if block_min_bits < min_bits {
                    (start, min_bits) = (block * BLOCK_SIZE, block_min_bits);
                }
            }
            let mut sums = values[start..].iter().zip(&penalties[start..]).map(to_bits);
            let offset = sums.position(|bits| bits == min_bits).unwrap_or(0);
            (start + offset, f32::from_bits(min_bits))
        },
    )
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;

    use super::*;
    use crate::distance::Distance;
    use crate::test_support::*;

    fn compute_linkage(linkage: Linkage, distances: &[Vec<f64>], a: &[usize], b: &[usize]) -> f64 {
        let list_pairs = |a: &[usize], b: &[usize]| -> Vec<f64> {
            a.iter()
                .flat_map(|&i| b.iter().map(move |&j| distances[i][j]))
                .collect()
        };
        let mean_square =
            |a, b| dot(&list_pairs(a, b), &list_pairs(a, b)) / list_pairs(a, b).len() as f64;
        let (pairs, size_a, size_b) = (list_pairs(a, b), a.len() as f64, b.len() as f64);
        match linkage {
            Linkage::Single => minimum(pairs),
            Linkage::Complete => pairs.into_iter().fold(0.0, f64::max),
            Linkage::Average => pairs.iter().sum::<f64>() / (size_a * size_b),
            _ => {
                let squared_centroid_distance =
                    mean_square(a, b) - (mean_square(a, a) + mean_square(b, b)) / 2.0;
                (2.0 * size_a * size_b / (size_a + size_b) * squared_centroid_distance).sqrt()
            }
        }
    }

    proptest! {
        #![proptest_config(seeded_config())]

        #[test]
        fn every_merge_joins_a_nearest_pair(rows in arbitrary_matrix(1..16)) {
            let space = Distance::Minkowski(2.0).build_space(&rows).unwrap();
            let distances = collect_distances(&*space);
            for linkage in [Linkage::Single, Linkage::Complete, Linkage::Average, Linkage::Ward] {
                let merges = agglomerate(&*space, linkage, &CancellationToken::default()).unwrap();
                let mut clusters: BTreeMap<_, _> =
                    (0..rows.row_count()).map(|point| (point, vec![point])).collect();
                for (node, merge) in (rows.row_count()..).zip(merges) {
                    let candidates = clusters.iter().flat_map(|(node, a)| {
                        clusters.range(..node).map(|(_, b)| compute_linkage(linkage, &distances, a, b))
                    });
                    assert_close(merge.height, minimum(candidates));
                    let [a, b] = [merge.left, merge.right].map(|node| clusters.remove(&node).unwrap());
                    assert_close(merge.height, compute_linkage(linkage, &distances, &a, &b));
                    prop_assert_eq!(merge.size, a.len() + b.len());
                    clusters.insert(node, [a, b].concat());
                }
                prop_assert_eq!(clusters.len(), 1);
            }
        }
    }
}
