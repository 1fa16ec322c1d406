"""From feed documents to records. The sample texts are model-written."""

import codecs
import gzip
import json
from contextlib import closing
from pathlib import Path

import pytest
from support.feeds import build_item, build_numbered_rss, build_rss, read_once
from support.runs import get_ids, read_lines, run_to_completion

from textshoal import InputError
from textshoal.connectors.feeds.parsing import parse_feed
from textshoal.connectors.feeds.source import FeedSource

ATOM = '<feed xmlns="http://www.w3.org/2005/Atom"{}><title>Wire</title><entry>{}</entry></feed>'


def build_opml(*urls):
    outlines = "".join(f'<outline text="R&D {i}" xmlUrl="{url}"/>' for i, url in enumerate(urls))
    return f"<opml><head><title/></head><body><outline>{outlines}</outline></body></opml>"


def test_rss_and_atom_items_are_sorted_by_time(site):
    item = build_item(
        guid="17",
        title="Ferry &amp; &lt;b&gt;tug&lt;/b&gt; collide",
        link="/ferry?a=1&amp;copy=2",
        pubDate="Tue, 03 Mar 2026 12:00:00 +0200",
    )
    entry = (
        "<id>urn:a</id><updated>2026-03-03T09:00:00Z</updated>"
        '<content type="html">&lt;p&gt;Zürich votes&lt;/p&gt;</content>'
    )
    urls = [site.put("/rss", build_rss(item)), site.put("/atom", ATOM.format("", entry))]
    vote, ferry = read_once(urls).documents
    assert (vote.id, vote.headline, vote.source, vote.url) == (
        "urn:a",
        "Zürich votes",
        "Wire",
        None,
    )
    assert (ferry.headline, ferry.source) == ("Ferry & tug collide", "Courier")
    assert ferry.url == f"http://127.0.0.1:{site.server_port}/ferry?a=1&copy=2"
    assert (vote.time, ferry.time) == (1_772_528_400_000, 1_772_532_000_000)


def test_json_feed(site):
    items = [
        {
            "id": 2,
            "content_html": "<p>Tunnel reopens</p>",
            "date_published": "2026-03-03T10:00:00Z",
        },
        {
            "id": "urn:a",
            "title": "Bridge closes",
            "url": "/a",
            "date_modified": "2026-03-03T09:00:00Z",
        },
    ]
    feed = {"version": "https://jsonfeed.org/version/1.1", "title": "Wire", "items": items}
    bridge, tunnel = read_once([site.put("/feed.json", json.dumps(feed))]).documents
    assert (bridge.id, bridge.source, bridge.time) == ("urn:a", "Wire", 1_772_528_400_000)
    assert bridge.url.endswith("/a")
    assert (tunnel.headline, tunnel.id[-2:]) == ("Tunnel reopens", ":2")


def test_unpaired_surrogate_does_not_fail_a_json_feed(site):
    feed = {"version": "https://jsonfeed.org/version/1", "items": [{"title": "Ferry \ud83d"}]}
    assert read_once([site.put("/feed.json", json.dumps(feed))]).headlines == ["Ferry ?"]


@pytest.mark.parametrize("location", ["list.opml", "list.xml", "url"])
def test_opml_list_is_expanded(site, location, caplog):
    urls = [site.put(f"/{number}", build_numbered_rss(number)) for number in (1, 2)]
    opml = build_opml(*urls, urls[0], "file:///list.opml")
    if location == "url":
        location = site.put("/list", opml, headers={"ETag": '"1"'})
    else:
        Path(location).write_text(opml)
    run_to_completion(location, out="out.jsonl", state="state")
    site.put("/2", build_numbered_rss(3, 2))
    run_to_completion(location, out="out.jsonl", state="state")
    assert sorted(get_ids(read_lines("out.jsonl"))) == ["urn:n:1", "urn:n:2", "urn:n:3"]
    assert "skipping a subscription" in caplog.text


def test_truncated_opml_file_is_refused(site):
    Path("list.opml").write_text(build_opml(site.put("/rss", build_numbered_rss(1)))[:-10])
    with pytest.raises(InputError, match=r"list\.opml is not a valid OPML file: .*truncated"):
        read_once(["list.opml"])


@pytest.mark.parametrize(
    "date",
    [
        "Wed, 25 Mar 2026 14:30:00 GMT",
        "March 25, 2026 9:30 AM EST",
        "1774449000",
        "mer., 25 mars 2026 15:30:00 +0100",
        "25. März 2026 15:30 CET",
    ],
)
def test_dates_are_parsed_as_in_files(site, date):
    url = site.put("/rss", build_rss(build_item(title="Ferry sinks", pubDate=date)))
    assert read_once([url]).documents[0].time == 1_774_449_000_000


