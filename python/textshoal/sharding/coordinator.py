"""The rounds of a sharded run: shards read, send summaries and apply one merge plan."""

import os
import tempfile
import threading
import time
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple, Self

import msgspec
from distributed import Client

from textshoal._model import create_merge_plan, get_engine_identity
from textshoal.archive.history import StoredHistory
from textshoal.clusterer import Clusterer
from textshoal.connectors.files.final import write_final
from textshoal.connectors.kafka.options import is_kafka
from textshoal.errors import InputError
from textshoal.persistence.directory import lock_directory
from textshoal.persistence.entries import LogPosition
from textshoal.persistence.files import find_archives
from textshoal.persistence.manifest import write_manifest
from textshoal.results import Counts
from textshoal.runtime.config import get_setting_overrides
from textshoal.runtime.counters import Counters, sum_lags
from textshoal.runtime.endpoints import open_file_sinks
from textshoal.runtime.locations import check_locations, get_file_destinations, get_source_kind
from textshoal.runtime.options import RunOptions
from textshoal.runtime.runner import ProgressListener
from textshoal.runtime.signals import stop_on_signals
from textshoal.settings import Settings
from textshoal.sharding import tasks
from textshoal.sharding.messages import ShardRequest, ShardResponse, ShardSpec
from textshoal.sharding.publisher import ClusterPublisher
from textshoal.sharding.resharding import open_manifest
from textshoal.sharding.spool import get_spool_path, skip_lines
from textshoal.sharding.workers import WorkerPool, connect_client

COLLECT_INTERVAL_SECONDS = 0.5
"""The time between collections of the file output of live shards."""


class Result(NamedTuple):
    counters: Counters
    model: Clusterer | None
    """The shards merged into one model, or None with `gather=False`."""


def run(
    settings: Settings | Mapping[str, Any],
    options: RunOptions,
    client: Client | None = None,
    *,
    on_progress: ProgressListener | None = None,
    gather: bool = True,
) -> Result:
    """Run a `Coordinator` to completion.

    Args:
        settings: The model's settings, as for `Runner`.
        options: The inputs, the outputs and the state directory.
        client: The Dask client. The default uses `options.scheduler`, or a new local cluster.
        on_progress: Called with the counters after each collection of output.
        gather: Whether to fetch every shard's model, including its window, for the result.
    """
    with Coordinator(settings, options, client, on_progress=on_progress) as coordinator:
        counters = coordinator.run()
        return Result(counters, coordinator.gather_model() if gather else None)


