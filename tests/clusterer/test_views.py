"""Model queries, compared with scikit-learn and brute force."""

import numpy as np
import pytest
from sklearn.metrics import normalized_mutual_info_score, silhouette_score
from sklearn.metrics.pairwise import cosine_similarity
from support.corpora import generate_documents, get_subject_words

from textshoal import Clusterer
from textshoal.batch import TextAnalyser

DOCUMENTS = generate_documents(300, 4, minutes=30, length=60)


@pytest.fixture(scope="module")
def topics():
    model = Clusterer(k=4)
    model.add(DOCUMENTS)
    model.refine()
    clusters = np.array([model.cluster_of(document["id"]) for document in DOCUMENTS])
    return (
        model,
        clusters,
        TextAnalyser().fit_transform([document["text"] for document in DOCUMENTS]),
    )


def test_validation_agrees_with_scikit_learn(topics):
    model, clusters, rows = topics
    validation = model.validation()
    assert validation.internal["silhouette"] == pytest.approx(
        silhouette_score(rows, clusters, metric="cosine"), abs=1e-5
    )
    assert validation.external["nmi"] == pytest.approx(
        normalized_mutual_info_score([document["label"] for document in DOCUMENTS], clusters)
    )


def test_first_example_is_medoid_and_terms_match_subject(topics):
    model, clusters, rows = topics
    for cluster in model.clusters():
        members = np.flatnonzero(clusters == cluster.id)
        medoid = DOCUMENTS[members[cosine_similarity(rows[members]).sum(axis=1).argmax()]]
        assert cluster.examples[0].id == medoid["id"]
        assert set(cluster.terms) <= set(get_subject_words(int(medoid["label"])))


def test_timeline_counts_every_document(topics):
    model, clusters, _ = topics
    timeline = model.timeline(set(clusters.tolist()), steps=20)
    assert (timeline.dated, timeline.step) == (True, 12 * 3_600_000)
    assert {cluster_id: sum(counts) for cluster_id, counts in timeline.counts.items()} == {
        cluster.id: cluster.size for cluster in model.clusters()
    }


def test_search_requires_every_word(topics):
    model, clusters, _ = topics
    first = get_subject_words(int(DOCUMENTS[0]["label"]))[0]
    assert [cluster.id for cluster in model.clusters(query=first.upper())] == [clusters[0]]
    assert model.clusters(query=f"{first} unheard") == []


def test_labels_do_not_affect_clustering():
    labelled = Clusterer().add(DOCUMENTS)
    unlabelled = Clusterer().add([document | {"label": None} for document in DOCUMENTS])
    assert labelled.rows() == unlabelled.rows()


def test_separable_stories_are_stable():
    model = Clusterer()
    model.add(DOCUMENTS)
    assert [round(cluster.stability) for cluster in model.validation().clusters] == [1] * 4


def test_tree_groups_related_stories_under_one_theme():
    model, themes = Clusterer(), {}
    documents = generate_documents(240, 6, length=60)
    for document in documents:
        document["text"] += " " + " ".join(get_subject_words(50 + int(document["label"]) % 2, 4))
    model.add(documents)
    for document in documents:
        themes.setdefault(int(document["label"]) % 2, set()).add(model.cluster_of(document["id"]))

    def collect_leaves(theme):
        return (
            {theme.cluster}
            if theme.cluster is not None
            else set().union(*map(collect_leaves, theme.children))
        )

    tree = model.tree()
    assert tree.size == 240
    assert sorted(map(sorted, map(collect_leaves, tree.children))) == sorted(
        map(sorted, themes.values())
    )


def test_each_map_cell_belongs_to_one_topic(topics):
    model = topics[0]
    cells = [cell for cell in model.map().cells if cell.size]
    for cluster in model.clusters():
        assert sum(cell.size for cell in cells if cell.cluster == cluster.id) == cluster.size
