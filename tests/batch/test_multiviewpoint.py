import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import normalize

from textshoal.batch import MultiViewpoint

CRITERIA = ["ir", "iv", "spherical"]


def generate_unit_rows(seed):
    return normalize(np.random.default_rng(seed).random((40, 12)) ** 4)


def compute_similarity(a, b, viewpoints):
    return np.mean([(a - h) @ (b - h) for h in viewpoints])


def split_by_cluster(X, labels):
    return [(X[labels == label], X[labels != label]) for label in np.unique(labels)]


def evaluate_criterion(X, labels, criterion, alpha=0.3):
    n, total = len(X), 0
    for members, _ in split_by_cluster(X, labels):
        size, cluster_sum = len(members), members.sum(axis=0)
        norm, dot_with_total = np.linalg.norm(cluster_sum), cluster_sum @ X.sum(axis=0)
        f, g = (n + size) / (n - size), (n + norm) / (n - size)
        total += {
            "spherical": norm,
            "ir": size ** (alpha - 1) * (f * norm**2 - (f - 1) * dot_with_total),
            "iv": g * norm - (g - 1) * dot_with_total / norm,
        }[criterion]
    return total


@pytest.mark.parametrize("k", [2, 5])
def test_ir_sums_the_similarity_of_all_pairs(k):
    X = generate_unit_rows(k)
    model = MultiViewpoint(k, criterion="ir", alpha=0, random_state=0).fit(X)
    expected = sum(
        sum(compute_similarity(a, b, viewpoints) for a in members for b in members) / len(members)
        for members, viewpoints in split_by_cluster(X, model.labels_)
    )
    assert model.objective_ + len(X) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("k", [2, 5])
def test_iv_sums_the_similarity_to_the_centers(k):
    X = generate_unit_rows(k)
    model = MultiViewpoint(k, criterion="iv", random_state=0).fit(X)
    expected = sum(
        compute_similarity(row, center, viewpoints)
        for (members, viewpoints), center in zip(
            split_by_cluster(X, model.labels_), model.cluster_centers_, strict=True
        )
        for row in members
    )
    assert model.objective_ + len(X) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("criterion", CRITERIA)
def test_no_single_move_improves_the_result(criterion, seed):
    X = generate_unit_rows(seed)
    model = MultiViewpoint(4, criterion=criterion, random_state=seed).fit(X * 7)
    optimum = evaluate_criterion(X, model.labels_, criterion)
    assert model.objective_ == pytest.approx(optimum, rel=1e-4)
    for row in np.flatnonzero(np.bincount(model.labels_)[model.labels_] > 1):
        for cluster in range(4):
            moved_labels = model.labels_.copy()
            moved_labels[row] = cluster
            assert evaluate_criterion(X, moved_labels, criterion) < optimum + 1e-3


@pytest.mark.parametrize("k", [2, 3, 12])
@pytest.mark.parametrize("criterion", CRITERIA)
def test_the_topics_of_a_corpus_are_recovered(tfidf, criterion, k):
    X, expected_labels = tfidf(600, k)
    model = MultiViewpoint(k, criterion=criterion, random_state=0).fit(X)
    assert adjusted_rand_score(expected_labels, model.labels_) == 1
    assert (model.predict(X) == model.labels_).all()


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("X", [np.zeros((9, 3)), np.ones((9, 3)), np.eye(9), np.eye(3)[:, :1]])
def test_degenerate_rows_still_get_clusters(criterion, X):
    model = MultiViewpoint(3, criterion=criterion, random_state=0).fit(X)
    assert set(model.labels_) <= {0, 1, 2}
    assert np.isfinite(model.objective_)


def test_the_result_is_independent_of_the_thread_count(tfidf):
    X, _ = tfidf(1500, 30, length=6)
    serial, parallel = (MultiViewpoint(7, random_state=0, threads=n).fit(X) for n in (1, 4))
    assert serial.objective_ == parallel.objective_
    assert (serial.labels_ == parallel.labels_).all()
