"""JSON responses and their OpenAPI schemas. Class names here are public schema names."""

from typing import Annotated, Any

import msgspec
from fastapi import Path, Response

from textshoal.report import Finding
from textshoal.report.contents import Contents
from textshoal.results import Cluster, Event, Member, PurgeResult, Stats, Timeline
from textshoal.views import Map, Theme

MAX_INT64 = 2**63 - 1
_REFERENCE_TEMPLATE = "#/components/schemas/{name}"

ClusterId = Annotated[int, Path(ge=0, le=MAX_INT64)]


class Document(msgspec.Struct):
    """Needs `text`, `title` or `vector`. A known `id` is replaced."""

    id: str | int | None = None
    title: str | None = None
    text: str | None = None
    time: str | float | None = None
    lang: str | None = None
    source: str | None = None
    url: str | None = None
    label: str | int | None = None
    vector: list[float] | None = None


class Answer(msgspec.Struct):
    """The result for one record: an assignment, or a reject with `reason` and `place`."""

    id: str | None
    cluster: int | None
    score: float | msgspec.UnsetType | None = msgspec.UNSET
    duplicate_of: str | msgspec.UnsetType | None = msgspec.UNSET
    position: int | msgspec.UnsetType = msgspec.UNSET
    fields: dict[str, Any] | msgspec.UnsetType = msgspec.UNSET
    reason: str | msgspec.UnsetType = msgspec.UNSET
    place: str | msgspec.UnsetType = msgspec.UNSET
    raw: str | msgspec.UnsetType | None = msgspec.UNSET


class PurgeRequest(msgspec.Struct, forbid_unknown_fields=True):
    ids: Annotated[list[str | int], msgspec.Meta(min_length=1)]


class Problem(msgspec.Struct):
    detail: str


def create_json_response(value: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(value), status, media_type="application/json")


def describe_content(schema_type: Any) -> dict[str, Any]:
    (schema,), _ = msgspec.json.schema_components([schema_type], ref_template=_REFERENCE_TEMPLATE)
    return {"content": {"application/json": {"schema": schema}}}


def describe_responses(schema_type: Any) -> dict[int | str, dict[str, Any]]:
    return {
        200: describe_content(schema_type),
        "4XX": {"description": "Refused", **describe_content(Problem)},
    }


def build_components(requires_token: bool) -> dict[str, Any]:
    schema_types = [Document, Answer, Problem, Cluster, Member, Event, Stats, Timeline, Map, Theme]
    _, schemas = msgspec.json.schema_components(
        [*schema_types, Finding, Contents, PurgeRequest, PurgeResult],
        ref_template=_REFERENCE_TEMPLATE,
    )
    schemes = {"token": {"type": "http", "scheme": "bearer"}} if requires_token else {}
    return {"schemas": schemas, "securitySchemes": schemes}
