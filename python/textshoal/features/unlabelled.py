"""Unsupervised selectors."""

from typing import Any, Self

import numpy as np

from textshoal import _core
from textshoal._support.validation import check_count, check_number, check_threads
from textshoal.errors import InputError
from textshoal.features.base import (
    RankingSelector,
    Scores,
    Selector,
    binarize_matrix,
    resolve_count,
)
from textshoal.matrices import Matrix, to_core_matrix


class DocumentFrequency(Selector):
    """Selects terms by the number of documents that contain them.

    Args:
        min_df: The minimum number of documents, or a float for a fraction of all documents.
        max_df: The maximum, in the same form.
    """

    def __init__(self, min_df: float = 2, max_df: float = 0.5) -> None:
        self.min_df = min_df
        self.max_df = max_df

    def fit(self, X: Matrix, y: object = None) -> Self:
        """Count the rows of `X` that contain each term. `y` is ignored."""
        X = self._validate_matrix(X)
        row_count = X.shape[0]
        minimum = resolve_count("min_df", self.min_df, row_count)
        maximum = resolve_count("max_df", self.max_df, row_count)
        if minimum > maximum:
            raise InputError(
                f"with n_samples={row_count}, min_df is {minimum:g}, above max_df's {maximum:g}"
            )
        self.scores_ = binarize_matrix(X).sum(axis=0)
        self.support_ = (minimum <= self.scores_) & (self.scores_ <= maximum)
        return self


class Gain(RankingSelector):
    """Scores a term in the fraction p of the documents by Papineni's gain, `p (p - 1 - ln p)`.

    Args:
        keep: The number of terms to select, or a float for a fraction of all terms.
        threshold: The minimum score of a selected term, if any.
    """

    def _score_terms(self, X: Matrix, y: object) -> Scores:
        return np.array(_core.compute_term_gains(to_core_matrix(X)))


class TermStrength(RankingSelector):
    """Scores a term by the probability that a document contains it, given that a neighbor does.

    Neighbors are found by cosine, so the input should hold TF-IDF weights.

    Args:
        keep: The number of terms to select, or a float for a fraction of all terms.
        threshold: The minimum score of a selected term, if any.
        similarity: The cosine that a neighbor must exceed.
        neighbours: The maximum number of neighbors of a document.
        sample: The maximum number of documents whose neighbors are searched, among all documents.
        random_state: The seed or `RandomState` of that sample.
        threads: The number of threads, or None for all cores. It never changes the result.
    """

    def __init__(
        self,
        keep: float = 0.5,
        *,
        threshold: float | None = None,
        similarity: float = 0.0,
        neighbours: int = 10,
        sample: int = 20_000,
        random_state: Any = None,
        threads: int | None = None,
    ) -> None:
        super().__init__(keep, threshold=threshold)
        self.similarity = similarity
        self.neighbours = neighbours
        self.sample = sample
        self.random_state = random_state
        self.threads = threads

    def _score_terms(self, X: Matrix, y: object) -> Scores:
        strengths = _core.compute_term_strengths(
            to_core_matrix(X),
            check_number("similarity", self.similarity, 0, 1),
            check_count("neighbours", self.neighbours),
            check_count("sample", self.sample),
            self._draw_seed(),
            check_threads(self.threads),
        )
        return np.array(strengths)
