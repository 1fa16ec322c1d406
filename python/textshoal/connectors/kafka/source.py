"""Input from Kafka topics, at the positions that the state directory stores."""

import time
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

import msgspec
from kafka import TopicPartition, errors

from textshoal._core import Batch, FieldMapping
from textshoal._support import logs
from textshoal.connectors.kafka import failures, metadata
from textshoal.connectors.kafka.client import ClientFactory
from textshoal.connectors.kafka.fetcher import PartitionFetcher
from textshoal.connectors.kafka.group_offsets import GroupOffsetCommitter
from textshoal.connectors.kafka.key_index import KeyIndex
from textshoal.connectors.kafka.options import KafkaOptions, parse_address
from textshoal.connectors.kafka.positions import (
    TopicCursor,
    find_start_positions,
    parse_start,
    validate_positions,
)
from textshoal.connectors.kafka.record_parser import RecordParser
from textshoal.connectors.kafka.schema_registry import ValueDecoder
from textshoal.connectors.kafka.sharding import get_shard_index
from textshoal.connectors.kafka.topic_monitor import TopicMonitor, TopicSnapshot
from textshoal.connectors.source import Chunk, Cursor, Source
from textshoal.errors import InputError

CONFIRMATION_COUNT = 5
"""Consecutive snapshots that must show a loss which stale metadata could also explain."""
OPEN_RETRY_SECONDS = 0.2


