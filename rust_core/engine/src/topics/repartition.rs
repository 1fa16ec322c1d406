//! Computes a new partition of k-means topics from a sample, and a new k if that is automatic.

use std::cmp::Reverse;

use hashbrown::HashMap;
use textshoal_algorithms::CancellationToken;
use textshoal_algorithms::evaluation::choose_k;
use textshoal_algorithms::kmeans::select_trimmed_fpf_seeds;
use textshoal_algorithms::linear_algebra::DenseMatrix;
use textshoal_algorithms::partitioning::{RefinementMode, Refiner, refine_partition};

use super::TopicStrategy;
use super::kmeans::OnlineKMeans;
use super::matching::PartitionMatching;
use crate::error::{Result, check_invariant};
use crate::ids::{ClusterId, ClusterSlot, StreamPosition};
use crate::schema;
use crate::store::ClusterStore;
use crate::strategy::{SearchScratch, StrategyContext, WindowSample};
use crate::vectorization::FeatureSpace;

pub const MAX_AUTO_K: usize = 100;
/// An idle topic whose cosine with every other topic is at most this is excluded from the refit.
const MAX_ISOLATED_COSINE: f64 = 0.3;
/// The evidence for another k that starts a trend, and the evidence that changes k immediately.
const WEAK_K_EVIDENCE: f64 = 0.03;
const STRONG_K_EVIDENCE: f64 = 0.25;

/// The inputs of a repartition, other than the sample.
#[derive(Debug, Clone)]
pub struct RepartitionTask {
    mode: RefinementMode,
    seed: u64,
    ids_by_column: Vec<Option<ClusterId>>,
    /// The columns with almost no recent documents, largest first.
    idle_columns: Vec<u32>,
    /// The direction in which the previous refit had weak evidence to change k.
    k_trend: i8,
    last_refit_position: StreamPosition,
}

#[derive(Debug)]
pub struct Partition {
    /// The new column of each sampled document.
    labels: Vec<u32>,
    kmeans: OnlineKMeans,
    pub k_trend: i8,
    last_refit_position: StreamPosition,
}

impl TopicStrategy {
    /// None unless the method is k-means.
    pub fn plan_repartition(
        &self,
        mode: RefinementMode,
        store: &ClusterStore,
        seed: u64,
        last_refit_position: StreamPosition,
        k_trend: i8,
    ) -> Option<RepartitionTask> {
        if !self.uses_kmeans() {
            return None;
        }
        let (slots, position) = (&self.slots_by_column, store.position());
        let recent_count = (position - last_refit_position.min(position * 3 / 4))
            .min(store.window().document_count() as u64 / 2);
        let is_idle = |slot: ClusterSlot| {
            let topic = &store[slot];
            let expected_count = (topic.distinct_count * recent_count / position.max(1))
                .max(recent_count / (4 * slots.len() as u64));
            topic.distinct_count >= 5
                && expected_count >= 10
                && (topic.members.range(position - recent_count..).count() as u64)
                    < expected_count / 10
        };
        let mut idle_columns: Vec<u32> = (0..slots.len() as u32)
            .filter(|&column| slots[column as usize].is_some_and(is_idle))
            .collect();
        idle_columns.sort_by_key(|&column| {
            Reverse(slots[column as usize].map(|slot| store[slot].distinct_count))
        });
        Some(RepartitionTask {
            mode,
            seed: seed.wrapping_add(position << 20),
            ids_by_column: slots
                .iter()
                .map(|slot| slot.map(|slot| store[slot].id))
                .collect(),
            idle_columns,
            k_trend,
            last_refit_position,
        })
    }

    /// Documents that arrived after `sample` was taken go to the nearest new center.
    pub fn apply_partition(
        &mut self,
        partition: Partition,
        sample: &WindowSample,
        context: StrategyContext,
    ) {
        let Partition {
            labels,
            mut kmeans,
            last_refit_position,
            ..
        } = partition;
        let StrategyContext {
            store,
            space,
            scratch,
        } = context;
        let SearchScratch {
            feature_vector: vector,
            center_dots,
            ..
        } = scratch;
        let labels = store
            .window()
            .distinct_documents()
            .map(|(position, document)| {
                if let Some(index) = sample.find_index(position) {
                    return (position, labels[index]);
                }
                space.fill_vector(vector, &document.features.terms, &document.features.dense);
                kmeans.reserve_rows(vector);
                let column = kmeans
                    .find_nearest(vector, center_dots)
                    .map_or(0, |(column, _)| column);
                kmeans.add_vector(vector, column, center_dots);
                (position, column as u32)
            });
        let matching = PartitionMatching::new(store, labels.collect(), last_refit_position);
        let slots_by_column = matching.match_or_split_clusters(kmeans.k(), store, self);
        self.install_partition(&matching, slots_by_column, kmeans, store);
    }

