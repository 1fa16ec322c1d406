import itertools

import numpy as np
import pytest
from scipy import sparse
from sklearn import cluster
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import normalize

from textshoal.batch import KMeans
from textshoal.batch.kmeans import AUTO_N_INIT
from textshoal.errors import InputError

INITIALIZATIONS = list(AUTO_N_INIT)


def generate_noise(seed, row_count=300, column_count=6):
    return np.random.default_rng(seed).normal(size=(row_count, column_count))


def generate_blobs():
    return make_blobs(400, 8, centers=4, cluster_std=0.3, random_state=1)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_lloyd_matches_scikit_learn(seed, convert):
    X, new_rows, k = generate_noise(seed), generate_noise(99), 2 + 5 * seed
    actual = KMeans(k, init=X[:k], tol=0).fit(convert(X))
    expected = cluster.KMeans(k, init=X[:k], tol=0).fit(X)
    assert (actual.labels_ == expected.labels_).all()
    assert actual.cluster_centers_ == pytest.approx(expected.cluster_centers_, abs=1e-5)
    assert actual.inertia_ == pytest.approx(expected.inertia_, rel=1e-5)
    assert actual.score(X) == pytest.approx(expected.score(X), rel=1e-5)
    assert actual.transform(X) == pytest.approx(expected.transform(X), abs=1e-4)
    assert (actual.predict(convert(new_rows)) == expected.predict(new_rows)).all()


def test_elkan_matches_scikit_learn():
    X = generate_noise(0)
    actual, expected = (
        estimator_class(7, init=X[:7], algorithm="elkan", tol=0).fit_predict(X)
        for estimator_class in (KMeans, cluster.KMeans)
    )
    assert (actual == expected).all()


@pytest.mark.parametrize("scale", [1e-60, 1, 1e60])
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_sample_weight_matches_scikit_learn(seed, scale, convert):
    X, k, rng = generate_noise(seed), 3 + 4 * seed, np.random.default_rng(seed)
    weights = scale * rng.exponential(size=len(X)) * (np.arange(len(X)) % 20 < 17)
    actual = KMeans(k, init=X[:k], tol=0)
    expected = cluster.KMeans(k, init=X[:k], tol=0).fit(X, sample_weight=weights)
    assert (actual.fit_predict(convert(X), sample_weight=weights) == expected.labels_).all()
    assert actual.cluster_centers_ == pytest.approx(expected.cluster_centers_, abs=1e-5)
    assert actual.inertia_ / expected.inertia_ == pytest.approx(1, rel=1e-5)
    assert actual.score(X, sample_weight=weights) / -expected.inertia_ == pytest.approx(1, rel=1e-5)
    distances = actual.fit_transform(X, sample_weight=weights)
    assert distances == pytest.approx(expected.transform(X), abs=1e-4)


@pytest.mark.parametrize("spherical", [False, True])
def test_an_integer_weight_equals_repeating_the_row(spherical):
    X = generate_noise(0)
    weights = np.random.default_rng(0).integers(4, size=len(X))
    options = {"init": X[:5], "spherical": spherical, "tol": 0}
    actual = KMeans(5, **options).fit(X, sample_weight=weights)
    expected = KMeans(5, **options).fit(np.repeat(X, weights, axis=0))
    assert actual.cluster_centers_ == pytest.approx(expected.cluster_centers_, abs=1e-5)
    assert actual.inertia_ == pytest.approx(expected.inertia_, rel=1e-5)


@pytest.mark.parametrize("outlier_weight", [0, 1e-9])
@pytest.mark.parametrize("init", ["k-means++", "random", "perturbation", "macqueen"])
def test_initialization_ignores_outliers_of_negligible_weight(init, outlier_weight):
    blobs, expected = generate_blobs()
    X = np.vstack([blobs, 100 * generate_noise(0, 400, 8)])
    model = KMeans(4, init=init, n_init=12, random_state=0)
    labels = model.fit_predict(X, sample_weight=np.repeat([1, outlier_weight], 400))
    assert adjusted_rand_score(expected, labels[:400]) == 1


def test_one_pass_with_one_cluster_gives_the_weighted_mean():
    X, weights = generate_noise(0), np.random.default_rng(0).exponential(size=300)
    model = KMeans(1, algorithm="macqueen", random_state=0).fit(X, sample_weight=weights)
    assert model.cluster_centers_[0] == pytest.approx(np.average(X, 0, weights), abs=1e-5)


def test_a_uniform_weight_only_scales_the_inertia():
    X = generate_noise(0)
    unweighted = KMeans(9, random_state=0).fit(X)
    weighted = KMeans(9, random_state=0).fit(X, sample_weight=3)
    assert (weighted.cluster_centers_ == unweighted.cluster_centers_).all()
    assert weighted.inertia_ == 3 * unweighted.inertia_


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, 1], r"must have shape \(4,\), not \(2,\)"),
        ([1, 1, -2, 1], "row 2 has -2"),
        ([1, np.nan, 1, 1], "row 1 has nan"),
        (["a", "b", "c", "d"], "must hold numbers"),
        ([0, 0, 5, 0], "1 non-zero weights, fewer than n_clusters=2"),
    ],
)
def test_invalid_sample_weight_is_named(weights, message):
    with pytest.raises(InputError, match=f"sample_weight .*{message}"):
        KMeans(2).fit(np.eye(4), sample_weight=weights)


