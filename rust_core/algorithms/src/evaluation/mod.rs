//! Measures of a clustering's quality, and the choice of the number of clusters.

pub mod internal;
mod k_selection;
mod nested_partitions;
pub mod prediction_strength;

pub use k_selection::{KCandidate, KSelection, choose_k};
