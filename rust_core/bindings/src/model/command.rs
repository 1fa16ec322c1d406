use pyo3::prelude::*;
use textshoal_engine::{ClusterId, Command, SettingsChange, StreamPosition};

use super::engine::PyEngine;
use crate::calls::to_python;

#[pyclass(name = "Command", module = "textshoal._core", frozen)]
pub struct PyCommand(pub Command);

#[pymethods]
impl PyCommand {
    #[staticmethod]
    fn refine() -> Self {
        Self(Command::Refine)
    }

    #[staticmethod]
    fn begin_maintenance() -> Self {
        Self(Command::BeginMaintenance)
    }

    #[staticmethod]
    fn finish_maintenance() -> Self {
        Self(Command::FinishMaintenance)
    }

    /// An empty `scorer` selects the built-in one.
    #[staticmethod]
    fn configure(strictness: Option<f32>, scorer: Option<&str>) -> Self {
        let scorer = scorer.map(|json| (!json.is_empty()).then(|| json.into()));
        Self(Command::Configure(SettingsChange { strictness, scorer }))
    }

    #[staticmethod]
    fn configure_outputs(cluster_consumers: Vec<String>, publishes_moves: bool) -> Self {
        Self(Command::ConfigureOutputs(textshoal_engine::OutputOptions {
            cluster_consumers,
            publishes_moves,
        }))
    }

    #[staticmethod]
    fn erase_traces(document_ids: Vec<String>) -> Self {
        Self(Command::EraseTraces(document_ids))
    }

    #[staticmethod]
    fn publish_clusters() -> Self {
        Self(Command::PublishClusters)
    }

    #[staticmethod]
    fn combine_cluster_rows(lines: &[u8]) -> Self {
        Self(Command::CombineClusterRows(lines.to_vec()))
    }

    #[staticmethod]
    fn apply_merge_plan(py: Python<'_>, plan: &[u8]) -> PyResult<Self> {
        py.detach(|| Command::from_merge_plan(plan))
            .map(Self)
            .map_err(to_python)
    }

    #[staticmethod]
    fn merge_models(py: Python<'_>, engines: Vec<Py<PyEngine>>) -> Self {
        let states = py.detach(|| {
            engines
                .iter()
                .map(|engine| engine.get().0.clone_state())
                .collect()
        });
        Self(Command::MergeModels(states))
    }

    #[staticmethod]
    fn reserve_identifiers(cluster_count: u64, event_count: u64) -> Self {
        Self(Command::ReserveIdentifiers {
            cluster_count,
            event_count,
        })
    }

    #[staticmethod]
    fn merge_cluster_ids(pairs: Vec<(ClusterId, ClusterId)>) -> Self {
        Self(Command::MergeClusterIds(pairs))
    }

    #[staticmethod]
    fn republish_memberships(start_position: StreamPosition, document_ids: Vec<String>) -> Self {
        Self(Command::RepublishMemberships {
            start_position,
            document_ids,
        })
    }
}
