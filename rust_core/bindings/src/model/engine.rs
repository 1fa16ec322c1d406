use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use textshoal_engine::query::ModelReader;
use textshoal_engine::{ClusterId, Engine, MaintenanceStatus, create_merge_plan};

use super::archive::PyChangeSet;
use super::command::PyCommand;
use super::result::PyBatchResult;
use super::{parse_json, serialize_json};
use crate::calls::{interruptible, to_python};
use crate::records::PyBatch;

/// The engine's locks are taken only with the GIL released, so the two cannot deadlock.
#[pyclass(name = "Engine", module = "textshoal._core", frozen)]
pub struct PyEngine(pub Engine);

impl PyEngine {
    fn read<T: Send>(&self, py: Python<'_>, query: impl FnOnce(ModelReader) -> T + Send) -> T {
        py.detach(|| self.0.read(query))
    }
}

#[pymethods]
impl PyEngine {
    #[new]
    fn new(settings: &[u8], thread_count: Option<usize>) -> PyResult<Self> {
        Engine::new(parse_json("settings", settings)?, thread_count)
            .map(Self)
            .map_err(to_python)
    }

    #[staticmethod]
    fn from_bytes(
        py: Python<'_>,
        data: &[u8],
        thread_count: Option<usize>,
    ) -> PyResult<(Self, Vec<u8>)> {
        let (engine, header) = py
            .detach(|| Engine::from_bytes(data, thread_count))
            .map_err(to_python)?;
        Ok((Self(engine), header))
    }

    fn to_bytes(&self, py: Python<'_>, header: &[u8]) -> Vec<u8> {
        py.detach(|| self.0.to_bytes(header))
    }

    fn add(&self, py: Python<'_>, batch: &PyBatch, result: &mut PyBatchResult) -> bool {
        py.detach(|| self.0.add(&batch.0, &mut result.0))
    }

    fn predict(&self, py: Python<'_>, batch: &PyBatch) -> PyBatchResult {
        PyBatchResult(py.detach(|| self.0.predict(&batch.0)))
    }

    fn validate_command(&self, py: Python<'_>, command: &PyCommand) -> PyResult<()> {
        py.detach(|| self.0.validate_command(&command.0))
            .map_err(to_python)
    }

    fn execute(
        &self,
        py: Python<'_>,
        command: &PyCommand,
        result: &mut PyBatchResult,
    ) -> PyResult<()> {
        interruptible(py, |cancellation| {
            self.0.execute(&command.0, &mut result.0, cancellation)
        })
    }

