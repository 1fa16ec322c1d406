"""Conversion of Python objects and tables to batches of records."""

from textshoal.records.conversion import as_batch
from textshoal.records.options import FieldOptions

__all__ = ["FieldOptions", "as_batch"]
