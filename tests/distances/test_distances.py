import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics import pairwise_distances

from textshoal import InputError
from textshoal.distances import multi_viewpoint_distances, multi_viewpoint_similarity, pairwise


def create_scipy_oracle(name, **options):
    return lambda X: cdist(X, X, name, **options)


def compute_generalized_jaccard(a, b):
    return 1 - np.minimum(a, b).sum() / np.maximum(a, b).sum()


SIGNED_ORACLES = {
    "cosine": create_scipy_oracle("cosine"),
    "cosine-root": lambda X: np.sqrt(cdist(X, X, "cosine")),
    "jaccard": lambda X: cdist(X != 0, X != 0, "jaccard"),
    "manhattan": create_scipy_oracle("cityblock"),
    "euclidean": create_scipy_oracle("euclidean"),
    "chebyshev": create_scipy_oracle("chebyshev"),
    "minkowski:inf": create_scipy_oracle("chebyshev"),
    "minkowski:0.5": create_scipy_oracle("minkowski", p=0.5),
    "minkowski:3": create_scipy_oracle("minkowski", p=3),
    "minkowski:40": create_scipy_oracle("minkowski", p=40),
    "pearson": create_scipy_oracle("correlation"),
    "pearson-root": lambda X: np.sqrt(cdist(X, X, "correlation")),
}
ORACLES = SIGNED_ORACLES | {
    "sine": lambda X: np.sqrt(1 - (1 - cdist(X, X, "cosine")) ** 2),
    "generalised-jaccard": create_scipy_oracle(compute_generalized_jaccard),
}


@pytest.fixture
def X():
    """A matrix whose column frequencies follow Zipf's law, as those of terms do."""
    rng = np.random.default_rng(0)
    return rng.normal(size=(70, 40)) * (rng.random((70, 40)) < 2 / np.arange(1, 41))


@pytest.mark.parametrize("convert", [np.asfortranarray, sparse.csr_matrix, sparse.coo_array])
@pytest.mark.parametrize("metric", ORACLES)
def test_each_distance_matches_scipy(X, metric, convert):
    X = X if metric in SIGNED_ORACLES else abs(X)
    actual = pairwise(convert(X), metric)
    np.testing.assert_allclose(actual, ORACLES[metric](X), rtol=1e-4, atol=1e-5)
    assert (actual == actual.T).all()


@pytest.mark.parametrize("metric", ORACLES)
def test_duplicates_have_distance_zero_and_empty_rows_are_finite(X, metric):
    actual = pairwise(sparse.csr_array(np.vstack([abs(X), abs(X), 0 * X[:2]])), metric)
    assert not np.diagonal(actual, 70)[:70].any()
    assert np.isfinite(actual).all()


@pytest.mark.parametrize("metric", sorted(set(ORACLES) - {"cosine", "pearson", "minkowski:0.5"}))
def test_metrics_obey_the_triangle_inequality(X, metric):
    distances = pairwise(X if metric in SIGNED_ORACLES else abs(X), metric)
    assert (distances[:, None] <= distances[:, :, None] + distances[None] + 1e-5).all()


def test_unsorted_and_duplicate_entries_follow_scipy():
    X = sparse.csr_matrix(([1.0, 2, 3, 4, 5], [2, 0, 2, 1, 0], [0, 3, 5]), shape=(2, 3))
    assert pairwise(X, "chebyshev")[0, 1] == 4
    assert pairwise(X, "euclidean")[0, 1] == pytest.approx(41**0.5)
    assert X.nnz == 5


