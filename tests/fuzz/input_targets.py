"""Fuzz targets for the parsers of inputs. The seeds are model-written."""

import gzip
import json
import zlib
from contextlib import suppress

from fuzz.support import DOCUMENTS, LINES, Target, write_temporary_file

from textshoal import InputError
from textshoal._core import Batch, BlockParser, FieldMapping, decode_text
from textshoal.connectors.feeds.download import FeedError
from textshoal.connectors.feeds.parsing import parse_feed
from textshoal.connectors.files import open_files
from textshoal.connectors.files.datasets import list_delta_files, parse_partition_keys
from textshoal.connectors.files.destinations import is_textshoal_output
from textshoal.connectors.files.documents import read_document
from textshoal.connectors.kafka.options import KafkaOptions
from textshoal.connectors.kafka.schema_registry import UnsupportedValueError, ValueDecoder

MAX_TIMESTAMP_MS = 400_000_000_000_000
DEFAULT_MAPPING = FieldMapping()
MAPPINGS = [
    DEFAULT_MAPPING,
    FieldMapping([("id", "after.key"), ("text", "a.b")], "day-first", "Asia/Kolkata"),
    FieldMapping([], "serial", "Asia/Singapore", [("date", "2024-03-25")]),
]
CSV_ROWS = 'id,time,text,vector\r\n1,3/25/24 2:30 PM,"a ""b""\nc",[1 2]\n2,25.03.2024,é,\n'
JSON_RECORDS = [
    {"data": {"body": "\ud83d", "source": {"name": "n"}}, "vector": [1, 2e9], "date": 1e9},
    {"op": "d", "before": {"key": 4, "id": 2e18}, "after": '{"text": "t"}', "source": {}},
    {"_id": {"$oid": "a"}, "text": ["a", {"text": "b"}], "date": {"$date": {"$numberLong": "1"}}},
    {"data": [{"title": "t", "seen": "25 mars 2024"}], "includes": {"users": [{}]}},
    {"a": {"b": "t"}, "time": "14:30", "date": "01/02/2024", "langs": ["pl"]},
]


def encode_texts(*texts):
    return [text.encode() for text in texts]


def check_timestamp(data):
    text = decode_text(data)
    for mapping in MAPPINGS:
        with suppress(InputError):
            assert abs(mapping.parse_timestamp(text, "pl")) < MAX_TIMESTAMP_MS


def create_timestamp_seeds():
    return encode_texts(
        "Mon, 25 Mar 2024 10:30:00 EDT",
        "Sept. 5th, 2024 at 2:30 p.m. GMT+5:30 (IST)",
        "mardi 17 février 2026 à 14h30 МСК",
        "2026年2月17日下午2時30分",
        "١٧ فبراير ٢٠٢٦ ١٤:٣٠",
        "5. listopada 2025. 14.30.15,5 Europe/Zagreb",
        "2024-03-25T14:30:00.5+01:00[Europe/Paris]",
        "20240325 1430",
        "1,711,377,000",
    )


def check_block_boundary(data, syntax, delimiter=b","):
    """Assert that splitting `data` into two blocks does not change its records."""
    checksum = zlib.crc32(data)
    header, boundary = ["id", "time", "text", "vector"], checksum % (len(data) + 1)
    parser = BlockParser(syntax, MAPPINGS[checksum % len(MAPPINGS)], ord(delimiter), header)
    expected = parser.parse_block(data, "a", (0, 1), True)[0]
    first, offset, line = parser.parse_block(data[:boundary], "a", (0, 1), False)
    second = parser.parse_block(data[offset:], "a", (offset, line), True)[0]
    parser.preview_records(data, True, 5)
    # A complete JSON line is emitted before its line break arrives.
    if not (syntax == "jsonl" and data[:boundary].endswith(b"}")):
        assert Batch.concat([first, second]).to_bytes() == expected.to_bytes()


def check_json(data):
    for syntax in ("jsonl", "json", "nested-json"):
        check_block_boundary(data, syntax)
    assert len(Batch.from_messages([(data, data[:9], 0, 0)], "offset")) == 1
    with suppress(InputError):
        Batch.from_json(data)
    try:
        value = json.loads(data)
    except ValueError, RecursionError:
        return
    assert len(Batch.from_objects([value])) == 1


