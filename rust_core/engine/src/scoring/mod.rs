//! Decides whether two documents, or groups of documents, report the same event.

mod features;
mod group;
mod network;
mod sparse_sum;
mod vector;
mod weights;

pub use features::{
    FEATURES, MINUTES_PER_DAY, Pair, PairFeatures, blend_similarities, compress, compute_dot,
};
pub use group::{Group, Minute};
pub use vector::{Entry, StoryVector, TERM, WeightedTerm};
pub use weights::{DEFAULT_SCORER_JSON, LearnedScorer, SCORER_IDENTITY};

pub trait StoryScorer {
    /// The log-odds that a document of the query and a document of the candidate report one event.
    fn compute_logit(&self, pair: &PairFeatures) -> f32;
}

/// Doubling `strictness` multiplies the odds that every decision needs by two to this power.
const STRICTNESS_EXPONENT: f32 = 3.0;

/// The logits at which decisions change. The gaps between them keep refinement from undoing itself.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Thresholds {
    /// A document joins a story at or above this, and two stories merge at or above `merge`.
    pub join: f32,
    pub merge: f32,
    /// A story is split below this, and a document leaves its story below `detach`.
    pub split: f32,
    pub detach: f32,
}

impl Thresholds {
    pub fn new(strictness: f32) -> Self {
        let offset = STRICTNESS_EXPONENT * libm::logf(strictness);
        Self {
            join: offset,
            merge: offset - 0.3,
            split: offset - 1.0,
            detach: offset - 0.9,
        }
    }
}

pub fn convert_to_probability(logit: f32) -> f32 {
    1.0 / (1.0 + libm::expf(-logit))
}
