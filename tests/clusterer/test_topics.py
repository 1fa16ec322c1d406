"""Topics keep their ids through refinement, and follow a changing stream."""

import pytest
from support.corpora import generate_documents
from support.oracles import (
    check_events,
    find_majority_cluster,
    rebuild_from_results,
    score_clustering,
)

from textshoal import Clusterer


def select_subject(subject, documents):
    return [document for document in documents if document["label"] == str(subject)]


def test_new_topic_preserves_existing_ids():
    model, old, new = (
        Clusterer(k=3),
        generate_documents(200, [0, 1]),
        generate_documents(300, [2], prefix="c", seed=1),
    )
    results = [model.add(old), model.refine()]
    before = [find_majority_cluster(model, select_subject(subject, old)) for subject in (0, 1)]
    results += [model.add(new), model.refine()]
    assert [
        find_majority_cluster(model, select_subject(subject, old)) for subject in (0, 1)
    ] == before
    assert score_clustering(model, old + new) > 0.99
    assert rebuild_from_results(*results) == {
        document["id"]: model.cluster_of(document["id"]) for document in old + new
    }


@pytest.mark.parametrize("window", [1_000, 100_000])
def test_idle_topic_keeps_id_label_and_examples(window):
    model, first = Clusterer(k=3, window=window), generate_documents(90, 3)
    model.add(first)
    model.refine()
    idle = model.cluster(find_majority_cluster(model, select_subject(0, first)))
    for batch in range(100):
        model.add(generate_documents(50, [1, 2], seed=batch + 1, prefix=f"b{batch}-"))
    model.refine()
    current = model.cluster(idle.id)
    assert current.id == idle.id
    assert len(set(current.terms) & set(idle.terms)) >= 4
    assert {example.id for example in current.examples} <= {
        document["id"] for document in select_subject(0, first)
    }
    assert (
        model.predict(generate_documents(20, [0], seed=999, prefix="p")).cluster.tolist()
        == [idle.id] * 20
    )


def test_identical_documents_form_one_topic():
    model = Clusterer(k=20)
    model.add(["storm hits the coast"] * 200)
    model.refine()
    assert [cluster.size for cluster in model.clusters()] == [200]


def test_single_pass_recovers_topics_without_moves():
    model, documents = Clusterer(k=5, refine=False), generate_documents(2_000)
    model.add(documents)
    assert score_clustering(model, documents[500:]) > 0.95
    assert {event.type for event in model.events()} == {"born", "confirmed"}


def test_single_pass_follows_drift():
    model = Clusterer(k=2, refine=False, window=200)
    model.add(generate_documents(3_000, [0, 1]))
    later = generate_documents(6_000, [0, 2], seed=1, prefix="later")
    model.add(later)
    assert score_clustering(model, later[-200:]) > 0.95


def test_auto_k_follows_stream_without_oscillating():
    model, k_values = Clusterer(k="auto", window=1_000), []
    for step, subjects in enumerate([3] * 8 + [7] * 12):
        model.add(generate_documents(250, subjects, seed=step, prefix=f"s{step}-"))
        k_values.append(model.stats().k)
    assert k_values[3:8] == [3] * 5
    assert k_values[-4:] == [7] * 4
    check_events(model.events())


def test_map_is_independent_of_batching():
    documents = generate_documents(500)
    single_batch, many_batches = (Clusterer(k=12, method="som") for _ in range(2))
    single_batch.add(documents)
    for start in range(0, 500, 50):
        many_batches.add(documents[start : start + 50])
        many_batches = Clusterer.from_bytes(many_batches.to_bytes())
    assert many_batches.map() == single_batch.map()
    assert len(single_batch.map().cells) == 12


@pytest.mark.parametrize(
    "distance", ["cosine", "jaccard", "generalised-jaccard", "minkowski:3", "pearson-root"]
)
def test_k_center_keeps_k_centers_for_any_distance(distance):
    model = Clusterer(k=4, method="fpf", distance=distance)
    model.add(generate_documents(300, 4))
    assert len(check_events(model.events())) == 4


def test_maintenance_is_triggered_by_count_event_time_and_wall_clock():
    by_count = Clusterer(upkeep_documents=100)
    by_count.add(generate_documents(350))
    assert [sample.position for sample in by_count.history()] == [100, 200, 300]

    by_date = Clusterer(upkeep_documents=200, upkeep_days=1)
    by_date.add(generate_documents(190, minutes=24))
    assert len(by_date.history()) == 3

    live = Clusterer(upkeep_seconds=1e-9)
    assert live.get_due_command() is None
    live.add(generate_documents(5))
    live.execute(live.get_due_command())
    assert (live.stats().refinements, live.get_due_command()) == (1, None)
