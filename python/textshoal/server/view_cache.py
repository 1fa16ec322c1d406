"""Caches expensive views of the model, so that readers do not slow ingestion."""

import threading
import time
from collections.abc import Callable
from functools import partial

from textshoal.consumers import Runner
from textshoal.report.contents import get_largest_clusters, get_tree

STALE_TIME_FACTOR = 10
"""A stale view is served for this multiple of the time that it took to compute."""
MIN_EXPENSIVE_SECONDS = 0.1


class CachedView[View]:
    def __init__(self, runner: Runner, compute: Callable[[], View]) -> None:
        self._runner = runner
        self._compute = compute
        self._lock = threading.Lock()
        self._version: tuple[int, int, int] | None = None
        self._removal_count = 0
        self._refresh_after = 0.0

    def __call__(self) -> View:
        with self._lock:
            model, removal_count = self._runner.model, self._runner.counters.removals
            stats = model.stats()
            version = (model.position, stats.events, stats.refinements)
            start_time = time.monotonic()
            # A removed document must not be served, however expensive the view.
            may_refresh = start_time >= self._refresh_after or removal_count != self._removal_count
            if version != self._version and may_refresh:
                self._view = self._compute()
                self._version, self._removal_count = version, removal_count
                elapsed_seconds = time.monotonic() - start_time
                if elapsed_seconds > MIN_EXPENSIVE_SECONDS:
                    self._refresh_after = start_time + (1 + STALE_TIME_FACTOR) * elapsed_seconds
            return self._view


class ViewCache:
    def __init__(self, runner: Runner) -> None:
        self.get_report = CachedView(runner, runner.model.report)
        self.get_map = CachedView(runner, runner.model.map)
        self.get_largest_clusters = CachedView(runner, partial(get_largest_clusters, runner.model))
        self.get_tree = CachedView(runner, partial(get_tree, runner.model))
