"""The Dask cluster, and the assignment of shards to its workers."""

import asyncio
import logging
import signal
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from typing import Any

import dask.config
from distributed import Client, KilledWorker, LocalCluster, WorkerPlugin
from distributed.client import ClosedClientError
from distributed.utils import silence_logging_cmgr

from textshoal._support import logs
from textshoal.errors import InputError, TextshoalError
from textshoal.runtime.options import RunOptions
from textshoal.sharding.health import ClusterHealth
from textshoal.sharding.messages import ShardSpec

LOOPBACK_HOST = "127.0.0.1"
CONNECT_TIMEOUT_SECONDS = 10
REPLACEMENT_TIMEOUT_SECONDS = 15
"""How long a failed worker's shard waits for an idle worker, before it shares a busy one."""

MAX_FAILURES_PER_TASK = 5
"""More worker failures than this suggest that the task itself causes them."""

_POLL_SECONDS = 0.5


class _LocalWorkerPlugin(WorkerPlugin):
    """Ctrl-C and systemd signal every process, but only the coordinator can stop a run cleanly."""

    def __init__(self, options: RunOptions) -> None:
        self._options = options

    def setup(self, worker: object) -> None:
        for signal_number in signal.SIGINT, signal.SIGTERM:
            signal.signal(signal_number, signal.SIG_IGN)
        logs.configure(self._options.log)


@contextmanager
def connect_client(options: RunOptions) -> Iterator[Client]:
    """Connect to `options.scheduler`, or else to a new local cluster."""
    if options.scheduler:
        try:
            client = Client(
                options.scheduler, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False
            )
        except (OSError, ValueError) as error:
            raise InputError(f"cannot reach a Dask scheduler at {options.scheduler}") from error
        # After a lost scheduler, Dask's background tasks log tracebacks.
        with (
            silence_logging_cmgr(logging.CRITICAL, "distributed"),
            silence_logging_cmgr(logging.CRITICAL, "tornado"),
        ):
            try:
                yield client
            finally:
                with suppress(OSError):
                    client.close(timeout=CONNECT_TIMEOUT_SECONDS)
        return
    with (
        start_local_cluster(options.workers or 1) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        client.register_plugin(_LocalWorkerPlugin(options))
        yield client


@contextmanager
def start_local_cluster(worker_count: int) -> Iterator[LocalCluster]:
    """Dask's defaults listen on every interface, and its threads mode probes a public address."""
    with (
        dask.config.set({"distributed.worker.profile.enabled": False}),
        LocalCluster(
            n_workers=worker_count,
            threads_per_worker=1,
            processes=True,
            host=LOOPBACK_HOST,
            dashboard_address=f"{LOOPBACK_HOST}:0",
            scheduler_kwargs={"dashboard": False},
            # Dask cannot spill a model's memory, and would only pause or kill the worker.
            memory_limit=0,
            silence_logs=logging.CRITICAL,
        ) as cluster,
    ):
        yield cluster


class WorkerPool:
    """Runs a task for every shard, each on the worker that has the shard open."""

    def __init__(self, client: Client, specs: Sequence[ShardSpec]) -> None:
        self._specs = specs
        self._client = client
        self._health = ClusterHealth(client)
        workers = self._health.prefer_running(self._health.list_workers())
        self._shard_workers = [workers[shard % len(workers)] for shard in range(len(specs))]
        self._expected_worker_count = len(set(self._shard_workers))

    def map_shards[T](self, task: Callable[..., T], *arguments: Sequence[Any]) -> list[T]:
        """Like `map`, with each shard's spec as the first argument. Retries on worker failure."""
        calls = [_OpaqueCall(task, row) for row in zip(self._specs, *arguments, strict=True)]
        futures = [self._submit(shard, call) for shard, call in enumerate(calls)]
        results: list[T] = []
        failure_counts: Counter[int] = Counter()
        while len(results) < len(futures):
            future, failed_shards = futures[len(results)], set()
            try:
                results.append(future.result(timeout=_POLL_SECONDS))
                continue
            except CancelledError, asyncio.CancelledError, KilledWorker:
                failed_shards.add(len(results))
            except (OSError, RuntimeError) as error:
                # Unless the task raised it, this is a timeout or a lost connection.
                if future.status == "error":
                    future.result()
                if not isinstance(error, TimeoutError):
                    failed_shards.add(len(results))
            failed_shards.update(self._reassign_shards(first_shard=len(results)))
            self._health.check_workers(self._shard_workers[len(results) :])
            for shard in sorted(failed_shards):
                failure_counts[shard] += 1
                if failure_counts[shard] > MAX_FAILURES_PER_TASK:
                    raise TextshoalError(
                        f"the worker of shard {shard} failed {failure_counts[shard]} times: "
                        "it may be out of memory"
                    )
                # Dask cancels the replaced future's task when the future is released.
                futures[shard] = self._submit(shard, calls[shard])
        self._health.clear_pauses()
        return results

    def _submit(self, shard: int, call: _OpaqueCall) -> Any:
        # A plan is large by design, so Dask's warning about large graphs does not apply.
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
            try:
                return self._client.submit(call, workers=[self._shard_workers[shard]], pure=False)
            except ClosedClientError:
                raise self._health.create_scheduler_error() from None

    def _reassign_shards(self, first_shard: int) -> list[int]:
        """Move the shards from `first_shard` on whose worker has failed, and return them."""
        live_workers = self._health.list_workers()
        orphaned_shards = [
            shard
            for shard, worker in enumerate(self._shard_workers)
            if shard >= first_shard and worker not in live_workers
        ]
        if not orphaned_shards:
            return []
        logs.warning("a worker failed; restarting from the state directory", shards=orphaned_shards)
        deadline = time.monotonic() + REPLACEMENT_TIMEOUT_SECONDS
        while len(live_workers) < self._expected_worker_count and time.monotonic() < deadline:
            time.sleep(0.1)
            live_workers = self._health.list_workers()
        candidates = self._health.prefer_running(live_workers)
        for shard in orphaned_shards:
            self._shard_workers[shard] = min(candidates, key=self._shard_workers.count)
        self._expected_worker_count = min(self._expected_worker_count, len(live_workers))
        return orphaned_shards

    def broadcast(self, task: Callable[..., None], *arguments: Any, **keywords: Any) -> None:
        """Call `task` on every reachable worker."""
        with suppress(OSError, TextshoalError):
            if self._health.is_scheduler_lost:
                return
            if workers := sorted(
                self._health.list_workers(wait=False) - self._health.silent_workers
            ):
                self._client.run(
                    _run_in_thread, task, *arguments, workers=workers, on_error="ignore", **keywords
                )


class _OpaqueCall:
    """Stops Dask from searching the arguments for task keys and subtasks."""

    def __init__(self, task: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
        self.__name__ = f"textshoal-{task.__name__}"
        self._task = task
        self._arguments = arguments

    def __call__(self) -> Any:
        return self._task(*self._arguments)


async def _run_in_thread(task: Callable[..., None], *arguments: Any, **keywords: Any) -> None:
    """`Client.run` uses the worker's event loop, which must not block."""
    await asyncio.to_thread(task, *arguments, **keywords)
