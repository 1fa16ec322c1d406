"""Reads one sheet of an Excel or OpenDocument workbook in slices of rows."""

import itertools
import re
import zipfile
import zlib
from collections.abc import Iterator
from functools import partial
from typing import Any, BinaryIO, NamedTuple

from textshoal._core import Batch, FieldMapping
from textshoal._support import logs
from textshoal.connectors.files.format_detection import MAX_HEADER_ROW, find_header_index
from textshoal.connectors.files.reader import SLICE_ROW_COUNT, ReadContext, TableSlice
from textshoal.errors import InputError, require_extra
from textshoal.records.validation import has_content_field

MAX_WORKBOOK_BYTES = 2 << 30
"""Decompressed. A sheet is loaded into memory in full."""
MAX_CELL_COUNT = 100_000_000

_DIMENSION = re.compile(rb'<dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"')


class _Sheet(NamedTuple):
    name: str
    rows: list[list[Any]]
    header_index: int

    @property
    def header(self) -> list[str]:
        return _format_header(self.rows[self.header_index])


def read_slices(context: ReadContext, file: BinaryIO) -> Iterator[TableSlice]:
    """Yield this shard's slices of the selected sheet."""
    with require_extra("tables"):
        import python_calamine as calamine
    try:
        _validate_size(context.name, file)
        workbook = calamine.CalamineWorkbook.from_filelike(file)
        visible_names = [
            sheet.name
            for sheet in workbook.sheets_metadata
            if sheet.visible == calamine.SheetVisibleEnum.Visible
        ]
        sheet = _select_sheet(context, workbook, visible_names)
    except (calamine.CalamineError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{context.name} cannot be read as a workbook: {error}") from None
    context.require_fields(sheet.header)
    shard_index, shard_count = context.shard
    origin = f"{context.name} sheet {sheet.name} row"
    first_rows = range(sheet.header_index + 1, len(sheet.rows), SLICE_ROW_COUNT)
    for first_row in first_rows[shard_index::shard_count]:
        convert = partial(_convert_rows, sheet, first_row, origin)
        yield TableSlice(first_row + SLICE_ROW_COUNT, convert)


def _convert_rows(sheet: _Sheet, first_row: int, origin: str, mapping: FieldMapping) -> Batch:
    """Convert each run of data rows separately, so that every row keeps its number."""
    batches, header_row = [], sheet.rows[sheet.header_index]
    rows = sheet.rows[first_row : first_row + SLICE_ROW_COUNT]
    for is_data, run in itertools.groupby(rows, lambda row: row != header_row and _has_value(row)):
        cells = [list(map(_format_cell, row)) for row in run]
        if is_data:
            columns = list(zip(sheet.header, map(list, zip(*cells, strict=True)), strict=True))
            batches.append(Batch.from_columns(columns, len(cells), mapping, origin, first_row + 1))
        first_row += len(cells)
    return Batch.concat(batches)


def _select_sheet(context: ReadContext, workbook: Any, visible_names: list[str]) -> _Sheet:
    """Return the configured sheet, or else the longest visible sheet with a text column."""
    configured_name, mapping, sheets = context.options.sheet, context.create_mapping(), []
    if configured_name and configured_name not in workbook.sheet_names:
        raise InputError(
            f"{context.name} has no sheet {configured_name}; "
            f"its sheets are: {', '.join(workbook.sheet_names)}"
        )
    for name in [configured_name] if configured_name else visible_names:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
        if rows := sheet.to_python(skip_empty_area=False):
            first_rows = [_format_header(row) for row in rows[:MAX_HEADER_ROW]]
            sheets.append(_Sheet(name, rows, find_header_index(first_rows, mapping)))
    if not sheets:
        raise InputError(f"{context.name} has no rows")
    text_sheets = [sheet for sheet in sheets if has_content_field(sheet.header, mapping)]
    selected = max(text_sheets or sheets, key=lambda sheet: len(sheet.rows))
    if len(text_sheets) > 1:
        message = "only one sheet is read; --sheet selects another"
        logs.warning(message, file=context.name, sheet=selected.name)
    return selected


def _has_value(row: list[Any]) -> bool:
    return any(cell != "" for cell in row)


def _format_header(row: list[Any]) -> list[str]:
    return [str(cell).strip() for cell in row]


def _format_cell(cell: Any) -> str:
    """Format as a CSV export does, since a numeric cell may be a document's text."""
    # A spreadsheet keeps 15 digits; the exponent marks a longer id as rounded.
    if isinstance(cell, float):
        return f"{cell:.14e}" if 1e15 <= abs(cell) < 1e16 else str(cell).removesuffix(".0")
    return str(cell)


def _validate_size(name: str, file: BinaryIO) -> None:
    if zipfile.is_zipfile(file):
        archive = zipfile.ZipFile(file)
        if sum(member.file_size for member in archive.infolist()) > MAX_WORKBOOK_BYTES:
            raise InputError(
                f"{name} decompresses to over {MAX_WORKBOOK_BYTES >> 30} GiB: save it as CSV"
            )
        for member_name in archive.namelist():
            with archive.open(member_name) as member:
                dimension = _DIMENSION.search(member.read(4096))
            if dimension and _parse_column(dimension[1]) * int(dimension[2]) > MAX_CELL_COUNT:
                last_cell = (dimension[1] + dimension[2]).decode()
                raise InputError(
                    f"{name} has a sheet of over {MAX_CELL_COUNT:,} cells, up to {last_cell}: "
                    "delete the unused cells, or save it as CSV"
                )
    file.seek(0)


def _parse_column(letters: bytes) -> int:
    """Convert A to 1 and AA to 27."""
    digits = (letter - ord("A") + 1 for letter in reversed(letters))
    return sum(digit * 26**power for power, digit in enumerate(digits))
