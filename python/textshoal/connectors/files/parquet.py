"""Reads Parquet files in slices of rows."""

from collections.abc import Iterator
from functools import partial
from typing import Any, BinaryIO

from textshoal._core import Batch, FieldMapping
from textshoal.connectors.files.blocks import BLOCK_BYTES
from textshoal.connectors.files.reader import SLICE_ROW_COUNT, ReadContext, TableSlice
from textshoal.errors import InputError, require_extra
from textshoal.records.tables import PROBE_ROW_COUNT, add_time_candidate, convert_table
from textshoal.records.validation import find_roles


def read_slices(context: ReadContext, file: BinaryIO, start_row: int) -> Iterator[TableSlice]:
    """Yield this shard's slices, omitting the row groups that end at or before `start_row`."""
    with require_extra("tables"):
        import pyarrow as pa
        import pyarrow.parquet as pq
    try:
        parquet = pq.ParquetFile(file, buffer_size=BLOCK_BYTES, pre_buffer=False)
        schema, mapping = parquet.schema_arrow, context.create_mapping()
        range_indexes = _list_range_indexes(schema)
        names = [*_list_leaf_names(schema), *schema.names, *range_indexes]
        context.require_fields(names)
        columns = [
            name
            for name in schema.names
            if mapping.may_contain_fields(name) or mapping.is_kept(name)
        ]
        probe = None
        if "time" not in find_roles(names, mapping):
            probe = next(parquet.iter_batches(PROBE_ROW_COUNT, use_threads=False), None)

        def convert_rows(rows: Any, first_row: int, mapping: FieldMapping) -> Batch:
            for name, index in range_indexes.items():
                rows = rows.append_column(name, pa.array(index[first_row : first_row + len(rows)]))
            batch = convert_table(rows, mapping, f"{context.name} row", first_row + 1)
            return add_time_candidate(batch, probe, mapping) if probe and not first_row else batch

        for first_row, rows in _read_shard_rows(parquet, columns, context.shard, start_row):
            yield TableSlice(first_row + len(rows), partial(convert_rows, rows, first_row))
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{context.name} cannot be read as Parquet: {error}") from None


def _read_shard_rows(
    parquet: Any, columns: list[str], shard: tuple[int, int], start_row: int
) -> Iterator[tuple[int, Any]]:
    """Yield record batches, each with the index of its first row."""
    shard_index, shard_count = shard
    shards_by_group, end_row = parquet.num_row_groups >= 2 * shard_count, 0
    for group in range(parquet.num_row_groups):
        first_row, end_row = end_row, end_row + parquet.metadata.row_group(group).num_rows
        if end_row <= start_row or (shards_by_group and group % shard_count != shard_index):
            continue
        batches = parquet.iter_batches(SLICE_ROW_COUNT, [group], columns, use_threads=False)
        for index, rows in enumerate(batches):
            if shards_by_group or (group + index) % shard_count == shard_index:
                yield first_row, rows
            first_row += len(rows)


def _list_range_indexes(schema: Any) -> dict[str, range]:
    """Return the named pandas `RangeIndex`, which is stored as metadata instead of as a column."""
    indexes = (schema.pandas_metadata or {}).get("index_columns", ())
    return {
        str(index["name"]): range(index["start"], index["stop"], index["step"])
        for index in indexes
        if isinstance(index, dict) and index.get("kind") == "range" and index.get("name")
    }


def _list_leaf_names(fields: Any, prefix: str = "") -> Iterator[str]:
    for field in fields:
        if str(field.type).startswith("struct"):
            yield from _list_leaf_names(field.type, f"{prefix}{field.name}.")
        else:
            yield prefix + field.name
