"""One conditional HTTP request for a feed."""

import asyncio
import ipaddress
import socket
import time
from email.utils import parsedate_to_datetime
from typing import NamedTuple

import httpx

from textshoal._core import __version__

MAX_BODY_BYTES = 20 << 20
MAX_RETRY_AFTER_SECONDS = 86_400.0

_CONDITIONAL_HEADERS = {"etag": "If-None-Match", "last-modified": "If-Modified-Since"}


class FeedError(Exception):
    """A poll has failed. The message contains no secret."""

    def __init__(self, message: str, retry_after_seconds: float = 0.0) -> None:
        super().__init__(message)
        self.retry_after_seconds = retry_after_seconds


class Download(NamedTuple):
    body: bytes
    charset: str | None
    base_url: str
    conditional_headers: dict[str, str]
    """The headers with which the next request gets 304 if the feed is unchanged."""


def create_client() -> httpx.AsyncClient:
    return httpx.AsyncClient(
        headers={"User-Agent": f"textshoal/{__version__} (feed reader)"},
        timeout=None,
        limits=httpx.Limits(max_connections=None, max_keepalive_connections=0),
        follow_redirects=True,
        event_hooks={"response": [check_redirect]},
    )


async def download_feed(
    client: httpx.AsyncClient, url: httpx.URL, conditional_headers: dict[str, str], timeout: float
) -> Download | None:
    """Return None if the feed is not modified. `timeout` covers the whole exchange."""
    headers = httpx.Headers(conditional_headers, encoding="latin-1")
    try:
        async with asyncio.timeout(timeout), client.stream("GET", url, headers=headers) as response:
            if response.status_code == httpx.codes.NOT_MODIFIED:
                return None
            if not response.is_success:
                raise FeedError(
                    f"HTTP {response.status_code} {response.reason_phrase}",
                    _parse_retry_after(response.headers.get("retry-after", "0")),
                )
            body = bytearray()
            async for part in response.aiter_bytes():
                body += part
                if len(body) > MAX_BODY_BYTES:
                    raise FeedError(f"the response is larger than {MAX_BODY_BYTES >> 20} MiB")
    except TimeoutError:
        raise FeedError(f"timed out after {timeout:g} seconds") from None
    response.headers.encoding = "latin-1"
    return Download(
        bytes(body),
        response.charset_encoding,
        str(response.url.copy_with(userinfo=b"", query=None)),
        {
            request_header: response.headers[name]
            for name, request_header in _CONDITIONAL_HEADERS.items()
            if name in response.headers
        },
    )


async def check_redirect(response: httpx.Response) -> None:
    if response.has_redirect_location:
        await check_referral(response.url, response.url.join(response.headers["location"]))


async def check_referral(origin: httpx.URL, target: httpx.URL) -> None:
    """A public server must not direct this process to the private network that it runs in."""
    is_private_target = target.host != origin.host and await _is_private(target.host)
    if is_private_target and not await _is_private(origin.host):
        raise FeedError(f"a public server refers to the private address {target.host}")


async def _is_private(host: str) -> bool:
    """A name that only a proxy can resolve counts as public."""
    try:
        addresses = await asyncio.to_thread(socket.getaddrinfo, host, None)
    except OSError:
        return False
    return not all(ipaddress.ip_address(entry[4][0]).is_global for entry in addresses)


def _parse_retry_after(header: str) -> float:
    """The header is a number of seconds or a date."""
    try:
        if header.isdecimal():
            return min(float(header), MAX_RETRY_AFTER_SECONDS)
        return min(parsedate_to_datetime(header).timestamp() - time.time(), MAX_RETRY_AFTER_SECONDS)
    except ValueError:
        return 0.0
