//! Chooses the headline and the summary: central, recent, and descriptive of the event.

use super::{ClusterSample, Describer};
use crate::ids::TermKey;
use crate::store::StoredDocument;
use crate::text::{Analysis, Language, Word};
use crate::time::DAY_MS;

const MAX_CANDIDATES: usize = 10;
/// A document that is this much older than the story's latest ones has half their weight.
const HALF_WEIGHT_AGE_MS: f32 = 2.0 * DAY_MS as f32;
/// A headline or a lead with fewer terms gains nothing from its brevity.
const MIN_HEADLINE_TERMS: usize = 7;
const MIN_LEAD_TERMS: usize = 18;
const COMMENTARY_WEIGHT: f32 = 0.5;
/// Words that mark a genre other than a report, in a headline's prefix or a URL's path.
const GENRE_WORDS: &str = "analysis blog column columnists comment commentary commentisfree \
    editorial editorials explainer gallery kommentar letters listen live meinung op-ed opinion \
    opinione opinions opinión photos podcast podcasts review tribune video videos watch";
/// English headlines that start with one of these explain or argue.
const COMMENTARY_OPENERS: &str = "here's here’s how inside what who why";
const PERSONAL_PRONOUNS: &str = "i i'm i’m my our we we're we’re you your";

/// The weights of a cluster's top terms, in descending order.
pub type KeyWeights = [(TermKey, f32)];

/// A document whose headline and lead have been analyzed.
pub struct Candidate<'a> {
    pub document: &'a StoredDocument,
    pub analysis: Analysis,
    pub words: Vec<Word>,
    /// The product of the document's centrality, recency and descriptiveness.
    prior: f32,
}

impl Describer<'_> {
    pub(super) fn compute_key_weights(self, sample: &ClusterSample) -> Vec<(TermKey, f32)> {
        let terms = sample.top_terms.iter();
        terms
            .map(|&(id, weight)| (self.space.vocabulary().get_key(id), weight))
            .collect()
    }

    /// The documents with the highest priors, in descending order.
    pub(super) fn select_candidates<'a>(self, sample: &ClusterSample<'a>) -> Vec<Candidate<'a>> {
        let documents = || sample.documents.iter();
        let mut times_ms: Vec<i64> = documents()
            .filter_map(|ranked| ranked.document.timestamp_ms)
            .collect();
        times_ms.sort_unstable();
        // A few late follow-ups do not date the story.
        let latest_ms = times_ms.iter().rev().nth(times_ms.len() / 10).copied();
        let mut ranked: Vec<_> = documents()
            .map(|ranked| {
                let times_ms = latest_ms.zip(ranked.document.timestamp_ms);
                let age_ms =
                    times_ms.map_or(0, |(latest_ms, time_ms)| latest_ms.saturating_sub(time_ms));
                let recency = 1.0 / (1.0 + age_ms.max(0) as f32 / HALF_WEIGHT_AGE_MS);
                (ranked.centrality.max(0.0) * recency, ranked)
            })
            .collect();
        ranked.sort_by(|left, right| {
            (right.0.total_cmp(&left.0)).then(right.1.position.cmp(&left.1.position))
        });
        let has_choice = ranked.len() > 1;
        let analyze = |(prior, document): (f32, &'a StoredDocument)| {
            let (metadata, language) = (&document.metadata, document.features.text.language);
            let analysis = self.analyzers.analyze_words(
                &metadata.headline,
                &metadata.lead,
                language.map(Language::code),
            );
            let is_commentary = has_choice && is_commentary(document);
            Candidate {
                document,
                words: analysis.list_words(),
                analysis,
                prior: prior
                    * if is_commentary {
                        COMMENTARY_WEIGHT
                    } else {
                        1.0
                    },
            }
        };
        let best = ranked.into_iter().take(MAX_CANDIDATES);
        best.map(|(prior, ranked)| analyze((prior, ranked.document)))
            .collect()
    }
}

/// Prefers the terms that the other headlines have too, which an opinion piece tends to lack.
pub fn select_headline<'a, 'b>(
    candidates: &'b [Candidate<'a>],
    weights: &KeyWeights,
) -> Option<&'b Candidate<'a>> {
    if candidates.len() <= 1 {
        return candidates.first();
    }
    let headline_weights: Vec<_> = (weights.iter())
        .map(|&(key, weight)| {
            let headlines = candidates.iter().filter(|other| other.has_term(key, true));
            (key, weight * (headlines.count() as f32).sqrt())
        })
        .collect();
    select_best(candidates.iter(), &headline_weights, true)
}

/// The lead that covers the cluster best, in the language of the headline.
pub fn select_summary<'a>(
    candidates: &[Candidate<'a>],
    headline: &Candidate,
    weights: &KeyWeights,
) -> &'a str {
    let with_lead = candidates.iter().filter(|candidate| {
        !candidate.document.metadata.lead.is_empty()
            && candidate.analysis.language == headline.analysis.language
    });
    select_best(with_lead, weights, false).map_or("", |best| &best.document.metadata.lead)
}

fn select_best<'a, 'b>(
    mut candidates: impl Iterator<Item = &'b Candidate<'a>> + Clone,
    weights: &KeyWeights,
    is_title: bool,
) -> Option<&'b Candidate<'a>> {
    if candidates.clone().nth(1).is_none() {
        return candidates.next();
    }
    let min_term_count = if is_title {
        MIN_HEADLINE_TERMS
    } else {
        MIN_LEAD_TERMS
    };
    let compute_score = |candidate: &Candidate| {
        let words = candidate.words.iter();
        let term_count = words.filter(|word| word.is_in_title == is_title).count();
        let covered_weight: f32 = (weights.iter())
            .filter(|&&(key, _)| candidate.has_term(key, is_title))
            .map(|(_, weight)| weight)
            .sum();
        candidate.prior * covered_weight / (term_count.max(min_term_count) as f32).sqrt()
    };
    let scored = candidates.map(|candidate| (compute_score(candidate), candidate));
    let best = scored.min_by(|left, right| right.0.total_cmp(&left.0));
    best.map(|(_, candidate)| candidate)
}

impl Candidate<'_> {
    fn has_term(&self, key: TermKey, is_in_title: bool) -> bool {
        (self.words.iter()).any(|word| word.key == key && word.is_in_title == is_in_title)
    }
}

/// Whether the headline or the URL suggests an opinion, an explainer, a live page or a video.
fn is_commentary(document: &StoredDocument) -> bool {
    let headline = &*document.metadata.headline;
    let is_in = |list: &str, word: &str| {
        (list.split_ascii_whitespace()).any(|entry| entry.eq_ignore_ascii_case(word))
    };
    let prefix = headline.split_once(':').map_or("", |(prefix, _)| prefix);
    let url = document.metadata.url.as_deref().unwrap_or_default();
    let mut words = headline.split(' ');
    let is_english = (document.features.text.language).is_none_or(|each| each.code() == "en");
    headline.contains(['?', '？', '|'])
        || (prefix.split(' ').rev().take(2))
            .chain(url.split('/').skip(3))
            .any(|word| !word.is_empty() && is_in(GENRE_WORDS, word))
        || (is_english
            && (words
                .clone()
                .take(1)
                .any(|word| word != "WHO" && is_in(COMMENTARY_OPENERS, word))
                || words.any(|word| is_in(PERSONAL_PRONOUNS, word))))
}
