//! Combines the k-means topics of several shards into one shared set.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use hashbrown::{HashMap, HashSet};
use rand::SeedableRng;
use textshoal_algorithms::linear_algebra::SparseMatrix;
use textshoal_algorithms::naive_bayes::refine_with_naive_bayes;
use textshoal_algorithms::partitioning::{Criterion, PassLimits, Refiner, optimize_partition};
use textshoal_algorithms::{CancellationToken, Rng, run_in_thread_pool};

use super::TopicStrategy;
use super::kmeans::OnlineKMeans;
use super::matching::PartitionMatching;
use crate::error::Result;
use crate::ids::{ClusterId, ClusterSlot, TermId};
use crate::store::{ClusterStore, SlotMapping};
use crate::strategy::{
    Centroid, ClusterSummary, MergeGroup, ShardSummary, StrategyContext, TermColumns, TermMatrix,
    WindowSample,
};
use crate::vectorization::{FeatureSpace, FeatureSum, FeatureVector};

const MAX_SUMMARY_TERMS: usize = 10_000;
/// The number of shards whose own topics are tried as the initial partition.
const MAX_INITIALIZATIONS: usize = 8;
const NAIVE_BAYES_ROUND_COUNT: usize = 6;
/// With fewer documents, a shard's own refits are less accurate than the shared centers.
const MIN_SELF_SUFFICIENT_DOCUMENTS: usize = 20_000;

pub fn compute_centroid(slot: ClusterSlot, store: &ClusterStore, space: &FeatureSpace) -> Centroid {
    let scale = 1.0 / store.distinct_positions(slot).count() as f32;
    let (mut sum, mut vector) = (
        FeatureSum::new(space.dense_dimensions()),
        FeatureVector::default(),
    );
    for features in store.distinct_features(slot) {
        space.fill_vector(&mut vector, &features.terms, &features.dense);
        sum.add_vector(&vector, scale);
    }
    (
        sum.select_top_terms(MAX_SUMMARY_TERMS),
        sum.to_truncated_vector(0).values,
    )
}

/// Groups the topics. Each group takes the unused id that most of its documents have, or else any.
pub fn plan_merge_groups(
    shards: &[ShardSummary],
    cancellation: &CancellationToken,
) -> Result<Vec<MergeGroup>> {
    let topics_by_shard: Vec<&[ClusterSummary]> =
        shards.iter().map(|shard| &shard.clusters[..]).collect();
    let labels = cluster_topics(&topics_by_shard, cancellation)?;
    let mut parts_by_label: BTreeMap<u32, Vec<ClusterSummary>> = BTreeMap::new();
    let mut document_counts: BTreeMap<(u32, ClusterId), u64> = BTreeMap::new();
    for (part, label) in topics_by_shard.into_iter().flatten().zip(labels) {
        *document_counts.entry((label, part.id)).or_default() += u64::from(part.document_count);
        parts_by_label.entry(label).or_default().push(part.clone());
    }
    let mut candidates: Vec<(u32, ClusterId)> = document_counts.keys().copied().collect();
    candidates.sort_by_key(|candidate| Reverse(document_counts[candidate]));
    let mut unused_ids: BTreeSet<ClusterId> = candidates.iter().map(|(_, id)| *id).collect();
    let mut groups = Vec::new();
    for (label, id) in candidates {
        if unused_ids.contains(&id)
            && let Some(parts) = parts_by_label.remove(&label)
        {
            unused_ids.remove(&id);
            groups.push(MergeGroup { id, parts });
        }
    }
    groups.extend(
        unused_ids
            .into_iter()
            .zip(parts_by_label.into_values())
            .map(|(id, parts)| MergeGroup { id, parts }),
    );
    Ok(groups)
}