@pytest.mark.parametrize(
    "date", ["Mon, 01 Jan 0001 00:00:00 +0500", "31 Dec 9999 23:59:59 -1200", "junk", "01/02/2026"]
)
def test_invalid_date_or_link_does_not_drop_the_item(site, date):
    item = build_item(title="Ferry sinks", pubDate=date, link="http://[broken")
    [document] = read_once([site.put("/rss", build_rss(item))]).documents
    assert (document.headline, document.url) == ("Ferry sinks", None)


def test_charset_compression_redirect_and_invalid_references(site):
    title = "Паром &#55357;&#xDE00;&#99999999999;& буксир &#x6771;"
    body = gzip.compress(build_rss(build_item(title=title)).encode("cp1251"))
    headers = {"Content-Type": "text/xml; charset=windows-1251", "Content-Encoding": "gzip"}
    url = site.put("/old", "", 301, {"Location": site.put("/new", body, headers=headers)})
    result = read_once([url])
    assert (result.headlines, result.health[0].error) == (["Паром & буксир 東"], None)


@pytest.mark.parametrize(
    ("encoding", "prefix"),
    [
        ("utf-8", b""),
        ("utf-8", b'<?xml version="1.0" encoding="no-such-charset"?>'),
        ("koi8-r", b'\n<?xml version="1.0" encoding="KOI8-R"?>'),
        ("utf-16-le", codecs.BOM_UTF16_LE),
    ],
)
def test_declared_charset_is_used(encoding, prefix):
    body = prefix + build_rss(build_item(title="Паром")).encode(encoding)
    assert [item.title for item in parse_feed(body).items] == ["Паром"]


def test_invalid_byte_affects_only_its_own_character():
    body = build_rss(build_item(title="Паром"), build_item(title="Буксир @")).encode()
    items = parse_feed(body.replace(b"@", b"\xff"), "utf-8").items
    assert [item.title for item in items] == ["Паром", "Буксир \ufffd"]


def test_language_of_the_item_or_the_feed(site):
    items = [build_item(title="Hotel Rio"), build_item(title="Taxi Oslo", **{"dc:language": "fr"})]
    rss = build_rss(*items, channel="<language>de-AT</language>")
    assert [item.language for item in parse_feed(rss.encode()).items] == ["de-AT", "fr"]
    atom = ATOM.format(' xml:lang="es"', "<title>Hotel Rio</title>")
    assert parse_feed(atom.encode()).items[0].language == "es"
    with closing(FeedSource([site.put("/rss", rss)], follow=False)) as source:
        source.open(None)
        records = json.loads(source.read(timeout=60).batch.to_json())
    assert [record["Document"]["lang"] for record in records] == ["fr", "de-AT"]


def test_media_caption_is_used_only_without_other_text():
    caption = '<media:description type="plain">A long caption of a photograph</media:description>'
    media = f'<media:content xmlns:media="http://search.yahoo.com/mrss/">{caption}</media:content>'
    description = build_item(description="Ferry sinks")
    items = parse_feed(build_rss(description + media, media + description, media).encode()).items
    expected = ["Ferry sinks", "Ferry sinks", "A long caption of a photograph"]
    assert [item.text for item in items] == expected


def test_binary_content_is_not_text():
    entry = f'<summary>Budget</summary><content type="application/pdf">{"JVBERi0x" * 20}</content>'
    assert parse_feed(ATOM.format("", entry).encode()).items[0].text == "Budget"


def build_cdata_rss(count):
    items = [
        build_item(guid=f"urn:n:{n}", title=f"Bulletin {n}", description=f"<![CDATA[Text {n}]]>")
        for n in range(count)
    ]
    return build_rss(*items)


def test_every_truncation_is_an_error_and_gives_only_complete_items():
    rss = build_cdata_rss(3)
    for length in range(len('<rss version="2.0"><channel>'), len(rss)):
        parsed = parse_feed(rss[:length].encode())
        assert "truncated" in parsed.error
        expected = [f"Text {n}" for n in range(rss[:length].count("</item>"))]
        assert [item.text for item in parsed.items] == expected


@pytest.mark.parametrize("index", [0, 2, 4])
def test_unclosed_cdata_is_an_error_and_loses_no_item(index):
    parsed = parse_feed(build_cdata_rss(5).replace(f"Text {index}]]>", f"Text {index}").encode())
    assert "CDATA" in parsed.error
    assert [item.text for item in parsed.items] == [f"Text {n}" for n in range(5)]


def test_unclosed_comment_is_an_error():
    parsed = parse_feed(build_cdata_rss(5).replace("Bulletin 2", "<!-- Bulletin 2").encode())
    assert "of 5 items can be read" in parsed.error
