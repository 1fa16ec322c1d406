"""Changes the number of shards of a stopped Kafka run."""

import math
import shutil
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import msgspec

from textshoal._model import Model, create_merge_plan
from textshoal._support import logs
from textshoal._support.filesystem import sync_directory
from textshoal.archive import Archive
from textshoal.archive.importing import import_archives
from textshoal.commands import ApplyMergePlan, Command, MergeModel
from textshoal.connectors.kafka.key_index import KEY_INDEX_FILE, KeyIndex
from textshoal.connectors.kafka.sharding import merge_cursors
from textshoal.errors import StateError
from textshoal.persistence.directory import check_settings, write_run
from textshoal.persistence.entries import Cursor, LogEntry
from textshoal.persistence.files import (
    ARCHIVE_FILE,
    contains_run,
    delete_numbered_files,
    find_archives,
)
from textshoal.persistence.manifest import read_manifest, write_manifest
from textshoal.persistence.recovery import Recovery, create_recovery, read_recovery
from textshoal.persistence.shards import ShardManifest
from textshoal.runtime.options import RunOptions
from textshoal.sharding.spool import get_spool_path


def open_manifest(
    directory: Path, options: RunOptions, overrides: Mapping[str, Any], default_shard_count: int
) -> ShardManifest:
    """Return the stored manifest or a new one. Reshard first if `options` asks for that."""
    manifest = read_manifest(directory)
    shard_count = options.workers or default_shard_count
    if manifest is None and not contains_run(directory):
        return ShardManifest.create(shard_count)
    if manifest and options.workers in (None, manifest.shard_count):
        return manifest
    if not options.reshard:
        flag = f"--workers {manifest.shard_count}" if manifest else "no --workers"
        raise StateError(f"{directory} was created with {flag}: give the same, or add --reshard")
    return _reshard(directory, manifest, overrides, shard_count)


def _reshard(
    directory: Path,
    old_manifest: ShardManifest | None,
    overrides: Mapping[str, Any],
    shard_count: int,
) -> ShardManifest:
    """Writing the new manifest is the commit point: until then, the old shards are the run."""
    old_directories = old_manifest.get_shard_directories(directory) if old_manifest else [directory]
    old_runs = [read_recovery(path, Model, None) for path in old_directories]
    check_settings(directory, old_runs[0].model.settings, overrides)
    if any(run.entries for run in old_runs) or (
        old_manifest and _has_unfinished_round(directory, old_manifest)
    ):
        raise StateError(
            f"{directory} did not stop cleanly: start and stop it with its old --workers, "
            "then reshard"
        )
    cursors = {"kafka": _merge_kafka_cursors(directory, old_runs)}
    manifest = ShardManifest.create(shard_count)
    manifest.generation = old_manifest.generation + 1 if old_manifest else 1
    manifest.sink_checkpoints = (old_manifest or old_runs[0].checkpoint).sink_checkpoints
    for progress in manifest.shards:
        progress.plan_count = 1
    settings = msgspec.structs.asdict(old_runs[0].model.settings)
    plan = create_merge_plan(run.model.create_shard_summary() for run in old_runs)
    for shard, shard_directory in enumerate(manifest.get_shard_directories(directory)):
        # These are logged, so that the shard publishes their events when it first opens.
        commands: list[Command] = [
            *(MergeModel(run.model.to_bytes()) for run in old_runs[shard::shard_count]),
            ApplyMergePlan(plan),
        ]
        model = Model(**settings | {"shard": shard, "shards": shard_count})
        shutil.rmtree(shard_directory, ignore_errors=True)
        shard_directory.mkdir(mode=0o700)
        with closing(KeyIndex(shard_directory)) as keys:
            keys.import_shards(old_directories, (shard, shard_count))
        _copy_archives(old_directories[shard::shard_count], shard_directory)
        entries = [LogEntry(command, cursors) for command in commands]
        write_run(shard_directory, create_recovery(model).checkpoint, model, entries)
    sync_directory(directory)
    write_manifest(directory, manifest)
    if old_manifest:
        for path in old_directories:
            shutil.rmtree(path)
    else:
        delete_numbered_files(directory, before=math.inf)
        for path in directory.glob(f"{ARCHIVE_FILE}*"):
            path.unlink()
        (directory / KEY_INDEX_FILE).unlink(missing_ok=True)
    logs.info("changed the number of shards", before=len(old_directories), now=shard_count)
    return manifest


def _copy_archives(old_directories: Sequence[Path], shard_directory: Path) -> None:
    if paths := find_archives(old_directories):
        with closing(Archive(shard_directory / ARCHIVE_FILE)) as archive:
            with archive.update() as transaction:
                import_archives(transaction, paths)
            archive.sync()


def _has_unfinished_round(directory: Path, manifest: ShardManifest) -> bool:
    shards = zip(manifest.get_shard_directories(directory), manifest.shards, strict=True)
    return bool(manifest.pending_plan) or any(
        get_spool_path(shard_directory, channel).stat().st_size != offset
        for shard_directory, progress in shards
        for channel, offset in progress.spool_offsets.items()
    )


def _merge_kafka_cursors(directory: Path, runs: Sequence[Recovery]) -> Cursor:
    """Return the positions of all partitions. A new shard ignores those that it does not own."""
    cursors = [run.get_cursors() for run in runs]
    if any(cursor.keys() - {"kafka"} for cursor in cursors):
        raise StateError(f"{directory} has read files or feeds: only a Kafka run can be resharded")
    return merge_cursors([cursor.get("kafka", {}) for cursor in cursors])
