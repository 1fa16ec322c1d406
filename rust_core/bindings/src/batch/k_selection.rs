use numpy::{PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;
use textshoal_algorithms::distance::Distance;
use textshoal_algorithms::evaluation::{self, KCandidate, prediction_strength};
use textshoal_algorithms::kmeans::{Initialization, KMeans, StoppingRule};
use textshoal_algorithms::linear_algebra::SparseMatrix;
use textshoal_algorithms::partitioning::RefinementMode;

use super::matrix::PySparseMatrix;
use super::partitioning::get_geometry;
use super::run_parallel;

#[pyfunction]
pub fn compute_kmeans_strengths(
    py: Python<'_>,
    rows: &PySparseMatrix,
    max_k: usize,
    spherical: bool,
    split_count: usize,
    seed: u64,
    thread_count: Option<usize>,
) -> PyResult<Vec<f64>> {
    run_parallel(py, thread_count, |cancellation| {
        let geometry = get_geometry(spherical);
        let rows = geometry.prepare_rows(&rows.0);
        let kmeans = KMeans {
            geometry,
            initialization: Initialization::KMeansPlusPlus,
            initialization_count: 3,
            stopping_rule: StoppingRule::with_relative_tolerance(&rows, 100, 1e-4),
        };
        prediction_strength::compute_kmeans_strengths(
            &rows,
            &kmeans,
            max_k,
            split_count,
            seed,
            cancellation,
        )
    })
}

#[pyfunction]
pub fn compute_fpf_strengths(
    py: Python<'_>,
    rows: &PySparseMatrix,
    max_k: usize,
    distance: &str,
    seed: u64,
    thread_count: Option<usize>,
) -> PyResult<Vec<f64>> {
    run_parallel(py, thread_count, |cancellation| {
        let space = distance.parse::<Distance>()?.build_space(&rows.0)?;
        prediction_strength::compute_fpf_strengths(&*space, max_k, seed, cancellation)
    })
}

#[derive(FromPyObject)]
pub enum Documents<'py> {
    Terms(Bound<'py, PySparseMatrix>),
    Vectors(PyReadonlyArray2<'py, f32>),
}

/// The fields of a [`KCandidate`].
type CandidateTuple = (usize, f64, Option<f64>, Option<f64>);

#[pyfunction]
pub fn choose_k(
    py: Python<'_>,
    documents: Documents<'_>,
    max_k: usize,
    seed: u64,
    thread_count: Option<usize>,
) -> PyResult<(usize, Vec<CandidateTuple>)> {
    let mut empty_rows = SparseMatrix::new(0);
    let (terms, dense_vectors) = match &documents {
        Documents::Terms(rows) => (&rows.get().0, None),
        Documents::Vectors(vectors) => {
            for _ in 0..vectors.shape()[0] {
                empty_rows.push_row([]);
            }
            (&empty_rows, Some((vectors.as_slice()?, vectors.shape()[1])))
        }
    };
    let selection = run_parallel(py, thread_count, |cancellation| {
        evaluation::choose_k(
            terms,
            dense_vectors,
            None,
            max_k,
            RefinementMode::Full,
            seed,
            cancellation,
        )
    })?;
    let to_tuple = |point: &KCandidate| (point.k, point.score, point.tibshirani, point.fpf);
    Ok((
        selection.best_k,
        selection.curve.iter().map(to_tuple).collect(),
    ))
}