    pub(super) fn install_partition(
        &mut self,
        matching: &PartitionMatching,
        mut slots_by_column: Vec<Option<ClusterSlot>>,
        kmeans: OnlineKMeans,
        store: &mut ClusterStore,
    ) {
        // Detaching the columns avoids a pass over the old matrix for each cluster that closes.
        self.slots_by_column.fill(None);
        matching.move_documents(&mut slots_by_column, store, self);
        self.replace_centers(slots_by_column, kmeans);
    }

    /// Makes each center the mean of its cluster's documents. Every cluster must have a column.
    pub(super) fn refit_centers(
        &mut self,
        slots_by_column: Vec<Option<ClusterSlot>>,
        store: &ClusterStore,
        space: &FeatureSpace,
    ) {
        let sample = WindowSample::from_window(store, space);
        let columns_by_id: HashMap<ClusterId, u32> = slots_by_column
            .iter()
            .zip(0..)
            .filter_map(|(slot, column)| Some((store[(*slot)?].id, column)))
            .collect();
        let labels: Vec<u32> = sample
            .documents
            .iter()
            .map(|document| columns_by_id[&document.cluster_id])
            .collect();
        let kmeans = OnlineKMeans::from_labels(&sample, &labels, slots_by_column.len());
        self.replace_centers(slots_by_column, kmeans);
    }

    /// Without refinement, replaces the centers of the first documents once, with spherical k-means
    /// from FPF seeds. No document moves.
    pub(super) fn reseed_centers_if_due(&mut self, store: &ClusterStore, space: &FeatureSpace) {
        let k = self.slots_by_column.len();
        if self.assignment_count != (25 * k).max(200) as u64 || !self.uses_kmeans() {
            return;
        }
        // Prevents a repetition if the next record is not assigned.
        self.assignment_count += 1;
        let (sample, seed) = (
            WindowSample::from_window(store, space),
            space.settings().seed,
        );
        let mut initial_labels = vec![None; sample.documents.len()];
        for (column, index) in (0..).zip(select_trimmed_fpf_seeds(
            &sample.build_feature_matrix(),
            k,
            seed,
        )) {
            initial_labels[index] = Some(column);
        }
        let (cluster_count, cancellation) =
            (k.min(initial_labels.len()), CancellationToken::default());
        let Ok(labels) = sample.run_on_parts(|terms, dense| {
            refine_partition(
                terms,
                dense,
                &initial_labels,
                cluster_count,
                Refiner::Spherical,
                RefinementMode::Incremental,
                seed,
                &cancellation,
            )
        }) else {
            return;
        };
        let positions = sample.documents.iter().map(|document| document.position);
        let mut slots_by_column =
            PartitionMatching::new(store, positions.zip(labels.iter().copied()).collect(), 0)
                .match_clusters(k);
        let mut unmatched_slots: Vec<ClusterSlot> = self
            .slots_by_column
            .iter()
            .flatten()
            .copied()
            .filter(|&slot| !slots_by_column.contains(&Some(slot)))
            .collect();
        for entry in slots_by_column.iter_mut().filter(|entry| entry.is_none()) {
            *entry = unmatched_slots.pop();
        }
        self.replace_centers(
            slots_by_column,
            OnlineKMeans::from_labels(&sample, &labels, k),
        );
    }
}

impl RepartitionTask {
    pub fn run(
        &self,
        sample: &WindowSample,
        cancellation: &CancellationToken,
    ) -> Result<Partition> {
        let columns_by_id: HashMap<ClusterId, u32> = (0..)
            .zip(&self.ids_by_column)
            .filter_map(|(column, id)| Some(((*id)?, column)))
            .collect();
        let current_columns: Vec<Option<u32>> = sample
            .documents
            .iter()
            .map(|document| columns_by_id.get(&document.cluster_id).copied())
            .collect();
        let (k, k_trend) = self.choose_k(sample, cancellation)?;
        let frozen_columns = self.select_frozen_columns(sample, &current_columns, k);
        let find_frozen_index = |column: Option<u32>| {
            frozen_columns
                .iter()
                .position(|&frozen| Some(frozen) == column)
        };
        let active_indices: Vec<usize> = (0..current_columns.len())
            .filter(|&index| find_frozen_index(current_columns[index]).is_none())
            .collect();
        let active_k = k - frozen_columns.len();

        // Active columns are renumbered from 0, largest first. Frozen columns follow them.
        let mut sizes = vec![0usize; self.ids_by_column.len()];
        for column in active_indices
            .iter()
            .filter_map(|&index| current_columns[index])
        {
            sizes[column as usize] += 1;
        }
        let mut columns_by_size: Vec<usize> = (0..sizes.len()).collect();
        columns_by_size.sort_by_key(|&column| Reverse(sizes[column]));
        let mut labels_by_column = vec![None; sizes.len()];
        for (label, column) in (0..active_k as u32).zip(columns_by_size) {
            labels_by_column[column] = Some(label);
        }
        let initial_labels: Vec<Option<u32>> = active_indices
            .iter()
            .map(|&index| labels_by_column[current_columns[index]? as usize])
            .collect();

        let active_sample =
            (!frozen_columns.is_empty()).then(|| sample.select_documents(&active_indices));
        let cluster_count = active_k.min(active_indices.len());
        let mut active_labels = active_sample
            .as_ref()
            .unwrap_or(sample)
            .run_on_parts(|terms, dense| {
                refine_partition(
                    terms,
                    dense,
                    &initial_labels,
                    cluster_count,
                    sample.settings.refiner,
                    self.mode,
                    self.seed,
                    cancellation,
                )
            })?
            .into_iter();
        let labels: Vec<u32> = current_columns
            .iter()
            .map(|&column| match find_frozen_index(column) {
                Some(frozen_index) => (active_k + frozen_index) as u32,
                None => active_labels.next().unwrap_or(0),
            })
            .collect();
        Ok(Partition {
            kmeans: OnlineKMeans::from_labels(sample, &labels, k),
            labels,
            k_trend,
            last_refit_position: self.last_refit_position,
        })
    }

