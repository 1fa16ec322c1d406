//! Decides how two documents that share a passage are related.
//!
//! A copy may be truncated, extended, retitled or reworded. It may not *replace* a name, a number
//! or a negation, because that changes what it reports.

use std::ops::Range;

use crate::ids::TermId;
use crate::text::Capitalization;
use crate::vectorization::{DocumentSignature, MASKED_TERM_COUNT, PackedFact};
use crate::vocabulary::{TermCount, UNKNOWN_TERM};

/// The number of leading terms that identify a document's subject.
const LEAD_TERM_COUNT: usize = 8;
/// A duplicate shares this fraction of its own terms, or of the canonical document's.
const MIN_DUPLICATE_OVERLAP: f32 = 0.85;
/// An extended copy, and each instance of a template, shares this fraction of its own terms.
const MIN_MAJORITY_OVERLAP: f32 = 0.6;
/// A duplicate shares more than this fraction of its lead.
const MIN_LEAD_OVERLAP: f32 = 0.3;
/// Titles are unrelated to a common body if at most this fraction of their terms occur elsewhere.
const MAX_UNRELATED_TITLE_OVERLAP: f32 = 0.3;
/// Fewer replaced numbers than one in this many are corrections or timestamps.
const REPLACED_NUMBER_RATIO: usize = 5;
/// A negation after this many terms does not change the main statement.
const NEGATION_TERM_LIMIT: usize = 48;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Relation {
    Duplicate,
    /// The same wording, about a subject with another name.
    SameTemplate,
    /// The same body, which is about neither title.
    SameUnrelatedBody,
    Distinct,
}

/// One of the two documents.
pub struct Side<'a> {
    terms: &'a [TermCount],
    signature: &'a DocumentSignature,
    /// For each term, whether the other document has it.
    pub is_shared: Vec<bool>,
}

/// A maximal run of terms that the other document lacks, and the shared terms around it.
struct Gap {
    indexes: Range<usize>,
    previous_term: Option<TermId>,
    next_term: Option<TermId>,
}

impl<'a> Side<'a> {
    fn new(
        (terms, signature): (&'a [TermCount], &'a DocumentSignature),
        other_terms: &[TermCount],
    ) -> Self {
        let filter = TermFilter::new(other_terms);
        Self {
            terms,
            signature,
            is_shared: terms.iter().map(|&term| filter.contains(term)).collect(),
        }
    }

    fn title(&self) -> Range<usize> {
        0..self.signature.title_term_count().min(self.terms.len())
    }

    fn has_body(&self) -> bool {
        !self.title().is_empty() && self.title().end < self.terms.len()
    }

    /// The title, or the lead of a document without one.
    fn subject(&self) -> Range<usize> {
        if self.title().is_empty() {
            0..LEAD_TERM_COUNT.min(self.terms.len())
        } else {
            self.title()
        }
    }

    /// The fraction of the terms at `indexes` that are shared.
    fn compute_overlap(&self, indexes: Range<usize>) -> f32 {
        let flags =
            &self.is_shared[indexes.start.min(self.terms.len())..indexes.end.min(self.terms.len())];
        flags.iter().filter(|&&is_shared| is_shared).count() as f32 / flags.len().max(1) as f32
    }

    /// True if a term of the subject recurs in this document and is absent from the other.
    fn has_own_subject_term(&self) -> bool {
        self.subject()
            .any(|index| !self.is_shared[index] && self.terms[index].count() > 1)
    }

    /// Counts the title terms that occur in this body or in the other document.
    fn count_supported_title_terms(&self) -> usize {
        self.title()
            .filter(|&index| self.is_shared[index] || self.terms[index].count() > 1)
            .count()
    }

    fn find_gaps(&self) -> Vec<Gap> {
        let get_term = |index: Option<usize>| Some(self.terms.get(index?)?.id());
        let (mut gaps, mut start) = (Vec::new(), 0);
        for run in self.is_shared[..self.terms.len().min(MASKED_TERM_COUNT)].chunk_by(PartialEq::eq)
        {
            let end = start + run.len();
            if !run[0] {
                gaps.push(Gap {
                    indexes: start..end,
                    previous_term: get_term(start.checked_sub(1)),
                    next_term: get_term(Some(end)),
                });
            }
            start = end;
        }
        gaps
    }

    fn has_capitalization(&self, gap: &Gap, expected: Capitalization) -> bool {
        gap.indexes
            .clone()
            .any(|index| self.signature.get_capitalization(index) == expected)
    }

    /// Publishers append their name to the title, and put datelines and credits around the body.
    fn is_at_body_boundary(&self, gap: &Gap) -> bool {
        self.has_body()
            && (gap.next_term.is_none()
                || (gap.indexes.start..=gap.indexes.end).contains(&self.title().end))
    }

