"""The base classes of the estimators, which validate input and parameters.

Pickles store each estimator's module path and attribute names, so those must not change.
"""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from textshoal import _core
from textshoal._support.validation import check_count, check_threads
from textshoal.distances import Metric, build_space
from textshoal.errors import InputError
from textshoal.matrices import Matrix


def check_n_init(n_init: Any, *, auto: int, maximum: int = 2**31) -> int:
    """Validate a number of initializations. The value `"auto"` gives `auto`."""
    if not isinstance(n_init, str):
        return check_count("n_init", n_init, maximum=maximum)
    if n_init != "auto":
        raise InputError(f"n_init must be an integer or 'auto', not {n_init!r}")
    return auto


class MatrixEstimator(BaseEstimator):
    """An estimator of NumPy arrays and SciPy sparse matrices."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _validate_matrix(self, X: Matrix, *, reset: bool = True) -> Matrix:
        """Return `X` as a float array or CSR matrix. Without `reset`, it must match the fit."""
        if not reset:
            check_is_fitted(self)
        dtypes = [np.float64, np.float32]
        return validate_data(self, X, accept_sparse="csr", dtype=dtypes, reset=reset)

    def _draw_seed(self) -> int:
        return int(check_random_state(self.random_state).randint(2**31 - 1))


class ClusterEstimator(ClusterMixin, MatrixEstimator):
    """An estimator with the parameter `n_clusters`."""

    def _check_cluster_count(self, row_count: int) -> int:
        cluster_count = check_count("n_clusters", self.n_clusters)
        if cluster_count > row_count:
            raise InputError(f"n_samples={row_count} should be >= n_clusters={cluster_count}")
        return cluster_count


class DistanceEstimator(ClusterEstimator):
    """A method that uses only the pairwise distances under its parameter `metric`."""

    metric: Metric

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.metric == "precomputed"
        tags.input_tags.sparse = self.metric != "precomputed"
        return tags

    def _build_space(self, X: Matrix) -> _core.DistanceSpace:
        return build_space(X, self.metric, check_threads(self.threads))
