"""The main loop, which serializes the writes of all sources and of `submit`."""

import queue
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Any, Self

from textshoal._core import Batch
from textshoal._support import logs
from textshoal._support.validation import check_iterable, check_text
from textshoal.clusterer import Clusterer
from textshoal.commands import (
    Command,
    ConfigureOutputs,
    EraseTraces,
    Ingest,
    PublishClusters,
    Refine,
)
from textshoal.connectors.files.final import FinalSink, write_final
from textshoal.connectors.sink import Sink
from textshoal.connectors.source import Cursor, Source
from textshoal.errors import TextshoalError
from textshoal.persistence import StateDirectory
from textshoal.persistence.entries import LogEntry, LogPosition
from textshoal.persistence.recovery import create_recovery
from textshoal.records.diagnostics import InputDiagnostics
from textshoal.results import Assignments, PurgeResult
from textshoal.runtime.archiving import ArchiveSink
from textshoal.runtime.changelog import PublicationTimer, create_output_configuration
from textshoal.runtime.config import get_setting_overrides
from textshoal.runtime.counters import Counters, sum_lags
from textshoal.runtime.endpoints import create_sources, open_sinks
from textshoal.runtime.locations import check_locations
from textshoal.runtime.migration import migrate_state
from textshoal.runtime.options import RunOptions
from textshoal.runtime.pipeline import AppliedEntry, Pipeline, ReplyCallback, SnapshotPolicy
from textshoal.runtime.purging import IncompletePurgeError, Purger, convert_purge_result
from textshoal.runtime.reader import PrefetchedEntry, Reader, ReaderExit
from textshoal.runtime.recorded_outputs import record_outputs
from textshoal.runtime.reporting import Reporter
from textshoal.runtime.signals import stop_on_signals
from textshoal.runtime.submissions import Submission, SubmissionTracker
from textshoal.settings import Settings

POLL_SECONDS = 0.05
STOP_TIMEOUT_SECONDS = 10.0
"""How long a stop waits for a source that is blocked in a read."""

type ProgressListener = Callable[[Counters], None]
type SourceFactory = Callable[[Clusterer], dict[str, Source]]


