"""Threads that prefetch batches from sources."""

import threading
import time
from collections.abc import Callable
from typing import NamedTuple

from textshoal._core import Batch
from textshoal.connectors.source import Cursor, Source
from textshoal.persistence.entries import LogEntry

MAX_PREFETCHED_BATCHES = 2
POLL_SECONDS = 0.1


class PrefetchedEntry(NamedTuple):
    entry: LogEntry
    read_time: float
    prefetch_semaphore: threading.Semaphore
    """To be released when the entry is dequeued."""


class ReaderExit(NamedTuple):
    """The last message of a reader."""

    is_input_exhausted: bool
    error: BaseException | None = None


class Reader(threading.Thread):
    """Reads its sources sequentially, so that the order of their records is deterministic."""

    def __init__(
        self,
        sources: dict[str, Source],
        committed_cursors: dict[str, Cursor],
        create_entry: Callable[[Batch, dict[str, Cursor]], LogEntry],
        send: Callable[[PrefetchedEntry | ReaderExit], None],
        stop_event: threading.Event,
    ) -> None:
        super().__init__(name="textshoal-reader", daemon=True)
        self.committed_cursors = committed_cursors
        self._prefetch_semaphore = threading.Semaphore(MAX_PREFETCHED_BATCHES)
        self._sources = sources
        self._create_entry = create_entry
        self._send = send
        self._stop_event = stop_event

    def run(self) -> None:
        try:
            results = (self._read_source(name, source) for name, source in self._sources.items())
            self._send(ReaderExit(all(results)))
        except BaseException as error:
            self._send(ReaderExit(False, error))

    def _read_source(self, name: str, source: Source) -> bool:
        """Return True at the end of `source`, or False if the run stops before that."""
        cursor = self.committed_cursors.get(name)
        while not self._stop_event.is_set():
            if name in self.committed_cursors:
                source.acknowledge(self.committed_cursors[name])
            if not self._prefetch_semaphore.acquire(timeout=POLL_SECONDS):
                continue
            chunk = source.read(POLL_SECONDS)
            if chunk is None or (not len(chunk.batch) and chunk.cursor == cursor):
                self._prefetch_semaphore.release()
                if chunk is None:
                    return True
                continue
            read_time, cursor = time.monotonic(), chunk.cursor
            entry = self._create_entry(chunk.batch, {name: cursor})
            self._send(PrefetchedEntry(entry, read_time, self._prefetch_semaphore))
        return False
