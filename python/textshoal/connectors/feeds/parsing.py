"""Parsers for RSS, Atom, JSON Feed and OPML documents."""

import io
import json
import re
from dataclasses import dataclass, field
from html.parser import HTMLParser
from typing import Any, NamedTuple

import feedparser

from textshoal._core import decode_text
from textshoal.connectors.feeds.download import FeedError

_XML_ENCODING = re.compile(rb"""\s*<\?xml[^>]*?encoding\s*=\s*["']([\w.:-]+)""")
_OPML_ROOT = re.compile(r"<opml[\s>]")
_ROOT_END = re.compile(r"</(?:\w+:)?(?:rss|feed|rdf)\s*>", re.IGNORECASE)
_ITEM_END = re.compile(r"</(?:atom:)?(?:item|entry)\s*>", re.IGNORECASE)
_CDATA_START = "<![CDATA["
_LAST_START_TAG = re.compile(r"<([\w:.-]+)[^<>]*>[^<>]*$")
_CHARACTER_REFERENCE = re.compile(r"&#(?:[xX]([0-9a-fA-F]{4,16})|([0-9]{5,16}));")
_MEDIA_PREFIX = re.compile(r"""xmlns:(\w+)\s*=\s*["']http://search\.yahoo\.com/mrss""")
_CAPTION_TAG = "mediacaption"


class Item(NamedTuple):
    """The fields as the feed gives them. A missing one is empty."""

    guid: str
    link: str
    title: str
    text: str
    published: str
    updated: str
    language: str
    source: str = ""


class Subscription(NamedTuple):
    url: str
    title: str


@dataclass
class ParsedFeed:
    title: str = ""
    items: list[Item] = field(default_factory=list)
    subscriptions: list[Subscription] = field(default_factory=list)
    ttl_seconds: float = 0.0
    error: str | None = None
    """Set if the document is damaged. `items` then has those that are complete."""


def is_uri(guid: str) -> bool:
    """A guid that is not a URI, such as `17`, is unique only within its feed."""
    return guid.startswith(("http://", "https://", "urn:", "tag:"))


def parse_feed(body: bytes, charset: str | None = None) -> ParsedFeed:
    """Parse `body`, whose HTTP `charset` may be known. Raise `FeedError` if it is not a feed."""
    text = _decode(body, charset).lstrip()
    if text.startswith("{"):
        return _parse_json_feed(text)
    if _OPML_ROOT.search(text, 0, 1024):
        return _parse_opml(text)
    return _parse_xml_feed(text)


def _decode(body: bytes, charset: str | None) -> str:
    """The precedence of RFC 7303. feedparser would switch charsets at one invalid byte."""
    declaration = _XML_ENCODING.match(body)
    return decode_text(body, charset or (declaration[1].decode() if declaration else None))


def _parse_xml_feed(text: str) -> ParsedFeed:
    text, unclosed_count = _close_cdata_sections(text)
    error = f"{unclosed_count} CDATA sections are not closed" if unclosed_count else None
    item_ends = [match.end() for match in _ITEM_END.finditer(text)]
    last_item_end = item_ends[-1] if item_ends else 0
    parsed = _run_feedparser(text)
    if not parsed.get("version") and not parsed.entries:
        raise FeedError("the response is not an RSS, Atom or JSON feed")
    if parsed.bozo and not _ROOT_END.search(text, last_item_end):
        parsed = _run_feedparser(text[:last_item_end])
        error = f"the response is truncated after {len(parsed.entries)} items"
    elif parsed.bozo and len(parsed.entries) < len(item_ends):
        error = f"malformed XML: only {len(parsed.entries)} of {len(item_ends)} items can be read"
    ttl_minutes = parsed.feed.get("ttl", "")
    return ParsedFeed(
        title=parsed.feed.get("title", ""),
        items=[_convert_entry(entry, parsed.feed) for entry in parsed.entries],
        ttl_seconds=60 * float(ttl_minutes) if str(ttl_minutes).isdecimal() else 0.0,
        error=error,
    )


def _run_feedparser(text: str) -> Any:
    text = _CHARACTER_REFERENCE.sub(_remove_invalid_reference, text)
    # feedparser would treat the caption of an image as the description of its item.
    for prefix in {"media", *_MEDIA_PREFIX.findall(text)}:
        text = re.sub(rf"<(/?){prefix}:description\b[^<>]*?(/?)>", rf"<\1{_CAPTION_TAG}\2>", text)
    # Given anything but a stream, feedparser would try the body as a path or a URL.
    try:
        return feedparser.parse(
            io.BytesIO(text.encode(errors="replace")),
            response_headers={"content-type": "application/xml; charset=utf-8"},
            sanitize_html=False,
            resolve_relative_uris=False,
        )
    except Exception as error:  # feedparser raises many built-in types on malformed input.
        raise FeedError(f"malformed XML: the parser failed with {error!r}") from None


