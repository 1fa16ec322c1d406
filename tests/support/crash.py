"""`python crash.py POINT ARGUMENTS...` runs textshoal, and sends it SIGKILL at a crash point."""

import itertools
import os
import pkgutil
import signal
import sys
from collections.abc import Callable
from typing import NamedTuple

from textshoal.commands import Ingest, Refine

LOG_WRITER = "textshoal.persistence.log:LogWriter"
PIPELINE = "textshoal.runtime.pipeline"
PURGING = "textshoal.runtime.purging"
SNAPSHOTS = "textshoal.persistence.snapshots"
STATE_DIRECTORY = "textshoal.persistence:StateDirectory"
ARCHIVE = "textshoal.archive:Archive"
FILE_SINK = "textshoal.connectors.files.sink:FileSink"
COORDINATOR = "textshoal.sharding.coordinator"
PRODUCER = "kafka:KafkaProducer"


class CrashPoint(NamedTuple):
    owner: str
    function_name: str
    trigger: int | Callable
    """The number of the call, from 1, or a predicate of its arguments."""
    is_after_call: bool
    corrupt: Callable | None = None
    """Called with the call's arguments just before the crash."""


def has_records(_, entry, *__):
    return isinstance(entry.command, Ingest) and len(entry.command.batch)


def has_assignments(_, outputs):
    return any(output.serialize("out") for output in outputs)


def is_refinement(_, entry, *__):
    return entry.command == Refine()


def is_snapshot(path, **_):
    return path.name.startswith("snapshot-")


def truncate_log(log, *_):
    os.truncate(log._path, log.size - 10)


def truncate_output(sink, _):
    os.truncate(sink._path, sink._offset - 10)


def write_partial_temporary_file(path, *parts):
    path.with_name(f".{path.name}.0.tmp").write_bytes(b"".join(parts)[:-10])


STATE_POINTS = {
    "before applying": CrashPoint(PIPELINE, "apply_entry", has_records, False),
    "after applying": CrashPoint(PIPELINE, "apply_entry", has_records, True),
    "while appending to the log": CrashPoint(LOG_WRITER, "append", has_records, True, truncate_log),
    "after appending to the log": CrashPoint(LOG_WRITER, "append", has_records, True),
    "after syncing the log": CrashPoint(LOG_WRITER, "sync", 2, True),
    "before recording the commit": CrashPoint(STATE_DIRECTORY, "record_commit", 2, False),
    "after rotating the log": CrashPoint(LOG_WRITER, "rotate", 1, True),
    "while writing a snapshot": CrashPoint(
        SNAPSHOTS, "write_atomically", 1, False, write_partial_temporary_file
    ),
    "before deleting old files": CrashPoint(SNAPSHOTS, "write_atomically", 1, True),
    "while deleting old files": CrashPoint("pathlib:Path", "unlink", is_snapshot, True),
}
FILE_POINTS = {
    "while writing an output": CrashPoint(
        FILE_SINK, "write", has_assignments, True, truncate_output
    ),
    "between two outputs": CrashPoint(FILE_SINK, "write", has_assignments, True),
}
ARCHIVE_POINTS = {
    "while creating the archive": CrashPoint(ARCHIVE, "build_search_index", 1, False),
    "inside the archive's transaction": CrashPoint(ARCHIVE, "_enforce_retention", 1, True),
    "after the archive's commit": CrashPoint(ARCHIVE, "write_changes", 2, True),
}
# The first transaction only claims the output.
KAFKA_POINTS = {
    "after fencing": CrashPoint(PRODUCER, "init_transactions", 1, True),
    "while sending": CrashPoint(PRODUCER, "send", 20, True),
    "before the commit": CrashPoint(PRODUCER, "commit_transaction", 2, False),
    "after the commit": CrashPoint(PRODUCER, "commit_transaction", 2, True),
    "before committing group offsets": CrashPoint("kafka:KafkaConsumer", "commit", 1, False),
}
# These occur in this order when a state directory with stale log entries is opened.
MIGRATION_POINTS = {
    "after skipping the replay": CrashPoint(FILE_SINK, "skip_replay", 1, True),
    "while rewriting the log": CrashPoint(LOG_WRITER, "append", has_records, True, truncate_log),
    "before the migrated snapshot": CrashPoint(
        SNAPSHOTS, "write_atomically", 1, False, write_partial_temporary_file
    ),
    "after the migrated snapshot": CrashPoint(SNAPSHOTS, "write_atomically", 1, True),
    "while republishing": CrashPoint(FILE_SINK, "write", 7, True),
}
PURGE_POINTS = {
    "after recording the purge": CrashPoint(PURGING, "write_atomically", 1, True),
    "after logging the removal": CrashPoint(LOG_WRITER, "append", has_records, True),
    "before erasing the archive": CrashPoint(
        "textshoal.archive:Archive", "erase_documents", 1, False
    ),
    "before deleting the old log": CrashPoint(PURGING, "delete_numbered_files", 1, False),
    "before deleting the purge": CrashPoint(PURGING, "delete_pending_purge", 1, False),
}
OTHER_POINTS = {
    "after the final refinement": CrashPoint(LOG_WRITER, "append", is_refinement, True),
    "before the final file": CrashPoint("textshoal.runtime.runner", "write_final", 1, False),
    "before recording a round": CrashPoint(COORDINATOR, "write_manifest", 3, False),
    "after recording a plan": CrashPoint(COORDINATOR, "write_manifest", 2, True),
}


def install_crash_point(point):
    owner = pkgutil.resolve_name(point.owner)
    original, call_numbers = getattr(owner, point.function_name), itertools.count(1)

    def call_or_crash(*arguments, **keywords):
        if callable(point.trigger):
            is_triggered = point.trigger(*arguments, **keywords)
        else:
            is_triggered = next(call_numbers) == point.trigger
        if not is_triggered:
            return original(*arguments, **keywords)
        if point.is_after_call:
            original(*arguments, **keywords)
        if point.corrupt:
            point.corrupt(*arguments)
        return os.kill(os.getpid(), signal.SIGKILL)

    setattr(owner, point.function_name, call_or_crash)


if __name__ == "__main__":
    from textshoal.cli import main

    points = (
        STATE_POINTS | FILE_POINTS | KAFKA_POINTS | MIGRATION_POINTS | PURGE_POINTS | OTHER_POINTS
    )
    install_crash_point((points | ARCHIVE_POINTS)[sys.argv.pop(1)])
    main()
