"""Admission control for the writes that other threads submit to a runner."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import NamedTuple

from textshoal.errors import BusyError
from textshoal.persistence.entries import LogEntry
from textshoal.results import Assignments
from textshoal.runtime.counters import Counters


class Submission(NamedTuple):
    entry: LogEntry
    record_count: int
    submit_time: float
    future: Future[Assignments]


class SubmissionTracker:
    """Bounds the pending submissions, and completes each one's future exactly once."""

    def __init__(self, counters: Counters, enqueue: Callable[[Submission], None]) -> None:
        self._counters = counters
        self._enqueue = enqueue
        self._lock = threading.Lock()
        self._pending: set[Future[Assignments]] = set()
        self._is_closed = False

    def admit(self, submission: Submission, max_pending_records: int) -> None:
        """Enqueue `submission`, or raise `BusyError`. Any size is admitted to an empty queue."""
        with self._lock:
            pending_count = self._counters.waiting
            if self._is_closed:
                raise BusyError("the service is stopping")
            if pending_count and pending_count + submission.record_count > max_pending_records:
                raise BusyError(f"{pending_count} records are already queued")
            self._counters.waiting += submission.record_count
            self._pending.add(submission.future)
            self._enqueue(submission)

    def complete(self, submission: Submission, outcome: Assignments | Exception) -> None:
        with self._lock:
            self._counters.waiting -= submission.record_count
            if submission.future not in self._pending:
                return
            self._pending.remove(submission.future)
        if isinstance(outcome, Exception):
            submission.future.set_exception(outcome)
        else:
            submission.future.set_result(outcome)

    def close(self) -> None:
        """Refuse new submissions. Those admitted so far are in the queue when this returns."""
        with self._lock:
            self._is_closed = True

    def fail_pending(self) -> None:
        with self._lock:
            futures, self._pending = self._pending, set()
        for future in futures:
            future.set_exception(BusyError("the service stopped before the write was committed"))
