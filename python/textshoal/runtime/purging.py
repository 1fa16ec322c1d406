"""Removes documents, and then erases them from every file of the state directory.

The ids are stored first and deleted last, and every step can be repeated. So the next start
completes a purge that a crash interrupted.
"""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from contextlib import closing
from pathlib import Path

import msgspec

from textshoal._core import Batch
from textshoal._model import Model
from textshoal._support import logs
from textshoal._support.filesystem import sync_directory, write_atomically
from textshoal.archive import Archive
from textshoal.clusterer import Clusterer
from textshoal.commands import CombineClusterRows, Command, EraseTraces, Ingest
from textshoal.connectors.kafka.key_index import erase_keys
from textshoal.connectors.sink import Sink
from textshoal.errors import StateError
from textshoal.persistence.files import PURGE_FILE, delete_numbered_files, find_archives
from textshoal.results import Assignments, ClusterRow, PurgeResult
from textshoal.runtime.pipeline import Pipeline


class IncompletePurgeError(StateError):
    """The documents are removed, but a file still has traces. The run can continue."""


class PendingPurge(msgspec.Struct):
    """The field names are stored."""

    document_ids: list[str] = []
    cluster_ids: list[int] = []
    """The clusters that had the documents."""


def read_pending_purge(directory: Path | None) -> PendingPurge:
    if directory and (directory / PURGE_FILE).exists():
        return msgspec.json.decode((directory / PURGE_FILE).read_bytes(), type=PendingPurge)
    return PendingPurge()


def delete_pending_purge(directory: Path) -> None:
    for path in [*directory.glob(f".{PURGE_FILE}.*.tmp"), directory / PURGE_FILE]:
        path.unlink(missing_ok=True)
    sync_directory(directory)


def convert_purge_result(
    document_ids: Sequence[str], removals: Future[Assignments]
) -> Future[PurgeResult]:
    future: Future[PurgeResult] = Future()
    future.set_running_or_notify_cancel()

    def complete_future(_: object) -> None:
        if error := removals.exception():
            future.set_exception(error)
            return
        removed_ids = set(removals.result().id)
        purged = [each for each in document_ids if each in removed_ids]
        not_found = [each for each in document_ids if each not in removed_ids]
        future.set_result(PurgeResult(purged, not_found))

    removals.add_done_callback(complete_future)
    return future


class Purger:
    """Runs on the model's thread. `execute` applies, logs and delivers a command."""

    def __init__(
        self,
        model: Clusterer,
        pipeline: Pipeline,
        sinks: Mapping[str, Sink],
        directory: Path | None,
        execute: Callable[[Command], Assignments],
    ) -> None:
        self._model = model
        self._pipeline = pipeline
        self._sinks = sinks
        self._directory = directory
        self._execute = execute

    def complete_pending_purge(self) -> None:
        if read_pending_purge(self._directory).document_ids:
            logs.info("completing an interrupted purge")
            try:
                self.purge_documents(())
            except IncompletePurgeError as error:
                logs.warning(str(error))

    def purge_documents(self, document_ids: Sequence[str]) -> Assignments:
        """Also complete any pending purge. The result has a removal for each id that existed."""
        # The archive must be current before it is asked which documents exist.
        self._pipeline.drain()
        pending = read_pending_purge(self._directory)
        document_ids = list(dict.fromkeys([*pending.document_ids, *document_ids]))
        members = list(filter(None, map(self._model.document, document_ids)))
        cluster_ids = {*pending.cluster_ids, *(member.cluster for member in members)}
        purge = PendingPurge(document_ids, sorted(each for each in cluster_ids if each is not None))
        if self._directory:
            data = msgspec.json.encode(purge)
            write_atomically(self._directory / PURGE_FILE, data, is_private=True)
        result = self._execute(Ingest(Batch.from_removals([member.id for member in members])))
        self._execute(EraseTraces(tuple(document_ids)))
        try:
            self._erase_from_databases(document_ids)
        except StateError as error:
            raise IncompletePurgeError(f"the purge is incomplete: {error}") from None
        if "clusters_out" in self._sinks or "kafka" in self._sinks:
            self._publish_archived_clusters(purge.cluster_ids)
        self._pipeline.take_snapshot()
        self._pipeline.drain()
        if self._directory:
            delete_numbered_files(self._directory, before=self._pipeline.position.sequence)
            sync_directory(self._directory)
            delete_pending_purge(self._directory)
        return result

    def _erase_from_databases(self, document_ids: Sequence[str]) -> None:
        for sink in self._sinks.values():
            sink.erase_documents(document_ids)
        if self._directory:
            erase_keys(self._directory, document_ids)
            # An earlier run may have left an archive that this one does not use.
            for path in find_archives([] if "archive" in self._sinks else [self._directory]):
                with closing(Archive(path)) as archive:
                    archive.erase_documents(document_ids)

    def _publish_archived_clusters(self, cluster_ids: Sequence[int]) -> None:
        """Supersede the rows of clusters that have left the window, which may quote a document."""
        rows = [
            self._create_row(cluster_id)
            for cluster_id in cluster_ids
            if not Model.cluster(self._model, cluster_id)
        ]
        if rows:
            self._execute(CombineClusterRows(msgspec.json.Encoder().encode_lines(rows)))

    def _create_row(self, cluster_id: int) -> ClusterRow:
        cluster = self._model.cluster(cluster_id)
        if cluster and cluster.size:
            return msgspec.convert(msgspec.to_builtins(cluster), ClusterRow)
        return ClusterRow(
            cluster_id, "removed", None, 0, 0, False, "", "", "", [], None, None, {}, None, None
        )
