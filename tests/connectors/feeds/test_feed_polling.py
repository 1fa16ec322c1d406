"""Requests, failures, scheduling and health."""

import asyncio
import logging
import time
from contextlib import closing
from email.utils import formatdate
from pathlib import Path

import httpx
import pytest
from support.feeds import build_item, build_numbered_rss, build_rss, read_once, read_until
from support.runs import run_to_completion, wait_until

from textshoal import InputError
from textshoal.connectors.feeds import download
from textshoal.connectors.feeds.source import FeedSource


def format_log(caplog):
    return repr([vars(record) for record in caplog.records])


def follow_feeds(urls, **options):
    source = FeedSource(urls, follow=True, **{"poll_seconds": 0.02, "timeout": 600} | options)
    source.open(None)
    return closing(source)


def test_requests_are_conditional_after_a_restart(site):
    headers = {"ETag": '"v1-é"', "Last-Modified": "Tue, 03 Mar 2026 10:00:00 GMT"}
    url = site.put("/rss", build_numbered_rss(1), headers=headers)
    cursor = read_once([url]).cursor
    result = read_once([url], cursor)
    _, sent = site.requests[-1]
    assert (sent["If-None-Match"], sent["If-Modified-Since"]) == tuple(headers.values())
    assert sent["User-Agent"].startswith("textshoal/")
    assert (result.documents, result.cursor, result.health[0].error) == ([], cursor, None)


