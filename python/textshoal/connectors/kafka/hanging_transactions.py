"""Completes transactions whose COMMIT or ABORT control record never reached a partition.

A broker crash can lose these records after the coordinator has logged the transaction as
complete. The partition then takes the outcome of the producer's next transaction, so that
aborted records appear or committed ones vanish. The marker's offsets give the correct outcome.
"""

import time

from kafka import errors

from textshoal._support import logs
from textshoal.connectors.kafka.failures import BrokerError
from textshoal.connectors.kafka.markers import Marker
from textshoal.connectors.kafka.metadata import LATEST, format_partitions
from textshoal.connectors.kafka.output_topics import RETRY_INTERVAL_SECONDS, Offsets, OutputTopics
from textshoal.connectors.kafka.producer import TransactionalProducer
from textshoal.errors import StateError


def resolve_hanging_transactions(
    topics: OutputTopics, producer: TransactionalProducer
) -> Marker | None:
    """Call after fencing, when no transaction should be open. Return the committed marker."""
    hanging = _find_hanging_transactions(topics, producer.producer_id)
    marker = topics.read_last_marker()
    if not hanging:
        return marker
    committed = set()
    if topics.marker_partition in hanging:
        pending = topics.read_last_marker(read_committed=False)
        if pending is None or pending.offsets is None:
            raise _create_unknown_outcome_error(hanging)
        if _can_commit(topics, pending, hanging):
            marker = pending
            committed.add(topics.marker_partition)
    if marker and marker.offsets is None:
        raise _create_unknown_outcome_error(hanging)
    last_offsets = marker.get_last_offsets() if marker else {}
    committed |= {key for key, start in hanging.items() if start <= last_offsets.get(key, -1)}
    aborted = hanging.keys() - committed
    logs.warning(
        "completing a hanging Kafka transaction",
        commit=format_partitions(committed),
        abort=format_partitions(aborted),
    )
    producer.write_control_records(committed, commit=True)
    producer.write_control_records(aborted, commit=False)
    deadline = time.monotonic() + topics.timeout
    while hanging := _find_hanging_transactions(topics, producer.producer_id):
        if time.monotonic() > deadline:
            raise errors.KafkaTimeoutError(f"a transaction is open on {format_partitions(hanging)}")
        time.sleep(RETRY_INTERVAL_SECONDS)
    return marker


def wait_until_stable(topics: OutputTopics, offsets: Offsets, timeout: float) -> Offsets:
    """Wait until no open transaction covers `offsets`. Return those still covered at `timeout`."""
    deadline = time.monotonic() + timeout
    while offsets:
        ends = topics.list_offsets(LATEST)
        offsets = {key: offset for key, offset in offsets.items() if key in ends}
        offsets = {key: offset for key, offset in offsets.items() if offset >= ends[key]}
        if not offsets or time.monotonic() > deadline:
            break
        time.sleep(RETRY_INTERVAL_SECONDS)
    return offsets


def _find_hanging_transactions(topics: OutputTopics, producer_id: int) -> Offsets:
    """Return the first offset of each partition's open transaction of `producer_id`."""
    ends = topics.list_offsets(LATEST, read_committed=False)
    unstable = wait_until_stable(topics, {key: end - 1 for key, end in ends.items()}, timeout=0)
    try:
        states = topics.admin.describe_producers(unstable)
    except errors.TopicAuthorizationFailedError:
        # Without the Read ACL, only waiting distinguishes another shard's transaction.
        if not (unstable := wait_until_stable(topics, unstable, topics.timeout)):
            return {}
        raise BrokerError(
            f"a transaction is open on {format_partitions(unstable)}, and completing it requires "
            "the Read ACL on the output topics"
        ) from None
    hanging = {}
    for partition, state in states.items():
        for producer in state.active_producers:
            start = producer.current_transaction_start_offset
            if start >= 0 and producer.producer_id == producer_id:
                hanging[partition] = start
            elif start >= 0 and partition == topics.marker_partition:
                raise _create_unknown_outcome_error({partition: start})
    return hanging


def _can_commit(topics: OutputTopics, marker: Marker, hanging: Offsets) -> bool:
    """Return whether each of the records of `marker` is either committed or still open."""
    last_offsets = marker.get_last_offsets()
    completed = {key: offset for key, offset in last_offsets.items() if key not in hanging}
    if unstable := wait_until_stable(topics, completed, topics.timeout):
        raise errors.KafkaTimeoutError(f"a transaction is open on {format_partitions(unstable)}")
    return not topics.find_lost_records(last_offsets)


def _create_unknown_outcome_error(hanging: Offsets) -> StateError:
    return StateError(
        f"{format_partitions(hanging)} has a hanging transaction with an unknown outcome: "
        "end it with `kafka-transactions.sh abort`, and run the same command again"
    )
