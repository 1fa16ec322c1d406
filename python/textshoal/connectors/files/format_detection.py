"""Detects a file's format, delimiter and header from its name and its first bytes."""

import codecs
import os
import re
from collections.abc import Sequence

import msgspec

from textshoal._core import BlockParser, FieldMapping
from textshoal.connectors.files.options import Format, ReadOptions
from textshoal.errors import InputError
from textshoal.records.validation import find_roles, has_content_field

MAX_HEADER_ROW = 30
"""Titles and notes may precede the header."""
_BINARY_SAMPLE_BYTES = 1024
ROTATION_SUFFIX = r"(?:[._-]\d[\d_.T-]*)?(?:\.(?:gz|gzip|zst|zstd))?"

_FORMATS: dict[str, Format] = {
    **dict.fromkeys(("jsonl", "ndjson", "jl"), "jsonl"),
    **dict.fromkeys(("csv", "tsv", "tab", "psv"), "csv"),
    **dict.fromkeys(("parquet", "pq"), "parquet"),
    **dict.fromkeys(("xlsx", "xlsm", "xlsb", "xls", "ods"), "xlsx"),
    **dict.fromkeys(("html", "htm", "xhtml"), "document"),
    "json": "json",
    "log": "lines",
}
_EXTENSION = re.compile(rf"\.([a-z]+){ROTATION_SUFFIX}\Z", re.IGNORECASE)
_OBJECT_LIST = re.compile(rb":\s*(\[)\s*\{")
# An X archive assigns its array to a variable: `window.YTD.tweets.part0 = [`.
_SCRIPT_ASSIGNMENT = re.compile(rb"window\.[\w.]+ *= *(?=\[)")
_BINARY_MAGIC = re.compile(rb"%PDF-|PK\x03\x04|BZh\d1AY|\xfd7zXZ|PAR1\x15|.{257}ustar", re.DOTALL)
_MAX_CANDIDATE_LISTS = 10
_MAX_COLUMN_NAME_LENGTH = 200
# These describe a feed or an API response as often as they are the text of a record.
_RESPONSE_FIELDS = ("title", "description", "message")


class Layout(msgspec.Struct, frozen=True):
    syntax: str
    start_offset: int = 0
    """Of the first record, or of the header."""
    delimiter: int = ord(",")
    header: Sequence[str] = ()

    def create_parser(self, mapping: FieldMapping, shard: tuple[int, int] = (0, 1)) -> BlockParser:
        return BlockParser(self.syntax, mapping, self.delimiter, self.header, shard)


def get_format_from_name(path: str) -> Format | None:
    match = _EXTENSION.search(os.path.basename(path))  # noqa: PTH119 (constructing a Path is slow)
    return _FORMATS.get(match[1].lower()) if match else None


def is_binary(head: bytes) -> bool:
    sample = head[:_BINARY_SAMPLE_BYTES]
    return sample.count(0) > len(sample) // 100 + 1 or bool(_BINARY_MAGIC.match(sample))


def detect_layout(name: str, head: bytes, is_eof: bool, options: ReadOptions) -> Layout:
    """Return the layout of the text file that starts with `head`, and ends there if `is_eof`."""
    if is_binary(head):
        raise InputError(
            f"{name} is not text: extract an archive other than gzip or zstd, "
            "or set --format or --encoding"
        )
    file_format, mapping = options.format or get_format_from_name(name), options.create_mapping()
    if file_format in (None, "json") and (assignment := _SCRIPT_ASSIGNMENT.match(head)):
        return Layout("json", assignment.end())
    text = head.removeprefix(codecs.BOM_UTF8).lstrip()
    has_object_line = any(line.startswith(b'{"') for line in text.splitlines()[:5])
    is_json = has_object_line or re.match(rb'(\[\s*)?\{\s*"', text)
    if file_format in ("json", "jsonl") or (not file_format and is_json):
        return _detect_json_layout(file_format, head, text, mapping)
    if file_format == "lines":
        return Layout("lines")
    layout = _detect_csv_layout(name, head, is_eof, options)
    has_header = (
        has_content_field(layout.header, mapping) and _count_roles(layout.header, mapping) > 1
    )
    is_requested = file_format == "csv" or options.delimiter or options.list_overrides()
    return layout if has_header or is_requested else Layout("lines")


def _detect_json_layout(
    file_format: Format | None, head: bytes, text: bytes, mapping: FieldMapping
) -> Layout:
    if re.match(rb"\[\s*\{", text) or (file_format == "json" and text.startswith(b"[")):
        return Layout("json")
    has_several_values = re.search(rb"\}\s*[\r\n]\{", text)
    if file_format != "jsonl" and not has_several_values:
        for match in list(_OBJECT_LIST.finditer(head))[:_MAX_CANDIDATE_LISTS]:
            layout = Layout("nested-json", match.start(1))
            if _is_record_list(head, layout, mapping):
                return layout
    is_multiline = re.match(rb'\{([^\r\n]*,)? *[\r\n]\s*"', text)
    return Layout("json" if is_multiline else "jsonl")


def _is_record_list(head: bytes, layout: Layout, mapping: FieldMapping) -> bool:
    """Return whether the list at `layout` is like that of `{"status": "ok", "articles": [...]}`."""
    parser, start = Layout("json").create_parser(mapping), layout.start_offset
    # Closing the enclosing objects makes the members before the list parseable.
    outer_names = [
        name
        for depth in (1, 2, 3)
        for names, _ in parser.preview_records(head[:start] + b"0" + b"}" * depth, True, 1)
        for name in names
    ]
    record_names = [name for name in outer_names if name not in _RESPONSE_FIELDS]
    if not outer_names or has_content_field(record_names, mapping):
        return False
    items = layout.create_parser(mapping).preview_records(head[start:], False, 1)
    if not items or has_content_field(items[0][0], mapping):
        return True
    # A single record may have a list, such as its authors, before its text.
    records = parser.preview_records(head, False, 1)
    later_names = [name for names, _ in records for name in names if name not in _RESPONSE_FIELDS]
    return not has_content_field(outer_names + later_names, mapping)


def _detect_csv_layout(name: str, head: bytes, is_eof: bool, options: ReadOptions) -> Layout:
    mapping, candidates = options.create_mapping(), []
    for delimiter in options.get_delimiters("\t,;|" if ".tsv" in name.lower() else ",\t;|"):
        rows = BlockParser("csv", mapping, delimiter).preview_records(head, is_eof, MAX_HEADER_ROW)
        candidates += [Layout("csv", offset, delimiter, cells) for cells, offset in rows]
    candidates.sort(key=lambda layout: layout.start_offset)
    header_index = find_header_index([layout.header for layout in candidates], mapping)
    return candidates[header_index] if candidates else Layout("csv")


def find_header_index(rows: Sequence[Sequence[str]], mapping: FieldMapping) -> int:
    """Return the first row that names the most roles, or else the first with the most cells."""

    def score_row(index: int) -> tuple[int, int]:
        role_count = _count_roles(rows[index], mapping)
        return role_count, 0 if role_count else sum(map(bool, rows[index]))

    return max(range(len(rows)), key=score_row, default=0)


def _count_roles(cells: Sequence[str], mapping: FieldMapping) -> int:
    return len(find_roles((cell for cell in cells if len(cell) < _MAX_COLUMN_NAME_LENGTH), mapping))
