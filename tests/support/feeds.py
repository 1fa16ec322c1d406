"""Builders for feed documents, and drivers for a `FeedSource`."""

import json
import time
from contextlib import closing
from typing import NamedTuple

from textshoal import Clusterer
from textshoal.connectors.feeds.source import FeedSource


class FeedPass(NamedTuple):
    documents: list
    cursor: dict
    """After a round trip through JSON."""
    health: list

    @property
    def ids(self):
        return [document.id for document in self.documents]

    @property
    def headlines(self):
        return [document.headline for document in self.documents]


def build_item(**elements):
    return "".join(f"<{name}>{value}</{name}>" for name, value in elements.items() if value)


def build_rss(*items, channel=""):
    entries = "".join(f"<item>{item}</item>" for item in items)
    return f'<rss version="2.0"><channel><title>Courier</title>{channel}{entries}</channel></rss>'


def build_numbered_rss(*numbers):
    return build_rss(
        *(build_item(guid=f"urn:n:{n}", title=f"Harbor bulletin {n}") for n in numbers)
    )


def read_once(locations, cursor=None, **options):
    model, document_ids = Clusterer(), []
    with closing(FeedSource(locations, follow=False, **options)) as source:
        source.open(cursor)
        while chunk := source.read(0.05):
            document_ids += model.add(chunk.batch).id
            cursor = json.loads(json.dumps(chunk.cursor))
        documents = [model.document(each) for each in document_ids if each]
        return FeedPass(documents, cursor, source.get_health())


def read_until(source, condition, timeout=60):
    """Read from `source` until `condition` holds for the ids so far, and return those."""
    document_ids, deadline = [], time.monotonic() + timeout
    while not condition(document_ids):
        assert time.monotonic() < deadline, f"timed out after {len(document_ids)} documents"
        document_ids += source.read(0.02).batch.get_document_ids()
    return document_ids
