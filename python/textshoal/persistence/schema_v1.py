"""State directory format 1, which is only read. The field names are stored: do not change them."""

import zlib
from collections.abc import Sequence
from typing import Any, Literal

import msgspec

from textshoal._core import Batch
from textshoal.commands import (
    ApplyMergePlan,
    BeginMaintenance,
    Command,
    FinishMaintenance,
    Ingest,
    MergeModel,
    Refine,
)
from textshoal.persistence.entries import Checkpoint, LogEntry, LogPosition, StoredEntry
from textshoal.persistence.frames import Frame
from textshoal.persistence.shards import ShardManifest, ShardProgress
from textshoal.results import Counts

VERSION = 1


class _Position(msgspec.Struct):
    step: int
    chain: str
    digest: int
    records: int
    counts: tuple[int, int, int, int, int]
    plans: int
    cursors: dict[str, dict[str, Any]]
    refined: bool


class _Checkpoint(msgspec.Struct):
    run: str
    position: _Position
    marks: dict[str, Any]


class _EntryHeader(msgspec.Struct):
    kind: Literal["records", "refine", "begin_upkeep", "finish_upkeep", "adopt", "merge"]
    cursors: dict[str, dict[str, Any]]
    digest: int
    """The output checksum before this entry."""


class _Shard(msgspec.Struct):
    records: int
    refined: bool
    events: int
    copied: dict[Literal["out", "events", "rejects"], int]


class _Manifest(msgspec.Struct):
    places: list[_Shard]
    generation: int
    plans: int
    plan: bytes | None
    marks: dict[str, Any]


def compute_snapshot_checksum(header: bytes, model: bytes) -> int:
    """`model` is covered only by its own checksum."""
    return zlib.crc32(header)


def decode_checkpoint(data: bytes) -> Checkpoint:
    stored = msgspec.json.decode(data, type=_Checkpoint)
    position = LogPosition(
        sequence=stored.position.step,
        log_hash=stored.position.chain,
        output_checksum=stored.position.digest,
        record_count=stored.position.records,
        counts=Counts(*stored.position.counts),
        plan_count=stored.position.plans,
        cursors=stored.position.cursors,
        is_refined=stored.position.refined,
    )
    return Checkpoint(stored.run, position, stored.marks, engine_identity={})


def decode_entries(frames: Sequence[Frame]) -> list[StoredEntry]:
    headers = [msgspec.json.decode(frame.header, type=_EntryHeader) for frame in frames]
    checksums = [*(header.digest for header in headers[1:]), None]
    return [
        StoredEntry(
            LogEntry(_decode_command(header, frame.payload), header.cursors),
            frame.log_hash,
            checksum,
            event_count=None,
        )
        for frame, header, checksum in zip(frames, headers, checksums, strict=False)
    ]


def _decode_command(header: _EntryHeader, payload: bytes) -> Command:
    match header.kind:
        case "records":
            return Ingest(Batch.from_bytes(payload))
        case "refine":
            return Refine()
        case "begin_upkeep":
            return BeginMaintenance()
        case "finish_upkeep":
            return FinishMaintenance()
        case "adopt":
            return ApplyMergePlan(payload)
        case "merge":
            return MergeModel(payload)


def decode_manifest(data: bytes) -> ShardManifest:
    stored = msgspec.msgpack.decode(data, type=_Manifest)
    shards = [
        ShardProgress(shard.records, shard.refined, stored.plans, dict(shard.copied.items()))
        for shard in stored.places
    ]
    return ShardManifest(shards, stored.generation, stored.plan, stored.marks, engine_identity={})
