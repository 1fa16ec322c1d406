"""Serialization of output rows and reports as keyed Kafka messages."""

from collections.abc import Iterable
from typing import Any

import msgspec

from textshoal.persistence.entries import OutputChannel

Message = tuple[bytes, bytes | None]
"""A key, and a value or None for a tombstone."""


class _KeyFields(msgspec.Struct, gc=False):
    id: str | int | None = None
    cluster: int | None = None
    previous: int | None = None
    location: str | None = msgspec.field(default=None, name="place")


_DECODER = msgspec.json.Decoder(_KeyFields)


def build_messages(channel: OutputChannel, lines: bytes) -> Iterable[Message]:
    """Key assignments by document id, rejects by location, and other rows by cluster id."""
    rows = _DECODER.decode_lines(lines)
    if channel == "events":
        keys: list[object] = [row.previous if row.cluster is None else row.cluster for row in rows]
    else:
        keys = [row.location if channel == "rejects" else row.id for row in rows]
    return zip([str(key).encode() for key in keys], lines.splitlines(), strict=True)


def build_tombstones(document_ids: Iterable[str]) -> Iterable[Message]:
    return [(document_id.encode(), None) for document_id in document_ids]


def build_report_message(report: dict[str, Any], max_bytes: int) -> tuple[bytes, bytes]:
    """Drop the largest sections until `report` fits `max_bytes`, and list them in `omitted`."""
    sections = dict(report)
    omitted: list[str] = []
    value = msgspec.json.encode(sections)
    while len(value) > max_bytes and sections:
        omitted.append(max(sections, key=lambda name: len(msgspec.json.encode(sections[name]))))
        del sections[omitted[-1]]
        value = msgspec.json.encode(sections | {"omitted": omitted})
    return b"report", value
