//! Divisive clustering: a cluster is split around its two furthest members.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::str::FromStr;

use super::Merge;
use crate::distance::{DistanceMatrix, DistanceSpace};
use crate::{CancellationToken, Error, Result};

/// The cluster that maximizes this is split next. It changes the order of splits, not the tree.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SplitPriority {
    Diameter,
    Size,
    /// The mean squared distance between members: twice the variance, in a Euclidean space.
    Variance,
}

impl FromStr for SplitPriority {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "diameter" => Ok(Self::Diameter),
            "size" => Ok(Self::Size),
            "variance" => Ok(Self::Variance),
            _ => Err(Error::unknown_name(
                "split",
                name,
                "diameter, size or variance",
            )),
        }
    }
}

impl SplitPriority {
    fn evaluate(self, cluster: &Cluster) -> f64 {
        let size = cluster.members.len() as f64;
        match self {
            Self::Diameter => cluster.diameter.into(),
            Self::Size => size,
            Self::Variance => cluster.squared_distance_sum.max(0.0) / (size * size),
        }
    }
}

struct Cluster {
    members: Vec<usize>,
    furthest_pair: [usize; 2],
    diameter: f32,
    /// Over ordered pairs of members.
    squared_distance_sum: f64,
    /// The index of the split that created the cluster, and which of its two children it is.
    parent: Option<(usize, usize)>,
}

/// Splits down to single points. The first split is the last merge, and heights are diameters.
pub fn divide(
    space: &dyn DistanceSpace,
    priority: SplitPriority,
    cancellation: &CancellationToken,
) -> Result<Vec<Merge>> {
    let point_count = space.point_count();
    if point_count < 2 {
        return Ok(Vec::new());
    }
    let mut splitter = Splitter {
        matrix: DistanceMatrix::compute(space, cancellation)?,
        furthest_neighbors: vec![(0, f32::INFINITY); point_count],
        is_member: vec![false; point_count],
    };
    // In sparse text most pairs tie as the furthest. Earlier members win ties, so central points
    // are sorted first: they give better splits than outliers.
    let mut members: Vec<usize> = (0..point_count).collect();
    let row_sums: Vec<f64> = (0..point_count)
        .map(|point| splitter.sum_squared_distances(&[point], &members))
        .collect();
    members.sort_by(|&a, &b| row_sums[a].total_cmp(&row_sums[b]));
    let root = splitter.build_cluster(members, row_sums.iter().sum(), None);

    let mut queue = BTreeMap::from([((0, Reverse(0)), root)]);
    // Each split's child nodes, diameter and size. A child is a point until it is split itself.
    let mut splits: Vec<([usize; 2], f32, usize)> = Vec::with_capacity(point_count - 1);
    while let Some((_, cluster)) = queue.pop_last() {
        cancellation.check()?;
        let split_index = splits.len();
        if let Some((parent_index, side)) = cluster.parent {
            splits[parent_index].0[side] = 2 * point_count - 2 - split_index;
        }
        splits.push((
            cluster.furthest_pair,
            cluster.diameter,
            cluster.members.len(),
        ));
        for (side, (members, sum)) in splitter.bisect_cluster(&cluster).into_iter().enumerate() {
            if members.len() > 1 {
                let child = splitter.build_cluster(members, sum, Some((split_index, side)));
                let tie_breaker = Reverse(2 * split_index + side);
                queue.insert((priority.evaluate(&child).to_bits(), tie_breaker), child);
            }
        }
    }
    let merges = splits.into_iter().rev();
    Ok(merges
        .map(|(children, height, size)| Merge::new(children, height, size))
        .collect())
}

struct Splitter {
    matrix: DistanceMatrix,
    /// The furthest member of each point's cluster when it was last computed, and the distance,
    /// which remains an upper bound after a split.
    furthest_neighbors: Vec<(usize, f32)>,
    /// Scratch space of [`Self::build_cluster`].
    is_member: Vec<bool>,
}

