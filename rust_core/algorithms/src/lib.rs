//! Batch mathematics: clustering methods, distances and measures. It holds no stream state.
//!
//! A module imports only from lower layers:
//!
//! | layer | modules |
//! |---|---|
//! | 0 | `cancellation`, `error`, [`random`], [`simd`], `threads` |
//! | 1 | [`linear_algebra`] |
//! | 2 | [`distance`] |
//! | 3 | [`feature_selection`], [`fpf`], [`hierarchical`], [`kmeans`], [`medoids`], [`naive_bayes`], [`som`] |
//! | 4 | [`partitioning`] |
//! | 5 | [`evaluation`] |
//!
//! Every result is bit-identical on any CPU and with any number of threads: sums run in a fixed
//! order with no fused multiply-add, and transcendental functions come from `libm`.

pub mod distance;
pub mod evaluation;
pub mod feature_selection;
pub mod fpf;
pub mod hierarchical;
pub mod kmeans;
pub mod linear_algebra;
pub mod medoids;
pub mod naive_bayes;
pub mod partitioning;
pub mod random;
pub mod simd;
pub mod som;

mod cancellation;
mod error;
#[cfg(test)]
mod test_support;
mod threads;

pub use cancellation::CancellationToken;
pub use error::{Error, Result, check_length};
pub use random::Rng;
pub use threads::run_in_thread_pool;
