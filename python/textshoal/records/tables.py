"""Conversion of pandas, Polars and Arrow tables, none of which is imported here."""

import re
from collections.abc import Iterator
from typing import Any

from textshoal._core import Batch, FieldMapping
from textshoal.records.validation import find_roles

PROBE_ROW_COUNT = 4
"""The number of rows in which unmapped columns are searched for a time."""

_FLOAT_LIST_TYPE = re.compile(
    r"(list|large_list|fixed_size_list|array)(?!.*struct).*(float|double)"
)


def is_table(value: Any) -> bool:
    return _is_arrow(value) or hasattr(value, "columns")


def list_column_names(table: Any) -> list[str]:
    return [str(name) for name in (table.column_names if _is_arrow(table) else table.columns)]


def convert_table(
    table: Any, mapping: FieldMapping, origin: str = "row", first_number: int = 0
) -> Batch:
    """Convert the columns of `table` that may contain fields."""
    columns = [
        (name, _convert_column(_get_column(table, index), mapping))
        for index, name in enumerate(list_column_names(table))
        if mapping.may_contain_fields(name) or mapping.is_kept(name)
    ]
    return Batch.from_columns(columns, len(table), mapping, origin, first_number)


def add_time_candidate(batch: Batch, table: Any, mapping: FieldMapping) -> Batch:
    """Return `batch` with the diagnostics of a few rows of all the columns of `table`."""
    if any(batch.get_event_times()):
        return batch
    rows = table.iloc[:PROBE_ROW_COUNT] if hasattr(table, "iloc") else table[:PROBE_ROW_COUNT]
    columns = [
        (name, _convert_column(_get_column(rows, index), mapping))
        for index, name in enumerate(list_column_names(rows))
    ]
    probe = Batch.from_columns(columns, len(rows), mapping)
    return Batch.concat([batch, probe.take([])]) if probe.get_time_candidate() else batch


def move_index_to_columns(table: Any, mapping: FieldMapping) -> Any:
    """Return a pandas table with a column for each index level that is a field.

    An unnamed `DatetimeIndex` is the time, unless a column is.
    """
    if not hasattr(table, "iloc"):
        return table
    levels = dict(_iter_index_fields(table, mapping))
    return table.assign(**levels) if levels else table


def _iter_index_fields(table: Any, mapping: FieldMapping) -> Iterator[tuple[str, Any]]:
    column_names = list_column_names(table)
    for level, name in enumerate(table.index.names):
        values = table.index.get_level_values(level)
        is_datetime = str(values.dtype).startswith("datetime")
        if name is None and is_datetime and "time" not in find_roles(column_names, mapping):
            yield "time", values
        elif name is None or str(name) in column_names:
            continue
        elif is_datetime or mapping.may_contain_fields(str(name)):
            yield str(name), values


def _is_arrow(table: Any) -> bool:
    return hasattr(type(table), "column_names") and hasattr(type(table), "schema")


def _get_column(table: Any, index: int) -> Any:
    """Select by index, since column names may repeat."""
    if _is_arrow(table):
        return table.column(index)
    return table.iloc[:, index] if hasattr(table, "iloc") else table.to_series(index)


def _convert_column(column: Any, mapping: FieldMapping) -> Any:
    """Return input for `Batch.from_columns`, without a Python object per timestamp or float."""
    is_arrow = hasattr(column, "to_pylist")
    type_name = str(column.type if is_arrow else column.dtype).lower()
    # NumPy treats naive times as UTC, so with a default zone they are converted one by one.
    if type_name.startswith(("timestamp", "datetime")) and not mapping.has_timezone:
        import numpy as np

        return np.asarray(column, dtype="datetime64[ms]").view(np.int64)
    if _FLOAT_LIST_TYPE.match(type_name):
        return list(column.to_numpy(zero_copy_only=False) if is_arrow else column.to_numpy())
    return column.to_pylist() if is_arrow else column.to_list()
