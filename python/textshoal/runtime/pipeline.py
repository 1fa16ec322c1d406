"""The commit protocol: apply an entry, log it, sync the log, deliver the output, reply.

An entry is committed once the log is synced. Its output can be regenerated from the log, so
delivery runs on its own thread, behind the model, and a restart delivers whatever is missing.
"""

import queue
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from textshoal.connectors.sink import Sink, update_checkpoint
from textshoal.persistence import Recovery, StateDirectory
from textshoal.persistence.entries import LogEntry, LogPosition, Output, apply_entry
from textshoal.persistence.snapshots import write_snapshot
from textshoal.results import Assignments

MAX_UNDELIVERED_ENTRIES = 16

type ReplyCallback = Callable[[Assignments], None]


@dataclass(frozen=True)
class SnapshotPolicy:
    """A snapshot is due when any of the limits is exceeded since the last one."""

    max_replay_seconds: float = 3.0
    """The clustering time that a restart may have to repeat."""
    min_work_to_cost_ratio: float = 8.0
    """Raises that limit for a large model, to this multiple of the time of a snapshot."""
    max_log_bytes: int = 256 << 20
    max_age_seconds: float = 3600.0
    snapshot_on_stop: bool = True


class AppliedEntry(NamedTuple):
    output: Output
    read_time: float
    reply: ReplyCallback | None


class Pipeline:
    """One thread calls all methods but `schedule`. `on_commit` runs on the delivery thread."""

    def __init__(
        self,
        recovery: Recovery[Any],
        state: StateDirectory | None,
        sinks: dict[str, Sink],
        snapshot_policy: SnapshotPolicy,
        on_commit: Callable[[Sequence[AppliedEntry]], None],
    ) -> None:
        """Replay the log of `recovery` into `sinks`, and start the delivery thread."""
        self.position = recovery.checkpoint.position
        self._model = recovery.model
        self._checkpoint = recovery.checkpoint
        self._state = state
        self._sinks = sinks
        self._snapshot_policy = snapshot_policy
        self._on_commit = on_commit
        self._delivery_queue: queue.Queue[AppliedEntry | Callable[[], None] | None] = queue.Queue(
            MAX_UNDELIVERED_ENTRIES
        )
        self._delivery_error: BaseException | None = None
        self._snapshot_executor = ThreadPoolExecutor(1, "textshoal-snapshot")
        self._snapshot_future: Future[None] | None = None
        self._snapshot_sequence, self._snapshot_time = self.position.sequence, time.monotonic()
        self._snapshot_cost_seconds = 0.0
        self._replay(recovery)
        self._replay_seconds = time.monotonic() - self._snapshot_time
        self._delivery_thread = threading.Thread(
            target=self._run_delivery, name="textshoal-delivery", daemon=True
        )
        self._delivery_thread.start()

    def _replay(self, recovery: Recovery[Any]) -> None:
        for output in recovery.replay():
            self.position = output.position
            for sink in self._sinks.values():
                sink.write([output])
        for sink in self._sinks.values():
            sink.finish_replay()
        if self._state:
            self._state.record_commit(self.position.sequence)

    def process(
        self, entry: LogEntry, read_time: float, reply: ReplyCallback | None = None
    ) -> Output:
        """Apply and log a valid `entry`. `reply` receives its result after delivery."""
        start_time = time.monotonic()
        output = apply_entry(self._model, entry, self.position)
        if self._state:
            self._state.log.append(entry, output)
        self.position = output.position
        self._replay_seconds += time.monotonic() - start_time
        self._delivery_queue.put(AppliedEntry(output, read_time, reply))
        return output

    def schedule(self, task: Callable[[], None]) -> None:
        """Run `task` on the delivery thread, after the entries so far. Thread-safe."""
        self._delivery_queue.put(task)

    def raise_background_error(self) -> None:
        """Raise the error of a failed delivery or snapshot."""
        if self._delivery_error:
            raise self._delivery_error
        if self._snapshot_future and self._snapshot_future.done():
            self._snapshot_future.result()

    def drain(self) -> None:
        """Wait until every entry is delivered and every snapshot is written."""
        self._delivery_queue.join()
        if self._snapshot_future:
            self._snapshot_future.result()
        self.raise_background_error()

    def take_snapshot_if_due(self) -> None:
        policy = self._snapshot_policy
        amortized_seconds = policy.min_work_to_cost_ratio * self._snapshot_cost_seconds
        if self._state and (
            self._replay_seconds > max(policy.max_replay_seconds, amortized_seconds)
            or self._state.log.size > policy.max_log_bytes
            or time.monotonic() - self._snapshot_time > policy.max_age_seconds
        ):
            self.take_snapshot()

    def take_snapshot(self) -> None:
        """Serialize the model now. The file is written after the entries so far are delivered."""
        state, position = self._state, self.position
        if not state or position.sequence == self._snapshot_sequence:
            return
        start_time = time.monotonic()
        model_bytes = self._model.to_bytes()
        state.log.rotate(position.sequence)
        self._snapshot_sequence, self._snapshot_time = position.sequence, time.monotonic()
        self._snapshot_cost_seconds, self._replay_seconds = self._snapshot_time - start_time, 0.0
        self.schedule(lambda: self._start_snapshot_write(state.path, position, model_bytes))

    def _start_snapshot_write(self, directory: Path, position: LogPosition, model: bytes) -> None:
        if self._snapshot_future:
            self._snapshot_future.result()
        checkpoint = update_checkpoint(self._checkpoint, position, self._sinks)
        self._snapshot_future = self._snapshot_executor.submit(
            write_snapshot, directory, checkpoint, model
        )

    def _run_delivery(self) -> None:
        """Group commit: consecutive queued entries share one sync and one transaction."""
        while True:
            items = [self._delivery_queue.get()]
            while (
                isinstance(items[-1], AppliedEntry)
                and len(items) < MAX_UNDELIVERED_ENTRIES
                and not self._delivery_queue.empty()
            ):
                items.append(self._delivery_queue.get())
            try:
                if not self._delivery_error:
                    if entries := [item for item in items if isinstance(item, AppliedEntry)]:
                        self._deliver(entries)
                    if callable(items[-1]):
                        items[-1]()
            except BaseException as error:
                self._delivery_error = error
            for _ in items:
                self._delivery_queue.task_done()
            if items[-1] is None:
                return

    def _deliver(self, entries: Sequence[AppliedEntry]) -> None:
        outputs = [entry.output for entry in entries]
        if self._state:
            self._state.log.sync()
        for sink in self._sinks.values():
            sink.write(outputs)
        if self._state:
            self._state.record_commit(outputs[-1].position.sequence)
        self._on_commit(entries)
        for entry in entries:
            if entry.reply:
                entry.reply(entry.output.result)

    def close(self) -> None:
        self._delivery_queue.put(None)
        self._delivery_thread.join()
        self._snapshot_executor.shutdown()
