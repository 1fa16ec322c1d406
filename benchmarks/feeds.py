"""Polling 1,000 feeds on one loopback host: `python -m benchmarks.feeds [INTERVAL_SECONDS]`."""

import itertools
import logging
import sys
import threading
import time
from collections import Counter, defaultdict
from contextlib import closing
from http.server import BaseHTTPRequestHandler

from tests.support.feeds import build_item, build_rss
from tests.support.servers import Site

from benchmarks.harness import print_heading, print_row
from textshoal.connectors.feeds.source import FeedSource

FEED_COUNT = 1000
ITEMS_PER_FEED = 10
ROUND_COUNT = 3


def main(interval: float = 60) -> None:
    """Every tenth feed is silent, trickles, is truncated or returns 500. The rest gain an item."""
    logging.disable(logging.WARNING)
    request_times: defaultdict[int, list[float]] = defaultdict(list)

    def serve_feed(request: BaseHTTPRequestHandler) -> None:
        number = int(request.path.removeprefix("/"))
        failure = (
            None if number % 10 else ("silent", "slow", "truncated", "error")[number // 10 % 4]
        )
        if failure == "silent":
            site.closing.wait(30)
        elif failure == "slow":
            request.wfile.write(b"HTTP/1.0 200 OK\r\nServer: x")
            while not site.closing.wait(1):
                request.wfile.write(b"x")
        elif failure == "truncated":
            request.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n" + build_rss().encode()[:-10])
        elif failure == "error":
            request.send_error(500)
        else:
            first = len(request_times[number])
            request_times[number].append(time.monotonic())
            items = [
                build_item(guid=f"urn:{number}:{index}", title=f"Bulletin {index} of feed {number}")
                for index in range(first, first + ITEMS_PER_FEED)
            ]
            request.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n" + build_rss(*items).encode())

    working_count = FEED_COUNT * 9 // 10
    expected_count = working_count * (ITEMS_PER_FEED + ROUND_COUNT - 1)
    counts: Counter[str | None] = Counter()
    with Site() as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        urls = [site.put(f"/{number}", serve_feed) for number in range(FEED_COUNT)]
        with closing(FeedSource(urls, follow=True, poll_seconds=interval)) as source:
            start_time = time.monotonic()
            source.open(None)
            while len(counts) < expected_count and time.monotonic() < start_time + 4 * interval:
                if chunk := source.read(0.1):
                    counts.update(chunk.batch.get_document_ids())
            failing_count = sum(bool(feed.error) for feed in source.get_health())
        site.closing.set()
        site.shutdown()

    gaps = [b - a for times in request_times.values() for a, b in itertools.pairwise(times)]
    print_heading(f"{FEED_COUNT:,} feeds, polled every {interval:g} s", "measure", "value")
    last_first_poll = max(times[0] for times in request_times.values())
    print_row("seconds until every working feed was polled", last_first_poll - start_time)
    print_row("longest gap between two polls of a feed, seconds", max(gaps))
    print_row(f"items read, of {expected_count:,}", len(counts))
    print_row("items repeated", counts.total() - len(counts))
    print_row(f"feeds reported as failing, of {FEED_COUNT - working_count}", failing_count)


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
