"""Estimates of the number of clusters in a NumPy array or a SciPy sparse matrix.

`choose_k` suits text. The two prediction strengths follow their authors' definitions, and suit
dense, well-separated data. For a stream, use `Clusterer.check_k`.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from textshoal import _core
from textshoal._support.validation import check_count, check_number, check_threads
from textshoal.errors import InputError
from textshoal.frames import Frame
from textshoal.matrices import Matrix, is_sparse, to_core_matrix, to_float32, to_matrix
from textshoal.views import KCheck, Strength

__all__ = ["Estimate", "choose_k", "fpf_strength", "prediction_strength"]


class Estimate(NamedTuple):
    best: int
    """The estimated number of clusters."""
    curve: dict[int, float]
    """The prediction strength of each k, from 1."""


def prediction_strength(
    X: Matrix,
    max_k: int = 10,
    *,
    threshold: float = 0.8,
    spherical: bool = False,
    splits: int = 5,
    seed: int = 0,
    threads: int | None = None,
) -> Estimate:
    """Apply Tibshirani and Walther's rule: the largest k whose strength reaches `threshold`.

    K-means clusters each half of the rows. The strength is the minimum, over the clusters of one
    half, of the fraction of pairs that the other half's centers also assign to one cluster.

    Args:
        X: The rows to cluster.
        max_k: The largest k to evaluate, at most half the number of rows.
        threshold: The minimum strength, from 0 to 1.
        spherical: Whether to scale rows and centers to unit norm.
        splits: The number of random splits into halves to average over.
        seed: The seed of the splits and of k-means.
        threads: The number of threads, or None for all cores. It never changes the result.
    """
    X, threshold = _check_matrix(X), check_number("threshold", threshold, 0, 1)
    strengths = _core.compute_kmeans_strengths(
        to_core_matrix(X if spherical else Frame.fit(X).transform(X)),
        check_count("max_k", max_k),
        bool(spherical),
        check_count("splits", splits),
        _check_seed(seed),
        check_threads(threads),
    )
    curve = dict(enumerate(strengths, 1))
    return Estimate(max((k for k in curve if curve[k] >= threshold), default=1), curve)


def fpf_strength(
    X: Matrix,
    max_k: int = 10,
    *,
    metric: str = "euclidean",
    seed: int = 0,
    threads: int | None = None,
) -> Estimate:
    """Apply Geraci's O(kn) rule for FPF: the last k before the strength first decreases.

    The search starts at k = 2, because the strength of one cluster is always 1.

    Args:
        X: The rows to cluster.
        max_k: The largest k to evaluate, at most half the number of rows.
        metric: The name of a distance in `textshoal.distances`.
        seed: The seed of the sample and of the first centers.
        threads: The number of threads, or None for all cores. It never changes the result.
    """
    strengths = _core.compute_fpf_strengths(
        to_core_matrix(_check_matrix(X)),
        check_count("max_k", max_k),
        metric,
        _check_seed(seed),
        check_threads(threads),
    )
    steps = enumerate(pairwise(strengths[1:]), 2)
    decreases = (k for k, (strength, next_strength) in steps if next_strength < strength)
    return Estimate(next(decreases, len(strengths)), dict(enumerate(strengths, 1)))


def choose_k(X: Matrix, max_k: int = 100, *, seed: int = 0, threads: int | None = None) -> KCheck:
    """Apply the rule of `k="auto"`, which compares rows by cosine.

    Args:
        X: A sparse matrix of non-negative term weights, or an array of dense vectors.
        max_k: The largest k to evaluate.
        seed: The seed of the sample and of the clusterings.
        threads: The number of threads, or None for all cores. It never changes the result.
    """
    X = _check_matrix(X)
    if is_sparse(X) and (min_weight := X.data.min(initial=0)) < 0:
        raise InputError(
            f"X has the negative term weight {min_weight:g}; pass vectors as a dense array"
        )
    best_k, curve = _core.choose_k(
        to_core_matrix(X) if is_sparse(X) else to_float32(X),
        check_count("max_k", max_k),
        _check_seed(seed),
        check_threads(threads),
    )
    return KCheck(best_k, None, [Strength(*candidate) for candidate in curve])


def _check_seed(seed: int) -> int:
    return check_count("seed", seed, 0, 2**64 - 1)


def _check_matrix(X: Matrix) -> Matrix:
    X = to_matrix(X)
    if 0 in X.shape:
        raise InputError(f"X is empty: its shape is {X.shape}")
    if not np.isfinite(X.data if is_sparse(X) else X).all():
        raise InputError("X contains NaN or infinity")
    return X
