"""Routes for documents. Every write is submitted to the runner."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import msgspec
from fastapi import APIRouter, HTTPException, Request, Response

from textshoal._core import Batch, FieldMapping
from textshoal.commands import Refine
from textshoal.consumers import BusyError, Runner
from textshoal.results import Assignments, Event, Member, PurgeResult
from textshoal.runtime.purging import IncompletePurgeError
from textshoal.server.schema import (
    Answer,
    Document,
    PurgeRequest,
    create_json_response,
    describe_content,
    describe_responses,
)

MAX_BODY_BYTES = 16 * 2**20
MAX_BUFFERED_BYTES = 256 * 2**20
MAX_DOCUMENTS = 100_000
UPLOAD_TIMEOUT_SECONDS = 60


class UploadLimiter:
    """Limits the size of each request body, and the total size of the buffered ones."""

    def __init__(self) -> None:
        self._buffered_bytes = 0

    @asynccontextmanager
    async def read_body(self, request: Request) -> AsyncIterator[bytearray]:
        # A cross-site request with this content type needs a CORS preflight, which fails.
        media_type = request.headers.get("content-type", "").partition(";")[0]
        if media_type.strip().lower() != "application/json":
            raise HTTPException(415, "send a JSON array, with 'Content-Type: application/json'")
        body = bytearray()
        try:
            await self._receive(request, body)
            yield body
        finally:
            self._buffered_bytes -= len(body)

    async def _receive(self, request: Request, body: bytearray) -> None:
        try:
            async with asyncio.timeout(UPLOAD_TIMEOUT_SECONDS):
                async for chunk in request.stream():
                    if len(body) + len(chunk) > MAX_BODY_BYTES:
                        raise HTTPException(413, f"the body exceeds {MAX_BODY_BYTES >> 20} MiB")
                    if self._buffered_bytes + len(chunk) > MAX_BUFFERED_BYTES:
                        raise BusyError(f"buffered uploads exceed {MAX_BUFFERED_BYTES >> 20} MiB")
                    self._buffered_bytes += len(chunk)
                    body += chunk
        except TimeoutError:
            raise HTTPException(
                408, f"the upload timed out after {UPLOAD_TIMEOUT_SECONDS} seconds"
            ) from None


def parse_documents(body: bytearray, fields: FieldMapping) -> Batch:
    if not body.lstrip().startswith(b"["):
        raise HTTPException(400, "the body must be a JSON array of documents")
    return Batch.from_json(bytes(body), fields, max_record_count=MAX_DOCUMENTS)


def create_assignment_response(assignments: Assignments) -> Response:
    rows = assignments.rows()
    for row in rows if assignments.counts.rejects else ():
        row.setdefault("cluster", None)
    return create_json_response(rows)


def create_router(runner: Runner) -> APIRouter:
    """Writes use asyncio's thread pool and pages use FastAPI's, so pages cannot block writes."""
    router = APIRouter(tags=["documents"])
    uploads, fields = UploadLimiter(), runner.options.read.create_mapping()
    request_schema = {"requestBody": {"required": True, **describe_content(list[Document | str])}}

    @router.post(
        "/documents", responses=describe_responses(list[Answer]), openapi_extra=request_schema
    )
    async def add_documents(request: Request) -> Response:
        """Cluster documents. The response has one result for each, in order, once durable."""
        async with uploads.read_body(request) as body:
            future = await asyncio.to_thread(lambda: runner.submit(parse_documents(body, fields)))
            return create_assignment_response(await asyncio.wrap_future(future))

    @router.post(
        "/predict", responses=describe_responses(list[Answer]), openapi_extra=request_schema
    )
    async def predict(request: Request) -> Response:
        """Predict the cluster of each document, without modifying the model."""
        async with uploads.read_body(request) as body:
            assignments = await asyncio.to_thread(
                lambda: runner.model.predict(parse_documents(body, fields))
            )
            return create_assignment_response(assignments)

    def get_document_or_404(document_id: str) -> Member:
        member = runner.model.document(document_id)
        if member is None:
            raise HTTPException(404, f"no document has the id {document_id!r}")
        return member

    @router.get("/documents/{document_id:path}", responses=describe_responses(Member))
    def get_document(document_id: str) -> Response:
        """Get a document, with its current cluster."""
        return create_json_response(get_document_or_404(document_id))

    @router.delete("/documents/{document_id:path}", responses=describe_responses(Member))
    async def remove_document(document_id: str) -> Response:
        """Remove a document, and return its last state once the removal is durable."""
        member = await asyncio.to_thread(get_document_or_404, document_id)
        await asyncio.wrap_future(runner.submit(Batch.from_removals([document_id])))
        return create_json_response(member)

    @router.post(
        "/purge",
        responses=describe_responses(PurgeResult),
        openapi_extra={"requestBody": {"required": True, **describe_content(PurgeRequest)}},
    )
    async def purge_documents(request: Request) -> Response:
        """Remove documents, and respond once the state directory has no trace of them."""
        async with uploads.read_body(request) as body:
            try:
                document_ids = msgspec.json.decode(body, type=PurgeRequest).ids
            except (msgspec.DecodeError, UnicodeDecodeError) as error:
                raise HTTPException(400, f'the body must be {{"ids": [...]}}: {error}') from None
        try:
            return create_json_response(await asyncio.wrap_future(runner.purge(document_ids)))
        except IncompletePurgeError as error:
            raise HTTPException(503, str(error)) from None

    @router.post("/refine", responses=describe_responses(list[Event]))
    async def refine() -> Response:
        """Refine the whole window now, and return the resulting events."""
        return create_json_response((await asyncio.wrap_future(runner.submit(Refine()))).events)

    return router
