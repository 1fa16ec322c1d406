use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;
use serde::Serialize;
use textshoal_algorithms::check_length;
use textshoal_algorithms::evaluation::internal::{self, Clustering, PointMeasures};

use super::matrix::PySparseMatrix;
use super::space::PyDistanceSpace;
use super::{check_row_indices, run_parallel};

/// The aggregate measures as JSON, each point's distance to its cluster, and its silhouette.
type MeasuresTuple<'py> = (String, Bound<'py, PyArray1<f64>>, Bound<'py, PyArray1<f64>>);

fn convert_measures<'py>(
    py: Python<'py>,
    aggregates: &impl Serialize,
    points: &[PointMeasures],
) -> MeasuresTuple<'py> {
    let (distances, silhouettes): (Vec<f64>, Vec<f64>) = points
        .iter()
        .map(|point| (point.intra_distance, point.silhouette))
        .unzip();
    let json = serde_json::to_string(aggregates).expect("measures are plain numbers");
    (
        json,
        distances.into_pyarray(py),
        silhouettes.into_pyarray(py),
    )
}

#[pyfunction]
pub fn compute_cosine_measures<'py>(
    py: Python<'py>,
    rows: &PySparseMatrix,
    labels: Vec<u32>,
) -> PyResult<(MeasuresTuple<'py>, MeasuresTuple<'py>)> {
    let measures = run_parallel(py, None, |_| {
        check_length("labels", rows.0.row_count(), labels.len())?;
        Ok(internal::compute_cosine_measures(&rows.0, &labels))
    })?;
    Ok((
        convert_measures(py, &measures.exact, &measures.exact.points),
        convert_measures(py, &measures.approximate, &measures.approximate.points),
    ))
}

#[pyfunction]
pub fn compute_exact_measures<'py>(
    py: Python<'py>,
    space: &PyDistanceSpace,
    labels: Vec<u32>,
) -> PyResult<MeasuresTuple<'py>> {
    let measures = space.run_task(py, |space, cancellation| {
        internal::compute_exact_measures(space, &Clustering::new(&labels), cancellation)
    })?;
    Ok(convert_measures(py, &measures, &measures.points))
}

#[pyfunction]
pub fn compute_approximate_measures<'py>(
    py: Python<'py>,
    space: &PyDistanceSpace,
    labels: Vec<u32>,
    centers: Vec<usize>,
) -> PyResult<MeasuresTuple<'py>> {
    check_row_indices(&centers, space.point_count())?;
    let measures = space.run_task(py, |space, cancellation| {
        internal::compute_approximate_measures(
            space,
            &Clustering::new(&labels),
            &centers,
            cancellation,
        )
    })?;
    Ok(convert_measures(py, &measures, &measures.points))
}
