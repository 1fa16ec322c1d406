"""State directory format 2. The field names and tags are stored.

A field with a default, or a new command, can be added within this format.
"""

import zlib
from collections.abc import Sequence
from typing import Any

import msgspec

from textshoal._core import Batch
from textshoal.commands import (
    ApplyMergePlan,
    BeginMaintenance,
    CombineClusterRows,
    Command,
    Configure,
    ConfigureOutputs,
    EraseTraces,
    FinishMaintenance,
    Ingest,
    MergeClusterIds,
    MergeModel,
    PublishClusters,
    Refine,
    RepublishMemberships,
    ReserveIdentifiers,
)
from textshoal.persistence.entries import (
    Checkpoint,
    LogEntry,
    LogPosition,
    OutputChannel,
    StoredEntry,
)
from textshoal.persistence.frames import Frame
from textshoal.persistence.shards import ShardManifest, ShardProgress
from textshoal.results import Counts

VERSION = 2


class _Checkpoint(msgspec.Struct, kw_only=True):
    run_id: str
    sequence: int
    log_hash: str
    output_checksum: int
    record_count: int
    document_count: int
    duplicate_count: int
    removal_count: int
    reject_count: int
    event_count: int
    replacement_count: int
    plan_count: int
    is_refined: bool
    cursors: dict[str, dict[str, Any]]
    sink_checkpoints: dict[str, Any]
    engine_identity: dict[str, str]
    initial_entry_count: int
    superseded_log_hashes: list[str]


class _Ingest(msgspec.Struct, tag="ingest"):
    """The payload is the batch."""

    archived_documents: str | None = None


class _Refine(msgspec.Struct, tag="refine"):
    pass


class _BeginMaintenance(msgspec.Struct, tag="begin_maintenance"):
    pass


class _FinishMaintenance(msgspec.Struct, tag="finish_maintenance"):
    pass


class _Configure(msgspec.Struct, tag="configure"):
    strictness: float | None
    scorer_path: str | None
    scorer_json: str | None


class _ApplyMergePlan(msgspec.Struct, tag="apply_merge_plan"):
    """The payload is the plan."""


class _MergeModel(msgspec.Struct, tag="merge_model"):
    """The payload is the model."""


class _ReserveIdentifiers(msgspec.Struct, tag="reserve_identifiers"):
    cluster_count: int
    event_count: int


class _MergeClusterIds(msgspec.Struct, tag="merge_cluster_ids"):
    pairs: tuple[tuple[int, int], ...]


class _RepublishMemberships(msgspec.Struct, tag="republish_memberships"):
    start_position: int
    document_ids: tuple[str, ...]


class _ConfigureOutputs(msgspec.Struct, tag="configure_outputs"):
    cluster_consumers: tuple[str, ...]
    publish_moves: bool


class _PublishClusters(msgspec.Struct, tag="publish_clusters"):
    pass


class _CombineClusterRows(msgspec.Struct, tag="combine_cluster_rows"):
    """The payload is the lines."""


class _EraseTraces(msgspec.Struct, tag="erase_traces"):
    document_ids: tuple[str, ...]


type _Command = (
    _Ingest
    | _Refine
    | _BeginMaintenance
    | _FinishMaintenance
    | _Configure
    | _ApplyMergePlan
    | _MergeModel
    | _ReserveIdentifiers
    | _MergeClusterIds
    | _RepublishMemberships
    | _ConfigureOutputs
    | _PublishClusters
    | _CombineClusterRows
    | _EraseTraces
)


class _EntryHeader(msgspec.Struct, omit_defaults=True):
    command: _Command
    cursors: dict[str, dict[str, Any]]
    output_checksum: int
    """The checksum after this entry."""
    event_count: int
    """The total after this entry."""
    published_line_counts: dict[OutputChannel, int] = {}


class _Shard(msgspec.Struct):
    record_count: int
    is_refined: bool
    plan_count: int
    spool_offsets: dict[OutputChannel, int]


class _Manifest(msgspec.Struct):
    format: int
    shards: list[_Shard]
    generation: int
    pending_plan: bytes | None
    sink_checkpoints: dict[str, Any]
    engine_identity: dict[str, str]


def compute_snapshot_checksum(header: bytes, model: bytes) -> int:
    return zlib.crc32(model, zlib.crc32(header))


def encode_checkpoint(checkpoint: Checkpoint) -> bytes:
    position = checkpoint.position
    stored = _Checkpoint(
        run_id=checkpoint.run_id,
        sequence=position.sequence,
        log_hash=position.log_hash,
        output_checksum=position.output_checksum,
        record_count=position.record_count,
        document_count=position.counts.documents,
        duplicate_count=position.counts.duplicates,
        removal_count=position.counts.removals,
        reject_count=position.counts.rejects,
        event_count=position.counts.events,
        replacement_count=position.counts.replacements,
        plan_count=position.plan_count,
        is_refined=position.is_refined,
        cursors=position.cursors,
        sink_checkpoints=checkpoint.sink_checkpoints,
        engine_identity=checkpoint.engine_identity,
        initial_entry_count=checkpoint.initial_entry_count,
        superseded_log_hashes=checkpoint.superseded_log_hashes,
    )
    return msgspec.json.encode(stored)


