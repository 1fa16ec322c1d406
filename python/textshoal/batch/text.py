"""The stream's text analysis as a transformer."""

from collections.abc import Collection, Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import TransformerMixin
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS
from sklearn.preprocessing import normalize
from sklearn.utils.validation import check_is_fitted

from textshoal._support.validation import check_count
from textshoal.batch.base import MatrixEstimator
from textshoal.errors import InputError
from textshoal.matrices import MAX_COLUMN_COUNT
from textshoal.terms import Terms


class TextTransformer(TransformerMixin, MatrixEstimator):
    """A transformer of documents. A subclass implements `fit_transform`."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        tags.input_tags.two_d_array = tags.input_tags.sparse = False
        return tags

    def fit(self, X: Any, y: object = None) -> Self:
        """Learn from the documents `X`. `y` is ignored."""
        self.fit_transform(X)
        return self


class TextAnalyser(TextTransformer):
    """Converts documents, in any form that `Clusterer.add` takes, to sparse rows of unit norm.

    Args:
        lang: The language of documents that name none, or None to detect it.
        stop_words: Words to ignore, with their inflections, in addition to the stop words of each
            document's language. `english` is scikit-learn's list, and None adds no word.
        synonyms: Words, each with the word that replaces it.
        weighting: `binary`, `tf`, `tfidf` or `sublinear`.
        n_features: A fixed number of columns, for a later step with `partial_fit`. Terms share
            columns only once there are more terms than this. With None, `partial_fit` appends a
            column for each new term.
        threads: The number of threads, or None for all cores. It never changes the result.
    """

    def __init__(
        self,
        *,
        lang: str | None = None,
        stop_words: Collection[str] | None = (),
        synonyms: Mapping[str, str] | None = None,
        weighting: str = "sublinear",
        n_features: int | None = None,
        threads: int | None = None,
    ) -> None:
        self.lang = lang
        self.stop_words = stop_words
        self.synonyms = synonyms
        self.weighting = weighting
        self.n_features = n_features
        self.threads = threads

    def partial_fit(self, X: Any, y: object = None) -> Self:
        """Add the documents `X` to the vocabulary and its frequencies. `y` is ignored."""
        if not hasattr(self, "terms_"):
            return self.fit(X)
        self.terms_.vectorize(X, learn=True)
        return self

    def fit_transform(self, X: Any, y: object = None) -> sparse.csr_matrix:
        """Learn a new vocabulary from the documents `X`, and return their rows. `y` is ignored."""
        self.terms_: Terms = Terms(
            lang=self.lang,
            stop_words=_check_stop_words(self.stop_words),
            synonyms=self.synonyms or {},
            weighting=self.weighting,
            threads=self.threads,
        )
        return self._vectorize_documents(X, learn=True)

    def transform(self, X: Any) -> sparse.csr_matrix:
        """Return a row for each of the documents `X`, without terms that no fit has seen."""
        check_is_fitted(self)
        return self._vectorize_documents(X, learn=False)

    def get_feature_names_out(self, input_features: object = None) -> NDArray[np.object_]:
        """Return the most frequent form of each column's terms, joined by `|`.

        Args:
            input_features: Ignored.
        """
        check_is_fitted(self)
        forms, column_count = self.terms_.get_surface_forms(), self._get_column_count()
        names = ["|".join(forms[column::column_count]) for column in range(column_count)]
        return np.array(names, dtype=object)

    def _get_column_count(self) -> int:
        if self.n_features is None:
            return len(self.terms_)
        return check_count("n_features", self.n_features, maximum=MAX_COLUMN_COUNT)

    def _vectorize_documents(self, documents: Any, *, learn: bool) -> sparse.csr_matrix:
        row_offsets, term_ids, weights = self.terms_.vectorize(documents, learn=learn)
        column_count = self._get_column_count()
        shape = (len(row_offsets) - 1, column_count)
        if len(self.terms_) <= column_count:
            return sparse.csr_matrix((weights, term_ids, row_offsets), shape)
        matrix = sparse.csr_matrix((weights, term_ids % column_count, row_offsets), shape)
        matrix.sum_duplicates()
        return normalize(matrix, copy=False)


def _check_stop_words(stop_words: Any) -> list[str]:
    if stop_words is None:
        return []
    if isinstance(stop_words, str):
        if stop_words == "english":
            return sorted(ENGLISH_STOP_WORDS)
    elif isinstance(stop_words, Collection) and all(isinstance(word, str) for word in stop_words):
        return sorted(map(str, stop_words))
    raise InputError(
        f"stop_words must be a collection of strings, 'english' or None, not {stop_words!r}"
    )
