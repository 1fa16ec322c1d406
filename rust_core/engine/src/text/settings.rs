use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// The user's settings for text analysis.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct TextSettings {
    /// The language of documents that declare none. `None` enables detection.
    pub lang: Option<String>,
    /// Words to ignore, in addition to the language's stop words.
    pub stop_words: Vec<String>,
    /// Maps a word to its replacement.
    pub synonyms: BTreeMap<String, String>,
}
