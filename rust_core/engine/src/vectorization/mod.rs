//! From a document to the vectors that are clustered.

mod analyzed;
mod analyzer_pool;
mod feature_space;
mod kept_fields;
mod reduction;
mod rekeying;
mod signature;
mod text_details;
mod vector;
mod vectorizer;

pub use analyzed::{AnalyzedDocument, DocumentMetadata};
pub use analyzer_pool::AnalyzerPool;
pub use feature_space::FeatureSpace;
pub use kept_fields::KeptFields;
pub use reduction::{LsiProjection, Reducer};
pub use rekeying::derive_term_keys;
pub use signature::{DocumentSignature, MASKED_TERM_COUNT, PackedFact};
pub use text_details::TextDetails;
pub use vector::{FeatureSum, FeatureVector};
pub use vectorizer::{Vectorizer, VectorizerSettings};
