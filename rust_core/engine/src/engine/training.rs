//! Clusters a labelled stream to obtain training examples for the story scorer.

use std::sync::Arc;

use textshoal_algorithms::CancellationToken;
use textshoal_input::Batch;

use super::{Command, Engine};
use crate::config::Settings;
use crate::error::{Error, Result};
use crate::model::BatchResult;
use crate::stories::PairRecorder;

/// Ingests and fully refines `batch` in a new model, and returns a row for each pair that was
/// scored: its features, its target and its weight. `labels` has a story number for each record,
/// which is negative if it is unknown. No record may have an id.
pub fn collect_training_pairs(
    settings: Settings,
    batch: &Batch,
    labels: Vec<i64>,
    cancellation: &CancellationToken,
) -> Result<Vec<f32>> {
    let (engine, recorder) = (
        Engine::new(settings, Some(1))?,
        Arc::new(PairRecorder::new(labels)),
    );
    engine.update_state(|state| state.set_pair_recorder(recorder.clone()));
    let mut result = BatchResult::default();
    while !engine.add(batch, &mut result) {
        cancellation.check()?;
    }
    // Labels are looked up by position, which a rejected record would not take.
    let position = engine.state.read().position();
    if position != batch.records.len() as u64 {
        return Err(Error::invalid_value(
            "the number of valid training documents",
            position,
            batch.records.len().to_string(),
        ));
    }
    engine.execute(&Command::Refine, &mut result, cancellation)?;
    Ok(recorder.take_rows())
}
