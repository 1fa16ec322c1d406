"""Reading topics from a real broker."""

import json
import socket
import threading
import time
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import pytest
from kafka import TopicPartition
from support.broker import find_free_ports
from support.corpora import generate_documents
from support.runs import (
    follow_inputs,
    get_ids,
    read_lines,
    run_command,
    run_to_completion,
    wait_until,
    write_lines,
)

from textshoal import InputError, TextshoalError
from textshoal._core import FieldMapping
from textshoal.connectors.kafka import fetcher
from textshoal.connectors.kafka.options import KafkaOptions
from textshoal.connectors.kafka.source import KafkaSource

pytestmark = pytest.mark.kafka


def sum_group_offsets(broker, group):
    with broker.create_admin() as admin:
        return sum(each.offset for each in admin.list_group_offsets(group)[group].values())


def read_ids(url, cursor=None, max_batch_count=None):
    """Return the ids that a source reads from `cursor`, and its last cursor."""
    document_ids, batch_count = [], 0
    source = KafkaSource([url], KafkaOptions(), FieldMapping(), follow=False, is_live=False)
    with closing(source):
        source.open(cursor)
        while batch_count != max_batch_count and (chunk := source.read(0.1)):
            document_ids += chunk.batch.get_document_ids()
            batch_count += bool(len(chunk.batch))
            cursor = json.loads(json.dumps(chunk.cursor))
    return document_ids, cursor


def test_every_codec_gives_the_output_of_a_file(broker, documents):
    topic = broker.create_topic()
    for index, codec in enumerate([None, "gzip", "snappy", "lz4", "zstd"]):
        broker.send_documents(topic, documents[60 * index :][:60], compression_type=codec)
    run_to_completion(write_lines("news.jsonl", documents), out="file.jsonl")
    assert run_command("run", broker.get_url(topic)).stdout == Path("file.jsonl").read_text()


def test_partitions_and_topics_are_merged_by_event_time(broker):
    documents = generate_documents(3000, 6, minutes=10)
    topics = [broker.create_topic(5), broker.create_topic(2)]
    # The second topic is sparse, so reading at equal rates would not give the order of time.
    broker.send_documents(topics[0], [row for i, row in enumerate(documents) if i % 20])
    broker.send_documents(topics[1], documents[::20], batch_size=2000)
    client = {"max.partition.fetch.bytes": 20_000}
    run_to_completion(broker.get_url(*topics), out="merged.jsonl", kafka={"client": client})
    run_to_completion(write_lines("news.jsonl", documents), out="file.jsonl")
    assert read_lines("merged.jsonl") == read_lines("file.jsonl")


def test_cursor_excludes_records_that_the_merge_has_buffered(broker, documents, monkeypatch):
    monkeypatch.setattr(fetcher, "MAX_BATCH_RECORDS", 70)
    topic = broker.create_topic(3)
    broker.send_documents(topic, documents)
    first_ids, cursor = read_ids(broker.get_url(topic), max_batch_count=1)
    remaining_ids, _ = read_ids(broker.get_url(topic), cursor)
    assert len(first_ids) == 70
    assert first_ids + remaining_ids == get_ids(documents)


def test_format_1_cursor_without_epochs_resumes(broker, input_topic, documents):
    _, cursor = read_ids(broker.get_url(input_topic))
    del cursor[input_topic]["epochs"]
    broker.send_documents(input_topic, documents[100:])
    assert read_ids(broker.get_url(input_topic), cursor)[0] == get_ids(documents[100:])


def test_empty_partitions_do_not_hold_back_a_live_one(broker, documents):
    topic = broker.create_topic(3)
    with follow_inputs(broker.get_url(topic), kafka={"idle_seconds": 3600}) as runner:
        broker.send_documents(topic, documents[:5], partition=1)
        wait_until(lambda: runner.counters.documents == 5)


def test_plain_text_timestamps_tombstones_and_aborted_records(broker):
    topic, timestamp_ms = broker.create_topic(), int(time.time()) * 1000
    with broker.create_producer(transactional_id=topic) as producer:
        producer.init_transactions()
        producer.begin_transaction()
        producer.send(topic, b"Volcano erupts in Iceland", b"kept", timestamp_ms=timestamp_ms)
        producer.send(topic, b"Parliament passes the budget", b"removed")
        producer.send(topic, None, b"removed")
        producer.commit_transaction()
        producer.begin_transaction()
        producer.send(topic, b"Never committed", b"aborted").get()
        producer.abort_transaction()
    wait_until(lambda: len(broker.read_records(topic)) == 3)
    model = run_to_completion(broker.get_url(topic)).model
    assert model.document("kept").time == timestamp_ms
    assert model.document("removed") is model.document("aborted") is None


