"""Routes for events. Only committed events are sent, so a crash never invalidates one."""

import asyncio
import threading
import time
from collections.abc import AsyncIterator
from typing import Annotated

import msgspec
from fastapi import APIRouter, Header, HTTPException, Query, Response
from fastapi.responses import StreamingResponse
from starlette.concurrency import run_in_threadpool

from textshoal.consumers import Runner
from textshoal.results import Event
from textshoal.server.clusters import Limit
from textshoal.server.schema import MAX_INT64, create_json_response, describe_responses

PAGE_SIZE = 1_000
POLL_INTERVAL_SECONDS = 0.05
KEEP_ALIVE_SECONDS = 15


class CommittedEventReader:
    def __init__(self, runner: Runner) -> None:
        self._runner = runner

    @property
    def latest_seq(self) -> int:
        return self._runner.counters.last_event

    def read_after(self, since: int | None, limit: int) -> list[Event]:
        """Start at the oldest retained event if `since` is None. A gap raises status 410."""
        latest_seq = self.latest_seq
        if since is not None and since > latest_seq:
            raise HTTPException(
                410, f"event {since} is from another run: the latest is {latest_seq}"
            )
        events = self._runner.model.events(since or 0, limit)
        if since is not None and events and events[0].seq > since + 1:
            raise HTTPException(
                410, f"events before {events[0].seq} are no longer retained: reload /clusters"
            )
        return [event for event in events if event.seq <= latest_seq]


def create_router(runner: Runner, shutdown_event: threading.Event) -> APIRouter:
    router = APIRouter(tags=["events"])
    reader = CommittedEventReader(runner)

    async def generate_stream(since: int) -> AsyncIterator[bytes]:
        # An id without data sets Last-Event-ID, so a client can resume before its first event.
        yield b"retry: 1000\nid: %d\n\n" % since
        last_keep_alive = time.monotonic()
        while not shutdown_event.is_set():
            if since < reader.latest_seq:
                try:
                    events = await run_in_threadpool(reader.read_after, since, PAGE_SIZE)
                except HTTPException:
                    return  # The client reconnects, and then gets status 410.
                since = events[-1].seq
                yield b"".join(
                    b"id: %d\ndata: %b\n\n" % (event.seq, msgspec.json.encode(event))
                    for event in events
                )
            elif time.monotonic() - last_keep_alive > KEEP_ALIVE_SECONDS:
                last_keep_alive = time.monotonic()
                yield b":\n\n"
            else:
                await asyncio.sleep(POLL_INTERVAL_SECONDS)

    @router.get("/events", responses=describe_responses(list[Event]))
    def list_events(
        since: Annotated[int | None, Query(ge=0, le=MAX_INT64)] = None, limit: Limit = PAGE_SIZE
    ) -> Response:
        """List the events whose `seq` is greater than `since`, oldest first."""
        return create_json_response(reader.read_after(since, limit))

    @router.get(
        "/events/stream",
        response_class=StreamingResponse,
        responses=describe_responses(Event) | {200: {"content": {"text/event-stream": {}}}},
    )
    def stream_events(
        since: Annotated[int | None, Query(ge=0, le=MAX_INT64)] = None,
        last_event_id: Annotated[int | None, Header(ge=0, le=MAX_INT64)] = None,
    ) -> Response:
        """Stream the events after `Last-Event-ID`, or else after `since`, or else from now."""
        start = next(seq for seq in (last_event_id, since, reader.latest_seq) if seq is not None)
        reader.read_after(start, 1)
        return StreamingResponse(
            generate_stream(start),
            media_type="text/event-stream",
            headers={"x-accel-buffering": "no"},
        )

    return router
