import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics import silhouette_samples, silhouette_score
from sklearn.preprocessing import normalize

from textshoal import InputError, metrics

RNG = np.random.default_rng(0)
X = RNG.normal(size=(90, 60)) * (RNG.random((90, 60)) < 3 / np.arange(1, 61))
COARSE_LABELS = np.append(RNG.integers(4, size=89), 4)
FINE_LABELS = np.unique(RNG.integers(40, size=90), True, True)[2]
DISTANCES = {
    "cosine": lambda a, b: cdist(a, b, "cosine"),
    "cosine-root": lambda a, b: np.sqrt(cdist(a, b, "cosine")),
    "euclidean": cdist,
    "chebyshev": lambda a, b: cdist(a, b, "chebyshev"),
    "pearson": lambda a, b: cdist(a, b, "correlation"),
    "jaccard": lambda a, b: cdist(a != 0, b != 0, "jaccard"),
}


def compute_center(members, metric):
    if metric == "jaccard":
        return members[DISTANCES[metric](members, members).sum(axis=1).argmin()]
    return (normalize(members) if metric.startswith("cosine") else members).mean(axis=0)


def compute_by_definition(labels, metric):
    compute_distances, sizes = DISTANCES[metric], np.bincount(labels)
    distances = compute_distances(X, X) * (1 - np.eye(len(X)))
    is_same_cluster = labels[:, None] == labels
    centers = np.array([compute_center(X[labels == label], metric) for label in range(len(sizes))])
    center_distances = compute_distances(X, centers)
    is_member = labels[:, None] == np.arange(len(sizes))
    intra_distances = center_distances[is_member]
    inter_distances = np.where(is_member, np.inf, center_distances).min(axis=1)
    center_pair_distances = compute_distances(centers, centers)[np.ix_(labels, labels)]
    means = {
        "homogeneity": distances[is_same_cluster & ~np.eye(len(X), dtype=bool)].mean(),
        "separation": distances[~is_same_cluster].mean(),
        "approximate_homogeneity": intra_distances.mean(),
        "approximate_separation": center_pair_distances[~is_same_cluster].mean(),
    }
    if metric in ("cosine", "pearson", "jaccard"):
        means = {name: 1 - mean for name, mean in means.items()}
    return means | {
        "silhouette": silhouette_samples(distances, labels, metric="precomputed").mean(),
        "approximate_silhouette": np.mean(
            (inter_distances - intra_distances)
            / np.maximum(intra_distances, inter_distances)
            * (sizes[labels] > 1)
        ),
        "k_center": intra_distances.max(),
        "k_medians": intra_distances.sum(),
        "k_means": intra_distances @ intra_distances,
    }


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_matrix, sparse.coo_array])
@pytest.mark.parametrize("labels", [COARSE_LABELS, FINE_LABELS], ids=["coarse", "fine"])
@pytest.mark.parametrize("metric", DISTANCES)
def test_every_measure_matches_its_definition(metric, labels, convert):
    expected = compute_by_definition(labels, metric)
    assert metrics.internal(convert(X), labels, metric) == pytest.approx(
        expected, abs=1e-5, rel=1e-5
    )
    approximate = metrics.silhouette(convert(X), labels, metric, exact=False)
    assert approximate == pytest.approx(expected["approximate_silhouette"], abs=1e-5)


@pytest.mark.parametrize("metric", ["cosine", "manhattan"])
def test_silhouettes_match_scikit_learn_with_empty_and_duplicate_rows(metric):
    rows = np.vstack([X, np.zeros((3, 60)), X[:1], X[:1], X[:1]])
    labels = np.array(
        [*(f"c{label}" for label in COARSE_LABELS), "c0", "empty", "empty", *["duplicates"] * 3]
    )
    expected = silhouette_samples(rows, labels, metric=metric)
    np.testing.assert_allclose(metrics.silhouettes(rows, labels, metric), expected, atol=1e-5)
    cluster_means = {label: expected[labels == label].mean() for label in set(labels)}
    assert metrics.cluster_silhouettes(rows, list(labels), metric) == pytest.approx(
        cluster_means, abs=1e-5
    )


def test_precomputed_distances_and_sums_are_measured_around_medoids():
    distances = cdist(X, X)
    actual = metrics.internal(distances, COARSE_LABELS, "precomputed")
    expected = sum(
        distances[np.ix_(label == COARSE_LABELS, label == COARSE_LABELS)].sum(axis=1).min()
        for label in range(5)
    )
    assert actual["k_medians"] == pytest.approx(expected)
    assert actual == pytest.approx(metrics.internal(X, COARSE_LABELS, [(1, "euclidean")]), abs=1e-5)


@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
def test_undefined_measures_are_none(metric):
    one_cluster = metrics.internal(X, [0] * len(X), metric)
    assert (one_cluster["separation"], one_cluster["silhouette"]) == (None, None)
    singletons = metrics.internal(X, range(len(X)), metric)
    assert (singletons["homogeneity"], singletons["silhouette"]) == (None, 0)
    assert metrics.silhouette(np.ones((6, 3)), "aaabbb", metric) == 0
    with pytest.raises(InputError, match="2 or more clusters"):
        metrics.silhouette(X, [0] * len(X), metric)
    with pytest.raises(InputError, match="90 rows and 2 labels"):
        metrics.internal(X, [0, 1], metric)


@pytest.mark.parametrize(
    ("alias", "name"), [("cityblock", "manhattan"), ("l2", "euclidean"), ("correlation", "pearson")]
)
def test_an_alias_gives_the_same_measures_as_its_name(alias, name):
    actual = metrics.internal(X, COARSE_LABELS, alias)
    assert actual == metrics.internal(X, COARSE_LABELS, name)
    expected = silhouette_score(X, COARSE_LABELS, metric=alias)
    assert actual["silhouette"] == pytest.approx(expected, abs=1e-5)