def create_json_seeds():
    array = json.dumps([*JSON_RECORDS[:2], DOCUMENTS[0]], indent=1)
    return [b"".join(LINES[:2]), *encode_texts(array, *map(json.dumps, JSON_RECORDS))]


def check_csv(data):
    check_block_boundary(data, "lines")
    for delimiter in (b",", b"\t"):
        check_block_boundary(data, "csv", delimiter)


def create_csv_seeds():
    literal_quotes = '1\t\t"a\t\n2\t\tb\t\n3\t\tc\t\n4\t\td"\t\n'
    return encode_texts(CSV_ROWS, literal_quotes, literal_quotes.replace("\t", ","))


def check_file(data):
    """Format detection, decompression and decoding either read a file or refuse it."""
    path = write_temporary_file("input", data)
    assert len(read_document(str(path), None)) == 1
    with suppress(InputError):
        source = open_files([str(path)])
        source.open(None)
        while source.read(0):
            pass


def create_file_seeds():
    response = json.dumps({"items": JSON_RECORDS}, indent=1)
    page = b'<html><meta charset="koi8-r"><title>\xf0 &amp;</title>'
    encoded = [gzip.compress(LINES[0], mtime=0), CSV_ROWS.encode("utf-16"), page]
    return [*encode_texts(CSV_ROWS, response, "window.a = [{}]"), LINES[0], *encoded]


def check_dataset(data):
    parse_partition_keys(decode_text(data))
    path = write_temporary_file(f"table/_delta_log/{0:020}.json", data)
    with suppress(InputError):
        list_delta_files(str(path.parents[1]))


def create_dataset_seeds():
    log = '{"add": {"path": "a%20b", "deletionVector": null}}\n{"remove": {"path": "a"}}\n'
    return encode_texts(log, "t/year=2024/month=3/day=25/hour=1/source=a%2Fb/part-0")


def check_destination(data):
    """A file is output only if it starts with the first column of an output, or is a report."""
    if is_textshoal_output(write_temporary_file("output", data)):
        assert data[:1] in b"{<isp\0"


def create_destination_seeds():
    return encode_texts(
        '{"id":"a\\"","cluster":0,"score":1.0}\n' * 3,
        '{"seq":1,"type":"bo',
        "place,reason,id,raw\r\n",
        '{"findings":[],"format":1}',
    )


def check_feed(data):
    with suppress(FeedError):
        feed = parse_feed(data)
        assert all(isinstance(value, str) for item in feed.items for value in item)


def create_feed_seeds():
    item = {"id": 1, "title": "t", "content_html": "<p>b", "date_published": "2024-03-25"}
    return encode_texts(
        '<?xml version="1.0" encoding="utf-8"?><rss version="2.0"><channel><ttl>5</ttl><item>'
        "<title>&#xD83D;t</title><description><![CDATA[d</description></item></channel></rss>",
        '<feed xmlns="http://www.w3.org/2005/Atom"><entry><id>urn:a</id><link href="/a"/>'
        '<content type="html">c</content><updated>2024</updated></entry></feed>',
        '<opml><body><outline text="a" xmlUrl="https://a.example/feed"/></body></opml>',
        json.dumps({"version": "https://jsonfeed.org/version/1.1", "items": [item]}),
    )


def check_kafka_value(data):
    with suppress(UnsupportedValueError):
        assert data.endswith(ValueDecoder(KafkaOptions()).decode(data))


INPUT_TARGETS = {
    "timestamp": Target(check_timestamp, create_timestamp_seeds),
    "json": Target(check_json, create_json_seeds),
    "csv": Target(check_csv, create_csv_seeds),
    "file": Target(check_file, create_file_seeds),
    "dataset": Target(check_dataset, create_dataset_seeds),
    "destination": Target(check_destination, create_destination_seeds),
    "feed": Target(check_feed, create_feed_seeds),
    "kafka-value": Target(check_kafka_value, lambda: [b"\0\0\0\0\1" + LINES[0], b"Obj\1"]),
}
