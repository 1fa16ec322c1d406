//! The complete state of a stream, and the operations that change it.

mod changes;
mod erasure;
mod history;
mod ingest;
mod maintenance;
mod merging;
mod prediction;
mod publication;
mod reconciliation;
mod refit;
mod result;
mod retention;
mod schedule;
mod serialization;
mod tracker;

use std::sync::Arc;

use crate::changelog::Changelog;
use crate::config::Settings;
use crate::deduplication::PassageCache;
use crate::error::Result;
use crate::ids::StreamPosition;
use crate::scoring::LearnedScorer;
use crate::store::{ClusterStore, StoredDocument};
use crate::stories::{PairRecorder, StoryStrategy};
use crate::strategy::{ClusteringStrategy, SearchScratch, StrategyContext};
use crate::topics::TopicStrategy;
use crate::vectorization::FeatureSpace;
use maintenance::MaintenanceState;

pub use changes::{ArchivedDocument, ChangeSet};
pub use history::update_archived_documents;
pub use ingest::IngestOutcome;
pub use merging::{MergePlan, check_equal_vector_lengths};
pub use refit::{Refit, RefitOutput};
pub use result::{BatchCounts, BatchResult, deserialize_cluster_rows, resolve_merged_ids};
pub use tracker::AssignmentTracker;

/// A function of the ordered records, the commands, the settings and the seed.
#[derive(Debug, Clone)]
pub struct ModelState {
    space: FeatureSpace,
    passage_cache: PassageCache,
    store: ClusterStore,
    strategy: Strategy,
    maintenance: MaintenanceState,
    totals: DocumentTotals,
    changelog: Changelog,
    /// For the writer only. Readers bring their own.
    scratch: SearchScratch,
}

impl ModelState {
    pub(crate) fn new(settings: Settings) -> Self {
        let mut state = Self {
            passage_cache: PassageCache::default(),
            store: ClusterStore::new(&settings),
            strategy: Strategy::new(&settings),
            maintenance: MaintenanceState::default(),
            totals: DocumentTotals::default(),
            changelog: Changelog::default(),
            scratch: SearchScratch::default(),
            space: FeatureSpace::new(Arc::new(settings)),
        };
        state.schedule_maintenance();
        state
    }

    /// The number of documents and removals that have changed the model.
    pub fn position(&self) -> StreamPosition {
        self.store.position()
    }

    pub(crate) fn settings(&self) -> &Settings {
        self.space.settings()
    }

    pub(crate) fn space(&self) -> &FeatureSpace {
        &self.space
    }

    pub(crate) fn passage_cache(&self) -> &PassageCache {
        &self.passage_cache
    }

    pub(crate) fn store(&self) -> &ClusterStore {
        &self.store
    }

    pub(crate) fn strategy(&self) -> &Strategy {
        &self.strategy
    }

    pub(crate) fn maintenance(&self) -> &MaintenanceState {
        &self.maintenance
    }

    pub(crate) fn totals(&self) -> DocumentTotals {
        self.totals
    }

    /// Changes the settings that may change during a stream. They must be valid.
    pub(crate) fn update_settings(&mut self, settings: Settings) {
        self.strategy.apply_settings(&settings);
        self.space.set_settings(settings);
    }

    /// Has no effect on topics.
    pub(crate) fn set_pair_recorder(&mut self, recorder: Arc<PairRecorder>) {
        if let Strategy::Stories(stories) = &mut self.strategy {
            stories.set_recorder(recorder);
        }
    }

    fn borrow_strategy(&mut self) -> (&mut dyn ClusteringStrategy, StrategyContext<'_>) {
        let Self {
            strategy,
            store,
            space,
            scratch,
            ..
        } = self;
        (
            &mut **strategy,
            StrategyContext {
                store,
                space,
                scratch,
            },
        )
    }
}

/// Also checks the scorer, which lies above the settings' own layer.
pub fn validate_settings(settings: &Settings) -> Result<()> {
    settings.validate()?;
    LearnedScorer::from_json(settings.scorer.as_deref()).map(drop)
}

/// Owns the model's [`ClusteringStrategy`], to which it dereferences.
#[derive(Debug, Clone)]
pub enum Strategy {
    Stories(StoryStrategy),
    Topics(TopicStrategy),
}

impl Strategy {
    pub fn new(settings: &Settings) -> Self {
        if settings.uses_topics() {
            Self::Topics(TopicStrategy::new(settings))
        } else {
            Self::Stories(StoryStrategy::new(settings))
        }
    }

    pub fn as_topics(&self) -> Option<&TopicStrategy> {
        match self {
            Self::Topics(topics) => Some(topics),
            Self::Stories(_) => None,
        }
    }
}

impl std::ops::Deref for Strategy {
    type Target = dyn ClusteringStrategy;

    #[inline]
    fn deref(&self) -> &Self::Target {
        match self {
            Self::Stories(stories) => stories,
            Self::Topics(topics) => topics,
        }
    }
}

impl std::ops::DerefMut for Strategy {
    #[inline]
    fn deref_mut(&mut self) -> &mut Self::Target {
        match self {
            Self::Stories(stories) => stories,
            Self::Topics(topics) => topics,
        }
    }
}

/// Counts over the whole stream. They include evicted documents, but not removed or replaced ones.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct DocumentTotals {
    pub document_count: u64,
    pub duplicate_count: u64,
    pub unclustered_count: u64,
}

impl DocumentTotals {
    fn of_document(document: &StoredDocument) -> Self {
        Self {
            document_count: 1,
            duplicate_count: document.canonical_position.is_some().into(),
            unclustered_count: document.cluster_slot.is_none().into(),
        }
    }

    fn add(&mut self, other: Self) {
        self.document_count += other.document_count;
        self.duplicate_count += other.duplicate_count;
        self.unclustered_count += other.unclustered_count;
    }

    fn subtract(&mut self, other: Self) {
        self.document_count = self.document_count.saturating_sub(other.document_count);
        self.duplicate_count = self.duplicate_count.saturating_sub(other.duplicate_count);
        self.unclustered_count = self
            .unclustered_count
            .saturating_sub(other.unclustered_count);
    }
}

#[cfg(test)]
mod tests;