@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_auto_n_init_makes_as_many_runs_as_scikit_learn(init):
    X = generate_noise(0)
    run_count = cluster.KMeans(20, init=init, n_init="auto").fit(X)._n_init
    auto, same, different = (
        KMeans(20, init=init, n_init=n_init, random_state=0).fit(X).inertia_
        for n_init in ("auto", run_count, 10 if run_count == 1 else 1)
    )
    assert auto == same != different


@pytest.mark.parametrize("iteration_count", [1, 2, 5])
def test_spherical_matches_the_naive_iteration(iteration_count):
    X = generate_noise(0) * np.arange(1, 301)[:, None]
    unit_rows, centers = normalize(X), normalize(X[:5])
    for _ in range(iteration_count):
        centers = normalize(np.eye(5)[(unit_rows @ centers.T).argmax(axis=1)].T @ unit_rows)
    model = KMeans(5, spherical=True, init=X[:5], max_iter=iteration_count).fit(X)
    assert model.n_iter_ == iteration_count
    assert model.cluster_centers_ == pytest.approx(centers, abs=1e-5)
    assert (model.labels_ == (unit_rows @ centers.T).argmax(axis=1)).all()


@pytest.mark.parametrize("tol", [1e-3, 1e-2, 1e-1])
def test_tol_stops_at_the_same_iteration_as_scikit_learn(tol):
    X = generate_noise(3, row_count=3000)
    actual = KMeans(6, init=X[:6], tol=tol).fit(X)
    expected = cluster.KMeans(6, init=X[:6], tol=tol).fit(X)
    assert actual.n_iter_ == expected.n_iter_ < KMeans(6, init=X[:6], tol=0).fit(X).n_iter_


@pytest.mark.parametrize("spherical", [False, True])
@pytest.mark.parametrize("init", INITIALIZATIONS)
def test_every_initialization_finds_separated_blobs(init, spherical):
    X, expected = generate_blobs()
    model = KMeans(4, init=init, spherical=spherical, n_init=12, random_state=0)
    assert adjusted_rand_score(expected, model.fit_predict(X)) == 1


def test_fpf_initialization_selects_outliers_and_random_does_not():
    X = np.vstack([generate_noise(0, column_count=2), [[50, 0], [0, -50]]])
    min_sizes = {
        init: np.bincount(KMeans(3, init=init, max_iter=1, random_state=0).fit_predict(X)).min()
        for init in ("fpf", "random")
    }
    assert min_sizes["fpf"] == 1 < min_sizes["random"]


def test_one_pass_matches_macqueen_for_some_pair_of_seed_rows():
    X = generate_noise(5, row_count=14, column_count=2)

    def run_macqueen(seed_rows):
        sums, sizes = X[list(seed_rows)], np.ones((2, 1))
        for row in np.delete(X, seed_rows, axis=0):
            nearest = np.linalg.norm(sums / sizes - row, axis=1).argmin()
            sums[nearest] += row
            sizes[nearest] += 1
        return sums / sizes

    possible_centers = list(map(run_macqueen, itertools.permutations(range(14), 2)))
    for seed in range(5):
        actual = KMeans(2, algorithm="macqueen", random_state=seed).fit(X).cluster_centers_
        assert any(np.allclose(actual, centers, atol=1e-5) for centers in possible_centers)


def test_empty_clusters_split_the_clusters_with_the_largest_error():
    X, expected = generate_blobs()
    model = KMeans(4, init=np.vstack([X.mean(axis=0), np.full((3, 8), 1e3)])).fit(X)
    assert adjusted_rand_score(expected, model.labels_) == 1


@pytest.mark.parametrize("init", INITIALIZATIONS)
def test_fewer_distinct_rows_than_clusters(init):
    X = np.repeat([[1.0, 0], [0, 1], [0, 0]], 5, axis=0)
    model = KMeans(5, init=init, random_state=0).fit(X)
    assert adjusted_rand_score(np.repeat([0, 1, 2], 5), model.labels_) == 1
    assert model.inertia_ == pytest.approx(0, abs=1e-5)


@pytest.mark.parametrize(
    "transform",
    [
        lambda X: X + 1e9,
        lambda X: X * 1e30,
        lambda X: X * 1e-30,
        lambda X: sparse.csr_array(X * 1e30),
        lambda X: sparse.csr_array(X + 1e6),
    ],
)
def test_labels_are_invariant_to_translation_and_scale(transform):
    X, expected = generate_blobs()
    model = KMeans(4, random_state=0).fit(transform(X))
    assert adjusted_rand_score(expected, model.labels_) == 1
    assert (model.predict(transform(X)) == model.labels_).all()


def test_more_runs_lower_the_inertia_identically_on_any_thread_count():
    X = generate_noise(1, row_count=3000)
    serial, parallel = (KMeans(30, n_init=6, random_state=0, threads=n).fit(X) for n in (1, 4))
    assert (serial.cluster_centers_ == parallel.cluster_centers_).all()
    assert serial.inertia_ < KMeans(30, random_state=0).fit(X).inertia_


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"init": "best"}, "init must be one of"),
        ({"init": np.zeros((3, 6))}, "init must have shape"),
        ({"algorithm": "full"}, "algorithm must be one of"),
        ({"tol": -1}, "tol must be"),
        ({"n_init": 0}, "n_init must be"),
        ({"n_clusters": 301}, "n_samples=300"),
    ],
)
def test_invalid_options_are_named(options, message):
    with pytest.raises(InputError, match=message):
        KMeans(**options).fit(generate_noise(0))
