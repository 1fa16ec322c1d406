"""A coordinate frame in which single precision resolves the differences between rows."""

from typing import Any, NamedTuple, Self

import numpy as np

from textshoal.matrices import Matrix, is_sparse


class Frame(NamedTuple):
    """A translation and a scale. Pickles of `KMeans` refer to this class.

    Squared distances are computed from squared norms, which must neither be much larger than the
    distances nor overflow.
    """

    origin: Any = 0.0
    scale: float = 1.0

    @classmethod
    def fit(cls, X: Matrix) -> Self:
        if is_sparse(X):
            # Centering only the columns that every row stores preserves the sparsity.
            is_full = np.bincount(X.indices, minlength=X.shape[1]) >= X.shape[0]
            origin = is_full * np.asarray(X.mean(axis=0)).ravel() if is_full.any() else 0.0
        else:
            origin = X.mean(axis=0, dtype=np.float64)
        centered = cls(origin).transform(X)
        values = centered.data if is_sparse(X) else centered
        magnitude = max(float(values.max(initial=0)), -float(values.min(initial=0)))
        return cls(origin, 1.0 if magnitude == 0 or 1e-6 < magnitude < 1e6 else magnitude)

    def transform(self, X: Matrix) -> Matrix:
        if is_sparse(X) and np.any(self.origin):
            X = X - type(X)(np.ones((X.shape[0], 1))) @ type(X)(self.origin[None])
        elif np.any(self.origin):
            X = X - self.origin
        return X if self.scale == 1 else X / self.scale

    def inverse_transform(self, points: Matrix) -> Matrix:
        return points * np.float64(self.scale) + self.origin