impl Splitter {
    fn sum_squared_distances(&self, sources: &[usize], targets: &[usize]) -> f64 {
        let rows = sources.iter().map(|&source| self.matrix.row(source));
        let distances = rows.flat_map(|row| targets.iter().map(|&target| f64::from(row[target])));
        distances.map(|distance| distance * distance).sum()
    }

    fn build_cluster(
        &mut self,
        members: Vec<usize>,
        squared_distance_sum: f64,
        parent: Option<(usize, usize)>,
    ) -> Cluster {
        for &point in &members {
            self.is_member[point] = true;
        }
        let (mut furthest_pair, mut diameter) = ([0, 0], -1.0);
        for &point in &members {
            let (neighbor, upper_bound) = self.furthest_neighbors[point];
            if upper_bound > diameter && (upper_bound.is_infinite() || !self.is_member[neighbor]) {
                let row = self.matrix.row(point);
                self.furthest_neighbors[point] = (members.iter())
                    .filter(|&&other| other != point)
                    .map(|&other| (other, row[other]))
                    .fold((0, -1.0), |a, b| if b.1 > a.1 { b } else { a });
            }
            let (neighbor, distance) = self.furthest_neighbors[point];
            if distance > diameter {
                (furthest_pair, diameter) = ([point, neighbor], distance);
            }
        }
        for &point in &members {
            self.is_member[point] = false;
        }
        Cluster {
            members,
            furthest_pair,
            diameter,
            squared_distance_sum,
            parent,
        }
    }

    /// The members nearest to each point of the furthest pair, with their squared distance sum.
    fn bisect_cluster(&self, cluster: &Cluster) -> [(Vec<usize>, f64); 2] {
        let [to_first, to_second] = cluster.furthest_pair.map(|point| self.matrix.row(point));
        let (first, second): (Vec<_>, Vec<_>) = (cluster.members.iter()).partition(|&&point| {
            point != cluster.furthest_pair[1] && to_first[point] <= to_second[point]
        });
        // The larger child's sum is derived by subtraction, so that unbalanced splits stay cheap.
        let compute_sums = |smaller: &[usize], larger: &[usize]| {
            let smaller_sum = self.sum_squared_distances(smaller, smaller);
            let cross_sum = self.sum_squared_distances(smaller, larger);
            (
                smaller_sum,
                cluster.squared_distance_sum - smaller_sum - 2.0 * cross_sum,
            )
        };
        let (first_sum, second_sum);
        if first.len() <= second.len() {
            (first_sum, second_sum) = compute_sums(&first, &second);
        } else {
            (second_sum, first_sum) = compute_sums(&second, &first);
        }
        [(first, first_sum), (second, second_sum)]
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::distance::Distance;
    use crate::test_support::*;

    proptest! {
        #![proptest_config(seeded_config())]

        #[test]
        fn heights_are_diameters_and_splits_follow_the_priority(rows in arbitrary_matrix(2..30)) {
            let space = Distance::Minkowski(2.0).build_space(&rows).unwrap();
            let distances = &collect_distances(&*space);
            for priority in [SplitPriority::Diameter, SplitPriority::Size] {
                let merges = divide(&*space, priority, &CancellationToken::default()).unwrap();
                let mut nodes: Vec<_> = (0..rows.row_count()).map(|point| vec![point]).collect();
                for merge in &merges {
                    let members = [&nodes[merge.left][..], &nodes[merge.right]].concat();
                    let pairs = members.iter().flat_map(|&a| members.iter().map(move |&b| distances[a][b]));
                    assert_close(merge.height, pairs.fold(0.0, f64::max));
                    nodes.push(members);
                }
                prop_assert_eq!(nodes.last().unwrap().len(), rows.row_count());
                let is_ordered = match priority {
                    SplitPriority::Size => merges.is_sorted_by_key(|merge| merge.size),
                    _ => merges.is_sorted_by_key(|merge| merge.height),
                };
                prop_assert!(is_ordered);
            }
        }
    }
}
