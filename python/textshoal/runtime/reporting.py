"""The periodic work of a live run: reject warnings, status lines, k checks and reports."""

import threading
import time

from textshoal._support import logs
from textshoal.clusterer import Clusterer
from textshoal.connectors.kafka.options import is_kafka
from textshoal.connectors.sink import Sink
from textshoal.runtime.counters import Counters
from textshoal.runtime.options import RunOptions
from textshoal.runtime.pipeline import Pipeline

REJECT_LOG_INTERVAL_SECONDS = 10.0


class Reporter:
    """Computes reports on a background thread, so that they do not block ingestion."""

    def __init__(
        self,
        model: Clusterer,
        options: RunOptions,
        pipeline: Pipeline,
        sinks: dict[str, Sink],
        counters: Counters,
    ) -> None:
        self._model = model
        self._options = options
        self._pipeline = pipeline
        self._sinks = sinks
        self._counters = counters
        self._last_report_time = time.monotonic()
        self._thread: threading.Thread | None = None
        self._k_check_position = 0
        self._logged_reject_count = 0
        self._next_reject_log_time = 0.0

    def poll(self) -> None:
        """Start whatever is due."""
        now = time.monotonic()
        self._log_rejects(now)
        if self._thread and self._thread.is_alive():
            self._last_report_time = now
        elif now - self._last_report_time >= self._options.report_seconds:
            self._last_report_time = now
            self._thread = threading.Thread(
                target=self._run_periodic_report, name="textshoal-report", daemon=True
            )
            self._thread.start()

    def _log_rejects(self, now: float) -> None:
        new_count = self._counters.rejects - self._logged_reject_count
        latest = self._counters.latest_reject
        if latest and new_count and now >= self._next_reject_log_time:
            logs.warning("rejected", records=new_count, latest=latest.place, reason=latest.reason)
            self._logged_reject_count += new_count
            self._next_reject_log_time = now + REJECT_LOG_INTERVAL_SECONDS

    def _run_periodic_report(self) -> None:
        model, counters = self._model, self._counters
        try:
            logs.info(
                "status",
                documents=counters.documents,
                replacements=counters.replacements,
                rejects=counters.rejects,
                clusters=model.stats().clusters,
                lag=counters.lag,
            )
            if model.settings.k is not None and model.position != self._k_check_position:
                self._k_check_position = model.position
                logs.info("k check", k=model.stats().k, suggested=model.check_k().best)
            self.publish_report()
        except Exception as error:
            logs.warning("a periodic report failed; clustering continues", cause=error)

    def publish_report(self) -> None:
        destination = self._options.report
        if not destination:
            return
        report = self._model.report()
        if is_kafka(destination):
            values = report.to_dict()
            self._pipeline.schedule(lambda: self._sinks["kafka"].write_report(values))
        else:
            report.save(destination)

    def close(self) -> None:
        if self._thread:
            self._thread.join()
