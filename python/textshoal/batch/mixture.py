"""A Gaussian mixture whose components are merged by their overlap."""

import itertools
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, special
from scipy.cluster import hierarchy
from sklearn.decomposition import TruncatedSVD
from sklearn.mixture import GaussianMixture
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer
from threadpoolctl import threadpool_limits

from textshoal._support.validation import check_choice, check_count
from textshoal.batch.base import ClusterEstimator
from textshoal.errors import InputError
from textshoal.matrices import Matrix, to_dense

_MAX_COMPONENT_COUNT = 1_000
_MAX_DIMENSIONS = 256
# Values of the ridgeline parameter t, densest near 0 and 1, where a narrow component has its mode.
_RIDGELINE_GRID = special.expit(np.sinh(np.linspace(-4, 4, 401)))[:, None]

type Floats = NDArray[np.float64]


def compute_log_overlap(weights: Floats, means: Floats, covariances: Floats) -> float:
    """Compute the log ratio of the density at the saddle of two components to their lower mode.

    It is 0 if their mixture is unimodal. Every mode and saddle lies on the ridgeline, where
    `(1 - t) * inv(C0) (x - m0) + t * inv(C1) (x - m1) = 0` (Ray and Lindsay, 2005).
    """
    # On these axes the first component is a standard normal, and the second is uncorrelated.
    variances, axes = linalg.eigh(covariances[1], covariances[0])
    offset = (means[1] - means[0]) @ axes
    points = offset * _RIDGELINE_GRID / (_RIDGELINE_GRID + (1 - _RIDGELINE_GRID) * variances)
    second_exponents = ((points - offset) ** 2 / variances + np.log(variances)).sum(axis=1)
    log_densities = np.logaddexp(
        np.log(weights[0]) - (points**2).sum(axis=1) / 2, np.log(weights[1]) - second_exponents / 2
    )
    lower_modes = np.minimum(
        np.maximum.accumulate(log_densities), np.maximum.accumulate(log_densities[::-1])[::-1]
    )
    return float((log_densities - lower_modes).min())


class OverlapMixture(ClusterEstimator):
    """Fits a Gaussian mixture by EM, then repeatedly merges the two groups that overlap most.

    Args:
        n_clusters: The number of clusters, up to 1,000.
        n_components: The number of Gaussians, up to 1,000 and never fewer than `n_clusters`. The
            default is twice `n_clusters`.
        dimensions: Input with more columns is reduced to this many by LSI, and normalized.
        linkage: The overlap of two groups is the geometric mean over their pairs of components
            (`average`), the minimum (`complete`), or the maximum (`single`), which finds elongated
            clusters.
        random_state: The seed or `RandomState` of LSI and EM.

    Attributes:
        memberships_: The probability of each cluster for each row.
        labels_: Each row's most probable cluster.
        overlaps_: The overlap of every two components, from 0 to 1.
        linkage_: The dendrogram of the components, as a SciPy linkage matrix whose heights are
            negative log overlaps.
        mixture_: The fitted `GaussianMixture`.
        component_labels_: Each component's cluster.
    """

    def __init__(
        self,
        n_clusters: int = 2,
        *,
        n_components: int | None = None,
        dimensions: int = 20,
        linkage: str = "average",
        random_state: Any = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.n_components = n_components
        self.dimensions = dimensions
        self.linkage = linkage
        self.random_state = random_state

    def fit(self, X: Matrix, y: object = None) -> Self:
        """Cluster the rows of `X`. `y` is ignored."""
        X = self._validate_matrix(X)
        cluster_count, seed = self._check_cluster_count(X.shape[0]), self._draw_seed()
        component_count = self._check_component_count(cluster_count, X.shape[0])
        linkage = check_choice("linkage", self.linkage, "single", "average", "complete")
        dimensions = check_count("dimensions", self.dimensions, maximum=_MAX_DIMENSIONS)
        self.reducer_ = None
        if X.shape[1] > dimensions:
            lsi = TruncatedSVD(dimensions, random_state=seed)
            self.reducer_ = make_pipeline(Normalizer(), lsi, Normalizer()).fit(X)
        points = self._reduce_rows(X)
        # The regularization prevents a component from collapsing onto a few duplicates.
        min_variance = 1e-3 * points.var(axis=0).mean() or 1e-6
        self.mixture_ = GaussianMixture(component_count, reg_covar=min_variance, random_state=seed)
        # The products are small, and BLAS threads that wait for a busy core slow them many times.
        with threadpool_limits(1):
            self.mixture_.fit(points)
            self._merge_components(cluster_count, linkage)
        self.memberships_ = self._compute_memberships(points)
        self.labels_ = self.memberships_.argmax(axis=1)
        return self

    def predict_memberships(self, X: Matrix) -> Floats:
        """Return the probability of each cluster for each row of `X`."""
        return self._compute_memberships(self._reduce_rows(self._validate_matrix(X, reset=False)))

    def predict(self, X: Matrix) -> NDArray[np.intp]:
        """Return the most probable cluster of each row of `X`."""
        return np.asarray(self.predict_memberships(X).argmax(axis=1))

    def _check_component_count(self, cluster_count: int, row_count: int) -> int:
        if cluster_count > _MAX_COMPONENT_COUNT:
            raise InputError(
                f"n_clusters must be at most {_MAX_COMPONENT_COUNT:,}, not {cluster_count:,}"
            )
        maximum = min(row_count, _MAX_COMPONENT_COUNT)
        if self.n_components is None:
            return min(2 * cluster_count, maximum)
        return max(cluster_count, check_count("n_components", self.n_components, maximum=maximum))

    def _reduce_rows(self, X: Matrix) -> Floats:
        if self.reducer_ is not None:
            X = self.reducer_.transform(X)
        return np.asarray(to_dense(X), np.float64)

    def _merge_components(self, cluster_count: int, linkage: str) -> None:
        mixture = self.mixture_
        parameters = mixture.weights_, mixture.means_, mixture.covariances_
        distances = np.zeros((mixture.n_components,) * 2)
        for a, b in itertools.combinations(range(mixture.n_components), 2):
            log_overlap = compute_log_overlap(*(values[[a, b]] for values in parameters))
            distances[a, b] = distances[b, a] = abs(log_overlap)
        self.overlaps_ = np.exp(-distances)
        self.linkage_, self.component_labels_ = np.empty((0, 4)), np.zeros(1, np.int64)
        if mixture.n_components > 1:
            self.linkage_ = hierarchy.linkage(
                distances[np.triu_indices_from(distances, 1)], linkage
            )
            self.component_labels_ = hierarchy.cut_tree(self.linkage_, cluster_count).ravel()

    def _compute_memberships(self, points: Floats) -> Floats:
        one_hot_labels = np.eye(self.component_labels_.max() + 1)[self.component_labels_]
        return np.asarray(self.mixture_.predict_proba(points) @ one_hot_labels)
