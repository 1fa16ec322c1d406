"""Counts of clusters' documents over time."""

from collections.abc import Sequence
from sqlite3 import Connection

from textshoal._core import choose_timeline_bins
from textshoal.archive import queries
from textshoal.archive.filters import DocumentFilter
from textshoal.errors import InputError
from textshoal.results import Timeline

MAX_INTERVAL_COUNT = 10_000

_FIRST_MONDAY_MS = 4 * 86_400_000
_WEEK_MS = 7 * 86_400_000


def build_timeline(
    connection: Connection,
    resolved_ids: dict[int, int],
    document_filter: DocumentFilter,
    *,
    is_dated: bool,
    steps: int,
    interval_ms: int | None,
) -> Timeline:
    """`resolved_ids` maps each requested cluster id to the id that it resolves to."""
    column = "time" if is_dated else "position"
    extent = [
        value
        for cluster_id in resolved_ids.values()
        for value in queries.get_extent(connection, cluster_id, document_filter, column)
    ]
    first, last = _get_axis_limits(extent, document_filter if is_dated else DocumentFilter())
    if interval_ms is None:
        start, step, count = choose_timeline_bins(first, last, steps, is_dated)
        axis = range(start, start + count * step, step)
    else:
        origin = 0 if interval_ms % _WEEK_MS else _FIRST_MONDAY_MS
        axis = range(first - (first - origin) % interval_ms, last + 1, interval_ms)
        if len(axis) > MAX_INTERVAL_COUNT:
            raise InputError(
                f"interval gives {len(axis):,} steps, and the maximum is {MAX_INTERVAL_COUNT:,}: "
                "give a longer interval, or a shorter range with since and until"
            )
    counts = {
        requested_id: queries.count_by_interval(
            connection, cluster_id, document_filter, column, axis
        )
        for requested_id, cluster_id in resolved_ids.items()
    }
    return Timeline(is_dated, axis.start, axis.step, counts)


def _get_axis_limits(extent: Sequence[int], document_filter: DocumentFilter) -> tuple[int, int]:
    """The axis covers the requested range, and otherwise the documents."""
    values = list(extent)
    if document_filter.since_ms is not None:
        values.append(document_filter.since_ms)
    if document_filter.until_ms is not None:
        values.append(document_filter.until_ms - 1)
    return min(values, default=0), max(values, default=0)
