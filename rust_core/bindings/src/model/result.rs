use numpy::PyArray1;
use pyo3::prelude::*;
use pyo3::types::PyList;
use textshoal_engine::{AssignmentTracker, BatchResult};

use super::archive::{PyChangeSet, parse_archived_documents};
use crate::calls::to_python;

#[pyclass(name = "BatchResult", module = "textshoal._core")]
#[derive(Default)]
pub struct PyBatchResult(pub BatchResult);

#[pymethods]
impl PyBatchResult {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    #[staticmethod]
    fn with_history(archived: Option<&[u8]>) -> PyResult<Self> {
        let archived = archived.map(parse_archived_documents).transpose()?;
        Ok(Self(BatchResult::with_history(archived)))
    }

    fn take_changes(&mut self) -> Option<PyChangeSet> {
        self.0.take_changes().map(PyChangeSet)
    }

    fn __len__(&self) -> usize {
        self.0.record_count()
    }

    fn get_cluster_ids<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<i64>> {
        let ids = self.0.assignments().map(|assignment| assignment?.cluster);
        PyArray1::from_iter(py, ids.map(|id| id.map_or(-1, |id| id as i64)))
    }

    fn get_scores<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<f64>> {
        let scores = self
            .0
            .assignments()
            .map(|assignment| assignment.map_or(0.0, |assignment| assignment.score.into()));
        PyArray1::from_iter(py, scores)
    }

    fn get_document_ids<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        PyList::new(py, self.0.document_ids())
    }

    fn get_canonical_ids<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        PyList::new(
            py,
            self.0
                .assignments()
                .map(|assignment| assignment?.duplicate_of.as_deref()),
        )
    }

    fn compute_counts(&self) -> (usize, usize, usize, usize, usize, usize) {
        let counts = self.0.compute_counts();
        (
            counts.document_count,
            counts.duplicate_count,
            counts.removal_count,
            counts.reject_count,
            counts.event_count,
            counts.replacement_count,
        )
    }

    fn serialize_records(&self) -> Vec<u8> {
        self.0.serialize_records()
    }

    fn serialize_assignments(&self, shard: Option<u64>) -> Vec<u8> {
        self.0.serialize_assignments(shard)
    }

    fn serialize_cluster_rows(&self, py: Python<'_>, shard: Option<u64>) -> Vec<u8> {
        py.detach(|| self.0.serialize_cluster_rows(shard))
    }

    fn serialize_rejects(&self, shard: Option<u64>) -> Vec<u8> {
        self.0.serialize_rejects(shard)
    }

    fn serialize_events(&self, shard: Option<u64>) -> Vec<u8> {
        self.0.serialize_events(shard)
    }
}

#[pyclass(name = "AssignmentTracker", module = "textshoal._core")]
#[derive(Default)]
pub struct PyAssignmentTracker(AssignmentTracker);

#[pymethods]
impl PyAssignmentTracker {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    fn read_lines(&mut self, py: Python<'_>, lines: &[u8]) -> PyResult<()> {
        py.detach(|| self.0.read_lines(lines)).map_err(to_python)
    }

    fn serialize_final_assignments(&self, py: Python<'_>) -> Vec<u8> {
        py.detach(|| self.0.serialize_final_assignments())
    }
}
