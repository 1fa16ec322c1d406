import itertools

import numpy as np
import pytest
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.spatial.distance import cdist, pdist
from sklearn.metrics import adjusted_rand_score

from textshoal import InputError
from textshoal.batch import Agglomerative, Divisive

X = np.random.default_rng(0).normal(size=(300, 4))


def to_partition(labels):
    return {frozenset(np.flatnonzero(labels == label).tolist()) for label in set(labels)}


@pytest.mark.parametrize(
    ("linkage", "scipy_method"),
    [
        *((name, name) for name in ("single", "complete", "average", "ward")),
        ((0.5, 0.5, 0, -0.5), "single"),
        ((0.5, 0.5, 0, 0.5), "complete"),
        (np.array([0.5, 0.5, 0, 0]), "weighted"),
    ],
)
def test_the_linkage_matrix_matches_scipy(linkage, scipy_method):
    expected = hierarchy.linkage(X, scipy_method)
    model = Agglomerative(6, metric="euclidean", linkage=linkage).fit(X)
    np.testing.assert_allclose(model.linkage_, expected, rtol=1e-5)
    assert adjusted_rand_score(model.labels_, hierarchy.fcluster(expected, 6, "maxclust")) == 1
    height = expected[-20:-18, 2].mean()
    model.set_params(n_clusters=None, distance_threshold=height).fit(X)
    assert to_partition(model.labels_) == to_partition(
        hierarchy.fcluster(expected, height, "distance")
    )
    assert model.n_clusters_ == 20


@pytest.mark.parametrize(
    "coefficients", [(0.625, 0.625, -0.25, 0), (0.5, 0.5, -0.25, 0), (0.2, 0.9, 0, 0)]
)
def test_any_coefficients_match_the_naive_algorithm(coefficients):
    distances, heights = cdist(X[:60], X[:60]), []
    active_clusters = list(range(60))
    while len(active_clusters) > 1:
        i, j = min(itertools.combinations(active_clusters, 2), key=distances.__getitem__)
        heights.append(distances[i, j])
        distances[j] = distances[:, j] = np.dot(
            coefficients,
            [
                distances[i],
                distances[j],
                np.full(60, distances[i, j]),
                abs(distances[i] - distances[j]),
            ],
        )
        active_clusters.remove(i)
    actual = Agglomerative(metric="euclidean", linkage=coefficients).fit(X[:60]).linkage_
    np.testing.assert_allclose(actual[:, 2], heights, rtol=1e-4)


@pytest.mark.parametrize("linkage", ["single", "complete", "average"])
def test_each_merge_joins_a_nearest_pair_despite_ties(linkage):
    rows = np.random.default_rng(1).random((40, 12)) < 0.15
    distances = cdist(rows, rows, "jaccard")
    linkage_matrix = (
        Agglomerative(metric="jaccard", linkage=linkage).fit(sparse.csr_array(rows)).linkage_
    )
    combine = {"single": np.min, "complete": np.max, "average": np.mean}[linkage]
    active_clusters = {point: [point] for point in range(40)}
    for node, (left, right, height, _) in enumerate(linkage_matrix, 40):
        pair_distances = [
            combine(distances[np.ix_(a, b)])
            for a, b in itertools.combinations(active_clusters.values(), 2)
        ]
        assert height == pytest.approx(min(pair_distances), abs=1e-6)
        assert height == pytest.approx(
            combine(distances[np.ix_(active_clusters[left], active_clusters[right])]), abs=1e-6
        )
        active_clusters[node] = active_clusters.pop(left) + active_clusters.pop(right)


def divide_naively(get_priority, is_finished):
    clusters = [np.arange(len(X))]
    while not is_finished(clusters):
        members = clusters.pop(np.argmax([get_priority(X[rows]) for rows in clusters]))
        distances = cdist(X[members], X[members])
        first, second = np.unravel_index(distances.argmax(), distances.shape)
        clusters += [
            members[distances[first] <= distances[second]],
            members[distances[first] > distances[second]],
        ]
    return {frozenset(members.tolist()) for members in clusters}


def compute_diameter(rows):
    return pdist(rows).max(initial=0)


@pytest.mark.parametrize(
    ("split", "get_priority"),
    [
        ("diameter", compute_diameter),
        ("size", len),
        ("variance", lambda rows: rows.var(axis=0).sum()),
    ],
)
def test_divisive_matches_the_naive_algorithm(split, get_priority):
    model = Divisive(7, metric="euclidean", split=split).fit(X)
    assert to_partition(model.labels_) == divide_naively(
        get_priority, lambda clusters: len(clusters) == 7
    )
    assert hierarchy.is_valid_linkage(model.linkage_, throw=True)
    for node in hierarchy.to_tree(model.linkage_, rd=True)[1]:
        assert node.dist == pytest.approx(compute_diameter(X[node.pre_order()]), rel=1e-5)

    model.set_params(n_clusters=None, distance_threshold=3).fit(X)
    expected = divide_naively(
        compute_diameter, lambda clusters: all(compute_diameter(X[rows]) <= 3 for rows in clusters)
    )
    assert to_partition(model.labels_) == expected
    assert len(set(model.set_params(distance_threshold=None).fit_predict(X))) == len(X)


@pytest.mark.parametrize("estimator_class", [Agglomerative, Divisive])
def test_degenerate_input(estimator_class):
    for rows in (np.ones((50, 2)), np.zeros((50, 2)), np.eye(50)):
        model = estimator_class(3).fit(rows)
        assert hierarchy.is_valid_linkage(model.linkage_, throw=True)
        assert set(model.labels_) == {0, 1, 2}
    assert estimator_class(1).fit(X[:1]).linkage_.shape == (0, 4)


@pytest.mark.parametrize("estimator_class", [Agglomerative, Divisive])
def test_too_many_rows_are_rejected_before_allocation(estimator_class):
    with pytest.raises(InputError, match="limit is 30000 rows"):
        estimator_class().fit(sparse.eye(1_000_000))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (Agglomerative(linkage="ward"), "use cosine-root"),
        (Agglomerative(linkage="median"), "unknown linkage"),
        (Agglomerative(linkage=(1, 1)), "alpha_i"),
        (Agglomerative(linkage=(-1, -1, 0, 0)), "negative or non-finite"),
        (Agglomerative(distance_threshold=1), "n_clusters=None"),
        (Divisive(None, distance_threshold=float("nan")), "distance_threshold"),
        (Divisive(split="age"), "split must be one of"),
        (Divisive(301), "n_samples=300"),
        (Divisive(0), "n_clusters"),
    ],
)
def test_invalid_input_is_named(model, message):
    with pytest.raises(InputError, match=message):
        model.fit(X)


def test_ward_linkage_accepts_an_alias_of_euclidean():
    actual = Agglomerative(6, metric="l2", linkage="ward").fit(X).linkage_
    np.testing.assert_allclose(actual, hierarchy.linkage(X, "ward"), rtol=1e-5)
