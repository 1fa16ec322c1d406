"""Read-only queries of an archive. Each function takes a connection from `Database.read`."""

import heapq
from collections.abc import Iterator, Sequence
from sqlite3 import Connection
from typing import Any, Literal, NamedTuple

import msgspec

from textshoal.archive.database import execute_with_rows, get_value
from textshoal.archive.filters import DocumentFilter
from textshoal.results import Cluster, Member

MAX_INT64 = 2**63 - 1
EXAMPLE_COUNT = 3

_HEADLINE_WEIGHT = 4
"""In relevance, a match in a headline counts as this many matches in a body."""
_MAX_GROUPED_DOCUMENTS = 20_000
"""A time range with more documents is ranked from the largest clusters down."""
_MAX_EXAMPLE_CANDIDATES = 200
_MAX_LISTED_SOURCES = 200
_FINAL_ROWS_PER_FETCH = 10_000

_MEMBER_COLUMNS = """
    id, cluster, score, duplicate_of, position, headline, iif(is_dated, time, NULL), source, url
"""

type ArchiveOrder = Literal["size", "recent", "relevance"]


class Page(NamedTuple):
    limit: int | None
    offset: int = 0

    @property
    def end(self) -> int | None:
        return None if self.limit is None else min(self.offset + self.limit, MAX_INT64)

    def to_parameters(self) -> dict[str, int]:
        limit = -1 if self.limit is None else min(self.limit, MAX_INT64)
        return {"limit": limit, "offset": min(self.offset, MAX_INT64)}


class ClusterSelection(NamedTuple):
    min_size: int
    include_expired: bool

    def to_condition(self) -> str:
        condition = f"clusters.size >= {min(max(self.min_size, 1), MAX_INT64)}"
        return condition if self.include_expired else f"{condition} AND NOT clusters.is_expired"


class RankedCluster(NamedTuple):
    id: int
    match_count: int | None = None
    """The number of documents that the filter selects, or None without a filter."""
    match_numbers: Sequence[int] = ()
    """For a search: the `number` of the best matching documents."""


def _select_documents(document_filter: DocumentFilter) -> tuple[str, dict[str, Any]]:
    """Return a subquery of the selected `documents` rows, with a `weight`, and its parameters."""
    search = document_filter.search
    parameters: dict[str, Any] = {
        "since": document_filter.since_ms,
        "until": document_filter.until_ms,
        "source": document_filter.source,
    }
    # With a search, `+` keeps the planner from scanning a range and searching once for each row.
    prefix = "+" if search and search.required else ""
    comparisons = {"since": "time >=", "until": "time <", "source": "source ="}
    conditions = [
        f"{prefix}{comparison} :{name}"
        for name, comparison in comparisons.items()
        if parameters[name] is not None
    ]
    tables, weight = "documents", str(_HEADLINE_WEIGHT)
    if search:
        parameters |= {
            "required": search.required,
            "excluded": search.excluded,
            "body_matches": msgspec.json.encode(search.body_matches).decode(),
            "body_exclusions": msgspec.json.encode(search.body_exclusions).decode(),
        }
        select_headlines = "SELECT rowid FROM headline_index(:{})".format
        select_ids = "id IN (SELECT value FROM json_each(:{}))".format
        if search.required:
            hits = f"SELECT rowid AS hit, {weight} AS hit_weight FROM headline_index(:required)"
            if search.body_matches:
                hits += f"""
                    UNION ALL SELECT number, 1 FROM documents WHERE {select_ids("body_matches")}
                    AND number NOT IN ({select_headlines("required")})
                """
            tables, weight = f"({hits}) CROSS JOIN documents ON number = hit", "hit_weight"
        elif search.required is not None:
            conditions.append("FALSE")
        if search.excluded:
            conditions.append(f"number NOT IN ({select_headlines('excluded')})")
        if search.body_exclusions:
            conditions.append(f"NOT {select_ids('body_exclusions')}")
    where = " AND ".join(conditions or ["TRUE"])
    return f"(SELECT documents.*, {weight} AS weight FROM {tables} WHERE {where})", parameters


def get_document(connection: Connection, document_id: str) -> Member | None:
    query = f"SELECT {_MEMBER_COLUMNS} FROM documents WHERE id = ?"
    row = connection.execute(query, (document_id,)).fetchone()
    return row and Member(*row)


def get_documents_by_number(connection: Connection, numbers: Sequence[int]) -> list[Member]:
    query = f"SELECT {_MEMBER_COLUMNS} FROM documents WHERE number = ?"
    return [Member(*connection.execute(query, (number,)).fetchone()) for number in numbers]


