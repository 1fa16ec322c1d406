"""Access control: a valid token or, if none is set, a loopback host. No cross-site requests."""

import base64
import secrets

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from textshoal.server.address import TOKEN_VARIABLE, is_loopback

_CONTENT_SECURITY_POLICY = (
    b"default-src 'none'; script-src 'self'; connect-src 'self'; style-src 'unsafe-inline'; "
    b"img-src data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
_SECURITY_HEADERS = [
    (b"content-security-policy", _CONTENT_SECURITY_POLICY),
    (b"x-content-type-options", b"nosniff"),
    (b"cache-control", b"no-store"),
]


class AuthenticationMiddleware:
    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app = app
        self._token = token.encode() if token else None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_security_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_SECURITY_HEADERS]
            await send(message)

        await (self._check_request(scope) or self._app)(scope, receive, send_with_security_headers)

    def _check_request(self, scope: Scope) -> JSONResponse | None:
        """Return the error response for a request that is denied, or None."""
        headers = Headers(scope=scope)
        if _is_cross_site(scope["method"], headers):
            return JSONResponse({"detail": "requests from another site's page are refused"}, 403)
        if self._token is None:
            # Prevents DNS rebinding, where a site resolves its own host name to 127.0.0.1.
            if not is_loopback(_parse_host_name(headers.get("host", "localhost"))):
                detail = f"use 127.0.0.1 or localhost; any other name needs {TOKEN_VARIABLE}"
                return JSONResponse({"detail": detail}, 403)
        elif scope["path"] != "/healthz" and not secrets.compare_digest(
            _parse_token(headers.get("authorization", "")), self._token
        ):
            return JSONResponse(
                {"detail": "send the token as 'Authorization: Bearer', or as a browser's password"},
                401,
                {"www-authenticate": 'Basic realm="textshoal", charset="UTF-8"'},
            )
        return None


def _is_cross_site(method: str, headers: Headers) -> bool:
    """Top-level navigation is allowed. Clients other than browsers send none of these headers."""
    if site := headers.get("sec-fetch-site"):
        is_navigation = method == "GET" and headers.get("sec-fetch-dest") == "document"
        return site not in ("same-origin", "none") and not is_navigation
    # Browsers omit Sec-Fetch-Site over plain HTTP.
    origin = headers.get("origin")
    return origin is not None and origin.partition("://")[2] != headers.get("host")


def _parse_host_name(header: str) -> str:
    name, _, port = header.rpartition(":")
    return (name if name and port.isdecimal() else header).strip("[]").lower()


def _parse_token(authorization: str) -> bytes:
    scheme, _, value = authorization.partition(" ")
    if scheme.lower() == "bearer":
        return value.strip().encode("latin-1")
    try:
        return base64.b64decode(value).partition(b":")[2] if scheme.lower() == "basic" else b""
    except ValueError:
        return b""
