"""Uses of kafka-python's private attributes. With `corrupt_records`, the reason for its pin."""

import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from kafka import (
    KafkaAdminClient,
    KafkaConsumer,
    KafkaProducer,
    OffsetAndMetadata,
    TopicPartition,
    errors,
)
from kafka.consumer.fetcher import Fetcher

from textshoal.connectors.kafka.corrupt_records import TolerantRecords
from textshoal.connectors.kafka.failures import is_permanent

UNKNOWN_EPOCH = -1


class FetchPosition(NamedTuple):
    """The next offset to read, and the leader epoch of the record before it."""

    offset: int
    leader_epoch: int = UNKNOWN_EPOCH


class Consumer(KafkaConsumer):
    """A consumer that tolerates corrupt records and exposes leader epochs and stable offsets."""

    def __init__(self, **config: Any) -> None:
        # `TolerantRecords` verifies the checksums.
        super().__init__(
            enable_auto_commit=False, auto_offset_reset="none", check_crcs=False, **config
        )
        self.last_stable_offsets: dict[TopicPartition, int] = {}
        self._handle_fetch_response = self._fetcher._handle_fetch_response
        self._fetcher._handle_fetch_response = self._record_stable_offsets
        self._fetcher.PartitionRecords = self._create_partition_records

    def set_position(self, partition: TopicPartition, position: FetchPosition) -> None:
        """Seek with a leader epoch, so that the broker detects a truncated log."""
        self.last_stable_offsets.pop(partition, None)
        state = self._subscription.assignment[partition]
        state.seek(OffsetAndMetadata(position.offset, "", position.leader_epoch))

    def get_position(self, partition: TopicPartition) -> FetchPosition:
        position = self._subscription.assignment[partition].position
        return FetchPosition(position.offset, position.leader_epoch)

    def _record_stable_offsets(self, *arguments: Any) -> None:
        for topic in arguments[-1].responses:
            for data in topic.partitions:
                if not data.error_code:
                    partition = TopicPartition(topic.topic, data.partition_index)
                    self.last_stable_offsets[partition] = data.last_stable_offset
        self._handle_fetch_response(*arguments)

    def _create_partition_records(
        self, offset: int, partition: TopicPartition, records: Any, **options: Any
    ) -> Any:
        parsed = Fetcher.PartitionRecords(offset, partition, TolerantRecords(records), **options)
        # Otherwise an empty response resets the epoch, which disables truncation detection.
        parsed.leader_epoch = self.get_position(partition).leader_epoch
        return parsed


def send_to_brokers(
    admin: KafkaAdminClient, requests: Mapping[int, Any], timeout: float
) -> list[Any]:
    """Send each request to its broker id concurrently. Omit the responses of failed brokers."""
    manager = admin._manager
    deadline = time.monotonic() + timeout

    async def send_requests() -> list[Any]:
        futures, responses = [], []
        for broker_id, request in requests.items():
            try:
                futures.append(manager.send(request, node_id=broker_id))
            except errors.UnknownBrokerIdError:
                manager.cluster.request_update()
        for future in futures:
            timeout_ms = max(deadline - time.monotonic(), 0) * 1000
            try:
                responses.append(await manager.wait_for(future, timeout_ms))
            except errors.KafkaError as error:
                if is_permanent(error):
                    raise
        return responses

    return list(manager.run(send_requests))


def get_broker_ids(admin: KafkaAdminClient) -> list[int]:
    return [broker.node_id for broker in admin._manager.cluster.brokers()]


def get_producer_id(producer: KafkaProducer) -> int:
    return int(producer._transaction_manager.producer_id_and_epoch.producer_id)


def add_to_transaction(producer: KafkaProducer, partitions: Iterable[TopicPartition]) -> None:
    """Have the transaction write its control record to `partitions`, without sending records."""
    for partition in partitions:
        producer._transaction_manager.maybe_add_partition_to_transaction(partition)
    producer._sender.wakeup()


def is_in_transaction(producer: KafkaProducer, partition: TopicPartition) -> bool:
    if error := producer._transaction_manager.last_error:
        raise error
    return bool(producer._transaction_manager.is_partition_added(partition))


def is_throttled(producer: KafkaProducer) -> bool:
    client = producer._sender._client
    return any(client.throttle_delay(broker.node_id) for broker in client.cluster.brokers())


def force_close(producer: KafkaProducer) -> None:
    """`close` starts with a flush, and leaves the sender thread running if that times out."""
    producer._sender.force_close()
    # Releases a thread that is blocked in `commit_transaction`.
    producer._transaction_manager.authentication_failed(errors.Cancelled())
    with suppress(errors.KafkaError):
        producer.close(timeout=1)


def describe_record(future: Any) -> tuple[str, int]:
    """Return the topic and value size of the record that `send` returned `future` for."""
    return future._produce_future.topic_partition.topic, future.args[-2]