class Runner:
    """Clusters the inputs of a run into its outputs.

    Entering the context recovers the state and opens the sources and sinks. Then call `run`.

    Args:
        settings: The model's settings. Those missing from a mapping come from the state
            directory, or else have their defaults.
        options: The inputs, the outputs and the state directory.
        on_progress: Called with `counters` after each commit, on another thread.
        source_factory: Given the recovered model, returns unopened sources by name, to be read in
            place of `options.inputs`.
        snapshot_policy: When to write snapshots to the state directory.
        output_configuration: The model's optional outputs, in place of those of `options`.
    """

    MAX_PENDING_RECORDS = 100_000
    """The number of submitted, uncommitted records beyond which `submit` raises `BusyError`."""

    model: Clusterer
    sources: dict[str, Source]
    committed_position: LogPosition
    """The position after the last entry that every sink has received."""

    def __init__(
        self,
        settings: Settings | Mapping[str, Any],
        options: RunOptions,
        *,
        on_progress: ProgressListener | None = None,
        source_factory: SourceFactory | None = None,
        snapshot_policy: SnapshotPolicy | None = None,
        output_configuration: ConfigureOutputs | None = None,
    ) -> None:
        self.options = options
        self._input_diagnostics = InputDiagnostics()
        self.counters = Counters()
        self._setting_overrides = get_setting_overrides(settings)
        self._listeners = [on_progress] if on_progress else []
        self._requires_input = source_factory is None
        self._source_factory = source_factory or (lambda _: create_sources(options))
        self._snapshot_policy = snapshot_policy or SnapshotPolicy()
        self._output_configuration = output_configuration
        self._input_queue: queue.SimpleQueue[PrefetchedEntry | ReaderExit | Submission] = (
            queue.SimpleQueue()
        )
        self._submissions = SubmissionTracker(self.counters, self._input_queue.put)
        self._stop_event = threading.Event()
        self._readers: list[Reader] = []
        self._sinks: dict[str, Sink] = {}

    def __enter__(self) -> Self:
        options = self.options
        check_locations(options, requires_input=self._requires_input)
        with ExitStack() as resources:
            state = StateDirectory(Path(options.state), resources) if options.state else None
            if state:
                recovery = state.recover(Clusterer, self._setting_overrides)
            else:
                recovery = create_recovery(Clusterer(**self._setting_overrides))
            # A scorer file is read and checked before any output is opened.
            self._configure_command = recovery.model.create_configure_command(
                self._setting_overrides
            )
            self.sources = self._source_factory(recovery.model)
            cursors = recovery.get_cursors()
            for name, source in self.sources.items():
                resources.enter_context(closing(source)).open(cursors.get(name))
            if state:
                state.open_log(recovery)
            self._sinks = open_sinks(options, recovery, resources)
            archive = self._sinks.get("archive")
            self._archive = archive if isinstance(archive, ArchiveSink) else None
            if state and recovery.needs_migration:
                recovery = migrate_state(state, recovery, self._sinks)
                if self._archive:
                    self._archive.attach_model(recovery)
            self.model = recovery.model
            self._pipeline = Pipeline(
                recovery, state, self._sinks, self._snapshot_policy, self._handle_commit
            )
            resources.callback(self._pipeline.close)
            resources.callback(self._shut_down)
            if state:
                record_outputs(state.path, options)
            self._purger = Purger(
                self.model,
                self._pipeline,
                self._sinks,
                state.path if state else None,
                self._execute_command,
            )
            self._resources = resources.pop_all()
        self._start_time = time.monotonic()
        self._publication_timer = PublicationTimer(self.model)
        self.committed_position = self._pipeline.position
        self.counters.resumed = self.committed_position.record_count
        self.counters.last_event = self.model.stats().events
        if self.counters.resumed:
            logs.info("resuming", state=options.state, records=self.counters.resumed)
        return self

    def __exit__(self, *exception_info: Any) -> None:
        self._resources.__exit__(*exception_info)

    def add_listener(self, listener: ProgressListener) -> None:
        """Register a progress callback.

        Args:
            listener: Called with `counters` after each commit, on another thread.
        """
        self._listeners.append(listener)

    def stop(self) -> None:
        """Make `run` commit what it has read, take a snapshot and return. Thread-safe."""
        self._stop_reading()
        for sink in self._sinks.values():
            sink.stop_retrying()

    def submit(self, work: Batch | Command) -> Future[Assignments]:
        """Queue a write. Thread-safe.

        Args:
            work: A batch from `textshoal.records.as_batch`, or a command from `textshoal.commands`.

        Returns:
            A future that has the result once it is durable. If `work` is invalid, the future
            fails with `InputError` and the run continues.

        Raises:
            BusyError: Too many records are queued, or the run is stopping.
        """
        submit_time = time.monotonic()
        match work:
            case (Batch() as batch) | Ingest(Batch() as batch):
                entry, record_count = self._create_entry(batch, {}), len(batch)
            case _:
                entry, record_count = LogEntry(work, {}), 0
        future: Future[Assignments] = Future()
        future.set_running_or_notify_cancel()
        submission = Submission(entry, record_count, submit_time, future)
        self._submissions.admit(submission, self.MAX_PENDING_RECORDS)
        return future

    def purge(self, document_ids: Iterable[str | int]) -> Future[PurgeResult]:
        """Queue the removal of documents, and the erasure of all their traces. Thread-safe.

        Args:
            document_ids: The ids. They may include those of documents that were removed earlier.

        Returns:
            A future that has the result once no file of the state directory has a trace.

        Raises:
            BusyError: The run is stopping.
        """
        values = check_iterable("document_ids", document_ids)
        ids = tuple(dict.fromkeys(check_text("document_ids", str(value)) for value in values))
        return convert_purge_result(ids, self.submit(EraseTraces(ids)))

    def run(self) -> Counters:
        """Run until the input ends or, if the run is live, until `stop`, SIGTERM or Ctrl-C."""
        reporter = Reporter(self.model, self.options, self._pipeline, self._sinks, self.counters)
        try:
            with stop_on_signals(self.stop), closing(reporter):
                if self.options.follow:
                    logs.info("following the input")
                if self.model.is_changed_by(self._configure_command):
                    self._process_entry(LogEntry(self._configure_command, {}), time.monotonic())
                source_error = self._run_loop(reporter)
            is_complete = not source_error and (self.counters.finished or self.options.live)
            self._finish(reporter, is_complete)
            if source_error:
                raise source_error
        except BaseException:
            self.counters.healthy = False
            self._shut_down()
            raise
        finally:
            self.counters.seconds = time.monotonic() - self._start_time
        return self.counters

    def serialize_final_assignments(self) -> bytes:
        """Return the JSON Lines of `--final`. The run needs that option or an archive."""
        sink = self._archive or self._sinks["final"]
        assert isinstance(sink, ArchiveSink | FinalSink)
        return sink.serialize_final_assignments()

    def _create_entry(self, batch: Batch, cursors: dict[str, Cursor]) -> LogEntry:
        """Embed, serialize and look up `batch` on the calling thread, to spare the model's."""
        batch = self.model.embed_batch(batch)
        entry = LogEntry(Ingest(batch), cursors, batch.to_bytes() if self.options.state else None)
        return self._archive.look_up_batch(entry) if self._archive else entry

    def _configure_outputs(self) -> None:
        command = self._output_configuration or create_output_configuration(self.options)
        if self._archive:
            command = self._archive.add_consumer(command)
        if command != self.model.get_output_configuration():
            self._process_entry(LogEntry(command, {}), time.monotonic())

    def _start_readers(self) -> None:
        """A live source never ends, so each needs its own thread."""
        singletons = [{name: source} for name, source in self.sources.items()]
        cursors = self._pipeline.position.cursors
        for sources in singletons if self.options.live else [self.sources]:
            reader = Reader(
                sources, cursors, self._create_entry, self._input_queue.put, self._stop_event
            )
            self._readers.append(reader)
            reader.start()

    def _run_loop(self, reporter: Reporter) -> BaseException | None:
        """Return the error of a failed source, after processing all that was read before it."""
        self._configure_outputs()
        self._purger.complete_pending_purge()
        self._start_readers()
        exits: list[ReaderExit] = []
        last_activity_time = time.monotonic()
        while True:
            try:
                message = self._input_queue.get(timeout=POLL_SECONDS)
            except queue.Empty:
                pass
            else:
                last_activity_time = time.monotonic()
                match message:
                    case ReaderExit():
                        exits.append(message)
                        if message.error:
                            self._stop_reading()
                    case PrefetchedEntry():
                        message.prefetch_semaphore.release()
                        self._process_entry(message.entry, message.read_time)
                    case Submission():
                        self._process_submission(message)
            self._run_periodic_tasks(reporter)
            have_all_exited = len(exits) == len(self._readers)
            if not self._stop_event.is_set() and (self.options.serve or not have_all_exited):
                last_activity_time = time.monotonic()
            elif have_all_exited or time.monotonic() - last_activity_time > STOP_TIMEOUT_SECONDS:
                self._submissions.close()
                if self._input_queue.empty():
                    is_exhausted = all(each.is_input_exhausted for each in exits)
                    self.counters.finished = have_all_exited and is_exhausted
                    return next((each.error for each in exits if each.error), None)

    def _process_submission(self, submission: Submission) -> None:
        reply = partial(self._submissions.complete, submission)
        try:
            self.model.validate_command(submission.entry.command)
        except TextshoalError as error:
            reply(error)
        else:
            if isinstance(command := submission.entry.command, EraseTraces):
                try:
                    reply(self._purger.purge_documents(command.document_ids))
                except IncompletePurgeError as error:
                    reply(error)
            else:
                self._process_entry(submission.entry, submission.submit_time, reply)

    def _execute_command(self, command: Command) -> Assignments:
        if isinstance(command, Ingest):
            entry = self._create_entry(command.batch, {})
        else:
            entry = LogEntry(command, {})
        results: list[Assignments] = []
        self._process_entry(entry, time.monotonic(), results.append)
        self._pipeline.drain()
        return results[0]

    def _process_entry(
        self, entry: LogEntry, read_time: float, reply: ReplyCallback | None = None
    ) -> None:
        command = entry.command
        if isinstance(command, Ingest):
            self._input_diagnostics.log_batch(command.batch)
            self.counters.unread_times += len(command.batch.get_unparsed_times())
        if self._archive:
            entry = self._archive.update_entry(entry)
        output = self._pipeline.process(entry, read_time, reply)
        if self._archive:
            self._archive.add_pending_output(output)

    def _run_periodic_tasks(self, reporter: Reporter) -> None:
        self._pipeline.raise_background_error()
        if self.options.live:
            if command := self.model.get_due_command() or self._publication_timer.get_due_command():
                self._process_entry(LogEntry(command, {}), time.monotonic())
            connectors: list[Source | Sink] = [*self.sources.values(), *self._sinks.values()]
            self.counters.healthy = all(connector.is_reachable for connector in connectors)
            self.counters.lag = sum_lags(source.lag for source in self.sources.values())
            reporter.poll()
        self._pipeline.take_snapshot_if_due()

    def _handle_commit(self, entries: Sequence[AppliedEntry]) -> None:
        for entry in entries:
            self.counters.add_result(entry.output.result)
        now = time.monotonic()
        self.counters.latency = now - entries[0].read_time
        self.counters.seconds = now - self._start_time
        self.committed_position = entries[-1].output.position
        for reader in self._readers:
            reader.committed_cursors = self.committed_position.cursors
        for listener in self._listeners:
            listener(self.counters)

    def _finish(self, reporter: Reporter, is_complete: bool) -> None:
        pipeline = self._pipeline
        final_destination = self.options.final if is_complete else None
        # A run that is resumed after its final refinement must not refine again.
        if final_destination and self.model.settings.refine and not pipeline.position.is_refined:
            self._process_entry(LogEntry(Refine(), {}), time.monotonic())
        # An interrupted replay publishes nothing extra, so that its output is that of a whole one.
        if is_complete and self.model.has_unpublished_clusters():
            self._process_entry(LogEntry(PublishClusters(), {}), time.monotonic())
        if self._snapshot_policy.snapshot_on_stop:
            pipeline.take_snapshot()
        pipeline.drain()
        for name, cursor in self.committed_position.cursors.items():
            if name in self.sources:
                self.sources[name].acknowledge(cursor)
        for sink in self._sinks.values() if is_complete else ():
            sink.discard_previous_output()
        if final_destination:
            write_final(final_destination, self.serialize_final_assignments())
        if is_complete:
            reporter.publish_report()
            pipeline.drain()

    def _stop_reading(self) -> None:
        self._submissions.close()
        self._stop_event.set()

    def _shut_down(self) -> None:
        self.stop()
        self._submissions.fail_pending()
        for reader in self._readers:
            reader.join(1.0)
