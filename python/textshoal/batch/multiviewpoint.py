"""Clustering by the multi-viewpoint criteria of Nguyen, Chen and Chan."""

from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.preprocessing import normalize

from textshoal import _core
from textshoal._support.validation import check_choice, check_count, check_number, check_threads
from textshoal.batch.base import ClusterEstimator, check_n_init
from textshoal.matrices import Matrix, to_core_matrix, to_dense, to_float32

_DEFAULT_N_INIT = 5


class MultiViewpoint(ClusterEstimator):
    """Maximizes a criterion over rows scaled to unit norm, by moving one row at a time.

    Args:
        n_clusters: The number of clusters.
        criterion: `iv` (I_V), `ir` (I_R), or `spherical`, the objective of spherical k-means.
        alpha: The exponent of I_R, from 0 to 1.
        n_init: The number of initializations, each of which merges many small clusters. The best
            result is kept. `auto` is 5.
        max_iter: The maximum number of passes over the rows after each initialization.
        random_state: The seed or `RandomState` of the initializations and the order of the rows.
        threads: The number of threads, or None for all cores. It never changes the result.

    Attributes:
        labels_: Each row's cluster.
        cluster_centers_: A unit row for each cluster.
        objective_: The value of the criterion.
        n_iter_: The number of passes of the best run.
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        criterion: str = "iv",
        alpha: float = 0.3,
        n_init: int | Literal["auto"] = _DEFAULT_N_INIT,
        max_iter: int = 50,
        random_state: Any = None,
        threads: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.criterion = criterion
        self.alpha = alpha
        self.n_init = n_init
        self.max_iter = max_iter
        self.random_state = random_state
        self.threads = threads

    def fit(self, X: Matrix, y: object = None) -> Self:
        """Cluster the rows of `X`. `y` is ignored."""
        X = self._validate_matrix(X)
        row_count = X.shape[0]
        cluster_count = self._check_cluster_count(row_count)
        labels, self.objective_, self.n_iter_ = _core.optimize_criterion(
            to_core_matrix(X),
            cluster_count,
            check_choice("criterion", self.criterion, "iv", "ir", "spherical"),
            check_number("alpha", self.alpha, 0, 1),
            check_n_init(self.n_init, auto=_DEFAULT_N_INIT, maximum=10_000),
            check_count("max_iter", self.max_iter),
            self._draw_seed(),
            check_threads(self.threads),
        )
        self.labels_ = labels.astype(np.int32)
        entries = np.ones(row_count), (self.labels_, np.arange(row_count))
        memberships = sparse.csr_array(entries, shape=(cluster_count, row_count))
        self.cluster_centers_ = normalize(to_dense(memberships @ normalize(X)))
        return self

    def predict(self, X: Matrix) -> NDArray[np.int32]:
        """Return the center that has the highest cosine with each row of `X`.

        For a row of the fit this can differ from `labels_`.
        """
        labels = _core.find_nearest_centers(
            to_core_matrix(self._validate_matrix(X, reset=False)),
            to_float32(self.cluster_centers_),
            spherical=True,
            thread_count=check_threads(self.threads),
        )
        return labels.astype(np.int32)
