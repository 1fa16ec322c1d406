//! Refinement of a stream's topics.

use rayon::prelude::*;

use super::blocks::{Block, MAX_CLUSTERS_PER_BLOCK, build_blocks, compute_group_count};
use super::corpus::DenseVectors;
use super::options::{RefinementMode, Refiner};
use super::refiner::BlockRefiner;
use crate::linear_algebra::SparseMatrix;
use crate::{CancellationToken, Result, check_length};

/// Gives each row a label below `cluster_count`. `terms` holds non-negative unit rows.
///
/// The result is an improvement of `current_labels`, or a better new partition whose labels are
/// unrelated to them.
#[expect(clippy::too_many_arguments)]
pub fn refine_partition(
    terms: &SparseMatrix,
    dense_vectors: DenseVectors,
    current_labels: &[Option<u32>],
    cluster_count: usize,
    refiner: Refiner,
    mode: RefinementMode,
    seed: u64,
    cancellation: &CancellationToken,
) -> Result<Vec<u32>> {
    let row_count = terms.row_count();
    check_length("labels", row_count, current_labels.len())?;
    if let Some((values, dimensions)) = dense_vectors {
        check_length("dense vector values", dimensions * row_count, values.len())?;
    }
    let cluster_count = cluster_count.min(row_count);
    let current_labels: Vec<Option<u32>> = (current_labels.iter())
        .map(|label| label.filter(|&cluster| (cluster as usize) < cluster_count))
        .collect();
    let block_refiner = BlockRefiner {
        terms,
        dense_vectors,
        current_labels: &current_labels,
        refiner,
        mode,
        seed,
        cancellation,
    };
    if cluster_count <= MAX_CLUSTERS_PER_BLOCK {
        return block_refiner.refine_block(&Block::with_all_rows(row_count, cluster_count));
    }
    let group_refiner = BlockRefiner {
        current_labels: &vec![None; row_count],
        refiner: Refiner::Spherical,
        mode: RefinementMode::Incremental,
        ..block_refiner
    };
    let group_count = compute_group_count(cluster_count);
    let group_labels = group_refiner.refine_block(&Block::with_all_rows(row_count, group_count))?;
    let blocks = build_blocks(&group_labels, &current_labels, cluster_count);
    let labels_by_block: Vec<Vec<u32>> = blocks
        .par_iter()
        .map(|block| block_refiner.refine_block(block))
        .collect::<Result<_>>()?;
    let mut labels = vec![0; row_count];
    for (block, local_labels) in blocks.iter().zip(labels_by_block) {
        for (&row, local_label) in block.rows.iter().zip(local_labels) {
            labels[row] = block.clusters[local_label as usize];
        }
    }
    Ok(labels)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Error;
    use crate::test_support::*;

    fn refine(labels: &[Option<u32>], refiner: Refiner, mode: RefinementMode) -> Result<Vec<u32>> {
        let (rows, cancellation) = (generate_topic_rows(120, 4), CancellationToken::default());
        refine_partition(&rows, None, labels, 4, refiner, mode, 0, &cancellation)
    }

    #[test]
    fn every_refiner_recovers_the_topics_from_unrelated_labels() {
        use Refiner::*;
        let unrelated_labels: Vec<_> = (0..120).map(|row| Some(row / 30)).collect();
        for refiner in [
            Auto,
            KMeans,
            Spherical,
            Ir,
            Iv,
            Pam,
            Agglomerative,
            Divisive,
        ] {
            let labels = refine(&unrelated_labels, refiner, RefinementMode::Full).unwrap();
            assert!(matches_topics(&labels, 4), "{refiner:?}");
        }
    }

    #[test]
    fn an_optimal_partition_keeps_its_labels() {
        let expected: Vec<u32> = (0..120).map(|row| (row + 2) % 4).collect();
        let current_labels = crate::partitioning::to_initial_labels(&expected);
        for mode in [RefinementMode::Incremental, RefinementMode::Full] {
            assert_eq!(
                refine(&current_labels, Refiner::Auto, mode).unwrap(),
                expected
            );
        }
    }

    #[test]
    fn a_wrong_number_of_labels_is_rejected() {
        let error = Error::LengthMismatch {
            items: "labels",
            expected: 120,
            actual: 1,
        };
        assert_eq!(
            refine(&[None], Refiner::Auto, RefinementMode::Full),
            Err(error)
        );
    }
}
