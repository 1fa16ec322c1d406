"""A model whose look-ups and listings cover its archive."""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from dataclasses import replace
from sqlite3 import Connection
from typing import Any, Literal, get_args

import msgspec

from textshoal import _core
from textshoal._model import Model
from textshoal._model.reader import check_cluster_id, check_cluster_ids, check_limit, check_unsigned
from textshoal._support.validation import check_boolean, check_count, check_text
from textshoal.archive import queries
from textshoal.archive.filters import DocumentFilter, Interval, Time, create_filter, parse_interval
from textshoal.archive.history import History, WindowHistory
from textshoal.archive.queries import MAX_INT64, ClusterSelection, Page, RankedCluster
from textshoal.archive.search import parse_search
from textshoal.archive.timeline import build_timeline
from textshoal.commands import Command, Ingest, MergeModel
from textshoal.errors import InputError
from textshoal.results import Assignments, Cluster, Member, Stats, Timeline
from textshoal.settings import Settings

ClusterOrder = Literal["size", "recent", "rising", "relevance"]
MemberOrder = Literal["latest", "oldest"]


class ArchivedModel(Model):
    """Without an archive, the same queries cover the documents of the window."""

    _history: History

    def _initialize(self, engine: _core.Engine, settings: Settings) -> None:
        super()._initialize(engine, settings)
        self._history = WindowHistory()

    def set_history(self, history: History) -> None:
        """Choose the archive that the queries read. The runner and `load` call this."""
        self._history = history

    def _collect_result(self, ingest: Ingest | None) -> AbstractContextManager[_core.BatchResult]:
        self._history = self._history.prepare_write(self)
        return self._history.collect_result(ingest) or super()._collect_result(ingest)

    def execute(self, command: Command) -> Assignments:
        """Apply `command`. The batch of an `Ingest` must have passed through `embed_batch`."""
        with self._write_lock:
            self._request_cluster_rows()
            result = super().execute(command)
        if isinstance(command, MergeModel):
            self._discard_window_copy()
        return result

    def merge(self, *others: Model) -> Assignments:
        """Add the documents of other models, and merge clusters of the same story or topic.

        Args:
            others: Models with compatible settings. They do not change. Only the documents of
                their windows are added, and not those of their archives.

        Returns:
            A result whose `events` are the changes.
        """
        with self._write_lock:
            self._request_cluster_rows()
            result = super().merge(*others)
        self._discard_window_copy()
        return result

    def _request_cluster_rows(self) -> None:
        self._history = self._history.prepare_write(self)
        if name := self._history.get_consumer_name():
            outputs = self.get_output_configuration()
            if name not in outputs.cluster_consumers:
                super().execute(
                    replace(outputs, cluster_consumers=(*outputs.cluster_consumers, name))
                )

    def _discard_window_copy(self) -> None:
        """A merge renumbers the positions by which that copy is updated."""
        if self._history.covers_window_only:
            self._history = WindowHistory()

    def document(self, document_id: str | int) -> Member | None:
        """Return a document, or None if it is in neither the window nor the archive.

        Args:
            document_id: The document's id.
        """
        member = super().document(document_id)
        if member or self._history.covers_window_only:
            return member
        with self._read_archive() as connection:
            return queries.get_document(connection, str(document_id))

    def cluster(self, cluster_id: int) -> Cluster | None:
        """Return a cluster, or None if there is none with this id.

        Args:
            cluster_id: The cluster's id. A merged id resolves to the cluster it was merged into.
        """
        if self._history.covers_window_only:
            return super().cluster(cluster_id)
        cluster_id = check_cluster_id(cluster_id)
        with self._read_archive() as connection:
            ranked = RankedCluster(self._resolve_cluster_id(connection, cluster_id))
            return self._describe_cluster(connection, ranked)

    def clusters(
        self,
        limit: int | None = None,
        *,
        offset: int = 0,
        min_size: int = 1,
        order: ClusterOrder | None = None,
        expired: bool = True,
        query: str | None = None,
        since: Time | None = None,
        until: Time | None = None,
        source: str | None = None,
    ) -> list[Cluster]:
        """List clusters.

        `query`, `since`, `until` and `source` select documents. With any of them, only clusters
        that have such documents are listed, ranked by them, and `match_count` is their number.

        Args:
            limit: The maximum number of clusters, or None for all.
            offset: The number of clusters to skip.
            min_size: The minimum number of documents in a cluster, selected or not.
            order: "size" for the largest first, "recent" for the most recently updated, "rising"
                for the fastest growing, or "relevance". The default is "relevance" with a `query`,
                and otherwise "size".
            expired: Whether to include expired clusters.
            query: Words, "phrases", `OR` and `-word`. `matches` has the best matching documents.
            since: The earliest event time, inclusive: an ISO 8601 string, a date, a datetime or
                milliseconds since 1970. The default zone is UTC.
            until: The latest event time, exclusive.
            source: The exact name of a source.
        """
        if order is not None:
            _check_choice("order", order, ClusterOrder)
        page = Page(check_limit(limit), check_unsigned("offset", offset))
        selection = ClusterSelection(
            check_unsigned("min_size", min_size), check_boolean("expired", expired)
        )
        document_filter = self._create_filter(query, since, until, source)
        if order is None or order == "relevance":
            order = "relevance" if document_filter.search else "size"
        if self._history.covers_window_only and not document_filter:
            assert order != "relevance"
            return super().clusters(
                limit, offset=offset, min_size=min_size, order=order, expired=expired
            )
        with self._read_archive(document_filter) as connection:
            ranking = self._rank_clusters(connection, document_filter, selection, order, page)
            clusters = (self._describe_cluster(connection, ranked) for ranked in ranking)
            return [cluster for cluster in clusters if cluster]

    def members(
        self,
        cluster_id: int,
        limit: int | None = None,
        *,
        offset: int = 0,
        order: MemberOrder = "latest",
        query: str | None = None,
        since: Time | None = None,
        until: Time | None = None,
        source: str | None = None,
    ) -> list[Member]:
        """List a cluster's documents by event time, and for equal times by arrival.

        Args:
            cluster_id: The cluster's id.
            limit: The maximum number of documents, or None for all.
            offset: The number of documents to skip.
            order: "latest" or "oldest", for the document that comes first.
            query: As for `clusters`, like `since`, `until` and `source`.
            since: The earliest event time, inclusive.
            until: The latest event time, exclusive.
            source: The exact name of a source.
        """
        _check_choice("order", order, MemberOrder)
        cluster_id, oldest_first = check_cluster_id(cluster_id), order == "oldest"
        page = Page(check_limit(limit), check_unsigned("offset", offset))
        document_filter = self._create_filter(query, since, until, source)
        if self._history.covers_window_only and not document_filter:
            encoded = self._engine.list_members(cluster_id, *page, oldest_first)
            return msgspec.json.decode(encoded, type=list[Member])
        with self._read_archive(document_filter) as connection:
            cluster_id = self._resolve_cluster_id(connection, cluster_id)
            return queries.list_members(
                connection, cluster_id, document_filter, page, oldest_first=oldest_first
            )

    def timeline(
        self,
        cluster_ids: Iterable[int],
        steps: int = 30,
        *,
        interval: Interval | None = None,
        query: str | None = None,
        since: Time | None = None,
        until: Time | None = None,
        source: str | None = None,
    ) -> Timeline:
        """Count the documents of several clusters over time, on one time axis.

        Args:
            cluster_ids: The clusters' ids.
            steps: Without `interval`: the maximum number of time intervals.
            interval: The length of each interval: "hour", "day", "week", a multiple such as "15m"
                or "6h", a `timedelta` or milliseconds. Days are UTC, and weeks start on Monday.
            query: As for `clusters`, like `since`, `until` and `source`.
            since: The earliest event time, inclusive.
            until: The latest event time, exclusive.
            source: The exact name of a source.
        """
        document_filter = self._create_filter(query, since, until, source)
        if self._history.covers_window_only and not document_filter and interval is None:
            return super().timeline(cluster_ids, steps)
        cluster_ids = check_cluster_ids(cluster_ids)
        steps = check_count("steps", steps, 1, 2**64 - 1)
        interval_ms = None if interval is None else parse_interval(interval)
        is_dated = super().stats().clock is not None
        if interval_ms and not is_dated:
            raise InputError("interval needs event times, and no document has one")
        with self._read_archive(document_filter) as connection:
            return build_timeline(
                connection,
                {id: self._resolve_cluster_id(connection, id) for id in sorted(cluster_ids)},
                document_filter,
                is_dated=is_dated,
                steps=steps,
                interval_ms=interval_ms,
            )

    def stats(self) -> Stats:
        """Return the numbers of documents, clusters, terms and events."""
        stats = super().stats()
        if self._history.covers_window_only:
            return stats
        cluster_count = self._history.get_archive(self).get_progress().cluster_count
        return msgspec.structs.replace(
            stats, expired=max(cluster_count - stats.clusters, stats.expired)
        )

    def _create_filter(
        self, query: str | None, since: Time | None, until: Time | None, source: str | None
    ) -> DocumentFilter:
        def find_documents(words: str) -> list[str]:
            return msgspec.json.decode(self._engine.find_documents(words), type=list[str])

        search = None if query is None else parse_search(check_text("query", query), find_documents)
        return create_filter(since, until, source, search)

    def _read_archive(
        self, document_filter: DocumentFilter | None = None
    ) -> AbstractContextManager[Connection]:
        needs_search = bool(document_filter and document_filter.search)
        return self._history.get_archive(self, needs_search=needs_search).read()

    def _resolve_cluster_id(self, connection: Connection, cluster_id: int) -> int:
        """Either of the model and the archive can be the first to know of a merge."""
        cluster_id = self._engine.resolve_cluster_id(cluster_id)
        return queries.resolve_cluster_id(connection, min(cluster_id, MAX_INT64))

    def _rank_clusters(
        self,
        connection: Connection,
        document_filter: DocumentFilter,
        selection: ClusterSelection,
        order: ClusterOrder,
        page: Page,
    ) -> list[RankedCluster]:
        if document_filter and order != "rising":
            return queries.rank_clusters(connection, document_filter, selection, order, page)
        if order == "size" and selection.include_expired:
            return queries.rank_clusters(connection, document_filter, selection, order, page)
        # The model ranks the clusters that it holds. All others are older, and come after them.
        assert order != "relevance"
        held_ids = self._list_cluster_ids(selection.min_size, order, selection.include_expired)
        if document_filter:
            ranks = {cluster_id: rank for rank, cluster_id in enumerate(held_ids)}
            ranking = queries.rank_clusters(
                connection, document_filter, selection, "recent", Page(None)
            )
            ranking.sort(key=lambda ranked: ranks.get(ranked.id, len(ranks)))
        else:
            ranking = list(map(RankedCluster, held_ids[: page.end]))
            if selection.include_expired and len(ranking) != page.end:
                latest = queries.rank_clusters(
                    connection, document_filter, selection, "recent", Page(page.end)
                )
                listed_ids = set(held_ids)
                ranking += [ranked for ranked in latest if ranked.id not in listed_ids]
        return ranking[page.offset : page.end]

    def _describe_cluster(self, connection: Connection, ranked: RankedCluster) -> Cluster | None:
        """The model describes the clusters that it holds, since it has their terms."""
        cluster = super().cluster(ranked.id)
        if cluster is None or cluster.id != ranked.id:
            cluster = queries.get_cluster(connection, ranked.id, self.settings.confirm_at)
        elif not self._history.covers_window_only:
            # The model of a sharded run lacks a shard's part once that has left the window.
            size = queries.get_cluster_size(connection, ranked.id)
            if size and size != cluster.size:
                distinct = max(min(cluster.distinct + size - cluster.size, size), 1)
                cluster = msgspec.structs.replace(cluster, size=size, distinct=distinct)
        if cluster is None or ranked.match_count is None:
            return cluster
        matches = queries.get_documents_by_number(connection, ranked.match_numbers)
        return msgspec.structs.replace(cluster, match_count=ranked.match_count, matches=matches)


def _check_choice(name: str, value: Any, choices: Any) -> None:
    if not isinstance(value, str) or value not in get_args(choices):
        raise InputError(f"{name} must be one of {get_args(choices)}, not {value!r}")
