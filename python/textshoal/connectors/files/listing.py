"""Expands input paths to files."""

import errno
import os
import re
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from textshoal.connectors.files.cursor import Signature, get_signature
from textshoal.connectors.files.datasets import DELTA_LOG_DIRECTORY, list_delta_files
from textshoal.connectors.files.format_detection import get_format_from_name
from textshoal.connectors.files.options import Format, ReadOptions
from textshoal.errors import InputError

_IGNORED_NAME = re.compile(
    r"""
    \. | ~\$                                # hidden files, and the lock files of office programs
    | .*(~|\.(tmp|part|crdownload))\Z       # backups and partial downloads
    | _(SUCCESS|(common_)?metadata|temporary|spark_metadata|delta_log|(committed|started)_\d+)\Z
    """,
    re.VERBOSE,
)
_RECORD_FILE_NAME = re.compile(r"part-\d+\Z|.*\.(gz|zst)\Z(?<!\.txt\.gz)(?<!\.txt\.zst)")
_MAX_LISTED_NAMES = 20


class InputFile(NamedTuple):
    name: str
    """The path as the user would write it."""
    path: str
    """Absolute, so that a run in another working directory recognizes the file."""
    root: str
    """The absolute input path through which the file was found."""
    format: Format | None
    signature: Signature | None
    """None for a pipe."""


def require_path(name: str) -> None:
    if name == "-" or Path(name).exists():
        return
    directory = next(parent for parent in Path(name).absolute().parents if parent.is_dir())
    names = sorted(entry.name for entry in directory.iterdir() if not entry.name.startswith("."))
    listing = ", ".join(names[:_MAX_LISTED_NAMES] + ["..."] * (len(names) > _MAX_LISTED_NAMES))
    raise InputError(f"{name} does not exist; {directory} contains: {listing or 'nothing'}")


def get_absolute_path(name: str) -> str:
    return name if name == "-" else os.path.abspath(name)  # noqa: PTH100 (keeps symlinks)


def list_files(name: str, options: ReadOptions) -> Iterator[InputFile]:
    """Yield the file `name`, or the files below the directory `name` in natural order."""
    root = get_absolute_path(name)
    if name == "-":
        yield InputFile(name, root, root, options.format, None)
    elif Path(name).is_dir():
        yield from _walk_directory(os.path.normpath(name), root, root, options, set())
    elif file := stat_file(name, root, options):
        yield file


def stat_file(name: str, root: str, options: ReadOptions) -> InputFile | None:
    """Return None if the file does not exist."""
    try:
        status = Path(name).stat()
    except FileNotFoundError:
        return None
    signature = get_signature(status) if stat.S_ISREG(status.st_mode) else None
    file_format = options.format or get_format_from_name(root)
    return InputFile(name, get_absolute_path(name), root, file_format, signature)


def _walk_directory(
    name: str, path: str, root: str, options: ReadOptions, ancestors: set[str]
) -> Iterator[InputFile]:
    real_path = os.path.realpath(path)
    if real_path in ancestors:
        return
    with os.scandir(path) as iterator:
        entries = sorted(iterator, key=lambda entry: _get_natural_sort_key(entry.name))
    is_delta_table = any(entry.name == DELTA_LOG_DIRECTORY for entry in entries)
    current_paths = list_delta_files(path) if is_delta_table else None
    prefix = "" if name == "." else name.rstrip("/") + "/"
    for entry in entries:
        try:
            if not _IGNORED_NAME.match(entry.name):
                files = _expand_entry(entry, prefix, root, options, ancestors | {real_path})
                yield from (f for f in files if current_paths is None or f.path in current_paths)
        except OSError as error:
            if error.errno not in (errno.ENOENT, errno.ELOOP):
                raise


def _expand_entry(
    entry: os.DirEntry[str], prefix: str, root: str, options: ReadOptions, ancestors: set[str]
) -> Iterator[InputFile]:
    if entry.is_dir():
        yield from _walk_directory(prefix + entry.name, entry.path, root, options, ancestors)
    elif entry.is_file():
        file_format = options.format or get_format_from_name(entry.name)
        if not file_format and not _RECORD_FILE_NAME.match(entry.name):
            file_format = "document"
        signature = get_signature(entry.stat())
        yield InputFile(prefix + entry.name, entry.path, root, file_format, signature)


def _get_natural_sort_key(name: str) -> tuple[str, str]:
    """Sort `part-2` before `part-10`."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name), name
