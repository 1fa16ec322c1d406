"""Merges the batches of several inputs, such as partitions or files, by event time.

The order within each input is preserved, so a cursor is one position for each input. The merged
order depends only on the records and on when inputs are idle: not on how they are split into
batches, and not on the position from which a run resumes.
"""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from textshoal._core import Batch

LOOKAHEAD_RECORDS = 32
"""A record is compared with this many successors, to recognize a timestamp in the future."""

_NO_TIME = np.iinfo(np.int64).min

Times = NDArray[np.int64]
type SortKey = tuple[int, int]
"""A watermark in milliseconds, and the rank of an input."""

_MAX_SORT_KEY = (np.iinfo(np.int64).max, 0)


class MergedBatch[Key](NamedTuple):
    batch: Batch
    record_counts: dict[Key, int]
    """How many records each input contributed, from the front of its buffer."""


class _Buffer:
    """The records of one input that have been pushed and not yet popped."""

    def __init__(self, rank: int, start_ms: int | None) -> None:
        self.rank, self.is_idle = rank, False
        self._start_ms = start_ms
        self.times: Times = np.empty(0, np.int64)
        self._batch = Batch()
        self._sort_times: Times | None = None

    def append(self, batch: Batch) -> None:
        times = [_NO_TIME if time is None else time for time in batch.get_event_times()]
        remaining = [self._slice(len(self.times))] if len(self.times) else []
        self._batch = Batch.concat([*remaining, batch])
        self.times = np.concatenate([self.times, np.array(times, np.int64)])
        self._sort_times = None

    def remove(self, count: int) -> Batch:
        batch = self._slice(count)
        self.times = self.times[count:]
        if count:
            self._start_ms = None
        if not len(self.times):
            self._batch = Batch()
        if self._sort_times is not None:
            self._sort_times = self._sort_times[count:]
        return batch

    def get_watermarks(self) -> Times:
        """Return the watermark after each record that has its lookahead, or each if idle."""
        if self._sort_times is None:
            self._sort_times = _discard_future_times(self.times)
            if self._start_ms is not None:
                self._sort_times[:1] = self._start_ms
        count = len(self.times) - (0 if self.is_idle else LOOKAHEAD_RECORDS)
        return np.maximum.accumulate(self._sort_times[: max(count, 0)])

    def _slice(self, count: int) -> Batch:
        start = len(self._batch) - len(self.times)
        is_whole = count == len(self._batch)
        return self._batch if is_whole else self._batch.take(range(start, start + count))


class EventTimeMerger[Key: Hashable]:
    """A k-way merge. Records with equal times are ordered by the rank of their inputs.

    The watermark of an input is the latest event time in its buffer. A record is released once
    no other input's watermark is behind it. An idle input, which has ended, caught up or stalled,
    holds back no other. A record without a time directly follows its predecessor.
    """

    def __init__(self) -> None:
        self._buffers: dict[Key, _Buffer] = {}

    def add_input(self, key: Key, rank: int | None = None, start_ms: int | None = None) -> None:
        """Register an input. It holds back all others until it has records or is idle.

        Args:
            key: Identifies the input.
            rank: Unique; by default the number of inputs already added.
            start_ms: The time by which its first record is ordered, instead of the record's own.
        """
        self._buffers.setdefault(
            key, _Buffer(len(self._buffers) if rank is None else rank, start_ms)
        )

    def remove_input(self, key: Key) -> None:
        del self._buffers[key]

    def push(self, key: Key, batch: Batch) -> None:
        """Append `batch` to the buffer of the input `key`."""
        if len(batch):
            self._buffers[key].append(batch)

    def set_idle(self, key: Key, is_idle: bool) -> None:
        self._buffers[key].is_idle = is_idle

    def count_buffered(self, key: Key) -> int:
        """Return the buffer length. An input that is not idle needs over `LOOKAHEAD_RECORDS`."""
        return len(self._buffers[key].times)

    def pop(self, max_records: int, before: SortKey | None = None) -> MergedBatch[Key]:
        """Remove and return at most `max_records` of the released records, in merged order.

        Records from `before` onward are held back, for an input that has not been added yet.
        """
        buffers = self._buffers
        if len(buffers) == 1 and before is None:
            [(key, buffer)] = buffers.items()
            count = min(len(buffer.times), max_records)
            return MergedBatch(buffer.remove(count), {key: count} if count else {})
        watermarks = self._get_released_watermarks(max_records, before or _MAX_SORT_KEY)
        if not watermarks:
            return MergedBatch(Batch(), {})
        lengths = [len(times) for times in watermarks.values()]
        order = np.argsort(np.concatenate(list(watermarks.values())), kind="stable")[:max_records]
        input_indices = np.repeat(np.arange(len(lengths)), lengths)[order]
        counts = np.bincount(input_indices, minlength=len(lengths)).tolist()
        record_counts = {key: count for key, count in zip(watermarks, counts, strict=True) if count}
        batch = Batch.concat([buffers[key].remove(count) for key, count in record_counts.items()])
        if np.any(order[1:] < order[:-1]):
            batch = batch.take(order.argsort().argsort().tolist())
        return MergedBatch(batch, record_counts)

    def _get_released_watermarks(self, max_records: int, before: SortKey) -> dict[Key, Times]:
        buffers = self._buffers.values()
        if any(not buffer.is_idle and len(buffer.times) <= LOOKAHEAD_RECORDS for buffer in buffers):
            return {}
        inputs = [
            (key, buffer, buffer.get_watermarks())
            for key, buffer in sorted(self._buffers.items(), key=lambda item: item[1].rank)
            if len(buffer.times)
        ]
        limits = [(int(times[-1]), item.rank) for _, item, times in inputs if not item.is_idle]
        limit, limit_rank = min([before, *limits])
        released = {}
        for key, buffer, times in inputs:
            # The limiting input may have more records at `limit`, which precede a later input's.
            count = times.searchsorted(limit, "right" if buffer.rank <= limit_rank else "left")
            if count:
                released[key] = times[: min(count, max_records)]
        return released


def _discard_future_times(times: Times) -> Times:
    """Treat a record as undated if it is later than most of its dated successors.

    Otherwise one wrong date would hold back its input until all others had ended.
    """
    if np.all(times[:-1] <= times[1:]):
        return times.copy()
    padded = np.concatenate([times, np.full(LOOKAHEAD_RECORDS, _NO_TIME)])
    balance = np.zeros(len(times), np.int8)
    for distance in range(1, LOOKAHEAD_RECORDS + 1):
        successors = padded[distance : distance + len(times)]
        balance += (successors != _NO_TIME) & (successors < times)
        balance -= successors >= times
    return np.where(balance > 0, _NO_TIME, times)