class Coordinator:
    """A sharded run, with the interface of `Runner`. By default, each worker has one shard.

    Args:
        settings: The model's settings, as for `Runner`.
        options: The inputs, the outputs and the state directory.
        client: The Dask client. The default uses `options.scheduler`, or a new local cluster.
        on_progress: Called with `counters` after each collection of output.
    """

    def __init__(
        self,
        settings: Settings | Mapping[str, Any],
        options: RunOptions,
        client: Client | None = None,
        *,
        on_progress: ProgressListener | None = None,
    ) -> None:
        self.options = options
        self.counters = Counters()
        self._setting_overrides = get_setting_overrides(settings)
        self._client = client
        self._on_progress = on_progress
        self._stop_event = threading.Event()

    def __enter__(self) -> Self:
        options = self.options
        _check_options(options)
        with ExitStack() as resources:
            directory = options.state or resources.enter_context(tempfile.TemporaryDirectory())
            self._directory = Path(directory).resolve()
            lock_directory(self._directory, resources)
            client = self._client or resources.enter_context(connect_client(options))
            worker_count = max(len(client.nthreads()), 1)
            self._manifest = open_manifest(
                self._directory, options, self._setting_overrides, worker_count
            )
            self._pool = WorkerPool(client, self._create_specs())
            # A coordinator that was killed has left its shards open.
            self._pool.broadcast(tasks.close_shards, self._directory)
            resources.callback(
                self._pool.broadcast, tasks.close_shards, self._directory, delete=not options.state
            )
            # All shards open before any writes, because each checks that the topics are unused.
            positions = self._pool.map_shards(tasks.open_shard)
            self._publisher = None
            if options.clusters_out:
                self._publisher = ClusterPublisher(options, self._manifest, resources)
            file_options = msgspec.structs.replace(options, clusters_out=None)
            self._sinks = open_file_sinks(
                file_options, self._manifest.sink_checkpoints, 0, resources
            )
            if self._manifest.engine_identity != get_engine_identity():
                self._keep_collected_lines()
                self._migrate_manifest(positions)
            if not self._manifest.sink_checkpoints:
                self._checkpoint_sinks()
            self._resources = resources.pop_all()
        self._initial_counts = _sum_counts(positions)
        self.counters.resumed = sum(position.record_count for position in positions)
        self._start_time = time.monotonic()
        return self

    def __exit__(self, *exception_info: Any) -> None:
        self._resources.__exit__(*exception_info)

    def _keep_collected_lines(self) -> None:
        """Record an interrupted collection, which would differ if it ran after a migration."""
        manifest = self._manifest
        directories = manifest.get_shard_directories(self._directory)
        for channel in get_file_destinations(self.options):
            sink = self._sinks[channel]
            for shard, line_count in sink.keep_shard_lines().items():
                offsets = manifest.shards[shard].spool_offsets
                path = get_spool_path(directories[shard], channel)
                offsets[channel] = skip_lines(path, offsets.get(channel, 0), line_count)
                manifest.sink_checkpoints[channel] = sink.create_checkpoint()

    def _migrate_manifest(self, positions: list[LogPosition]) -> None:
        """Replace another version's plan, if it is pending or a shard's migration dropped it."""
        manifest = self._manifest
        needs_plan = manifest.pending_plan is not None
        for progress, position in zip(manifest.shards, positions, strict=True):
            needs_plan |= progress.plan_count != position.plan_count
            progress.plan_count = position.plan_count
        manifest.pending_plan, manifest.engine_identity = None, get_engine_identity()
        if needs_plan:
            self._record_plan(self._send_requests(should_summarize=True))

    def _create_specs(self) -> list[ShardSpec]:
        manifest, options = self._manifest, self.options
        is_local_cluster = not (options.scheduler or self._client)
        settings = self._setting_overrides | {"shards": manifest.shard_count}
        if is_local_cluster and not settings.get("threads"):
            settings["threads"] = max((os.cpu_count() or 1) // manifest.shard_count, 1)
        # The workers of another cluster may have a different working directory.
        inputs = [
            location if is_local_cluster or is_kafka(location) else str(Path(location).absolute())
            for location in options.inputs
        ]
        reuse_topics = options.reuse_topics or manifest.generation > 0
        options = msgspec.structs.replace(options, inputs=inputs, reuse_topics=reuse_topics)
        return [
            ShardSpec(directory, settings | {"shard": shard}, options)
            for shard, directory in enumerate(manifest.get_shard_directories(self._directory))
        ]

    def stop(self) -> None:
        """Make `run` finish its round, snapshot every shard and return. Thread-safe."""
        self._stop_event.set()

    def run(self) -> Counters:
        """Run until the input ends or, with `follow`, until `stop`, SIGTERM or Ctrl-C."""
        for sink in self._sinks.values():
            sink.discard_previous_output()
        if self._publisher:
            self._publisher.discard_previous_output()
        with stop_on_signals(self.stop):
            if self.options.follow:
                self._run_live_rounds()
            else:
                self._run_replay_rounds()
        requests = self._create_requests(should_collect=True)
        self._write_output(self._pool.map_shards(tasks.stop_shard, requests))
        if self._publisher:
            self._publisher.take_snapshot()
        if self.counters.finished or self.options.follow:
            if self.options.final:
                lines = b"".join(self._pool.map_shards(tasks.read_final_lines))
                write_final(self.options.final, lines)
            self._save_report()
        return self.counters

    def gather_model(self) -> Clusterer:
        """Fetch the shards' models, and return them merged into one."""
        first, *others = map(Clusterer.from_bytes, self._pool.map_shards(tasks.serialize_model))
        first.merge(*others)
        # Workers that do not share this machine's disk keep their archives to themselves.
        paths = find_archives(self._manifest.get_shard_directories(self._directory))
        if paths and self.options.uses_archive:
            history = StoredHistory(paths, is_sharded=True)
            # A temporary directory does not outlive the run, so its archives are copied now.
            first.set_history(history if self.options.state else history.prepare_write(first))
        return first

    def _run_replay_rounds(self) -> None:
        """A round's output is collected after its plan is applied, so it has the shared ids."""
        while not self._stop_event.is_set() and not self.counters.finished:
            is_exhausted = False
            if not self._manifest.pending_plan:
                responses = self._send_requests(
                    should_read=True, should_refine=bool(self.options.final), should_summarize=True
                )
                is_exhausted = all(response.is_input_exhausted for response in responses)
                if not is_exhausted or self._has_changed_since_plan(responses):
                    self._record_plan(responses)
            self._write_output(self._send_requests(should_collect=True))
            self.counters.finished = is_exhausted

    def _run_live_rounds(self) -> None:
        options = self.options
        merge_time = report_time = time.monotonic()
        while not self._stop_event.wait(min(COLLECT_INTERVAL_SECONDS, options.merge_seconds)):
            responses = self._send_requests(should_collect=True)
            self._write_output(responses)
            is_merge_due = time.monotonic() - merge_time >= options.merge_seconds
            if is_merge_due and self._has_changed_since_plan(responses):
                self._run_merge_round(should_refine=False)
                merge_time = time.monotonic()
            if time.monotonic() - report_time >= options.report_seconds:
                self._save_report()
                report_time = time.monotonic()
        self._run_merge_round(should_refine=bool(options.final))

    def _run_merge_round(self, should_refine: bool) -> None:
        self._record_plan(self._send_requests(should_refine=should_refine, should_summarize=True))
        self._write_output(self._send_requests(should_collect=True))

    def _create_requests(self, **actions: bool) -> list[ShardRequest]:
        manifest = self._manifest
        return [
            ShardRequest(manifest.pending_plan, progress, **actions) for progress in manifest.shards
        ]

    def _send_requests(self, **actions: bool) -> list[ShardResponse]:
        return self._pool.map_shards(tasks.handle_request, self._create_requests(**actions))

    def _has_changed_since_plan(self, responses: list[ShardResponse]) -> bool:
        return any(
            (progress.record_count, progress.is_refined)
            != (response.position.record_count, response.position.is_refined)
            for progress, response in zip(self._manifest.shards, responses, strict=True)
        )

    def _record_plan(self, responses: list[ShardResponse]) -> None:
        """Create a plan, and make it durable before any shard receives it."""
        manifest = self._manifest
        manifest.pending_plan = create_merge_plan(
            response.summary for response in responses if response.summary
        )
        for progress, response in zip(manifest.shards, responses, strict=True):
            progress.plan_count += 1
            progress.record_count = response.position.record_count
            progress.is_refined = response.position.is_refined
        write_manifest(self._directory, manifest)

    def _write_output(self, responses: list[ShardResponse]) -> None:
        """Write the collected lines in shard order. Every shard has applied the pending plan."""
        manifest = self._manifest
        if manifest.pending_plan or any(any(response.lines.values()) for response in responses):
            if self._publisher:
                self._publisher.publish_rows(responses)
            for progress, response in zip(manifest.shards, responses, strict=True):
                for channel, lines in response.lines.items():
                    if channel in self._sinks:
                        self._sinks[channel].write_lines(lines)
                progress.spool_offsets |= response.spool_offsets
            manifest.pending_plan = None
            self._checkpoint_sinks()
        self._update_counters(responses)

    def _checkpoint_sinks(self) -> None:
        for channel, sink in self._sinks.items():
            sink.finish_replay()
            self._manifest.sink_checkpoints[channel] = sink.create_checkpoint()
        write_manifest(self._directory, self._manifest)

    def _update_counters(self, responses: list[ShardResponse]) -> None:
        counters, initial = self.counters, self._initial_counts
        total = _sum_counts(response.position for response in responses)
        counters.documents = total.documents - initial.documents
        counters.duplicates = total.duplicates - initial.duplicates
        counters.replacements = total.replacements - initial.replacements
        counters.removals = total.removals - initial.removals
        counters.rejects = total.rejects - initial.rejects
        counters.events = total.events - initial.events
        shard_counters = [response.counters for response in responses]
        rejects = [counters.first_reject, *(shard.first_reject for shard in shard_counters)]
        counters.first_reject = next(filter(None, rejects), None)
        counters.unread_times = sum(shard.unread_times for shard in shard_counters)
        counters.batches = sum(shard.batches for shard in shard_counters)
        counters.healthy = all(shard.healthy for shard in shard_counters)
        counters.lag = sum_lags(shard.lag for shard in shard_counters)
        counters.seconds = time.monotonic() - self._start_time
        if self._on_progress:
            self._on_progress(counters)

    def _save_report(self) -> None:
        if self.options.report:
            self.gather_model().report().save(self.options.report)


def _sum_counts(positions: Iterable[LogPosition]) -> Counts:
    return Counts(*map(sum, zip(*(position.counts for position in positions), strict=True)))


def _check_options(options: RunOptions) -> None:
    check_locations(options)
    source_kinds = {get_source_kind(location) for location in options.inputs}
    if options.serve:
        raise InputError("--serve needs a single process: leave out --workers and --scheduler")
    if source_kinds not in ({"files"}, {"kafka"}) or "-" in options.inputs:
        raise InputError("shards read either files or Kafka: each worker must open its own part")
    if options.report and is_kafka(options.report):
        raise InputError("--report must be a file in a sharded run")
