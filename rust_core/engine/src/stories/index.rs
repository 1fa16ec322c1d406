//! Finds the documents worth comparing with a query, at a cost that does not grow with the window.
//!
//! Every list is in order of event time, and a search reads the part nearest to the query's time.
//! So a late document finds its contemporaries, and the index is a function of the documents alone.

use std::collections::VecDeque;
use std::ops::Range;

use textshoal_algorithms::linear_algebra::QUANTIZED_NORM;
use textshoal_algorithms::simd::dispatch_simd;

use crate::scoring::{Minute, StoryVector, TERM};
use crate::strategy::SearchScratch;

/// The heaviest terms of a document that are indexed and searched.
const INDEXED_TERM_COUNT: usize = 24;
/// A search compares this many signatures for each unit of `search_depth`.
const SIGNATURES_PER_DEPTH: usize = 256;

/// The low 32 bits of a stream position, which identify a document within any window.
pub type DocumentKey = u32;

/// Where a document sorts: by time, and then by arrival.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct SortKey {
    pub time: Minute,
    pub document: DocumentKey,
}

impl SortKey {
    fn precedes(self, other: Self) -> bool {
        (
            self.time,
            self.document.wrapping_sub(other.document).cast_signed(),
        ) < (other.time, 0)
    }
}

#[derive(Debug, Clone)]
struct OrderedList<T>(VecDeque<(SortKey, T)>);

impl<T> Default for OrderedList<T> {
    fn default() -> Self {
        Self(VecDeque::new())
    }
}

impl<T> OrderedList<T> {
    /// An ordered stream inserts at the back and evicts from the front, with no binary search.
    #[inline]
    fn locate(&self, key: SortKey) -> usize {
        match (self.0.back(), self.0.front()) {
            (Some((last, _)), _) if last.precedes(key) => self.0.len(),
            (_, Some((first, _))) if !first.precedes(key) => 0,
            _ => self.0.partition_point(|(other, _)| other.precedes(key)),
        }
    }

    fn insert(&mut self, key: SortKey, value: T) {
        self.0.insert(self.locate(key), (key, value));
    }

    fn remove(&mut self, key: SortKey) {
        let index = self.locate(key);
        if self.0.get(index).is_some_and(|(other, _)| *other == key) {
            self.0.remove(index);
        }
        if self.0.len() < self.0.capacity() / 4 {
            self.0.shrink_to(2 * self.0.len());
        }
    }

    /// The `count` entries around `key`.
    #[inline]
    fn find_range(&self, key: SortKey, count: usize) -> Range<usize> {
        if self.0.len() <= count {
            return 0..self.0.len();
        }
        let start = self
            .locate(key)
            .saturating_sub(count / 2)
            .min(self.0.len() - count);
        start..start + count
    }
}

/// The signs of 256 sparse projections of a dense vector. Close vectors agree in most bits.
type Signature = [u64; 4];