def test_corrupt_record_is_rejected_and_its_batch_is_read(broker):
    class InvalidUtf8(str):
        def encode(self, *_):
            return b"\xff\xfe"

    topic = broker.create_topic()
    with broker.create_producer(linger_ms=1000, compression_type="lz4") as producer:
        producer.send(topic, b"Volcano erupts in Iceland", b"before")
        producer.send(topic, b"Invalid header", b"corrupt", [(InvalidUtf8("xx"), b"")])
        producer.send(topic, b"Parliament passes the budget", b"after")
    run_to_completion(broker.get_url(topic), out="out.jsonl", rejects="rejects.jsonl")
    assert get_ids(read_lines("out.jsonl")) == ["before", "after"]
    [reject] = read_lines("rejects.jsonl")
    assert (reject["place"], reject["raw"]) == (f"{topic}/0 offset 1", "Invalid header")


def test_start_at_a_timestamp_or_at_the_latest_offset(broker, documents):
    topic, now = broker.create_topic(), int(time.time())
    with broker.create_producer() as producer:
        for age in 300, 200, 100:
            producer.send(topic, b"Volcano erupts", b"%d" % age, timestamp_ms=(now - age) * 1000)
    start = datetime.fromtimestamp(now - 250, UTC).isoformat()
    run_to_completion(broker.get_url(topic), out="timed.jsonl", kafka={"start": start})
    assert get_ids(read_lines("timed.jsonl")) == ["200", "100"]

    options = {"out": "latest.jsonl", "state": "state", "kafka": {"start": "latest"}}
    run_to_completion(broker.get_url(topic), **options)
    broker.send_documents(topic, documents[:2])
    run_to_completion(broker.get_url(topic), **options)
    assert get_ids(read_lines("latest.jsonl")) == get_ids(documents[:2])


def test_new_partition_is_read_and_group_offsets_are_committed(broker, input_topic, documents):
    url = broker.get_url(input_topic)
    with follow_inputs(url, out="out.jsonl", kafka={"group": input_topic}) as runner:
        with broker.create_admin() as admin:
            admin.create_partitions({input_topic: 5})
            wait_until(lambda: len(admin.describe_topics([input_topic])[0]["partitions"]) == 5)
        broker.send_documents(input_topic, documents[100:])
        wait_until(lambda: runner.counters.documents == 300 and runner.counters.lag == 0)
        wait_until(lambda: sum_group_offsets(broker, input_topic) == 300)
    assert sorted(get_ids(read_lines("out.jsonl"))) == sorted(get_ids(documents))


def test_records_deleted_by_retention_are_counted_and_can_be_skipped(broker, documents):
    topic = broker.create_topic()
    broker.send_documents(topic, documents[:10])
    run_to_completion(broker.get_url(topic), state="state")
    broker.send_documents(topic, documents[10:50])
    with broker.create_admin() as admin:
        admin.delete_records({TopicPartition(topic, 0): 35})
    with pytest.raises(InputError, match=f"25 unread records of {topic}/0.*--kafka-skip-lost"):
        run_to_completion(broker.get_url(topic), state="state")
    resumed = run_command("run", broker.get_url(topic), "--state", "state", "--kafka-skip-lost")
    assert get_ids(map(json.loads, resumed.stdout.splitlines())) == get_ids(documents[35:50])


def test_recreated_topic_is_detected(broker, input_topic, documents):
    url = broker.get_url(input_topic)
    run_to_completion(url, state="state")
    with broker.create_admin() as admin:
        admin.delete_topics([input_topic])
        wait_until(lambda: input_topic not in admin.list_topics())
    broker.create_topic(3, name=input_topic)
    broker.send_documents(input_topic, documents)
    with pytest.raises(InputError, match="deleted and recreated"):
        run_to_completion(url, state="state")
    assert (
        run_to_completion(url, state="state", kafka={"skip_lost": True}).counters.documents == 300
    )


def test_missing_topic_is_an_error_that_lists_the_others(broker, input_topic):
    with pytest.raises(InputError, match="has no topic missing; it has "):
        run_to_completion(broker.get_url("missing"))


def test_refused_connection_is_named_and_leaks_no_thread():
    [port] = find_free_ports(1)
    threads = set(threading.enumerate())
    with pytest.raises(TextshoalError, match=r"cannot reach Kafka at .*: Connection refused"):
        run_to_completion(
            f"kafka://127.0.0.1:{port}/news", kafka={"client": {"bootstrap_timeout_ms": 300}}
        )
    wait_until(lambda: set(threading.enumerate()) <= threads)


def test_silent_bootstrap_server_is_skipped(broker, input_topic):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        servers = f"127.0.0.1:{listener.getsockname()[1]},{broker.servers}"
        out = f"kafka://{servers}/{broker.generate_name()}"
        assert (
            run_to_completion(f"kafka://{servers}/{input_topic}", out=out).counters.documents == 100
        )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"isolation.level": "read_uncommitted"}, "cannot set isolation.level"),
        ({"linger_sm": 5}, "did you mean linger_ms"),
        ({"linger_ms": "soon"}, "linger_ms: Expected `int`"),
        ({"compression_type": "zip"}, "must be one of gzip"),
    ],
)
def test_invalid_client_setting_is_refused(broker, settings, message):
    with pytest.raises(InputError, match=message):
        run_to_completion(broker.get_url("news"), kafka={"client": settings})
