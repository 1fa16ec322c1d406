//! Describes a cluster to a reader: its headline, summary, label and terms.

mod headline;
mod label;
mod sample;
mod terms;

use std::collections::BTreeMap;

use compact_str::CompactString;
use hashbrown::HashMap;
use serde::{Deserialize, Serialize};

use crate::store::{Cluster, ClusterStore, StoredDocument};
use crate::vectorization::{AnalyzerPool, FeatureSpace};

pub use sample::ClusterSample;
pub use terms::select_group_label;

/// A row lists this many of its cluster's most frequent sources.
const MAX_LISTED_SOURCES: usize = 200;

pub type SourceCounts = BTreeMap<CompactString, u64>;

/// Field names are documented output keys, and are stored.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Description {
    pub headline: String,
    pub summary: String,
    pub label: String,
    pub terms: Vec<String>,
    /// The document that `headline` is from.
    pub headline_id: Option<CompactString>,
    pub url: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ClusterStatus {
    Active,
    Expired,
    Merged,
    /// All of its documents were removed, or moved to other clusters.
    #[default]
    Removed,
}

impl ClusterStatus {
    pub fn of_cluster(cluster: &Cluster) -> Self {
        match cluster {
            Cluster { size: 0, .. } => Self::Removed,
            Cluster {
                is_expired: true, ..
            } => Self::Expired,
            _ => Self::Active,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Describer<'a> {
    pub store: &'a ClusterStore,
    pub space: &'a FeatureSpace,
    pub analyzers: &'a AnalyzerPool,
}

impl Describer<'_> {
    pub fn describe(self, sample: &ClusterSample) -> Description {
        let terms = self.select_terms(sample);
        let candidates = self.select_candidates(sample);
        let weights = self.compute_key_weights(sample);
        let Some(best) = headline::select_headline(&candidates, &weights) else {
            return Description::default();
        };
        let label = label::compose_label(&candidates, best, &weights);
        Description {
            headline: best.document.metadata.headline.to_string(),
            summary: headline::select_summary(&candidates, best, &weights).to_owned(),
            label: label.unwrap_or_else(|| terms[..terms.len().min(4)].join(", ")),
            terms,
            headline_id: Some(best.document.id.clone()),
            url: best.document.metadata.url.as_deref().map(Into::into),
        }
    }

    /// Counts duplicates and evicted documents too. `last_document` has just left `cluster`.
    pub fn count_sources(
        self,
        cluster: &Cluster,
        last_document: Option<&StoredDocument>,
    ) -> SourceCounts {
        let evicted = cluster.evicted_source_counts.iter();
        let mut counts: HashMap<&str, u64> = evicted
            .map(|(source, &count)| (source.as_str(), count))
            .collect();
        let members = (cluster.members.iter()).map(|&position| &self.store.window()[position]);
        for document in members.chain(last_document) {
            if let Some(source) = &document.metadata.source {
                *counts.entry(source).or_default() += 1;
            }
        }
        select_top_sources(counts)
    }
}

pub fn select_top_sources(counts: HashMap<&str, u64>) -> SourceCounts {
    let mut counts: Vec<_> = counts.into_iter().collect();
    if counts.len() > MAX_LISTED_SOURCES {
        counts.select_nth_unstable_by_key(MAX_LISTED_SOURCES, |&(source, count)| {
            (std::cmp::Reverse(count), source)
        });
    }
    let top_counts = counts.into_iter().take(MAX_LISTED_SOURCES);
    top_counts
        .map(|(source, count)| (source.into(), count))
        .collect()
}