def _close_cdata_sections(text: str) -> tuple[str, int]:
    """An unclosed section would absorb the following items, even in well-formed XML."""
    parts = text.split(_CDATA_START)
    unclosed_count = 0
    for index in range(1, len(parts)):
        if "]]>" not in parts[index] and (tag := _LAST_START_TAG.search(parts[index - 1][-500:])):
            content, end_tag, rest = parts[index].partition(f"</{tag[1]}>")
            if end_tag:
                parts[index] = f"{content}]]>{end_tag}{rest}"
                unclosed_count += 1
    return _CDATA_START.join(parts), unclosed_count


def _remove_invalid_reference(reference: re.Match[str]) -> str:
    """feedparser raises on a surrogate, as in an emoji that is written as two references."""
    code_point = int(reference[1], 16) if reference[1] else int(reference[2])
    return "" if 0xD800 <= code_point <= 0xDFFF or code_point > 0x10FFFF else reference[0]


def _convert_entry(entry: Any, channel: Any) -> Item:
    def get_string(name: str) -> str:
        value = dict.get(entry, name)  # `entry.get` substitutes related fields.
        return value if isinstance(value, str) else ""

    contents = [part for part in entry.get("content", []) if _is_text_type(part.type)]
    text = max([get_string("summary"), *(part.value for part in contents)], key=len)
    languages = [get_string("language")]
    languages += [part.get("language") for part in [*contents, entry.get("title_detail", {})]]
    guid, link = get_string("id"), get_string("link")
    return Item(
        guid=guid,
        # feedparser reports any guid as the link of an item that has none.
        link="" if link == guid and not is_uri(guid) else link,
        title=get_string("title"),
        text=text or get_string(_CAPTION_TAG),
        published=get_string("published"),
        updated=get_string("updated"),
        language=next(filter(None, languages), channel.get("language") or ""),
        source=entry.get("source", {}).get("title", ""),
    )


def _is_text_type(media_type: str) -> bool:
    return media_type.startswith("text/") or media_type == "application/xhtml+xml"


def _parse_json_feed(text: str) -> ParsedFeed:
    try:
        # Unlike msgspec, this accepts an unpaired surrogate and a raw newline in a string.
        document = json.loads(text, strict=False)
    except ValueError as cause:
        raise FeedError(f"invalid JSON Feed: {cause}") from None
    if not isinstance(document.get("items"), list) or "jsonfeed" not in str(
        document.get("version")
    ):
        raise FeedError("the response is JSON, but not a JSON Feed")

    def get_string(fields: dict[str, Any], name: str) -> str:
        value = fields.get(name)
        is_scalar = isinstance(value, str | int | float)
        return str(value).encode(errors="replace").decode() if is_scalar else ""

    items = [
        Item(
            guid=get_string(fields, "id"),
            link=get_string(fields, "url") or get_string(fields, "external_url"),
            title=get_string(fields, "title"),
            text=get_string(fields, "content_text")
            or get_string(fields, "content_html")
            or get_string(fields, "summary"),
            published=get_string(fields, "date_published"),
            updated=get_string(fields, "date_modified"),
            language=get_string(fields, "language") or get_string(document, "language"),
        )
        for fields in document["items"]
        if isinstance(fields, dict)
    ]
    invalid_count = len(document["items"]) - len(items)
    error = f"{invalid_count} items are not JSON objects" if invalid_count else None
    return ParsedFeed(get_string(document, "title"), items, error=error)


class _OutlineParser(HTMLParser):
    """Exported lists often contain a bare `&`, which an XML parser would refuse."""

    def __init__(self) -> None:
        super().__init__()
        self.subscriptions: list[Subscription] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = dict(attrs)
        if tag == "outline" and (url := attributes.get("xmlurl")):
            title = attributes.get("title") or attributes.get("text") or ""
            self.subscriptions.append(Subscription(url, title))


def _parse_opml(text: str) -> ParsedFeed:
    parser = _OutlineParser()
    parser.feed(re.sub(r"</?title\b[^<>]*>", "", text))
    if "</opml" not in text:
        raise FeedError("the OPML document is truncated")
    if not parser.subscriptions:
        raise FeedError("the OPML document has no outline with an xmlUrl")
    return ParsedFeed(subscriptions=parser.subscriptions)