/// A label for each topic of each shard, in order, by spherical k-means over their vector sums.
fn cluster_topics(
    topics_by_shard: &[&[ClusterSummary]],
    cancellation: &CancellationToken,
) -> Result<Vec<u32>> {
    let topics = || topics_by_shard.iter().copied().flatten();
    let dense_dimensions = topics().next().map_or(0, |topic| topic.dense.len());
    let mut columns = TermColumns::default();
    for &(key, _) in topics().flat_map(|topic| &topic.term_weights) {
        columns.get_or_assign(key);
    }
    let mut matrix = SparseMatrix::new(dense_dimensions + columns.column_count());
    for topic in topics() {
        let terms = topic
            .term_weights
            .iter()
            .map(|&(key, weight)| (dense_dimensions as u32 + columns.get_or_assign(key), weight));
        let entries = (0..).zip(topic.dense.iter().copied()).chain(terms);
        matrix
            .push_row(entries.map(|(column, value)| (column, value * topic.document_count as f32)));
    }
    let k = topics_by_shard
        .iter()
        .map(|topics| topics.len())
        .max()
        .unwrap_or(0);
    let seed_shards =
        (0..topics_by_shard.len()).filter(|&shard| k > 0 && topics_by_shard[shard].len() == k);
    let (mut best_value, mut best_labels) = (f64::MIN, Vec::new());
    for seed_shard in seed_shards.take(MAX_INITIALIZATIONS) {
        let initial_labels: Vec<Option<u32>> = topics_by_shard
            .iter()
            .enumerate()
            .flat_map(|(shard, topics)| {
                (0..topics.len() as u32).map(move |label| (shard == seed_shard).then_some(label))
            })
            .collect();
        let limits = PassLimits {
            max_passes: 20,
            convergence_fraction: 0.0,
        };
        let partition = optimize_partition(
            &matrix,
            &initial_labels,
            k,
            Criterion::Spherical,
            limits,
            &mut Rng::seed_from_u64(0),
            cancellation,
        )?;
        if partition.value > best_value {
            (best_value, best_labels) = (partition.value, partition.labels);
        }
    }
    Ok(best_labels)
}

impl TopicStrategy {
    /// Replaces the topics with the shared ones. A small or fully refined shard also reassigns its
    /// documents, which is one k-means step across all shards.
    pub(super) fn adopt_shared_topics(
        &mut self,
        groups: &[MergeGroup],
        is_fully_refined: bool,
        thread_count: usize,
        context: StrategyContext,
    ) -> Result<()> {
        let StrategyContext {
            store,
            space,
            scratch,
        } = context;
        let (settings, dense_dimensions) = (space.settings(), space.dense_dimensions() as u32);
        let k = if settings.auto_k {
            groups.len()
        } else {
            groups.len().max(self.slots_by_column.len())
        };
        let kmeans = OnlineKMeans::from_vectors(k, settings.window, |add_vector| {
            for (column, part) in enumerate_parts(groups) {
                let terms = part
                    .look_up_terms(space.vocabulary())
                    .map(|(id, weight)| (dense_dimensions + id, weight));
                let mut vector = (0..).zip(part.dense.iter().copied()).chain(terms).collect();
                add_vector(&mut vector, column as usize, part.document_count as f32);
            }
        });
        let sample = WindowSample::from_window(store, space);
        let should_reassign =
            is_fully_refined || sample.documents.len() < MIN_SELF_SUFFICIENT_DOCUMENTS;
        let fixed_columns: HashMap<ClusterSlot, u32> = enumerate_parts(groups)
            .filter(|(_, part)| !should_reassign && part.shard == settings.shard)
            .filter_map(|(column, part)| Some((store.find_slot(part.id)?, column)))
            .collect();
        let labels = sample.documents.iter().map(|document| {
            let slot = store.window()[document.position].cluster_slot;
            slot.and_then(|slot| fixed_columns.get(&slot).copied())
                .unwrap_or_else(|| {
                    sample.fill_vector(&mut scratch.feature_vector, document);
                    kmeans
                        .find_nearest(&scratch.feature_vector, &mut scratch.center_dots)
                        .map_or(0, |(column, _)| column as u32)
                })
        });
        let mut labels: Vec<u32> = labels.collect();
        if should_reassign && dense_dimensions == 0 && settings.refiner == Refiner::Auto {
            run_in_thread_pool(thread_count, || {
                refine_with_remote_topics(&mut labels, &sample, groups, space)
            })?;
        }
        let mut slots_by_column = vec![None; k];
        for (entry, group) in slots_by_column.iter_mut().zip(groups) {
            *entry = Some(store.acquire_shared_cluster(group.id));
        }
        let positions = sample.documents.iter().map(|document| document.position);
        let matching = PartitionMatching::new(store, positions.zip(labels).collect(), 0);
        self.install_partition(&matching, slots_by_column, kmeans, store);
        Ok(())
    }

