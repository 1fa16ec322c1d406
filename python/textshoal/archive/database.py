"""Connections to an archive, and transactions on them."""

import os
import sqlite3
import threading
import weakref
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from textshoal.archive import schema
from textshoal.errors import FormatVersionError, StateError

BUSY_TIMEOUT_SECONDS = 30.0

_WRITER_CACHE_KIB = 64 << 10
_CHECKPOINT_PAGES = 16_384
_MAX_IDLE_READERS = 4
# A few fixed statement lengths keep the statement cache effective.
_ROWS_PER_STATEMENT = (512, 64, 8, 1)


class Database:
    """One writer and any number of readers, on any threads.

    Args:
        path: The file, or None for a temporary database. SQLite deletes that one even after a
            crash, but it has a single connection, so its readers and its writer take turns.
        is_writable: Whether to open the writer, and to create a missing file.
    """

    def __init__(self, path: Path | None, *, is_writable: bool = True) -> None:
        self.path = path and path.absolute()
        self._writer_lock = threading.RLock()
        self._idle_readers: list[sqlite3.Connection] = []
        self._writers: list[sqlite3.Connection] = []
        self.close = weakref.finalize(self, _close_all, self._idle_readers, self._writers)
        with self._translate_errors():
            if is_writable:
                self._open_writer()
            else:
                with self.read() as connection:
                    self._check_format(connection)

    def _open_writer(self) -> None:
        connection = _connect(self.path or "")
        self._writers.append(connection)
        is_new = not get_value(connection, "SELECT count(*) FROM sqlite_schema")
        if not is_new:
            self._check_format(connection)
        connection.executescript(
            f"""
            PRAGMA journal_mode = {"WAL" if self.path else "MEMORY"};
            PRAGMA synchronous = NORMAL;
            PRAGMA cache_size = -{_WRITER_CACHE_KIB};
            PRAGMA wal_autocheckpoint = {_CHECKPOINT_PAGES};
            PRAGMA journal_size_limit = {2 * _CHECKPOINT_PAGES * 4096};
            PRAGMA temp.secure_delete = ON;
            """
        )
        if is_new:
            connection.executescript(f"BEGIN IMMEDIATE; {schema.TABLES} COMMIT;")
        connection.executescript(schema.WRITER_TABLES)

    def _check_format(self, connection: sqlite3.Connection) -> None:
        if get_value(connection, "PRAGMA application_id") != schema.APPLICATION_ID:
            raise StateError(f"{self.path} is not a textshoal archive")
        if (version := get_value(connection, "PRAGMA user_version")) != schema.VERSION:
            raise FormatVersionError(
                f"{self.path} has archive format {version}, "
                f"and this textshoal reads format {schema.VERSION}"
            )

    @contextmanager
    def read(self) -> Iterator[sqlite3.Connection]:
        """Yield a connection on which all queries see the same committed state."""
        if self.path is None:
            with self.lock_writer() as connection:
                yield connection
            return
        with self._translate_errors():
            try:
                connection = self._idle_readers.pop()
            except IndexError:
                connection = _connect_reader(self.path)
            try:
                with _run_transaction(connection, "BEGIN"):
                    yield connection
            finally:
                if self.close.alive and len(self._idle_readers) < _MAX_IDLE_READERS:
                    self._idle_readers.append(connection)
                else:
                    connection.close()

    @contextmanager
    def write(self) -> Iterator[sqlite3.Connection]:
        """Yield the writer in a transaction, which commits unless the block raises."""
        with self.lock_writer() as connection, _run_transaction(connection, "BEGIN IMMEDIATE"):
            yield connection

    @contextmanager
    def lock_writer(self) -> Iterator[sqlite3.Connection]:
        """Yield the writer outside a transaction."""
        with self._writer_lock, self._translate_errors():
            yield self._writers[0]

    def copy_from(self, source: Database) -> None:
        """Replace the content of this database with that of `source`."""
        with source.read() as source_connection, self.lock_writer() as connection:
            source_connection.backup(connection)

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            name = self.path or "the temporary archive (see SQLITE_TMPDIR)"
            raise StateError(f"{name}: {error}") from error


def get_value(connection: sqlite3.Connection, query: str, parameters: Any = ()) -> Any:
    """Return the first column of the first row, or None if there is no row."""
    with closing(connection.execute(query, parameters)) as cursor:
        row = cursor.fetchone()
    return row and row[0]


def execute_with_rows(
    connection: sqlite3.Connection, statement: str, values: Sequence[Any], column_count: int = 1
) -> list[Any]:
    """Run `statement` with the flat list `values` as the rows of its `{rows}` placeholder.

    `executemany` would reacquire the GIL for every row, and wait for it whenever another thread
    runs Python code. Returns the first column of all results.
    """
    placeholders = f"({','.join('?' * column_count)})"
    results, start = [], 0
    for row_count in _ROWS_PER_STATEMENT:
        while (end := start + row_count * column_count) <= len(values):
            text = statement.format(rows="VALUES " + ",".join([placeholders] * row_count))
            results += [row[0] for row in connection.execute(text, values[start:end])]
            start = end
    return results


@contextmanager
def _run_transaction(connection: sqlite3.Connection, begin: str) -> Iterator[None]:
    connection.execute(begin)
    try:
        yield
        connection.execute("COMMIT")
    finally:
        if connection.in_transaction:
            connection.execute("ROLLBACK")


def _connect(location: Path | str, *, uri: bool = False) -> sqlite3.Connection:
    return sqlite3.connect(
        location, timeout=BUSY_TIMEOUT_SECONDS, autocommit=True, check_same_thread=False, uri=uri
    )


def _connect_reader(path: Path) -> sqlite3.Connection:
    if os.access(path.parent, os.W_OK):
        # Unlike a read-only connection, this one deletes the WAL files if it is the last to close.
        mode = "mode=rw"
    else:
        # SQLite cannot create the WAL files here. If they are missing, there is no writer.
        mode = "mode=ro" if Path(f"{path}-wal").exists() else "immutable=1"
    connection = _connect(f"{path.as_uri()}?{mode}", uri=True)
    connection.execute("PRAGMA query_only = ON")
    return connection


def _close_all(idle_readers: list[sqlite3.Connection], writers: list[sqlite3.Connection]) -> None:
    """A later read of a file opens its own connection, and a later write fails."""
    while idle_readers:
        idle_readers.pop().close()
    for connection in writers:
        connection.close()
