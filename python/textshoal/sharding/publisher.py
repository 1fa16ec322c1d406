"""Writes `--clusters-out` for a sharded run, with one row for all parts of a shared cluster.

It is a run of its own, with no documents. Each log entry has the shards' rows and the spool offsets
after them, so the usual commit protocol makes the output exactly-once.
"""

import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import msgspec

from textshoal._model import Model
from textshoal.commands import CombineClusterRows, Command, ConfigureOutputs
from textshoal.persistence import StateDirectory
from textshoal.persistence.entries import LogEntry
from textshoal.persistence.files import contains_run
from textshoal.persistence.recovery import create_recovery
from textshoal.persistence.shards import ShardManifest
from textshoal.runtime.changelog import get_consumer_name
from textshoal.runtime.endpoints import open_output_sinks
from textshoal.runtime.migration import migrate_state
from textshoal.runtime.options import RunOptions
from textshoal.runtime.pipeline import Pipeline, SnapshotPolicy
from textshoal.sharding.messages import ShardResponse

PUBLISHER_DIRECTORY = "clusters"

_SNAPSHOT_POLICY = SnapshotPolicy(max_log_bytes=64 << 20)


class ClusterPublisher:
    """Opens the destination until `resources` closes, and sets the spool offsets of `manifest`."""

    def __init__(self, options: RunOptions, manifest: ShardManifest, resources: ExitStack) -> None:
        assert options.clusters_out
        self._generation = manifest.generation
        options = msgspec.structs.replace(
            options,
            out=None,
            events=None,
            rejects=None,
            report=None,
            reuse_topics=options.reuse_topics or manifest.generation > 0,
        )
        state, recovery = None, create_recovery(Model(threads=1))
        if options.state:
            state = StateDirectory(Path(options.state, PUBLISHER_DIRECTORY), resources)
            if contains_run(state.path):
                recovery = state.recover(Model, {"threads": 1})
            else:
                # After a resharding, this continues the file of the unsharded run.
                checkpoints = dict(manifest.sink_checkpoints)
                recovery.checkpoint = replace(recovery.checkpoint, sink_checkpoints=checkpoints)
            state.open_log(recovery)
        self._sinks = open_output_sinks(options, recovery, resources)
        if state and recovery.needs_migration:
            recovery = migrate_state(state, recovery, self._sinks)
        self._pipeline = Pipeline(recovery, state, self._sinks, _SNAPSHOT_POLICY, lambda _: None)
        resources.callback(self._pipeline.close)
        consumer = f"{get_consumer_name(str(options.clusters_out))} {manifest.generation}"
        if recovery.model.get_output_configuration() != (command := ConfigureOutputs((consumer,))):
            self._commit(command, None)
        cursor = self._pipeline.position.cursors.get("spools", {})
        is_current = cursor.get("generation") == manifest.generation
        for index, progress in enumerate(manifest.shards):
            progress.spool_offsets["clusters_out"] = cursor["offsets"][index] if is_current else 0

    def discard_previous_output(self) -> None:
        for sink in self._sinks.values():
            sink.discard_previous_output()

    def publish_rows(self, responses: Sequence[ShardResponse]) -> None:
        """Publish the rows of `responses`, which all follow the same merge plan."""
        if lines := b"".join(response.lines["clusters_out"] for response in responses):
            offsets = [response.spool_offsets["clusters_out"] for response in responses]
            self._commit(CombineClusterRows(lines), offsets)
            self._pipeline.take_snapshot_if_due()

    def take_snapshot(self) -> None:
        self._pipeline.take_snapshot()
        self._pipeline.drain()

    def _commit(self, command: Command, offsets: list[int] | None) -> None:
        cursor = {"generation": self._generation, "offsets": offsets}
        entry = LogEntry(command, {"spools": cursor} if offsets else {})
        self._pipeline.process(entry, time.monotonic())
        self._pipeline.drain()
