"""The public model."""

import os
import secrets
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from textshoal._core import Batch
from textshoal._support.filesystem import write_atomically
from textshoal._support.validation import (
    check_iterable,
    check_number,
    check_path,
    check_text,
    check_threads,
)
from textshoal.archive import Archive, ArchivedModel
from textshoal.archive.history import OwnHistory, StoredHistory, is_behind, synchronize_archive
from textshoal.commands import Ingest, Refine
from textshoal.errors import InputError, StateError
from textshoal.records import as_batch
from textshoal.results import Assignments
from textshoal.settings import CONFIGURABLE_SETTINGS

if TYPE_CHECKING:
    from textshoal.report import Report


type ArchiveLocation = bool | str | os.PathLike[str] | None


class Clusterer(ArchivedModel):
    """Clusters documents as they arrive. One model may be used from several threads.

    Args:
        k: The number of topics, or "auto". If it is None, documents form stories.
        archive: An SQLite file to create, or True for a temporary one. It keeps the documents and
            clusters that have left the window, for look-ups, listings, updates and removals.
        archive_days: Delete archived documents after this many days of event time.
        settings: The other fields of `Settings`, and field options such as `text_field`, `dates`
            and `timezone`, which are saved with the model.
    """

    def __init__(
        self,
        k: int | Literal["auto"] | None = None,
        *,
        archive: ArchiveLocation = None,
        archive_days: float | None = None,
        **settings: Any,
    ) -> None:
        super().__init__(k=k, **settings)
        self._open_archive(archive, archive_days)

    def _open_archive(self, location: ArchiveLocation, retention_days: float | None) -> None:
        if retention_days is not None:
            retention_days = check_number("archive_days", retention_days, 1e-6, 10**6)
        if location is None or location is False:
            if retention_days:
                raise InputError("archive_days needs archive")
            return
        path = None if location is True else check_path("archive", location)
        archive = Archive(path, retention_days=retention_days)
        if path:
            self._claim_archive(archive)
            archive.build_search_index()
        if is_behind(archive, self):
            synchronize_archive(archive, self)
        self.set_history(OwnHistory(archive))

    def _claim_archive(self, archive: Archive) -> None:
        progress = archive.get_progress()
        if progress.next_number and progress.owner != self._archive_id:
            archive.close()
            raise StateError(
                f"{archive.path} is the archive of another model: open it with "
                "Clusterer.load(SAVED_MODEL, archive=...), or name another file"
            )
        self._archive_id = self._archive_id or secrets.token_hex(8)
        if progress.owner != self._archive_id:
            with archive.update() as transaction:
                transaction.update_progress(owner=self._archive_id)

    def close(self) -> None:
        """Close the archive, if there is one. Otherwise garbage collection does that."""
        self._history.close()

    def __repr__(self) -> str:
        stats = self.stats()
        return f"<Clusterer: {stats.documents} documents, {stats.clusters} live clusters>"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).from_bytes, (self.to_bytes(), self.settings.threads)

    def add(self, documents: Any, **field_options: Any) -> Assignments:
        """Cluster documents. A document with an existing id replaces the earlier one.

        Args:
            documents: A string, a mapping, an iterable of them, a table or a matrix of vectors.
            field_options: Field options such as `text_field`, for this call only.

        Returns:
            One assignment or reject for each record, and the resulting events.
        """
        batch = as_batch(documents, self._resolve_field_options(field_options))
        return self.execute(Ingest(self.embed_batch(batch)))

    def remove(self, ids: Iterable[str | int] | str | int) -> Assignments:
        """Remove documents. Cluster ids do not change.

        Args:
            ids: One document id, or several. An unknown id changes nothing, and its row has
                `removed` False.
        """
        is_single_id = isinstance(ids, str) or not isinstance(ids, Iterable)
        values = [ids] if is_single_id else check_iterable("ids", ids)
        document_ids = [check_text("ids", str(value)) for value in values]
        return self.execute(Ingest(Batch.from_removals(document_ids)))

    def configure(self, **settings: Any) -> None:
        """Change how later story decisions are made. `refine()` applies it to the whole window.

        Args:
            settings: `strictness`, `scorer` or both. `scorer=None` selects the built-in scorer.
        """
        if fixed_names := settings.keys() - set(CONFIGURABLE_SETTINGS):
            raise InputError(f"configure takes strictness and scorer, not {min(fixed_names)}")
        self.execute(self.create_configure_command(settings))

    def refine(self) -> Assignments:
        """Run a full refinement of the window. The result's `events` are the changes."""
        return self.execute(Refine())

    def report(self) -> Report:
        """Compute measures and findings, which can be saved as HTML or JSON."""
        from textshoal.report import build_report

        return build_report(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Save the model atomically. Its archive is a separate file.

        Args:
            path: The file to write.
        """
        path = check_path("path", path)
        with self._write_lock:
            self._history.sync()
            data = self.to_bytes()
        write_atomically(path, data)

    @classmethod
    def load(
        cls,
        path: str | os.PathLike[str],
        threads: int | None = None,
        *,
        archive: ArchiveLocation = None,
        archive_days: float | None = None,
    ) -> Self:
        """Load a model.

        Args:
            path: A saved model, or a state directory, whose last committed state is loaded.
            threads: The number of worker threads, or None for all cores.
            archive: For a saved model: its archive, a file to create, or True for a temporary one.
                The model's first change deletes what the archive received after the save.
                A state directory comes with its own archive, which the loaded model never changes.
            archive_days: Delete archived documents after this many days of event time.
        """
        path, threads = check_path("path", path), check_threads(threads)
        if path.is_dir():
            if archive or archive_days:
                raise InputError(f"{path} is a state directory, which has its own archive")
            return cls._load_state(path, threads)
        try:
            model = cls.from_bytes(path.read_bytes(), threads)
        except StateError as error:
            raise type(error)(f"{path}: {error}") from None
        model._open_archive(archive, archive_days)
        return model

    @classmethod
    def _load_state(cls, directory: Path, threads: int | None) -> Self:
        from textshoal.persistence.files import find_archives
        from textshoal.persistence.loading import load_model
        from textshoal.persistence.manifest import read_manifest

        model, manifest = load_model(directory, cls, threads), read_manifest(directory)
        directories = manifest.get_shard_directories(directory) if manifest else [directory]
        if paths := find_archives(directories):
            model.set_history(StoredHistory(paths, is_sharded=bool(manifest)))
        return model
