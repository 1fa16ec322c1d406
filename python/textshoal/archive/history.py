"""The ways in which a model relates to an archive: who writes it, and how much it covers."""

import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

import msgspec

from textshoal._core import BatchResult, ChangeSet
from textshoal._model import ModelReader
from textshoal.archive.importing import import_archives
from textshoal.archive.store import Archive, copy_window, get_stream_progress
from textshoal.commands import Ingest
from textshoal.errors import StateError


class History(ABC):
    covers_window_only = False

    @abstractmethod
    def get_archive(self, model: ModelReader, *, needs_search: bool = False) -> Archive:
        """Return an archive that can answer queries about `model`."""

    def prepare_write(self, model: ModelReader) -> History:
        """Return the history that `model` has from its next change on."""
        return self

    def collect_result(self, ingest: Ingest | None) -> AbstractContextManager[BatchResult] | None:
        """Provide the result of one change of the model, or None if no archive follows it."""
        return None

    def get_consumer_name(self) -> str | None:
        """Return the name under which the model itself must ask for cluster rows, if it must."""
        return None

    def sync(self) -> None:  # noqa: B027
        """Make the model's own archive durable."""

    def close(self) -> None:  # noqa: B027
        """Close the files."""


class RunHistory(History):
    """A runner writes the archive, from the `changes` of each result."""

    def __init__(self, archive: Archive) -> None:
        self._archive = archive

    def get_archive(self, model: ModelReader, *, needs_search: bool = False) -> Archive:
        if needs_search:
            self._archive.build_search_index()
        return self._archive

    def collect_result(self, ingest: Ingest | None) -> AbstractContextManager[BatchResult]:
        return nullcontext(BatchResult.with_history(ingest.archived_documents if ingest else None))


class OwnHistory(RunHistory):
    """The model writes the archive, before each call returns."""

    def __init__(self, archive: Archive) -> None:
        super().__init__(archive)
        self._sequence: int | None = None
        self._unwritten: ChangeSet | None = None

    def prepare_write(self, model: ModelReader) -> History:
        """Loading a model only to read it must not roll its archive back, so that is done here."""
        if self._sequence is None:
            synchronize_archive(self._archive, model)
            self._sequence = self._archive.get_progress().sequence
        self._write_changes()
        if self._archive.get_progress().sequence != self._sequence:
            raise StateError(f"another model has written to {self._archive.path}: load it again")
        return self

    @contextmanager
    def collect_result(self, ingest: Ingest | None) -> Iterator[BatchResult]:
        archived = self._archive.find_documents(ingest.batch)[0] if ingest else None
        result = BatchResult.with_history(archived)
        try:
            yield result
        finally:
            # An interrupted call has changed the model too. A command that was refused has not.
            changes = result.take_changes()
            if changes and get_stream_progress(changes).position:
                self._sequence, self._unwritten = (self._sequence or 0) + 1, changes
                self._write_changes()

    def _write_changes(self) -> None:
        """After an interruption or a full disk, the next call repeats the write."""
        if self._unwritten and self._archive.get_progress().sequence + 1 == self._sequence:
            self._archive.write_changes(self._unwritten, sequence=self._sequence)
        self._unwritten = None

    def get_consumer_name(self) -> str:
        return self._archive.get_consumer_name()

    def sync(self) -> None:
        self._write_changes()
        self._archive.sync()

    def close(self) -> None:
        self._archive.close()


class StoredHistory(History):
    """The archives of a state directory, which only its run may write.

    One archive that is up to date is read in place. Otherwise, and before the model changes, the
    archives are copied to a temporary one.
    """

    def __init__(self, paths: Sequence[Path], *, is_sharded: bool) -> None:
        self._paths = [path.absolute() for path in paths]
        self._is_sharded = is_sharded
        self._lock = threading.RLock()
        self._archive: Archive | None = None

    def get_archive(self, model: ModelReader, *, needs_search: bool = False) -> Archive:
        with self._lock:
            if self._archive is None:
                self._archive = self._open_in_place(model) or self._create_copy(model)
            if needs_search:
                self._archive.build_search_index()
            return self._archive

    def prepare_write(self, model: ModelReader) -> History:
        with self._lock:
            if self._archive is None or self._archive.path:
                self._archive = self._create_copy(model)
            return OwnHistory(self._archive).prepare_write(model)

    def _open_in_place(self, model: ModelReader) -> Archive | None:
        if self._is_sharded:
            return None
        archive = Archive(self._paths[0], is_writable=False)
        is_usable = archive.get_progress().has_search_index and not is_behind(archive, model)
        return archive if is_usable else None

    def _create_copy(self, model: ModelReader) -> Archive:
        copy = Archive(None)
        if self._is_sharded:
            with copy.update() as transaction:
                import_archives(transaction, self._paths)
                copy_window(transaction, model, is_same_stream=False)
        else:
            copy.copy_from(Archive(self._paths[0], is_writable=False))
            synchronize_archive(copy, model)
        return copy

    def close(self) -> None:
        if self._archive:
            self._archive.close()


class WindowHistory(History):
    """A model without an archive. Filtered queries run on a temporary copy of its window."""

    covers_window_only = True

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._copy: Archive | None = None
        self._process_id = os.getpid()

    def get_archive(self, model: ModelReader, *, needs_search: bool = False) -> Archive:
        with self._lock:
            # A forked process must not use its parent's connection.
            if not (self._copy and self._process_id == os.getpid() and self._update_copy(model)):
                copy = Archive(None)
                with copy.update() as transaction:
                    copy_window(transaction, model, is_same_stream=False)
                self._copy, self._process_id = copy, os.getpid()
            if needs_search:
                self._copy.build_search_index()
            return self._copy

    def _update_copy(self, model: ModelReader) -> bool:
        """Return False if the copy is too far behind."""
        assert self._copy
        progress = self._copy.get_progress()
        version = progress.position, progress.event_count
        if version == model.get_version():
            return True
        changes, retained_positions = model.export_changes(*version)
        if changes is None:
            return False
        self._copy.write_changes(changes)
        with self._copy.update() as transaction:
            transaction.evict_documents(
                "position < ? AND position NOT IN (SELECT value FROM json_each(?))",
                (
                    get_stream_progress(changes).window_start,
                    msgspec.json.encode(retained_positions).decode(),
                ),
            )
        return True

    def close(self) -> None:
        self._copy = None


def is_behind(archive: Archive, model: ModelReader) -> bool:
    progress, (position, event_count) = archive.get_progress(), model.get_version()
    return progress.position < position or progress.event_count < event_count


def synchronize_archive(archive: Archive, model: ModelReader) -> None:
    """Bring `archive` to the state of `model`, whose stream it has followed at some time."""
    progress = archive.get_progress()
    if (progress.position, progress.event_count) != model.get_version():
        with archive.update() as transaction:
            copy_window(transaction, model, is_same_stream=True)
            transaction.update_progress(sequence=progress.sequence + 1)