fn compute_signature(dense: &[i16], mean: &[i32]) -> Signature {
    let mut sums = [0i32; 256];
    let get_value = |index: usize| i32::from(dense[index]) - mean.get(index).copied().unwrap_or(0);
    // Each dimension is used at least once; a short vector is reused in pseudo-random combinations.
    for step in 0..dense.len().max(1_024) {
        let hash = (step as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let hash = (hash ^ hash >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 32;
        let index = if step < dense.len() {
            step
        } else {
            ((hash * dense.len() as u64) >> 32) as usize
        };
        sums[step % 256] += if hash & 1 == 0 {
            get_value(index)
        } else {
            -get_value(index)
        };
    }
    std::array::from_fn(|word| {
        sums[word * 64..][..64]
            .iter()
            .fold(0, |bits, &sum| bits << 1 | u64::from(sum > 0))
    })
}

#[derive(Debug, Clone, Default)]
pub struct DocumentIndex {
    postings: Vec<OrderedList<i32>>,
    signatures: OrderedList<Signature>,
}

fn iter_indexed_terms(vector: &StoryVector) -> impl Iterator<Item = (usize, i32)> + Clone {
    let terms = vector.terms.iter().take(INDEXED_TERM_COUNT);
    terms.map(|(term, weights)| (*term as usize, weights[TERM].into()))
}

impl DocumentIndex {
    /// `mean` is the stream's mean dense vector. When it changes, the index must be rebuilt.
    pub fn insert(&mut self, key: SortKey, vector: &StoryVector, mean: &[i32]) {
        for (term, weight) in iter_indexed_terms(vector) {
            if self.postings.len() <= term {
                self.postings.resize_with(term + 1, OrderedList::default);
            }
            self.postings[term].insert(key, weight);
        }
        if !vector.dense.is_empty() {
            self.signatures
                .insert(key, compute_signature(&vector.dense, mean));
        }
    }

    pub fn replace_signatures<'a>(
        &mut self,
        documents: impl Iterator<Item = (SortKey, &'a [i16])>,
        mean: &[i32],
    ) {
        for (key, dense) in documents {
            let index = self.signatures.locate(key);
            self.signatures.0[index].1 = compute_signature(dense, mean);
        }
    }

    pub fn remove(&mut self, key: SortKey, vector: &StoryVector) {
        self.prefetch(vector, VecDeque::front);
        iter_indexed_terms(vector).for_each(|(term, _)| self.postings[term].remove(key));
        self.signatures.remove(key);
    }

    /// Reads one end of each list in a loop without dependencies, so that the cache misses overlap.
    #[inline]
    fn prefetch(
        &self,
        vector: &StoryVector,
        get_end: impl Fn(&VecDeque<(SortKey, i32)>) -> Option<&(SortKey, i32)>,
    ) {
        let ends =
            iter_indexed_terms(vector).filter_map(|(term, _)| get_end(&self.postings.get(term)?.0));
        std::hint::black_box(ends.fold(0, |bits, (_, weight)| bits ^ weight));
    }

    /// Reports documents that share indexed terms with `vector`, each with a lower bound on its
    /// cosine. All indexed document keys lie within `key_span` of each other.
    #[inline]
    pub fn search_terms(
        &self,
        key: SortKey,
        vector: &StoryVector,
        depth: usize,
        key_span: usize,
        scratch: &mut SearchScratch,
        mut report: impl FnMut(SortKey, f32),
    ) {
        let SearchScratch {
            document_dots: dots,
            matched_documents: matches,
            ..
        } = scratch;
        if dots.len() <= key_span {
            dots.resize((key_span + 1).next_power_of_two(), 0);
        }
        let mask = dots.len() - 1;
        let mut match_count = 0;
        self.prefetch(vector, VecDeque::back);
        for (term, weight) in iter_indexed_terms(vector) {
            let Some(list) = self.postings.get(term) else {
                continue;
            };
            let range = list.find_range(key, depth);
            if matches.len() < match_count + range.len() {
                matches.resize(match_count + range.len(), (0, 0));
            }
            let (dots, matches) = (&mut dots[..=mask], &mut matches[..]);
            list.0.range(range).for_each(|&(other, other_weight)| {
                let dot = &mut dots[other.document as usize & mask];
                // Always writing and sometimes counting avoids an unpredictable branch.
                matches[match_count] = (other.time, other.document);
                match_count += usize::from(*dot == 0);
                *dot = dot.saturating_add(weight * other_weight);
            });
        }
        for &(time, document) in &matches[..match_count] {
            let dot = std::mem::take(&mut dots[document as usize & mask]);
            report(
                SortKey { time, document },
                dot as f32 / (QUANTIZED_NORM * QUANTIZED_NORM),
            );
        }
    }

    /// Reports documents near `key` in time, each with the share by which its signature agrees
    /// with that of `dense` more than by chance.
    #[inline]
    pub fn search_dense(
        &self,
        key: SortKey,
        dense: &[i16],
        mean: &[i32],
        depth: usize,
        mut report: impl FnMut(SortKey, f32),
    ) {
        let signature = compute_signature(dense, mean);
        let range = self
            .signatures
            .find_range(key, depth.saturating_mul(SIGNATURES_PER_DEPTH));
        dispatch_simd(
            #[inline(always)]
            || {
                for (other, bits) in self.signatures.0.range(range) {
                    let distance: u32 = (0..4)
                        .map(|word| (bits[word] ^ signature[word]).count_ones())
                        .sum();
                    report(*other, 1.0 - distance as f32 / 128.0);
                }
            },
        );
    }
}
