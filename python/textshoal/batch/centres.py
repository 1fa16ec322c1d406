"""Methods whose centers are rows of the input: FPF and PAM."""

from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from textshoal._support.validation import check_count
from textshoal.batch.base import DistanceEstimator, check_n_init
from textshoal.distances import Metric, check_precomputed
from textshoal.matrices import Matrix, stack_rows

_PAM_DEFAULT_N_INIT = 3


class _RowCenterEstimator(DistanceEstimator):
    def predict(self, X: Matrix) -> NDArray[np.int64]:
        """Return each row's nearest center.

        Args:
            X: New rows or, if `metric` is `precomputed`, their distances to the rows of the fit.
        """
        X = self._validate_matrix(X, reset=False)
        if self.metric == "precomputed":
            return np.asarray(check_precomputed(X)[:, self.center_indices_].argmin(axis=1))
        center_count = len(self.center_indices_)
        space = self._build_space(stack_rows(self.cluster_centers_, X))
        _, labels, _ = space.assign_to_centers(range(center_count))
        return labels[center_count:].astype(np.int64)

    def _store_assignment(
        self,
        X: Matrix,
        centers: list[int],
        labels: NDArray[np.uint32],
        distances: NDArray[np.float32],
    ) -> None:
        self.center_indices_ = np.array(centers)
        self.cluster_centers_ = None if self.metric == "precomputed" else X[centers]
        self.labels_ = labels.astype(np.int64)
        self.distances_ = distances


class FPF(_RowCenterEstimator):
    """Furthest point first. Under a metric, the maximum radius is at most twice the optimum.

    It takes time proportional to rows times clusters, and has no size limit.

    Args:
        n_clusters: The number of clusters.
        metric: A distance that `textshoal.distances` describes.
        random_state: The seed or `RandomState` that selects the first center.
        threads: The number of threads, or None for all cores. It never changes the result.

    Attributes:
        center_indices_: The row index of each center. The first t are the result for t clusters.
        radii_: The maximum cluster radius for each such t.
        cluster_centers_: Those rows of the input, or None if it was precomputed.
        labels_: Each row's nearest center.
        distances_: Each row's distance to that center.
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        metric: Metric = "cosine",
        random_state: Any = 0,
        threads: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.metric = metric
        self.random_state = random_state
        self.threads = threads

    def fit(self, X: Matrix, y: object = None) -> Self:
        """Cluster the rows of `X`. `y` is ignored."""
        X = self._validate_matrix(X)
        cluster_count = self._check_cluster_count(X.shape[0])
        assignment, radii = self._build_space(X).fit_fpf(cluster_count, self._draw_seed())
        self._store_assignment(X, *assignment)
        self.radii_ = np.array(radii)
        return self


class PAM(_RowCenterEstimator):
    """Partitioning around medoids, which swaps medoids until no swap lowers the total distance.

    Args:
        n_clusters: The number of clusters.
        metric: A distance that `textshoal.distances` describes.
        n_init: The number of random initializations, of which the best is kept. `auto` is 3.
        max_passes: The maximum number of passes over the rows after each initialization.
        max_samples: With more rows than this, each run clusters a sample of this size. Its
            distances are stored, at 4 bytes a pair, so it cannot exceed 30,000.
        random_state: The seed or `RandomState` of the initializations and samples.
        threads: The number of threads, or None for all cores. It never changes the result.

    Attributes:
        medoid_indices_: The row index of each medoid.
        cluster_centers_: Those rows of the input, or None if it was precomputed.
        labels_: Each row's nearest medoid.
        distances_: Each row's distance to that medoid.
        inertia_: The sum of those distances.
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        metric: Metric = "cosine",
        n_init: int | Literal["auto"] = _PAM_DEFAULT_N_INIT,
        max_passes: int = 100,
        max_samples: int = 20_000,
        random_state: Any = 0,
        threads: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.metric = metric
        self.n_init = n_init
        self.max_passes = max_passes
        self.max_samples = max_samples
        self.random_state = random_state
        self.threads = threads

    def fit(self, X: Matrix, y: object = None) -> Self:
        """Cluster the rows of `X`. `y` is ignored."""
        X = self._validate_matrix(X)
        assignment = self._build_space(X).fit_medoids(
            self._check_cluster_count(X.shape[0]),
            check_n_init(self.n_init, auto=_PAM_DEFAULT_N_INIT),
            check_count("max_passes", self.max_passes),
            check_count("max_samples", self.max_samples),
            self._draw_seed(),
        )
        self._store_assignment(X, *assignment)
        self.medoid_indices_ = self.center_indices_
        self.inertia_ = float(self.distances_.sum(dtype=np.float64))
        return self
