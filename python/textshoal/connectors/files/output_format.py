"""The format of an output file: JSON Lines, or CSV or TSV if its suffix says so."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import msgspec

from textshoal.errors import InputError
from textshoal.results import ClusterRow, Event, Reject

COLUMNS = {
    "out": ("id", "cluster", "score", "duplicate_of"),
    "events": Event.__struct_fields__,
    "rejects": Reject.__struct_fields__,
    "clusters_out": tuple(name for name in ClusterRow.__struct_fields__ if name != "fields"),
    "final": ("id", "cluster"),
}
"""The columns of each output. `is_textshoal_output` recognizes earlier output by them."""
_DIALECTS = {".csv": "excel", ".tsv": "excel-tab"}
_UNSUPPORTED_SUFFIXES = {".gz", ".zst", ".bz2", ".xz", ".zip", ".parquet", ".xlsx", ".xls"}
_FORMULA_PREFIX = re.compile(r"[\t\r\n]|\s*[=+@＝＋＠－]|\s*-(?!\d+\Z)")


class OutputFormat:
    def __init__(self, path: Path, option_name: str, extra_columns: Sequence[str] = ()) -> None:
        """`option_name` is an output channel or "final", and selects the columns of a table.

        `extra_columns` follow them. `fields.NAME` is the kept field NAME.
        """
        suffix = path.suffix.lower()
        if suffix in _UNSUPPORTED_SUFFIXES:
            raise InputError(f"{path}: output is JSON Lines, .csv or .tsv, not {suffix}")
        self._dialect = _DIALECTS.get(suffix)
        self._columns = (*COLUMNS[option_name], *extra_columns)
        self.header = self._encode_rows([self._columns]) if self._dialect else b""

    def encode(self, lines: bytes) -> bytes:
        """Convert JSON Lines to this format."""
        if not self._dialect:
            return lines
        rows = msgspec.json.Decoder().decode_lines(lines)
        return self._encode_rows(
            [_escape_formula(_get_cell(row, column)) for column in self._columns] for row in rows
        )

    def decode(self, data: bytes) -> tuple[list[dict[str, Any]], int]:
        """Return the complete rows at the start of `data`, and their length in bytes.

        `data` has no header. The cells of a table are strings, or None if they are empty.
        """
        rows, length, record = [], 0, b""
        for line in io.BytesIO(data):
            record += line
            # A quoted cell can span lines.
            if self._dialect and record.count(b'"') % 2:
                continue
            if not line.endswith(b"\n") or (row := self._decode_row(record)) is None:
                break
            rows.append(row)
            length, record = length + len(record), b""
        return rows, length

    def _decode_row(self, record: bytes) -> dict[str, Any] | None:
        try:
            if self._dialect:
                cells = next(csv.reader([record.decode()], self._dialect))
                return dict(zip(self._columns, map(_unescape_cell, cells), strict=True))
            row = msgspec.json.decode(record, type=dict[str, Any])
        except ValueError, csv.Error:
            return None
        return row if self._columns[0] in row else None

    def _encode_rows(self, rows: Iterable[Iterable[object]]) -> bytes:
        buffer = io.StringIO()
        csv.writer(buffer, str(self._dialect)).writerows(rows)
        return buffer.getvalue().encode()


def _get_cell(row: dict[str, Any], column: str) -> object:
    """A list or an object becomes JSON."""
    key, _, field_name = column.partition(".")
    value = row.get(key, {}).get(field_name) if field_name else row.get(key)
    return msgspec.json.encode(value).decode() if isinstance(value, list | dict) else value


def _escape_formula(cell: object) -> object:
    """A leading apostrophe stops a spreadsheet from evaluating the cell."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA_PREFIX.match(cell) else cell


def _unescape_cell(cell: str) -> str | None:
    return cell[1:] if cell.startswith("'") and _FORMULA_PREFIX.match(cell, 1) else cell or None