def test_dense_rows_far_from_the_origin_keep_their_differences(X):
    np.testing.assert_allclose(pairwise(X + 1e9, "euclidean"), cdist(X, X), atol=1e-4)


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_matrix])
def test_a_weighted_sum_over_columns(X, convert):
    metric = [(2, "cosine", slice(10)), (0.5, "manhattan", [11, 30]), (1, "jaccard")]
    expected = (
        2 * SIGNED_ORACLES["cosine"](X[:, :10]) + SIGNED_ORACLES["manhattan"](X[:, [11, 30]]) / 2
    )
    expected += SIGNED_ORACLES["jaccard"](X)
    np.testing.assert_allclose(pairwise(convert(X), metric), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("matrix", "metric", "message"),
    [
        ([[1, -1], [1, 1]], "sine", "negative values, and row 0"),
        ([[1, 1], [1, -1]], "generalised-jaccard", "negative values, and row 1"),
        ([[1], [2]], "pearson", "2 or more columns"),
        ([[1], [2]], "minkowski:-1", "above 0"),
        ([[1], [2]], "cos", "choose from cosine"),
        ([[1], [2]], len, "a name or a list"),
        ([[1], [2]], [(-1, "cosine")], "finite and above 0, not -1"),
        ([[1], [2]], [], "summed distances must be 1 or more"),
        ([[1], [2]], ["cosine"], "each item of metric"),
        ([[1], [2]], [(1, "cosine", [4])], "invalid columns"),
        ([[1], [2]], [(1, "cosine", slice(4, 9))], "selects none"),
        ([[np.nan], [2]], "cosine", "NaN"),
        ([[1e300], [2]], "cosine", "scale it down"),
        (["some", "text"], "cosine", "matrix of numbers"),
        ([[0, 1, 2], [1, 0, 2]], "precomputed", "square"),
        ([[0, 1], [2, 0]], "precomputed", "symmetric"),
        ([[1, 0.2], [0.2, 1]], "precomputed", "similarities"),
        ([[0, -1], [-1, 0]], "precomputed", r"\[0, 1\] is -1"),
        (sparse.csr_array([[0, 1], [1, 0]]), "precomputed", "cannot be sparse"),
        (sparse.eye(30_001), "cosine", "limit is 30000 rows"),
    ],
)
def test_invalid_input_is_named(matrix, metric, message):
    with pytest.raises(InputError, match=message):
        pairwise(matrix, metric)


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_matrix])
def test_multi_viewpoint_similarity_is_the_mean_over_outside_viewpoints(X, convert):
    labels, unit_rows = np.arange(len(X)) % 3, X / np.linalg.norm(X, axis=1, keepdims=True)
    similarities_by_cluster = [
        np.mean([(unit_rows - h) @ (unit_rows - h).T for h in unit_rows[labels != cluster]], axis=0)
        for cluster in range(3)
    ]
    by_row = np.array([similarities_by_cluster[cluster][row] for row, cluster in enumerate(labels)])
    actual = multi_viewpoint_similarity(convert(X), labels)
    np.testing.assert_allclose(actual, (by_row + by_row.T) / 2, atol=1e-5)
    distances = pairwise(multi_viewpoint_distances(convert(X), labels), "precomputed")
    assert distances[0, 1] - distances[0, 2] == pytest.approx(actual[0, 2] - actual[0, 1], abs=1e-5)
    with pytest.raises(InputError, match="2 or more clusters"):
        multi_viewpoint_similarity(X, np.zeros(len(X)))


@pytest.mark.parametrize("metric", ["cosine", "chebyshev", "minkowski:3"])
def test_wide_dense_rows_are_correct_across_cache_blocks(metric):
    X = np.random.default_rng(1).normal(size=(150, 1_000))
    np.testing.assert_allclose(pairwise(X, metric), ORACLES[metric](X), rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("alias", ["cityblock", "l1", "l2", "minkowski", "correlation"])
def test_aliases_match_scikit_learn(X, alias):
    # Minkowski distances must stay accurate far from the origin under any of their names.
    offset = 0 if alias == "correlation" else 1e9
    expected = pairwise_distances(X, metric=alias)
    np.testing.assert_allclose(pairwise(X + offset, alias), expected, atol=1e-4)
    np.testing.assert_allclose(pairwise(X + offset, [(2, alias)]), 2 * expected, atol=1e-4)
