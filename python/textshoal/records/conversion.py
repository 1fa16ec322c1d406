"""Converts each accepted form of `documents` to a batch."""

import os
import warnings
from collections.abc import Iterable, Mapping
from functools import lru_cache, partial
from numbers import Real
from typing import Any

from textshoal._core import Batch, FieldMapping
from textshoal.errors import InputError
from textshoal.records import tables
from textshoal.records.date_inference import infer_date_style
from textshoal.records.diagnostics import InputDiagnostics
from textshoal.records.options import DateStyle, FieldOptions
from textshoal.records.validation import require_fields

_BUILTIN_TYPES = (str, list, tuple)
_DEFAULT_OPTIONS = FieldOptions()
_get_cached_mapping = lru_cache(maxsize=64)(FieldOptions.create_mapping)


def as_batch(documents: Any, options: FieldOptions | None = None) -> Batch:
    """Convert `documents` to a batch, and warn about times that could not be used.

    Args:
        documents: A string or mapping, an iterable of them, a table, or a matrix of vectors.
        options: Field names and date settings.
    """
    if type(documents) is Batch:
        return documents
    mapping = _get_cached_mapping(options) if options else None
    if type(documents) in _BUILTIN_TYPES:
        batch = Batch.from_objects(documents, mapping)
    else:
        batch = _convert_documents(documents, options or _DEFAULT_OPTIONS, mapping)
    if batch.get_unparsed_times() or batch.get_time_candidate():
        for message in InputDiagnostics().list_warnings(batch):
            warnings.warn(message, stacklevel=3)
    return batch


def _convert_documents(
    documents: Any, options: FieldOptions, mapping: FieldMapping | None
) -> Batch:
    if isinstance(documents, dict | Mapping):
        return _convert_mapping(documents, mapping)
    if isinstance(documents, str):
        return Batch.from_objects(documents)
    if type(documents).__name__ == "LazyFrame":
        documents = documents.collect()
    if tables.is_table(documents):
        return _convert_table(documents, options)
    if hasattr(documents, "ndim") and documents.ndim == 2:
        return _convert_matrix(documents)
    if _is_indexed_text_series(documents):
        return _convert_table(documents.to_frame(options.text_field or "text"), options)
    if hasattr(documents, "to_pylist"):
        return Batch.from_objects(documents.to_pylist(), mapping)
    if isinstance(documents, bytes | os.PathLike) or not isinstance(documents, Iterable):
        raise InputError(
            f"documents are strings, mappings, a table or a matrix, not {type(documents).__name__}"
        )
    items = documents.to_list() if hasattr(documents, "to_list") else documents
    return Batch.from_objects(items, mapping)


def _is_indexed_text_series(value: Any) -> bool:
    """Return whether `value` is a pandas series of strings whose index may hold fields."""
    if not hasattr(value, "iloc") or not len(value):
        return False
    has_fields = any(value.index.names) or str(value.index.dtype).startswith("datetime")
    return has_fields and isinstance(value.iloc[0], str)


def _convert_mapping(record: Mapping[str, Any], mapping: FieldMapping | None) -> Batch:
    """Convert one record, or a table in the form of one list per column."""
    if all(type(value) is list for value in record.values()):
        lengths = {len(column) for column in record.values()}
        if len(lengths) == 1 and not all(map(_is_numeric, record.values())):
            columns = [(str(name), column) for name, column in record.items()]
            return Batch.from_columns(columns, lengths.pop(), mapping)
    return Batch.from_objects([record], mapping)


def _is_numeric(column: list[Any]) -> bool:
    return bool(column) and isinstance(column[0], Real)


def _convert_table(table: Any, options: FieldOptions) -> Batch:
    mapping = _get_cached_mapping(options)
    table = tables.move_index_to_columns(table, mapping)
    batch = tables.convert_table(table, mapping)
    names = tables.list_column_names(table)
    # A nested field is not a column name, so the converted records are the evidence for it.
    nested_names = [name for _, name in batch.get_used_fields()]
    if not any(mapping.may_contain_fields(name) and not mapping.get_roles(name) for name in names):
        require_fields("the table", names + nested_names, options)
    if options.dates == "auto" and batch.get_ambiguous_dates():
        convert = partial(_convert_table_in_style, table, options)
        batch = convert(infer_date_style(convert))
    return tables.add_time_candidate(batch, table, mapping)


def _convert_table_in_style(table: Any, options: FieldOptions, dates: DateStyle) -> Batch:
    return tables.convert_table(table, options.create_mapping(dates))


def _convert_matrix(matrix: Any) -> Batch:
    import numpy as np

    try:
        vectors = np.asarray(matrix, dtype=np.float32)
    except TypeError, ValueError:
        raise InputError("a matrix must be dense and numeric, with one vector per row") from None
    return Batch.from_columns([("vector", vectors)], len(vectors))
