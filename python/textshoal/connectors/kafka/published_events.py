"""Reads back the latest events of a run from its topic, for a migration."""

import math

import msgspec

from textshoal.connectors.kafka.output_topics import OutputTopics
from textshoal.results import Event


class _ShardField(msgspec.Struct):
    shard: int = 0


def read_events_after(topics: OutputTopics, topic: str, shard: int, last_event: int) -> list[Event]:
    """Return the events of `shard` whose `seq` exceeds `last_event`, in order."""
    events = []
    for records in topics.read_backwards(topic):
        later_seq = math.inf
        for record in records:
            try:
                if msgspec.json.decode(record.value or b"", type=_ShardField).shard != shard:
                    continue
                event = msgspec.json.decode(record.value, type=Event)
            except msgspec.DecodeError:
                continue
            # A `seq` that does not decrease belongs to an earlier run on the same topic.
            if not last_event < event.seq < later_seq:
                break
            events.append(event)
            later_seq = event.seq
    return sorted(events, key=lambda event: event.seq)
