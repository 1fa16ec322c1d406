"""Output to Kafka. Each transaction contains whole log entries and the marker that follows them."""

import secrets
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import msgspec
from kafka import TopicPartition, errors

from textshoal._support import logs
from textshoal.connectors.kafka import failures
from textshoal.connectors.kafka.claims import check_claim, check_may_claim, describe_lost_output
from textshoal.connectors.kafka.client import ClientFactory
from textshoal.connectors.kafka.hanging_transactions import (
    resolve_hanging_transactions,
    wait_until_stable,
)
from textshoal.connectors.kafka.markers import Marker
from textshoal.connectors.kafka.messages import (
    Message,
    build_messages,
    build_report_message,
    build_tombstones,
)
from textshoal.connectors.kafka.options import KafkaOptions, parse_address
from textshoal.connectors.kafka.output_topics import Offsets, OutputTopics
from textshoal.connectors.kafka.producer import (
    MAX_TRANSACTION_TIMEOUT_MS,
    TopicMessages,
    TransactionalProducer,
)
from textshoal.connectors.kafka.published_events import read_events_after
from textshoal.connectors.sink import Sink
from textshoal.errors import StateError, TextshoalError
from textshoal.persistence import Recovery
from textshoal.persistence.entries import OUTPUT_CHANNELS, Output
from textshoal.persistence.migration import PublishedOutput

RETRY_INTERVAL_SECONDS = 1.0
VISIBILITY_CHECK_SECONDS = 15.0
"""The interval between checks that committed output has become visible to consumers."""
MAX_TRANSACTION_BYTES = 4 << 20
"""Only a single log entry can exceed this."""
MAX_REPORT_BYTES = 900_000
RECORD_OVERHEAD_BYTES = 200


