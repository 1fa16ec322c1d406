//! What a stored document keeps of its text, besides its terms and its headline.

use super::DocumentSignature;
use crate::schema;
use crate::text::{Analysis, Language};

#[derive(Debug, Clone, Default)]
pub struct TextDetails {
    /// Determines the terms of a search. None for a document from format 1, which has no details.
    pub language: Option<Language>,
    /// The words for labels, other than those of the headline.
    pub keywords: Box<str>,
    pub signature: DocumentSignature,
}

impl TextDetails {
    /// `analysis` must have had its boilerplate removed.
    pub fn new(analysis: &Analysis, headline: &str) -> Self {
        Self {
            language: Some(analysis.language),
            keywords: analysis.extract_keywords(headline.trim_end_matches('…').len()),
            signature: DocumentSignature::new(analysis),
        }
    }

    pub fn to_schema(&self) -> schema::TextDetails {
        schema::TextDetails {
            language_code: self.language.map(|language| language.code().into()),
            keywords: self.keywords.clone(),
            signature: self.signature.to_schema(),
        }
    }

    pub fn from_schema(stored: schema::TextDetails) -> Self {
        Self {
            language: stored
                .language_code
                .and_then(|code| Language::from_name(&code)),
            keywords: stored.keywords,
            signature: DocumentSignature::from_schema(stored.signature),
        }
    }
}