def test_truncated_response_is_a_failure_and_is_fetched_again(site):
    rss = build_numbered_rss(*range(40)).encode()
    response = b'HTTP/1.0 200 OK\r\nETag: "1"\r\n\r\n' + rss[: len(rss) // 2]
    url = site.put("/rss", lambda request: request.wfile.write(response))
    first = read_once([url])
    assert "truncated" in first.health[0].error
    assert first.health[0].last_success_time is None
    site.put("/rss", rss, headers={"ETag": '"1"'})
    second = read_once([url], first.cursor)
    assert sorted(first.ids + second.ids) == sorted(f"urn:n:{n}" for n in range(40))
    assert (second.health[0].error, second.health[0].item_count) == (None, 40)


def test_failing_feeds_are_named_and_stop_no_other(site, monkeypatch, caplog):
    def create_slow_handler(prefix):
        def send_slowly(request):
            request.wfile.write(prefix)
            while not site.closing.wait(0.05):
                request.wfile.write(b" ")

        return send_slowly

    monkeypatch.setattr(download, "MAX_BODY_BYTES", 1 << 20)
    Path("local.xml").write_text(build_numbered_rss(2))
    expected_errors = {
        site.put("/gone", "", 404): "HTTP 404",
        site.put("/page", "<html><body>Welcome</body></html>"): "not an RSS, Atom or JSON feed",
        site.put("/path", str(Path("local.xml").resolve())): "not an RSS, Atom or JSON feed",
        site.put("/api", '{"items": []}'): "not a JSON Feed",
        site.put("/large", " " * (2 << 20)): "larger than 1 MiB",
        site.put("/loop", "", 302, {"Location": "/loop"}): "redirects",
    }
    result = read_once([*expected_errors, site.put("/rss", build_numbered_rss(1))])
    assert result.ids == ["urn:n:1"]
    for feed, (url, expected) in zip(result.health, expected_errors.items(), strict=False):
        assert expected in feed.error
        assert url in format_log(caplog)

    slow_urls = [
        site.put("/silent", lambda _: site.closing.wait()),
        site.put("/slow-headers", create_slow_handler(b"HTTP/1.0 200 OK\r\nServer: x")),
        site.put("/slow-body", create_slow_handler(b"HTTP/1.0 200 OK\r\n\r\n")),
    ]
    with pytest.raises(InputError, match=r"no feed could be read: (.*timed out after 0.5 s){3}"):
        read_once(slow_urls, timeout=0.5)


def test_secrets_are_sent_only_to_the_feed(site, caplog):
    caplog.set_level(logging.INFO)
    token = "sesame0123456789abcdef"
    rss = build_rss(build_item(title="Ferry", link="#a"))
    urls = [site.put("/rss", rss), site.put(f"/bad/{token}", "", 500)]
    urls = [url.replace("//", "//me:sesame@") + "?key=sesame" for url in urls]
    result = read_once([urls[0].replace("http:", "feed:"), urls[1]])
    assert [bool(headers["Authorization"]) for _, headers in site.requests] == [True, True]
    assert result.headlines == ["Ferry"]
    assert "/bad" in format_log(caplog)
    assert "sesame" not in repr(result) + format_log(caplog)


@pytest.mark.parametrize(
    "url",
    ["ftp://me:sesame@127.0.0.1/?key=sesame", "http://me:sesame/?key=sesame", "http://?sesame"],
)
def test_invalid_url_is_refused_without_its_secrets(url):
    with pytest.raises(InputError, match="URL") as raised:
        run_to_completion(url)
    assert "sesame" not in str(raised.value)


def test_polling_continues_beside_a_silent_feed_and_after_an_outage(site):
    urls = [
        site.put("/silent", lambda _: site.closing.wait()),
        site.put("/rss", build_numbered_rss(1)),
    ]
    with follow_feeds(urls) as source:
        assert read_until(source, len) == ["urn:n:1"]
        site.put("/rss", "", 500)
        wait_until(lambda: source.get_health()[1].error)
        health = source.get_health()[1]
        assert health.last_success_time <= health.last_attempt_time < health.next_attempt_time
        site.put("/rss", build_numbered_rss(2, 1))
        assert read_until(source, len) == ["urn:n:2"]
        wait_until(lambda: source.get_health()[1].error is None)


def test_retry_after_and_ttl_delay_the_next_attempt(site):
    urls = [
        site.put("/seconds", "", 429, {"Retry-After": "600"}),
        site.put("/date", "", 503, {"Retry-After": formatdate(time.time() + 600, usegmt=True)}),
        site.put("/ttl", build_rss(channel="<ttl>10</ttl>")),
        site.put("/default", build_rss()),
    ]
    with follow_feeds(urls) as source:
        wait_until(
            lambda: (
                len(site.requests) > 20 and all(f.last_attempt_time for f in source.get_health())
            )
        )
        delays = [feed.next_attempt_time - feed.last_attempt_time for feed in source.get_health()]
    assert [round(delay / 600_000) for delay in delays] == [1, 1, 1, 0]
    paths = [path for path, _ in site.requests]
    assert [paths.count(path) for path in ("/seconds", "/date", "/ttl")] == [1, 1, 1]


def test_retry_after_applies_to_one_attempt_only(site):
    url = site.put("/rss", "", 429, {"Retry-After": "1"})
    with follow_feeds([url]) as source:
        wait_until(lambda: source.get_health()[0].error)
        site.put("/rss", "", 304)
        health = wait_until(lambda: (feed := source.get_health()[0]).last_success_time and feed)
    assert health.next_attempt_time - health.last_attempt_time <= 20


def test_silent_feeds_do_not_exhaust_the_connections_to_a_host(site):
    urls = [site.put(f"/silent/{n}", lambda _: site.closing.wait()) for n in range(12)]
    urls += [site.put(f"/{n}", build_numbered_rss(n)) for n in range(30)]
    with follow_feeds(urls, poll_seconds=2) as source:
        assert len(set(read_until(source, lambda document_ids: len(document_ids) == 30))) == 30


def test_server_shows_the_health_of_each_feed(site, service):
    inputs = [site.put("/rss", build_numbered_rss(1)), site.put("/gone", "", 404)]
    with service(inputs=inputs, poll_seconds=0.05) as client:
        for number in 1, 2:
            site.put("/rss", build_numbered_rss(number))
            wait_until(lambda number=number: client.get(f"documents/urn:n:{number}").is_success)
        assert "HTTP 404" in client.get("?view=health").text
        assert "textshoal_feeds_failing 1.0" in client.get("metrics").text


def test_public_feed_cannot_redirect_to_a_private_address():
    """The responses are constructed here: no connection is opened."""

    def check_redirect(origin, target):
        request = httpx.Request("GET", f"http://{origin}/feed")
        response = httpx.Response(302, headers={"location": f"http://{target}/"}, request=request)
        asyncio.run(download.check_redirect(response))

    check_redirect("127.0.0.1", "127.0.0.2")
    check_redirect("100.0.0.1", "100.0.0.2")
    for target in "127.0.0.1", "10.0.0.1", "[::1]":
        with pytest.raises(download.FeedError, match="private address"):
            check_redirect("100.0.0.1", target)
