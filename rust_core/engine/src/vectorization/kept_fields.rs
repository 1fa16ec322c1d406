use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

/// The input fields that outputs repeat, as a JSON object in its source notation.
///
/// It cannot be deserialized within a flattened struct.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub struct KeptFields(Arc<RawValue>);

impl KeptFields {
    /// None if `json` is invalid.
    pub fn parse(json: &str) -> Option<Self> {
        serde_json::from_str(json).ok()
    }

    pub fn as_str(&self) -> &str {
        self.0.get()
    }
}

impl PartialEq for KeptFields {
    fn eq(&self, other: &Self) -> bool {
        self.as_str() == other.as_str()
    }
}
