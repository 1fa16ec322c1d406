import itertools

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

from textshoal import InputError
from textshoal.batch import FPF, PAM


def generate_points(seed, row_count):
    """Return random points and their distance matrix."""
    X = np.random.default_rng(seed).normal(size=(row_count, 3))
    return X, cdist(X, X)


@pytest.mark.parametrize("seed", range(20))
def test_each_fpf_radius_is_at_most_twice_the_optimum(seed):
    X, distances = generate_points(seed, 13)
    fpf = FPF(4, metric="euclidean", random_state=seed).fit(X)
    assert len(set(fpf.center_indices_)) == 4
    for k, radius in enumerate(fpf.radii_, 1):
        center_distances = distances[fpf.center_indices_[:k]].min(axis=0)
        center_sets = itertools.combinations(range(13), k)
        optimum = min(distances[list(centers)].min(axis=0).max() for centers in center_sets)
        assert radius == pytest.approx(center_distances.max(), rel=1e-5)
        assert radius <= 2 * optimum
        assert k == 4 or fpf.center_indices_[k] == center_distances.argmax()


@pytest.mark.parametrize("k", [1, 2, 3, 7])
@pytest.mark.parametrize("seed", range(5))
def test_no_swap_lowers_the_inertia_of_pam(seed, k):
    X, distances = generate_points(seed, 150)
    pam = PAM(k, metric="euclidean", n_init=1, random_state=seed).fit(X)
    medoids = pam.medoid_indices_
    assert pam.inertia_ == pytest.approx(distances[medoids].min(axis=0).sum(), rel=1e-6)
    assert (pam.labels_ == distances[medoids].argmin(axis=0)).all()
    for removed_index in range(k):
        remaining = distances[np.delete(medoids, removed_index)].min(axis=0, initial=np.inf)
        assert np.minimum(distances, remaining).sum(axis=1).min() >= pam.inertia_ - 1e-4


def test_pam_clusters_a_sample_above_max_samples():
    X, expected = make_blobs(40_000, centers=[[0, 0], [20, 0], [0, 20]], random_state=0)
    pam = PAM(3, metric="euclidean", max_samples=300).fit(X)
    assert adjusted_rand_score(expected, pam.labels_) == 1
    assert pam.inertia_ / len(X) < 1.02 * np.sqrt(np.pi / 2)
    with pytest.raises(InputError, match="limit is 30000"):
        PAM(3, max_samples=50_000).fit(X)


@pytest.mark.parametrize("estimator_class", [FPF, PAM])
def test_every_input_format_gives_the_same_centers(estimator_class):
    (X, distances), (new_rows, _) = generate_points(0, 200), generate_points(1, 30)
    reference = estimator_class(5, metric="euclidean").fit(X)
    expected = cdist(new_rows, reference.cluster_centers_).argmin(axis=1)
    for metric, fit_input, predict_input in [
        ("euclidean", X, sparse.csr_matrix(new_rows)),
        ("euclidean", sparse.csc_array(X), new_rows),
        ([(2, "euclidean")], X, new_rows),
        ("precomputed", distances, cdist(new_rows, X)),
    ]:
        model = estimator_class(5, metric=metric, threads=1).fit(fit_input)
        assert (model.center_indices_ == reference.center_indices_).all()
        assert (model.predict(predict_input) == expected).all()


@pytest.mark.parametrize("estimator_class", [FPF, PAM])
@pytest.mark.parametrize("X", [np.ones((6, 2)), np.zeros((6, 2)), np.eye(4)])
def test_duplicates_and_ties_still_give_n_clusters(estimator_class, X):
    assert set(estimator_class(4).fit_predict(X)) == {0, 1, 2, 3}
