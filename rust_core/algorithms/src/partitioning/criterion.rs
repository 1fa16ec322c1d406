//! The objective functions of a partition.

/// An objective to maximize over unit rows. It is a sum over clusters, where cluster `r` has `n_r`
/// of the `n` rows, `D_r` is the sum of its rows, and `D` is the sum of all rows.
///
/// I_R and I_V are the multi-viewpoint criteria of Nguyen, Chen and Chan.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Criterion {
    /// `|D_r|`: the sum of each row's cosine with its center.
    Spherical,
    /// `n_r^(alpha - 1) * (f |D_r|^2 - (f - 1) D_r.D)`, with `f = (n + n_r) / (n - n_r)`.
    Ir { alpha: f64 },
    /// `g |D_r| - (g - 1) D_r.D / |D_r|`, with `g = (n + |D_r|) / (n - n_r)`.
    Iv,
}

impl Criterion {
    /// I_R with the exponent that its authors recommend.
    pub const IR: Self = Self::Ir { alpha: 0.3 };

    /// One cluster's contribution, in a partition of `row_count` rows.
    pub(super) fn evaluate_cluster(self, row_count: f64, cluster: ClusterStatistics) -> f64 {
        match self {
            Self::Spherical => cluster.norm(),
            Self::Ir { alpha } => {
                compute_ir_weight(cluster.size, alpha) * cluster.unweighted_ir(row_count)
            }
            Self::Iv => cluster.iv(row_count),
        }
    }
}

/// What a criterion needs of one cluster.
#[derive(Debug, Clone, Copy)]
pub(super) struct ClusterStatistics {
    /// `n_r`
    pub size: f64,
    /// `|D_r|^2`
    pub squared_norm: f64,
    /// `D_r.D`
    pub dot_with_total: f64,
}

impl ClusterStatistics {
    #[inline(always)]
    pub fn norm(self) -> f64 {
        self.squared_norm.max(0.0).sqrt()
    }

    #[inline(always)]
    pub fn unweighted_ir(self, row_count: f64) -> f64 {
        let f = (row_count + self.size) / (row_count - self.size).max(1.0);
        f * self.squared_norm - (f - 1.0) * self.dot_with_total
    }

    #[inline(always)]
    pub fn iv(self, row_count: f64) -> f64 {
        let norm = self.norm();
        let g = (row_count + norm) / (row_count - self.size).max(1.0);
        let value = g * norm - (g - 1.0) * self.dot_with_total / norm;
        // A smaller norm is the rounding error of a zero sum, which has no direction.
        if norm > 1e-2 { value } else { 0.0 }
    }
}

/// `n_r^(alpha - 1)`
pub(super) fn compute_ir_weight(size: f64, alpha: f64) -> f64 {
    libm::pow(size.max(1.0), alpha - 1.0)
}

/// The oracle of the incremental methods: evaluates `criterion` from dense rows.
#[cfg(test)]
pub(super) fn evaluate_by_definition(
    criterion: Criterion,
    rows: &[Vec<f64>],
    labels: &[u32],
) -> f64 {
    use std::collections::BTreeMap;

    use crate::test_support::dot;

    let mut clusters = BTreeMap::<u32, Vec<&Vec<f64>>>::new();
    for (row, &label) in rows.iter().zip(labels) {
        clusters.entry(label).or_default().push(row);
    }
    let evaluate = |members: &Vec<&Vec<f64>>| {
        let dot_with_sum =
            |row: &Vec<f64>| members.iter().map(|member| dot(row, member)).sum::<f64>();
        let norm = members
            .iter()
            .copied()
            .map(dot_with_sum)
            .sum::<f64>()
            .sqrt();
        let dot_with_total: f64 = rows.iter().map(dot_with_sum).sum();
        let (n, size) = (rows.len() as f64, members.len() as f64);
        let (f, g) = ((n + size) / (n - size), (n + norm) / (n - size));
        match criterion {
            Criterion::Spherical => norm,
            Criterion::Ir { alpha } => {
                size.powf(alpha - 1.0) * (f * norm * norm - (f - 1.0) * dot_with_total)
            }
            Criterion::Iv => g * norm - (g - 1.0) * dot_with_total / norm,
        }
    };
    clusters.values().map(evaluate).sum()
}
