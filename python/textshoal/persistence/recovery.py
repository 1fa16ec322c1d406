"""Reconstructs a run from its state directory, without writing to it."""

import secrets
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec

from textshoal._model import Model, get_engine_identity
from textshoal._support import logs
from textshoal.errors import FormatVersionError, StateError
from textshoal.persistence import schema_v1
from textshoal.persistence.entries import (
    Checkpoint,
    Cursor,
    LogPosition,
    Output,
    StoredEntry,
    apply_entry,
    compute_output_checksum,
)
from textshoal.persistence.files import COMMITTED_FILE, list_numbered_files
from textshoal.persistence.frames import read_frames
from textshoal.persistence.snapshots import Snapshot, read_snapshot

NEW_RUN_ADVICE = "to start a new run, give a new --state directory and new outputs"


@dataclass
class Recovery[M: Model = Model]:
    """A snapshot and the log entries after it."""

    checkpoint: Checkpoint
    model: M
    entries: list[StoredEntry] = field(default_factory=list)
    committed_sequence: int = 0
    """A lower bound on the last entry that every sink has received."""
    log_end: tuple[Path, int] | None = None
    """The file and end offset of the last entry."""

    @property
    def needs_migration(self) -> bool:
        """Whether the log has an older format, or was written with another scorer or analyzer."""
        return self.checkpoint.engine_identity != get_engine_identity()

    @property
    def last_sequence(self) -> int:
        return self.checkpoint.position.sequence + len(self.entries)

    def get_log_hash(self, sequence: int) -> str | None:
        """Return the log's hash after entry `sequence`, or None if the log does not hold it."""
        start = self.checkpoint.position
        hashes = [start.log_hash, *(stored.log_hash for stored in self.entries)]
        return dict(enumerate(hashes, start.sequence)).get(sequence)

    def get_cursors(self) -> dict[str, Cursor]:
        """Return each source's cursor at the end of the log."""
        cursors = dict(self.checkpoint.position.cursors)
        for stored in self.entries:
            cursors |= stored.entry.cursors
        return cursors

    def replay(self) -> Iterator[Output]:
        """Apply the entries to the model, and yield each one's verified output."""
        position = self.checkpoint.position
        for stored in self.entries:
            output = apply_entry(self.model, stored.entry, position)
            checksum = compute_output_checksum(output)
            if checksum != stored.output_checksum:
                raise StateError(
                    f"log entry {output.position.sequence} does not reproduce its recorded "
                    f"output: start and stop the build that wrote it or, {NEW_RUN_ADVICE}"
                )
            position = replace(output.position, log_hash=stored.log_hash, output_checksum=checksum)
            output.position = position
            yield output


def create_recovery[M: Model](model: M) -> Recovery[M]:
    """Return the starting point of a new run."""
    run_id = secrets.token_hex(8)
    return Recovery(Checkpoint(run_id, LogPosition(log_hash=run_id), {}), model)


def read_recovery[M: Model](
    directory: Path, model_type: type[M], threads: int | None
) -> Recovery[M]:
    committed_sequence = _read_committed_sequence(directory)
    try:
        snapshot, model = _load_newest_snapshot(directory, model_type, threads)
        frames = list(read_frames(directory, snapshot.checkpoint.position))
        start = snapshot.checkpoint.position.sequence
        expected_end = max(committed_sequence, start + snapshot.checkpoint.initial_entry_count)
        if start + len(frames) < expected_end:
            raise StateError(f"the log ends at entry {start + len(frames)} of {expected_end}")
    except FormatVersionError:
        raise
    except StateError as error:
        raise StateError(
            f"{directory}: {error}; restore it from a backup or, {NEW_RUN_ADVICE}"
        ) from None
    try:
        entries = snapshot.schema.decode_entries(frames)
    except (msgspec.DecodeError, StateError) as error:
        # The frames' hashes match, so this is not damage.
        raise FormatVersionError(f"{directory}: the log needs a newer textshoal: {error}") from None
    log_end = (frames[-1].path, frames[-1].end_offset) if frames else None
    return Recovery(snapshot.checkpoint, model, entries, committed_sequence, log_end)


def _read_committed_sequence(directory: Path) -> int:
    """The file is never synced, so a power failure may leave it stale or empty."""
    path = directory / COMMITTED_FILE
    digits = path.read_bytes() if path.exists() else b""
    return int(digits) if digits.isdigit() else 0


def _load_newest_snapshot[M: Model](
    directory: Path, model_type: type[M], threads: int | None
) -> tuple[Snapshot, M]:
    """Skip damaged snapshots. A version mismatch is no reason to use an older one."""
    errors: list[StateError] = []
    for path in reversed(list_numbered_files(directory, "snapshot").values()):
        try:
            loaded = _load_snapshot(path, model_type, threads)
        except FormatVersionError:
            raise
        except StateError as error:
            errors.append(error)
        else:
            if errors:
                logs.warning("falling back to an older snapshot", cause=errors[0])
            return loaded
    raise errors[0] if errors else StateError("its snapshots are missing")


def _load_snapshot[M: Model](
    path: Path, model_type: type[M], threads: int | None
) -> tuple[Snapshot, M]:
    snapshot = read_snapshot(path)
    try:
        return snapshot, model_type.from_bytes(snapshot.model, threads)
    except StateError as error:
        if snapshot.schema.VERSION == schema_v1.VERSION:
            raise StateError(f"{path.name}: {error}") from None
        # The snapshot's checksum covers the model, so this is not damage.
        raise FormatVersionError(f"{path}: {error}") from None
