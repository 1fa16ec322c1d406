//! Hierarchical clustering in any distance space.

mod agglomerative;
mod dendrogram;
mod divisive;

pub use agglomerative::{Linkage, agglomerate};
pub use dendrogram::{Merge, cut_dendrogram};
pub use divisive::{SplitPriority, divide};