def find_archived_documents(connection: Connection, document_ids: Sequence[str]) -> bytes:
    """Return what the engine needs to know about these ids, as `Ingest.archived_documents`."""
    query = """
        SELECT group_concat(
            json_array(id, content_hash, cluster, score, duplicate_of, position, source)
        )
        FROM ({rows}) CROSS JOIN documents ON id = column1
    """
    parts = execute_with_rows(connection, query, document_ids)
    return f"[{','.join(filter(None, parts))}]".encode()


def list_members(
    connection: Connection,
    cluster_id: int,
    document_filter: DocumentFilter,
    page: Page,
    *,
    oldest_first: bool = False,
) -> list[Member]:
    documents, parameters = _select_documents(document_filter)
    direction = "ASC" if oldest_first else "DESC"
    query = f"""
        SELECT {_MEMBER_COLUMNS} FROM {documents} WHERE cluster = :cluster
        ORDER BY time {direction}, number {direction} LIMIT :limit OFFSET :offset
    """
    parameters |= page.to_parameters() | {"cluster": cluster_id}
    return [Member(*row) for row in connection.execute(query, parameters)]


def resolve_cluster_id(connection: Connection, cluster_id: int) -> int:
    """Return the id that `cluster_id` has been merged into, transitively, or `cluster_id`."""
    query, visited = "SELECT merged_into FROM clusters WHERE id = ?", set()
    while cluster_id not in visited:
        visited.add(cluster_id)
        if (target := get_value(connection, query, (cluster_id,))) is not None:
            cluster_id = target
    return cluster_id


def get_cluster_size(connection: Connection, cluster_id: int) -> int:
    return get_value(connection, "SELECT size FROM clusters WHERE id = ?", (cluster_id,)) or 0


def get_cluster(connection: Connection, cluster_id: int, confirmation_size: int) -> Cluster | None:
    """Return None if the cluster is unknown, merged or empty."""
    query = """
        SELECT size, max(distinct_count, 1), first_time, last_time, is_expired,
            headline_id, summary, label, terms
        FROM clusters LEFT JOIN descriptions USING (id) WHERE id = ? AND size > 0
    """
    if not (row := connection.execute(query, (cluster_id,)).fetchone()):
        return None
    size, distinct_count, first_time, last_time, is_expired, headline_id, summary, label, terms = (
        row
    )
    examples = _list_examples(connection, cluster_id, headline_id)[
        : min(distinct_count, EXAMPLE_COUNT)
    ]
    query = f"""
        SELECT source, count(*) FROM documents WHERE cluster = ? AND +source IS NOT NULL
        GROUP BY +source ORDER BY 2 DESC, 1 LIMIT {_MAX_LISTED_SOURCES}
    """
    return Cluster(
        id=cluster_id,
        size=size,
        distinct=distinct_count,
        recent=0,
        terms=terms.split(",") if terms else [],
        examples=examples,
        first_time=first_time,
        last_time=last_time,
        confirmed=distinct_count >= confirmation_size,
        expired=bool(is_expired),
        status="expired" if is_expired else "active",
        headline=examples[0].headline if examples else "",
        headline_id=examples[0].id if examples else None,
        url=examples[0].url if examples else None,
        summary=summary or "",
        label=label or "",
        source_counts=dict(sorted(connection.execute(query, (cluster_id,)))),
    )


def _list_examples(
    connection: Connection, cluster_id: int, headline_id: str | None
) -> list[Member]:
    """The document of the headline comes first, and then the earliest that are not duplicates."""
    query = f"""
        SELECT {_MEMBER_COLUMNS} FROM (
            SELECT * FROM documents WHERE id = ?2 AND cluster = ?1
            UNION ALL SELECT * FROM (
                SELECT * FROM documents WHERE cluster = ?1 AND id IS NOT ?2
                ORDER BY time LIMIT {_MAX_EXAMPLE_CANDIDATES}
            )
        ) ORDER BY id IS NOT ?2, duplicate_of IS NOT NULL, time, number LIMIT {EXAMPLE_COUNT}
    """
    return [Member(*row) for row in connection.execute(query, (cluster_id, headline_id))]


