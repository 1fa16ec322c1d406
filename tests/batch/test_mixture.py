import numpy as np
import pytest
from scipy.cluster import hierarchy
from scipy.ndimage import label
from scipy.stats import multivariate_normal, norm
from sklearn.datasets import make_blobs, make_moons
from sklearn.metrics import adjusted_rand_score

from textshoal.batch import OverlapMixture
from textshoal.batch.mixture import compute_log_overlap


def compute_overlap(weights, means, covariances):
    return np.exp(
        compute_log_overlap(*(np.array(values, float) for values in (weights, means, covariances)))
    )


@pytest.mark.parametrize("separation", [0, 1, 1.99, 2.5, 6])
def test_equal_gaussians_are_unimodal_until_two_deviations_apart(separation):
    x = np.linspace(0, separation / 2, 10_001)
    density = norm.pdf(x) + norm.pdf(x - separation)
    actual = compute_overlap([0.5, 0.5], [[0], [separation]], [[[1]], [[1]]])
    assert actual == pytest.approx(density[-1] / density.max(), rel=2e-3)
    assert (actual == pytest.approx(1)) == (separation < 2)


def test_overlap_is_the_density_at_which_two_modes_disconnect():
    weights, means = [0.7, 0.3], [[0, 0], [3, 1]]
    covariances = [[[1, 0.7], [0.7, 1]], [[0.3, -0.3], [-0.3, 1.5]]]
    grid = np.stack(np.mgrid[-2:5:0.02, -3:5:0.02], axis=-1)
    components = zip(weights, means, covariances, strict=True)
    density = sum(
        weight * multivariate_normal(mean, cov).pdf(grid) for weight, mean, cov in components
    )
    saddle = compute_overlap(weights, means, covariances) * density[grid[..., 0] > 2.6].max()
    assert [label(density > saddle * factor)[1] for factor in (0.98, 1.02)] == [1, 2]


def test_components_merge_into_non_gaussian_clusters():
    X, expected_labels = make_moons(1_000, noise=0.06, random_state=0)
    model = OverlapMixture(2, n_components=10, linkage="single").fit(X)
    assert adjusted_rand_score(expected_labels, model.labels_) > 0.98
    assert hierarchy.is_valid_linkage(model.linkage_)
    first_pair = tuple(model.linkage_[0, :2].astype(int))
    assert model.overlaps_[first_pair] == (model.overlaps_ - np.eye(10)).max()


def test_memberships_are_soft_between_clusters():
    X, expected_labels = make_blobs(2_000, centers=[[-3, 0], [3, 0]], random_state=0)
    model = OverlapMixture(2).fit(X)
    assert adjusted_rand_score(expected_labels, model.labels_) > 0.95
    np.testing.assert_allclose(model.memberships_.sum(axis=1), 1)
    midpoint, center = model.predict_memberships([[0, 0], [3, 0]]).max(axis=1)
    assert midpoint < 0.9 < 0.999 < center