    fn get_maintenance_status(&self, py: Python<'_>) -> &'static str {
        match py.detach(|| self.0.get_maintenance_status()) {
            MaintenanceStatus::Fresh => "fresh",
            MaintenanceStatus::Stale => "stale",
            MaintenanceStatus::Running => "running",
            MaintenanceStatus::Ready => "ready",
        }
    }

    #[getter]
    fn maintenance_count(&self, py: Python<'_>) -> u64 {
        py.detach(|| self.0.get_maintenance_metrics()).run_count
    }

    #[getter]
    fn maintenance_seconds(&self, py: Python<'_>) -> f64 {
        py.detach(|| self.0.get_maintenance_metrics())
            .duration
            .as_secs_f64()
    }

    fn get_scorer(&self, py: Python<'_>) -> Option<String> {
        py.detach(|| self.0.get_scorer())
            .map(|json| json.to_string())
    }

    fn create_shard_summary(&self, py: Python<'_>) -> PyResult<Vec<u8>> {
        py.detach(|| self.0.create_shard_summary())
            .map_err(to_python)
    }

    #[staticmethod]
    fn create_merge_plan(py: Python<'_>, summaries: Vec<PyBackedBytes>) -> PyResult<Vec<u8>> {
        let summaries: Vec<&[u8]> = summaries.iter().map(|bytes| &bytes[..]).collect();
        interruptible(py, |cancellation| {
            create_merge_plan(&summaries, cancellation)
        })
    }

    fn resolve_merged_ids(&self, py: Python<'_>, assignment_lines: &[u8]) -> PyResult<Vec<u8>> {
        py.detach(|| self.0.resolve_merged_ids(assignment_lines))
            .map_err(to_python)
    }

    #[getter]
    fn position(&self, py: Python<'_>) -> u64 {
        self.read(py, |model| model.position())
    }

    fn get_document(&self, py: Python<'_>, document_id: &str) -> Vec<u8> {
        self.read(py, |model| serialize_json(model.get_document(document_id)))
    }

    fn get_cluster(&self, py: Python<'_>, cluster_id: i128) -> Vec<u8> {
        self.read(py, |model| {
            serialize_json(model.get_cluster(convert_cluster_id(cluster_id)))
        })
    }

    fn get_output_options(&self, py: Python<'_>) -> (Vec<String>, bool) {
        let options = self.read(py, |model| model.output_options().clone());
        (options.cluster_consumers, options.publishes_moves)
    }

    fn has_unpublished_clusters(&self, py: Python<'_>) -> bool {
        self.read(py, |model| model.has_unpublished_clusters())
    }

    fn get_stats(&self, py: Python<'_>) -> Vec<u8> {
        self.read(py, |model| serialize_json(model.get_stats()))
    }

    fn list_clusters(&self, py: Python<'_>, query: &[u8]) -> PyResult<Vec<u8>> {
        let query = parse_json("cluster query", query)?;
        Ok(self.read(py, |model| serialize_json(model.list_clusters(&query))))
    }

    fn list_cluster_ids(&self, py: Python<'_>, query: &[u8]) -> PyResult<Vec<ClusterId>> {
        let query = parse_json("cluster query", query)?;
        Ok(self.read(py, |model| model.list_cluster_ids(&query)))
    }

    fn list_members(
        &self,
        py: Python<'_>,
        cluster_id: i128,
        limit: Option<usize>,
        offset: usize,
        is_oldest_first: bool,
    ) -> Vec<u8> {
        let id = convert_cluster_id(cluster_id);
        self.read(py, |model| {
            serialize_json(model.list_members(id, limit, offset, is_oldest_first))
        })
    }

    fn find_documents(&self, py: Python<'_>, text: &str) -> Vec<u8> {
        self.read(py, |model| serialize_json(model.find_documents(text)))
    }

    fn get_version(&self, py: Python<'_>) -> (u64, u64) {
        self.read(py, |model| model.get_version())
    }

    fn resolve_cluster_id(&self, py: Python<'_>, cluster_id: i128) -> ClusterId {
        self.read(py, |model| {
            model.resolve_cluster_id(convert_cluster_id(cluster_id))
        })
    }

    fn export_window(&self, py: Python<'_>) -> (PyChangeSet, Vec<u64>) {
        self.read(py, |model| {
            let sizes = model
                .list_cluster_sizes()
                .into_iter()
                .flat_map(<[u64; 3]>::from);
            (PyChangeSet(model.export_window()), sizes.collect())
        })
    }

    fn export_changes(
        &self,
        py: Python<'_>,
        position: u64,
        event_count: u64,
    ) -> (Option<PyChangeSet>, Vec<u64>) {
        self.read(py, |model| {
            let changes = model.export_changes(position, event_count);
            (changes.map(PyChangeSet), model.list_retained_positions())
        })
    }

    fn list_events(&self, py: Python<'_>, since: u64, limit: Option<usize>) -> Vec<u8> {
        self.read(py, |model| serialize_json(model.list_events(since, limit)))
    }

    fn list_quality_samples(&self, py: Python<'_>) -> Vec<u8> {
        self.read(py, |model| serialize_json(model.list_quality_samples()))
    }

    fn list_labels_and_clusters(&self, py: Python<'_>) -> (Vec<i64>, Vec<i64>) {
        self.read(py, |model| model.list_labels_and_clusters())
    }

    fn build_timeline(
        &self,
        py: Python<'_>,
        cluster_ids: Vec<ClusterId>,
        max_bin_count: usize,
    ) -> Vec<u8> {
        self.read(py, |model| {
            serialize_json(model.build_timeline(&cluster_ids, max_bin_count))
        })
    }

    fn build_tree(
        &self,
        py: Python<'_>,
        limit: usize,
        includes_expired: bool,
    ) -> PyResult<Vec<u8>> {
        interruptible(py, |cancellation| {
            self.0
                .read(|model| model.build_tree(limit, includes_expired, cancellation))
                .map(serialize_json)
        })
    }

    fn build_map(&self, py: Python<'_>) -> PyResult<Vec<u8>> {
        interruptible(py, |cancellation| {
            self.0
                .read(|model| model.build_map(cancellation))
                .map(serialize_json)
        })
    }

    fn compute_validation(&self, py: Python<'_>) -> PyResult<Vec<u8>> {
        let sample = self.read(py, |model| model.create_validation_sample());
        interruptible(py, |cancellation| {
            sample.compute_measures(cancellation).map(serialize_json)
        })
    }

    fn check_k(&self, py: Python<'_>, max_k: Option<usize>) -> PyResult<Vec<u8>> {
        let sample = self.read(py, |model| model.create_validation_sample());
        interruptible(py, |cancellation| {
            sample.check_k(max_k, cancellation).map(serialize_json)
        })
    }
}

/// Results use -1 for "no cluster". It maps to an id that is never issued.
fn convert_cluster_id(id: i128) -> ClusterId {
    id.try_into().unwrap_or(ClusterId::MAX)
}
