"""Upgrades a state directory that a version with another format, scorer or analyzer wrote."""

import hashlib
from dataclasses import replace

from textshoal._model import Model
from textshoal._support import logs
from textshoal.connectors.sink import Sink, update_checkpoint
from textshoal.persistence import Recovery, StateDirectory
from textshoal.persistence.directory import write_run
from textshoal.persistence.migration import PublishedOutput, rewrite_entries, split_log
from textshoal.persistence.recovery import read_recovery


def migrate_state[M: Model](
    state: StateDirectory, recovery: Recovery[M], sinks: dict[str, Sink]
) -> Recovery[M]:
    """Rewrite `state` for this version, and reopen it. After a crash, this can run again."""
    verified, stale_entries = split_log(recovery)
    model, position = verified.model, verified.checkpoint.position
    for output in verified.replay():
        position = output.position
        for sink in sinks.values():
            sink.write([output])
    state.log.close()
    if stale_entries:
        logs.warning(
            "another textshoal version did not stop cleanly: applying its last log entries again",
            entries=len(stale_entries),
            records=sum(len(stale.result or ()) for stale in stale_entries),
        )
        published, last_event = PublishedOutput(), model.stats().events
        for sink in sinks.values():
            sink.skip_replay(published, last_event)
        entries = rewrite_entries(model, position, stale_entries, published)
        # With a new hash, the new log is invalid under the old snapshot, which may outlive it.
        log_hash = hashlib.blake2b(stale_entries[-1].stored.log_hash.encode(), digest_size=16)
        position = replace(position, sequence=recovery.last_sequence, log_hash=log_hash.hexdigest())
        checkpoint = update_checkpoint(recovery.checkpoint, position, sinks)
        superseded_hashes = [
            *recovery.checkpoint.superseded_log_hashes,
            recovery.checkpoint.position.log_hash,
            *(stored.log_hash for stored in recovery.entries),
        ]
        checkpoint = replace(checkpoint, superseded_log_hashes=superseded_hashes)
        write_run(state.path, checkpoint, model, entries)
    else:
        for sink in sinks.values():
            sink.finish_replay()
        write_run(state.path, update_checkpoint(recovery.checkpoint, position, sinks), model, [])
    migrated = read_recovery(state.path, type(model), model.settings.threads)
    state.open_log(migrated)
    return migrated
