"""Exclusive write access to a state directory."""

import os
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from textshoal._model import Model
from textshoal._support.filesystem import sync_directory
from textshoal.errors import StateError
from textshoal.persistence.entries import Checkpoint, LogEntry, apply_entry
from textshoal.persistence.files import (
    COMMITTED_FILE,
    LOCK_FILE,
    contains_run,
    delete_numbered_files,
    get_numbered_path,
    is_state_directory,
)
from textshoal.persistence.log import LogWriter
from textshoal.persistence.manifest import read_manifest
from textshoal.persistence.recovery import NEW_RUN_ADVICE, Recovery, create_recovery, read_recovery
from textshoal.persistence.snapshots import write_snapshot
from textshoal.settings import CONFIGURABLE_SETTINGS, Settings


class DirectoryLockedError(StateError):
    """Another process is writing to the state directory."""


class StateDirectory:
    log: LogWriter
    """Available after `open_log`."""

    def __init__(self, path: Path, resources: ExitStack) -> None:
        """Lock `path` until `resources` closes."""
        self.path = path
        self._resources = resources
        lock_directory(path, resources)

    def recover[M: Model](self, model_type: type[M], overrides: Mapping[str, Any]) -> Recovery[M]:
        """Read the stored run, whose settings must agree with `overrides`, or start a new one."""
        if manifest := read_manifest(self.path):
            raise StateError(
                f"{self.path} holds a sharded run: give --workers {manifest.shard_count}"
            )
        if not contains_run(self.path):
            return create_recovery(model_type(**overrides))
        threads = Settings.parse({"threads": overrides.get("threads")}).threads
        recovery = read_recovery(self.path, model_type, threads)
        check_settings(self.path, recovery.model.settings, overrides)
        return recovery

    def open_log(self, recovery: Recovery[Any]) -> None:
        """Prepare for writing. A start that fails before this call leaves no run behind."""
        for temporary_path in self.path.glob(".snapshot-*.tmp"):
            temporary_path.unlink()
        if not contains_run(self.path):
            write_snapshot(self.path, recovery.checkpoint, recovery.model.to_bytes())
            sync_directory(self.path.resolve().parent)
        next_path = get_numbered_path(self.path, "log", recovery.last_sequence)
        self.log = LogWriter(*(recovery.log_end or (next_path, 0)))
        self._resources.callback(self.log.close)
        # An interrupted snapshot may have rotated the log, and appending would skip that file.
        if next_path.exists():
            self.log.rotate(recovery.last_sequence)
        self.log.sync()
        descriptor = os.open(self.path / COMMITTED_FILE, os.O_WRONLY | os.O_CREAT, 0o666)
        self._committed_file = self._resources.enter_context(os.fdopen(descriptor, "wb", 0))

    def record_commit(self, sequence: int) -> None:
        """Record that every sink has received the entries up to `sequence`."""
        self._committed_file.seek(0)
        self._committed_file.write(b"%016d" % sequence)


def write_run(
    directory: Path, checkpoint: Checkpoint, model: Model, entries: Iterable[LogEntry]
) -> None:
    """Replace the run in `directory` with a snapshot of `model`, followed by `entries`.

    The entries are applied to `model`, and their output is delivered when the run is next opened.
    The snapshot is written last, and is the commit point.
    """
    model_bytes, position = model.to_bytes(), checkpoint.position
    with closing(LogWriter(get_numbered_path(directory, "log", position.sequence), 0)) as log:
        for entry in entries:
            output = apply_entry(model, entry, position)
            log.append(entry, output)
            position = output.position
        log.sync()
    entry_count = position.sequence - checkpoint.position.sequence
    write_snapshot(directory, replace(checkpoint, initial_entry_count=entry_count), model_bytes)
    delete_numbered_files(directory, before=checkpoint.position.sequence)


def lock_directory(path: Path, resources: ExitStack) -> None:
    """Create `path` if it is missing, and lock it until `resources` closes."""
    import filelock

    # The log holds raw text, so a new directory is private to its owner.
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not is_state_directory(path):
        for file in (path / LOCK_FILE, path / COMMITTED_FILE):
            if file.is_file() and file.read_bytes().strip(b"0123456789\0\n"):
                raise StateError(f"{file} would be overwritten: name another state directory")
    try:
        resources.enter_context(filelock.FileLock(path / LOCK_FILE, timeout=0, thread_local=False))
    except filelock.Timeout:
        raise DirectoryLockedError(
            f"{path} is locked: another textshoal is running on it"
        ) from None


def check_settings(path: Path, stored: Settings, overrides: Mapping[str, Any]) -> None:
    """Raise `StateError` if `overrides` changes any of the `stored` settings that are fixed."""
    stored_values = msgspec.structs.asdict(stored)
    requested = msgspec.structs.asdict(Settings.parse(stored_values | dict(overrides)))
    conflicts = [
        f"{name} is {value!r} there, not {requested[name]!r}"
        for name, value in stored_values.items()
        if name not in ("threads", *CONFIGURABLE_SETTINGS) and value != requested[name]
    ]
    if conflicts:
        raise StateError(
            f"the settings conflict with {path}: {'; '.join(conflicts)}; {NEW_RUN_ADVICE}"
        )