    /// The new k and trend. k changes on strong evidence, or on weak evidence twice in a row.
    fn choose_k(
        &self,
        sample: &WindowSample,
        cancellation: &CancellationToken,
    ) -> Result<(usize, i8)> {
        let k = self.ids_by_column.len();
        if !sample.settings.auto_k {
            return Ok((k, 0));
        }
        let choice = sample.run_on_parts(|terms, dense| {
            choose_k(
                terms,
                dense,
                Some(k),
                MAX_AUTO_K,
                self.mode,
                self.seed,
                cancellation,
            )
        })?;
        let trend = if choice.evidence >= WEAK_K_EVIDENCE {
            choice.best_k.cmp(&k) as i8
        } else {
            0
        };
        let is_confirmed = choice.evidence >= STRONG_K_EVIDENCE
            || self.mode == RefinementMode::Full
            || trend == self.k_trend;
        Ok(if trend != 0 && is_confirmed {
            (choice.best_k.max(1), 0)
        } else {
            (k, trend)
        })
    }

    /// The idle columns that resemble no other. Freezing them keeps busier topics from taking them.
    fn select_frozen_columns(
        &self,
        sample: &WindowSample,
        current_columns: &[Option<u32>],
        k: usize,
    ) -> Vec<u32> {
        if self.idle_columns.is_empty() {
            return Vec::new();
        }
        let matrix = sample.build_feature_matrix();
        let labeled_rows = || {
            current_columns
                .iter()
                .enumerate()
                .filter_map(|(index, column)| Some((matrix.row(index), (*column)? as usize)))
        };
        let mut sums = DenseMatrix::zeros(matrix.column_count(), self.ids_by_column.len());
        for (row, column) in labeled_rows() {
            sums.add_to_column(column, row, 1.0);
        }
        let (squared_norms, mut scratch) = (sums.column_squared_norms(), sums.allocate_scratch());
        let is_isolated = |&idle_column: &u32| {
            let idle_column = idle_column as usize;
            let mut dots = vec![0.0; squared_norms.len()];
            for (row, _) in labeled_rows().filter(|&(_, column)| column == idle_column) {
                for (total, &dot) in dots.iter_mut().zip(sums.multiply_row(row, &mut scratch)) {
                    *total += f64::from(dot);
                }
            }
            (0..dots.len()).all(|column| {
                column == idle_column
                    || dots[column]
                        <= MAX_ISOLATED_COSINE
                            * (squared_norms[column] * squared_norms[idle_column]).sqrt()
            })
        };
        self.idle_columns
            .iter()
            .copied()
            .filter(is_isolated)
            .take((k / 4).max(1).min(k - 1))
            .collect()
    }

    pub fn to_schema(&self) -> schema::RepartitionTask {
        let mode = match self.mode {
            RefinementMode::Incremental => schema::RefinementMode::Incremental,
            RefinementMode::Full => schema::RefinementMode::Full,
        };
        schema::RepartitionTask {
            mode,
            seed: self.seed,
            ids_by_column: self.ids_by_column.clone(),
            idle_columns: self.idle_columns.clone(),
            k_trend: self.k_trend,
            last_refit_position: self.last_refit_position,
        }
    }

    pub fn from_schema(stored: schema::RepartitionTask) -> Result<Self> {
        let schema::RepartitionTask {
            mode,
            seed,
            ids_by_column,
            idle_columns,
            k_trend,
            last_refit_position,
        } = stored;
        let k = ids_by_column.len();
        check_invariant(
            k > 0 && idle_columns.iter().all(|&column| (column as usize) < k),
            "a refit's columns are below k",
        )?;
        let mode = match mode {
            schema::RefinementMode::Incremental => RefinementMode::Incremental,
            schema::RefinementMode::Full => RefinementMode::Full,
        };
        Ok(Self {
            mode,
            seed,
            ids_by_column,
            idle_columns,
            k_trend,
            last_refit_position,
        })
    }
}
