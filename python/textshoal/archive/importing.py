"""Fills an archive from other archives, or from the ledger of a format-1 state directory."""

import itertools
from collections.abc import Iterable, Sequence
from pathlib import Path

import msgspec

from textshoal._core import AssignmentTracker
from textshoal._model import ModelReader
from textshoal.archive.database import execute_with_rows
from textshoal.archive.store import Archive
from textshoal.archive.transaction import Transaction, read_progress
from textshoal.errors import StateError

_ROWS_PER_FETCH = 16_384


def import_archives(transaction: Transaction, paths: Iterable[Path]) -> None:
    """Add the archives of shards, which share one cluster id space."""
    merges: dict[int, int] = {}
    for path in paths:
        source = Archive(path, is_writable=False)
        try:
            merges = _import_archive(transaction, source) | merges
        finally:
            source.close()
    transaction.merge_clusters(_flatten_merges(merges))


def _import_archive(transaction: Transaction, source: Archive) -> dict[int, int]:
    """Return the merges of `source`, which are not applied."""
    connection, offset = transaction.connection, transaction.progress.next_number
    transaction.flush()
    with source.read() as source_connection:
        cursor = source_connection.execute(
            """
            SELECT number + ?1, first_number + ?1, id, cluster, time, is_dated, source, url,
                headline, score, duplicate_of, position, content_hash
            FROM documents ORDER BY number
            """,
            (offset,),
        )
        while rows := cursor.fetchmany(_ROWS_PER_FETCH):
            transaction.insert_documents(_flatten(rows), rows[-1][0] + 1)
        transaction.update_progress(
            next_number=offset + read_progress(source_connection).next_number
        )
        # The source's sizes also count the documents that it does not hold.
        connection.execute("DELETE FROM size_changes WHERE size > 0")
        # The shard with the largest part of a cluster describes it.
        cursor = source_connection.execute(
            "SELECT descriptions.*, size FROM descriptions JOIN clusters USING (id)"
        )
        describe = """
            INSERT OR REPLACE INTO descriptions SELECT column1, column2, column3, column4, column5
            FROM ({rows}) LEFT JOIN clusters ON id = column1 WHERE column6 > coalesce(size, 0)
        """
        while rows := cursor.fetchmany(_ROWS_PER_FETCH):
            execute_with_rows(connection, describe, _flatten(rows), len(rows[0]))
        cursor = source_connection.execute(
            "SELECT id, size, distinct_count FROM clusters WHERE size > 0"
        )
        while rows := cursor.fetchmany(_ROWS_PER_FETCH):
            execute_with_rows(connection, "INSERT INTO size_changes {rows}", _flatten(rows), 3)
        query = "SELECT id, merged_into FROM clusters WHERE merged_into IS NOT NULL"
        return dict(source_connection.execute(query))


class _LedgerLine(msgspec.Struct):
    """An assignment, or an event if it has `seq`."""

    position: int
    cluster: int | None = None
    seq: int | None = None
    into: int | None = None
    id: str | None = None
    score: float = 0.0
    duplicate_of: str | None = None


class _FinalLine(msgspec.Struct):
    id: str
    cluster: int | None


def import_ledger(transaction: Transaction, path: Path, model: ModelReader) -> None:
    """Add the documents of the ledger `path`, as of the state of `model`.

    A ledger has assignments and events, so these documents have no headline, time or source.
    """
    tracker, decoder = AssignmentTracker(), msgspec.json.Decoder(_LedgerLine)
    position, event_count = model.position, model.stats().events
    arrivals: dict[str | None, tuple[float, str | None, int]] = {}
    merges: dict[int, int] = {}
    with path.open("rb") as file:
        for line_number, line in enumerate(file, 1):
            try:
                row = decoder.decode(line)
            except (msgspec.DecodeError, UnicodeDecodeError) as error:
                # A crash can leave the last line incomplete.
                if not line.endswith(b"\n"):
                    break
                raise StateError(f"{path} line {line_number} is damaged: {error}") from None
            if row.position < position if row.seq is None else row.seq <= event_count:
                tracker.read_lines(line)
                if row.seq is None:
                    arrivals[row.id] = row.score, row.duplicate_of, row.position
                elif row.cluster is not None and row.into is not None:
                    merges[row.cluster] = row.into
    final = msgspec.json.Decoder(_FinalLine).decode_lines(tracker.serialize_final_assignments())
    rows = (
        (number, None, line.id, line.cluster, None, False, None, None, "", *arrivals[line.id], None)
        for number, line in enumerate(final, transaction.progress.next_number)
    )
    for chunk in itertools.batched(rows, _ROWS_PER_FETCH, strict=False):
        transaction.insert_documents(_flatten(chunk), chunk[-1][0] + 1)
    transaction.merge_clusters(_flatten_merges(merges))


def _flatten(rows: Iterable[Sequence[object]]) -> list[object]:
    return list(itertools.chain.from_iterable(rows))


def _flatten_merges(merges: dict[int, int]) -> list[int]:
    """Return the argument of `Transaction.merge_clusters`.

    Shards may have merged two ids in opposite directions. The first of such merges counts.
    """
    targets: dict[int, int] = {}

    def resolve_id(cluster_id: int) -> int:
        while cluster_id in targets:
            cluster_id = targets[cluster_id]
        return cluster_id

    for source_id, target_id in merges.items():
        if (target_id := resolve_id(target_id)) != source_id:
            targets[source_id] = target_id
    return [value for source_id in targets for value in (source_id, resolve_id(source_id))]
