"""Routes that read clusters and whole-model views."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Query, Response
from fastapi.responses import HTMLResponse

from textshoal.archive.model import ClusterOrder, MemberOrder
from textshoal.clusterer import Clusterer
from textshoal.errors import InputError
from textshoal.report.contents import Contents
from textshoal.results import Cluster, Member, Stats, Timeline
from textshoal.server.schema import MAX_INT64, ClusterId, create_json_response, describe_responses
from textshoal.server.view_cache import ViewCache
from textshoal.views import Map, Theme

MAX_LIMIT = 10_000
MAX_QUERY_LENGTH = 500

Limit = Annotated[int, Query(ge=1, le=MAX_LIMIT)]
Offset = Annotated[int, Query(ge=0, le=MAX_INT64)]
_TIME_FORMAT = "An ISO 8601 date or time, UTC by default, or milliseconds since 1970."


def parse_filter(
    q: Annotated[
        str, Query(max_length=MAX_QUERY_LENGTH, description='Words, "phrases", OR and -word.')
    ] = "",
    since: Annotated[str, Query(description=f"Inclusive. {_TIME_FORMAT}")] = "",
    until: Annotated[str, Query(description=f"Exclusive. {_TIME_FORMAT}")] = "",
    source: Annotated[str, Query(description="The exact name of a source.")] = "",
) -> dict[str, Any]:
    """Return the keywords that select documents. An empty value, as a form sends, sets none."""
    values = {"query": q, "since": since, "until": until, "source": source}
    return {name: value for name, value in values.items() if value}


Filter = Annotated[dict[str, Any], Depends(parse_filter)]


@contextmanager
def _refuse_invalid_parameters() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise HTTPException(422, str(error)) from None


def create_router(model: Clusterer, view_cache: ViewCache) -> APIRouter:
    router = APIRouter(tags=["clusters"])

    def get_cluster_or_404(cluster_id: int) -> Cluster:
        cluster = model.cluster(cluster_id)
        if cluster is None:
            raise HTTPException(404, f"cluster {cluster_id} is unknown")
        return cluster

    @router.get("/clusters", responses=describe_responses(list[Cluster]))
    def list_clusters(
        document_filter: Filter,
        order: ClusterOrder | None = None,
        limit: Limit = 50,
        offset: Offset = 0,
        min_size: Annotated[int, Query(ge=1, le=10**9)] = 1,
        expired: bool = True,
    ) -> Response:
        """List clusters. With a filter, they are ranked by the documents that it selects."""
        with _refuse_invalid_parameters():
            clusters = model.clusters(
                limit,
                offset=offset,
                min_size=min_size,
                order=order,
                expired=expired,
                **document_filter,
            )
        return create_json_response(clusters)

    @router.get("/clusters/{cluster_id}", responses=describe_responses(Cluster))
    def get_cluster(cluster_id: ClusterId) -> Response:
        """Get one cluster. On every cluster route, a merged id resolves to its merge target."""
        return create_json_response(get_cluster_or_404(cluster_id))

    @router.get("/clusters/{cluster_id}/documents", responses=describe_responses(list[Member]))
    def list_members(
        cluster_id: ClusterId,
        document_filter: Filter,
        order: MemberOrder = "latest",
        limit: Limit = 100,
        offset: Offset = 0,
    ) -> Response:
        """List the cluster's documents by event time."""
        cluster_id = get_cluster_or_404(cluster_id).id
        with _refuse_invalid_parameters():
            members = model.members(
                cluster_id, limit, offset=offset, order=order, **document_filter
            )
        return create_json_response(members)

    @router.get("/clusters/{cluster_id}/timeline", responses=describe_responses(Timeline))
    def get_timeline(
        cluster_id: ClusterId,
        document_filter: Filter,
        steps: Annotated[int, Query(ge=1, le=1_000)] = 30,
        interval: Annotated[str, Query(description="Such as hour, day, week or 15m.")] = "",
    ) -> Response:
        """Count the cluster's documents in each `interval`, or else in up to `steps` intervals."""
        cluster_id = get_cluster_or_404(cluster_id).id
        with _refuse_invalid_parameters():
            timeline = model.timeline(
                [cluster_id], steps, interval=interval or None, **document_filter
            )
        return create_json_response(timeline)

    @router.get("/stats", responses=describe_responses(Stats))
    def get_stats() -> Response:
        return create_json_response(model.stats())

    @router.get("/map", responses=describe_responses(Map))
    def get_map() -> Response:
        return create_json_response(view_cache.get_map())

    @router.get("/tree", responses=describe_responses(Theme))
    def get_tree() -> Response:
        """Get the largest clusters as a hierarchy of themes."""
        return create_json_response(view_cache.get_tree())

    @router.get("/report", response_class=HTMLResponse)
    def get_report_page() -> Response:
        """Get the report as a self-contained HTML page."""
        return HTMLResponse(view_cache.get_report().to_html())

    @router.get("/report.json", responses=describe_responses(Contents))
    def get_report() -> Response:
        """Get the report as JSON, including `findings`."""
        return Response(view_cache.get_report().to_json(), media_type="application/json")

    return router
