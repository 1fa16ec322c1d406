//! Refinement that needs the whole window: feature selection, reduction and the topic partition.
//!
//! `plan_refit` copies the inputs, [`Refit::run`] needs no access to the model, and `apply_refit`
//! changes it.

use textshoal_algorithms::CancellationToken;
use textshoal_algorithms::linear_algebra::SvdBasis;
use textshoal_algorithms::partitioning::RefinementMode;

use super::{ModelState, Strategy};
use crate::config::Reduction;
use crate::error::Result;
use crate::ids::{TermId, TermKey};
use crate::schema;
use crate::store::StoredDocument;
use crate::strategy::{StrategyContext, TermMatrix, WindowSample};
use crate::topics::{Partition, RepartitionTask};
use crate::vectorization::{FeatureSpace, LsiProjection, Reducer};

/// LSI is fitted on at most this many of the most frequent terms, and of the newest documents.
const MAX_LSI_TERMS: usize = 20_000;
const MAX_LSI_DOCUMENTS: usize = 20_000;

#[derive(Debug)]
pub struct Refit {
    mode: RefinementMode,
    sample: WindowSample,
    /// The key of each term id, if the features are to be refitted.
    term_keys: Option<Vec<TermKey>>,
    repartition: Option<RepartitionTask>,
}

#[derive(Debug)]
pub struct RefitOutput {
    features: Option<FittedFeatures>,
    partition: Option<Partition>,
}

#[derive(Debug)]
struct FittedFeatures {
    /// Indexed by term id.
    is_selected: Vec<bool>,
    reducer: Reducer,
    /// The sample under the new features.
    sample: WindowSample,
}

impl Refit {
    pub fn document_count(&self) -> usize {
        self.sample.documents.len()
    }

    pub fn run(&self, cancellation: &CancellationToken) -> Result<RefitOutput> {
        let features = self
            .term_keys
            .as_ref()
            .map(|keys| fit_features(self.sample.clone(), keys, cancellation))
            .transpose()?;
        let sample = features
            .as_ref()
            .map_or(&self.sample, |features| &features.sample);
        let partition = self
            .repartition
            .as_ref()
            .map(|task| task.run(sample, cancellation))
            .transpose()?;
        Ok(RefitOutput {
            features,
            partition,
        })
    }

    pub(super) fn to_schema(&self) -> schema::Refit {
        schema::Refit {
            sample: self.sample.to_schema(),
            term_keys: self.term_keys.clone(),
            repartition: self.repartition.as_ref().map(RepartitionTask::to_schema),
        }
    }

    /// Only an incremental refit is ever pending, and so stored.
    pub(super) fn from_schema(stored: schema::Refit, space: &FeatureSpace) -> Result<Self> {
        Ok(Self {
            mode: RefinementMode::Incremental,
            sample: WindowSample::from_schema(stored.sample, space)?,
            term_keys: stored.term_keys,
            repartition: stored
                .repartition
                .map(RepartitionTask::from_schema)
                .transpose()?,
        })
    }
}

impl ModelState {
    /// None if nothing needs a refit.
    pub(crate) fn plan_refit(&self, mode: RefinementMode) -> Option<Refit> {
        let (settings, last_position) = (self.settings(), self.maintenance.last_refit_position);
        let repartition = self.strategy.as_topics().and_then(|topics| {
            topics.plan_repartition(
                mode,
                &self.store,
                settings.seed,
                last_position,
                self.maintenance.k_trend,
            )
        });
        let are_features_due = repartition.is_some()
            || mode == RefinementMode::Full
            || self.position() >= last_position + last_position.min(settings.window as u64 / 2);
        let vocabulary = self.space.vocabulary();
        let term_keys = (are_features_due
            && (settings.select.is_some() || settings.reduce.is_some()))
        .then(|| {
            (0..vocabulary.id_bound() as TermId)
                .map(|id| vocabulary.get_key(id))
                .collect()
        });
        let has_work = (repartition.is_some() || term_keys.is_some())
            && self.store.window().distinct_documents().next().is_some();
        has_work.then(|| Refit {
            mode,
            sample: WindowSample::from_window(&self.store, &self.space),
            term_keys,
            repartition,
        })
    }