class KafkaSource(Source):
    """Reads the partitions of the topics in `locations`, merged by event time.

    Args:
        locations: `kafka://` addresses on one cluster.
        options: The connection options and the start position.
        fields: The field names of JSON values.
        follow: Keep reading after the offsets that were the latest at the start.
        is_live: Retry an outage indefinitely.
        use_keys_as_ids: Use the key as the id of a document that has none.
        group: The consumer group to commit offsets for, if any.
        state_directory: Where the key index is stored, if anywhere.
        shard: The index of this shard, and the shard count.
    """

    def __init__(
        self,
        locations: Sequence[str],
        options: KafkaOptions,
        fields: FieldMapping,
        *,
        follow: bool,
        is_live: bool,
        use_keys_as_ids: bool = True,
        group: str | None = None,
        state_directory: Path | None = None,
        shard: tuple[int, int] = (0, 1),
    ) -> None:
        self._clients = ClientFactory(locations, options)
        topics = (topic for location in locations for topic in parse_address(location).topics)
        self._topics = list(dict.fromkeys(topics))
        self._options = options
        self._start_timestamp = parse_start(options.start)
        self._follow, self._is_live, self._group, self._shard = follow, is_live, group, shard
        self._keys = KeyIndex(state_directory)
        parser = RecordParser(
            fields, ValueDecoder(options), self._keys, use_keys_as_ids=use_keys_as_ids
        )
        self._fetcher = PartitionFetcher(
            self._clients, parser, follow=follow, idle_seconds=options.idle_seconds
        )
        self._monitor = TopicMonitor(self._clients, self._topics, self._is_owned)
        self._committer: GroupOffsetCommitter | None = None
        self._resources = ExitStack()
        for resource in self._keys, self._monitor, self._fetcher:
            self._resources.enter_context(closing(resource))
        self._cursors: dict[str, TopicCursor] = {}
        self._acknowledged: Cursor | None = None
        self._monitor_result: TopicSnapshot | Exception | None = None
        self._unconfirmed_losses: Counter[object] = Counter()
        self._previous_losses: Counter[object] = Counter()
        self._outage: Exception | None = None
        self._fetch_error: Exception | None = None
        self._has_returned_cursor = False
        self._reconnect_time = 0.0

    def open(self, cursor: Cursor | None) -> None:
        self._cursors = msgspec.convert(cursor or {}, dict[str, TopicCursor])
        deadline = time.monotonic() + failures.OUTAGE_TIMEOUT_SECONDS
        with failures.translate_errors(self._clients.servers):
            while True:
                try:
                    self._apply_snapshot(self._monitor.take_snapshot())
                    if not self._unconfirmed_losses:
                        break
                except errors.KafkaError as error:
                    is_final = isinstance(error, failures.UnreachableError)
                    if is_final or failures.is_permanent(error) or time.monotonic() > deadline:
                        raise
                time.sleep(OPEN_RETRY_SECONDS)
        self._monitor.start()
        if self._group:
            self._committer = GroupOffsetCommitter(self._clients, self._group)
            self._resources.enter_context(closing(self._committer))

    def read(self, timeout: float) -> Chunk | None:
        # The start positions are logged first, so that `latest` holds across a restart.
        if not self._has_returned_cursor:
            self._has_returned_cursor = True
            return Chunk(Batch(), self._build_cursor())
        states = self._fetcher.partitions.values()
        is_complete = all(state.is_caught_up and not state.buffered_positions for state in states)
        if is_complete and not self._follow:
            return None
        with failures.translate_errors(self._clients.servers):
            self._process_monitor_result()
            batch = self._fetch(timeout)
            self._update_health()
        return Chunk(batch, self._build_cursor())

    def acknowledge(self, cursor: Cursor) -> None:
        if cursor is self._acknowledged:
            return
        self._acknowledged = cursor
        offsets = {
            partition: offset
            for topic in self._topics
            for index, offset in cursor.get(topic, {}).get("offsets", {}).items()
            if self._is_owned(partition := TopicPartition(topic, int(index)))
        }
        self._keys.prune(offsets)
        if self._committer:
            self._committer.offsets = offsets

    def close(self) -> None:
        self._resources.close()

    def _is_owned(self, partition: TopicPartition) -> bool:
        shard_index, shard_count = self._shard
        return get_shard_index(partition.topic, partition.partition, shard_count) == shard_index

    def _build_cursor(self) -> Cursor:
        for (topic, index), state in self._fetcher.partitions.items():
            if state.returned:
                self._cursors[topic].set_position(index, state.returned)
        cursor: Cursor = msgspec.to_builtins(self._cursors)
        return cursor

    def _fetch(self, timeout: float) -> Batch:
        try:
            batch = self._fetcher.read(timeout)
        except errors.KafkaError as error:
            if failures.is_permanent(error):
                raise
            self._fetch_error = error
            return Batch()
        if len(batch) or all(state.is_caught_up for state in self._fetcher.partitions.values()):
            self._fetch_error = None
        return batch

    def _process_monitor_result(self) -> None:
        result = self._monitor.result
        if result is None or result is self._monitor_result:
            return
        self._monitor_result = result
        try:
            if isinstance(result, Exception):
                raise result
            self._apply_snapshot(result)
        except errors.KafkaError as error:
            if failures.is_permanent(error):
                raise
            self._outage = error

    def _apply_snapshot(self, snapshot: TopicSnapshot) -> None:
        self._previous_losses, self._unconfirmed_losses = self._unconfirmed_losses, Counter()
        for topic in self._topics:
            if topic in snapshot.topic_ids:
                self._check_topic_id(topic, snapshot)
            elif self._confirm_loss(topic):
                raise self._create_missing_topic_error(topic)
        self._add_partitions(snapshot)
        self._update_end_offsets(snapshot)
        self._validate_partitions(snapshot)
        unavailable = [
            partition
            for partition, state in self._fetcher.partitions.items()
            if partition not in snapshot.ends and (self._follow or not state.is_caught_up)
        ]
        names = metadata.format_partitions(unavailable)
        self._outage = errors.LeaderNotAvailableError(names) if unavailable else None

    def _confirm_loss(self, subject: object) -> bool:
        """Count a snapshot that shows the loss of `subject`. Return whether enough have."""
        if self._previous_losses[subject] + 1 >= CONFIRMATION_COUNT:
            return True
        self._unconfirmed_losses[subject] = self._previous_losses[subject] + 1
        return False

    def _add_partitions(self, snapshot: TopicSnapshot) -> None:
        """A run that does not follow reads only the partitions that existed at its start."""
        partitions = self._fetcher.partitions
        if self._follow or not self._has_returned_cursor or not partitions:
            for partition in sorted(snapshot.leaders.keys() - partitions.keys()):
                position = self._cursors[partition.topic].get_position(partition.partition)
                self._fetcher.add_partition(partition, position)

    def _update_end_offsets(self, snapshot: TopicSnapshot) -> None:
        for partition, state in self._fetcher.partitions.items():
            if not (end := snapshot.ends.get(partition)):
                continue
            if state.end_offset is None or (self._follow and not state.is_validated):
                state.end_offset = end.offset
            elif self._follow:
                state.end_offset = max(state.end_offset, end.offset)
            elif end.offset < state.end_offset and self._confirm_loss((partition, "end")):
                name = metadata.format_partition(partition)
                self._report_loss(
                    f"{name} was truncated from offset {state.end_offset} to {end.offset}"
                )
                state.end_offset = end.offset

    def _validate_partitions(self, snapshot: TopicSnapshot) -> None:
        positions = {
            partition: state.fetched
            for partition, state in self._fetcher.partitions.items()
            if not state.is_validated and partition in snapshot.ends
        }
        if not positions:
            return
        validate = partial(validate_positions, snapshot=snapshot, positions=positions)
        validations = {
            partition: validation
            for partition, validation in self._monitor.call_admin(validate).items()
            if validation.is_certain or self._confirm_loss(partition)
        }
        if losses := [validation.loss for validation in validations.values() if validation.loss]:
            self._report_loss("; ".join(losses))
        for partition, validation in validations.items():
            self._fetcher.start_fetching(partition, validation.position)

    def _check_topic_id(self, topic: str, snapshot: TopicSnapshot) -> None:
        topic_id = snapshot.topic_ids[topic]
        if topic not in self._cursors:
            self._cursors[topic] = self._create_cursor(topic, snapshot)
        elif self._cursors[topic].id != topic_id:
            self._report_loss(f"the topic {topic} was deleted and recreated, or is another topic")
            self._build_cursor()
            self._fetcher.discard_buffers()
            self._cursors[topic] = TopicCursor(topic_id, {})

    def _create_cursor(self, topic: str, snapshot: TopicSnapshot) -> TopicCursor:
        """A partition that is not in the cursor, such as a new one, is read from its start."""
        cursor = TopicCursor(snapshot.topic_ids[topic], {})
        if self._start_timestamp != metadata.EARLIEST:
            positions = self._monitor.call_admin(
                lambda admin: find_start_positions(admin, snapshot, topic, self._start_timestamp)
            )
            if missing := {key for key in snapshot.leaders if key.topic == topic} - set(positions):
                raise errors.LeaderNotAvailableError(metadata.format_partitions(missing))
            for partition, position in positions.items():
                cursor.set_position(partition.partition, position)
        return cursor

    def _create_missing_topic_error(self, topic: str) -> InputError:
        if self._has_returned_cursor:
            return InputError(f"the topic {topic} was deleted while it was being read")
        all_topics = self._monitor.call_admin(lambda admin: admin.list_topics())
        names = sorted(name for name in all_topics if not name.startswith("__"))
        return InputError(
            f"Kafka at {self._clients.servers} has no topic {topic}; "
            f"it has {', '.join(names[:20]) or 'none'}"
        )

    def _report_loss(self, loss: str) -> None:
        if not self._options.skip_lost:
            raise InputError(
                f"{loss}; to continue with the remaining records, run once with --kafka-skip-lost"
            )
        logs.warning("continuing after lost input", loss=loss)

    def _update_health(self) -> None:
        """Set `lag` and `is_reachable`, and raise if a run that is not live has stalled."""
        partitions = self._fetcher.partitions
        self.lag = sum(
            max(state.end_offset - state.returned.offset, 0)
            for state in partitions.values()
            if state.returned and state.end_offset
        )
        stall_timeout = 2 * self._clients.request_timeout
        stalled = [
            key for key, state in partitions.items() if state.stalled_seconds > stall_timeout
        ]
        error = self._outage or self._fetch_error
        if stalled and not error:
            error = errors.KafkaTimeoutError(
                f"no records from {metadata.format_partitions(stalled)}"
            )
        if stalled and not self._outage and time.monotonic() > self._reconnect_time:
            # The consumer never bootstraps again by itself, even if all its brokers are gone.
            self._fetcher.close()
            self._reconnect_time = time.monotonic() + stall_timeout
        if error and self.is_reachable:
            logs.warning("retrying the Kafka input", cause=failures.describe_error(error))
        elif not error and not self.is_reachable:
            logs.info("the Kafka input has recovered", servers=self._clients.servers)
        self.is_reachable = error is None
        unfinished = [state for state in partitions.values() if not state.is_caught_up]
        stalled_seconds = min((state.stalled_seconds for state in unfinished), default=0)
        if error and not self._is_live and stalled_seconds > failures.OUTAGE_TIMEOUT_SECONDS:
            raise error
