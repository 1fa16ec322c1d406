"""Loads the model of a state directory. Read-only, so it works beside a running service."""

from pathlib import Path

from textshoal._model import Model
from textshoal.errors import StateError
from textshoal.persistence.files import contains_run, list_numbered_files
from textshoal.persistence.manifest import read_manifest
from textshoal.persistence.migration import PublishedOutput, rewrite_entries, split_log
from textshoal.persistence.recovery import Recovery, read_recovery

_MAX_READ_RETRIES = 5


def load_model[M: Model](directory: Path, model_type: type[M], threads: int | None) -> M:
    """Return the model as of the last committed entry. The shards of a sharded run are merged."""
    if manifest := read_manifest(directory):
        shard_directories = manifest.get_shard_directories(directory)
        first, *others = (load_model(path, model_type, threads) for path in shard_directories)
        first.merge(*others)
        return first
    if not contains_run(directory):
        raise StateError(f"{directory} is not a state directory: it has no snapshot")
    recovery = _read_with_retries(directory, model_type, threads)
    checkpoint = recovery.checkpoint
    committed_count = recovery.committed_sequence - checkpoint.position.sequence
    del recovery.entries[max(committed_count, checkpoint.initial_entry_count) :]
    recovery, stale_entries = split_log(recovery) if recovery.needs_migration else (recovery, [])
    position = checkpoint.position
    for output in recovery.replay():
        position = output.position
    if stale_entries:
        for entry in rewrite_entries(recovery.model, position, stale_entries, PublishedOutput()):
            recovery.model.execute(entry.command)
    return recovery.model


def _read_with_retries[M: Model](
    directory: Path, model_type: type[M], threads: int | None
) -> Recovery[M]:
    """A concurrent writer deletes old files after each snapshot, which can fail a read."""
    for _ in range(_MAX_READ_RETRIES):
        snapshot_paths = list_numbered_files(directory, "snapshot")
        try:
            return read_recovery(directory, model_type, threads)
        except StateError, FileNotFoundError:
            if snapshot_paths == list_numbered_files(directory, "snapshot"):
                raise
    return read_recovery(directory, model_type, threads)
