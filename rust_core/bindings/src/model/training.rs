use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;
use textshoal_engine::{DEFAULT_SCORER_JSON, SCORER_FEATURES};

use super::parse_json;
use crate::calls::interruptible;
use crate::records::PyBatch;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(get_default_scorer, module)?)?;
    module.add_function(wrap_pyfunction!(list_scorer_features, module)?)?;
    module.add_function(wrap_pyfunction!(collect_training_pairs, module)?)
}

#[pyfunction]
fn get_default_scorer() -> &'static str {
    DEFAULT_SCORER_JSON
}

#[pyfunction]
fn list_scorer_features() -> Vec<(&'static str, i8)> {
    SCORER_FEATURES.to_vec()
}

#[pyfunction]
fn collect_training_pairs<'py>(
    py: Python<'py>,
    settings: &[u8],
    batch: &PyBatch,
    labels: Vec<i64>,
) -> PyResult<Bound<'py, PyArray1<f32>>> {
    let settings = parse_json("settings", settings)?;
    let rows = interruptible(py, |cancellation| {
        textshoal_engine::collect_training_pairs(settings, &batch.0, labels, cancellation)
    })?;
    Ok(rows.into_pyarray(py))
}
