"""Clusters of words with similar co-occurrence statistics."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.preprocessing import normalize
from sklearn.utils.validation import check_is_fitted

from textshoal._support.validation import check_count
from textshoal.batch import Agglomerative, TextAnalyser
from textshoal.batch.text import TextTransformer
from textshoal.errors import InputError


class WordGroups(TextTransformer):
    """Clusters a corpus's most frequent words by the words that they co-occur with.

    A word's vector is its positive pointwise mutual information with each other word, and the
    vectors are clustered by Ward's linkage.

    Args:
        n_clusters: The maximum number of groups.
        max_words: The maximum number of words to cluster, up to 10,000.
        min_df: The minimum number of documents that contain a word.
        lang: The language of documents that name none, or None to detect it.

    Attributes:
        groups_: The words of each group, most frequent first.
        synonyms_: Each word with the first of its group, for the `synonyms` of `Clusterer` or
            `TextAnalyser`.
    """

    def __init__(
        self,
        n_clusters: int = 500,
        *,
        max_words: int = 3_000,
        min_df: int = 3,
        lang: str | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.max_words = max_words
        self.min_df = min_df
        self.lang = lang

    def fit_transform(self, X: Any, y: object = None) -> sparse.csr_matrix:
        """Learn the groups from the documents `X`, and return their rows. `y` is ignored."""
        max_words = check_count("max_words", self.max_words, maximum=10_000)
        min_df = check_count("min_df", self.min_df)
        self.analyser_ = TextAnalyser(lang=self.lang)
        rows = self.analyser_.fit_transform(X)
        frequencies = rows.getnnz(axis=0)
        columns = np.argsort(-frequencies, kind="stable")[:max_words]
        columns = columns[frequencies[columns] >= min_df]
        if not columns.size:
            raise InputError(f"no word occurs in min_df={min_df} or more documents")
        group_count = min(check_count("n_clusters", self.n_clusters), len(columns))
        ward = Agglomerative(group_count, metric="precomputed", linkage="ward")
        labels = ward.fit_predict(_compute_ppmi_distances(rows[:, columns].sign()))
        words = self.analyser_.get_feature_names_out()[columns]
        self.groups_: list[list[str]] = [
            words[labels == group].tolist() for group in range(group_count)
        ]
        self.synonyms_ = {word: first for first, *others in self.groups_ for word in others}
        entries = np.ones(len(columns), np.float32), (columns, labels)
        self.membership_ = sparse.csr_matrix(entries, (rows.shape[1], group_count))
        return normalize(rows @ self.membership_)

    def transform(self, X: Any) -> sparse.csr_matrix:
        """Return a unit row for each of the documents `X`, with a column for each group."""
        check_is_fitted(self)
        return normalize(self.analyser_.transform(X) @ self.membership_)

    def get_feature_names_out(self, input_features: object = None) -> NDArray[np.object_]:
        """Return the most frequent word of each group. `input_features` is ignored."""
        check_is_fitted(self)
        return np.array([group[0] for group in self.groups_], dtype=object)


def _compute_ppmi_distances(occurrences: sparse.csr_matrix) -> NDArray[np.float32]:
    """Compute the cosine-root distances between the PPMI vectors of the columns."""
    cooccurrences = (occurrences.T @ occurrences).toarray()
    totals = cooccurrences.sum(axis=0)
    lifts = cooccurrences * (totals.sum() / totals) / totals[:, None]
    vectors = normalize(np.log(np.maximum(lifts, 1)))
    # The vectors are dense, so a matrix product is much faster than the extension's inverted index.
    distances: NDArray[np.float32] = np.sqrt(np.maximum(1 - vectors @ vectors.T, 0))
    np.fill_diagonal(distances, 0)
    return distances
