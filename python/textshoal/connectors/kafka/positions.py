"""The stored read positions, and their validation against the brokers' logs."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import NamedTuple

import msgspec
from kafka import KafkaAdminClient, TopicPartition

from textshoal.connectors.kafka import metadata
from textshoal.connectors.kafka.internals import UNKNOWN_EPOCH, FetchPosition
from textshoal.connectors.kafka.topic_monitor import TopicSnapshot
from textshoal.errors import InputError


class TopicCursor(msgspec.Struct):
    """One topic's part of the source's cursor. The keys are partition indices."""

    id: str
    offsets: dict[str, int]
    epochs: dict[str, int] = {}
    """Absent in format 1."""

    def get_position(self, index: int) -> FetchPosition | None:
        offset, epoch = self.offsets.get(str(index)), self.epochs.get(str(index), UNKNOWN_EPOCH)
        return None if offset is None else FetchPosition(offset, epoch)

    def set_position(self, index: int, position: FetchPosition) -> None:
        self.offsets[str(index)], self.epochs[str(index)] = position


class Validation(NamedTuple):
    position: FetchPosition
    """Where reading can continue."""
    loss: str | None = None
    is_certain: bool = True
    """False if a former leader with stale metadata would give the same response."""


def parse_start(start: str) -> int:
    """Convert `kafka.start` to the timestamp argument of `list_offsets`."""
    if start in ("earliest", "latest"):
        return metadata.EARLIEST if start == "earliest" else metadata.LATEST
    try:
        time = datetime.fromisoformat(start)
    except ValueError:
        raise InputError(
            f"kafka.start must be earliest, latest or an ISO 8601 time, got {start!r}"
        ) from None
    return max(int(time.replace(tzinfo=time.tzinfo or UTC).timestamp() * 1000), 0)


def find_start_positions(
    admin: KafkaAdminClient, snapshot: TopicSnapshot, topic: str, timestamp: int
) -> dict[TopicPartition, FetchPosition]:
    """Return the positions at `timestamp` of the available partitions of `topic`."""
    ends = {key: end for key, end in snapshot.ends.items() if key.topic == topic}
    if timestamp == metadata.LATEST:
        return ends
    positions = metadata.list_offsets(
        admin, {key: snapshot.leaders[key] for key in ends}, timestamp
    )
    return {key: found if found.offset >= 0 else ends[key] for key, found in positions.items()}


def validate_positions(
    admin: KafkaAdminClient,
    snapshot: TopicSnapshot,
    positions: Mapping[TopicPartition, FetchPosition | None],
) -> dict[TopicPartition, Validation]:
    """Check `positions`, of which None means the log start. Omit unavailable partitions."""
    leaders = {key: snapshot.leaders[key] for key in positions if key in snapshot.ends}
    starts = metadata.list_offsets(admin, leaders, metadata.EARLIEST)
    epochs = {
        key: position.leader_epoch
        for key, position in positions.items()
        if key in starts and position and position.leader_epoch != UNKNOWN_EPOCH
    }
    epoch_ends = metadata.list_epoch_end_offsets(admin, leaders, epochs)
    return {
        key: _validate(key, positions[key], start.offset, snapshot.ends[key], epoch_ends.get(key))
        for key, start in starts.items()
        if key not in epochs or key in epoch_ends
    }


def _validate(
    partition: TopicPartition,
    position: FetchPosition | None,
    start_offset: int,
    end: FetchPosition,
    epoch_end: FetchPosition | None,
) -> Validation:
    name = metadata.format_partition(partition)
    if position is None:
        return Validation(FetchPosition(start_offset))
    offset = position.offset
    if offset < start_offset:
        loss = f"{start_offset - offset} unread records of {name} were deleted"
        return Validation(FetchPosition(start_offset), loss)
    if epoch_end and epoch_end.offset >= offset:
        return Validation(FetchPosition(offset, epoch_end.leader_epoch))
    if epoch_end and epoch_end.offset >= 0:
        loss = (
            f"the log of {name} was truncated to offset {epoch_end.offset} after it had been read "
            f"up to {offset}, so any unread records that followed are lost"
        )
        return Validation(epoch_end, loss)
    if epoch_end:
        loss = f"the log of {name} was replaced: it has no leader epoch {position.leader_epoch}"
        return Validation(FetchPosition(start_offset), loss, is_certain=False)
    if offset > end.offset:
        loss = f"{name} ends at offset {end.offset}, but was read up to {offset}"
        return Validation(end, loss, is_certain=False)
    return Validation(position)
