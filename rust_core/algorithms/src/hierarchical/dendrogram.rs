//! Dendrograms, in the form of SciPy's linkage matrices.

use serde::{Deserialize, Serialize};

/// With `n` points, nodes below `n` are the points, and merge `i` creates node `n + i`.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Merge {
    pub left: usize,
    pub right: usize,
    pub height: f64,
    /// The number of points under the new node.
    pub size: usize,
}

impl Merge {
    pub(super) fn new([a, b]: [usize; 2], height: f32, size: usize) -> Self {
        Self {
            left: a.min(b),
            right: a.max(b),
            height: height.into(),
            size,
        }
    }
}

/// Each point's label without the last `cluster_count - 1` merges, numbered by first appearance.
pub fn cut_dendrogram(merges: &[Merge], cluster_count: usize) -> Vec<u32> {
    let point_count = merges.len() + 1;
    let kept_merges = &merges[..point_count - cluster_count.clamp(1, point_count)];
    let mut roots: Vec<usize> = (0..point_count + kept_merges.len()).collect();
    for (index, merge) in kept_merges.iter().enumerate().rev() {
        roots[merge.left] = roots[point_count + index];
        roots[merge.right] = roots[point_count + index];
    }
    let mut labels_by_root = vec![None; roots.len()];
    let mut label_count = 0;
    let get_label = |&root: &usize| {
        *labels_by_root[root].get_or_insert_with(|| {
            label_count += 1;
            label_count - 1
        })
    };
    roots[..point_count].iter().map(get_label).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cuts_undo_the_last_merges() {
        let merges = [
            Merge::new([1, 3], 1.0, 2),
            Merge::new([4, 2], 2.0, 3),
            Merge::new([0, 5], 3.0, 4),
        ];
        assert_eq!(cut_dendrogram(&merges, 0), [0, 0, 0, 0]);
        assert_eq!(cut_dendrogram(&merges, 2), [0, 1, 1, 1]);
        assert_eq!(cut_dendrogram(&merges, 3), [0, 1, 2, 1]);
        assert_eq!(cut_dendrogram(&merges, 9), [0, 1, 2, 3]);
    }
}
