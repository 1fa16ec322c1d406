use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;
use textshoal_engine::Vectorizer;
use textshoal_engine::persistence::{deserialize_vectorizer, serialize_vectorizer};

use super::parse_json;
use crate::calls::to_python;
use crate::records::PyBatch;

/// SciPy's `indptr`, `indices` and `data`.
type CsrArrays<'py> = (
    Bound<'py, PyArray1<i64>>,
    Bound<'py, PyArray1<i32>>,
    Bound<'py, PyArray1<f32>>,
);

#[pyclass(name = "Vectorizer", module = "textshoal._core")]
pub struct PyVectorizer(Vectorizer);

#[pymethods]
impl PyVectorizer {
    #[new]
    fn new(settings: &[u8], thread_count: Option<usize>) -> PyResult<Self> {
        Vectorizer::new(parse_json("settings", settings)?, thread_count)
            .map(Self)
            .map_err(to_python)
    }

    #[staticmethod]
    fn from_bytes(data: &[u8], thread_count: Option<usize>) -> PyResult<Self> {
        deserialize_vectorizer(data, thread_count)
            .map(Self)
            .map_err(to_python)
    }

    fn to_bytes(&self) -> Vec<u8> {
        serialize_vectorizer(&self.0)
    }

    fn __len__(&self) -> usize {
        self.0.term_count()
    }

    fn transform_batch<'py>(
        &mut self,
        py: Python<'py>,
        batch: &PyBatch,
        should_fit: bool,
    ) -> PyResult<CsrArrays<'py>> {
        let matrix = py
            .detach(|| self.0.transform_batch(&batch.0, should_fit))
            .map_err(to_python)?;
        let (row_starts, indices, values) = matrix.into_parts();
        Ok((
            PyArray1::from_iter(py, row_starts.into_iter().map(|start| start as i64)),
            PyArray1::from_iter(py, indices.into_iter().map(|index| index as i32)),
            values.into_pyarray(py),
        ))
    }

    fn list_terms(&self) -> Vec<String> {
        self.0.list_terms()
    }
}
