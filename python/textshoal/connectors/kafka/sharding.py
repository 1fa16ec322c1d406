"""The assignment of partitions to shards. Importable without kafka-python."""

import zlib
from collections.abc import Sequence

from textshoal.connectors.source import Cursor


def get_shard_index(topic: str, partition_index: int, shard_count: int) -> int:
    return (zlib.crc32(topic.encode()) + partition_index) % shard_count


def merge_cursors(cursors: Sequence[Cursor]) -> Cursor:
    """Combine the cursors of all shards, taking each partition's position from its owner."""
    merged: Cursor = {}
    for shard_index, cursor in enumerate(cursors):
        for name, topic in cursor.items():
            target = merged.setdefault(name, {"id": topic["id"], "offsets": {}, "epochs": {}})
            for field in "offsets", "epochs":
                target[field] |= {
                    index: value
                    for index, value in topic.get(field, {}).items()
                    if get_shard_index(name, int(index), len(cursors)) == shard_index
                }
    return merged
