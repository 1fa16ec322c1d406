"""The progress counters of a run."""

from collections.abc import Iterable
from dataclasses import dataclass

from textshoal.results import Assignments, Reject


@dataclass
class Counters:
    """Counts of the work committed since this process started."""

    documents: int = 0
    duplicates: int = 0
    replacements: int = 0
    """Documents that replaced an earlier one with the same id and other content."""
    removals: int = 0
    rejects: int = 0
    events: int = 0
    batches: int = 0
    unread_times: int = 0
    """Documents that were clustered as undated, because their time could not be parsed."""
    first_reject: Reject | None = None
    latest_reject: Reject | None = None
    resumed: int = 0
    """Records that were already in the state directory."""
    last_event: int = 0
    """The `seq` of the latest committed event. The model may be ahead of it."""
    seconds: float = 0.0
    latency: float = 0.0
    """Seconds from reading to commit, for the oldest batch of the latest commit."""
    waiting: int = 0
    """Submitted records that are not yet committed."""
    lag: int | None = None
    """Records available but not yet read, if the source can tell."""
    healthy: bool = True
    """False while a broker is unreachable, and after a failure."""
    finished: bool = False
    """Whether the input was read to its end."""

    def add_result(self, result: Assignments) -> None:
        """Count the `result` of a committed log entry."""
        counts = result.counts
        self.documents += counts.documents
        self.duplicates += counts.duplicates
        self.replacements += counts.replacements
        self.removals += counts.removals
        self.rejects += counts.rejects
        self.events += counts.events
        self.last_event += counts.events
        self.batches += 1
        if counts.rejects:
            self.first_reject = self.first_reject or result.rejects[0]
            self.latest_reject = result.rejects[-1]


def sum_lags(lags: Iterable[int | None]) -> int | None:
    """Return the sum of the known `lags`, or None if none is known."""
    known_lags = [lag for lag in lags if lag is not None]
    return sum(known_lags) if known_lags else None
