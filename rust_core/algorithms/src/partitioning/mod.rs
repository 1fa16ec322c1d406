//! Optimization of a partition under a criterion, and the refinement of a stream's topics.
//!
//! [`refine_partition`] is the entry point of the stream. [`MultiStartSearch`] is that of the
//! multi-viewpoint estimator.

mod blocks;
mod corpus;
mod criterion;
mod distance_based;
mod incremental;
mod latent;
mod merging;
mod options;
mod refinement;
mod refiner;
mod score;
mod search;

pub(crate) use corpus::Corpus;
pub use corpus::DenseVectors;
pub use criterion::Criterion;
pub(crate) use incremental::to_initial_labels;
pub use incremental::{OptimizedPartition, PassLimits, optimize_partition};
pub(crate) use latent::LatentSpace;
pub use merging::Affinity;
pub(crate) use merging::ClusterMerger;
pub use options::{RefinementMode, Refiner};
pub use refinement::refine_partition;
pub(crate) use score::{PartitionEvaluator, PartitionScore};
pub use search::MultiStartSearch;
