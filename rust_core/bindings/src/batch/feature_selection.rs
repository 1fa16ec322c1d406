use pyo3::prelude::*;
use textshoal_algorithms::feature_selection::{self, NeighborOptions};

use super::matrix::PySparseMatrix;
use super::run_parallel;

#[pyfunction]
pub fn compute_term_gains(py: Python<'_>, rows: &PySparseMatrix) -> Vec<f64> {
    py.detach(|| feature_selection::compute_term_gains(&rows.0))
}

#[pyfunction]
pub fn compute_term_strengths(
    py: Python<'_>,
    rows: &PySparseMatrix,
    min_similarity: f32,
    max_neighbors: usize,
    sample_size: usize,
    seed: u64,
    thread_count: Option<usize>,
) -> PyResult<Vec<f64>> {
    let options = NeighborOptions {
        min_similarity,
        max_neighbors,
        sample_size,
    };
    run_parallel(py, thread_count, |cancellation| {
        feature_selection::compute_term_strengths(&rows.0, options, seed, cancellation)
    })
}
