//! From a record to its assignment.

use std::ops::ControlFlow;

use compact_str::{CompactString, format_compact};
use textshoal_input::{Batch, Document, Record};

use super::result::{Assignment, RejectReason};
use super::{BatchResult, DocumentTotals, ModelState};
use crate::config::Settings;
use crate::deduplication::{DeduplicationResult, Deduplicator};
use crate::ids::StreamPosition;
use crate::store::{DocumentFeatures, StoredDocument};
use crate::strategy::{ClusterMatch, IncomingDocument};
use crate::vectorization::{AnalyzedDocument, AnalyzerPool, TextDetails};
use crate::vocabulary::TermCount;

/// Bounds one call, so that its caller can handle signals and release the lock.
const MAX_RECORDS_PER_CALL: usize = 8_192;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum IngestOutcome {
    Continue,
    /// The pending refit must be applied before the next record.
    RefitRequired,
}

impl ModelState {
    /// Ingests some of the records of `batch` that have no entry in `result`. It stops early
    /// where maintenance or a refit is due.
    pub(crate) fn ingest_records(
        &mut self,
        batch: &Batch,
        analyzers: &AnalyzerPool,
        result: &mut BatchResult,
    ) -> IngestOutcome {
        let remaining = batch
            .records
            .get(result.record_count()..)
            .unwrap_or_default();
        let record_count = remaining
            .len()
            .min(MAX_RECORDS_PER_CALL)
            .min(self.count_records_until_maintenance());
        let settings = self.space.settings().clone();
        let mut outcome = IngestOutcome::Continue;
        analyzers.run_pipeline(
            &remaining[..record_count],
            |record| analyze_record(record, analyzers, &settings),
            |record, analyzed| {
                if let Some(analyzed) = &analyzed
                    && self.space.vocabulary().allocated_count() + analyzed.analysis.tokens.len()
                        > settings.max_terms
                {
                    // A refit refers to terms by id, and eviction frees ids for reuse.
                    if self.maintenance.pending_refit().is_some() {
                        outcome = IngestOutcome::RefitRequired;
                        return ControlFlow::Break(());
                    }
                    self.evict_terms();
                }
                let assignment = match (record, analyzed) {
                    (Record::Document(document), Some(analyzed)) => {
                        self.ingest_document(analyzers, document, analyzed, result)
                    }
                    (Record::Removal { id }, _) => Ok(self.ingest_removal(analyzers, id, result)),
                    _ => Err(get_reject_reason(record)),
                };
                result.push_outcome(assignment, batch);
                self.publish_due_changes(analyzers, result);
                self.start_maintenance_clock();
                if self.is_refit_due() {
                    outcome = IngestOutcome::RefitRequired;
                }
                if outcome == IngestOutcome::RefitRequired || self.is_maintenance_due() {
                    ControlFlow::Break(())
                } else {
                    ControlFlow::Continue(())
                }
            },
        );
        outcome
    }

    fn ingest_document(
        &mut self,
        analyzers: &AnalyzerPool,
        document: &Document,
        mut analyzed: AnalyzedDocument,
        result: &mut BatchResult,
    ) -> Result<Assignment, RejectReason> {
        self.validate_vector(document, &analyzed)?;
        let replaced_position = self.find_previous_version(document);
        if let Some(assignment) = self.find_redelivery(replaced_position, &analyzed) {
            return Ok(assignment);
        }
        let archived =
            (document.id.as_ref()).and_then(|id| self.find_archived_document(id, result));
        let is_replacement = replaced_position.is_some() || archived.is_some();
        if let Some(archived) = archived {
            if archived.content_hash == Some(analyzed.content_hash.cast_signed()) {
                return Ok(archived.into());
            }
            self.subtract_archived_document(&archived, result);
        }
        if !analyzed.is_empty() {
            self.space.initialize_vector_length(analyzed.dense.len());
        }
        if let Some(published_ms) = analyzed.metadata.published_ms {
            self.store
                .observe_timestamp(published_ms, analyzed.metadata.source.as_deref());
        }
        let position = self.position();
        let (terms, deduplication) = self.deduplicate(&mut analyzed, replaced_position);
        deduplication.update_cache(&mut self.passage_cache, &analyzed.analysis, position);
        let mut timestamp_ms = self.get_timestamp_ms(&analyzed);
        let (cluster, features) = match deduplication.canonical_position {
            Some(canonical_position) => (self.match_duplicate(canonical_position), None),
            None => self
                .assign_cluster(terms, &analyzed, &mut timestamp_ms)
                .unzip(),
        };
        let stored = StoredDocument {
            id: self.choose_document_id(document),
            content_hash: analyzed.content_hash,
            timestamp_ms,
            cluster_slot: cluster.map(|cluster| cluster.slot),
            score: cluster.map_or(0.0, |cluster| cluster.score),
            canonical_position: deduplication.canonical_position,
            duplicate_positions: Default::default(),
            features: features.unwrap_or_default(),
            metadata: analyzed.metadata,
        };
        self.totals.add(DocumentTotals::of_document(&stored));
        self.store.insert_document(stored);
        let assignment = Assignment {
            is_replacement,
            ..self.get_assignment(position)
        };
        self.record_arrival(position, result);
        // Removing the previous version last keeps its story alive for the new version.
        if let Some(replaced_position) = replaced_position {
            self.erase_inherited_words(replaced_position, analyzers);
            self.remove_replaced_document(replaced_position);
        }
        self.enforce_retention();
        Ok(assignment)
    }

