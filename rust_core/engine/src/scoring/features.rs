//! The features of a pair of document groups: all that the scorer knows when it decides whether
//! they report one event. Join, reassign, merge and split use the same features.

use textshoal_algorithms::linear_algebra::{QUANTIZED_NORM, centered_cosine};
use textshoal_algorithms::simd::dispatch_simd;

use super::group::{Group, Minute};
use super::sparse_sum::Overlap;
use super::vector::{BIGRAM, INFORMATION, INFORMATION_UNIT, LEAD, NAME, NUMBER, TERM};

pub const MINUTES_PER_DAY: f32 = 1_440.0;
/// Documents this close in time to the other group count as concurrent with it.
const CONCURRENT_MINUTES: Minute = 2 * 1_440;

macro_rules! define_features {
    ($($(#[$doc:meta])* $name:ident: $direction:literal,)*) => {
        /// The query is one document or the smaller group, and the candidate is the other group.
        #[derive(Debug, Clone, Copy, Default, PartialEq)]
        pub struct PairFeatures {
            /// The kind of input, which selects a network.
            pub has_terms: bool,
            pub has_dense: bool,
            /// From the query to the candidate's median time, unless the candidate has two documents
            /// around the query's time.
            pub idle_gap_minutes: u32,
            $($(#[$doc])* pub $name: f32,)*
        }

        /// Each feature's name, and its direction: with 1 a higher value never lowers the score,
        /// with -1 it never raises it, and 0 leaves it free.
        pub const FEATURES: &[(&str, i8)] = &[$((stringify!($name), $direction),)*];

        impl PairFeatures {
            pub fn to_array(self) -> [f32; FEATURES.len()] {
                [$(self.$name,)*]
            }
        }
    };
}

define_features! {
    /// Cosines of the two sums, by channel. Roots spread out the small values that decide most pairs.
    term_cosine: 1,
    name_cosine: 1,
    lead_cosine: 1,
    bigram_cosine: 1,
    number_cosine: 1,
    /// The mean cosine of a query document and a candidate document.
    term_linkage: 1,
    /// The linkage over each group's cohesion.
    query_linkage_ratio: 1,
    candidate_linkage_ratio: 1,
    /// The mean total IDF of the terms that two documents share.
    shared_information: 1,
    shared_term_count: 1,
    /// The share of each group's weight that lies in shared terms.
    query_coverage: 1,
    candidate_coverage: 1,
    query_name_coverage: 1,
    candidate_name_coverage: 1,
    query_lead_coverage: 1,
    /// High where both groups name someone or something, and the names differ.
    name_conflict: -1,
    /// The cosine without the term that contributes most to it.
    residual_cosine: 1,
    /// The mean cosine of two documents of one group, or 0 for a single document.
    query_cohesion: 0,
    candidate_cohesion: 0,
    /// Terms in a document of the group with the shorter ones.
    min_length: 0,
    mean_idf: 0,

    /// The same measures for dense vectors, relative to the stream's mean unless raw.
    dense_cosine: 1,
    dense_raw_cosine: 1,
    dense_linkage: 1,
    dense_query_linkage_ratio: 1,
    dense_candidate_linkage_ratio: 1,
    dense_query_cohesion: 0,
    dense_candidate_cohesion: 0,
    dense_mean_length: 0,

    query_size: 0,
    candidate_size: 0,
    /// The candidate's share of the window.
    candidate_share: 0,
    is_single_query: 0,
    is_single_candidate: 0,

    is_dated: 0,
    /// From the query's median time to the candidate's nearest and median times.
    nearest_time_gap: -1,
    median_time_gap: -1,
    /// Between the two groups' ranges of time. It tells a long event from one that recurs.
    range_time_gap: -1,
    /// Of the two groups together.
    total_duration: -1,
    candidate_duration: 0,
    /// The share of the candidate's documents near the query's median time.
    concurrent_share: 1,

    /// The most similar pair of nearest neighbors between the groups.
    nearest_similarity: 1,
    /// The link to the candidate's median document, or its fifth. One document that covers two
    /// events links them closely, but leaves this low.
    median_similarity: 1,
    /// The candidate's share of the query's neighbors, by similarity.
    neighbor_share: 1,
    /// The similarity of the query's last neighbor, which is high in a crowded subject.
    background_similarity: 0,
    /// The other candidates of the same query.
    rival_cosine: 0,
    second_rival_cosine: 0,
    rival_nearest_similarity: 0,
    rival_margin: 1,

    /// Running means over arriving documents.
    stream_nearest_similarity: 0,
    stream_background_similarity: 0,
    stream_length: 0,
    /// Documents a day around the query's time.
    stream_density: 0,
}

/// The logarithm of one plus `value`, with the same bits on every CPU. It interpolates linearly
/// between powers of two, which is monotone, and precise enough for a learned function.
#[inline]
pub fn compress(value: f32) -> f32 {
    ((1.0 + value.max(0.0)).to_bits() - 1f32.to_bits()) as f32 / (1 << 23) as f32
}

fn divide(numerator: f32, denominator: f32) -> f32 {
    if denominator > 0.0 {
        numerator / denominator
    } else {
        0.0
    }
}

fn compute_cosine<const N: usize>(overlap: &Overlap<N>, channel: usize) -> f32 {
    let [first, second] = overlap
        .squares
        .map(|squares| (squares[channel] as f32).sqrt());
    divide(overlap.dots[channel] as f32, first * second).clamp(0.0, 1.0)
}

/// The mean cosine of two different documents among `count` whose sum has the given square.
fn compute_cohesion(square: f32, count: f32) -> f32 {
    divide(
        square / (QUANTIZED_NORM * QUANTIZED_NORM) - count,
        count * (count - 1.0),
    )
}

fn compute_ratio(linkage: f32, cohesion: f32, count: f32) -> f32 {
    if count > 1.0 {
        (linkage.max(0.0) / (cohesion.max(0.0) + 0.02)).min(2.0)
    } else {
        0.0
    }
}

/// Two groups to compare. With `is_subset`, the candidate contains the query, which is left out.
#[derive(Debug, Clone, Copy)]
pub struct Pair<'a> {
    pub query: &'a Group,
    pub candidate: &'a Group,
    pub is_subset: bool,
}

impl Pair<'_> {
    /// The features that depend on the two groups alone. `mean` is the stream's mean dense vector.
    pub fn compute_features(&self, mean: &[i32]) -> PairFeatures {
        let [query_count, candidate_count] = self.get_totals(|group| group.count.into());
        let mut features = PairFeatures {
            has_terms: self
                .get_totals(|group| group.term_count)
                .iter()
                .all(|&count| count > 0.0),
            has_dense: !self.query.dense.is_empty(),
            query_size: compress(query_count - 1.0).min(6.0),
            candidate_size: compress(candidate_count - 1.0).min(8.0),
            is_single_query: f32::from(query_count == 1.0),
            is_single_candidate: f32::from(candidate_count == 1.0),
            ..PairFeatures::default()
        };
        self.set_text_features(&mut features);
        if features.has_dense {
            self.set_dense_features(&mut features, mean);
        }
        self.set_time_features(&mut features);
        features
    }

    fn get_totals(&self, get_total: impl Fn(&Group) -> i64) -> [f32; 2] {
        let (query, candidate) = (get_total(self.query), get_total(self.candidate));
        [query, candidate - query * i64::from(self.is_subset)].map(|total| total as f32)
    }

    fn set_text_features(&self, features: &mut PairFeatures) {
        let terms = self
            .query
            .terms
            .compute_overlap(&self.candidate.terms, self.is_subset);
        let phrases = self
            .query
            .phrases
            .compute_overlap(&self.candidate.phrases, self.is_subset);
        let counts = self.get_totals(|group| group.count.into());
        let term_counts = self.get_totals(|group| group.term_count);
        let information = self.get_totals(|group| group.information);
        let pair_count = counts[0] * counts[1];
        let linkage = divide(
            terms.dots[TERM] as f32,
            pair_count * QUANTIZED_NORM * QUANTIZED_NORM,
        )
        .max(0.0);
        let cosine = compute_cosine(&terms, TERM);
        let sides = [0, 1];
        let cohesions = sides
            .map(|side| compute_cohesion(terms.squares[side][TERM] as f32, counts[side]).max(0.0));
        let lengths = sides.map(|side| compress(divide(term_counts[side], counts[side])));
        let get_coverage = |side: usize, channel: usize| {
            divide(
                terms.shared_squares[side][channel] as f32,
                terms.squares[side][channel] as f32,
            )
        };
        let unshared_names = sides.map(|side| {
            divide(
                (terms.squares[side][NAME] - terms.shared_squares[side][NAME]) as f32,
                terms.squares[side][TERM] as f32,
            )
        });
        let name_cosine = compute_cosine(&terms, NAME);
        let residual_share = divide(
            (terms.dots[TERM] - terms.max_product) as f32,
            terms.dots[TERM] as f32,
        );
        *features = PairFeatures {
            term_cosine: cosine.sqrt(),
            name_cosine: name_cosine.sqrt(),
            name_conflict: unshared_names[0]
                .min(unshared_names[1])
                .clamp(0.0, 0.25)
                .sqrt()
                * (1.0 - name_cosine).powi(2),
            lead_cosine: compute_cosine(&terms, LEAD).sqrt(),
            bigram_cosine: compute_cosine(&phrases, BIGRAM).sqrt(),
            number_cosine: compute_cosine(&phrases, NUMBER).sqrt(),
            term_linkage: linkage.sqrt(),
            query_linkage_ratio: compute_ratio(linkage, cohesions[0], counts[0]),
            candidate_linkage_ratio: compute_ratio(linkage, cohesions[1], counts[1]),
            shared_information: compress(divide(
                terms.dots[INFORMATION] as f32,
                pair_count * INFORMATION_UNIT.powi(2),
            )),
            shared_term_count: compress(terms.shared_count.min(64) as f32),
            query_coverage: get_coverage(0, TERM),
            candidate_coverage: get_coverage(1, TERM),
            query_name_coverage: get_coverage(0, NAME),
            candidate_name_coverage: get_coverage(1, NAME),
            query_lead_coverage: get_coverage(0, LEAD),
            residual_cosine: (cosine * residual_share).max(0.0).sqrt(),
            query_cohesion: cohesions[0].sqrt(),
            candidate_cohesion: cohesions[1].sqrt(),
            min_length: lengths[0].min(lengths[1]),
            mean_idf: divide(information[0], term_counts[0] * INFORMATION_UNIT),
            ..*features
        };
    }

    fn set_dense_features(&self, features: &mut PairFeatures, mean: &[i32]) {
        let counts = self.get_totals(|group| group.count.into()).map(f64::from);
        let (query, candidate) = (&self.query.dense[..], &self.candidate.dense[..]);
        let query_square = compute_dot(query, query);
        let (mut dot, mut candidate_square) = (
            compute_dot(query, candidate),
            compute_dot(candidate, candidate),
        );
        let [query_mean, mut candidate_mean] = [query, candidate].map(|sum| compute_dot(sum, mean));
        if self.is_subset {
            dot -= query_square;
            candidate_square -= 2.0 * dot + query_square;
            candidate_mean -= query_mean;
        }
        let unit_square = f64::from(QUANTIZED_NORM * QUANTIZED_NORM);
        let mean_square = compute_dot(mean, mean) / unit_square;
        let linkage = dot / (counts[0] * counts[1] * unit_square);
        let squares = [query_square, candidate_square];
        // For each centroid, its squared length and its dot product with the mean.
        let moments = [(0, query_mean), (1, candidate_mean)].map(|(side, with_mean)| {
            [squares[side] / counts[side], with_mean]
                .map(|total| total / (counts[side] * unit_square))
        });
        let center = |product: f64, first: usize, second: usize| {
            let centered = product - moments[first][1] - moments[second][1] + mean_square;
            (centered / (1.0 - mean_square).max(0.01)).clamp(-1.0, 1.0) as f32
        };
        let cohesions = [0, 1].map(|side| {
            let cohesion = compute_cohesion(squares[side] as f32, counts[side] as f32);
            if counts[side] > 1.0 {
                center(cohesion.into(), side, side)
            } else {
                0.0
            }
        });
        let centered_linkage = center(linkage, 0, 1);
        *features = PairFeatures {
            dense_cosine: centered_cosine(linkage, moments[0], moments[1], mean_square),
            dense_raw_cosine: divide(
                linkage as f32,
                (moments[0][0] * moments[1][0]).sqrt() as f32,
            ),
            dense_linkage: centered_linkage,
            dense_query_linkage_ratio: compute_ratio(
                centered_linkage,
                cohesions[0],
                counts[0] as f32,
            ),
            dense_candidate_linkage_ratio: compute_ratio(
                centered_linkage,
                cohesions[1],
                counts[1] as f32,
            ),
            dense_query_cohesion: cohesions[0],
            dense_candidate_cohesion: cohesions[1],
            dense_mean_length: mean_square.sqrt() as f32,
            ..*features
        };
    }

    fn set_time_features(&self, features: &mut PairFeatures) {
        let (query, all_times) = (&self.query.times[..], &self.candidate.times[..]);
        let Some(&time) = query.get(query.len() / 2) else {
            return;
        };
        // Only a single document is ever a subset.
        let split = all_times.partition_point(|&other| other < time);
        let (before, after) = all_times.split_at(split);
        let after = after.get(usize::from(self.is_subset)..).unwrap_or_default();
        let count = before.len() + after.len();
        if count == 0 {
            return;
        }
        let get_time = |index: usize| {
            before
                .get(index)
                .copied()
                .unwrap_or_else(|| after[index - before.len()])
        };
        let (first, last) = (get_time(0), get_time(count - 1));
        let nearest_gap = before
            .last()
            .into_iter()
            .chain(after.first())
            .map(|other| other.abs_diff(time))
            .min();
        let median_gap = get_time((count - 1) / 2)
            .abs_diff(time)
            .midpoint(get_time(count / 2).abs_diff(time));
        let concurrent_count = before.len()
            - before.partition_point(|&other| other < time - CONCURRENT_MINUTES)
            + after.partition_point(|&other| other <= time + CONCURRENT_MINUTES);
        let compress_minutes =
            |minutes: u32| compress(2.0 * minutes as f32 / MINUTES_PER_DAY).min(8.0);
        *features = PairFeatures {
            idle_gap_minutes: if concurrent_count < 2 { median_gap } else { 0 },
            is_dated: 1.0,
            nearest_time_gap: compress_minutes(nearest_gap.unwrap_or(0)),
            median_time_gap: compress_minutes(median_gap),
            range_time_gap: compress_minutes(
                (first
                    .max(query[0])
                    .saturating_sub(last.min(query[query.len() - 1])))
                .max(0)
                .cast_unsigned(),
            ),
            total_duration: compress_minutes(
                last.max(query[query.len() - 1])
                    .abs_diff(first.min(query[0])),
            ),
            candidate_duration: compress_minutes(last.abs_diff(first)),
            concurrent_share: concurrent_count as f32 / count as f32,
            ..*features
        };
    }
}

impl PairFeatures {
    /// One similarity of the two sums, for comparing the candidates of a query.
    pub fn get_cosine(&self) -> f32 {
        blend_similarities(
            self.term_cosine.powi(2),
            self.dense_cosine,
            self.has_terms,
            self.has_dense,
        )
        .sqrt()
    }
}

/// Embeddings of merely related texts are fairly close, so beside terms their cosine is squared.
#[inline]
pub fn blend_similarities(
    term_cosine: f32,
    dense_cosine: f32,
    has_terms: bool,
    has_dense: bool,
) -> f32 {
    match (has_terms, has_dense) {
        (_, false) => term_cosine,
        (false, true) => dense_cosine.max(0.0),
        (true, true) => term_cosine.midpoint(dense_cosine.max(0.0).powi(2)),
    }
}

/// An exact dot product, so that vector instructions of any width give the same value.
#[inline(always)]
pub fn compute_dot<A: Copy + Into<i64>, B: Copy + Into<i64>>(first: &[A], second: &[B]) -> f64 {
    dispatch_simd(
        #[inline(always)]
        || {
            first
                .iter()
                .zip(second)
                .fold(0i64, |sum, (&a, &b)| sum.wrapping_add(a.into() * b.into()))
        },
    ) as f64
}