class KafkaSink(Sink):
    """Writes each output channel in `locations` to its topic, exactly once.

    Args:
        locations: The `kafka://` address of each channel, and of `report`.
        options: The connection options.
        recovery: The state that the output must be consistent with.
        reuse_topics: Accept topics that contain another run's records, or that have lost records.
        is_live: Retry an outage indefinitely.
    """

    def __init__(
        self,
        locations: Mapping[str, str],
        options: KafkaOptions,
        recovery: Recovery[Any],
        *,
        reuse_topics: bool,
        is_live: bool,
    ) -> None:
        self._clients = ClientFactory(list(locations.values()), options)
        self._topics = {channel: parse_address(url).topics[0] for channel, url in locations.items()}
        self._shard = recovery.model.settings.shard
        suffix = f"-{self._shard}" if self._shard else ""
        self._marker_topic = f"{next(iter(self._topics.values()))}.textshoal{suffix}"
        self._is_live = is_live
        self._writer_id = secrets.token_hex(8)
        self._previous_writer_id: str | None = None
        self._transaction_timeout_ms = self._clients.overrides.get("transaction_timeout_ms", 60_000)
        self._producer: TransactionalProducer | None = None
        self._unverified_offsets: Offsets = {}
        self._monitor_error: TextshoalError | None = None
        self._lock = threading.Lock()
        self._stopping = threading.Event()
        self._retry(partial(self._claim_output, recovery, reuse_topics), is_starting=True)
        threading.Thread(target=self._monitor, name="textshoal-kafka-output", daemon=True).start()

    def write(self, outputs: Sequence[Output]) -> None:
        messages: list[tuple[str, Callable[[], Iterable[Message]]]] = []
        byte_count = 0
        for output in outputs:
            position = output.position
            if position.sequence <= self._marker.sequence:
                self._check_replayed_output(output)
                continue
            for channel in OUTPUT_CHANNELS:
                if channel in self._topics and (lines := output.serialize(channel)):
                    messages.append(
                        (self._topics[channel], partial(build_messages, channel, lines))
                    )
                    byte_count += len(lines)
            if output.purged_ids and "out" in self._topics:
                messages.append((self._topics["out"], partial(build_tombstones, output.purged_ids)))
            if byte_count >= MAX_TRANSACTION_BYTES or output is outputs[-1]:
                self._commit(
                    partial(_iterate_messages, messages),
                    sequence=position.sequence,
                    log_hash=position.log_hash,
                    output_checksum=position.output_checksum,
                )
                messages, byte_count = [], 0

    def skip_replay(self, published: PublishedOutput, last_event: int) -> None:
        for channel in OUTPUT_CHANNELS:
            if channel in self._topics:
                published.sequences[channel] = self._marker.sequence
        if topic := self._topics.get("events"):
            with (
                failures.translate_errors(self._clients.servers),
                # Without the Read ACL, the events are unknown, as they are for a pipe.
                suppress(errors.TopicAuthorizationFailedError),
                self._open_topics() as topics,
            ):
                published.events = read_events_after(topics, topic, self._shard, last_event)

    def write_report(self, report: dict[str, Any]) -> None:
        topic = self._topics["report"]
        max_bytes = min(MAX_REPORT_BYTES, self._max_message_bytes[topic] - RECORD_OVERHEAD_BYTES)
        messages = [(topic, [build_report_message(report, max_bytes)])]
        self._commit(lambda: iter(messages), report_count=self._marker.report_count + 1)

    def stop_retrying(self) -> None:
        self._stopping.set()

    def close(self) -> None:
        self._stopping.set()
        with self._lock:
            try:
                if self._producer and not self._is_visible(self._unverified_offsets):
                    self._reconnect()
            except errors.KafkaError as error:
                logs.warning(
                    "cannot verify that the last commit is visible; the next run will",
                    cause=failures.describe_error(error),
                )
            finally:
                self._close_producer()

    def _check_replayed_output(self, output: Output) -> None:
        position, marker = output.position, self._marker
        is_last_committed = position.sequence == marker.sequence
        if is_last_committed and position.output_checksum != marker.output_checksum:
            raise StateError(
                f"replaying log entry {marker.sequence} gives different output than Kafka has: "
                "start a new run with a new --state directory, and --reuse-topics or other topics"
            )

    def _open_topics(self) -> OutputTopics:
        return OutputTopics(self._clients, self._topics.values(), self._marker_topic)

    def _claim_output(self, recovery: Recovery[Any], reuse_topics: bool) -> None:
        with self._open_topics() as topics:
            topics.check_transaction_log()
            clusters_topic = self._topics.get("clusters_out")
            topics.create_missing(clusters_topic)
            if clusters_topic:
                topics.warn_unless_compacted(clusters_topic)
            # A process that will be refused must not fence the current writer.
            check_may_claim(topics, recovery, reuse_topics)
            topics.ensure_marker_is_compacted()
            previous = self._connect(topics)
            marker = check_claim(topics, previous, recovery, reuse_topics)
        if previous and previous.writer_id != self._writer_id:
            self._previous_writer_id = previous.writer_id
        names = sorted({*marker.topics, *self._topics.values()})
        self._send_transaction(
            iter(()), msgspec.structs.replace(marker, writer_id=self._writer_id, topics=names)
        )

    def _connect(self, topics: OutputTopics) -> Marker | None:
        """Fence earlier producers, and return the committed marker."""
        self._close_producer()
        self._max_message_bytes = topics.get_max_message_bytes()
        self._producer = TransactionalProducer(
            self._clients, self._marker_topic, self._max_message_bytes, self._transaction_timeout_ms
        )
        self._producer.fence_predecessors()
        return resolve_hanging_transactions(topics, self._producer)

    def _reconnect(self) -> None:
        """Replace the producer. Only the marker shows whether a failed transaction committed."""
        with self._open_topics() as topics:
            self._check_writer(topics.read_last_marker())
            marker = self._connect(topics)
            self._check_writer(marker)
            if not marker or marker.writer_id != self._writer_id or self._is_older(marker):
                raise StateError(
                    f"Kafka has lost the committed marker in {self._marker_topic}: "
                    "run the same command again"
                )
            # Without the Read ACL on the output topics, this check is skipped.
            with suppress(errors.TopicAuthorizationFailedError):
                if lost_offsets := topics.find_lost_records(marker.get_last_offsets()):
                    raise StateError(describe_lost_output(lost_offsets))
        self._marker = marker

    def _is_older(self, marker: Marker) -> bool:
        current = self._marker
        return marker.sequence < current.sequence or marker.report_count < current.report_count

    def _check_writer(self, marker: Marker | None) -> None:
        """The previous writer's marker is the last one until the claim becomes visible."""
        if marker and marker.writer_id not in (self._writer_id, self._previous_writer_id):
            raise StateError(f"another process has taken over the output ({self._marker_topic})")

    def _commit(self, get_messages: Callable[[], Iterator[TopicMessages]], **changes: Any) -> None:
        """Commit the messages with a marker that has `changes`, unless that is already done."""

        def attempt_commit() -> None:
            if not self._producer:
                self._reconnect()
            marker = msgspec.structs.replace(self._marker, **changes)
            if marker != self._marker:
                self._send_transaction(get_messages(), marker)

        with self._lock:
            if self._monitor_error:
                raise self._monitor_error
            self._retry(attempt_commit)

    def _send_transaction(self, messages: Iterator[TopicMessages], marker: Marker) -> None:
        assert self._producer is not None
        start_time = time.monotonic()
        try:
            self._marker, marker_offset = self._producer.commit(messages, marker)
        except errors.KafkaError:
            # Under a quota, the coordinator would abort every attempt at the same timeout.
            if (time.monotonic() - start_time) * 1000 > self._transaction_timeout_ms:
                timeout_ms = min(4 * self._transaction_timeout_ms, MAX_TRANSACTION_TIMEOUT_MS)
                self._transaction_timeout_ms = max(timeout_ms, self._transaction_timeout_ms)
            raise
        marker_offsets = {TopicPartition(self._marker_topic, 0): marker_offset}
        self._unverified_offsets = self._marker.get_last_offsets() | marker_offsets

    def _retry(self, operation: Callable[[], None], *, is_starting: bool = False) -> None:
        """Call `operation` until it succeeds. Each failure closes the producer."""
        timeout = failures.OUTAGE_TIMEOUT_SECONDS
        deadline = None
        with failures.translate_errors(self._clients.servers):
            while True:
                try:
                    operation()
                    break
                except BaseException as error:
                    self._close_producer()
                    if not isinstance(error, errors.KafkaError) or failures.is_permanent(error):
                        raise
                    if deadline is None:
                        if is_starting and isinstance(error, failures.UnreachableError):
                            raise
                        deadline = time.monotonic() + timeout
                        self.is_reachable = False
                        cause = failures.describe_error(error)
                        logs.warning("retrying the Kafka output", cause=cause)
                    elif time.monotonic() > deadline and (is_starting or not self._is_live):
                        raise
                    if self._stopping.wait(RETRY_INTERVAL_SECONDS):
                        raise
        if not self.is_reachable:
            logs.info("the Kafka output has recovered", servers=self._clients.servers)
        self.is_reachable = True

    def _is_visible(self, offsets: Offsets) -> bool:
        with self._open_topics() as topics:
            return not wait_until_stable(topics, offsets, timeout=topics.timeout / 5)

    def _monitor(self) -> None:
        """A lost COMMIT record blocks consumers until the next write to that partition."""
        verified_offsets = None
        while not self._stopping.wait(VISIBILITY_CHECK_SECONDS):
            offsets = self._unverified_offsets
            try:
                # An outage is retried at the next interval.
                with suppress(errors.KafkaError):
                    if offsets is verified_offsets or self._is_visible(offsets):
                        verified_offsets = offsets
                        continue
                    with self._lock:
                        if not self._stopping.is_set():
                            self._retry(self._reconnect)
            except TextshoalError as error:
                self._monitor_error, self.is_reachable = error, False
                logs.error(str(error))
                return

    def _close_producer(self) -> None:
        if producer := self._producer:
            self._producer = None
            producer.close()


def _iterate_messages(
    outputs: Sequence[tuple[str, Callable[[], Iterable[Message]]]],
) -> Iterator[TopicMessages]:
    return ((topic, build()) for topic, build in outputs)
