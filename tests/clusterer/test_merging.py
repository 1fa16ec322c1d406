"""Merging models, and merge plans between shards."""

import pytest
from support.corpora import generate_documents
from support.oracles import (
    compute_bcubed_f1,
    rebuild_from_results,
    score_clustering,
    serialize_and_reload,
)

from textshoal import Clusterer, InputError
from textshoal._model import create_merge_plan
from textshoal.commands import ApplyMergePlan, FinishMaintenance

DOCUMENTS = generate_documents(900, 6, length=60, minutes=5)


@pytest.mark.parametrize("k", [None, 6])
@pytest.mark.parametrize("shards", [1, 3], ids=["same ids", "distinct ids"])
def test_merged_model_holds_all_documents_in_merged_clusters(k, shards):
    models = [Clusterer(k, shard=index % shards, shards=shards) for index in range(3)]
    for index, model in enumerate(models):
        model.add(DOCUMENTS[index::3])
    original_bytes = models[1].to_bytes()
    events = models[0].merge(*models[1:]).events
    merged = serialize_and_reload(models[0])
    assert score_clustering(merged, DOCUMENTS) > 0.99
    assert sum(cluster.size for cluster in merged.clusters()) == merged.stats().documents == 900
    assert sum(event.type == "merged" for event in events) >= 12
    assert all(merged.cluster(event.cluster) for event in events)
    assert models[1].to_bytes() == original_bytes
    later_documents = generate_documents(60, 6, length=60, seed=1, prefix="more")
    merged.add(later_documents)
    assert score_clustering(merged, DOCUMENTS + later_documents) > 0.99


def test_merge_keeps_generated_ids_and_replaces_explicit_ids():
    model, other = Clusterer(), Clusterer()
    model.add(["ferry runs aground", {"id": "x", "text": "bakers strike"}])
    other.add(["comet seen tonight", {"id": "x", "text": "chess final"}])
    model.merge(other)
    assert sorted(cluster.examples[0].headline for cluster in model.clusters()) == [
        "chess final",
        "comet seen tonight",
        "ferry runs aground",
    ]


@pytest.mark.parametrize("k", [None, 6])
def test_shards_share_cluster_ids_after_applying_plans(k):
    models = [Clusterer(k, shard=index, shards=3) for index in range(3)]
    results = [[] for _ in models]
    for start in range(0, 900, 300):
        summaries = []
        for index, model in enumerate(models):
            part = DOCUMENTS[start + index : start + 300 : 3]
            results[index].append(model.add(part[:80]))
            summaries.append(model.create_shard_summary())
            results[index].append(model.add(part[80:]))
        plan = create_merge_plan(summaries)
        for index, model in enumerate(models):
            results[index].append(model.execute(ApplyMergePlan(plan)))
            models[index] = serialize_and_reload(model)
    final = {
        document_id: cluster
        for shard_results in results
        for document_id, cluster in rebuild_from_results(*shard_results).items()
    }
    assert (
        compute_bcubed_f1(
            [document["label"] for document in DOCUMENTS],
            [final[document["id"]] for document in DOCUMENTS],
        )
        > 0.99
    )
    assert all(
        models[index % 3].cluster_of(document["id"]) == final[document["id"]]
        for index, document in enumerate(DOCUMENTS)
    )


def test_shard_summary_contains_no_text():
    model = Clusterer()
    model.add({"id": "secret-id", "text": "confidential merger talks"})
    assert not any(
        part in model.create_shard_summary() for part in (b"secret", b"confid", b"merger")
    )


def test_models_of_different_modes_are_refused():
    with pytest.raises(InputError, match="differ in k"):
        Clusterer().merge(Clusterer(k=3))
    with pytest.raises(InputError, match="only stories and k-means"):
        Clusterer(method="som").create_shard_summary()


def test_story_plan_is_small_and_gives_shards_the_same_ids():
    models = [Clusterer(shard=index, shards=2) for index in range(2)]
    for index, model in enumerate(models):
        model.add(DOCUMENTS[index::2])
    incremental_plan = create_merge_plan(model.create_shard_summary() for model in models)
    assert 10 * len(incremental_plan) < len(models[0].create_shard_summary())
    for model in models:
        model.execute(ApplyMergePlan(incremental_plan))
    first, second = ({cluster.id for cluster in model.clusters()} for model in models)
    assert first == second


def test_large_topic_shards_agree_without_moving_documents():
    documents = generate_documents(42_000, 4)
    models = [Clusterer(4, shard=index, shards=2) for index in range(2)]
    for index, model in enumerate(models):
        model.add(documents[index::2])
        model.execute(FinishMaintenance())
    plan = create_merge_plan(model.create_shard_summary() for model in models)
    events = [event for model in models for event in model.execute(ApplyMergePlan(plan)).events]
    assert "moved" not in {event.type for event in events}
    clusters = [
        models[index % 2].cluster_of(document["id"]) for index, document in enumerate(documents)
    ]
    assert compute_bcubed_f1([document["label"] for document in documents], clusters) > 0.99