    fn ingest_removal(
        &mut self,
        analyzers: &AnalyzerPool,
        id: &str,
        result: &mut BatchResult,
    ) -> Assignment {
        let position = self.position();
        if let Some(document_position) = self.store.window().find_by_id(id) {
            self.erase_inherited_words(document_position, analyzers);
            let removed = self
                .store
                .apply_removal_record(document_position, self.strategy.observer_mut());
            self.subtract_from_statistics(&removed);
        } else if let Some(archived) = self.find_archived_document(id, result) {
            self.subtract_archived_document(&archived, result);
            self.store
                .apply_evicted_removal_record(archived.id, archived.cluster_id);
        }
        self.record_removal(id, result);
        let is_removed = self.position() > position;
        if is_removed {
            self.enforce_retention();
        }
        Assignment {
            id: Some(id.into()),
            position,
            removed: Some(is_removed),
            ..Assignment::default()
        }
    }

    pub(super) fn remove_replaced_document(&mut self, position: StreamPosition) {
        let removed = self
            .store
            .remove_document(position, self.strategy.observer_mut());
        self.subtract_from_statistics(&removed);
    }

    fn subtract_from_statistics(&mut self, removed: &StoredDocument) {
        self.totals.subtract(DocumentTotals::of_document(removed));
        if removed.features.is_in_frequencies {
            self.space
                .vocabulary_mut()
                .frequencies_mut()
                .remove_document(&removed.features.terms);
        }
        self.erase_unique_terms(removed);
    }

    pub(super) fn validate_vector(
        &self,
        document: &Document,
        analyzed: &AnalyzedDocument,
    ) -> Result<(), RejectReason> {
        let (settings, expected_length) = (self.settings(), self.space.vector_length());
        let Some(vector) = &document.vector else {
            return match expected_length {
                Some(expected_length @ 1..) if settings.embed.is_none() || !analyzed.is_empty() => {
                    Err(RejectReason::MissingVector { expected_length })
                }
                _ => Ok(()),
            };
        };
        if settings.reduce.is_some() {
            return Err(RejectReason::VectorWithReduction);
        }
        if !vector.iter().all(|value| value.is_finite()) {
            return Err(RejectReason::NonFiniteVector);
        }
        if settings.distance.requires_non_negative() && vector.iter().any(|&value| value < 0.0) {
            return Err(RejectReason::NegativeVector {
                distance: settings.distance.to_string(),
            });
        }
        match expected_length {
            Some(0) => Err(RejectReason::UnexpectedVector),
            Some(expected_length) if expected_length != vector.len() => {
                Err(RejectReason::VectorLengthMismatch {
                    length: vector.len(),
                    expected_length,
                })
            }
            _ => Ok(()),
        }
    }

    pub(super) fn find_previous_version(&self, document: &Document) -> Option<StreamPosition> {
        self.store.window().find_by_id(document.id.as_deref()?)
    }

    /// The existing assignment, if the document equals its previous version.
    pub(super) fn find_redelivery(
        &self,
        previous_position: Option<StreamPosition>,
        analyzed: &AnalyzedDocument,
    ) -> Option<Assignment> {
        previous_position
            .filter(|&position| self.store.window()[position].content_hash == analyzed.content_hash)
            .map(|position| self.get_assignment(position))
    }

