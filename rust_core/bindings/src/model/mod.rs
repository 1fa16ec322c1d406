//! The streaming model, its commands and its results.

mod archive;
mod command;
mod engine;
mod result;
mod training;
mod vectorizer;

use pyo3::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;
use textshoal_engine::text::ANALYZER_IDENTITY;
use textshoal_engine::{Error, SCORER_IDENTITY};

use crate::calls::to_python;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("ANALYZER_IDENTITY", ANALYZER_IDENTITY)?;
    module.add("SCORER_IDENTITY", SCORER_IDENTITY.as_str())?;
    module.add_function(wrap_pyfunction!(archive::choose_timeline_bins, module)?)?;
    module.add_function(wrap_pyfunction!(archive::fold_search_text, module)?)?;
    module.add_function(wrap_pyfunction!(archive::fold_search_texts, module)?)?;
    module.add_function(wrap_pyfunction!(archive::list_batch_ids, module)?)?;
    module.add_function(wrap_pyfunction!(
        archive::update_archived_documents,
        module
    )?)?;
    module.add_class::<archive::PyChangeSet>()?;
    module.add_class::<command::PyCommand>()?;
    module.add_class::<engine::PyEngine>()?;
    module.add_class::<result::PyAssignmentTracker>()?;
    module.add_class::<result::PyBatchResult>()?;
    training::register(module)?;
    module.add_class::<vectorizer::PyVectorizer>()
}

/// `name` identifies the argument in the error.
fn parse_json<T: DeserializeOwned>(name: &'static str, json: &[u8]) -> PyResult<T> {
    serde_json::from_slice(json).map_err(|error| {
        to_python(Error::InvalidJson {
            name,
            reason: error.to_string(),
        })
    })
}

fn serialize_json(view: impl Serialize) -> Vec<u8> {
    serde_json::to_vec(&view).expect("views are serializable")
}
