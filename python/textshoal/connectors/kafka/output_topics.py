"""Creation and inspection of the output topics and the marker topic."""

import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, closing, suppress
from functools import cached_property
from typing import Any, Self

from kafka import TopicPartition, errors
from kafka.admin import ConfigResource, ConfigResourceType

from textshoal._support import logs
from textshoal.connectors.kafka import metadata
from textshoal.connectors.kafka.client import ClientFactory
from textshoal.connectors.kafka.failures import BrokerError
from textshoal.connectors.kafka.internals import Consumer, get_broker_ids
from textshoal.connectors.kafka.markers import Marker, decode_marker
from textshoal.errors import StateError

DEFAULT_MAX_MESSAGE_BYTES = 1_048_588
RETRY_INTERVAL_SECONDS = 0.05

_MARKER_CONFIG = {"cleanup.policy": "compact"}
_COMPACTED_TOPIC = {"configs": _MARKER_CONFIG}
_MARKER_TOPIC: dict[str, Any] = {"num_partitions": 1, "configs": _MARKER_CONFIG}
_BACKWARD_RANGE_LENGTH = 2_000
_TRANSACTION_LOG = "__transaction_state"

Offsets = dict[TopicPartition, int]


class OutputTopics:
    """A short-lived connection. A method raises a transient error if a partition is unavailable."""

    def __init__(self, clients: ClientFactory, topics: Collection[str], marker_topic: str) -> None:
        self.marker_partition = TopicPartition(marker_topic, 0)
        self.timeout = clients.request_timeout
        self._clients = clients
        self._topics = sorted({*topics, marker_topic})
        self._resources = ExitStack()
        self._consumers: dict[bool, Consumer] = {}
        self.admin = self._resources.enter_context(closing(clients.create_admin()))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    def create_missing(self, compacted_topic: str | None = None) -> None:
        existing = metadata.describe_topics(self.admin, self._topics)
        for topic in self._topics:
            if topic not in existing:
                layouts = {
                    self.marker_partition.topic: _MARKER_TOPIC,
                    compacted_topic: _COMPACTED_TOPIC,
                }
                layout = layouts.get(topic, {})
                try:
                    with suppress(errors.TopicAlreadyExistsError):
                        self.admin.create_topics({topic: layout})
                except errors.AuthorizationError:
                    raise BrokerError(
                        f"the topic {topic} does not exist, and creating it requires the Create ACL"
                    ) from None
                self.admin.wait_for_topics([topic])

    @cached_property
    def _configs(self) -> dict[str, dict[str, str]]:
        return metadata.describe_configs(self.admin, "topic", self._topics)

    def get_max_message_bytes(self) -> dict[str, int]:
        return {
            topic: int(config.get("max.message.bytes", DEFAULT_MAX_MESSAGE_BYTES))
            for topic, config in self._configs.items()
        }

    def warn_unless_compacted(self, topic: str) -> None:
        if (policy := self._configs[topic].get("cleanup.policy", "compact")) != "compact":
            logs.warning(
                "retention will delete the rows of old clusters: set cleanup.policy=compact",
                topic=topic,
                policy=policy,
            )

    def ensure_marker_is_compacted(self) -> None:
        """With `cleanup.policy=delete`, retention would delete the marker of an idle run."""
        topic = self.marker_partition.topic
        config = self._configs[topic]
        policy = config.get("cleanup.policy", "compact")
        limits = {config.get("retention.ms"), config.get("retention.bytes")}
        if "delete" not in policy or limits == {"-1"}:
            return
        resource = ConfigResource(ConfigResourceType.TOPIC, topic, _MARKER_CONFIG)
        results = self.admin.alter_configs([resource], raise_on_unknown=False, incremental=True)
        if results["topic"][topic] != "OK":
            raise StateError(
                f"the marker topic {topic} has cleanup.policy={policy}, so retention would delete "
                "the marker: set cleanup.policy=compact"
            )
        logs.warning("set cleanup.policy=compact on the marker topic", topic=topic, was=policy)

    def check_transaction_log(self) -> None:
        """Fail early if the cluster cannot create its transaction log. Needs cluster ACLs."""
        setting = "transaction.state.log.replication.factor"
        with suppress(errors.AuthorizationError):
            if metadata.describe_topics(self.admin, [_TRANSACTION_LOG]):
                return
            broker_ids = get_broker_ids(self.admin)
            [config] = metadata.describe_configs(
                self.admin, "broker", [str(broker_ids[0])]
            ).values()
            if int(config.get(setting, 1)) > len(broker_ids):
                raise BrokerError(
                    f"Kafka at {self._clients.servers} cannot start a transaction: {setting} is "
                    f"{config[setting]}, but the broker count is {len(broker_ids)}. Lower it and "
                    "transaction.state.log.min.isr, or start more brokers"
                )

    def list_offsets(self, timestamp: int, *, read_committed: bool = True) -> Offsets:
        """Return the offset at `timestamp` of every partition of the topics that exist."""
        deadline = time.monotonic() + self.timeout
        while True:
            leaders = metadata.collect_leaders(metadata.describe_topics(self.admin, self._topics))
            positions = metadata.list_offsets(
                self.admin, leaders, timestamp, read_committed=read_committed
            )
            if not (unavailable := leaders.keys() - positions.keys()):
                return {partition: position.offset for partition, position in positions.items()}
            if time.monotonic() > deadline:
                raise errors.LeaderNotAvailableError(metadata.format_partitions(unavailable))
            time.sleep(4 * RETRY_INTERVAL_SECONDS)

    def find_nonempty_topics(self) -> set[str]:
        starts, ends = self.list_offsets(metadata.EARLIEST), self.list_offsets(metadata.LATEST)
        topics = {key.topic for key, end in ends.items() if end > starts.get(key, 0)}
        return topics - {self.marker_partition.topic}

    def read_last_marker(self, *, read_committed: bool = True) -> Marker | None:
        """Search backwards in growing ranges, because aborted markers also occupy offsets."""
        partition = self.marker_partition
        first = self.list_offsets(metadata.EARLIEST).get(partition)
        end = self.list_offsets(metadata.LATEST, read_committed=read_committed).get(partition)
        if first is None or end is None:
            raise errors.UnknownTopicOrPartitionError(partition.topic)
        range_length = 16
        while end > first:
            start = max(end - range_length, first)
            if records := list(self._read({partition: range(start, end)}, read_committed)):
                return decode_marker(records[-1].value or b"", partition.topic)
            end, range_length = start, range_length * 8
        return None

    def read_backwards(self, topic: str) -> list[Iterator[Any]]:
        """Return a lazy iterator for each partition: its committed records, latest first."""
        starts, ends = self.list_offsets(metadata.EARLIEST), self.list_offsets(metadata.LATEST)

        def read_partition(partition: TopicPartition) -> Iterator[Any]:
            first = starts.get(partition, 0)
            for end in range(ends[partition], first, -_BACKWARD_RANGE_LENGTH):
                offsets = range(max(end - _BACKWARD_RANGE_LENGTH, first), end)
                yield from reversed(list(self._read({partition: offsets}, read_committed=True)))

        return [read_partition(partition) for partition in ends if partition.topic == topic]

    def find_lost_records(self, offsets: Offsets) -> Offsets:
        """Return those `offsets` whose record was aborted or truncated, not expired or compacted.

        An offset that an open transaction precedes is only checked for truncation.
        """
        starts, stable_ends = (
            self.list_offsets(metadata.EARLIEST),
            self.list_offsets(metadata.LATEST),
        )
        ends = self.list_offsets(metadata.LATEST, read_committed=False)
        offsets = {key: offset for key, offset in offsets.items() if key.topic in self._topics}
        truncated = {key: offset for key, offset in offsets.items() if offset >= ends.get(key, 0)}
        stable = {
            key: offset
            for key, offset in offsets.items()
            if starts.get(key, 0) <= offset < stable_ends.get(key, 0)
        }
        missing = self._find_missing(stable, read_committed=True)
        compactable = {
            key: offset
            for key, offset in missing.items()
            if "compact" in self._configs[key.topic].get("cleanup.policy", "compact")
        }
        compacted = self._find_missing(compactable, read_committed=False)
        return truncated | {key: offset for key, offset in missing.items() if key not in compacted}

    def find_record_after(self, last_offsets: Offsets) -> TopicPartition | None:
        """Return an output partition that has a committed record after `last_offsets`."""
        starts = self.list_offsets(metadata.EARLIEST)
        ranges = {
            key: range(max(last_offsets.get(key, -1) + 1, starts.get(key, 0)), end)
            for key, end in self.list_offsets(metadata.LATEST).items()
            if key != self.marker_partition
        }
        record = next(self._read(ranges, read_committed=True), None)
        return record and TopicPartition(record.topic, record.partition)

    def _find_missing(self, offsets: Offsets, *, read_committed: bool) -> Offsets:
        ranges = {key: range(offset, offset + 1) for key, offset in offsets.items()}
        present = {
            (record.topic, record.partition) for record in self._read(ranges, read_committed)
        }
        return {key: offset for key, offset in offsets.items() if key not in present}

    def _read(self, ranges: Mapping[TopicPartition, range], read_committed: bool) -> Iterator[Any]:
        if not (pending := {key: offsets for key, offsets in ranges.items() if offsets}):
            return
        consumer = self._get_consumer(read_committed)
        consumer.assign(list(pending))
        consumer.resume(*pending)
        for partition, offsets in pending.items():
            consumer.seek(partition, offsets.start)
        deadline = time.monotonic() + self.timeout
        while pending:
            if time.monotonic() > deadline:
                names = metadata.format_partitions(pending)
                raise errors.KafkaTimeoutError(f"reading {names} timed out")
            for partition, records in consumer.poll(timeout_ms=20).items():
                yield from (record for record in records if record.offset in ranges[partition])
            for partition, offsets in list(pending.items()):
                if consumer.get_position(partition).offset >= offsets.stop:
                    consumer.pause(partition)
                    del pending[partition]

    def _get_consumer(self, read_committed: bool) -> Consumer:
        if read_committed not in self._consumers:
            isolation_level = "read_committed" if read_committed else "read_uncommitted"
            self._consumers[read_committed] = self._clients.create_consumer(
                isolation_level=isolation_level, fetch_max_wait_ms=10, retry_backoff_ms=10
            )
            self._resources.callback(self._consumers[read_committed].close, timeout_ms=1000)
        return self._consumers[read_committed]
