"""The marker: a record, committed with each transaction, that states how far the output is."""

import msgspec
from kafka import TopicPartition

from textshoal.errors import StateError

MARKER_KEY = b"marker"


class Marker(msgspec.Struct, frozen=True):
    """The JSON names are a stored format."""

    run_id: str = msgspec.field(name="run")
    writer_id: str = msgspec.field(name="writer")
    """Identifies the process, so that a fenced process does not reclaim the output."""
    topics: list[str]
    sequence: int = msgspec.field(name="step")
    log_hash: str = msgspec.field(name="chain")
    output_checksum: int = msgspec.field(name="digest")
    report_count: int = msgspec.field(default=0, name="reports")
    offsets: dict[str, dict[int, int]] | None = None
    """The offset of the last record written to each topic and partition. None in format 1.

    A marker that has offsets was sent after the broker had acknowledged all of those records.
    """

    def get_last_offsets(self) -> dict[TopicPartition, int]:
        return {
            TopicPartition(topic, index): offset
            for topic, offsets in (self.offsets or {}).items()
            for index, offset in offsets.items()
        }

    def with_last_offsets(self, last_offsets: dict[TopicPartition, int]) -> Marker:
        offsets: dict[str, dict[int, int]] = {}
        for (topic, index), offset in sorted(last_offsets.items()):
            offsets.setdefault(topic, {})[index] = offset
        return msgspec.structs.replace(self, offsets=offsets)


def decode_marker(value: bytes, topic: str) -> Marker:
    try:
        return msgspec.json.decode(value, type=Marker)
    except msgspec.DecodeError:
        raise StateError(f"the topic {topic} contains a record that is not a marker") from None
