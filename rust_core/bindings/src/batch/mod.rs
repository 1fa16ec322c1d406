//! The batch methods: k-means, distances and the methods over them, measures, and the SOM.

mod feature_selection;
mod k_selection;
mod matrix;
mod measures;
mod partitioning;
mod som;
mod space;

use pyo3::prelude::*;
use textshoal_algorithms::{CancellationToken, Error, Result, run_in_thread_pool};

use crate::calls::{interruptible, to_python};

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<matrix::PySparseMatrix>()?;
    module.add_class::<som::PySom>()?;
    module.add_class::<space::Dendrogram>()?;
    module.add_class::<space::PyDistanceSpace>()?;
    for function in [
        wrap_pyfunction!(feature_selection::compute_term_gains, module)?,
        wrap_pyfunction!(feature_selection::compute_term_strengths, module)?,
        wrap_pyfunction!(k_selection::choose_k, module)?,
        wrap_pyfunction!(k_selection::compute_fpf_strengths, module)?,
        wrap_pyfunction!(k_selection::compute_kmeans_strengths, module)?,
        wrap_pyfunction!(measures::compute_approximate_measures, module)?,
        wrap_pyfunction!(measures::compute_cosine_measures, module)?,
        wrap_pyfunction!(measures::compute_exact_measures, module)?,
        wrap_pyfunction!(partitioning::find_nearest_centers, module)?,
        wrap_pyfunction!(partitioning::fit_kmeans, module)?,
        wrap_pyfunction!(partitioning::optimize_criterion, module)?,
        wrap_pyfunction!(space::normalize_distance_name, module)?,
    ] {
        module.add_function(function)?;
    }
    Ok(())
}

/// Runs an interruptible `task` in a new thread pool, since a shared one would not survive a fork.
fn run_parallel<T: Send>(
    py: Python<'_>,
    thread_count: Option<usize>,
    task: impl FnOnce(&CancellationToken) -> Result<T> + Send,
) -> PyResult<T> {
    interruptible(py, |cancellation| {
        run_in_thread_pool(thread_count.unwrap_or(0), || task(cancellation))
    })
}

/// Fails unless every one of `indices` is below `row_count`.
fn check_row_indices(indices: &[usize], row_count: usize) -> PyResult<()> {
    match indices.iter().find(|&&index| index >= row_count) {
        Some(index) => Err(to_python(Error::invalid_parameter(
            "a row index",
            format_args!("below {row_count}"),
            index,
        ))),
        None => Ok(()),
    }
}
