//! Converts a document's text to terms. This stage depends on no stream state, so it runs in
//! parallel and ahead of the clustering.

mod analysis;
mod analyzer;
mod capitalization;
mod chunks;
mod detection;
mod facts;
mod folding;
mod garbled;
mod hashing;
mod hashtags;
mod html;
mod labels;
mod language;
mod ngrams;
mod normalizer;
mod off_topic;
mod passages;
mod phrases;
mod roundup;
mod settings;
mod term_counter;
mod token_cache;
mod tokenizer;
mod turkish;

pub use analysis::{Analysis, Token};
pub use analyzer::Analyzer;
pub use capitalization::Capitalization;
pub use facts::Fact;
pub use folding::to_display_form;
pub use html::strip_html;
pub use language::Language;
pub use normalizer::TermNormalizer;
pub use passages::Passage;
pub use phrases::{MAX_LEAD_BYTES, Word};
pub use settings::TextSettings;

/// Names the mapping from words to term keys. Change it whenever a stemmer, a stop list or a
/// normalization rule changes: a model that was stored under another identity has its keys derived
/// again from the surface forms.
pub const ANALYZER_IDENTITY: &str = "analyzer-2";
