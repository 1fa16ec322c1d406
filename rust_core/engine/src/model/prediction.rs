//! The assignments that records would get, without changing the model.

use std::ops::ControlFlow;

use textshoal_input::{Batch, Document, Record};

use super::ingest::{analyze_record, get_reject_reason};
use super::result::{Assignment, RejectReason};
use super::{BatchResult, ModelState};
use crate::deduplication::DeduplicationResult;
use crate::strategy::SearchScratch;
use crate::vectorization::{AnalyzedDocument, AnalyzerPool};

impl ModelState {
    /// The assignment that each record would get, with no cluster where it would start a new one.
    pub(crate) fn predict_records(&self, batch: &Batch, analyzers: &AnalyzerPool) -> BatchResult {
        let (mut result, mut scratch) = (BatchResult::default(), SearchScratch::default());
        analyzers.run_pipeline(
            &batch.records,
            |record| analyze_record(record, analyzers, self.settings()),
            |record, analyzed| {
                let assignment = match (record, analyzed) {
                    (Record::Document(document), Some(analyzed)) => {
                        self.predict_document(document, analyzed, &mut scratch)
                    }
                    _ => Err(get_reject_reason(record)),
                };
                result.push_outcome(assignment, batch);
                ControlFlow::Continue(())
            },
        );
        result
    }

    fn predict_document(
        &self,
        document: &Document,
        mut analyzed: AnalyzedDocument,
        scratch: &mut SearchScratch,
    ) -> Result<Assignment, RejectReason> {
        self.validate_vector(document, &analyzed)?;
        let replaced_position = self.find_previous_version(document);
        if let Some(assignment) = self.find_redelivery(replaced_position, &analyzed) {
            return Ok(assignment);
        }
        let (
            terms,
            DeduplicationResult {
                canonical_position, ..
            },
        ) = self.deduplicate(&mut analyzed, replaced_position);
        let cluster = match canonical_position {
            Some(canonical_position) => self.match_duplicate(canonical_position),
            None => self
                .prepare_incoming(&terms, &analyzed)
                .and_then(|incoming| {
                    self.strategy
                        .predict_cluster(incoming, &self.store, &self.space, scratch)
                }),
        };
        Ok(Assignment {
            id: document.id.as_deref().map(Into::into),
            cluster: cluster.map(|cluster| self.store[cluster.slot].id),
            score: cluster.map_or(0.0, |cluster| cluster.score),
            duplicate_of: canonical_position
                .map(|position| self.store.window()[position].id.clone()),
            position: self.position(),
            ..Assignment::default()
        })
    }
}
