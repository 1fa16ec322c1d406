"""Decides the order in which the records of several files are read.

Consecutive mergeable files form a group, which is merged by event time. Any other file is read
whole, after the files before it. The order does not depend on where a run resumes.
"""

from collections import deque
from collections.abc import Iterable, Iterator

from textshoal._core import Batch
from textshoal.connectors.event_time_merge import LOOKAHEAD_RECORDS, EventTimeMerger
from textshoal.connectors.files.blocks import BLOCK_BYTES
from textshoal.connectors.files.cursor import FileCursor
from textshoal.connectors.files.record_file import RecordFile, SizedBatch

MAX_MERGE_BYTES = 64 * BLOCK_BYTES
"""The total `buffer_bytes` of the files in a merge. Files beyond it are merged in a later pass."""
MAX_RETAINED_BYTES = 32 * BLOCK_BYTES
"""The total `buffer_bytes` of the files that stay open between sampling and merging."""
ADMISSION_BYTES = BLOCK_BYTES
"""Small files join a merge together, since each round of the merge visits every input."""


def read_in_time_order(files: Iterable[RecordFile], cursor: FileCursor) -> Iterator[SizedBatch]:
    """Yield the new records of `files`. After each batch, `cursor` is just after its records."""
    group: list[RecordFile] = []
    retained_bytes = 0
    for file in files:
        is_retained = retained_bytes + file.buffer_bytes <= MAX_RETAINED_BYTES
        if file.is_in_merge or file.find_start_time(is_retained):
            group.append(file)
            retained_bytes += file.buffer_bytes
            # Lets the caller stop while a large directory is sampled.
            yield Batch(), file.buffer_bytes
            continue
        if not file.is_empty:
            yield from _read_group(group, cursor)
            group, retained_bytes = [], 0
        yield from file.read_remaining()
    yield from _read_group(group, cursor)


def _read_group(files: list[RecordFile], cursor: FileCursor) -> Iterator[SizedBatch]:
    if len(files) == 1:
        yield from files[0].read_remaining()
    elif files:
        yield from _GroupMerge(files, cursor).read_batches()


class _GroupMerge:
    """Admits each file to the merge by its start time, so only overlapping files are open.

    A file's key is its index in `files`, which also orders records with equal times.
    """

    def __init__(self, files: list[RecordFile], cursor: FileCursor) -> None:
        self._files, self._cursor = files, cursor
        self._merger = EventTimeMerger[int]()
        self._active: dict[int, RecordFile] = {}
        self._active_bytes = 0
        starts = [(file.start_ms, index) for index, file in enumerate(files)]
        self._pending = deque(sorted((ms, index) for ms, index in starts if ms is not None))
        for index, file in enumerate(files):
            if file.is_in_merge:
                self._admit_file(index)

    def read_batches(self) -> Iterator[SizedBatch]:
        while self._active or self._pending:
            if not self._active:
                self._cursor.is_merge_draining = False
                self._admit_pending_files()
            self._fill_buffers()
            has_limit = self._pending and not self._cursor.is_merge_draining
            batch, record_counts = self._merger.pop(
                self._compute_max_records(), self._pending[0] if has_limit else None
            )
            byte_count = sum(self._active[key].advance(n) for key, n in record_counts.items())
            finished = [key for key, file in self._active.items() if file.is_finished]
            for key in finished:
                self._active[key].advance(0)
            yield batch, max(byte_count, 1)
            for key in finished:
                self._remove_file(key)
            if not record_counts and not finished and has_limit:
                self._admit_pending_files()

    def _admit_pending_files(self) -> None:
        """Admit the file that is due, or else end the pass with the files that it has."""
        admitted_bytes = 0
        while self._pending:
            file_bytes = self._files[self._pending[0][1]].buffer_bytes
            if self._active and self._active_bytes + file_bytes > MAX_MERGE_BYTES:
                self._cursor.is_merge_draining = not admitted_bytes
                return
            if admitted_bytes and admitted_bytes + file_bytes > ADMISSION_BYTES:
                return
            self._admit_file(self._pending.popleft()[1])
            admitted_bytes += file_bytes

    def _admit_file(self, index: int) -> None:
        file = self._active[index] = self._files[index]
        self._active_bytes += file.buffer_bytes
        self._merger.add_input(index, rank=index, start_ms=file.start_ms)

    def _remove_file(self, index: int) -> None:
        file = self._active.pop(index)
        self._active_bytes -= file.buffer_bytes
        self._merger.remove_input(index)
        file.raise_deferred_error()

    def _fill_buffers(self) -> None:
        for key, file in self._active.items():
            while not file.is_exhausted and self._merger.count_buffered(key) <= LOOKAHEAD_RECORDS:
                self._merger.push(key, file.read_ahead())
            self._merger.set_idle(key, file.is_exhausted)

    def _compute_max_records(self) -> int:
        """Return a fixed share of the buffered records, to amortize the cost of a round."""
        buffered_count = sum(map(self._merger.count_buffered, self._active))
        return max(1, buffered_count // max(1, min(8, self._active_bytes // BLOCK_BYTES)))
