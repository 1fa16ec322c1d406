"""The base classes of the selectors. A document contains a term if its value is not 0."""

import math
from abc import abstractmethod
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted

from textshoal._support.validation import check_count, check_number
from textshoal.batch.base import MatrixEstimator
from textshoal.matrices import Matrix

type Scores = NDArray[np.float64]


def binarize_matrix(X: Matrix) -> Any:
    """Return a sparse matrix that is 1 where `X` is not 0."""
    return (sparse.csr_array(X, copy=True) != 0).astype(np.float64)


def resolve_count(name: str, value: Any, total: int) -> float:
    """Interpret an integer `value` as a count, and a float as a fraction of `total`."""
    if isinstance(value, Integral):
        return check_count(name, value, minimum=0)
    return round(check_number(name, value, 0, 1) * total, 6)


class Selector(SelectorMixin, MatrixEstimator):
    """Learns a score in `scores_` for each term, and in `support_` whether it is selected."""

    support_: NDArray[np.bool_]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _get_support_mask(self) -> NDArray[np.bool_]:
        check_is_fitted(self)
        return self.support_


class RankingSelector(Selector):
    """Selects the `keep` terms with the highest scores, of those that reach `threshold`."""

    def __init__(self, keep: float = 0.5, *, threshold: float | None = None) -> None:
        self.keep = keep
        self.threshold = threshold

    def fit(self, X: Matrix, y: Any = None) -> Self:
        """Score and select the terms.

        Args:
            X: A row for each document and a column for each term.
            y: The class of each document, for a selector that needs labels.
        """
        X = self._validate_matrix(X)
        selected_count = math.ceil(resolve_count("keep", self.keep, X.shape[1]))
        min_score = -np.inf if self.threshold is None else self.threshold
        min_score = check_number("threshold", min_score, -np.inf, np.inf)
        self.scores_ = self._score_terms(X, y)
        self.support_ = np.zeros(X.shape[1], bool)
        self.support_[np.argsort(-self.scores_, kind="stable")[:selected_count]] = True
        self.support_ &= self.scores_ >= min_score
        return self

    @abstractmethod
    def _score_terms(self, X: Matrix, y: Any) -> Scores: ...