    /// Selects the `facts` whose surrounding terms have at least `min_overlap`.
    fn select_facts_in_shared_text(
        &self,
        facts: &[PackedFact],
        min_overlap: f32,
    ) -> Vec<PackedFact> {
        let is_in_shared_text = |fact: &PackedFact| {
            self.compute_overlap(fact.term_index().saturating_sub(2)..fact.term_index() + 2)
                >= min_overlap
        };
        facts.iter().copied().filter(is_in_shared_text).collect()
    }
}

pub struct Comparison<'a> {
    pub current: Side<'a>,
    pub candidate: Side<'a>,
    is_retitled: bool,
}

impl<'a> Comparison<'a> {
    pub fn new(
        current: (&'a [TermCount], &'a DocumentSignature),
        candidate: (&'a [TermCount], &'a DocumentSignature),
    ) -> Self {
        let (current, candidate) = (
            Side::new(current, candidate.0),
            Side::new(candidate, current.0),
        );
        let [left, right] = [&current, &candidate].map(|side| &side.terms[side.title()]);
        let common_count = left
            .iter()
            .filter(|term| right.iter().any(|other| other.id() == term.id()))
            .count();
        let is_retitled =
            (common_count as f32) < MIN_MAJORITY_OVERLAP * left.len().max(right.len()) as f32;
        Self {
            current,
            candidate,
            is_retitled,
        }
    }

    fn sides(&self) -> [&Side<'a>; 2] {
        [&self.current, &self.candidate]
    }

    /// `is_body_shared` is true if most of the current document's body is in shared passages.
    pub fn classify_relation(&self, is_body_shared: bool) -> Relation {
        if is_body_shared && self.has_unsupported_titles() {
            return Relation::SameUnrelatedBody;
        }
        let [current_overlap, candidate_overlap] =
            self.sides().map(|side| side.compute_overlap(0..usize::MAX));
        let is_copy = (current_overlap >= MIN_DUPLICATE_OVERLAP
            && (candidate_overlap >= MIN_DUPLICATE_OVERLAP || self.is_truncation()))
            || (candidate_overlap >= MIN_DUPLICATE_OVERLAP
                && current_overlap >= MIN_MAJORITY_OVERLAP);
        let is_similar = current_overlap.min(candidate_overlap) >= MIN_MAJORITY_OVERLAP;
        if !is_copy && !is_similar {
            return Relation::Distinct;
        }
        let has_different_subjects = self.sides().iter().all(|side| side.has_own_subject_term());
        let has_replaced_numbers = self.has_replaced_numbers();
        let gaps = self.sides().map(Side::find_gaps);
        let replacements: Vec<[&Gap; 2]> = gaps[0]
            .iter()
            .flat_map(|left| gaps[1].iter().map(move |right| [left, right]))
            .filter(|[left, right]| {
                left.previous_term == right.previous_term || left.next_term == right.next_term
            })
            .collect();
        if is_similar
            && has_different_subjects
            && replacements
                .iter()
                .any(|&gaps| self.replaces_subject_name(gaps, has_replaced_numbers))
        {
            return Relation::SameTemplate;
        }
        let is_changed = has_different_subjects
            || has_replaced_numbers
            || self.has_opposite_polarity()
            || replacements
                .iter()
                .any(|&gaps| self.is_significant_replacement(gaps));
        if is_copy
            && !is_changed
            && self.current.compute_overlap(0..LEAD_TERM_COUNT) > MIN_LEAD_OVERLAP
        {
            Relation::Duplicate
        } else {
            Relation::Distinct
        }
    }

    fn has_unsupported_titles(&self) -> bool {
        let [supported_counts, term_counts] = [Side::count_supported_title_terms, |side: &Side| {
            side.title().len()
        }]
        .map(|count| self.sides().map(count));
        term_counts.iter().all(|&count| count >= 2)
            && supported_counts.iter().sum::<usize>() as f32
                <= MAX_UNRELATED_TITLE_OVERLAP * term_counts.iter().sum::<usize>() as f32
    }

    /// Distinguishes the start of the candidate from one of several items that it quotes.
    fn is_truncation(&self) -> bool {
        let Self {
            current, candidate, ..
        } = self;
        if self
            .sides()
            .iter()
            .all(|side| side.compute_overlap(side.title()) >= MIN_DUPLICATE_OVERLAP)
        {
            return true;
        }
        let body_start = candidate.title().end;
        let has_same_start = candidate.compute_overlap(body_start..body_start + LEAD_TERM_COUNT)
            >= MIN_MAJORITY_OVERLAP;
        // The remainder of an article returns to the terms of its start.
        let recurs = |term: &TermCount| {
            candidate
                .terms
                .iter()
                .any(|other| other.id() == term.id() && other.count() > term.count())
        };
        has_same_start
            && (candidate.compute_overlap(0..usize::MAX) >= MIN_MAJORITY_OVERLAP
                || current
                    .terms
                    .iter()
                    .take(2 * LEAD_TERM_COUNT)
                    .filter(|term| recurs(term))
                    .count()
                    >= 2)
    }

