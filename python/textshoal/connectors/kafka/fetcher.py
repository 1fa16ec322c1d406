"""Fetches the records of validated partitions, and merges them by event time."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from kafka import TopicPartition, errors

from textshoal._core import Batch
from textshoal.connectors.event_time_merge import EventTimeMerger
from textshoal.connectors.kafka.client import ClientFactory
from textshoal.connectors.kafka.internals import Consumer, FetchPosition
from textshoal.connectors.kafka.record_parser import RecordParser

MAX_BATCH_RECORDS = 2000
MAX_BUFFERED_RECORDS = 2000
"""A partition is paused while the merge buffers this many of its records."""
MAX_POLL_RECORDS = 20_000
MAX_POLL_SECONDS = 10.0
RETRY_INTERVAL_SECONDS = 0.5


@dataclass
class PartitionState:
    returned: FetchPosition | None
    """The position after the last record that `read` returned. None means the log start."""
    fetched: FetchPosition | None
    """The position after the last buffered record."""
    end_offset: int | None = None
    """The last stable offset: the latest when following, and otherwise the first observed."""
    is_validated: bool = False
    stalled_seconds: float = 0.0
    """Time spent polling for records that should exist, since the last progress."""
    buffered_positions: list[tuple[int, int]] = field(default_factory=list)
    """The offset and leader epoch of each buffered record."""

    @property
    def is_caught_up(self) -> bool:
        if not self.is_validated or self.fetched is None or self.end_offset is None:
            return False
        return self.fetched.offset >= self.end_offset


class PartitionFetcher:
    """A partition is idle once it has caught up, or after `idle_seconds` without progress."""

    def __init__(
        self, clients: ClientFactory, parser: RecordParser, *, follow: bool, idle_seconds: float
    ) -> None:
        self.partitions: dict[TopicPartition, PartitionState] = {}
        self._clients = clients
        self._parser = parser
        self._follow = follow
        self._idle_seconds = idle_seconds
        self._merger = EventTimeMerger[TopicPartition]()
        self._consumer: Consumer | None = None

    def add_partition(self, partition: TopicPartition, position: FetchPosition | None) -> None:
        self.partitions[partition] = PartitionState(position, position)
        self._merger.add_input(partition)

    def start_fetching(self, partition: TopicPartition, position: FetchPosition) -> None:
        """Continue at `position`, which has been validated."""
        state = self.partitions[partition]
        state.fetched, state.is_validated = position, True
        if not state.buffered_positions:
            state.returned = position
        self.close()

    def discard_buffers(self) -> None:
        """Forget all partitions. They are added again at their returned positions."""
        self.partitions, self._merger = {}, EventTimeMerger()
        self.close()

    def read(self, timeout: float) -> Batch:
        """Return merged records, and advance the `returned` positions past them."""
        if len(batch := self._pop_merged()):
            return batch
        lagging = [state for key, state in self.partitions.items() if self._is_lagging(key)]
        previous_positions = [state.fetched for state in lagging]
        start_time = time.monotonic()
        try:
            self._poll(timeout)
        except errors.KafkaError:
            time.sleep(RETRY_INTERVAL_SECONDS)
            raise
        finally:
            # The cap keeps a suspended process from counting as a stall.
            seconds = min(time.monotonic() - start_time, MAX_POLL_SECONDS)
            for state, position in zip(lagging, previous_positions, strict=True):
                has_advanced = state.fetched != position
                state.stalled_seconds = 0.0 if has_advanced else state.stalled_seconds + seconds
        return self._pop_merged()

    def close(self) -> None:
        """Close the consumer. The next `read` creates another."""
        if consumer := self._consumer:
            self._consumer = None
            consumer.close(timeout_ms=1000)

    def _has_capacity(self, partition: TopicPartition) -> bool:
        return self._merger.count_buffered(partition) < MAX_BUFFERED_RECORDS

    def _is_lagging(self, partition: TopicPartition) -> bool:
        return not self.partitions[partition].is_caught_up and self._has_capacity(partition)

    def _pop_merged(self) -> Batch:
        for partition, state in self.partitions.items():
            if state.is_caught_up:
                state.stalled_seconds = 0.0
            is_stalled = state.stalled_seconds >= self._idle_seconds
            self._merger.set_idle(partition, state.is_caught_up or is_stalled)
        batch, record_counts = self._merger.pop(MAX_BATCH_RECORDS)
        for partition, count in record_counts.items():
            state = self.partitions[partition]
            offset, leader_epoch = state.buffered_positions[count - 1]
            state.returned = FetchPosition(offset + 1, leader_epoch)
            del state.buffered_positions[:count]
        for state in self.partitions.values():
            if not state.buffered_positions:
                state.returned = state.fetched
        return batch

    def _create_consumer(self) -> Consumer:
        consumer = self._clients.create_consumer(
            max_poll_records=MAX_POLL_RECORDS, fetch_max_bytes=16 << 20, fetch_max_wait_ms=200
        )
        positions = {
            partition: state.fetched
            for partition, state in self.partitions.items()
            if state.is_validated and state.fetched
        }
        consumer.assign(list(positions))
        for partition, position in positions.items():
            consumer.set_position(partition, position)
        return consumer

    def _poll(self, timeout: float) -> None:
        active = {
            partition
            for partition, state in self.partitions.items()
            if state.is_validated and (self._follow or not state.is_caught_up)
            if self._has_capacity(partition)
        }
        if not active:
            time.sleep(timeout)
            return
        consumer = self._consumer = self._consumer or self._create_consumer()
        consumer.pause(*consumer.assignment() - active)
        consumer.resume(*active)
        try:
            records = consumer.poll(timeout_ms=timeout * 1000)
        except errors.LogTruncationError as error:
            self._invalidate(error.divergent_offsets)
            return
        except errors.OffsetOutOfRangeError as error:
            self._invalidate(error.args[0])
            return
        try:
            for partition in active:
                self._buffer_records(consumer, partition, records.get(partition, ()))
        except errors.KafkaError:
            # The consumer is now ahead of the buffered records.
            self.close()
            raise

    def _invalidate(self, partitions: Sequence[TopicPartition]) -> None:
        for partition in partitions:
            self.partitions[partition].is_validated = False
        self.close()

    def _buffer_records(
        self, consumer: Consumer, partition: TopicPartition, records: Sequence[Any]
    ) -> None:
        state = self.partitions[partition]
        # Control records and aborted records occupy offsets, so this can be past the last record.
        position = consumer.get_position(partition)
        end_offset = state.end_offset or 0
        if self._follow:
            state.end_offset = max(end_offset, consumer.last_stable_offsets.get(partition, 0))
        elif position.offset > end_offset:
            records = [record for record in records if record.offset < end_offset]
            previous = records[-1] if records else state.fetched or position
            position = FetchPosition(previous.offset + bool(records), previous.leader_epoch)
            state.end_offset = position.offset
        if records:
            self._merger.push(partition, self._parser.parse(partition, records))
            state.buffered_positions += [(record.offset, record.leader_epoch) for record in records]
        state.fetched = position
