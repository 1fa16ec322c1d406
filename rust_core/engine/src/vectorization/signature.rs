//! What a stored document keeps, besides its terms, for comparison with later documents.

use crate::schema;
use crate::text::{Analysis, Capitalization, Fact};

/// Capitalization is kept for this many leading terms.
pub const MASKED_TERM_COUNT: usize = u64::BITS as usize;
const MAX_NUMBER_COUNT: usize = 16;
const INDEX_BITS: u32 = 10;

/// A number or negation: 22 bits of its key, and 10 bits of the index of the next new term.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct PackedFact(u32);

impl PackedFact {
    pub fn key(self) -> u32 {
        self.0 >> INDEX_BITS
    }

    pub fn term_index(self) -> usize {
        self.0 as usize % (1 << INDEX_BITS)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct DocumentSignature {
    title_term_count: u8,
    number_count: u8,
    capitalized_mask: u64,
    lowercase_mask: u64,
    /// The numbers, then the negations.
    facts: Box<[PackedFact]>,
}

impl DocumentSignature {
    pub fn new(analysis: &Analysis) -> Self {
        let (mut capitalized_mask, mut lowercase_mask) = (0, 0);
        for (index, token) in analysis.tokens.iter().take(MASKED_TERM_COUNT).enumerate() {
            capitalized_mask |=
                u64::from(token.capitalization() == Capitalization::Capitalized) << index;
            lowercase_mask |=
                u64::from(token.capitalization() == Capitalization::Lowercase) << index;
        }
        let pack_fact = |fact: &Fact| {
            let index = analysis
                .tokens
                .partition_point(|token| token.start < fact.start);
            PackedFact((fact.key as u32) << INDEX_BITS | index.min((1 << INDEX_BITS) - 1) as u32)
        };
        let numbers = &analysis.number_facts[..analysis.number_facts.len().min(MAX_NUMBER_COUNT)];
        Self {
            title_term_count: analysis.title_token_count.min(MASKED_TERM_COUNT) as u8,
            number_count: numbers.len() as u8,
            capitalized_mask,
            lowercase_mask,
            facts: numbers
                .iter()
                .chain(&analysis.negation_facts)
                .map(pack_fact)
                .collect(),
        }
    }

    pub fn title_term_count(&self) -> usize {
        self.title_term_count.into()
    }

    pub fn numbers(&self) -> &[PackedFact] {
        &self.facts[..self.number_count.into()]
    }

    pub fn negations(&self) -> &[PackedFact] {
        &self.facts[self.number_count.into()..]
    }

    /// `index` must be below [`MASKED_TERM_COUNT`].
    pub fn get_capitalization(&self, index: usize) -> Capitalization {
        match (
            self.capitalized_mask >> index & 1,
            self.lowercase_mask >> index & 1,
        ) {
            (1, _) => Capitalization::Capitalized,
            (_, 1) => Capitalization::Lowercase,
            _ => Capitalization::Unknown,
        }
    }

    pub fn to_schema(&self) -> schema::DocumentSignature {
        let Self {
            title_term_count,
            number_count,
            capitalized_mask,
            lowercase_mask,
            ..
        } = *self;
        let facts = self
            .facts
            .iter()
            .map(|fact| schema::FixedU32(fact.0))
            .collect();
        schema::DocumentSignature {
            title_term_count,
            number_count,
            capitalized_mask,
            lowercase_mask,
            facts,
        }
    }

    pub fn from_schema(stored: schema::DocumentSignature) -> Self {
        let schema::DocumentSignature {
            title_term_count,
            number_count,
            capitalized_mask,
            lowercase_mask,
            facts,
        } = stored;
        Self {
            title_term_count,
            number_count: usize::from(number_count).min(facts.len()) as u8,
            capitalized_mask,
            lowercase_mask,
            facts: facts.into_iter().map(|fact| PackedFact(fact.0)).collect(),
        }
    }
}