    /// Without evidence from letter case, replaced numbers confirm that the terms are names.
    fn replaces_subject_name(&self, gaps: [&Gap; 2], has_replaced_numbers: bool) -> bool {
        self.sides().iter().zip(gaps).all(|(side, gap)| {
            side.subject().contains(&gap.indexes.start)
                && side.compute_overlap(side.subject()) >= MIN_LEAD_OVERLAP
                && (side.has_capitalization(gap, Capitalization::Capitalized)
                    || (has_replaced_numbers
                        && side.has_capitalization(gap, Capitalization::Unknown)))
        })
    }

    /// In a short document one replaced name matters, and in a bare headline any replaced term.
    fn is_significant_replacement(&self, gaps: [&Gap; 2]) -> bool {
        self.sides().iter().zip(gaps).all(|(side, gap)| {
            let is_bare_headline = !side.has_body() && side.terms.len() <= 2 * LEAD_TERM_COUNT;
            let is_in_title = side.title().contains(&gap.indexes.start);
            // Title case hides names, but rewording seldom replaces adjacent terms.
            let is_title_case_name = is_in_title
                && gap.indexes.len() > 1
                && !side.has_capitalization(gap, Capitalization::Lowercase);
            let is_name = (is_title_case_name
                || side.has_capitalization(gap, Capitalization::Capitalized))
                && !side.is_at_body_boundary(gap)
                && !(is_in_title && self.is_retitled);
            is_bare_headline || (is_name && side.terms.len() <= MASKED_TERM_COUNT)
        })
    }

    /// Omits the leading `facts` that are in the title, if the titles are not comparable.
    fn select_comparable_facts<'f>(
        &self,
        side: &Side,
        facts: &'f [PackedFact],
    ) -> &'f [PackedFact] {
        let body_start = if self.is_retitled && side.has_body() {
            side.title().end
        } else {
            0
        };
        &facts[facts
            .iter()
            .take_while(|fact| fact.term_index() < body_start)
            .count()..]
    }

    fn has_replaced_numbers(&self) -> bool {
        let numbers = self.sides().map(|side| {
            side.select_facts_in_shared_text(
                self.select_comparable_facts(side, side.signature.numbers()),
                0.5,
            )
        });
        let count_replaced = |[left, right]: [&[PackedFact]; 2]| {
            left.len().min(right.len()) - measure_common_subsequence(left, right)
        };
        let title_numbers = [0, 1].map(|index| {
            let title_end = self.sides()[index].title().end;
            &numbers[index][..numbers[index]
                .iter()
                .take_while(|fact| fact.term_index() < title_end)
                .count()]
        });
        let replaced_count = count_replaced([&numbers[0], &numbers[1]]);
        replaced_count > 0
            && (replaced_count * REPLACED_NUMBER_RATIO >= numbers[0].len().min(numbers[1].len())
                || count_replaced(title_numbers) > 0)
    }

    /// Equal counts of unmatched negations are a rewording, such as `not safe` and `not potable`.
    fn has_opposite_polarity(&self) -> bool {
        let count_unmatched = |side: &Side, other: &Side| {
            let mut negations = side.select_facts_in_shared_text(
                self.select_comparable_facts(side, side.signature.negations()),
                0.75,
            );
            // The other document may be truncated just before the negation.
            let is_continued = |index: usize| side.is_shared.get(index) != Some(&false);
            negations.retain(|fact| {
                fact.term_index() < NEGATION_TERM_LIMIT && is_continued(fact.term_index())
            });
            negations.len() - measure_common_subsequence(&negations, other.signature.negations())
        };
        count_unmatched(&self.current, &self.candidate)
            != count_unmatched(&self.candidate, &self.current)
    }
}

/// The length of the longest common subsequence of keys.
fn measure_common_subsequence(left: &[PackedFact], right: &[PackedFact]) -> usize {
    let mut lengths = vec![0; right.len() + 1];
    for fact in left {
        let mut diagonal = 0;
        for (index, other) in right.iter().enumerate() {
            let length = if fact.key() == other.key() {
                diagonal + 1
            } else {
                lengths[index].max(lengths[index + 1])
            };
            diagonal = std::mem::replace(&mut lengths[index + 1], length);
        }
    }
    lengths[right.len()]
}

/// A bit set over the low 15 bits of term ids. Its false positive rate is at most 2%.
struct TermFilter([u64; 512]);

impl TermFilter {
    fn new(terms: &[TermCount]) -> Self {
        let mut bits = [0; 512];
        for term in terms {
            bits[term.id() as usize / 64 % 512] |= 1 << (term.id() % 64);
        }
        Self(bits)
    }

    fn contains(&self, term: TermCount) -> bool {
        term.id() != UNKNOWN_TERM
            && self.0[term.id() as usize / 64 % 512] >> (term.id() % 64) & 1 == 1
    }
}
