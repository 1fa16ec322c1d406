"""Internal measures: the compactness and the separation of clusters."""

import json
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from textshoal import _core
from textshoal.distances import Metric, build_space, is_minkowski, normalize_metric
from textshoal.errors import InputError
from textshoal.matrices import Matrix, is_sparse, stack_rows, to_core_matrix, to_matrix
from textshoal.metrics.label_encoding import Labels, encode_labels

_ONE_MINUS_SIMILARITY_METRICS = ("jaccard", "generalised-jaccard", "pearson")
_ANGULAR_METRICS = ("cosine-root", "sine")
_CENTROID_METRICS = (*_ANGULAR_METRICS, "generalised-jaccard", "pearson", "pearson-root")


def internal(
    X: Matrix, clusters: Labels, metric: Metric = "cosine", *, exact: bool = True
) -> dict[str, float | None]:
    """Compute every internal measure. One that is undefined for the clustering is None.

    Homogeneity and separation are mean similarities under cosine, the Jaccard distances and
    Pearson, and otherwise mean distances.

    Args:
        X: The clustered rows.
        clusters: The cluster of each row.
        metric: A distance that `textshoal.distances` describes.
        exact: Whether to include the exact measures, which take linear time under cosine and
            quadratic time under the other distances.
    """
    evaluator = _ClusteringEvaluator(X, clusters, metric)
    measures: dict[str, float | None] = {}
    if exact:
        measures |= json.loads(evaluator.exact_measures.aggregates_json)
    measures |= json.loads(evaluator.approximate_measures.aggregates_json)
    if evaluator.metric in _ONE_MINUS_SIMILARITY_METRICS:
        for name, value in measures.items():
            if value is not None and name.endswith(("homogeneity", "separation")):
                measures[name] = 1 - value
    return measures


def silhouettes(
    X: Matrix, clusters: Labels, metric: Metric = "cosine", *, exact: bool = True
) -> NDArray[np.float64]:
    """Compute each row's silhouette, which is 0 in a singleton cluster.

    Args:
        X: The clustered rows.
        clusters: The cluster of each row. There must be 2 or more clusters.
        metric: A distance that `textshoal.distances` describes.
        exact: Whether to use the mean distance to a cluster's members, or the distance to its
            center.
    """
    return _ClusteringEvaluator(X, clusters, metric).compute_silhouettes(exact)


def silhouette(
    X: Matrix, clusters: Labels, metric: Metric = "cosine", *, exact: bool = True
) -> float:
    """Compute the mean silhouette.

    Args:
        X, clusters, metric, exact: As for `silhouettes`.
    """
    return float(silhouettes(X, clusters, metric, exact=exact).mean())


def cluster_silhouettes(
    X: Matrix, clusters: Labels, metric: Metric = "cosine", *, exact: bool = True
) -> dict[Any, float]:
    """Compute the mean silhouette of each cluster's members.

    Args:
        X, clusters, metric, exact: As for `silhouettes`.
    """
    evaluator = _ClusteringEvaluator(X, clusters, metric)
    means = np.bincount(evaluator.codes, evaluator.compute_silhouettes(exact)) / evaluator.sizes
    return dict(zip(evaluator.clusters, means.tolist(), strict=True))


class _Measures(NamedTuple):
    aggregates_json: str
    intra_distances: NDArray[np.float64]
    silhouettes: NDArray[np.float64]


class _ClusteringEvaluator:
    def __init__(self, X: Matrix, clusters: Labels, metric: Metric) -> None:
        self.X, self.metric = to_matrix(X), normalize_metric(metric)
        self.codes, self.clusters = encode_labels(clusters)
        self.sizes = np.bincount(self.codes)
        if len(self.codes) != self.X.shape[0] or not self.clusters:
            raise InputError(
                "X and clusters must have the same non-zero length, "
                f"not {self.X.shape[0]} rows and {len(self.codes)} labels"
            )

    def compute_silhouettes(self, exact: bool) -> NDArray[np.float64]:
        if len(self.clusters) < 2:
            raise InputError(f"a silhouette needs 2 or more clusters, not {len(self.clusters)}")
        return (self.exact_measures if exact else self.approximate_measures).silhouettes

    @cached_property
    def exact_measures(self) -> _Measures:
        if self.metric == "cosine":
            return self._cosine_measures[0]
        space = build_space(self.X, self.metric)
        return _Measures(*_core.compute_exact_measures(space, self.codes.tolist()))

    @cached_property
    def approximate_measures(self) -> _Measures:
        """Centers are centroids if the metric gives a mean a meaning, and otherwise medoids."""
        if self.metric == "cosine":
            return self._cosine_measures[1]
        if self.metric in _CENTROID_METRICS or is_minkowski(self.metric):
            points = stack_rows(self.X, self._compute_centroids())
            centers = len(self.codes) + np.arange(len(self.clusters))
        else:
            points = self.X
            order = np.lexsort((self.exact_measures.intra_distances, self.codes))
            centers = order[self.sizes.cumsum() - self.sizes]
        space = build_space(points, self.metric)
        return _Measures(
            *_core.compute_approximate_measures(space, self.codes.tolist(), centers.tolist())
        )

    @cached_property
    def _cosine_measures(self) -> tuple[_Measures, _Measures]:
        exact, approximate = _core.compute_cosine_measures(
            to_core_matrix(self.X), self.codes.tolist()
        )
        return _Measures(*exact), _Measures(*approximate)

    def _compute_centroids(self) -> Matrix:
        X, weights = self.X.astype(np.float64), 1 / self.sizes[self.codes]
        if self.metric in _ANGULAR_METRICS:
            squares = X.multiply(X) if is_sparse(X) else X * X
            norms = np.sqrt(np.asarray(squares.sum(axis=1)).ravel())
            weights /= np.where(norms > 0, norms, 1)
        if is_sparse(X):
            return type(X)((weights, (self.codes, np.arange(len(weights))))) @ X
        centroids = np.zeros((len(self.clusters), X.shape[1]))
        np.add.at(centroids, self.codes, X * weights[:, None])
        return centroids
