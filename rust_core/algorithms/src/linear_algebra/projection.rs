//! Random projection with no per-term state, which is therefore stable as the vocabulary grows.

use rand::{RngExt, SeedableRng};

use crate::Rng;

/// A term's direction is a slice of one seeded pool. Its hash selects one of this many offsets.
const OFFSET_COUNT: usize = 1 << 17;

/// The distribution of a projection's entries.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ProjectionKind {
    Gaussian,
    /// Achlioptas: plus or minus one.
    Signs,
    /// Achlioptas: zero with probability 2/3.
    SparseSigns,
}

#[derive(Debug, Clone)]
pub struct RandomProjection {
    dimensions: usize,
    pool: Vec<f32>,
}

impl RandomProjection {
    pub fn new(kind: ProjectionKind, dimensions: usize, seed: u64) -> Self {
        let mut rng = Rng::seed_from_u64(seed);
        let sqrt_3 = 3f32.sqrt();
        let mut draw_entry = || match kind {
            ProjectionKind::Gaussian => {
                let radius = (-2.0 * libm::logf(1.0 - rng.random::<f32>())).sqrt();
                radius * libm::cosf(std::f32::consts::TAU * rng.random::<f32>())
            }
            ProjectionKind::Signs => [-1.0, 1.0][rng.random_range(0..2)],
            ProjectionKind::SparseSigns => {
                [-sqrt_3, 0.0, 0.0, 0.0, 0.0, sqrt_3][rng.random_range(0..6)]
            }
        };
        let scale = (dimensions as f32).sqrt().recip();
        let pool = (0..OFFSET_COUNT + dimensions).map(|_| scale * draw_entry());
        Self {
            dimensions,
            pool: pool.collect(),
        }
    }

    pub fn dimensions(&self) -> usize {
        self.dimensions
    }

    /// The direction of the term with `term_hash`. Its expected norm is 1.
    #[inline]
    pub fn direction(&self, term_hash: u64) -> &[f32] {
        &self.pool[(term_hash >> 40) as usize % OFFSET_COUNT..][..self.dimensions]
    }
}

#[cfg(test)]
mod tests {
    use xxhash_rust::xxh3::xxh3_64;

    use super::*;

    #[test]
    fn directions_are_nearly_orthonormal() {
        for kind in [
            ProjectionKind::Gaussian,
            ProjectionKind::Signs,
            ProjectionKind::SparseSigns,
        ] {
            let projection = RandomProjection::new(kind, 1024, 7);
            let get_direction = |term: u8| projection.direction(xxh3_64(&[term]));
            for (a, b) in (0..30).flat_map(|a| (0..=a).map(move |b| (a, b))) {
                let pairs = get_direction(a).iter().zip(get_direction(b));
                let dot: f32 = pairs.map(|(x, y)| x * y).sum();
                assert!(
                    (dot - f32::from(a == b)).abs() < 0.17,
                    "{kind:?} {a} {b}: {dot}"
                );
            }
        }
    }
}
