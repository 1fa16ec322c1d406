"""Atomic and durable file writes."""

import os
import secrets
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from textshoal.errors import InputError

_MAX_TEMPORARY_STEM_LENGTH = 50


def write_atomically(path: Path, *parts: bytes, is_private: bool = False) -> None:
    """Write `parts` to `path`, so that a crash leaves either the old file or the new one.

    A symlink is followed, and an existing file keeps its permissions. With `is_private`, a new
    file has those of `create_private_file`.
    """
    if path.exists() and not path.is_file():
        # A rename would replace a device or a pipe.
        with path.open("wb") as stream:
            stream.writelines(parts)
        return
    path = path.resolve()
    stem = path.name[:_MAX_TEMPORARY_STEM_LENGTH]
    temporary_path = path.with_name(f".{stem}.{secrets.token_hex(4)}.tmp")
    is_replacement = path.exists()
    mode = 0o600 if is_replacement else _get_private_mode(path.parent) if is_private else 0o666
    try:
        with open(temporary_path, "xb", opener=partial(os.open, mode=mode)) as file:
            if is_replacement:
                _copy_permissions(path, temporary_path)
            file.writelines(parts)
            file.flush()
            os.fsync(file.fileno())
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)
    sync_directory(path.parent)


def _copy_permissions(source: Path, target: Path) -> None:
    status = source.stat()
    if os.name == "posix":
        for owner, group in ((-1, status.st_gid), (status.st_uid, -1)):
            with suppress(OSError):
                os.chown(target, owner, group)
    # Some file systems have no modes; the target then keeps the owner-only mode that it has.
    with suppress(OSError):
        if target.stat().st_gid == status.st_gid:
            shutil.copystat(source, target)
            os.utime(target)
        else:
            target.chmod(stat.S_IMODE(status.st_mode) & ~stat.S_IRWXG)


def _get_private_mode(directory: Path) -> int:
    """Allow group access only if `directory` excludes other users, which makes it deliberate."""
    return 0o600 if directory.stat().st_mode & stat.S_IRWXO else 0o660


def create_private_file(path: Path) -> None:
    """Create `path` if it is missing, and remove other users' access, for a file with text."""
    private_mode = _get_private_mode(path.parent)
    if not path.exists():
        path.touch(private_mode)
    elif (mode := stat.S_IMODE(path.stat().st_mode)) & ~private_mode:
        with suppress(OSError):
            path.chmod(mode & private_mode)


def sync_directory(directory: Path) -> None:
    """Make renames and new files in `directory` durable. Windows needs no such step."""
    if os.name == "posix":
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def attach_filename(path: Path) -> Iterator[None]:
    """Add `path` to an `OSError` that has no filename, such as that of a full disk."""
    try:
        yield
    except OSError as error:
        error.filename = error.filename or str(path)
        raise


def check_report_path(path: Path) -> None:
    """Raise `InputError` unless a report can be saved to `path`."""
    if path.suffix.lower() not in (".html", ".htm", ".json"):
        raise InputError(f"{path}: the name of a report ends in .html or .json")
    if path.is_dir():
        raise InputError(f"{path} is a directory: a report needs a file name")
    directory = path.resolve().parent if path.is_symlink() else path.parent
    if not directory.is_dir() or not os.access(directory, os.W_OK):
        raise InputError(f"{path}: the directory {directory} is missing or not writable")