def rank_clusters(
    connection: Connection,
    document_filter: DocumentFilter,
    selection: ClusterSelection,
    order: ArchiveOrder,
    page: Page,
) -> list[RankedCluster]:
    """List the clusters that have a selected document, ranked by their selected documents."""
    if not document_filter:
        key = "last_time DESC, id DESC" if order == "recent" else "size DESC, id"
        query = f"""
            SELECT id FROM clusters WHERE {selection.to_condition()}
            ORDER BY {key} LIMIT :limit OFFSET :offset
        """
        return [RankedCluster(*row) for row in connection.execute(query, page.to_parameters())]
    documents, parameters = _select_documents(document_filter)
    is_time_range = document_filter.source is None and document_filter.search is None
    if is_time_range and order == "size" and page.end:
        probe = f"SELECT 1 FROM {documents} LIMIT 1 OFFSET {_MAX_GROUPED_DOCUMENTS}"
        if get_value(connection, probe, parameters):
            ranked = _rank_largest_in_range(connection, document_filter, selection, page.end)
            return ranked[page.offset :]
    key = {
        "size": "match_count DESC, id",
        "recent": "latest_time DESC, latest_number DESC",
        # The number of matches, times their share of the cluster.
        "relevance": "1.0 * weight * weight / size DESC, latest_time DESC, id",
    }[order]
    # A negative number marks a match in the body only.
    numbers = "group_concat(iif(weight > 1, number + 1, -number - 1))"
    query = f"""
        SELECT id, match_count, numbers FROM (
            SELECT cluster, count(*) AS match_count, sum(weight) AS weight,
                max(time) AS latest_time, max(number) AS latest_number,
                {numbers if document_filter.search else "NULL"} AS numbers
            FROM {documents} GROUP BY +cluster
        ) CROSS JOIN clusters ON id = cluster
        WHERE {selection.to_condition()} ORDER BY {key} LIMIT :limit OFFSET :offset
    """
    return [
        RankedCluster(cluster_id, match_count, _select_best_matches(numbers) if numbers else ())
        for cluster_id, match_count, numbers in connection.execute(
            query, parameters | page.to_parameters()
        )
    ]


def _select_best_matches(signed_numbers: str) -> list[int]:
    """Headline matches come first, and among equals the latest."""
    numbers = map(int, signed_numbers.split(","))
    best = heapq.nlargest(EXAMPLE_COUNT, numbers, key=lambda number: (number > 0, abs(number)))
    return [abs(number) - 1 for number in best]


def _rank_largest_in_range(
    connection: Connection, time_range: DocumentFilter, selection: ClusterSelection, limit: int
) -> list[RankedCluster]:
    """A cluster's size bounds its count in the range, so most clusters need not be counted."""
    parameters = {
        "since": -MAX_INT64 if time_range.since_ms is None else time_range.since_ms,
        "until": MAX_INT64 if time_range.until_ms is None else time_range.until_ms,
        "limit": limit,
    }
    query = f"""
        SELECT id, (
            SELECT count(*) FROM documents
            WHERE cluster = candidates.id AND time >= :since AND time < :until
        ) AS match_count
        FROM (
            SELECT id FROM clusters WHERE size >= :min_count AND {selection.to_condition()}
            AND last_time >= :since AND first_time < :until
            ORDER BY size DESC LIMIT :candidate_count
        ) AS candidates
        ORDER BY match_count DESC, id LIMIT :limit
    """
    largest = {"min_count": 1, "candidate_count": min(4 * limit, MAX_INT64)}
    rows = connection.execute(query, parameters | largest).fetchall()
    if len(rows) == limit:
        rivals = {"min_count": rows[-1][1], "candidate_count": -1}
        rows = connection.execute(query, parameters | rivals).fetchall()
    return [RankedCluster(*row) for row in rows if row[1]]


def get_extent(
    connection: Connection, cluster_id: int, document_filter: DocumentFilter, column: str
) -> list[int]:
    """Return the minimum and maximum of `column` among a cluster's selected documents, if any."""
    documents, parameters = _select_documents(document_filter)
    values = [
        get_value(
            connection,
            f"SELECT {function}({column}) FROM {documents} WHERE cluster = :cluster",
            parameters | {"cluster": cluster_id},
        )
        for function in ("min", "max")
    ]
    return [value for value in values if value is not None]


def count_by_interval(
    connection: Connection,
    cluster_id: int,
    document_filter: DocumentFilter,
    column: str,
    axis: range,
) -> list[int]:
    """Count a cluster's selected documents in the intervals of `column` that start at `axis`."""
    documents, parameters = _select_documents(document_filter)
    query = f"""
        SELECT min(({column} - :start) / :step, :last_index), count(*) FROM {documents}
        WHERE cluster = :cluster AND {column} >= :start GROUP BY 1
    """
    parameters |= {"start": axis.start, "step": axis.step, "last_index": len(axis) - 1}
    counts = dict(connection.execute(query, parameters | {"cluster": cluster_id}))
    return [counts.get(index, 0) for index in range(len(axis))]


def iter_final_lines(connection: Connection) -> Iterator[bytes]:
    """Yield blocks of the JSON Lines of `--final`, in order of first arrival."""
    cursor = connection.execute(
        """
        SELECT json_object('id', id, 'cluster', cluster) FROM documents
        ORDER BY coalesce(first_number, number)
        """
    )
    while rows := cursor.fetchmany(_FINAL_ROWS_PER_FETCH):
        yield "".join(f"{line}\n" for (line,) in rows).encode()
