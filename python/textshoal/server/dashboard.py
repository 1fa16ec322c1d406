"""The dashboard. Every view is `/` with a query string, so links work under any path prefix."""

from collections import Counter, defaultdict
from importlib.resources import files
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Response
from fastapi.responses import HTMLResponse

from textshoal.clusterer import Clusterer
from textshoal.report.contents import get_mode, get_timeline
from textshoal.report.rendering import create_environment
from textshoal.results import Member
from textshoal.server.clusters import MAX_QUERY_LENGTH
from textshoal.server.monitor import Monitor
from textshoal.server.schema import MAX_INT64
from textshoal.server.view_cache import ViewCache

DEFAULT_LIMIT = 20
MAX_LIMIT = 1_000
SIDEBAR_CLUSTER_COUNT = 6
MAX_LISTED_SOURCES = 12
MAX_SCANNED_MEMBERS = 5_000
"""A cluster's sources and duplicates are counted among this many of its latest documents."""

View = Literal["top", "rising", "latest", "map", "themes", "health"]


def create_router(model: Clusterer, view_cache: ViewCache, monitor: Monitor) -> APIRouter:
    router = APIRouter(include_in_schema=False)
    templates = create_environment("server")
    script = (files("textshoal.server") / "templates" / "live.js").read_bytes()

    @router.get("/")
    def get_page(
        view: View = "top",
        q: Annotated[str, Query(max_length=MAX_QUERY_LENGTH)] = "",
        cluster: Annotated[int | None, Query(ge=0, le=MAX_INT64)] = None,
        limit: Annotated[int, Query(ge=1, le=MAX_LIMIT)] = DEFAULT_LIMIT,
    ) -> Response:
        query = q.strip()
        if cluster is not None:
            template_name, context = "cluster", _build_cluster_context(model, cluster, limit)
        elif view == "map":
            template_name, context = "overview", {"map": view_cache.get_map()}
        elif view == "themes":
            template_name, context = (
                "overview",
                {"tree": view_cache.get_tree(), "clusters": view_cache.get_largest_clusters()},
            )
        elif view == "health":
            template_name, context = (
                "health",
                {"monitor": monitor, "report": view_cache.get_report()},
            )
        else:
            template_name, context = "listing", _build_listing_context(model, view, query, limit)
        html = templates.get_template(f"server/{template_name}.html").render(
            context,
            view=view if cluster is None and not query else None,
            query=query,
            limit=limit,
            next_limit=min(limit * 3, MAX_LIMIT),
            mode=get_mode(model.settings),
            stats=model.stats(),
        )
        return HTMLResponse(html, 404 if "missing_id" in context else 200)

    @router.get("/live.js")
    async def get_live_script() -> Response:
        return Response(script, media_type="text/javascript")

    return router


def _build_listing_context(model: Clusterer, view: View, query: str, limit: int) -> dict[str, Any]:
    order: Any = {"rising": "rising", "latest": "recent"}.get(view)
    clusters = model.clusters(limit, order=order, query=query, expired=view != "rising")
    if order == "rising":
        clusters = [cluster for cluster in clusters if cluster.recent]
    context = {"clusters": clusters, "timeline": get_timeline(model, clusters)}
    if view != "top" or query:
        return context
    rising = model.clusters(SIDEBAR_CLUSTER_COUNT, order="rising", min_size=2, expired=False)
    return context | {
        "rising": [cluster for cluster in rising if cluster.recent],
        "latest": model.clusters(SIDEBAR_CLUSTER_COUNT, order="recent"),
    }


def _build_cluster_context(model: Clusterer, cluster_id: int, limit: int) -> dict[str, Any]:
    cluster = model.cluster(cluster_id)
    if cluster is None:
        return {"missing_id": cluster_id}
    members = model.members(cluster.id, MAX_SCANNED_MEMBERS)
    articles = group_duplicates(members)
    return {
        "requested_id": cluster_id,
        "cluster": cluster,
        "timeline": model.timeline([cluster.id], 48),
        "articles": articles[:limit],
        "has_more": len(articles) > limit,
        "sources": Counter(member.source for member in members if member.source).most_common(),
        "max_sources": MAX_LISTED_SOURCES,
    }


def group_duplicates(members: list[Member]) -> list[tuple[Member, list[Member]]]:
    """Pair each canonical document with its duplicates.

    If the canonical document is not in `members`, the earliest duplicate replaces it.
    """
    groups: defaultdict[str, list[Member]] = defaultdict(list)
    for member in reversed(members):
        groups[member.duplicate_of or member.id].append(member)
    ordered = [sorted(group, key=lambda m: m.duplicate_of is not None) for group in groups.values()]
    return [(canonical, duplicates) for canonical, *duplicates in reversed(ordered)]
