"""The result types of `Clusterer`. Times are milliseconds since 1970, UTC."""

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import msgspec

from textshoal import _core

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


type ClusterStatus = Literal["active", "expired", "merged", "removed"]


class Reject(msgspec.Struct, frozen=True):
    """An invalid record. `place` is its location in the input, and `raw` its text."""

    place: str
    reason: str
    id: str | None
    raw: str | None


class Event(msgspec.Struct, frozen=True, omit_defaults=True):
    """A cluster change. It follows the assignments before `position`, and precedes the rest."""

    seq: int
    type: Literal["born", "confirmed", "merged", "split", "moved", "expired", "reopened"]
    position: int
    cluster: int | None
    time: int | None = None
    into: int | None = None
    parent: int | None = None
    id: str | None = None
    previous: int | None = None


class Member(msgspec.Struct, frozen=True):
    """A document. `headline` is its title, or the start of its text."""

    id: str
    cluster: int | None
    score: float
    duplicate_of: str | None
    position: int
    headline: str
    time: int | None
    source: str | None
    url: str | None


class Cluster(msgspec.Struct, frozen=True):
    """A story or a topic."""

    id: int
    size: int
    """The number of documents, including duplicates."""
    distinct: int
    """The number of documents, excluding duplicates."""
    recent: int
    """Documents among the latest tenth of the window, and of the last day if dated."""
    terms: list[str]
    examples: list[Member]
    """The most central documents; the first is the medoid."""
    first_time: int | None
    last_time: int | None
    confirmed: bool
    expired: bool
    status: ClusterStatus = "active"
    merged_into: int | None = None
    """Always None, because a merged id resolves to the cluster that it was merged into."""
    headline: str = ""
    """The headline of a central, recent document that reports the event."""
    headline_id: str | None = None
    """The id of that document."""
    url: str | None = None
    """The link of that document."""
    summary: str = ""
    """The leading sentences of the document that covers the cluster best."""
    label: str = ""
    """Up to three phrases from the cluster's documents."""
    source_counts: dict[str, int] = {}
    """The number of documents, including duplicates, from each of the 200 largest sources."""
    match_count: int | None = None
    """In a listing with a search or a filter: the number of documents that it selects."""
    matches: list[Member] = []
    """In the result of a search: up to three of the documents that match."""


class ClusterRow(msgspec.Struct, frozen=True):
    """A row of `--clusters-out`. The fields are those of `Cluster`."""

    id: int
    status: ClusterStatus
    merged_into: int | None
    size: int
    distinct: int
    confirmed: bool
    headline: str
    summary: str
    label: str
    terms: list[str]
    headline_id: str | None
    url: str | None
    source_counts: dict[str, int]
    first_time: int | None
    last_time: int | None
    fields: dict[str, Any] | msgspec.UnsetType = msgspec.UNSET
    """With `keep_fields`: those of the document `headline_id`."""


class Stats(msgspec.Struct, frozen=True):
    """The counts of a model."""

    documents: int
    duplicates: int
    unclustered: int
    clusters: int
    """Live clusters."""
    expired: int
    """Expired clusters that have documents in the archive or the window."""
    window: int
    terms: int
    events: int
    """The `seq` of the latest event."""
    refinements: int
    k: int | None
    clock: int | None


class QualitySample(msgspec.Struct, frozen=True):
    """Quality measures of the interval between two refinements."""

    position: int
    time: int | None
    clusters: int
    mean_score: float
    """The mean score of the documents that joined an existing cluster."""
    birth_rate: float
    largest_share: float


class Timeline(msgspec.Struct, frozen=True):
    """Documents of each cluster in equal steps of event time, or of position if undated."""

    dated: bool
    start: int
    step: int
    counts: dict[int, list[int]]


class PurgeResult(msgspec.Struct, frozen=True):
    """The ids of a purge. The traces of both kinds have been erased."""

    purged: list[str]
    not_found: list[str]
    """Ids that no document had, which includes those of documents that were removed earlier."""


class Counts(NamedTuple):
    """The number of records of each kind in a result, and of its events."""

    documents: int
    duplicates: int
    removals: int
    rejects: int
    events: int
    replacements: int = 0
    """Documents that replaced an earlier one with the same id and other content."""


class Assignments:
    """One result for each record, in input order. A reject has cluster -1."""

    def __init__(self, result: _core.BatchResult) -> None:
        self._result = result
        self.changes = result.take_changes()
        """In a run with an archive: the rows for it."""

    def __len__(self) -> int:
        return len(self._result)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return iter(self.rows())

    def __repr__(self) -> str:
        return f"Assignments(cluster={self.cluster}, rejects={self.counts.rejects})"

    @cached_property
    def cluster(self) -> NDArray[np.int64]:
        """Each record's cluster id, or -1 if it has none."""
        return self._result.get_cluster_ids()

    @cached_property
    def score(self) -> NDArray[np.float64]:
        """On arrival, the probability of the story or the similarity to the topic; 1 if new."""
        return self._result.get_scores()

    @cached_property
    def id(self) -> list[str | None]:
        """Each record's document id."""
        return self._result.get_document_ids()

    @cached_property
    def duplicate_of(self) -> list[str | None]:
        """For each duplicate, the id of its canonical document."""
        return self._result.get_canonical_ids()

    @cached_property
    def rejects(self) -> list[Reject]:
        """The invalid records."""
        return msgspec.json.Decoder(Reject).decode_lines(self.reject_lines())

    @cached_property
    def events(self) -> list[Event]:
        """The changes that this call caused."""
        return msgspec.json.Decoder(Event).decode_lines(self.event_lines())

    @property
    def counts(self) -> Counts:
        """The number of records of each kind, and of events."""
        return Counts(*self._result.compute_counts())

    def rows(self) -> list[dict[str, Any]]:
        """Return a dict for each record. A reject has `reason` and `place`."""
        rows: list[dict[str, Any]] = msgspec.json.decode(self._result.serialize_records())
        return rows

    def assignment_lines(self, shard: int | None = None) -> bytes:
        """Serialize the assignments as JSON Lines, as `--out` does.

        Args:
            shard: A number to add to each line, under the key `shard`.
        """
        return self._result.serialize_assignments(shard)

    def cluster_lines(self, shard: int | None = None) -> bytes:
        """Serialize the cluster rows as JSON Lines, as `--clusters-out` does.

        There are none unless `textshoal.commands.ConfigureOutputs` has named a consumer.

        Args:
            shard: A number to add to each line, under the key `shard`.
        """
        return self._result.serialize_cluster_rows(shard)

    def reject_lines(self, shard: int | None = None) -> bytes:
        """Serialize the rejects as JSON Lines, as `--rejects` does.

        Args:
            shard: A number to add to each line, under the key `shard`.
        """
        return self._result.serialize_rejects(shard)

    def event_lines(self, shard: int | None = None) -> bytes:
        """Serialize the events as JSON Lines, as `--events` does.

        Args:
            shard: A number to add to each line, under the key `shard`.
        """
        return self._result.serialize_events(shard)
