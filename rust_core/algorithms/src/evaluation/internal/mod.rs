//! Internal measures, which evaluate a clustering by the data alone.
//!
//! [`compute_cosine_measures`] takes linear time. [`compute_exact_measures`] and
//! [`compute_approximate_measures`] work in any distance space.

mod clustering;
mod cosine;
mod general;
mod measures;

pub use clustering::Clustering;
pub use cosine::compute_cosine_measures;
pub use general::{compute_approximate_measures, compute_exact_measures};
pub use measures::{
    ApproximateMeasures, ClusterSilhouette, CosineMeasures, ExactMeasures, PointMeasures,
};
