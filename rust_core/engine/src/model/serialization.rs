//! Builds a model from its schema, and adapts it if another analyzer or scorer wrote it.

use super::maintenance::MaintenanceState;
use super::{DocumentTotals, ModelState, Strategy};
use crate::config::{MAX_WINDOW_SIZE, Settings};
use crate::deduplication::PassageCache;
use crate::error::{FormatError, Result, check_invariant};
use crate::schema;
use crate::store::{ClusterStore, StoredDocument};
use crate::stories::StoryStrategy;
use crate::strategy::SearchScratch;
use crate::text::ANALYZER_IDENTITY;
use crate::topics::TopicStrategy;
use crate::vectorization::{AnalyzerPool, FeatureSpace, derive_term_keys};
use crate::vocabulary::remap_terms;

impl DocumentTotals {
    pub fn to_schema(self) -> schema::DocumentTotals {
        let Self {
            document_count,
            duplicate_count,
            unclustered_count,
        } = self;
        schema::DocumentTotals {
            document_count,
            duplicate_count,
            unclustered_count,
        }
    }

    fn from_schema(stored: schema::DocumentTotals) -> Self {
        let schema::DocumentTotals {
            document_count,
            duplicate_count,
            unclustered_count,
        } = stored;
        Self {
            document_count,
            duplicate_count,
            unclustered_count,
        }
    }
}

impl ModelState {
    /// Fails if the stored parts contradict each other. Ids and memberships never change.
    pub(crate) fn from_schema(
        settings: Settings,
        stored: schema::Model,
        analyzers: &AnalyzerPool,
    ) -> Result<Self> {
        let space = FeatureSpace::from_schema(settings, stored.vocabulary, stored.features)?;
        let mut store = ClusterStore::from_schema(stored.store, stored.documents, stored.events)?;
        store.restore_evicted_source_counts(stored.evicted_source_counts)?;
        check_invariant(
            store
                .window()
                .documents()
                .all(|(_, document)| is_in_space(document, &space)),
            "every document lies in the model's feature space",
        )?;
        // The story graph allocates an entry for each position between its first and last document.
        let retained_span = store
            .window()
            .get_retained_front()
            .map_or(0, |(_, position)| store.window().start() - position);
        check_invariant(
            space.settings().uses_topics() || retained_span <= 8 * MAX_WINDOW_SIZE as u64,
            "stories have no documents far before the window",
        )?;
        let lacks_story_state = !space.settings().uses_topics() && stored.stories.is_none();
        let strategy = match (
            space.settings().uses_topics(),
            stored.stories,
            stored.topics,
        ) {
            (true, _, Some(topics)) => {
                Strategy::Topics(TopicStrategy::from_schema(topics, &store, &space)?)
            }
            (true, _, None) => return Err(FormatError::MissingSection { section: "topics" }.into()),
            (false, Some(stories), _) => {
                Strategy::Stories(StoryStrategy::from_schema(stories, &store, &space)?)
            }
            (false, None, _) => Strategy::new(space.settings()),
        };
        let mut state = Self {
            passage_cache: PassageCache::from_schema(stored.passage_cache)?,
            maintenance: MaintenanceState::from_schema(stored.maintenance, &space)?,
            totals: DocumentTotals::from_schema(stored.totals),
            changelog: Default::default(),
            scratch: SearchScratch::default(),
            space,
            store,
            strategy,
        };
        if state.space.vocabulary().lacks_reference_counts() {
            let documents = state.store.window().documents();
            let terms = documents.flat_map(|(_, document)| document.features.terms.iter());
            (state.space.vocabulary_mut()).restore_reference_counts(terms.map(|term| term.id()));
        }
        let has_changed_terms =
            stored.identities.analyzer != ANALYZER_IDENTITY && state.rekey_terms(analyzers);
        if has_changed_terms || lacks_story_state {
            let (strategy, context) = state.borrow_strategy();
            strategy.rebuild_derived_state(context);
        }
        state.ensure_maintenance_is_scheduled();
        Ok(state)
    }

    /// Derives each term's key again with the current analyzer. Returns whether any key changed, in
    /// which case the strategy's derived state must be rebuilt.
    fn rekey_terms(&mut self, analyzers: &AnalyzerPool) -> bool {
        let vocabulary = self.space.vocabulary();
        let documents = self
            .store
            .window()
            .distinct_documents()
            .rev()
            .map(|(_, document)| {
                (
                    &*document.metadata.headline,
                    document
                        .features
                        .terms
                        .iter()
                        .map(|term| term.id())
                        .collect(),
                )
            });
        let keys = derive_term_keys(vocabulary, analyzers, documents);
        if vocabulary
            .ids()
            .all(|id| keys[id as usize] == vocabulary.get_key(id))
        {
            return false;
        }
        let id_mapping = self.space.vocabulary_mut().replace_keys(&keys);
        let has_replaced_term = |document: &StoredDocument| {
            document
                .features
                .terms
                .iter()
                .any(|term| id_mapping[term.id() as usize] != term.id())
        };
        for position in self.store.window().select_positions(has_replaced_term) {
            let terms = remap_terms(&self.store.window()[position].features.terms, &id_mapping);
            self.store.replace_terms(position, terms);
        }
        if self.space.uses_reducer() {
            // A term's random direction is a function of its key.
            for position in self
                .store
                .window()
                .select_positions(StoredDocument::is_distinct)
            {
                let dense = self
                    .space
                    .reduce_stored_terms(&self.store.window()[position].features.terms);
                self.store.replace_dense(position, dense);
            }
        }
        self.take_pending_refit();
        true
    }
}

fn is_in_space(document: &StoredDocument, space: &FeatureSpace) -> bool {
    let features = &document.features;
    let mut ids = features.terms.iter().map(|term| term.id());
    ids.all(|id| (id as usize) < space.vocabulary().id_bound())
        && (features.dense.len() == space.dense_dimensions() || !document.is_distinct())
}
