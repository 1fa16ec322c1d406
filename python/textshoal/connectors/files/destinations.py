"""Checks that writing to a file will succeed, and will replace only textshoal's own output."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

import msgspec

from textshoal.connectors.files.output_format import COLUMNS
from textshoal.errors import InputError

_SAMPLE_BYTES = 1 << 18
"""Longer than any row of output."""
_OPTIONAL_KEYS = ("fields", "moved", "part")
_REPORT_START = re.compile(
    rb'\{"findings":\[(\],"format":|\{"level":"\w+","code":)'
    rb"|<!doctype html>\n(?s:.){0,1000}?<title>Report \xc2\xb7 textshoal</title>"
)


def format_flag(option: str) -> str:
    return "--" + option.replace("_", "-")


def check_file_destination(option: str, path: Path, *, is_atomic: bool, overwrite: bool) -> None:
    """Raise `InputError` unless `path` may be written.

    Args:
        option: The name of the option, for the message.
        path: A regular file, or a path that does not exist. A symlink stands for its target.
        is_atomic: Whether the file is replaced by a rename, which needs a writable directory.
        overwrite: Whether a file that is not textshoal output may be replaced.
    """
    prefix, directory = f"{format_flag(option)} {path}", path.resolve().parent
    if not directory.is_dir():
        shown = directory if path.is_symlink() else path.parent
        raise InputError(f"{prefix}: the directory {shown} does not exist")
    try:
        # Unlike `exists`, this reports a symlink loop or an overlong name.
        path.stat()
    except FileNotFoundError:
        exists = False
    except OSError as error:
        raise InputError(f"{prefix}: {error.strerror}") from None
    else:
        exists = True
    if (is_atomic or not exists) and not os.access(directory, os.W_OK | os.X_OK):
        raise InputError(f"{prefix}: the directory {directory} is not writable")
    if exists and not os.access(path, os.R_OK | os.W_OK):
        raise InputError(f"{prefix}: the file is not readable and writable")
    if exists and not overwrite and not is_textshoal_output(path):
        raise InputError(
            f"{prefix}: the file exists and is not textshoal output; "
            "name another file, or pass --overwrite to replace it"
        )


def is_textshoal_output(path: Path) -> bool:
    """Return whether `path` is empty or has the content of any output, of any release."""
    with path.open("rb") as file:
        head = file.read(_SAMPLE_BYTES)
        tail_offset = file.seek(max(0, file.seek(0, os.SEEK_END) - _SAMPLE_BYTES))
        tail = file.read()
    if _REPORT_START.match(head):
        return True
    *lines, partial_line = head.split(b"\n")
    if not lines:
        # A crash can leave a partial first row, or zeros in place of unsynced data.
        return not tail_offset and _is_partial_output(partial_line.rstrip(b"\0"))
    if not lines[0].startswith(b"{"):
        header = lines[0].removesuffix(b"\r").decode(errors="replace")
        return lines[0].endswith(b"\r") and _has_output_keys(re.split("[,\t]", header))
    last_lines = tail.split(b"\n")[1:-1][-1:]
    return all(map(_is_output_row, [lines[0], *last_lines]))


def _has_output_keys(keys: Sequence[str]) -> bool:
    keys = [key for key in keys if key.partition(".")[0] not in _OPTIONAL_KEYS]
    return any(
        tuple(keys[:2]) == columns[:2] and set(keys) <= set(columns) for columns in COLUMNS.values()
    )


def _decode_row(line: bytes) -> dict[str, object]:
    """Return an empty row if `line` is not a JSON object."""
    try:
        return msgspec.json.decode(line, type=dict[str, object])
    except msgspec.DecodeError, UnicodeDecodeError, RecursionError:
        return {}


def _is_output_row(line: bytes) -> bool:
    # JSON rows have numeric keys beyond the columns, such as `position` and `shard`.
    items = enumerate(_decode_row(line).items())
    keys = [
        key for index, (key, value) in items if index < 2 or isinstance(value, str | list | dict)
    ]
    # Output has no spaces between tokens, unlike most files of labels with the same keys.
    return _has_output_keys(keys) and b',"%s":' % keys[1].encode() in line


def _is_partial_output(data: bytes) -> bool:
    if _decode_row(data):
        return _is_output_row(data)
    for columns in COLUMNS.values():
        first_key, second_key = (key.encode() for key in columns[:2])
        starts = (b'{"%s":' % first_key, *(c.join(columns).encode() + b"\r" for c in ",\t"))
        if any(start.startswith(data) for start in starts):
            return True
        # The row may end within its first value, or anywhere after its second key.
        first_value = re.match(re.escape(starts[0]) + rb'("([^"\\]|\\.?)*"?|\d+)', data)
        rest, separator = data[first_value.end() :] if first_value else None, b',"%s":' % second_key
        if rest is not None and (separator.startswith(rest) or rest.startswith(separator)):
            return True
    return False
