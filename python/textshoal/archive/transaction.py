"""The statements that change an archive. No Python code runs for each document."""

from collections.abc import Sequence
from sqlite3 import Connection
from typing import Any, NamedTuple

from textshoal._core import ChangeSet, fold_search_texts
from textshoal.archive.database import execute_with_rows
from textshoal.archive.schema import DESCRIPTION_COLUMN_COUNT, DOCUMENT_COLUMN_COUNT

_DOCUMENTS_PER_STEP = 16_384
"""Bounds the memory of a large change set."""

_MIN_SIZE_TO_KEEP_LABEL = 10
"""A cluster of this size keeps its label and terms when it loses a document, as they are shared."""


class Progress(NamedTuple):
    """The row of the `progress` table."""

    owner: str
    """Identifies the run or the model whose history this is."""
    sequence: int
    """The last log entry that the archive holds."""
    log_hash: str
    position: int
    event_count: int
    next_number: int
    cluster_count: int
    """The number of clusters that have documents."""
    has_search_index: int
    copy_position: int
    """The model's position when its window was last copied to the archive."""


def read_progress(connection: Connection) -> Progress:
    return Progress(*connection.execute("SELECT * FROM progress").fetchall()[0])


class Transaction:
    """Changes in an open transaction. Call `flush` last, to update sizes, times and the index."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection

    @property
    def progress(self) -> Progress:
        return read_progress(self.connection)

    def update_progress(self, **values: Any) -> None:
        assignments = ", ".join(f"{name} = :{name}" for name in values)
        self.connection.execute(f"UPDATE progress SET {assignments}", values)

    def apply_changes(self, changes: ChangeSet) -> None:
        self.delete_documents(changes.list_removed_ids())
        first_number, count = self.progress.next_number, changes.arrival_count
        for start in range(0, count, _DOCUMENTS_PER_STEP):
            values = changes.list_arrivals(first_number, start, _DOCUMENTS_PER_STEP)
            self.insert_documents(values, first_number + min(start + _DOCUMENTS_PER_STEP, count))
        move = """
            UPDATE documents SET cluster = column2 FROM ({rows})
            WHERE id = column1 AND cluster IS NOT column2
        """
        execute_with_rows(self.connection, move, changes.list_moves(), 2)
        self.merge_clusters(changes.list_merges())
        self.flush()
        expire = "UPDATE clusters SET is_expired = column2 FROM ({rows}) WHERE id = column1"
        execute_with_rows(self.connection, expire, changes.list_expiries(), 2)
        self._update_descriptions(changes)

    def _update_descriptions(self, changes: ChangeSet) -> None:
        insert = """
            INSERT OR REPLACE INTO descriptions SELECT * FROM ({rows})
            WHERE (SELECT size FROM clusters WHERE id = column1) > 0
        """
        values = changes.list_descriptions()
        execute_with_rows(self.connection, insert, values, DESCRIPTION_COLUMN_COUNT)
        # The model describes a cluster again only if it still holds it.
        for statement in (
            "DELETE FROM descriptions WHERE id IN ({rows}) AND "
            f"(SELECT size FROM clusters WHERE id = descriptions.id) < {_MIN_SIZE_TO_KEEP_LABEL}",
            "UPDATE descriptions SET summary = '', headline_id = NULL WHERE id IN ({rows})",
        ):
            execute_with_rows(self.connection, statement, changes.list_invalidated_ids())

    def delete_documents(self, document_ids: Sequence[str]) -> None:
        execute_with_rows(
            self.connection, "DELETE FROM documents WHERE id IN ({rows})", document_ids
        )

    def insert_documents(self, values: Sequence[Any], next_number: int) -> None:
        """Insert or replace documents.

        Args:
            values: All columns of `documents`, row after row. Each `number` is at least
                `progress.next_number`, and each `id` occurs once.
            next_number: The new `progress.next_number`.
        """
        connection, progress = self.connection, self.progress
        insert = """
            INSERT INTO documents {rows} ON CONFLICT (id) DO UPDATE SET
                number = excluded.number, first_number = coalesce(first_number, number),
                cluster = excluded.cluster, time = excluded.time, is_dated = excluded.is_dated,
                source = excluded.source, url = excluded.url, headline = excluded.headline,
                score = excluded.score, duplicate_of = excluded.duplicate_of,
                position = excluded.position, content_hash = excluded.content_hash
        """
        execute_with_rows(connection, insert, values, DOCUMENT_COLUMN_COUNT)
        connection.execute(
            """
            INSERT INTO size_changes
            SELECT cluster, 1, duplicate_of IS NULL FROM documents WHERE number >= ?
            """,
            (progress.next_number,),
        )
        if progress.has_search_index:
            self._update_search_index("documents", progress.next_number)
        self.update_progress(next_number=next_number)

    def merge_clusters(self, pairs: Sequence[int]) -> None:
        """`pairs` alternates merged ids and their targets. No target is itself a merged id."""
        if not pairs:
            return
        execute_with_rows(self.connection, "INSERT INTO merges {rows}", pairs, 2)
        is_merged = "IN (SELECT source_id FROM merges)"
        target = "(SELECT target_id FROM merges WHERE source_id = {})".format
        self._execute_all(
            f"UPDATE documents SET cluster = {target('cluster')} WHERE cluster {is_merged}",
            # The whole size moves, since it may count documents that the archive does not hold.
            f"INSERT INTO size_changes SELECT id, size, distinct_count FROM clusters "
            f"WHERE id {is_merged}",
            f"UPDATE size_changes SET cluster = {target('cluster')} WHERE cluster {is_merged}",
            "UPDATE progress SET cluster_count = cluster_count - "
            f"(SELECT count(*) FROM clusters WHERE id {is_merged} AND size > 0)",
            "INSERT OR REPLACE INTO clusters (id, merged_into) SELECT * FROM merges",
            f"DELETE FROM descriptions WHERE id {is_merged}",
            "DELETE FROM merges",
        )

    def raise_sizes(self, sizes: Sequence[int]) -> None:
        """Count documents that the archive never held. `sizes` is from `export_window`."""
        self.flush()
        statement = """
            INSERT INTO size_changes
            SELECT column1, column2 - coalesce(size, 0), column3 - coalesce(distinct_count, 0)
            FROM ({rows}) LEFT JOIN clusters ON id = column1 WHERE column2 > coalesce(size, 0)
        """
        execute_with_rows(self.connection, statement, sizes, 3)

    def evict_documents(self, condition: str, parameters: Sequence[Any]) -> None:
        """Delete the documents that satisfy the SQL `condition`. Their clusters still count them.

        An expired cluster is deleted with the last of its documents.
        """
        self.flush()
        self.connection.execute(f"DELETE FROM documents WHERE {condition}", parameters)
        self.connection.execute("UPDATE size_changes SET size = 0, distinct_count = 0")
        self.delete_clusters_without_documents("SELECT cluster FROM size_changes")
        self.connection.execute(
            "DELETE FROM size_changes WHERE cluster NOT IN (SELECT id FROM clusters)"
        )

    def delete_clusters_without_documents(self, id_query: str) -> None:
        """Delete the expired clusters among the SQL `id_query` whose documents were evicted."""
        cursor = self.connection.execute(
            f"""
            DELETE FROM clusters WHERE id IN ({id_query}) AND is_expired AND +size > 0
            AND NOT EXISTS (SELECT 1 FROM documents WHERE cluster = clusters.id)
            """
        )
        self.update_progress(cluster_count=self.progress.cluster_count - cursor.rowcount)
        self.connection.execute(
            f"DELETE FROM descriptions WHERE id IN ({id_query}) "
            "AND id NOT IN (SELECT id FROM clusters)"
        )

    def build_search_index(self) -> None:
        self.flush()
        if not self.progress.has_search_index:
            self._update_search_index("documents", 0)
            self.update_progress(has_search_index=True)

    def flush(self) -> None:
        """Apply what the triggers have collected."""
        if self.progress.has_search_index:
            self._update_search_index("deleted_versions", 0)
        changed = "id IN (SELECT cluster FROM size_changes)"
        count = f"(SELECT count(*) FROM clusters WHERE {changed} AND +size > 0)"
        self._execute_all(
            f"UPDATE progress SET cluster_count = cluster_count - {count}",
            """
            INSERT INTO clusters (id, size, distinct_count, first_time, last_time)
            SELECT cluster, sum(size), sum(distinct_count),
                (SELECT min(time) FROM documents WHERE cluster = changes.cluster),
                (SELECT max(time) FROM documents WHERE cluster = changes.cluster)
            FROM size_changes AS changes WHERE cluster IS NOT NULL GROUP BY cluster
            ON CONFLICT DO UPDATE SET
                size = size + excluded.size,
                distinct_count = distinct_count + excluded.distinct_count,
                first_time = excluded.first_time, last_time = excluded.last_time,
                -- An empty cluster gains documents only if the model went back to an earlier state.
                is_expired = is_expired AND size > 0,
                merged_into = iif(excluded.size > 0, NULL, merged_into)
            """,
            f"UPDATE progress SET cluster_count = cluster_count + {count}",
            f"DELETE FROM descriptions WHERE id IN (SELECT id FROM clusters WHERE {changed} "
            "AND +size = 0)",
            "DELETE FROM size_changes",
            "DELETE FROM deleted_versions",
        )

    def _update_search_index(self, table: str, start: int) -> None:
        """Index the rows of `documents`, or unindex those of `deleted_versions`, from `start`."""
        select = f"""
            SELECT json_group_object(number, headline), max(number) FROM (
                SELECT number, headline FROM {table} WHERE number >= ?
                ORDER BY number LIMIT {_DOCUMENTS_PER_STEP}
            )
        """
        column, command = ("", "") if table == "documents" else ("headline_index,", "'delete',")
        insert = f"""
            INSERT INTO headline_index ({column} rowid, headline)
            SELECT {command} CAST(key AS INTEGER), value FROM json_each(?)
        """
        while True:
            [(headlines, last_number)] = self.connection.execute(select, (start,))
            if last_number is None:
                return
            self.connection.execute(insert, (fold_search_texts(headlines),))
            start = last_number + 1

    def _execute_all(self, *statements: str) -> None:
        for statement in statements:
            self.connection.execute(statement)
