//! Dimensionality reduction: from weighted terms to a dense vector.

use std::sync::OnceLock;

use textshoal_algorithms::linear_algebra::{
    ProjectionKind, QuantizedVector, RandomProjection, quantize,
};

use crate::config::{Reduction, Settings};
use crate::ids::{TermId, TermKey};
use crate::schema;
use crate::vocabulary::{TermCount, TermWeighter};

/// The weight of the random direction of a term outside the LSI basis. Without it, documents on
/// a new subject would have a zero vector.
const UNFITTED_TERM_SCALE: f32 = 0.2;

/// An LSI basis over the most frequent terms.
#[derive(Debug, Clone)]
pub struct LsiProjection {
    pub dimensions: usize,
    /// Row-major, with `dimensions` values in each row.
    pub loadings: Vec<f32>,
    pub rows_by_term: Vec<Option<u32>>,
}

impl LsiProjection {
    fn get_direction(&self, id: TermId) -> Option<&[f32]> {
        let row = (*self.rows_by_term.get(id as usize)?)? as usize;
        self.loadings
            .get(row.checked_mul(self.dimensions)?..)?
            .get(..self.dimensions)
    }
}

#[derive(Debug, Clone, Default)]
pub struct Reducer {
    lsi_projection: Option<LsiProjection>,
    random_projection: OnceLock<RandomProjection>,
}

impl Reducer {
    pub fn new(lsi_projection: Option<LsiProjection>) -> Self {
        Self {
            lsi_projection,
            random_projection: OnceLock::new(),
        }
    }

    pub fn reduce_terms(
        &self,
        settings: &Settings,
        terms: impl Iterator<Item = (TermCount, TermKey)>,
        weighter: TermWeighter,
    ) -> QuantizedVector {
        let random_projection = self.random_projection.get_or_init(|| {
            let kind = match settings.reduce {
                Some(Reduction::Achlioptas) => ProjectionKind::Signs,
                Some(Reduction::AchlioptasSparse) => ProjectionKind::SparseSigns,
                _ => ProjectionKind::Gaussian,
            };
            RandomProjection::new(kind, settings.dimensions, settings.seed)
        });
        let random_scale = if self.lsi_projection.is_some() {
            UNFITTED_TERM_SCALE
        } else {
            1.0
        };
        let mut sums = vec![0.0; random_projection.dimensions()];
        for (term, key) in terms {
            let (direction, scale) = match self
                .lsi_projection
                .as_ref()
                .and_then(|lsi| lsi.get_direction(term.id()))
            {
                Some(direction) => (direction, 1.0),
                None => (random_projection.direction(key), random_scale),
            };
            let weight = scale * weighter.compute_weight(term);
            for (sum, value) in sums.iter_mut().zip(direction) {
                *sum += weight * value;
            }
        }
        quantize(&sums)
    }

    pub(super) fn remove_terms(&mut self, is_evicted: &[bool]) {
        if let Some(lsi) = &mut self.lsi_projection {
            for (row, &is_evicted) in lsi.rows_by_term.iter_mut().zip(is_evicted) {
                row.take_if(|_| is_evicted);
            }
        }
    }

    pub(super) fn to_schema(&self) -> Option<schema::LsiProjection> {
        let LsiProjection {
            dimensions,
            loadings,
            rows_by_term,
        } = self.lsi_projection.clone()?;
        Some(schema::LsiProjection {
            dimensions,
            loadings,
            rows_by_term,
        })
    }

    pub(super) fn from_schema(stored: Option<schema::LsiProjection>) -> Self {
        Self::new(stored.map(
            |schema::LsiProjection {
                 dimensions,
                 loadings,
                 rows_by_term,
             }| LsiProjection {
                dimensions,
                loadings,
                rows_by_term,
            },
        ))
    }
}
