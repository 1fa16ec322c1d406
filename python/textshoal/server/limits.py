"""Limits on connections and concurrent requests, under which health probes still succeed.

uvicorn's `limit_concurrency` counts idle connections, never closes one that sends no request, and
also refuses `/healthz`.
"""

import asyncio
import time

from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send
from uvicorn.protocols.http.h11_impl import H11Protocol

MAX_REQUESTS = 512
MAX_CONNECTIONS = 640
"""Above `MAX_REQUESTS`, so that there is always an idle connection to close."""


class RequestLimitMiddleware:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._request_count = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._request_count >= MAX_REQUESTS and scope["path"] != "/healthz":
            body = {"detail": f"{MAX_REQUESTS} requests are in progress"}
            headers = {"retry-after": "1", "connection": "close"}
            await JSONResponse(body, 503, headers)(scope, receive, send)
            return
        self._request_count += 1
        try:
            await self._app(scope, receive, send)
        finally:
            self._request_count -= 1


class EvictingProtocol(H11Protocol):
    """At `MAX_CONNECTIONS`, a new connection closes the one that has been idle longest."""

    _idle_since = 0.0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        if len(self.connections) >= MAX_CONNECTIONS:
            idle = [
                connection
                for connection in self.connections
                if isinstance(connection, EvictingProtocol)
                and (connection.cycle is None or connection.cycle.response_complete)
            ]
            if oldest := min(idle, key=lambda connection: connection._idle_since, default=None):
                self.connections.discard(oldest)
                oldest.transport.abort()
        self._idle_since = time.monotonic()
        super().connection_made(transport)

    def on_response_complete(self) -> None:
        self._idle_since = time.monotonic()
        super().on_response_complete()
