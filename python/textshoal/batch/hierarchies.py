"""Agglomerative and divisive hierarchical clustering."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from numbers import Real
from typing import Self

import numpy as np

from textshoal import _core
from textshoal._support.validation import check_choice, check_number
from textshoal.batch.base import DistanceEstimator
from textshoal.distances import Metric, normalize_metric
from textshoal.errors import InputError
from textshoal.matrices import Matrix

_WARD_METRICS = ("cosine-root", "euclidean", "pearson-root", "precomputed")


class _HierarchicalEstimator(DistanceEstimator, ABC):
    distance_threshold: float | None

    def fit(self, X: Matrix, y: object = None) -> Self:
        """Build the dendrogram of the rows of `X`, and cut it. `y` is ignored."""
        X = self._validate_matrix(X)
        threshold, row_count = self.distance_threshold, X.shape[0]
        if threshold is not None:
            threshold = check_number("distance_threshold", threshold, 0, np.inf)
            if self.n_clusters is not None:
                raise InputError(
                    f"distance_threshold requires n_clusters=None, not {self.n_clusters!r}"
                )
        cluster_count = (
            row_count if self.n_clusters is None else self._check_cluster_count(row_count)
        )
        dendrogram = self._build_dendrogram(X)
        self.linkage_ = dendrogram.to_linkage_matrix()
        if threshold is not None:
            max_heights = np.maximum.accumulate(self.linkage_[:, 2])
            cluster_count -= int(np.count_nonzero(max_heights <= float(np.float32(threshold))))
        self.n_clusters_ = cluster_count
        self.labels_ = dendrogram.cut(cluster_count).astype(np.int64)
        return self

    @abstractmethod
    def _build_dendrogram(self, X: Matrix) -> _core.Dendrogram: ...


class Agglomerative(_HierarchicalEstimator):
    """Merges the two nearest clusters until one is left. Takes up to 30,000 rows (3.6 GB).

    Args:
        n_clusters: The number of clusters at the cut, or None to use `distance_threshold`.
        metric: A distance that `textshoal.distances` describes.
        linkage: `single`, `complete`, `average`, `ward`, or the Lance-Williams coefficients
            `(alpha_i, alpha_j, beta, gamma)`.
        distance_threshold: With `n_clusters=None`, merging stops above this height.
        threads: The number of threads, or None for all cores. It never changes the result.

    Attributes:
        linkage_: The whole dendrogram, as a SciPy linkage matrix.
        labels_: Each row's cluster at the cut.
        n_clusters_: The number of clusters at the cut.
    """

    def __init__(
        self,
        n_clusters: int | None = 2,
        *,
        metric: Metric = "cosine",
        linkage: str | Sequence[float] = "average",
        distance_threshold: float | None = None,
        threads: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.metric = metric
        self.linkage = linkage
        self.distance_threshold = distance_threshold
        self.threads = threads

    def _build_dendrogram(self, X: Matrix) -> _core.Dendrogram:
        linkage = self.linkage
        if not isinstance(linkage, str):
            if np.shape(linkage) != (4,) or not all(isinstance(value, Real) for value in linkage):
                raise InputError(
                    f"linkage must be a name or (alpha_i, alpha_j, beta, gamma), not {linkage!r}"
                )
            linkage = list(linkage)
        elif linkage == "ward" and normalize_metric(self.metric) not in _WARD_METRICS:
            raise InputError(
                f"ward linkage minimizes variance, which metric {self.metric!r} does not measure; "
                f"use {', '.join(_WARD_METRICS)}"
            )
        return self._build_space(X).agglomerate(linkage)


class Divisive(_HierarchicalEstimator):
    """Splits clusters around their two furthest members. Takes up to 30,000 rows (3.6 GB).

    Args:
        n_clusters: The number of clusters at the cut. None, with no threshold, splits completely.
        metric: A distance that `textshoal.distances` describes.
        split: The cluster to split next has the maximum `diameter`, `size` or `variance`.
        distance_threshold: With `n_clusters=None`, every cluster with a larger diameter is split.
        threads: The number of threads, or None for all cores. It never changes the result.

    Attributes:
        linkage_: The whole dendrogram, as a SciPy linkage matrix. Its last row is the first split,
            and its heights are diameters.
        labels_: Each row's cluster at the cut.
        n_clusters_: The number of clusters at the cut.
    """

    def __init__(
        self,
        n_clusters: int | None = 2,
        *,
        metric: Metric = "cosine",
        split: str = "diameter",
        distance_threshold: float | None = None,
        threads: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.metric = metric
        self.split = split
        self.distance_threshold = distance_threshold
        self.threads = threads

    def _build_dendrogram(self, X: Matrix) -> _core.Dendrogram:
        priority = check_choice("split", self.split, "diameter", "size", "variance")
        if self.distance_threshold is not None:
            # A threshold gives the same clusters in any order, and this order sorts the heights.
            priority = "diameter"
        return self._build_space(X).divide(priority)
