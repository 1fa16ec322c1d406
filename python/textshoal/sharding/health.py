"""Detects a lost scheduler and stalled workers, which Dask itself waits for indefinitely."""

import time
from collections.abc import Iterable
from typing import Any

from distributed import Client

from textshoal._support import logs
from textshoal.errors import TextshoalError

SCHEDULER_TIMEOUT_SECONDS = 30
PAUSE_TIMEOUT_SECONDS = 60
WORKER_TIMEOUT_SECONDS = 60
"""How long a run waits while a worker sends no heartbeat, or while there is no worker."""

_RESUME_ADVICE = "with --state, the same command resumes"


class ClusterHealth:
    def __init__(self, client: Client) -> None:
        self.is_scheduler_lost = False
        self.silent_workers: set[str] = set()
        self._client = client
        self._address = client.scheduler.address if client.scheduler else "a closed client"
        self._workers: dict[str, Any] = {}
        self._heartbeats: dict[str, tuple[float, float]] = {}
        """Each worker's `last_seen`, and the local time at which that value was first read."""
        self._pause_times: dict[str, float] = {}

    def list_workers(self, *, wait: bool = True) -> set[str]:
        """Return the connected workers, including paused ones. Raise if there is none."""
        deadline = time.monotonic() + (WORKER_TIMEOUT_SECONDS if wait else 0)
        while not (workers := self._fetch_workers()):
            if time.monotonic() >= deadline:
                raise TextshoalError("the Dask cluster has no workers")
            time.sleep(0.1)
        self._workers = workers
        return set(workers)

    def prefer_running(self, workers: set[str]) -> list[str]:
        """Return the sorted `workers` that are not paused, or all if every one is."""
        return sorted({key for key in workers if not self._is_paused(key)} or workers)

    def check_workers(self, workers: Iterable[str]) -> None:
        """Raise if one of `workers` has stalled. It locks its shards, so they cannot move."""
        now = time.monotonic()
        for worker in self._workers.keys() & workers:
            if not self._is_paused(worker):
                self._pause_times.pop(worker, None)
            elif worker not in self._pause_times:
                self._pause_times[worker] = now
                logs.warning("waiting for a Dask worker that is paused for memory", worker=worker)
            elif now - self._pause_times[worker] > PAUSE_TIMEOUT_SECONDS:
                raise TextshoalError(
                    f"the Dask worker {worker} has been paused for {PAUSE_TIMEOUT_SECONDS} "
                    f"seconds: raise its --memory-limit, or set that to 0; {_RESUME_ADVICE}"
                )
            last_seen = self._workers[worker]["last_seen"]
            if worker not in self._heartbeats or self._heartbeats[worker][0] != last_seen:
                self._heartbeats[worker] = (last_seen, now)
            elif now - self._heartbeats[worker][1] > WORKER_TIMEOUT_SECONDS:
                self.silent_workers.add(worker)
                raise TextshoalError(
                    f"the Dask worker {worker} has sent no heartbeat for "
                    f"{WORKER_TIMEOUT_SECONDS} seconds: restart it; {_RESUME_ADVICE}"
                )

    def clear_pauses(self) -> None:
        """Restart the pause timeouts, because every worker has completed a task."""
        self._pause_times.clear()

    def create_scheduler_error(self) -> TextshoalError:
        self.is_scheduler_lost = True
        return TextshoalError(f"lost the Dask scheduler at {self._address}; {_RESUME_ADVICE}")

    def _is_paused(self, worker: str) -> bool:
        return bool(self._workers[worker]["status"] == "paused")

    def _fetch_workers(self) -> dict[str, Any]:
        client = self._client
        if client.status != "running" or (scheduler := client.scheduler) is None:
            raise self.create_scheduler_error()
        try:
            identity = client.sync(
                scheduler.identity, n_workers=-1, callback_timeout=SCHEDULER_TIMEOUT_SECONDS
            )
        except OSError, RuntimeError:  # The latter is from a connection pool that has closed.
            raise self.create_scheduler_error() from None
        return dict(identity["workers"])
