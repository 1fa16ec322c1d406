"""Supervised selectors, which score a term against each class and combine the scores in nats."""

from abc import abstractmethod
from typing import Any, NamedTuple

import numpy as np
from scipy.special import entr
from sklearn.utils import check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from textshoal._support.validation import check_choice
from textshoal.errors import InputError
from textshoal.features.base import RankingSelector, Scores, binarize_matrix
from textshoal.matrices import Matrix


class _DocumentCounts(NamedTuple):
    """The contingency table of one class with each term."""

    total: int
    in_class: int
    with_term: Scores
    in_class_with_term: Scores

    def compute_entropy(self, *counts: Any) -> Scores:
        """Compute the entropy of `counts`, which sum to `total`."""
        return np.asarray(sum(entr(count / self.total) for count in counts))

    def compute_class_entropy(self) -> Scores:
        return self.compute_entropy(self.in_class, self.total - self.in_class)


class _SupervisedSelector(RankingSelector):
    def __init__(
        self, keep: float = 0.5, *, threshold: float | None = None, combine: str = "max"
    ) -> None:
        super().__init__(keep, threshold=threshold)
        self.combine = combine

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def _score_terms(self, X: Matrix, y: Any) -> Scores:
        if y is None:
            name = type(self).__name__
            raise InputError(f"{name} requires y to be passed, but the target y is None")
        labels = column_or_1d(y)
        check_consistent_length(X, labels)
        check_classification_targets(labels)
        uses_max = check_choice("combine", self.combine, "max", "average") == "max"
        occurrences = binarize_matrix(X)
        frequencies = occurrences.sum(axis=0)
        scores = np.full(X.shape[1], -np.inf if uses_max else 0.0)
        classes, codes = np.unique(labels, return_inverse=True)
        for code in range(len(classes)):
            members = occurrences[codes == code]
            counts = _DocumentCounts(
                len(labels), members.shape[0], frequencies, members.sum(axis=0)
            )
            class_scores = self._score_class(counts)
            if uses_max:
                scores = np.maximum(scores, class_scores)
            else:
                scores += class_scores * counts.in_class / counts.total
        return scores

    @abstractmethod
    def _score_class(self, counts: _DocumentCounts) -> Scores: ...


class InformationGain(_SupervisedSelector):
    """Scores a term by the mutual information of its presence and membership in a class.

    Args:
        keep: The number of terms to select, or a float for a fraction of all terms.
        threshold: The minimum score of a selected term, if any.
        combine: The `max` over the classes, or their `average` weighted by size.
    """

    def _score_class(self, counts: _DocumentCounts) -> Scores:
        total, in_class, with_term, both = counts
        term_entropy = counts.compute_entropy(with_term, total - with_term)
        joint_entropy = counts.compute_entropy(
            both, with_term - both, in_class - both, total - with_term - in_class + both
        )
        return np.maximum(term_entropy + counts.compute_class_entropy() - joint_entropy, 0)


class GainRatio(InformationGain):
    """Divides information gain by the entropy of class membership, so that small classes count.

    Args:
        keep, threshold, combine: As for `InformationGain`.
    """

    def _score_class(self, counts: _DocumentCounts) -> Scores:
        return super()._score_class(counts) / (counts.compute_class_entropy() or 1.0)


class MutualInformation(_SupervisedSelector):
    """Scores a term by `ln P(term | class) - ln P(term)`, which favors rare terms.

    Each class is smoothed with one average document, so that an absent term has a finite score.

    Args:
        keep, threshold, combine: As for `InformationGain`.
    """

    def _score_class(self, counts: _DocumentCounts) -> Scores:
        prior = np.maximum(counts.with_term, 1) / counts.total
        conditional = (counts.in_class_with_term + prior) / (counts.in_class + 1)
        return np.asarray(np.log(conditional / prior))
