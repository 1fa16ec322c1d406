//! The analysis pipeline: HTML extraction, chunking, language detection, tokenization, counting.

use std::sync::Arc;

use unicode_normalization::UnicodeNormalization;

use super::analysis::Analysis;
use super::chunks::{self, PADDING};
use super::detection::detect_language;
use super::facts::{extract_negations, extract_numbers};
use super::html::strip_html;
use super::language::Language;
use super::normalizer::TermNormalizer;
use super::passages::{create_statement_passage, extract_passages};
use super::term_counter::count_terms;
use super::tokenizer::{NormalizationRequired, Tokenizer};

/// The analyzer of one thread. Its caches affect its speed, never its results.
pub struct Analyzer {
    normalizer: Arc<TermNormalizer>,
    max_term_count: usize,
    chunk_boundaries: Vec<u32>,
    tokenizer: Tokenizer,
}

impl Analyzer {
    /// Each analysis keeps the first `max_term_count` distinct terms of its document.
    pub fn new(normalizer: Arc<TermNormalizer>, max_term_count: usize) -> Self {
        Self {
            tokenizer: Tokenizer::new(normalizer.clone()),
            normalizer,
            max_term_count,
            chunk_boundaries: Vec::new(),
        }
    }

    /// Analyzes a document. `title` and `body` may be HTML. A known `lang` overrides both the
    /// configured language and detection.
    pub fn analyze(&mut self, title: &str, body: &str, lang: Option<&str>) -> Analysis {
        let mut analysis = self.tokenize_document(title, body, lang);
        let stream = &mut self.tokenizer.stream;
        stream.resolve_sentences(analysis.text.as_bytes());
        analysis.fingerprint = stream.fingerprint;
        analysis.passages = extract_passages(&stream.occurrences, &stream.sentence_ends);
        analysis.number_facts =
            extract_numbers(&analysis.text, &stream.number_markers, &stream.occurrences);
        analysis.negation_facts = extract_negations(&stream.negation_markers, &stream.occurrences);
        let facts = analysis.number_facts.iter().chain(&analysis.negation_facts);
        let statement = analysis
            .passages
            .first()
            .map(|first| create_statement_passage(first, facts));
        analysis.passages.extend(statement);
        analysis.occurrences = std::mem::take(&mut stream.occurrences);
        analysis.aggregate_occurrences();
        analysis
    }

    /// A faster `analyze` that yields only the language, and the tokens without capitalization.
    pub fn analyze_terms(&mut self, title: &str, body: &str, lang: Option<&str>) -> Analysis {
        let analysis = self.tokenize_document(title, body, lang);
        Analysis {
            tokens: count_terms(&self.tokenizer.stream.occurrences, self.max_term_count),
            ..analysis
        }
    }

    /// A faster `analyze` that yields only the language and [`Analysis::list_words`].
    pub fn analyze_words(&mut self, title: &str, body: &str, lang: Option<&str>) -> Analysis {
        let analysis = self.tokenize_document(title, body, lang);
        Analysis {
            occurrences: self.tokenizer.stream.occurrences.clone(),
            ..analysis
        }
    }

    /// Fills the tokenizer's stream. The result has only the text and the language.
    fn tokenize_document(&mut self, title: &str, body: &str, lang: Option<&str>) -> Analysis {
        let (title, body) = (strip_html(title), strip_html(body));
        let language = lang
            .and_then(Language::from_name)
            .or(self.normalizer.language);
        self.tokenize_plain_text(&title, &body, language, false)
            .unwrap_or_else(|NormalizationRequired| {
                let [title, body] = [title, body].map(|part| part.nfkc().collect::<String>());
                self.tokenize_plain_text(&title, &body, language, true)
                    .unwrap_or_default()
            })
    }

    fn tokenize_plain_text(
        &mut self,
        title: &str,
        body: &str,
        language: Option<Language>,
        is_normalized: bool,
    ) -> Result<Analysis, NormalizationRequired> {
        let text = [" ", title, "\n", body, PADDING].concat();
        chunks::find_boundaries(text.as_bytes(), &mut self.chunk_boundaries);
        let (spans, _) = self.chunk_boundaries.as_chunks::<2>();
        let language =
            language.unwrap_or_else(|| detect_language(&text, spans, &self.normalizer.cache));
        let title_end = title.len() as u32 + 1;
        self.tokenizer
            .tokenize(&text, spans, title_end, language, is_normalized)?;
        Ok(Analysis {
            text,
            title_end,
            language,
            max_term_count: self.max_term_count,
            ..Analysis::default()
        })
    }
}

#[cfg(test)]
pub(super) mod tests;
