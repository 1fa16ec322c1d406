"""The names of the files in a state directory."""

from collections.abc import Iterable
from pathlib import Path
from typing import Literal

LOCK_FILE = "lock"
COMMITTED_FILE = "committed"
"""Holds the sequence number of the last entry that every sink has received."""
ARCHIVE_FILE = "archive.sqlite"
LEDGER_FILE = "ledger.jsonl"
"""Format 1 only: assignments and events. The archive imports it, and then it is deleted."""
OUTPUTS_FILE = "outputs.json"
"""Holds the destinations of the last run."""
PURGE_FILE = "purge.json"
"""Holds the ids of a purge until it is complete."""
MANIFEST_FILE = "shards.msgpack"

type FileKind = Literal["log", "snapshot"]


def get_numbered_path(directory: Path, kind: FileKind, sequence: int) -> Path:
    """`snapshot-N` holds the state after entry N, and `log-N` the entries after it."""
    return directory / f"{kind}-{sequence:016}"


def list_numbered_files(directory: Path, kind: FileKind) -> dict[int, Path]:
    """Return the files of `kind` by sequence number, in ascending order."""
    paths = sorted(directory.glob(f"{kind}-" + "[0-9]" * 16))
    return {int(path.name[-16:]): path for path in paths}


def delete_numbered_files(directory: Path, before: float) -> None:
    """Delete the snapshots and log files whose sequence number is less than `before`."""
    for kind in ("snapshot", "log"):
        for sequence, path in list_numbered_files(directory, kind).items():
            if sequence < before:
                path.unlink()


def contains_run(directory: Path) -> bool:
    """Return whether `directory` holds the state of an unsharded run or of one shard."""
    return bool(list_numbered_files(directory, "snapshot") or list_numbered_files(directory, "log"))


def find_archives(directories: Iterable[Path]) -> list[Path]:
    """Return the archives of those of `directories` that have one. An empty file is not one yet."""
    paths = (directory / ARCHIVE_FILE for directory in directories)
    return [path for path in paths if path.exists() and path.stat().st_size]


def is_state_directory(directory: Path) -> bool:
    return contains_run(directory) or (directory / MANIFEST_FILE).exists()
