"""Distances between the rows of a dense or sparse matrix.

A `metric` is one of:

- a name: `cosine`, `cosine-root`, `sine`, `jaccard`, `generalised-jaccard`, `manhattan`,
  `euclidean`, `chebyshev`, `minkowski:P`, `pearson` or `pearson-root`;
- scikit-learn's name for one of those: `cityblock`, `l1`, `l2`, `minkowski` or `correlation`;
- a weighted sum, as a list of `(weight, name)` or `(weight, name, columns)`;
- `precomputed`, if the matrix holds the distances themselves.
"""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from textshoal import _core
from textshoal.errors import InputError
from textshoal.matrices import Matrix, is_sparse, to_core_matrix, to_float32, to_matrix

__all__ = ["multi_viewpoint_distances", "multi_viewpoint_similarity", "pairwise"]

type Metric = str | Sequence[tuple[float, str] | tuple[float, str, Any]]


def pairwise(X: Matrix, metric: Metric = "cosine") -> NDArray[np.float32]:
    """Compute the square matrix of the distances between all rows.

    Args:
        X: A matrix of up to 30,000 rows.
        metric: The distance, as this module describes.
    """
    return build_space(X, metric).compute_matrix()


def multi_viewpoint_similarity(X: Matrix, labels: ArrayLike) -> NDArray[np.float32]:
    """Compute the mean of `(a - h).(b - h)` for every two rows a and b, scaled to unit norm.

    The viewpoints h are the rows outside their cluster. A pair from two clusters gets the mean of
    the values for the two clusters' viewpoints.

    Args:
        X: A matrix of up to 30,000 rows.
        labels: The cluster of each row. There must be 2 or more clusters.
    """
    X = to_matrix(X)
    clusters, codes = np.unique(np.asarray(labels), return_inverse=True)
    if codes.shape != X.shape[:1]:
        raise InputError(f"labels must have shape {X.shape[:1]}, not {codes.shape}")
    if len(clusters) < 2:
        raise InputError(f"labels must have 2 or more clusters, not {len(clusters)}")
    similarities = pairwise(X, "cosine")
    np.subtract(1, similarities, out=similarities)
    squared_norms = np.asarray(abs(X).sum(axis=1)).ravel() > 0
    np.fill_diagonal(similarities, squared_norms)
    column_sums = similarities.sum(axis=0, dtype=np.float64)
    for cluster in range(len(clusters)):
        is_member = codes == cluster
        cosines = similarities[is_member]
        viewpoint_sums = column_sums - cosines.sum(axis=0, dtype=np.float64)
        viewpoint_cosines = viewpoint_sums / np.count_nonzero(~is_member)
        similarities[is_member] = (
            cosines
            - viewpoint_cosines[is_member, None]
            - viewpoint_cosines
            + squared_norms[~is_member].mean()
        )
    similarities += similarities.T
    similarities /= 2
    return similarities


def multi_viewpoint_distances(X: Matrix, labels: ArrayLike) -> NDArray[np.float32]:
    """Subtract each multi-viewpoint similarity from the maximum, for `metric="precomputed"`.

    Args:
        X, labels: As for `multi_viewpoint_similarity`.
    """
    distances = multi_viewpoint_similarity(X, labels)
    np.subtract(distances.max(), distances, out=distances)
    np.fill_diagonal(distances, 0)
    return distances


def normalize_metric(metric: Metric) -> Metric:
    """Replace an alias such as `l2` by its canonical name."""
    if isinstance(metric, list | tuple):
        return metric
    if not isinstance(metric, str):
        raise InputError(f"metric must be a name or a list of weighted names, not {metric!r}")
    return metric if metric == "precomputed" else _core.normalize_distance_name(metric)


def is_minkowski(normalized_metric: Metric) -> bool:
    prefixes = ("manhattan", "euclidean", "chebyshev", "minkowski:")
    return isinstance(normalized_metric, str) and normalized_metric.startswith(prefixes)


def build_space(X: Matrix, metric: Metric, thread_count: int | None = None) -> _core.DistanceSpace:
    """Build the space whose points are the rows of `X`."""
    X, metric = to_matrix(X), normalize_metric(metric)
    if not isinstance(metric, str):
        components = [_build_weighted_space(X, component) for component in metric]
        return _core.DistanceSpace.from_weighted_sum(components, thread_count)
    if metric == "precomputed":
        return _core.DistanceSpace.from_precomputed(to_float32(check_precomputed(X)), thread_count)
    if is_minkowski(metric) and not is_sparse(X):
        # Far from the origin, single precision would lose the differences between rows.
        X = np.subtract(X, X[:1], dtype=np.float64)
    return _core.DistanceSpace(to_core_matrix(X), metric, thread_count)


def check_precomputed(X: Matrix) -> Matrix:
    if is_sparse(X):
        raise InputError("precomputed distances cannot be sparse: every absent entry would be 0")
    return X


def _build_weighted_space(X: Matrix, component: Any) -> tuple[float, _core.DistanceSpace]:
    match component:
        case (Real() as weight, str(name)):
            return float(weight), build_space(X, name)
        case (Real() as weight, str(name), columns):
            try:
                indices = np.atleast_1d(np.arange(X.shape[1])[columns])
            except IndexError as error:
                raise InputError(f"invalid columns {columns!r} for {name}: {error}") from None
            if not indices.size:
                raise InputError(f"{columns!r} selects none of the {X.shape[1]} columns for {name}")
            return float(weight), build_space(X[:, indices], name)
    raise InputError(
        f"each item of metric must be (weight, name) or (weight, name, columns), not {component!r}"
    )
