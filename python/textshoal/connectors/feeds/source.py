"""The source that turns new feed items into documents."""

import queue
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urljoin, urlsplit

import numpy as np

from textshoal._core import Batch, FieldMapping
from textshoal._support import logs
from textshoal.connectors.feeds.address import parse_url
from textshoal.connectors.feeds.download import FeedError
from textshoal.connectors.feeds.history import ItemHistory, NewItem
from textshoal.connectors.feeds.locations import is_url
from textshoal.connectors.feeds.parsing import Item, parse_feed
from textshoal.connectors.feeds.poller import (
    FeedHealth,
    FeedPoller,
    PollResult,
    warn_invalid_subscription,
)
from textshoal.connectors.source import Chunk, Cursor, Source
from textshoal.errors import InputError

LOGGED_FINGERPRINTS_PER_SECOND = 20_000
"""Each batch logs the whole cursor, so a long history makes batches less frequent."""
MAX_REPORTED_ERRORS = 5


class FeedSource(Source):
    """Returns each item of the feeds once.

    Args:
        locations: URLs of feeds or OPML lists, and paths of OPML files.
        follow: Keep polling. Otherwise each feed is read once.
        poll_seconds: The interval between the polls of one feed.
        timeout: Seconds allowed for one request, from connecting to the end of the body.
        mapping: Supplies the date style and the default time zone.
    """

    def __init__(
        self,
        locations: Sequence[str],
        *,
        follow: bool,
        poll_seconds: float = 300,
        timeout: float = 20,
        mapping: FieldMapping | None = None,
    ) -> None:
        self._follow = follow
        self._mapping = mapping or FieldMapping()
        self._poller = FeedPoller(follow=follow, interval=poll_seconds, timeout=timeout)
        self._results: list[PollResult] = []
        self._next_batch_time = 0.0
        self._has_ended = False
        self._feeds_with_invalid_dates: set[str] = set()
        for location in locations:
            if is_url(location):
                self._poller.add_feed(parse_url(location))
            else:
                self._add_subscriptions(Path(location))

    def open(self, cursor: Cursor | None) -> None:
        self._history = ItemHistory(cursor)
        self._poller.start(self._history.get_conditional_headers())

    def read(self, timeout: float) -> Chunk | None:
        if self._has_ended:
            return None
        if self._follow:
            self._collect_results(timeout)
            is_due = bool(self._results) and time.monotonic() >= self._next_batch_time
        else:
            # A single pass waits for every feed, so that all items are sorted by time.
            is_due = self._has_ended = self._poller.finished.wait(timeout)
            self._collect_results(0)
            if is_due and not any(result.feed.items for result in self._results):
                self._check_any_feed_succeeded()
        return Chunk(self._build_batch() if is_due else Batch(), self._history.cursor)

    def close(self) -> None:
        self._poller.close()

    def get_health(self) -> list[FeedHealth]:
        """Return the status of each feed. Safe to call from any thread."""
        return self._poller.get_health()

    def _add_subscriptions(self, path: Path) -> None:
        try:
            subscriptions = parse_feed(path.read_bytes()).subscriptions
        except FeedError as error:
            raise InputError(f"{path} is not a valid OPML file: {error}") from None
        if not subscriptions:
            raise InputError(f"{path} is a feed, not an OPML file: give the feed's URL")
        for location, title in subscriptions:
            try:
                self._poller.add_feed(parse_url(location), title)
            except InputError as error:
                warn_invalid_subscription(str(path), title, error)

    def _collect_results(self, timeout: float) -> None:
        with suppress(queue.Empty):
            self._results.append(self._poller.results.get(timeout=timeout))
            while True:
                self._results.append(self._poller.results.get_nowait())

    def _check_any_feed_succeeded(self) -> None:
        feeds = self._poller.get_health(include_lists=False)
        if all(feed.error for feed in feeds):
            causes = [f"{feed.name}: {feed.error}" for feed in feeds[:MAX_REPORTED_ERRORS]]
            raise InputError(f"no feed could be read: {'; '.join(causes) or 'no URL is valid'}")

    def _build_batch(self) -> Batch:
        results, self._results = sorted(self._results, key=lambda each: each.address.key), []
        active_keys = self._poller.get_keys()
        documents = []
        for result in results:
            # Feeds list their newest item first.
            items = result.feed.items[::-1]
            new_items = self._history.update(
                result.address, items, result.conditional_headers, active_keys
            )
            documents += [self._build_document(result, new_item) for new_item in new_items]
        documents.sort(key=lambda document: document["time"])
        for document in documents:
            document["time"] = _format_timestamp(document["time"])
        delay = len(self._history) / LOGGED_FINGERPRINTS_PER_SECOND
        self._next_batch_time = time.monotonic() + delay
        return Batch.from_objects(documents, origin="feed item")

    def _build_document(self, result: PollResult, new_item: NewItem) -> dict[str, Any]:
        item, address = new_item.item, result.address
        return {
            "id": new_item.id,
            "title": item.title,
            "text": item.text,
            "time": self._parse_time(item, address.name),
            "lang": item.language or None,
            "source": item.source or result.feed.title or address.url.host,
            "url": _resolve_link(item.link, result.base_url),
        }

    def _parse_time(self, item: Item, feed_name: str) -> int:
        """Return the publication or update time in milliseconds, or else the current time."""
        errors = []
        for date in filter(None, [item.published, item.updated]):
            try:
                return self._mapping.parse_timestamp(date, item.language or None)
            except InputError as error:
                errors.append(str(error))
        if errors and feed_name not in self._feeds_with_invalid_dates:
            self._feeds_with_invalid_dates.add(feed_name)
            logs.warning("using the poll time as an item's time", feed=feed_name, cause=errors[0])
        return int(time.time()) * 1000


def _format_timestamp(timestamp_ms: int) -> str:
    """A number would be ambiguous near 1970, because its unit is inferred from its size."""
    return f"{np.datetime64(timestamp_ms, 'ms')}Z"


def _resolve_link(link: str, base_url: str) -> str | None:
    """An invalid link does not invalidate its item."""
    with suppress(ValueError):
        if link and urlsplit(url := urljoin(base_url, link)).scheme in ("http", "https"):
            return url
    return None
