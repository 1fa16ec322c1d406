"""Encoding of hashable labels as integers from 0."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from textshoal.errors import InputError

type Labels = Iterable[Hashable]


def encode_labels(labels: Labels) -> tuple[NDArray[np.int64], list[Any]]:
    """Return a code for each of `labels`, and the label of each code."""
    if hasattr(labels, "__array__"):
        array = np.asarray(labels)
        if array.ndim != 1:
            raise InputError(f"labels must have one dimension, not shape {array.shape}")
        if array.dtype.kind != "O":
            distinct_labels, codes = np.unique(array, return_inverse=True)
            return codes.astype(np.int64), distinct_labels.tolist()
        labels = array.tolist()
    codes_by_label: dict[Hashable, int] = {}
    lazy_codes = (codes_by_label.setdefault(label, len(codes_by_label)) for label in labels)
    return np.fromiter(lazy_codes, np.int64), list(codes_by_label)
