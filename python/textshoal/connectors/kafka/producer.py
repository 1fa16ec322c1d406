"""A transactional producer whose operations time out only when they make no progress."""

import time
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from typing import Any

import msgspec
from kafka import TopicPartition, errors
from kafka.partitioner import murmur2

from textshoal.connectors.kafka import internals
from textshoal.connectors.kafka.client import ClientFactory
from textshoal.connectors.kafka.failures import BrokerError, call_with_timeout
from textshoal.connectors.kafka.markers import MARKER_KEY, Marker
from textshoal.connectors.kafka.messages import Message

BATCH_BYTES = 256 << 10
MAX_TRANSACTION_TIMEOUT_MS = 900_000
"""The default of the broker's `transaction.max.timeout.ms`."""

TopicMessages = tuple[str, Iterable[Message]]


class TransactionalProducer:
    """Not usable after any error. The transactional id is the name of `marker_topic`."""

    def __init__(
        self,
        clients: ClientFactory,
        marker_topic: str,
        max_message_bytes: Mapping[str, int],
        transaction_timeout_ms: int,
    ) -> None:
        self._marker_partition = TopicPartition(marker_topic, 0)
        self._timeout = 2 * clients.request_timeout
        config = {
            "linger_ms": 50,
            "retry_backoff_ms": 10,
            "batch_size": BATCH_BYTES,
            "max_request_size": max(*max_message_bytes.values(), 1 << 20),
            "max_block_ms": int(self._timeout * 1000),
            "delivery_timeout_ms": MAX_TRANSACTION_TIMEOUT_MS,
        } | clients.overrides
        config["batch_size"] = min(config["batch_size"], *max_message_bytes.values())
        config["transaction_timeout_ms"] = transaction_timeout_ms
        self._producer = clients.create_producer(**config, transactional_id=marker_topic)

    @property
    def producer_id(self) -> int:
        return internals.get_producer_id(self._producer)

    def fence_predecessors(self) -> None:
        """On return, the coordinator has completed or aborted the previous transaction."""
        try:
            self._producer.init_transactions()
        except errors.KafkaTimeoutError:
            raise errors.KafkaTimeoutError(
                f"no transaction coordinator responded in {self._timeout:g} seconds; check that "
                "transaction.state.log.replication.factor does not exceed the broker count"
            ) from None
        except errors.KafkaError as error:
            if "InvalidTransactionTimeout" not in str(error):
                raise
            raise BrokerError(
                "the transaction timeout exceeds the broker's transaction.max.timeout.ms: "
                "set transaction_timeout_ms in kafka.client, or raise the broker's limit"
            ) from None

    def commit(self, messages: Iterable[TopicMessages], marker: Marker) -> tuple[Marker, int]:
        """Commit `messages` and `marker`. Return the marker as written, and its offset."""
        producer = self._producer
        producer.begin_transaction()
        internals.add_to_transaction(producer, [self._marker_partition])
        futures: list[Any] = []
        for topic, pairs in messages:
            partition_count = len(producer.partitions_for(topic))
            futures += [
                producer.send(topic, value, key, None, _choose_partition(key, partition_count))
                for key, value in pairs
            ]
        self._wait_for_acknowledgements(futures)
        last_offsets = {future.value.topic_partition: future.value.offset for future in futures}
        marker = marker.with_last_offsets(marker.get_last_offsets() | last_offsets)
        value = msgspec.json.encode(marker)
        future = producer.send(self._marker_partition.topic, value, MARKER_KEY, partition=0)
        self._wait_for_acknowledgements([future])
        call_with_timeout(producer.commit_transaction, self._timeout, "the commit")
        return marker, future.value.offset

    def write_control_records(
        self, partitions: Collection[TopicPartition], *, commit: bool
    ) -> None:
        """End an empty transaction on `partitions`, which also ends any that hangs there."""
        if not partitions:
            return
        producer = self._producer
        producer.begin_transaction()
        internals.add_to_transaction(producer, partitions)
        deadline = time.monotonic() + self._timeout
        while not all(internals.is_in_transaction(producer, key) for key in partitions):
            if time.monotonic() > deadline:
                raise errors.KafkaTimeoutError("adding partitions to the transaction timed out")
            time.sleep(0.01)
        end_transaction = producer.commit_transaction if commit else producer.abort_transaction
        call_with_timeout(end_transaction, self._timeout, "ending a hanging transaction")

    def _wait_for_acknowledgements(self, futures: list[Any]) -> None:
        """Check every future: `commit_transaction` can succeed after a record has failed."""
        deadline = time.monotonic() + self._timeout
        while futures:
            # `flush` also raises when it splits an oversized batch, which is not a failure.
            with suppress(errors.KafkaError):
                self._producer.flush(1)
            pending = [future for future in futures if not future.succeeded()]
            for future in pending:
                if future.failed():
                    raise self._describe_failure(future)
            if len(pending) < len(futures) or internals.is_throttled(self._producer):
                deadline = time.monotonic() + self._timeout
            elif time.monotonic() > deadline:
                raise errors.KafkaTimeoutError(
                    f"no record was acknowledged in {self._timeout:g} seconds"
                )
            if futures := pending:
                time.sleep(0.001)

    def _describe_failure(self, future: Any) -> Exception:
        error: Exception = future.exception
        if isinstance(error, errors.MessageSizeTooLargeError | errors.RecordListTooLargeError):
            topic, value_size = internals.describe_record(future)
            return BrokerError(
                f"a record of {value_size} bytes exceeds max.message.bytes of the topic {topic}: "
                "raise that limit, and run the same command again"
            )
        return error

    def close(self) -> None:
        internals.force_close(self._producer)


def _choose_partition(key: bytes, partition_count: int) -> int:
    """Kafka's default partitioner, without its metadata lookups for each record."""
    return 0 if partition_count == 1 else int(murmur2(key) & 0x7FFFFFFF) % partition_count
