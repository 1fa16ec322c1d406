//! Divides a refinement with many clusters into independent blocks of similar clusters, because a
//! dense matrix of all terms by all clusters would not fit in memory.

use std::collections::BTreeMap;

use crate::linear_algebra::argmax;

pub(super) const MAX_CLUSTERS_PER_BLOCK: usize = 200;
const CLUSTERS_PER_GROUP: usize = 64;

#[derive(Debug, Default)]
pub(super) struct Block {
    pub rows: Vec<usize>,
    /// In ascending order. There is at least one, and at most one for each row.
    pub clusters: Vec<u32>,
}

impl Block {
    pub fn with_all_rows(row_count: usize, cluster_count: usize) -> Self {
        Self {
            rows: (0..row_count).collect(),
            clusters: (0..cluster_count as u32).collect(),
        }
    }
}

/// The number of groups in the coarse partition that [`build_blocks`] takes.
pub(super) fn compute_group_count(cluster_count: usize) -> usize {
    cluster_count
        .div_ceil(CLUSTERS_PER_GROUP)
        .min(MAX_CLUSTERS_PER_BLOCK)
}

/// Puts each cluster of `current_labels`, with all its rows, in the block of the group that has
/// most of them in `group_labels`.
pub(super) fn build_blocks(
    group_labels: &[u32],
    current_labels: &[Option<u32>],
    cluster_count: usize,
) -> Vec<Block> {
    let mut rows_by_cluster = vec![Vec::new(); cluster_count];
    let mut unlabelled_rows = Vec::new();
    for (row, label) in current_labels.iter().enumerate() {
        match *label {
            Some(cluster) => rows_by_cluster[cluster as usize].push(row),
            None => unlabelled_rows.push(row),
        }
    }
    let mut blocks: Vec<Block> = (0..compute_group_count(cluster_count))
        .map(|_| Block::default())
        .collect();
    let mut empty_clusters = Vec::new();
    for (cluster, rows) in (0..).zip(&rows_by_cluster) {
        if rows.is_empty() {
            empty_clusters.push(cluster);
            continue;
        }
        let mut counts_by_group = vec![0; blocks.len()];
        for &row in rows {
            counts_by_group[group_labels[row] as usize] += 1;
        }
        let block = &mut blocks[argmax(counts_by_group)];
        block.clusters.push(cluster);
        block.rows.extend(rows);
    }
    for row in unlabelled_rows {
        blocks[group_labels[row] as usize].rows.push(row);
    }
    for cluster in empty_clusters {
        let rows_per_cluster =
            |block: &Block| block.rows.len() as f64 / (block.clusters.len() as f64 + 1e-9);
        let index = argmax(blocks.iter().map(rows_per_cluster));
        blocks[index].clusters.push(cluster);
    }
    let (mut blocks, blocks_without_clusters): (Vec<_>, Vec<_>) = blocks
        .into_iter()
        .partition(|block| !block.clusters.is_empty());
    (blocks[0].rows).extend(
        blocks_without_clusters
            .into_iter()
            .flat_map(|block| block.rows),
    );
    blocks
        .into_iter()
        .flat_map(|block| split_block(block, current_labels))
        .collect()
}

/// Splits `block` into parts of at most [`MAX_CLUSTERS_PER_BLOCK`] clusters. A labelled row stays
/// with its cluster. Unlabelled rows, which come last, go to the part with the fewest rows per
/// cluster.
fn split_block(mut block: Block, current_labels: &[Option<u32>]) -> Vec<Block> {
    block.clusters.sort_unstable();
    let part_count = block.clusters.len().div_ceil(MAX_CLUSTERS_PER_BLOCK);
    let clusters_per_part = block.clusters.len().div_ceil(part_count);
    let mut parts: Vec<Block> = (block.clusters.chunks(clusters_per_part))
        .map(|clusters| Block {
            rows: Vec::new(),
            clusters: clusters.to_vec(),
        })
        .collect();
    let indices_by_cluster: BTreeMap<u32, usize> =
        block.clusters.iter().copied().zip(0..).collect();
    let clusters_per_row =
        |part: &Block| part.clusters.len() as f64 / (part.rows.len() as f64 + 1e-9);
    for row in block.rows {
        let index = match current_labels[row] {
            Some(cluster) => indices_by_cluster[&cluster] / clusters_per_part,
            None => argmax(parts.iter().map(clusters_per_row)),
        };
        parts[index].rows.push(row);
    }
    parts.retain(|part| !part.rows.is_empty());
    for part in &mut parts {
        part.clusters.truncate(part.rows.len());
    }
    parts
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use rand::{RngExt, SeedableRng};

    use super::*;
    use crate::Rng;
    use crate::test_support::*;

    proptest! {
        #![proptest_config(seeded_config())]

        #[test]
        fn blocks_partition_the_rows_and_share_no_cluster(
            cluster_count in 201..700u32,
            used_group_count in 1..=4u32,
            labelled_fraction in 0.0..1.0,
            seed: u64,
        ) {
            let rng = &mut Rng::seed_from_u64(seed);
            let groups: Vec<u32> = (0..1_000).map(|_| rng.random_range(0..used_group_count)).collect();
            let labels: Vec<Option<u32>> = (0..1_000)
                .map(|_| rng.random_bool(labelled_fraction).then(|| rng.random_range(0..cluster_count)))
                .collect();
            let (mut rows, mut clusters) = (Vec::new(), Vec::new());
            for block in build_blocks(&groups, &labels, cluster_count as usize) {
                let max_cluster_count = MAX_CLUSTERS_PER_BLOCK.min(block.rows.len());
                prop_assert!((1..=max_cluster_count).contains(&block.clusters.len()));
                prop_assert!(block.clusters.is_sorted());
                rows.extend(block.rows);
                clusters.extend(block.clusters);
            }
            rows.sort_unstable();
            clusters.sort_unstable();
            prop_assert!(rows.into_iter().eq(0..1_000));
            prop_assert!(clusters.is_sorted_by(|a, b| a < b));
        }
    }
}
