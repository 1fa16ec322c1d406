from itertools import combinations

import numpy as np
import pytest
from scipy import sparse
from sklearn.cluster import KMeans

from textshoal.errors import InputError
from textshoal.strength import choose_k, fpf_strength, prediction_strength


def generate_blobs(k, row_count=600, deviation=0.03):
    rng = np.random.default_rng(k)
    centers = np.eye(16)[rng.integers(k, size=row_count)]
    return centers + rng.normal(scale=deviation, size=(row_count, 16))


def compute_strength(labels, predicted):
    clusters = [predicted[labels == label] for label in set(labels)]
    return min(
        np.mean([a == b for a, b in combinations(members, 2)])
        for members in clusters
        if len(members) > 1
    )


@pytest.mark.parametrize("k", [1, 2, 4, 7])
def test_tibshirani_finds_separated_blobs(k):
    best, curve = prediction_strength(generate_blobs(k) + 1e6)
    assert best == k
    assert curve[1] == pytest.approx(1) == curve[k]


def test_tibshirani_matches_a_naive_estimate():
    X = np.random.default_rng(0).random((240, 1))

    def estimate_naively(k, seed):
        training, test = np.split(np.random.default_rng(seed).permutation(X), 2)
        fits = [KMeans(k, n_init=3, random_state=0).fit(half) for half in (test, training)]
        return compute_strength(fits[0].labels_, fits[1].predict(test))

    curve = prediction_strength(X, 4, splits=100).curve
    for k in (2, 3, 4):
        assert curve[k] == pytest.approx(
            np.mean([estimate_naively(k, seed) for seed in range(40)]), abs=0.05
        )


def test_fpf_strength_matches_brute_force_for_some_sample_and_first_centers():
    X = np.random.default_rng(0).random((9, 2))
    distances = np.linalg.norm(X[:, None] - X, axis=2)

    def rank_centers(points, first):
        centers = [first]
        while len(centers) < 3:
            centers.append(max(points, key=lambda point: distances[point, centers].min()))
        return centers

    def enumerate_curves(training_points):
        test_points = [point for point in range(9) if point not in training_points]
        for test_centers in (rank_centers(test_points, first) for first in test_points):
            for training_centers in (
                rank_centers(training_points, first) for first in training_points
            ):
                center_distances = distances[test_points][:, [test_centers, training_centers]]
                yield tuple(
                    round(compute_strength(*center_distances[..., :k].argmin(axis=2).T), 6)
                    for k in (1, 2, 3)
                )

    possible_curves = {
        curve
        for training_points in combinations(range(9), 3)
        for curve in enumerate_curves(training_points)
    }
    actual = {
        tuple(np.round([*fpf_strength(X, 3, seed=seed).curve.values()], 6)) for seed in range(50)
    }
    assert len(actual) > 3
    assert actual <= possible_curves


def test_fpf_stops_at_the_first_decrease():
    corners = np.array([[0, 0], [100, 0], [0, 10]])
    X = corners[np.arange(900) % 3] + np.random.default_rng(0).normal(scale=0.1, size=(900, 2))
    best, curve = fpf_strength(X, 8)
    assert (best, curve[2], curve[3]) == (3, 1, 1)


@pytest.mark.parametrize(
    ("document_count", "k"),
    [(400, 1), (64, 3), (200, 2), (300, 8), (2000, 5), (1000, 20), (3000, 45)],
)
def test_choose_k_counts_the_topics_of_a_corpus(tfidf, document_count, k):
    check = choose_k(tfidf(document_count, k)[0])
    assert check.best == k
    assert [point.k for point in check.curve] == list(range(1, min(100, document_count // 4) + 1))
    assert check.curve[k - 1].tibshirani > 0.8


@pytest.mark.parametrize("k", [2, 6, 15])
def test_choose_k_counts_dense_blobs(k):
    assert choose_k(generate_blobs(k, deviation=0.1), 30).best == k


def test_choose_k_is_independent_of_the_thread_count(tfidf):
    X, _ = tfidf(1000, 9, length=6)
    assert choose_k(X, 20, threads=1) == choose_k(X, 20, threads=3)


@pytest.mark.parametrize("row_count", [1, 2, 7, 8, 40])
def test_choose_k_finds_one_cluster_in_duplicates(row_count):
    for X in (np.ones((row_count, 3)), np.zeros((row_count, 3))):
        assert choose_k(X).best == choose_k(sparse.csr_array(X)).best == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: prediction_strength(np.eye(10), 6), "half the number of rows"),
        (lambda: fpf_strength(np.eye(10), 0), "max_k must be"),
        (lambda: fpf_strength(np.eye(30), metric="near"), "near"),
        (lambda: choose_k(np.full((9, 2), np.nan)), "NaN"),
        (lambda: choose_k(np.zeros((0, 2))), "empty"),
        (lambda: choose_k(-sparse.eye_array(9)), "negative"),
        (lambda: choose_k(["some", "text"]), "matrix of numbers"),
    ],
)
def test_invalid_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
