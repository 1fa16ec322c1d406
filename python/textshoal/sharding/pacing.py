"""Pauses a shard's input at a record count, so that the rounds of a replay are deterministic."""

import threading

import msgspec

from textshoal._core import Batch
from textshoal.connectors.source import Chunk, Cursor, Source


class _ExactCursor(msgspec.Struct):
    """A position inside a batch. The encoded names are stored."""

    source_cursor: Cursor | None = msgspec.field(default=None, name="at")
    """The wrapped source's cursor before the batch."""
    skip_count: int = msgspec.field(default=0, name="skip")


class PacedSource(Source):
    """Wraps a source, and pauses at a limit or at the end of the input. It never ends.

    With `is_exact`, a batch is split at the limit. The wrapped source must then return the same
    records when it is reopened at a cursor.
    """

    def __init__(self, source: Source, *, is_exact: bool) -> None:
        self.record_count = 0
        self.is_exhausted = False
        self.paused_event = threading.Event()
        self._source = source
        self._is_exact = is_exact
        self._limit_changed = threading.Condition()
        self._limit = 0
        self._partial_chunk: Chunk | None = None

    def open(self, cursor: Cursor | None) -> None:
        if cursor and self._is_exact:
            self._cursor = msgspec.convert(cursor, _ExactCursor)
        else:
            self._cursor = _ExactCursor(cursor)
        self._remaining_skip_count = self._cursor.skip_count
        self._source.open(self._cursor.source_cursor)

    def set_limit(self, limit: int) -> None:
        """Read until `record_count` reaches `limit`."""
        with self._limit_changed:
            self._limit = limit
            self.paused_event.clear()
            self._limit_changed.notify()

    def read(self, timeout: float) -> Chunk:
        with self._limit_changed:
            max_records = 0 if self.is_exhausted else self._limit - self.record_count
            if max_records <= 0:
                self.paused_event.set()
                self._limit_changed.wait(timeout)
        batch = self._read_batch(max_records, timeout) if max_records > 0 else Batch()
        self.record_count += len(batch)
        if self._is_exact:
            return Chunk(batch, msgspec.to_builtins(self._cursor))
        return Chunk(batch, self._cursor.source_cursor or {})

    def _read_batch(self, max_records: int, timeout: float) -> Batch:
        chunk, self._partial_chunk = self._partial_chunk or self._source.read(timeout), None
        if chunk is None:
            self.is_exhausted = True
            return Batch()
        batch, size = chunk.batch, len(chunk.batch)
        start = min(self._remaining_skip_count, size)
        stop = min(start + max_records, size) if self._is_exact else size
        if stop < size:
            self._partial_chunk, self._remaining_skip_count = chunk, stop
            self._cursor.skip_count += stop - start
        else:
            self._remaining_skip_count -= start
            self._cursor = _ExactCursor(chunk.cursor, self._remaining_skip_count)
        return batch if stop - start == size else batch.take(range(start, stop))

    def acknowledge(self, cursor: Cursor) -> None:
        source_cursor = (
            msgspec.convert(cursor, _ExactCursor).source_cursor if self._is_exact else cursor
        )
        if source_cursor is not None:
            self._source.acknowledge(source_cursor)

    def close(self) -> None:
        self._source.close()
