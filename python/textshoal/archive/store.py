"""The operations that write an archive. Each is one transaction."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec

from textshoal import _core
from textshoal._model import ModelReader
from textshoal._support.filesystem import create_private_file
from textshoal.archive import queries
from textshoal.archive.database import Database, execute_with_rows, get_value
from textshoal.archive.transaction import Progress, Transaction, read_progress
from textshoal.errors import StateError

_DAY_MS = 86_400_000
_RETENTION_INTERVAL_POSITIONS = 10_000


class StreamProgress(msgspec.Struct):
    """Where the model stands after a change set."""

    position: int
    event_count: int
    window_start: int
    clock_ms: int | None


def get_stream_progress(changes: _core.ChangeSet) -> StreamProgress:
    return msgspec.json.decode(changes.get_progress(), type=StreamProgress)


class Archive(Database):
    """The documents and clusters of one model.

    Args:
        path: The file, or None for a temporary archive.
        is_writable: Whether to allow changes, and to create a missing file.
        retention_days: Delete documents that are this much older than the model's clock, once they
            have left the window. None keeps all.
    """

    def __init__(
        self, path: Path | None, *, is_writable: bool = True, retention_days: float | None = None
    ) -> None:
        if path and is_writable and not path.exists():
            create_private_file(path)
        super().__init__(path, is_writable=is_writable)
        self._retention_days = retention_days
        self._retention_epoch: tuple[int, int] | None = None

    def get_progress(self) -> Progress:
        with self.read() as connection:
            return read_progress(connection)

    def get_consumer_name(self) -> str:
        """Return a name for `ConfigureOutputs`. A new one makes the model describe all clusters."""
        return f"archive {self.get_progress().copy_position}"

    def find_documents(self, batch: _core.Batch) -> tuple[bytes, int]:
        """Return `Ingest.archived_documents` for `batch`, and the log entry that it is as of."""
        with self.read() as connection:
            sequence = read_progress(connection).sequence
            return queries.find_archived_documents(
                connection, _core.list_batch_ids(batch)
            ), sequence

    @contextmanager
    def update(self) -> Iterator[Transaction]:
        with self.write() as connection:
            transaction = Transaction(connection)
            yield transaction
            transaction.flush()

    def write_changes(self, changes: _core.ChangeSet, **progress_values: Any) -> None:
        """Apply `changes`, and set `progress_values` in the `progress` table."""
        stream = get_stream_progress(changes)
        with self.update() as transaction:
            transaction.apply_changes(changes)
            self._enforce_retention(transaction, changes)
            transaction.update_progress(
                position=stream.position, event_count=stream.event_count, **progress_values
            )

    def _enforce_retention(self, transaction: Transaction, changes: _core.ChangeSet) -> None:
        stream = get_stream_progress(changes)
        if self._retention_days is None or stream.clock_ms is None:
            return
        expired_ids = changes.list_expiries()[::2]
        transaction.delete_clusters_without_documents(",".join(map(str, expired_ids)))
        # Each pass scans the old documents that are still in the window, so passes are spaced out.
        epoch = stream.clock_ms // _DAY_MS, stream.window_start // _RETENTION_INTERVAL_POSITIONS
        if epoch != self._retention_epoch:
            self._retention_epoch = epoch
            cutoff_ms = stream.clock_ms - int(self._retention_days * _DAY_MS)
            transaction.evict_documents(
                "time < ? AND position < ?", (cutoff_ms, stream.window_start)
            )

    def build_search_index(self) -> None:
        """Index all headlines, and keep the index current from now on."""
        if not self.get_progress().has_search_index:
            with self.update() as transaction:
                transaction.build_search_index()

    def sync(self) -> None:
        """Make all transactions so far survive a power failure."""
        with self.lock_writer() as connection:
            connection.execute("PRAGMA synchronous = FULL")
            try:
                # SQLite does not sync for a transaction that changes no page.
                version = get_value(connection, "PRAGMA user_version")
                connection.execute(f"PRAGMA user_version = {version}")
            finally:
                connection.execute("PRAGMA synchronous = NORMAL")

    def erase_documents(self, document_ids: Sequence[str]) -> None:
        """Delete these documents, and leave no trace of any deleted document in the files.

        That covers earlier versions and earlier removals, free pages, the write-ahead log and the
        search index. The descriptions of these documents' clusters are deleted. The whole file is
        rewritten, so the time is proportional to its size. After a failure, call it again.
        """
        with self.lock_writer() as connection:
            with self.update() as transaction:
                transaction.delete_documents(document_ids)
                connection.execute(
                    "DELETE FROM descriptions WHERE id IN (SELECT cluster FROM deleted_versions)"
                )
                _unlink_duplicates(transaction, document_ids)
            # Merging the segments drops deleted terms, which also occur in the segments' page keys.
            connection.execute("INSERT INTO headline_index (headline_index) VALUES ('optimize')")
            # `secure_delete` would miss the copies that a page split leaves in unused space.
            connection.execute("VACUUM")
            if get_value(connection, "PRAGMA wal_checkpoint(TRUNCATE)"):
                raise StateError(
                    f"{self.path}: another program is reading it, so its write-ahead log still "
                    "has the erased data: end that program's transaction, and try again"
                )


def _unlink_duplicates(transaction: Transaction, document_ids: Sequence[str]) -> None:
    """Make the oldest duplicate of each of `document_ids` the canonical document of the others."""
    connection = transaction.connection
    select = """
        SELECT json_group_array(number) FROM documents WHERE duplicate_of IN ({rows})
        GROUP BY duplicate_of
    """
    for encoded_numbers in execute_with_rows(connection, select, document_ids):
        oldest = min(msgspec.json.decode(encoded_numbers))
        connection.execute(
            """
            UPDATE documents
            SET duplicate_of = iif(number = ?1, NULL, (SELECT id FROM documents WHERE number = ?1))
            WHERE number IN (SELECT value FROM json_each(?2))
            """,
            (oldest, encoded_numbers),
        )
        connection.execute(
            "INSERT INTO size_changes SELECT cluster, 0, 1 FROM documents WHERE number = ?",
            (oldest,),
        )


def copy_window(transaction: Transaction, model: ModelReader, *, is_same_stream: bool) -> None:
    """Make the archive agree with `model` on everything that the model holds.

    Args:
        transaction: A transaction of the archive.
        model: The model, which must not change during the call.
        is_same_stream: Whether the archive's positions are those of `model`. A document whose
            position is in or after the window is then deleted if the model lacks it.
    """
    changes, cluster_sizes = model.export_window()
    stream, connection = get_stream_progress(changes), transaction.connection
    first_number = transaction.progress.next_number
    transaction.flush()
    connection.execute("UPDATE clusters SET is_expired = TRUE WHERE NOT is_expired")
    transaction.apply_changes(changes)
    if is_same_stream:
        connection.execute(
            "DELETE FROM documents WHERE number < ? AND position >= ?",
            (first_number, stream.window_start),
        )
    transaction.raise_sizes(cluster_sizes)
    transaction.update_progress(
        position=stream.position, event_count=stream.event_count, copy_position=stream.position
    )