    pub(crate) fn apply_refit(&mut self, refit: &Refit, output: RefitOutput) {
        if let Some(features) = output.features {
            self.apply_features(features);
        }
        if let (Some(partition), Strategy::Topics(topics)) = (output.partition, &mut self.strategy)
        {
            self.maintenance.k_trend = partition.k_trend;
            let context = StrategyContext {
                store: &mut self.store,
                space: &self.space,
                scratch: &mut self.scratch,
            };
            topics.apply_partition(partition, &refit.sample, context);
        }
        if refit.mode == RefinementMode::Full {
            self.maintenance.last_refit_position = self.position();
        }
    }

    fn apply_features(&mut self, features: FittedFeatures) {
        let FittedFeatures {
            is_selected,
            reducer,
            sample,
        } = features;
        self.space
            .vocabulary_mut()
            .frequencies_mut()
            .set_selection(&is_selected);
        if self.settings().reduce.is_none() {
            return;
        }
        self.space.set_reducer(reducer);
        for position in self
            .store
            .window()
            .select_positions(StoredDocument::is_distinct)
        {
            let dense = match sample.find_index(position) {
                Some(index) => sample.documents[index].dense.clone(),
                None => self
                    .space
                    .reduce_stored_terms(&self.store.window()[position].features.terms),
            };
            self.store.replace_dense(position, dense);
        }
        let (strategy, context) = self.borrow_strategy();
        strategy.on_vectors_refitted(context);
    }
}

fn fit_features(
    mut sample: WindowSample,
    term_keys: &[TermKey],
    cancellation: &CancellationToken,
) -> Result<FittedFeatures> {
    let settings = sample.settings.clone();
    let mut is_selected = vec![true; sample.frequencies.id_bound()];
    sample.frequencies.set_selection(&is_selected);
    if let Some(method) = settings.select {
        let TermMatrix {
            matrix,
            ids_by_column,
        } = sample.build_term_matrix(|_| true);
        for (id, is_column_selected) in ids_by_column.into_iter().zip(method.select_columns(
            &matrix,
            settings.seed,
            cancellation,
        )?) {
            is_selected[id as usize] = is_column_selected;
        }
        sample.frequencies.set_selection(&is_selected);
    }
    let reducer = Reducer::new(match settings.reduce {
        Some(Reduction::Lsi) => fit_lsi(&sample, cancellation)?,
        _ => None,
    });
    if settings.reduce.is_some() {
        let weighter = sample.frequencies.create_weighter(settings.weighting);
        for document in &mut sample.documents {
            cancellation.check()?;
            let terms = document.terms.iter().map(|&term| {
                (
                    term,
                    term_keys.get(term.id() as usize).copied().unwrap_or(0),
                )
            });
            document.dense = reducer.reduce_terms(&settings, terms, weighter);
        }
    }
    Ok(FittedFeatures {
        is_selected,
        reducer,
        sample,
    })
}

/// None if no term is frequent enough.
fn fit_lsi(
    sample: &WindowSample,
    cancellation: &CancellationToken,
) -> Result<Option<LsiProjection>> {
    let mut frequencies = sample.frequencies.to_vec();
    frequencies.sort_unstable_by(|left, right| right.cmp(left));
    let max_excluded_frequency = frequencies.get(MAX_LSI_TERMS).copied().unwrap_or(1);
    let TermMatrix {
        matrix,
        ids_by_column,
    } = sample
        .build_term_matrix(|id| sample.frequencies.get_frequency(id) > max_excluded_frequency);
    if ids_by_column.is_empty() {
        return Ok(None);
    }
    let newest_rows = matrix
        .select_rows(matrix.row_count().saturating_sub(MAX_LSI_DOCUMENTS)..matrix.row_count());
    let basis = SvdBasis::fit(
        &newest_rows,
        sample.settings.dimensions,
        sample.settings.seed,
        cancellation,
    )?;
    let mut rows_by_term = vec![None; frequencies.len()];
    for (row, id) in (0..).zip(ids_by_column) {
        rows_by_term[id as usize] = Some(row);
    }
    Ok(Some(LsiProjection {
        dimensions: basis.dimensions,
        loadings: basis.loadings,
        rows_by_term,
    }))
}
