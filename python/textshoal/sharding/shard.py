"""One shard on a worker: a `Runner` on a background thread, driven by coordinator requests."""

import sys
import threading
from concurrent.futures import Future, wait
from contextlib import ExitStack
from dataclasses import replace

import msgspec

from textshoal._core import Batch
from textshoal.clusterer import Clusterer
from textshoal.commands import ApplyMergePlan, Command, Refine
from textshoal.connectors.source import Source
from textshoal.errors import StateError
from textshoal.persistence.entries import LogPosition
from textshoal.runtime.changelog import create_output_configuration
from textshoal.runtime.counters import Counters
from textshoal.runtime.endpoints import create_sources
from textshoal.runtime.locations import get_file_destinations
from textshoal.runtime.options import RunOptions
from textshoal.runtime.pipeline import SnapshotPolicy
from textshoal.runtime.runner import Runner
from textshoal.sharding.messages import ShardRequest, ShardResponse, ShardSpec
from textshoal.sharding.pacing import PacedSource
from textshoal.sharding.spool import get_spool_path, read_complete_lines

_POLL_SECONDS = 0.05
_RUNNER_EXIT_TIMEOUT_SECONDS = 5.0
_TEMPORARY_REPLAY_SECONDS = 30.0


class Shard:
    def __init__(self, spec: ShardSpec) -> None:
        self._directory = spec.directory
        self._directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        # A shard writes to Kafka directly. Only file output is spooled.
        self._spool_paths = {
            channel: get_spool_path(self._directory, channel)
            for channel in get_file_destinations(spec.options)
        }
        # The coordinator combines cluster rows, so they are spooled even for Kafka.
        if spec.options.clusters_out:
            self._spool_paths["clusters_out"] = get_spool_path(self._directory, "clusters_out")
        destinations = {str(channel): str(path) for channel, path in self._spool_paths.items()}
        self._options = msgspec.structs.replace(
            spec.options,
            **destinations,
            state=str(self._directory),
            final=None,
            report=None,
            archive=spec.options.uses_archive or bool(spec.options.final),
            overwrite=False,
        )
        self._paced_source: PacedSource | None = None
        self._run_future: Future[Counters] | None = None
        self._resources = ExitStack()
        self.runner = self._resources.enter_context(
            Runner(
                spec.settings,
                self._options,
                source_factory=self._create_sources,
                output_configuration=create_output_configuration(spec.options),
                snapshot_policy=_select_snapshot_policy(spec.options),
            )
        )
        if self._paced_source:
            self._paced_source.record_count = self.runner.committed_position.record_count
            self._paced_source.set_limit(sys.maxsize if spec.options.follow else 0)

    def _create_sources(self, model: Clusterer) -> dict[str, Source]:
        if not model.position:
            # Raises, before any output is written, for a method that cannot be merged.
            model.create_shard_summary()
        sources = create_sources(self._options, (model.settings.shard, model.settings.shards))
        [(kind, source)] = sources.items()
        if kind == "kafka" and self._options.follow:
            return sources
        # Kafka's partitions interleave differently on each read, so its batches cannot be split.
        self._paced_source = PacedSource(source, is_exact=kind != "kafka")
        return {kind: self._paced_source}

    def _ensure_running(self) -> Future[Counters]:
        """Start the runner on first use. Raise its error if it has failed."""
        if self._run_future is None:
            future = self._run_future = Future[Counters]()

            def run() -> None:
                try:
                    future.set_result(self.runner.run())
                except BaseException as error:
                    future.set_exception(error)

            threading.Thread(target=run, name="textshoal-shard", daemon=True).start()
        if self._run_future.done():
            self._run_future.result()
        return self._run_future

    def _submit_and_wait(self, work: Batch | Command) -> None:
        try:
            self.runner.submit(work).result()
        except Exception:
            # If the runner has failed, its error is the cause.
            wait([self._ensure_running()], timeout=_RUNNER_EXIT_TIMEOUT_SECONDS)
            self._ensure_running()
            raise

    def handle_request(self, request: ShardRequest) -> ShardResponse:
        runner, paced_source = self.runner, self._paced_source
        self._ensure_running()
        plan_count = request.progress.plan_count
        if request.pending_plan and runner.committed_position.plan_count == plan_count - 1:
            self._submit_and_wait(ApplyMergePlan(request.pending_plan))
        if runner.committed_position.plan_count != plan_count:
            raise StateError(
                f"{self._directory} does not match the coordinator's state: give a --state "
                "directory that every worker can access"
            )
        should_refine = request.should_refine and runner.model.settings.refine
        if paced_source and request.should_read:
            # A plan can only merge clusters that still have documents in the window.
            round_size = runner.model.settings.window // 2
            paced_source.set_limit(request.progress.record_count + round_size)
            while not paced_source.paused_event.wait(_POLL_SECONDS):
                self._ensure_running()
            # A barrier: an empty batch commits after all the records before it.
            self._submit_and_wait(Batch())
            should_refine = should_refine and paced_source.is_exhausted
        if should_refine and not runner.committed_position.is_refined:
            self._submit_and_wait(Refine())
        return self.create_response(request)

    def get_position(self) -> LogPosition:
        """Return the committed position without its cursors, which the coordinator never uses."""
        return replace(self.runner.committed_position, cursors={})

    def create_response(self, request: ShardRequest) -> ShardResponse:
        model, position = self.runner.model, self.get_position()
        lines, spool_offsets = {}, {}
        for channel, path in self._spool_paths.items() if request.should_collect else ():
            offset = request.progress.spool_offsets.get(channel, 0)
            lines[channel] = read_complete_lines(path, offset)
            spool_offsets[channel] = offset + len(lines[channel])
        # A live shard's model is ahead of its log, and may hold merges that a crash would undo.
        if "out" in lines and not self._options.follow:
            lines["out"] = model.resolve_merged_ids(lines["out"])
        summary = model.create_shard_summary() if request.should_summarize else None
        is_exhausted = bool(self._paced_source and self._paced_source.is_exhausted)
        return ShardResponse(
            position, self.runner.counters, is_exhausted, summary, lines, spool_offsets
        )

    def stop(self) -> None:
        future = self._ensure_running()
        self.runner.stop()
        future.result()

    def close(self) -> None:
        self.runner.stop()
        if self._run_future:
            wait([self._run_future])
        self._resources.close()


def _select_snapshot_policy(options: RunOptions) -> SnapshotPolicy:
    """Without `--state`, the directory serves only to restart a failed worker."""
    if options.state:
        return SnapshotPolicy()
    if options.follow:
        return SnapshotPolicy(snapshot_on_stop=False)
    return SnapshotPolicy(max_replay_seconds=_TEMPORARY_REPLAY_SECONDS, snapshot_on_stop=False)
