//! The engine's side of the archive. Rows are flat lists, which SQLite binds in one call.

use std::collections::BTreeMap;

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::PyList;
use textshoal_engine::{ArchivedDocument, ChangeSet, ClusterId, query};

use super::{parse_json, serialize_json};
use crate::records::PyBatch;

#[pyclass(name = "ChangeSet", module = "textshoal._core", frozen)]
pub struct PyChangeSet(pub ChangeSet);

#[pymethods]
impl PyChangeSet {
    #[staticmethod]
    fn concatenate(py: Python<'_>, parts: Vec<Py<Self>>) -> Self {
        let mut changes = ChangeSet::default();
        py.detach(|| parts.iter().for_each(|part| changes.extend(&part.get().0)));
        Self(changes)
    }

    #[getter]
    fn arrival_count(&self) -> usize {
        self.0.arrivals().len()
    }

    fn get_progress(&self) -> Vec<u8> {
        serialize_json(self.0.progress())
    }

    fn list_removed_ids<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        PyList::new(py, self.0.removed_ids())
    }

    fn list_arrivals<'py>(
        &self,
        py: Python<'py>,
        first_number: usize,
        start: usize,
        count: usize,
    ) -> PyResult<Bound<'py, PyList>> {
        let mut values = Vec::new();
        let arrivals = self.0.arrivals().iter().enumerate().skip(start).take(count);
        for (index, arrival) in arrivals {
            let Some(arrival) = arrival else { continue };
            let (document, metadata) = (&arrival.document, &arrival.metadata);
            let earlier_index = Some(arrival.first_index).filter(|&first| first != index);
            // The decimal that the outputs show, which a plain conversion would lengthen.
            let score: f64 = document.score.to_string().parse()?;
            values.extend([
                (first_number + index).into_py_any(py)?,
                (earlier_index.map(|first| first_number + first)).into_py_any(py)?,
                document.id.as_str().into_py_any(py)?,
                (document.cluster_id.map(|id| self.0.resolve_alias(id))).into_py_any(py)?,
                arrival.timestamp_ms.into_py_any(py)?,
                u8::from(metadata.published_ms.is_some()).into_py_any(py)?,
                metadata.source.as_deref().into_py_any(py)?,
                metadata.url.as_deref().into_py_any(py)?,
                (&*metadata.headline).into_py_any(py)?,
                score.into_py_any(py)?,
                document.duplicate_of.as_deref().into_py_any(py)?,
                document.position.into_py_any(py)?,
                document.content_hash.into_py_any(py)?,
            ]);
        }
        PyList::new(py, values)
    }

    fn list_moves<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        let values = PyList::empty(py);
        for (document_id, cluster_id) in self.0.moves() {
            values.append(document_id)?;
            values.append(cluster_id)?;
        }
        Ok(values)
    }

    fn list_merges(&self) -> Vec<ClusterId> {
        let merges = self.0.list_merges().into_iter();
        merges.flat_map(<[ClusterId; 2]>::from).collect()
    }

    fn list_descriptions<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        let values = PyList::empty(py);
        for (id, description) in self.0.descriptions() {
            values.append(id)?;
            values.append(description.headline_id.as_deref())?;
            values.append(&description.summary)?;
            values.append(&description.label)?;
            values.append(description.terms.join(","))?;
        }
        Ok(values)
    }

    fn list_invalidated_ids(&self) -> Vec<ClusterId> {
        self.0.invalidated_ids().collect()
    }

    fn list_expiries(&self) -> Vec<u64> {
        let expiries = self.0.expiries();
        expiries.flat_map(|(id, flag)| [id, flag.into()]).collect()
    }
}

pub fn parse_archived_documents(json: &[u8]) -> PyResult<Vec<ArchivedDocument>> {
    parse_json("archived documents", json)
}

#[pyfunction]
pub fn update_archived_documents(
    py: Python<'_>,
    archived: &[u8],
    batch: &PyBatch,
    pending: Vec<Py<PyChangeSet>>,
) -> PyResult<Vec<u8>> {
    py.detach(|| {
        let pending: Vec<&ChangeSet> = pending.iter().map(|changes| &changes.get().0).collect();
        let archived = parse_archived_documents(archived)?;
        let updated = textshoal_engine::update_archived_documents(archived, &batch.0, &pending);
        let rows = updated.iter().map(|row| {
            let (id, duplicate_of) = (&row.id, &row.duplicate_of);
            (
                id,
                row.content_hash,
                row.cluster_id,
                row.score,
                duplicate_of,
                row.position,
                &row.source,
            )
        });
        Ok(serialize_json(rows.collect::<Vec<_>>()))
    })
}

#[pyfunction]
pub fn list_batch_ids<'py>(py: Python<'py>, batch: &PyBatch) -> PyResult<Bound<'py, PyList>> {
    PyList::new(py, batch.0.iter_ids().collect::<Vec<_>>())
}

#[pyfunction]
pub fn fold_search_text(text: &str) -> String {
    query::fold_search_text(text)
}

#[pyfunction]
pub fn fold_search_texts(py: Python<'_>, texts: &str) -> PyResult<String> {
    py.detach(|| {
        let mut texts: BTreeMap<u64, String> = parse_json("texts", texts.as_bytes())?;
        for text in texts.values_mut() {
            *text = query::fold_search_text(text);
        }
        Ok(serde_json::to_string(&texts).expect("strings are serializable"))
    })
}

#[pyfunction]
pub fn choose_timeline_bins(
    min: i64,
    max: i64,
    max_bin_count: usize,
    has_event_time: bool,
) -> (i64, i64, usize) {
    query::choose_timeline_bins(min, max, max_bin_count, has_event_time)
}
