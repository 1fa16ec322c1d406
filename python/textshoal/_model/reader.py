"""Read-only queries of a model."""

from collections.abc import Iterable
from typing import Any, Literal

import msgspec
from msgspec.json import decode, encode

from textshoal import _core
from textshoal._support.validation import check_boolean, check_count, check_iterable, check_text
from textshoal.results import Cluster, Event, Member, QualitySample, Stats, Timeline
from textshoal.settings import Settings
from textshoal.views import KCheck, Map, Theme, Validation

MAX_UINT64 = 2**64 - 1

ClusterOrder = Literal["size", "recent", "rising"]


class ModelReader:
    """The queries of a model. None of them changes it, and any thread may call them."""

    settings: Settings
    _engine: _core.Engine

    @property
    def position(self) -> int:
        """The number of documents and removals that have changed the model."""
        return self._engine.position

    def cluster_of(self, document_id: str | int) -> int | None:
        """Return a document's current cluster id, or None if it has none or is unknown.

        Args:
            document_id: The document's id.
        """
        member = self.document(document_id)
        return member.cluster if member else None

    def document(self, document_id: str | int) -> Member | None:
        """Return a document, or None if it is not in the window.

        Args:
            document_id: The document's id.
        """
        encoded = self._engine.get_document(check_text("document_id", str(document_id)))
        member: Member | None = decode(encoded, type=Member | None)
        return member

    def clusters(
        self,
        limit: int | None = None,
        *,
        offset: int = 0,
        min_size: int = 1,
        order: ClusterOrder = "size",
        expired: bool = True,
    ) -> list[Cluster]:
        """List the clusters that the model holds. `Clusterer.clusters` documents the arguments."""
        query = _encode_cluster_query(limit, offset, min_size, order, expired)
        return decode(self._engine.list_clusters(query), type=list[Cluster])

    def _list_cluster_ids(self, min_size: int, order: ClusterOrder, expired: bool) -> list[int]:
        return self._engine.list_cluster_ids(
            _encode_cluster_query(None, 0, min_size, order, expired)
        )

    def cluster(self, cluster_id: int) -> Cluster | None:
        """Return a cluster, or None if there is none with this id.

        Args:
            cluster_id: The cluster's id. A merged id resolves to the cluster it was merged into.
        """
        encoded = self._engine.get_cluster(check_cluster_id(cluster_id))
        cluster: Cluster | None = decode(encoded, type=Cluster | None)
        return cluster

    def timeline(self, cluster_ids: Iterable[int], steps: int = 30) -> Timeline:
        """Count the documents of several clusters over time, on one time axis.

        Args:
            cluster_ids: The clusters' ids.
            steps: The maximum number of time intervals.
        """
        checked_ids = check_cluster_ids(cluster_ids)
        steps = check_count("steps", steps, 1, MAX_UINT64)
        return decode(self._engine.build_timeline(checked_ids, steps), type=Timeline)

    def events(self, since: int = 0, limit: int | None = None) -> list[Event]:
        """List events, oldest first, from among the latest 200,000.

        Args:
            since: The `seq` after which to start.
            limit: The maximum number of events, or None for all.
        """
        encoded = self._engine.list_events(check_unsigned("since", since), check_limit(limit))
        return decode(encoded, type=list[Event])

    def stats(self) -> Stats:
        """Return the numbers of documents, clusters, terms and events."""
        return decode(self._engine.get_stats(), type=Stats)

    def history(self) -> list[QualitySample]:
        """List the quality of the intervals between refinements, oldest first."""
        return decode(self._engine.list_quality_samples(), type=list[QualitySample])

    def validation(self) -> Validation:
        """Compute internal measures, and external measures if records have labels."""
        from textshoal.metrics import external

        labels, clusters = self._engine.list_labels_and_clusters()
        validation = decode(self._engine.compute_validation(), type=Validation)
        return msgspec.structs.replace(
            validation, external=external(labels, clusters) if labels else {}
        )

    def check_k(self, max_k: int | None = None) -> KCheck:
        """Compute the prediction strength of a range of k over the window.

        Args:
            max_k: The largest k to test. The default is the largest that `k="auto"` chooses.
        """
        if max_k is not None:
            max_k = check_count("max_k", max_k, 1, MAX_UINT64)
        return decode(self._engine.check_k(max_k), type=KCheck)

    def tree(self, limit: int = 500, *, expired: bool = False) -> Theme:
        """Arrange the largest clusters in a hierarchy of themes.

        Args:
            limit: The maximum number of clusters.
            expired: Whether to include expired clusters that have documents in the window.
        """
        limit, expired = check_unsigned("limit", limit), check_boolean("expired", expired)
        return decode(self._engine.build_tree(limit, expired), type=Theme)

    def map(self) -> Map:
        """Train a self-organizing map on the latest documents."""
        return decode(self._engine.build_map(), type=Map)

    def get_version(self) -> tuple[int, int]:
        """Return `position` and the number of events. Any change of a membership raises one."""
        return self._engine.get_version()

    def export_window(self) -> tuple[_core.ChangeSet, list[int]]:
        """Return the window for an archive, and each cluster's id, size and distinct count."""
        return self._engine.export_window()

    def export_changes(
        self, position: int, event_count: int
    ) -> tuple[_core.ChangeSet | None, list[int]]:
        """Return what an archive of the window lacks.

        Args:
            position: The first item of `get_version` when the archive was last updated.
            event_count: The second item.

        Returns:
            The changes, or None if the model no longer has all of them; and the positions of the
            documents that it keeps from before the start of the window.
        """
        return self._engine.export_changes(position, event_count)


def _encode_cluster_query(
    limit: int | None, offset: int, min_size: int, order: ClusterOrder, expired: bool
) -> bytes:
    return encode(
        {
            "limit": check_limit(limit),
            "offset": check_unsigned("offset", offset),
            "min_size": check_unsigned("min_size", min_size),
            "order": str(order),
            "expired": check_boolean("expired", expired),
        }
    )


def check_cluster_ids(cluster_ids: Any) -> list[int]:
    return [
        check_unsigned(f"cluster_ids[{index}]", cluster_id)
        for index, cluster_id in enumerate(check_iterable("cluster_ids", cluster_ids))
    ]


def check_unsigned(name: str, value: Any) -> int:
    return check_count(name, value, 0, MAX_UINT64)


def check_limit(limit: Any) -> int | None:
    return None if limit is None else check_unsigned("limit", limit)


def check_cluster_id(cluster_id: Any) -> int:
    """Results use -1 for "no cluster", so it is valid to look up, and matches nothing."""
    return check_count("cluster_id", cluster_id, -1, MAX_UINT64)