def decode_checkpoint(data: bytes) -> Checkpoint:
    stored = msgspec.json.decode(data, type=_Checkpoint)
    counts = Counts(
        documents=stored.document_count,
        duplicates=stored.duplicate_count,
        removals=stored.removal_count,
        rejects=stored.reject_count,
        events=stored.event_count,
        replacements=stored.replacement_count,
    )
    position = LogPosition(
        sequence=stored.sequence,
        log_hash=stored.log_hash,
        output_checksum=stored.output_checksum,
        record_count=stored.record_count,
        counts=counts,
        plan_count=stored.plan_count,
        cursors=stored.cursors,
        is_refined=stored.is_refined,
    )
    return Checkpoint(
        stored.run_id,
        position,
        stored.sink_checkpoints,
        stored.engine_identity,
        stored.initial_entry_count,
        stored.superseded_log_hashes,
    )


def encode_entry(entry: LogEntry, position: LogPosition) -> tuple[bytes, bytes]:
    """Return the frame header and payload of `entry`, which resulted in `position`."""
    command, payload = _encode_command(entry)
    header = _EntryHeader(
        command,
        entry.cursors,
        position.output_checksum,
        position.counts.events,
        entry.published_line_counts,
    )
    return msgspec.json.encode(header), payload


def _encode_command(entry: LogEntry) -> tuple[_Command, bytes]:
    match entry.command:
        case Ingest(batch, archived):
            return _Ingest(
                archived.decode() if archived else None
            ), entry.payload or batch.to_bytes()
        case Refine():
            return _Refine(), b""
        case BeginMaintenance():
            return _BeginMaintenance(), b""
        case FinishMaintenance():
            return _FinishMaintenance(), b""
        case Configure(strictness, scorer_path, scorer_json):
            return _Configure(strictness, scorer_path, scorer_json), b""
        case ApplyMergePlan(plan):
            return _ApplyMergePlan(), plan
        case MergeModel(model):
            return _MergeModel(), model
        case ReserveIdentifiers(cluster_count, event_count):
            return _ReserveIdentifiers(cluster_count, event_count), b""
        case MergeClusterIds(pairs):
            return _MergeClusterIds(pairs), b""
        case ConfigureOutputs(cluster_consumers, publish_moves):
            return _ConfigureOutputs(cluster_consumers, publish_moves), b""
        case PublishClusters():
            return _PublishClusters(), b""
        case CombineClusterRows(lines):
            return _CombineClusterRows(), lines
        case EraseTraces(document_ids):
            return _EraseTraces(document_ids), b""
        case RepublishMemberships(start_position, document_ids):
            return _RepublishMemberships(start_position, document_ids), b""


def decode_entries(frames: Sequence[Frame]) -> list[StoredEntry]:
    entries = []
    for frame in frames:
        header = msgspec.json.decode(frame.header, type=_EntryHeader)
        command = _decode_command(header.command, frame.payload)
        entry = LogEntry(command, header.cursors, None, header.published_line_counts)
        entries.append(
            StoredEntry(entry, frame.log_hash, header.output_checksum, header.event_count)
        )
    return entries


def _decode_command(command: _Command, payload: bytes) -> Command:
    match command:
        case _Ingest(archived):
            return Ingest(Batch.from_bytes(payload), archived.encode() if archived else None)
        case _Refine():
            return Refine()
        case _BeginMaintenance():
            return BeginMaintenance()
        case _FinishMaintenance():
            return FinishMaintenance()
        case _Configure(strictness, scorer_path, scorer_json):
            return Configure(strictness, scorer_path, scorer_json)
        case _ApplyMergePlan():
            return ApplyMergePlan(payload)
        case _MergeModel():
            return MergeModel(payload)
        case _ReserveIdentifiers():
            return ReserveIdentifiers(command.cluster_count, command.event_count)
        case _MergeClusterIds():
            return MergeClusterIds(command.pairs)
        case _ConfigureOutputs():
            return ConfigureOutputs(command.cluster_consumers, command.publish_moves)
        case _PublishClusters():
            return PublishClusters()
        case _CombineClusterRows():
            return CombineClusterRows(payload)
        case _EraseTraces():
            return EraseTraces(command.document_ids)
        case _RepublishMemberships():
            return RepublishMemberships(command.start_position, command.document_ids)


def encode_manifest(manifest: ShardManifest) -> bytes:
    shards = [
        _Shard(shard.record_count, shard.is_refined, shard.plan_count, shard.spool_offsets)
        for shard in manifest.shards
    ]
    stored = _Manifest(
        VERSION,
        shards,
        manifest.generation,
        manifest.pending_plan,
        manifest.sink_checkpoints,
        manifest.engine_identity,
    )
    return msgspec.msgpack.encode(stored)


def decode_manifest(data: bytes) -> ShardManifest:
    stored = msgspec.msgpack.decode(data, type=_Manifest)
    shards = [
        ShardProgress(shard.record_count, shard.is_refined, shard.plan_count, shard.spool_offsets)
        for shard in stored.shards
    ]
    return ShardManifest(
        shards,
        stored.generation,
        stored.pending_plan,
        stored.sink_checkpoints,
        stored.engine_identity,
    )
