"""Service health and metrics, for probes, Prometheus and the dashboard."""

import time
from collections import deque
from collections.abc import Iterator
from typing import TYPE_CHECKING, cast

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CollectorRegistry, Histogram, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from textshoal.consumers import Runner
from textshoal.runtime.counters import Counters
from textshoal.server.schema import create_json_response

if TYPE_CHECKING:
    from textshoal.connectors.feeds.poller import FeedHealth
    from textshoal.connectors.feeds.source import FeedSource

RATE_WINDOW_SECONDS = 60
_LATENCY_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)


class Monitor(Collector):
    def __init__(self, runner: Runner) -> None:
        self.runner = runner
        self._start_time = time.monotonic()
        self._totals = deque([(0, 0)], maxlen=RATE_WINDOW_SECONDS + 1)
        """(uptime second, cumulative document count) for each second that had a commit."""
        self._latency = Histogram(
            "textshoal_latency_seconds",
            "From reading to commit.",
            buckets=_LATENCY_BUCKETS,
            registry=None,
        )
        runner.add_listener(self._record_commit)

    @property
    def uptime(self) -> float:
        return time.monotonic() - self._start_time

    def _record_commit(self, counters: Counters) -> None:
        self._latency.observe(counters.latency)
        second = int(self.uptime) + 1
        if self._totals[-1][0] == second:
            self._totals[-1] = (second, counters.documents)
        else:
            self._totals.append((second, counters.documents))

    def count_recent_documents(self) -> int:
        """Count the documents committed in the last `RATE_WINDOW_SECONDS`."""
        uptime, totals = self.uptime, self._totals.copy()
        expired_totals = [
            total for second, total in totals if second <= uptime - RATE_WINDOW_SECONDS
        ]
        return totals[-1][1] - (expired_totals[-1] if expired_totals else totals[0][1])

    def get_feed_health(self) -> list[FeedHealth]:
        source = cast("FeedSource | None", self.runner.sources.get("feeds"))
        return source.get_health() if source else []

    def collect(self) -> Iterator[Metric]:
        model, counters = self.runner.model, self.runner.counters
        for name, description, total in [
            ("documents", "Documents committed.", counters.documents),
            ("duplicates", "Committed documents that are duplicates.", counters.duplicates),
            ("removals", "Removals committed.", counters.removals),
            ("replacements", "Documents that replaced one with their id.", counters.replacements),
            ("rejects", "Records that could not be read.", counters.rejects),
            ("unread_times", "Documents whose time could not be read.", counters.unread_times),
            ("events", "Events committed.", counters.events),
            (
                "upkeep_seconds",
                "Time for which maintenance blocked ingestion.",
                model.maintenance_seconds,
            ),
        ]:
            yield CounterMetricFamily(f"textshoal_{name}", description, total)
        stats, feeds = model.stats(), self.get_feed_health()
        gauges: list[tuple[str, str, float]] = [
            ("healthy", "0 while a broker is unreachable.", counters.healthy),
            (
                "documents_per_second",
                "Over the last minute.",
                self.count_recent_documents() / RATE_WINDOW_SECONDS,
            ),
            ("lag_records", "Records still to be read from Kafka.", counters.lag or 0),
            ("queued_records", "Posted records that await their results.", counters.waiting),
            ("clusters", "Live clusters.", stats.clusters),
            ("window_documents", "Documents in the window.", stats.window),
            ("terms", "Terms in the vocabulary.", stats.terms),
            ("feeds_failing", "Feeds whose last poll failed.", sum(bool(f.error) for f in feeds)),
        ]
        for sample in model.history()[-1:]:
            gauges += [
                ("quality_mean_score", "Mean score on joining.", sample.mean_score),
                (
                    "quality_birth_rate",
                    "Share of documents that created a cluster.",
                    sample.birth_rate,
                ),
                ("quality_largest_share", "Share of the largest cluster.", sample.largest_share),
            ]
        for name, description, value in gauges:
            yield GaugeMetricFamily(f"textshoal_{name}", description, value)
        yield from self._latency.collect()


def create_router(monitor: Monitor) -> APIRouter:
    router = APIRouter(tags=["health"])
    registry = CollectorRegistry()
    registry.register(monitor)

    @router.head("/healthz", include_in_schema=False)
    @router.get("/healthz", responses={503: {"description": "Not healthy"}})
    async def get_health() -> Response:
        """503 while a broker is unreachable, or after a failure. Needs no token."""
        healthy = monitor.runner.counters.healthy
        return create_json_response(
            {"status": "ok" if healthy else "unhealthy"}, 200 if healthy else 503
        )

    @router.get("/metrics", response_class=PlainTextResponse)
    def get_metrics() -> Response:
        """Get the metrics in the Prometheus text format."""
        return Response(generate_latest(registry), media_type="text/plain; version=0.0.4")

    return router