    /// Reduces the topics of a concatenated store to one set.
    pub(super) fn merge_equivalent_topics(
        &mut self,
        slot_mappings: &[SlotMapping],
        context: StrategyContext,
        cancellation: &CancellationToken,
    ) -> Result<()> {
        let StrategyContext { store, space, .. } = context;
        let mut seen_slots = BTreeSet::new();
        let slots_by_source: Vec<Vec<ClusterSlot>> = slot_mappings
            .iter()
            .map(|mapping| {
                mapping
                    .values()
                    .copied()
                    .filter(|&slot| seen_slots.insert(slot))
                    .collect()
            })
            .collect();
        let summarize_topic =
            |&slot: &ClusterSlot| ClusterSummary::new(self, slot, store, space, 0);
        let summaries: Vec<Vec<ClusterSummary>> = slots_by_source
            .iter()
            .map(|slots| slots.iter().map(summarize_topic).collect())
            .collect();
        let labels = cluster_topics(
            &summaries.iter().map(Vec::as_slice).collect::<Vec<_>>(),
            cancellation,
        )?;
        let label_count = labels.iter().max().map_or(0, |&label| label as usize + 1);
        let mut slots_by_column: Vec<Option<ClusterSlot>> =
            vec![None; label_count.max(self.slots_by_column.len())];
        for (slot, label) in slots_by_source.into_iter().flatten().zip(labels) {
            let entry = &mut slots_by_column[label as usize];
            *entry = Some(entry.map_or(slot, |existing_slot| {
                let (target_slot, source_slot) = store.select_merge_target(slot, existing_slot);
                store.merge_clusters(source_slot, target_slot, self);
                target_slot
            }));
        }
        self.refit_centers(slots_by_column, store, space);
        Ok(())
    }
}

/// Each part, with the index of its group.
fn enumerate_parts(groups: &[MergeGroup]) -> impl Iterator<Item = (u32, &ClusterSummary)> {
    (0..)
        .zip(groups)
        .flat_map(|(column, group)| group.parts.iter().map(move |part| (column, part)))
}

/// Runs naive Bayes over this shard's documents, with the other shards' topics as fixed rows.
fn refine_with_remote_topics(
    labels: &mut [u32],
    sample: &WindowSample,
    groups: &[MergeGroup],
    space: &FeatureSpace,
) -> Result<()> {
    let vocabulary = space.vocabulary();
    let (remote_labels, remote_parts): (Vec<u32>, Vec<&ClusterSummary>) = enumerate_parts(groups)
        .filter(|(_, part)| part.shard != space.settings().shard)
        .unzip();
    let remote_ids: HashSet<TermId> = remote_parts
        .iter()
        .flat_map(|part| part.look_up_terms(vocabulary))
        .map(|(id, _)| id)
        .collect();
    let TermMatrix {
        mut matrix,
        ids_by_column,
    } = sample.build_term_matrix(|id| {
        sample.frequencies.get_frequency(id) > 1 || remote_ids.contains(&id)
    });
    let columns_by_id: HashMap<TermId, u32> = ids_by_column.into_iter().zip(0..).collect();
    for part in remote_parts {
        matrix.push_row(part.look_up_terms(vocabulary).filter_map(|(id, weight)| {
            Some((
                *columns_by_id.get(&id)?,
                weight * part.document_count as f32,
            ))
        }));
    }
    refine_with_naive_bayes(
        &matrix,
        labels,
        &remote_labels,
        groups.len(),
        NAIVE_BAYES_ROUND_COUNT,
        &CancellationToken::default(),
    )?;
    Ok(())
}
