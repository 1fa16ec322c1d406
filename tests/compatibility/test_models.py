"""Models and pickles of earlier releases open with the same clusters, and accept new documents."""

import json
import pickle
import re

import numpy as np
import pytest
from compatibility.corpus import (
    STORIES,
    add_vectors,
    generate_documents,
    generate_follow_ups,
    get_story,
)
from compatibility.fixtures import (
    FIXTURE_ROOT,
    create_matrix,
    describe_model,
    find_misassigned,
)
from support import corpora

from textshoal import Clusterer

FORMAT_1 = FIXTURE_ROOT / "format-1"
PICKLES = FORMAT_1 / "pickles"
MODEL_PATHS = [*sorted(FORMAT_1.glob("models/*.model")), PICKLES / "Clusterer.pickle"]


def read_json(path):
    return json.loads(path.read_bytes())


def unpickle(name):
    return pickle.loads((PICKLES / f"{name}.pickle").read_bytes())


def load_model(path):
    return unpickle(path.stem) if path.suffix == ".pickle" else Clusterer.load(path)


def test_follow_ups_share_only_stop_words_with_stored_text():
    """Otherwise they could find their clusters even if the stored terms no longer matched."""
    phrases = [phrase for story in STORIES.values() for part in story[:3] for phrase in part]
    stored_words = set(re.findall(r"\w{4,}", " ".join(phrases).lower()))
    for story in STORIES.values():
        assert stored_words.isdisjoint(re.findall(r"\w+", story.follow_up.lower()))


@pytest.mark.parametrize("path", MODEL_PATHS, ids=lambda path: path.stem)
def test_model_opens_and_saves_with_same_ids_and_memberships(path):
    model, expected = load_model(path), read_json(path.with_suffix(".json"))
    assert describe_model(model) == expected
    model.save("saved.model")
    assert describe_model(Clusterer.load("saved.model")) == expected


@pytest.mark.parametrize("path", MODEL_PATHS, ids=lambda path: path.stem)
def test_new_documents_join_stored_clusters(path):
    model, expected = load_model(path), read_json(path.with_suffix(".json"))
    follow_ups = generate_follow_ups(minutes=expected["statistics"]["documents"])
    if path.stem.endswith("undated"):
        follow_ups = [document | {"time": None} for document in follow_ups]
    if path.stem.endswith("vectors"):
        follow_ups = add_vectors(follow_ups, keep_text="text" in path.stem)
    misassigned = find_misassigned(model.add(follow_ups).rows(), expected)
    # A map has more units than there are stories, so the best unit may be an empty one.
    assert len(misassigned) <= (2 if path.stem == "topics-som" else 0), misassigned

    model.refine()
    stored_ids = [id for cluster in expected["clusters"].values() for id in cluster["members"]]
    evicted_count = len(follow_ups) if path.stem == "stories-small-window" else 0
    assert sum(model.cluster_of(id) is None for id in stored_ids) <= evicted_count


@pytest.mark.parametrize("name", ["stories", "topics"])
@pytest.mark.parametrize(
    ("query", "story"),
    [
        ("colony", "bees"),
        ("corroding", "bridges"),
        ("gallery", "paintings"),
        ("negotiating", "nurses"),
        ("burying", "climbers"),
        ("mit den Zäunen", "wolves"),
        ("mit den Büchern", "libraries"),
    ],
)
def test_query_in_another_inflection_matches_stored_terms(name, query, story):
    """None of these words is its own stem, so each fails if stemming stops matching old terms."""
    model = Clusterer.load(FORMAT_1 / "models" / f"{name}.model")
    [cluster, *_] = model.clusters(query=query)
    assert story in {get_story(member.id) for member in model.members(cluster.id)}


def test_model_with_pending_refit_runs_past_its_due_position():
    model = Clusterer.load(FORMAT_1 / "models" / "topics-mid-refit.model")
    stored_ids = {cluster.id for cluster in model.clusters()}
    documents = generate_documents(300, seed=1, sentence_count=3)
    result = model.add([document | {"id": f"{document['id']}-new"} for document in documents])
    assert (result.cluster >= 0).all()
    assert {cluster.id for cluster in model.clusters()} == stored_ids


def test_user_stop_words_and_synonyms_still_apply():
    model = Clusterer.load(FORMAT_1 / "models" / "stories-user-terms.model")
    assert model._engine.find_documents("worried") == b"[]"
    [largest, *_] = model.clusters(query="welders")
    assert get_story(largest.examples[0].id) == "bridges"


@pytest.mark.parametrize("name", ["stories", "topics-mid-refit", "fpf", "som", "lsi"])
def test_synthetic_model_opens_and_detects_duplicates_of_stored_documents(name):
    expected = read_json(FORMAT_1 / "synthetic-models" / "contents.json")[name]
    model = Clusterer.load(FORMAT_1 / "synthetic-models" / f"{name}.model")
    assert {key: getattr(model.stats(), key) for key in expected["stats"]} == expected["stats"]
    clusters = describe_model(model)["clusters"]
    assert {id: cluster["members"] for id, cluster in clusters.items()} == expected["clusters"]

    canonical = model.document(model.document("reprint").duplicate_of)
    duplicate = corpora.generate_documents(
        canonical.position + 1, 3, length=16, minutes=1, prefix="again"
    )[-1]
    result = model.add(duplicate)
    assert (result.duplicate_of, result.cluster[0]) == ([canonical.id], canonical.cluster)
    assert (model.add(corpora.generate_documents(200, 3, seed=1, prefix="new")).cluster >= 0).all()


def test_pickled_analyzer_maps_other_inflections_to_stored_columns():
    analyzer, expected_names = unpickle("TextAnalyser"), read_json(PICKLES / "TextAnalyser.json")
    assert analyzer.get_feature_names_out().tolist() == expected_names
    for text, stored_word in [
        ("It is the beekeeper", "beekeepers"),
        ("It is on the gallery", "galleries"),
        ("Es ist mit den Wölfen und nicht auch", "wölfe"),
    ]:
        assert analyzer.transform([text]).indices.tolist() == [expected_names.index(stored_word)]
    analyzer.partial_fit(["Giraffes"])
    assert analyzer.get_feature_names_out().tolist() == [*expected_names, "giraffes"]


@pytest.mark.parametrize("name", read_json(PICKLES / "estimators.json"))
def test_pickled_estimator_keeps_its_fit(name):
    estimator, (matrix, labels) = unpickle(name), create_matrix()
    getters = {
        "support": lambda: estimator.get_support(),
        "labels": lambda: estimator.labels_,
        "predictions": lambda: estimator.predict(matrix),
    }
    for key, expected in read_json(PICKLES / "estimators.json")[name].items():
        assert getters[key]().tolist() == expected
    assert estimator.fit(matrix, labels) is estimator


def test_pickled_som_continues_training():
    som, (matrix, _) = unpickle("SOM"), create_matrix()
    shifted = matrix + 2
    error_before = som.quantisation_error(shifted)
    som.partial_fit(np.tile(shifted, (10, 1)))
    assert som.quantisation_error(shifted) < error_before