    /// The document's terms without boilerplate, and the document that it duplicates, if any.
    pub(super) fn deduplicate(
        &self,
        analyzed: &mut AnalyzedDocument,
        replaced_position: Option<StreamPosition>,
    ) -> (Vec<TermCount>, DeduplicationResult) {
        let window = self.store.window();
        let accepts_duplicate = |&position: &StreamPosition| {
            Some(position) != replaced_position
                && window[position].cluster_slot.is_some()
                && self.strategy.accepts_duplicate(
                    position,
                    analyzed.metadata.published_ms,
                    &self.store,
                )
        };
        if let Some(position) = window
            .find_by_fingerprint(analyzed.analysis.fingerprint)
            .filter(accepts_duplicate)
        {
            return (
                Vec::new(),
                DeduplicationResult::exact_duplicate_of(position),
            );
        }
        let deduplicator = Deduplicator {
            cache: &self.passage_cache,
            window,
            vocabulary: self.space.vocabulary(),
            replaced_position,
            tolerates_quotations: self.strategy.tolerates_quotations(),
        };
        let (terms, mut result) = deduplicator.deduplicate(&mut analyzed.analysis);
        // The records' own vectors may distinguish documents whose texts are equal.
        let has_same_vector = |&position: &StreamPosition| {
            analyzed.dense.is_empty()
                || self.settings().embed.is_some()
                || window[position].features.dense == analyzed.dense
        };
        result.canonical_position = result
            .canonical_position
            .filter(accepts_duplicate)
            .filter(has_same_vector);
        (terms, result)
    }

    pub(super) fn match_duplicate(
        &self,
        canonical_position: StreamPosition,
    ) -> Option<ClusterMatch> {
        self.store.window()[canonical_position]
            .cluster_slot
            .map(|slot| ClusterMatch { slot, score: 1.0 })
    }

    /// None if the document has nothing to cluster. The strategy may correct `timestamp_ms`.
    fn assign_cluster(
        &mut self,
        mut terms: Vec<TermCount>,
        analyzed: &AnalyzedDocument,
        timestamp_ms: &mut Option<i64>,
    ) -> Option<(ClusterMatch, DocumentFeatures)> {
        self.space
            .vocabulary_mut()
            .register_terms(&analyzed.analysis, &mut terms);
        let incoming = self.prepare_incoming(&terms, analyzed)?;
        let (strategy, context) = self.borrow_strategy();
        let decision = strategy.assign_document(incoming, context)?;
        *timestamp_ms = decision.timestamp_ms;
        if decision.should_count_frequencies {
            self.space
                .vocabulary_mut()
                .frequencies_mut()
                .add_document(&terms);
        }
        self.space
            .vocabulary_mut()
            .record_capitalization(&analyzed.analysis, &terms);
        let is_new_cluster = self.store[decision.cluster.slot].size == 0;
        self.maintenance
            .record_assignment(is_new_cluster, decision.cluster.score);
        let features = DocumentFeatures {
            terms: terms.into(),
            dense: decision.dense,
            is_in_frequencies: decision.should_count_frequencies,
            fingerprint: Some(analyzed.analysis.fingerprint),
            text: TextDetails::new(&analyzed.analysis, &analyzed.metadata.headline),
        };
        Some((decision.cluster, features))
    }

    pub(super) fn prepare_incoming<'a>(
        &self,
        terms: &'a [TermCount],
        analyzed: &'a AnalyzedDocument,
    ) -> Option<IncomingDocument<'a>> {
        (!analyzed.is_empty()).then(|| IncomingDocument {
            terms: self.settings().select_clustered_terms(terms),
            analysis: &analyzed.analysis,
            is_dated: analyzed.metadata.published_ms.is_some(),
            dense: self.space.compute_dense_vector(analyzed, terms),
            timestamp_ms: self.get_timestamp_ms(analyzed),
        })
    }

    fn get_timestamp_ms(&self, analyzed: &AnalyzedDocument) -> Option<i64> {
        analyzed
            .metadata
            .published_ms
            .or(self.store.clock().now_ms())
    }

    /// The record's id, or else one generated from the position that no shard repeats.
    fn choose_document_id(&self, document: &Document) -> CompactString {
        if let Some(id) = &document.id {
            return id.into();
        }
        let mut id = format_compact!(
            "#{}",
            self.position() * self.settings().shards + self.settings().shard
        );
        while self.store.window().find_by_id(&id).is_some() {
            id.insert(0, '#');
        }
        id
    }

    pub(super) fn get_assignment(&self, position: StreamPosition) -> Assignment {
        let window = self.store.window();
        let document = &window[position];
        Assignment {
            id: Some(document.id.clone()),
            cluster: self.store.get_cluster_id(document),
            score: document.score,
            duplicate_of: document
                .canonical_position
                .map(|position| window[position].id.clone()),
            position,
            ..Assignment::default()
        }
    }
}

pub(super) fn analyze_record(
    record: &Record,
    analyzers: &AnalyzerPool,
    settings: &Settings,
) -> Option<AnalyzedDocument> {
    match record {
        Record::Document(document) => Some(AnalyzedDocument::new(document, analyzers, settings)),
        _ => None,
    }
}

/// The reason for a record that is not a document, where a document is required.
pub(super) fn get_reject_reason(record: &Record) -> RejectReason {
    match record {
        Record::Reject { reason, .. } => RejectReason::Unparsable(reason.clone()),
        _ => RejectReason::RemovalInPrediction,
    }
}
