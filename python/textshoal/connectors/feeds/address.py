"""A feed's URL, and the names derived from it. The URL itself may contain secrets."""

import base64
import hashlib
import re
from typing import NamedTuple

import httpx

from textshoal.errors import InputError

_CREDENTIAL_PARAMETER = re.compile(
    r"(?:^|[_-]|api|access)(?:key|token|secret|auth|pass(?:word)?|sig(?:nature)?)$", re.IGNORECASE
)
_TOKEN_IN_PATH = re.compile(r"(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z0-9]{20,}")


class FeedAddress(NamedTuple):
    url: httpx.URL
    name: str
    """Safe to log and display."""
    key: str
    """Identifies the feed in the cursor."""
    id_prefix: str
    """Qualifies guids that are not URIs. It is unchanged when a credential is rotated."""
    path_key: str
    """The same for URLs that differ only in their query."""


class AddressRegistry:
    """Gives each distinct URL a distinct name, key and id prefix."""

    def __init__(self) -> None:
        self._addresses: dict[httpx.URL, FeedAddress] = {}
        self._used_values: set[tuple[str, str]] = set()

    def __contains__(self, url: httpx.URL) -> bool:
        return url in self._addresses

    def register(self, url: httpx.URL) -> FeedAddress:
        anonymous = url.copy_with(userinfo=b"")
        without_query = anonymous.copy_with(query=None, fragment=None)
        stable = anonymous
        for parameter in filter(_CREDENTIAL_PARAMETER.search, url.params):
            stable = stable.copy_remove_param(parameter)
        origin = f"{url.scheme}://{url.netloc.decode()}"
        name = origin + _TOKEN_IN_PATH.sub("***", str(without_query).removeprefix(origin))
        key = self._make_unique("key", compute_digest(str(anonymous)), "{}-{}")
        id_prefix = compute_digest(str(stable))
        if ("id_prefix", id_prefix) in self._used_values:
            id_prefix = key
        self._addresses[url] = FeedAddress(
            url,
            self._make_unique("name", name, "{} ({})"),
            key,
            self._make_unique("id_prefix", id_prefix, "{}-{}"),
            compute_digest(str(without_query)),
        )
        return self._addresses[url]

    def _make_unique(self, kind: str, value: str, template: str) -> str:
        candidate, number = value, 1
        while (kind, candidate) in self._used_values:
            number += 1
            candidate = template.format(value, number)
        self._used_values.add((kind, candidate))
        return candidate


def parse_url(location: str) -> httpx.URL:
    """Accept `http`, `https` and `feed` URLs. No error message contains more than the scheme."""
    location = re.sub(r"^feed:(?=https?:)", "", location.strip(), flags=re.IGNORECASE)
    try:
        url = httpx.URL(re.sub(r"^feed:", "http:", location, flags=re.IGNORECASE))
        has_host = bool(url.host)
    except httpx.InvalidURL, ValueError:
        raise InputError("a feed URL is malformed: check its host, port and escaping") from None
    if url.scheme not in ("http", "https"):
        raise InputError(f"unsupported URL scheme {url.scheme!r}: use http, https or kafka")
    if not has_host:
        raise InputError("a feed URL has no host")
    return url


def compute_digest(text: str, byte_count: int = 6) -> str:
    digest = hashlib.blake2b(text.encode(errors="replace"), digest_size=byte_count).digest()
    return base64.urlsafe_b64encode(digest).decode()
