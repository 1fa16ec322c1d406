"""The runtime types of the log. `schema_v1` and `schema_v2` have their stored forms."""

import operator
import zlib
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

import msgspec

from textshoal._core import ChangeSet
from textshoal._model import Model, get_engine_identity
from textshoal.commands import ApplyMergePlan, Command, EraseTraces, Refine
from textshoal.results import Assignments, Counts

type Cursor = dict[str, Any]
"""A source's read position, as JSON values. It is logged with each batch, so keep it small."""

type OutputChannel = Literal["out", "events", "rejects", "clusters_out"]
"""A stream of output lines, named after the field of `RunOptions` that has its destination."""

OUTPUT_CHANNELS: tuple[OutputChannel, ...] = ("out", "events", "rejects", "clusters_out")


@dataclass(frozen=True, slots=True)
class LogPosition:
    """The progress of a run after a log entry."""

    sequence: int = 0
    """The number of entries so far."""
    log_hash: str = ""
    """A chained hash of the entries so far."""
    output_checksum: int = 0
    """The CRC-32 of all channels' output so far. Only a run with a log computes it."""
    record_count: int = 0
    counts: Counts = field(default=Counts(0, 0, 0, 0, 0))
    plan_count: int = 0
    """The number of merge plans applied."""
    cursors: dict[str, Cursor] = field(default_factory=dict)
    is_refined: bool = False
    """Whether no record has arrived since the last full refinement."""


@dataclass(frozen=True, slots=True)
class Checkpoint:
    """Everything in a snapshot except the model."""

    run_id: str
    position: LogPosition
    sink_checkpoints: dict[str, Any]
    """The result of `Sink.create_checkpoint`, by sink name."""
    engine_identity: dict[str, str] = field(default_factory=get_engine_identity)
    """The versions of the scorer and the analyzer that wrote the log after this snapshot."""
    initial_entry_count: int = 0
    """The number of log entries that were written with this snapshot, and so are committed."""
    superseded_log_hashes: list[str] = field(default_factory=list)
    """The hashes of a log that a migration replaced, which a sink's marker may still refer to."""


@dataclass(frozen=True, slots=True)
class LogEntry:
    command: Command
    cursors: dict[str, Cursor]
    """The cursors that this entry advances, by source name."""
    payload: bytes | None = None
    """The serialized batch of an `Ingest`, if a reader thread has computed it in advance."""
    published_line_counts: dict[OutputChannel, int] = field(default_factory=dict)
    """After a migration: the number of leading output lines that were published before it."""
    archive_sequence: int = 0
    """Until the entry is applied: the last entry that its `archived_documents` reflect."""


class Output:
    """The result of one log entry, and the position after it."""

    def __init__(
        self,
        result: Assignments,
        position: LogPosition,
        shard: int | None,
        published_line_counts: dict[OutputChannel, int],
    ) -> None:
        self._published_line_counts = published_line_counts
        self.result = result
        self.position = position
        self.shard = shard
        self.purged_ids: tuple[str, ...] = ()
        """The documents that get a tombstone."""
        self._lines: dict[OutputChannel, bytes] = {}

    def get_changes(self) -> ChangeSet:
        """Return the rows for the archive, which the run must have."""
        assert self.result.changes
        return self.result.changes

    def serialize(self, channel: OutputChannel) -> bytes:
        """Return the JSON Lines to publish on `channel`."""
        lines = self.serialize_all(channel)
        if published_count := self._published_line_counts.get(channel):
            rows = lines.splitlines(keepends=True)
            # A move is not the result of a record, and so is not counted.
            indices = [i for i, row in enumerate(rows) if "moved" not in msgspec.json.decode(row)]
            return b"".join(rows[indices[:published_count][-1] + 1 :]) if indices else lines
        return lines

    def serialize_all(self, channel: OutputChannel) -> bytes:
        """Return the JSON Lines of `channel`, including any that were published before."""
        if channel not in self._lines:
            match channel:
                case "out":
                    lines = self.result.assignment_lines(self.shard)
                case "events":
                    lines = self.result.event_lines(self.shard)
                case "rejects":
                    lines = self.result.reject_lines(self.shard)
                case "clusters_out":
                    lines = self.result.cluster_lines(self.shard)
            self._lines[channel] = lines
        return self._lines[channel]


def apply_entry(model: Model, entry: LogEntry, previous: LogPosition) -> Output:
    """Execute `entry`, live or in a replay. The log then updates the hash and the checksum."""
    command, settings = entry.command, model.settings
    result = model.execute(command)
    position = replace(
        previous,
        sequence=previous.sequence + 1,
        record_count=previous.record_count + len(result),
        counts=Counts(*map(operator.add, previous.counts, result.counts, strict=True)),
        plan_count=previous.plan_count + isinstance(command, ApplyMergePlan),
        cursors=previous.cursors | entry.cursors,
        is_refined=isinstance(command, Refine) or (previous.is_refined and not len(result)),
    )
    shard = settings.shard if settings.shards > 1 else None
    output = Output(result, position, shard, entry.published_line_counts)
    if isinstance(command, EraseTraces):
        output.purged_ids = command.document_ids
    return output


def compute_output_checksum(output: Output) -> int:
    """Extend the checksum of the position that `apply_entry` returned with the entry's output."""
    checksum = output.position.output_checksum
    for channel in OUTPUT_CHANNELS:
        checksum = zlib.crc32(output.serialize(channel), checksum)
    return checksum


class StoredEntry(NamedTuple):
    """An entry as read from the log."""

    entry: LogEntry
    log_hash: str
    output_checksum: int | None
    """The checksum after this entry. Format 1 has none for its last entry."""
    event_count: int | None
    """The number of events up to and including this entry. Format 1 has none."""
