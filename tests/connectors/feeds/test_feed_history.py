"""Each item is read exactly once."""

import base64
import hashlib
import json
import random

import pytest
from support.feeds import build_item, build_numbered_rss, build_rss, read_once
from support.runs import get_ids, read_lines, run_to_completion

from textshoal.connectors.feeds import history

DATE, LATER_DATE = "Tue, 03 Mar 2026 10:00:00 GMT", "Tue, 03 Mar 2026 11:00:00 GMT"


def read_versions(site, *versions):
    """Serve each list of items in turn. Return the headlines of each pass, and all ids."""
    cursor, headlines, document_ids = None, [], []
    for items in versions:
        result = read_once([site.put("/rss", build_rss(*(build_item(**i) for i in items)))], cursor)
        cursor = result.cursor
        headlines.append(sorted(result.headlines))
        document_ids += result.ids
    return headlines, document_ids


def test_local_guids_are_per_feed_and_a_shared_uri_is_read_once(site):
    urls = []
    for name in "sport", "world":
        shared = build_item(guid="https://news.example/a", title="Shared story", link=f"/a?{name}")
        urls.append(
            site.put(f"/{name}", build_rss(shared, build_item(guid="1", title=f"{name} news")))
        )
    assert sorted(read_once(urls).headlines) == ["Shared story", "sport news", "world news"]


@pytest.mark.parametrize(
    "common",
    [
        {"guid": "shared"},
        {"guid": "urn:shared", "link": "/home", "pubDate": DATE},
        {"link": "/home"},
        {"link": "/home", "pubDate": DATE, "description": "Read more"},
        {"description": "Read more"},
    ],
)
def test_different_items_with_common_fields_are_each_read_once(site, common):
    bridge, tunnel, ferry, road = ({"title": name, **common} for name in ("B", "T", "F", "R"))
    headlines, document_ids = read_versions(
        site, [bridge, tunnel], [tunnel, bridge], [ferry, bridge, tunnel], [road], [bridge, road]
    )
    assert headlines == [["B", "T"], [], ["F"], ["R"], []]
    assert len(set(document_ids)) == 4


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"guid": "1", "link": "/a"}, {"guid": "1", "link": "/b"}),
        ({"link": "/latest", "pubDate": DATE}, {"link": "/latest", "pubDate": LATER_DATE}),
    ],
)
def test_identifier_that_is_reused_for_a_later_item(site, first, second):
    headlines, document_ids = read_versions(
        site, [first | {"title": "A"}], [second | {"title": "B"}]
    )
    assert headlines == [["A"], ["B"]]
    assert len(set(document_ids)) == 2


@pytest.mark.parametrize(
    ("original", "changes"),
    [
        ({"guid": "1"}, {}),
        ({"guid": "1", "link": "/old-slug", "pubDate": DATE}, {"link": "/new-slug"}),
        ({"guid": "urn:1", "link": "/a", "pubDate": DATE}, {"pubDate": LATER_DATE}),
        ({"link": "/a"}, {}),
        ({"link": "/a", "description": "One", "pubDate": DATE}, {"description": "Two"}),
        ({"description": "The bridge is closed"}, {}),
    ],
)
def test_edited_item_is_not_read_again(site, original, changes):
    edits = [original | changes | {"title": title} for title in ("Second", "Third")]
    headlines, _ = read_versions(site, [original | {"title": "First"}], edits[:1], edits[1:])
    assert headlines == [["First"], [], []]


@pytest.mark.parametrize("parameter", ["key", "access_token", "x"])
def test_changed_query_does_not_repeat_items(site, parameter):
    items = [build_item(guid="1", title="Bridge closes"), build_item(title="Ferry", link="/ferry")]
    url = site.put("/rss", build_rss(*items))
    first = read_once([f"{url}?{parameter}=old"])
    site.put("/rss", build_rss(build_item(guid="2", title="Tunnel"), *items))
    second = read_once([f"{url}?{parameter}=new"], first.cursor)
    assert second.headlines == ["Tunnel"]
    if parameter != "x":
        assert len(second.cursor) == 1
        assert set(first.ids) < set(read_once([f"{url}?{parameter}=new"]).ids)


@pytest.mark.parametrize("parameter", ["section", "key"])
def test_feeds_that_differ_by_query_have_distinct_items_and_names(site, parameter):
    def serve_section(request):
        item = build_item(guid="1", title=request.path.partition("=")[2], pubDate=DATE)
        request.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n" + build_rss(item).encode())

    url = site.put("/rss", serve_section)
    result = read_once([f"{url}?{parameter}={name}" for name in ("sport", "world")])
    assert sorted(result.headlines) == ["sport", "world"]
    assert [feed.name for feed in result.health] == [url, f"{url} (2)"]


def test_format_1_cursor_is_recognized(site):
    def compute_digest(text):
        digest = hashlib.blake2b(text.encode(), digest_size=6).digest()
        return base64.urlsafe_b64encode(digest).decode()

    items = [{"guid": "urn:a"}, {"guid": "17"}, {"link": "/c"}, {}]
    old_items = [build_item(title=f"Old {index}", **item) for index, item in enumerate(items)]
    url = site.put("/rss", build_rss(build_item(guid="18", title="New"), *old_items)) + "?key=1"
    key = compute_digest(url)
    guids = ["17", compute_digest("/c\nOld 2"), compute_digest("None\nOld 3")]
    seen = [compute_digest(each) for each in ["urn:a", *(f"{key}:{guid}" for guid in guids)]]
    result = read_once([url], {key: {"conditions": {}, "seen": seen}})
    assert result.headlines == ["New"]
    assert read_once([url], result.cursor).headlines == []


def test_random_subsets_give_each_item_once(site):
    rng, cursor, read_ids, published_ids = random.Random(1), None, [], set()
    for _ in range(8):
        numbers = rng.sample(range(40), rng.randrange(15))
        published_ids |= {f"urn:n:{n}" for n in numbers}
        result = read_once([site.put("/rss", build_numbered_rss(*numbers))], cursor)
        cursor, read_ids = result.cursor, read_ids + result.ids
    assert sorted(read_ids) == sorted(published_ids)


def test_cursor_is_bounded_but_survives_a_short_response(site, monkeypatch):
    def read_numbers(numbers, cursor):
        return read_once([site.put("/rss", build_numbered_rss(*numbers))], cursor)

    monkeypatch.setattr(history, "MAX_UNLISTED_ITEMS", 5)
    cursor = read_numbers(range(30), None).cursor
    size = len(json.dumps(cursor))
    cursor = read_numbers([29], cursor).cursor
    assert read_numbers(range(30), cursor).ids == []
    for start in 100, 200, 300:
        cursor = read_numbers(range(start, start + 30), cursor).cursor
    assert len(json.dumps(cursor)) < 1.3 * size


def test_runs_with_a_state_directory_write_each_item_once(site):
    for numbers in [2, 1], [2, 1], [3, 2]:
        run_to_completion(
            site.put("/rss", build_numbered_rss(*numbers)), out="out.jsonl", state="state"
        )
    assert get_ids(read_lines("out.jsonl")) == ["urn:n:1", "urn:n:2", "urn:n:3"]
