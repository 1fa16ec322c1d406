"""Topic metadata and partition offsets. One failed broker does not fail a whole request."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from kafka import KafkaAdminClient, TopicPartition, errors
from kafka.admin import ConfigResource, ConfigResourceType
from kafka.protocol.consumer import ListOffsetsRequest, OffsetForLeaderEpochRequest

from textshoal.connectors.kafka.internals import UNKNOWN_EPOCH, FetchPosition, send_to_brokers

EARLIEST, LATEST = -2, -1
"""The timestamps that select the start and the end of a partition."""

OFFSET_TIMEOUT_SECONDS = 5.0


class Leader(NamedTuple):
    broker_id: int
    """Negative if the partition has no leader."""
    epoch: int


class TopicMetadata(NamedTuple):
    id: str
    leaders: dict[TopicPartition, Leader]


Leaders = Mapping[TopicPartition, Leader]


def format_partition(partition: TopicPartition) -> str:
    return f"{partition.topic}/{partition.partition}"


def format_partitions(partitions: Iterable[TopicPartition]) -> str:
    names = [format_partition(partition) for partition in sorted(partitions)]
    return ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")


def describe_topics(admin: KafkaAdminClient, topics: Collection[str]) -> dict[str, TopicMetadata]:
    """Return the metadata of those `topics` that exist."""
    existing = {}
    for topic in admin.describe_topics(list(topics)):
        name, error_type = topic["name"], errors.for_code(topic["error_code"])
        if error_type is errors.NoError:
            leaders = {
                TopicPartition(name, partition["partition_index"]): Leader(
                    partition["leader_id"], partition.get("leader_epoch", UNKNOWN_EPOCH)
                )
                for partition in topic["partitions"]
            }
            existing[name] = TopicMetadata(
                str(topic.get("topic_id")), dict(sorted(leaders.items()))
            )
        elif error_type is not errors.UnknownTopicOrPartitionError:
            raise error_type(name)
    return existing


def collect_leaders(topics: Mapping[str, TopicMetadata]) -> dict[TopicPartition, Leader]:
    return {key: leader for topic in topics.values() for key, leader in topic.leaders.items()}


def describe_configs(
    admin: KafkaAdminClient, resource_type: str, names: Collection[str]
) -> dict[str, dict[str, str]]:
    """Return each `topic`'s or `broker`'s config: empty without the DescribeConfigs ACL."""
    resources = [ConfigResource(ConfigResourceType[resource_type.upper()], name) for name in names]
    configs = admin.describe_configs(resources, config_filter="all").get(resource_type, {})
    return {
        name: {key: entry["value"] for key, entry in configs.get(name, {}).items()}
        for name in names
    }


def list_offsets(
    admin: KafkaAdminClient, leaders: Leaders, timestamp: int, *, read_committed: bool = True
) -> dict[TopicPartition, FetchPosition]:
    """Return the first offset from `timestamp`, or -1 if none. Omit unavailable partitions."""

    def create_partition(partition: TopicPartition) -> Any:
        return ListOffsetsRequest.ListOffsetsTopic.ListOffsetsPartition(
            partition_index=partition.partition,
            current_leader_epoch=leaders[partition].epoch,
            timestamp=timestamp,
        )

    requests = {
        broker_id: ListOffsetsRequest(
            replica_id=-1, isolation_level=int(read_committed), topics=topics, min_version=2
        )
        for broker_id, topics in _group_by_leader(leaders, create_partition)
    }
    return {
        TopicPartition(topic.name, result.partition_index): FetchPosition(
            result.offset, UNKNOWN_EPOCH if result.leader_epoch is None else result.leader_epoch
        )
        for response in send_to_brokers(admin, requests, OFFSET_TIMEOUT_SECONDS)
        for topic in response.topics
        for result in topic.partitions
        if _has_succeeded(result, topic.name)
    }


def list_epoch_end_offsets(
    admin: KafkaAdminClient, leaders: Leaders, epochs: Mapping[TopicPartition, int]
) -> dict[TopicPartition, FetchPosition]:
    """Return where each of `epochs` ends in the log, or -1. Omit unavailable partitions."""

    def create_partition(partition: TopicPartition) -> Any:
        return OffsetForLeaderEpochRequest.OffsetForLeaderTopic.OffsetForLeaderPartition(
            partition=partition.partition,
            current_leader_epoch=leaders[partition].epoch,
            leader_epoch=epochs[partition],
        )

    selected = {partition: leaders[partition] for partition in epochs}
    requests = {
        broker_id: OffsetForLeaderEpochRequest(replica_id=-1, topics=topics)
        for broker_id, topics in _group_by_leader(selected, create_partition)
    }
    return {
        TopicPartition(topic.topic, result.partition): FetchPosition(
            result.end_offset, result.leader_epoch
        )
        for response in send_to_brokers(admin, requests, OFFSET_TIMEOUT_SECONDS)
        for topic in response.topics
        for result in topic.partitions
        if _has_succeeded(result, topic.topic)
    }


def _group_by_leader(
    leaders: Leaders, create_partition: Callable[[TopicPartition], Any]
) -> Iterator[tuple[int, list[tuple[str, list[Any]]]]]:
    groups: defaultdict[int, defaultdict[str, list[Any]]] = defaultdict(lambda: defaultdict(list))
    for partition, leader in leaders.items():
        if leader.broker_id >= 0:
            groups[leader.broker_id][partition.topic].append(create_partition(partition))
    return ((broker_id, list(topics.items())) for broker_id, topics in groups.items())


def _has_succeeded(result: Any, topic: str) -> bool:
    error_type = errors.for_code(result.error_code)
    if issubclass(error_type, errors.AuthorizationError):
        raise error_type(topic)
    return error_type is errors.NoError
