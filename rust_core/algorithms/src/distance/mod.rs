//! Distance functions, and the spaces of points that they define.
//!
//! [`Distance::build_space`] gives a [`DistanceSpace`], the only input of FPF, k-medoids, the
//! hierarchical methods and the general quality measures.

mod assignment;
mod functions;
mod matrix;
mod space;
mod vector_space;

pub use assignment::Assignment;
pub use functions::Distance;
pub(crate) use functions::snap_to_zero;
pub use matrix::DistanceMatrix;
pub use space::{DistanceSpace, WeightedSumSpace};
