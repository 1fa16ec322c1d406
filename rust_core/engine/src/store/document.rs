use std::collections::BTreeSet;
use std::sync::Arc;

use compact_str::CompactString;
use textshoal_algorithms::linear_algebra::QuantizedVector;

use crate::ids::{ClusterSlot, StreamPosition};
use crate::schema;
use crate::vectorization::{DocumentMetadata, KeptFields, TextDetails};
use crate::vocabulary::TermCount;

/// The clustered content of a document. It is empty for a duplicate.
#[derive(Debug, Clone, Default)]
pub struct DocumentFeatures {
    pub terms: Arc<[TermCount]>,
    pub dense: QuantizedVector,
    /// Whether the document frequencies include this document.
    pub is_in_frequencies: bool,
    /// A hash of the normalized text. Only the newest document with that text keeps it.
    pub fingerprint: Option<u64>,
    pub text: TextDetails,
}

#[derive(Debug, Clone, Default)]
pub struct StoredDocument {
    pub id: CompactString,
    /// Distinguishes an unchanged redelivery from a replacement.
    pub content_hash: u64,
    /// The publication time, or the event time at ingestion if that is missing or wrong.
    pub timestamp_ms: Option<i64>,
    pub cluster_slot: Option<ClusterSlot>,
    pub score: f32,
    /// The document that this one duplicates.
    pub canonical_position: Option<StreamPosition>,
    pub duplicate_positions: BTreeSet<StreamPosition>,
    pub features: DocumentFeatures,
    pub metadata: DocumentMetadata,
}

impl StoredDocument {
    /// Whether the document is clustered and is not a duplicate. Only these affect a centroid.
    pub fn is_distinct(&self) -> bool {
        self.canonical_position.is_none() && self.cluster_slot.is_some()
    }

    pub fn to_schema(&self) -> schema::StoredDocument {
        let Self {
            features, metadata, ..
        } = self;
        schema::StoredDocument {
            id: self.id.clone(),
            content_hash: self.content_hash,
            timestamp_ms: self.timestamp_ms,
            cluster_slot: self.cluster_slot,
            score: self.score,
            canonical_position: self.canonical_position,
            terms: features
                .terms
                .iter()
                .copied()
                .map(TermCount::to_schema)
                .collect(),
            dense: features.dense.clone(),
            is_in_frequencies: features.is_in_frequencies,
            fingerprint: features.fingerprint,
            headline: metadata.headline.clone(),
            lead: metadata.lead.clone(),
            kept_fields: metadata
                .kept_fields
                .as_ref()
                .map(|fields| fields.as_str().into()),
            text_hash: schema::FixedU32(metadata.text_hash),
            source: metadata.source.clone(),
            url: metadata.url.clone(),
            label_hash: metadata.label_hash,
            published_ms: metadata.published_ms,
            text: features.text.to_schema(),
        }
    }

    pub(super) fn from_schema(stored: schema::StoredDocument) -> Self {
        Self {
            id: stored.id,
            content_hash: stored.content_hash,
            timestamp_ms: stored.timestamp_ms,
            cluster_slot: stored.cluster_slot,
            score: stored.score,
            canonical_position: stored.canonical_position,
            duplicate_positions: BTreeSet::new(),
            features: DocumentFeatures {
                terms: stored
                    .terms
                    .into_iter()
                    .map(TermCount::from_schema)
                    .collect(),
                dense: stored.dense,
                is_in_frequencies: stored.is_in_frequencies,
                fingerprint: stored.fingerprint,
                text: TextDetails::from_schema(stored.text),
            },
            metadata: DocumentMetadata {
                headline: stored.headline,
                lead: stored.lead,
                kept_fields: stored.kept_fields.as_deref().and_then(KeptFields::parse),
                text_hash: stored.text_hash.0,
                source: stored.source,
                url: stored.url,
                label_hash: stored.label_hash,
                published_ms: stored.published_ms,
            },
        }
    }
}
