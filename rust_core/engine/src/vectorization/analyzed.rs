//! The properties of a document that need no stream state, and so can be computed on any thread.

use textshoal_algorithms::linear_algebra::{QuantizedVector, quantize};
use textshoal_input::Document;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::{AnalyzerPool, KeptFields};
use crate::config::Settings;
use crate::text::{Analysis, MAX_LEAD_BYTES};
use crate::time::is_plausible_timestamp;

const MAX_HEADLINE_BYTES: usize = 200;
/// A longer `source` or `url` is dropped.
const MAX_LINK_BYTES: usize = 2_048;

/// The fields of a document that queries return but clustering does not compare.
#[derive(Debug, Clone, Default)]
pub struct DocumentMetadata {
    pub headline: Box<str>,
    /// The first sentences of the text, from which summaries are chosen.
    pub lead: Box<str>,
    pub source: Option<Box<str>>,
    pub url: Option<Box<str>>,
    pub label_hash: Option<u64>,
    pub kept_fields: Option<KeptFields>,
    /// Equal for an exact duplicate, and different for a near duplicate.
    pub text_hash: u32,
    /// The record's time, if it is plausible.
    pub published_ms: Option<i64>,
}

#[derive(Debug)]
pub struct AnalyzedDocument {
    pub analysis: Analysis,
    /// The record's own vector, or empty.
    pub dense: QuantizedVector,
    /// Zero for a document without an id, which cannot be redelivered.
    pub content_hash: u64,
    pub metadata: DocumentMetadata,
}

impl AnalyzedDocument {
    pub fn new(document: &Document, analyzers: &AnalyzerPool, settings: &Settings) -> Self {
        let Document {
            id,
            title,
            text,
            lang,
            source,
            url,
            label,
            kept_fields,
            ..
        } = document;
        let mut analysis = analyzers.analyze_text(title, text, lang.as_deref());
        if !settings.uses_topics() {
            analysis.remove_off_topic_text();
        }
        // An embedding model returns a vector even for an empty text.
        let is_empty_embedding = settings.embed.is_some() && analysis.tokens.is_empty();
        let dense = document
            .vector
            .as_deref()
            .filter(|_| !is_empty_embedding)
            .map(quantize)
            .unwrap_or_default();
        // An embedding is determined by the text, up to rounding that depends on its batch.
        let vector_hash = if settings.embed.is_some() {
            0
        } else {
            xxh3_64(bytemuck::cast_slice(&dense))
        };
        analysis.fingerprint ^= vector_hash;
        let fields = [title, text].into_iter().chain(
            [lang, source, url, label, kept_fields]
                .into_iter()
                .flatten(),
        );
        let content_hash = id.as_ref().map_or(0, |_| {
            fields.fold(vector_hash, |hash, field| {
                xxh3_64_with_seed(field.as_bytes(), hash)
            })
        });
        let copy_link = |field: &Option<String>| {
            field
                .as_deref()
                .filter(|link| link.len() <= MAX_LINK_BYTES)
                .map(Box::from)
        };
        let metadata = DocumentMetadata {
            headline: truncate_text(analysis.title_or_body(), MAX_HEADLINE_BYTES),
            lead: truncate_text(analysis.extract_lead(), MAX_LEAD_BYTES),
            source: copy_link(source),
            url: copy_link(url),
            kept_fields: kept_fields.as_deref().and_then(KeptFields::parse),
            text_hash: analysis.fingerprint as u32,
            label_hash: label.as_ref().map(|label| xxh3_64(label.as_bytes())),
            published_ms: document
                .time
                .filter(|&time_ms| is_plausible_timestamp(time_ms)),
        };
        Self {
            analysis,
            dense,
            content_hash,
            metadata,
        }
    }

    /// Whether the document has neither a term nor a vector.
    pub fn is_empty(&self) -> bool {
        self.analysis.tokens.is_empty() && self.dense.is_empty()
    }
}

/// Truncates at a space if there is one in the second half, and otherwise between characters.
fn truncate_text(text: &str, max_bytes: usize) -> Box<str> {
    if text.len() <= max_bytes {
        return text.into();
    }
    let limit = text.floor_char_boundary(max_bytes);
    let end = text[..limit]
        .rfind(' ')
        .filter(|&offset| offset > limit / 2)
        .unwrap_or(limit);
    [&text[..end], "…"].concat().into()
}
