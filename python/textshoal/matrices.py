"""Conversion of NumPy arrays and SciPy sparse matrices for the extension. SciPy is optional."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from textshoal import _core
from textshoal.errors import InputError

type Matrix = Any
"""A two-dimensional array-like, or a SciPy sparse matrix."""

MAX_COLUMN_COUNT = 2**26


def is_sparse(X: Matrix) -> bool:
    return hasattr(X, "tocsr")


def to_matrix(X: Matrix) -> Matrix:
    """Return `X` as a numeric CSR matrix or array."""
    X = X.tocsr() if is_sparse(X) else np.asarray(X)
    if X.ndim != 2 or X.dtype.kind not in "biuf":
        raise InputError(f"X must be a matrix of numbers, not {X.dtype} of shape {X.shape}")
    return X


def to_dense(X: Matrix) -> Matrix:
    return X.toarray() if is_sparse(X) else X


def to_float32(values: Any) -> NDArray[np.float32]:
    with np.errstate(over="raise"):
        try:
            return np.ascontiguousarray(values, np.float32)
        except FloatingPointError:
            raise InputError(
                "the matrix has a value that overflows float32 (3e38); scale it down"
            ) from None


def to_core_matrix(X: Matrix) -> _core.SparseMatrix:
    """Copy `X` to the extension, in single precision."""
    X = to_matrix(X)
    row_count, column_count = X.shape
    if column_count > MAX_COLUMN_COUNT:
        raise InputError(f"X has {column_count:,} columns, and the limit is {MAX_COLUMN_COUNT:,}")
    if is_sparse(X):
        row_offsets, indices, values = X.indptr, X.indices.astype(np.uint32), X.data
    else:
        row_offsets, values = np.arange(row_count + 1) * column_count, X.ravel()
        indices = np.tile(np.arange(column_count, dtype=np.uint32), row_count)
    matrix = _core.SparseMatrix(
        row_offsets.astype(np.uintp), indices, to_float32(values), column_count
    )
    if is_sparse(X) and matrix.has_duplicate_entries():
        # The conversion from COO sums the duplicates.
        return to_core_matrix(X.tocoo(copy=True).tocsr())
    return matrix


def stack_rows(top: Matrix, bottom: Matrix) -> Matrix:
    """Concatenate two matrices vertically. The result is sparse if either is."""
    if not (is_sparse(top) or is_sparse(bottom)):
        return np.vstack([top, bottom])
    from scipy import sparse

    return sparse.vstack([sparse.csr_array(top), sparse.csr_array(bottom)], format="csr")
