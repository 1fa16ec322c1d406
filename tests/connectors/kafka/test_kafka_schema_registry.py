"""Schema Registry framing, with a real broker and a stub of the registry's HTTP API."""

import base64
import json
import logging
import ssl
import struct

import pytest
from support.runs import follow_inputs, get_ids, read_lines, run_to_completion, wait_until

from textshoal import TextshoalError

pytestmark = pytest.mark.kafka

PUBLISHER_SCHEMA = {
    "type": "record",
    "name": "Publisher",
    "fields": [{"name": "name", "type": "string"}],
}
ARTICLE_SCHEMA = {
    "type": "record",
    "name": "Article",
    "fields": [
        {"name": "id", "type": "string"},
        {"name": "title", "type": ["null", "string"]},
        {"name": "time", "type": {"type": "long", "logicalType": "timestamp-millis"}},
        {"name": "source", "type": "Publisher"},
    ],
}
TIMESTAMP_MS = 1_774_449_000_000


def encode_long(value):
    """Avro's zigzag varint, written from its specification."""
    value, encoded = value << 1, b""
    while value > 127:
        encoded, value = encoded + bytes([value & 127 | 128]), value >> 7
    return encoded + bytes([value])


def encode_string(text):
    return encode_long(len(text.encode())) + text.encode()


def encode_article(article_id, title):
    fields = [encode_string(article_id), encode_long(1), encode_string(title)]
    return b"".join([*fields, encode_long(TIMESTAMP_MS), encode_string("Courier")])


def add_frame(schema_id, payload):
    return struct.pack(">bi", 0, schema_id) + payload


def publish_schemas(site):
    reference = {"name": "Publisher", "subject": "publisher", "version": 2}
    responses = {
        "/schemas/ids/1": {"schema": json.dumps(ARTICLE_SCHEMA), "references": [reference]},
        "/subjects/publisher/versions/2": {"schema": json.dumps(PUBLISHER_SCHEMA)},
        "/schemas/ids/2": {"schema": "{}", "schemaType": "JSON"},
        "/schemas/ids/3": {"schema": 'syntax = "proto3";', "schemaType": "PROTOBUF"},
    }
    for path, response in responses.items():
        site.put(path, json.dumps(response))
    return site.put("/schemas/ids/4", '{"error_code": 40403}', 404).removesuffix("/schemas/ids/4")


def create_topic(broker, values):
    topic = broker.create_topic()
    broker.send_records(topic, [(None, value) for value in values])
    return broker.get_url(topic)


def read_reasons():
    return [row["reason"] for row in read_lines("rejects.jsonl")]


def test_framed_json_needs_no_registry_and_other_formats_are_named(broker):
    values = [
        add_frame(2, b'{"id": "a", "title": "Volcano erupts in Iceland"}'),
        add_frame(700, b'{"id": "b", "title": "Parliament passes the budget"}'),
        add_frame(1, encode_article("c", "Ferry runs aground")),
        b"\x0a\x01d\x12\x0eFerry collides",
        b"Obj\x01\x04\x14avro.codec",
    ]
    run_to_completion(create_topic(broker, values), out="out.jsonl", rejects="rejects.jsonl")
    assert [(row["id"], row["cluster"]) for row in read_lines("out.jsonl")] == [("a", 0), ("b", 1)]
    expected = ["Avro requires --kafka-registry-url", "Protobuf", "Avro container file"]
    assert all(part in reason for part, reason in zip(expected, read_reasons(), strict=True))


def test_avro_over_tls_with_basic_authentication(broker, site, monkeypatch, caplog):
    caplog.set_level(logging.DEBUG)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(broker.cert_file, broker.key_file)
    site.socket = context.wrap_socket(site.socket, server_side=True)
    url = create_topic(
        broker,
        [
            add_frame(1, encode_article("a", "Zürich votes")),
            add_frame(1, encode_article("b", "Ferry runs aground")[:9]),
            add_frame(2, b'{"id": "c", "title": "Volcano erupts"}'),
            add_frame(3, b"\x00\x0a\x01d"),
            add_frame(4, b"\x02e"),
            add_frame(1, encode_article("f", "Parliament passes the budget")),
        ],
    )
    monkeypatch.setenv("TEXTSHOAL_REGISTRY_PASSWORD", "sesame")
    registry_url = publish_schemas(site).replace("http:", "https:")
    options = {"registry_url": registry_url, "registry_username": "reader"}
    with pytest.raises(TextshoalError, match="certificate verify failed"):
        run_to_completion(url, kafka=options)

    options["registry_ca_file"] = str(broker.ca_file)
    model = run_to_completion(url, out="out.jsonl", rejects="rejects.jsonl", kafka=options).model
    assert get_ids(read_lines("out.jsonl")) == ["a", "c", "f"]
    article = model.document("a")
    assert (article.headline, article.time, article.source) == (
        "Zürich votes",
        TIMESTAMP_MS,
        "Courier",
    )
    expected = ["invalid Avro (schema id 1)", "Protobuf (schema id 3)", "no schema with id 4"]
    assert all(part in reason for part, reason in zip(expected, read_reasons(), strict=True))
    authorization = "Basic " + base64.b64encode(b"reader:sesame").decode()
    assert [headers["Authorization"] for _, headers in site.requests] == [authorization] * 5
    assert "sesame" not in repr([vars(record) for record in caplog.records])


def test_registry_failure_rejects_nothing(broker, site):
    url = create_topic(broker, [add_frame(1, encode_article("a", "Ferry runs aground"))])
    options = {"registry_url": publish_schemas(site)}
    for status, hint in (401, "username and password"), (404, "the URL"):
        site.put("/schemas/ids/1", "", status)
        with pytest.raises(TextshoalError, match=f"HTTP {status}.*{hint}"):
            run_to_completion(url, kafka=options)
    site.put("/schemas/ids/1", "", 503)
    with follow_inputs(url, kafka=options) as runner:
        wait_until(lambda: not runner.counters.healthy)
        publish_schemas(site)
        wait_until(lambda: runner.counters.documents == 1 and runner.counters.healthy)
    assert runner.counters.rejects == 0
