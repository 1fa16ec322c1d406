"""Schedules the polls of all feeds on one event loop, so that a slow feed delays no other."""

import asyncio
import hashlib
import logging
import queue
import threading
import time
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import httpx

from textshoal._support import logs
from textshoal.connectors.feeds import download
from textshoal.connectors.feeds.address import AddressRegistry, FeedAddress, parse_url
from textshoal.connectors.feeds.download import FeedError
from textshoal.connectors.feeds.parsing import ParsedFeed, Subscription, parse_feed
from textshoal.errors import InputError

MAX_REQUESTS = 256
MAX_REQUESTS_PER_HOST = 4
MAX_BACKOFF_SECONDS = 3_600.0

_THREAD_NAME = "textshoal-feeds"

# httpx logs each URL, with its query, at INFO.
logging.getLogger("httpx").addFilter(lambda record: record.threadName != _THREAD_NAME)


class FeedHealth(NamedTuple):
    """The times are in milliseconds since 1970."""

    name: str
    title: str = ""
    error: str | None = None
    last_attempt_time: int | None = None
    last_success_time: int | None = None
    next_attempt_time: int | None = None
    item_count: int | None = None
    """The number of items in the latest response that could be parsed."""


class PollResult(NamedTuple):
    address: FeedAddress
    feed: ParsedFeed
    base_url: str
    conditional_headers: dict[str, str]


@dataclass
class _Feed:
    address: FeedAddress
    health: FeedHealth
    is_from_remote_list: bool
    conditional_headers: dict[str, str] = field(default_factory=dict)
    body_hash: bytes = b""
    ttl_seconds: float = 0.0
    is_subscription_list: bool = False


