//! Several models, one set of clusters. Each shard publishes a summary; a merge plan is computed
//! from all summaries; and each shard applies the plan.

use std::collections::{BTreeMap, BTreeSet};

use textshoal_algorithms::CancellationToken;

use crate::config::Settings;
use crate::error::Result;
use crate::ids::{ClusterId, IdBounds};
use crate::model::{MergePlan, ModelState, Strategy, check_equal_vector_lengths};
use crate::strategy::{ClusterSummary, ShardSummary};

const MAX_SUMMARY_MERGES: usize = 20_000;

pub fn summarize_shard(state: &ModelState) -> Result<ShardSummary> {
    let (settings, store) = (state.settings(), state.store());
    settings.check_mergeable_with(settings)?;
    let last_plan_position = state.maintenance().last_merge_plan_position();
    let clusters = store.clusters().map(|(slot, _)| {
        ClusterSummary::new(
            &**state.strategy(),
            slot,
            store,
            state.space(),
            last_plan_position,
        )
    });
    Ok(ShardSummary {
        // The word lists can be large, and planning does not use them.
        settings: Settings {
            stop_words: Vec::new(),
            synonyms: BTreeMap::new(),
            ..settings.clone()
        },
        clock: store.clock().clone(),
        is_fully_refined: state.is_fully_refined(),
        clusters: clusters.collect(),
        recent_merges: store
            .merge_history()
            .rev()
            .take(MAX_SUMMARY_MERGES)
            .collect(),
        locally_expired_ids: store.locally_expired_ids().collect(),
        id_bounds: store.id_bounds(),
    })
}

pub fn plan_merge(shards: &[ShardSummary], cancellation: &CancellationToken) -> Result<MergePlan> {
    let Some(ShardSummary { settings, .. }) = shards.first() else {
        return Ok(MergePlan::default());
    };
    shards
        .iter()
        .try_for_each(|shard| settings.check_mergeable_with(&shard.settings))?;
    let clusters = || shards.iter().flat_map(|shard| &shard.clusters);
    check_equal_vector_lengths(clusters().map(|cluster| {
        cluster
            .documents
            .first()
            .map_or(cluster.dense.len(), |document| document.dense.len())
    }))?;

    let live_ids: BTreeSet<ClusterId> = clusters()
        .filter(|cluster| cluster.is_live)
        .map(|cluster| cluster.id)
        .collect();
    let locally_expired = shards.iter().flat_map(|shard| {
        shard
            .locally_expired_ids
            .iter()
            .map(|&id| (id, shard.settings.shard))
    });
    let emitting_shards: BTreeMap<ClusterId, u64> = locally_expired
        .filter(|(id, _)| !live_ids.contains(id))
        .collect();
    Ok(MergePlan {
        is_for_topics: settings.uses_topics(),
        expired_ids: emitting_shards.into_iter().collect(),
        groups: Strategy::new(settings).plan_merge_groups(shards, cancellation)?,
        id_bounds: shards
            .iter()
            .map(|shard| shard.id_bounds)
            .fold(IdBounds::default(), IdBounds::union),
    })
}
