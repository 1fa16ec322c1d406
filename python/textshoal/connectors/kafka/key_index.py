"""Maps each record key to the id of the document last sent under it, to resolve tombstones.

A row is durable before its record is logged, so after a crash the index can be ahead of the
cursor. Rows therefore carry their offset, and a lookup ignores those after the tombstone.
"""

import json
import sqlite3
import time
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from textshoal._support.filesystem import create_private_file
from textshoal.connectors.kafka.sharding import get_shard_index
from textshoal.errors import StateError

KEY_INDEX_FILE = "kafka-keys.sqlite"
PRUNE_INTERVAL_SECONDS = 30.0

Partition = tuple[str, int]
Row = tuple[bytes, int, str | None]
"""A key, an offset, and the document id. None means that the key is the id."""

_BUSY_TIMEOUT_SECONDS = 600.0
_SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
CREATE TABLE IF NOT EXISTS keys (
    topic TEXT NOT NULL, partition INTEGER NOT NULL, key BLOB NOT NULL, offset INTEGER NOT NULL,
    document_id TEXT
);
CREATE INDEX IF NOT EXISTS keys_by_key ON keys (topic, key);
"""
_SELECT_LAST = """
SELECT document_id FROM keys WHERE topic = ? AND key = ? AND (partition != ? OR offset < ?)
ORDER BY rowid DESC LIMIT 1
"""
_DELETE_SUPERSEDED = """
DELETE FROM keys WHERE rowid IN (
    SELECT keys.rowid
    FROM (
        SELECT topic, key, max(rowid) AS last_rowid FROM keys NOT INDEXED
        WHERE rowid > ? AND rowid <= ? GROUP BY topic, key
    ) CROSS JOIN keys USING (topic, key)
    WHERE keys.rowid < last_rowid
)
"""


class KeyIndex:
    """Stored in `directory`, or in a temporary file. Unused while every key equals its id."""

    def __init__(self, directory: Path | None) -> None:
        self._path = directory / KEY_INDEX_FILE if directory else None
        self.is_in_use = bool(self._path and self._path.exists())
        self._connection: sqlite3.Connection | None = None
        self._unacknowledged: deque[tuple[Partition, int, int]] = deque()
        """The partition, last offset and last rowid of each insertion."""
        self._pruned_rowid = 0
        self._prune_time = time.monotonic() + PRUNE_INTERVAL_SECONDS

    def get_document_id(self, partition: Partition, key: bytes, offset: int) -> str | None:
        """Return the id of the last document before `offset`, or None if that is the key."""
        if not self.is_in_use:
            return None
        topic, index = partition
        with self._begin() as connection:
            row = connection.execute(_SELECT_LAST, (topic, key, index, offset)).fetchone()
        return row[0] if row else None

    def insert(self, partition: Partition, rows: Sequence[Row]) -> None:
        self.is_in_use = self.is_in_use or any(row[2] is not None for row in rows)
        if not rows or not self.is_in_use:
            return
        with self._begin() as connection:
            connection.executemany(
                "INSERT INTO keys VALUES (?, ?, ?, ?, ?)", [partition + row for row in rows]
            )
            self._unacknowledged.append((partition, rows[-1][1], _get_last_rowid(connection)))

    def prune(self, committed_offsets: Mapping[Partition, int]) -> None:
        """Periodically delete the rows that a record before `committed_offsets` supersedes."""
        if time.monotonic() < self._prune_time:
            return
        self._prune_time = time.monotonic() + PRUNE_INTERVAL_SECONDS
        last_rowid = self._pruned_rowid
        while self._unacknowledged:
            partition, offset, rowid = self._unacknowledged[0]
            if committed_offsets.get(partition, 0) <= offset:
                break
            last_rowid = rowid
            self._unacknowledged.popleft()
        if last_rowid > self._pruned_rowid:
            with self._begin() as connection:
                connection.execute(_DELETE_SUPERSEDED, (self._pruned_rowid, last_rowid))
            self._pruned_rowid = last_rowid

    def import_shards(self, directories: Iterable[Path], shard: tuple[int, int]) -> None:
        """Copy the rows in `directories` that belong to `shard`, an index and a count."""
        for path in (directory / KEY_INDEX_FILE for directory in directories):
            if path.exists():
                with self._begin() as connection, closing(sqlite3.connect(path)) as source:
                    rows = (
                        row
                        for row in source.execute("SELECT * FROM keys ORDER BY rowid")
                        if get_shard_index(row[0], row[1], shard[1]) == shard[0]
                    )
                    connection.executemany("INSERT INTO keys VALUES (?, ?, ?, ?, ?)", rows)

    def close(self) -> None:
        if self._connection:
            self._connection.close()

    @contextmanager
    def _begin(self) -> Iterator[sqlite3.Connection]:
        try:
            if self._connection is None:
                if self._path:
                    create_private_file(self._path)
                self._connection = sqlite3.connect(
                    self._path or "", timeout=_BUSY_TIMEOUT_SECONDS, check_same_thread=False
                )
                self._connection.executescript(_SCHEMA)
                self._pruned_rowid = _get_last_rowid(self._connection)
            with self._connection:
                yield self._connection
        except sqlite3.Error as error:
            raise StateError(f"{self._path or 'the temporary key index'}: {error}") from None


def erase_keys(directory: Path, document_ids: Sequence[str]) -> None:
    """Delete the rows of `document_ids`, and rewrite the file. A source may have it open."""
    path = directory / KEY_INDEX_FILE
    if not path.exists():
        return
    try:
        with closing(
            sqlite3.connect(path, timeout=_BUSY_TIMEOUT_SECONDS, autocommit=True)
        ) as connection:
            connection.executescript(_SCHEMA)
            connection.execute(
                "DELETE FROM keys WHERE coalesce(document_id, CAST(key AS TEXT)) "
                "IN (SELECT value FROM json_each(?))",
                (json.dumps(list(document_ids)),),
            )
            connection.execute("VACUUM")
            if connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                raise StateError(f"{path}: another program is reading it")
    except sqlite3.Error as error:
        raise StateError(f"{path}: {error}") from None


def _get_last_rowid(connection: sqlite3.Connection) -> int:
    return int(connection.execute("SELECT coalesce(max(rowid), 0) FROM keys").fetchone()[0])