class FeedPoller:
    """Polls each feed once or, with `follow`, every `interval` seconds."""

    def __init__(self, *, follow: bool, interval: float, timeout: float) -> None:
        self.results: queue.SimpleQueue[PollResult] = queue.SimpleQueue()
        """The responses that have new content."""
        self.finished = threading.Event()
        self._follow, self._interval, self._timeout = follow, interval, timeout
        self._addresses = AddressRegistry()
        self._feeds: list[_Feed] = []
        self._feed_counts: Counter[bytes] = Counter()
        self._host_semaphores: defaultdict[bytes, asyncio.Semaphore] = defaultdict(
            lambda: asyncio.Semaphore(MAX_REQUESTS_PER_HOST)
        )
        self._request_semaphore = asyncio.Semaphore(MAX_REQUESTS)
        self._stored_headers: Mapping[str, dict[str, str]] = {}
        self._parser_pool = ThreadPoolExecutor(1, "textshoal-feed-parser")
        self._task: asyncio.Task[None] | None = None

    def add_feed(self, url: httpx.URL, title: str = "") -> None:
        """Call before `start`. A repeated URL is ignored."""
        self._register(url, title, is_from_remote_list=False)

    def get_health(self, *, include_lists: bool = True) -> list[FeedHealth]:
        feeds = list(self._feeds)
        return [feed.health for feed in feeds if include_lists or not feed.is_subscription_list]

    def get_keys(self) -> set[str]:
        return {feed.address.key for feed in list(self._feeds)}

    def start(self, conditional_headers: Mapping[str, dict[str, str]]) -> None:
        """Start polling. `conditional_headers` are those stored for each feed key."""
        self._stored_headers = conditional_headers
        self._client = download.create_client()
        loop = asyncio.new_event_loop()
        # Name resolution blocks a thread, and the default pool has only a few.
        loop.set_default_executor(ThreadPoolExecutor(MAX_REQUESTS, "textshoal-dns"))
        self._task = loop.create_task(self._poll_all())
        threading.Thread(
            target=self._run, args=[self._task], name=_THREAD_NAME, daemon=True
        ).start()

    def close(self) -> None:
        if self._task:
            with suppress(RuntimeError):  # The loop has already closed.
                self._task.get_loop().call_soon_threadsafe(self._task.cancel)
            self.finished.wait(1)
        self._parser_pool.shutdown(wait=False, cancel_futures=True)

    def _run(self, task: asyncio.Task[None]) -> None:
        loop = task.get_loop()
        try:
            with suppress(asyncio.CancelledError):
                loop.run_until_complete(task)
            loop.run_until_complete(loop.shutdown_asyncgens())
        finally:
            loop.close()
            self.finished.set()

    def _register(self, url: httpx.URL, title: str, *, is_from_remote_list: bool) -> _Feed | None:
        if url in self._addresses:
            return None
        address = self._addresses.register(url)
        self._feeds.append(_Feed(address, FeedHealth(address.name, title), is_from_remote_list))
        self._feed_counts[url.netloc] += 1
        return self._feeds[-1]

    async def _poll_all(self) -> None:
        async with self._client, asyncio.TaskGroup() as self._tasks:
            for feed in list(self._feeds):
                self._tasks.create_task(self._poll_repeatedly(feed))

    async def _poll_repeatedly(self, feed: _Feed) -> None:
        feed.conditional_headers = self._stored_headers.get(feed.address.key, {})
        backoff = self._interval
        while True:
            start_time = time.monotonic()
            try:
                error = await self._poll(feed)
                backoff = self._interval
                delay = max(self._interval - (time.monotonic() - start_time), feed.ttl_seconds)
            except Exception as cause:  # No feed may end the run.
                error = str(cause) or type(cause).__name__
                backoff = max(min(2 * backoff, MAX_BACKOFF_SECONDS), self._interval)
                delay = max(
                    backoff, cause.retry_after_seconds if isinstance(cause, FeedError) else 0
                )
            if error and error != feed.health.error:
                logs.warning("cannot read a feed", feed=feed.address.name, cause=error)
            now_ms = int(time.time() * 1000)
            feed.health = feed.health._replace(
                error=error,
                last_attempt_time=now_ms,
                last_success_time=feed.health.last_success_time if error else now_ms,
                next_attempt_time=now_ms + int(delay * 1000) if self._follow else None,
            )
            if not self._follow:
                return
            await asyncio.sleep(delay)

    async def _poll(self, feed: _Feed) -> str | None:
        """Return the error of a damaged document, whose complete items are still used."""
        url = feed.address.url
        async with self._limit_host(url.netloc), self._request_semaphore:
            response = await download.download_feed(
                self._client, url, feed.conditional_headers, self._timeout
            )
        if response is None:
            return None
        body_hash = hashlib.blake2b(response.body).digest()
        if (body_hash, response.conditional_headers) == (feed.body_hash, feed.conditional_headers):
            return None
        parsed = await asyncio.get_running_loop().run_in_executor(
            self._parser_pool, parse_feed, response.body, response.charset
        )
        item_count = len(parsed.items or parsed.subscriptions)
        feed.health = feed.health._replace(
            title=feed.health.title or parsed.title, item_count=item_count
        )
        if parsed.subscriptions:
            await self._subscribe(feed, parsed.subscriptions)
            return None
        # Without conditional headers, a damaged document is fetched again in full.
        feed.conditional_headers = {} if parsed.error else response.conditional_headers
        feed.body_hash = b"" if parsed.error else body_hash
        feed.ttl_seconds = min(parsed.ttl_seconds, MAX_BACKOFF_SECONDS)
        self.results.put(
            PollResult(feed.address, parsed, response.base_url, feed.conditional_headers)
        )
        return parsed.error

    async def _subscribe(self, owner: _Feed, subscriptions: list[Subscription]) -> None:
        if owner.is_from_remote_list:
            raise FeedError("a remote OPML list cannot refer to another OPML list")
        owner.is_subscription_list = True
        for location, title in subscriptions:
            try:
                url = parse_url(location)
                if url not in self._addresses:
                    await download.check_referral(owner.address.url, url)
            except (InputError, FeedError) as error:
                warn_invalid_subscription(owner.address.name, title, error)
                continue
            if feed := self._register(url, title, is_from_remote_list=True):
                self._tasks.create_task(self._poll_repeatedly(feed))

    @asynccontextmanager
    async def _limit_host(self, host: bytes) -> AsyncIterator[None]:
        """A request stops counting after its share of half the interval, so all start within it."""
        semaphore = self._host_semaphores[host]
        await semaphore.acquire()
        is_held = True

        def release() -> None:
            nonlocal is_held
            if is_held:
                is_held = False
                semaphore.release()

        share = self._interval / 2 * MAX_REQUESTS_PER_HOST / self._feed_counts[host]
        timer = asyncio.get_running_loop().call_later(share, release)
        try:
            yield
        finally:
            timer.cancel()
            release()


def warn_invalid_subscription(list_name: str, title: str, error: Exception) -> None:
    logs.warning("skipping a subscription", list=list_name, title=title, cause=str(error))
