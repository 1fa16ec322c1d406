"""K-means: Lloyd's, spherical, and MacQueen's one-pass variant."""

from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.preprocessing import normalize
from sklearn.utils import check_array

from textshoal import _core
from textshoal._support.validation import check_choice, check_count, check_number, check_threads
from textshoal.batch.base import ClusterEstimator, check_n_init
from textshoal.errors import InputError
from textshoal.frames import Frame
from textshoal.matrices import Matrix, to_core_matrix, to_float32

AUTO_N_INIT = {"k-means++": 1, "random": 10, "perturbation": 10, "macqueen": 10, "fpf": 1}
"""Each named `init`, with its number of runs for `n_init="auto"`."""


class KMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterEstimator):
    """K-means in single precision. An empty cluster takes part of the worst one (ISODATA).

    Args:
        n_clusters: The number of clusters.
        spherical: Whether to scale rows and centers to unit norm, which suits text.
        algorithm: `lloyd`, or its synonym `elkan`; or `macqueen`, which makes one pass from random
            rows and ignores `init`, `max_iter` and `tol`.
        init: `k-means++`, `random` rows, `perturbation` of the mean, one `macqueen` pass, `fpf`, or
            an array with a row for each center.
        n_init: The number of runs, of which the one with the minimum inertia is kept. `auto` is 1
            for `k-means++`, `fpf` and an array, and otherwise 10.
        max_iter: The maximum number of iterations in a run.
        tol: A run stops once the sum of the centers' squared shifts is at most `tol` times the mean
            variance of the columns.
        random_state: The seed or `RandomState` of the initializations.
        threads: The number of threads, or None for all cores. It never changes the result.

    Attributes:
        labels_: Each row's nearest center.
        cluster_centers_: A row for each center.
        inertia_: The weighted sum of squared distances from the rows to their centers.
        n_iter_: The number of iterations of the best run.
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        spherical: bool = False,
        algorithm: str = "lloyd",
        init: Any = "k-means++",
        n_init: int | Literal["auto"] = 1,
        max_iter: int = 300,
        tol: float = 1e-4,
        random_state: Any = None,
        threads: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.spherical = spherical
        self.algorithm = algorithm
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.threads = threads

    def fit(self, X: Matrix, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Cluster the rows of `X`.

        Args:
            X: The rows to cluster.
            y: Ignored.
            sample_weight: A non-negative weight for each row, or None for 1. A row of weight 0
                gets a label and affects no center.
        """
        X = self._validate_matrix(X)
        cluster_count = self._check_cluster_count(X.shape[0])
        weights = _check_sample_weight(sample_weight, X.shape[0])
        # Relative weights fit in single precision at any scale.
        max_weight = float(weights.max())
        relative_weights = to_float32(weights / (max_weight or 1))
        is_used = relative_weights > 0
        if (used_count := np.count_nonzero(is_used)) < cluster_count:
            raise InputError(
                f"sample_weight has {used_count} non-zero weights, "
                f"fewer than n_clusters={cluster_count}"
            )
        if is_used.all():
            self._fit_weighted(X, relative_weights, cluster_count)
        else:
            self._fit_weighted(X[is_used], relative_weights[is_used], cluster_count)
            self.labels_ = self._find_nearest_centers(X)
        self.inertia_ *= max_weight
        return self

    def predict(self, X: Matrix) -> NDArray[np.int32]:
        """Return the nearest center to each row of `X`."""
        return self._find_nearest_centers(self._validate_matrix(X, reset=False))

    def transform(self, X: Matrix) -> Any:
        """Return the Euclidean distance from each row of `X` to each center."""
        X = self._validate_matrix(X, reset=False)
        X = normalize(X) if self.spherical else X
        return euclidean_distances(X, self.cluster_centers_.astype(X.dtype))

    def score(self, X: Matrix, y: object = None, sample_weight: ArrayLike | None = None) -> float:
        """Return the negated inertia of `X`, so that higher is better.

        Args:
            X: The rows to score.
            y: Ignored.
            sample_weight: A non-negative weight for each row, or None for 1.
        """
        squared_errors = np.square(np.asarray(self.transform(X)).min(axis=1))
        if sample_weight is not None:
            squared_errors = squared_errors * _check_sample_weight(
                sample_weight, len(squared_errors)
            )
        return -float(squared_errors.sum())

    def _fit_weighted(self, X: Matrix, weights: NDArray[np.float32], cluster_count: int) -> None:
        self._frame = Frame() if self.spherical else Frame.fit(X)
        algorithm = check_choice("algorithm", self.algorithm, "lloyd", "elkan", "macqueen")
        is_one_pass = algorithm == "macqueen"
        init = "macqueen" if is_one_pass else self._check_init(cluster_count)
        labels, centers, inertia, iteration_count = _core.fit_kmeans(
            to_core_matrix(self._frame.transform(X)),
            None if (weights == 1).all() else weights,
            cluster_count,
            bool(self.spherical),
            init,
            check_n_init(self.n_init, auto=AUTO_N_INIT[init] if isinstance(init, str) else 1),
            0 if is_one_pass else check_count("max_iter", self.max_iter),
            check_number("tol", self.tol, 0, np.inf),
            self._draw_seed(),
            check_threads(self.threads),
        )
        self.labels_ = labels.astype(np.int32)
        self.cluster_centers_ = self._frame.inverse_transform(centers)
        self.inertia_ = inertia * self._frame.scale * self._frame.scale
        self.n_iter_ = max(iteration_count, 1)
        self._n_features_out = cluster_count

    def _find_nearest_centers(self, X: Matrix) -> NDArray[np.int32]:
        labels = _core.find_nearest_centers(
            to_core_matrix(self._frame.transform(X)),
            to_float32(self._frame.transform(self.cluster_centers_)),
            bool(self.spherical),
            check_threads(self.threads),
        )
        return labels.astype(np.int32)

    def _check_init(self, cluster_count: int) -> str | NDArray[np.float32]:
        if isinstance(self.init, str):
            return check_choice("init", self.init, *AUTO_N_INIT)
        centers = check_array(self.init, input_name="init")
        expected_shape = (cluster_count, self.n_features_in_)
        if centers.shape != expected_shape:
            raise InputError(f"init must have shape {expected_shape}, not {centers.shape}")
        return to_float32(normalize(centers) if self.spherical else self._frame.transform(centers))


def _check_sample_weight(sample_weight: ArrayLike | None, row_count: int) -> NDArray[np.float64]:
    """Return a weight for each row. As in scikit-learn, a scalar applies to every row."""
    try:
        weights = np.asarray(1.0 if sample_weight is None else sample_weight, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"sample_weight must hold numbers: {error}") from None
    if weights.shape not in ((), (row_count,)):
        raise InputError(f"sample_weight must have shape {(row_count,)}, not {weights.shape}")
    weights = np.broadcast_to(weights, row_count)
    is_valid = np.isfinite(weights) & (weights >= 0)
    if not is_valid.all():
        row = is_valid.argmin()
        raise InputError(
            f"sample_weight must be finite and not negative, but row {row} has {weights[row]}"
        )
    return weights
