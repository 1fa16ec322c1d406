"""Writing to topics on a real broker."""

import json
import shutil
import signal

import pytest
from kafka import KafkaProducer, errors
from kafka.admin import ConfigResource
from kafka.producer.future import FutureRecordMetadata
from support.broker import Broker
from support.changelogs import assert_table_matches, generate_sourced_documents
from support.corpora import generate_documents
from support.erasure import SECRET, find_traces
from support.runs import (
    TEXTSHOAL_ARGUMENTS,
    assert_exactly_once,
    create_options,
    follow_inputs,
    get_ids,
    read_lines,
    run_to_completion,
    wait_until,
    write_lines,
)

from textshoal import StateError, TextshoalError, sharding
from textshoal.cli import main
from textshoal.connectors.kafka import messages, metadata, output_topics

pytestmark = pytest.mark.kafka


def test_every_output_is_keyed(broker, input_topic, documents):
    broker.send_documents(input_topic, documents[100:])
    broker.send_records(input_topic, [(None, b'{"broken')], partition=1)
    topics = {name: broker.generate_name(name) for name in ("out", "events", "rejects", "report")}
    outputs = {name: broker.get_url(topic) for name, topic in topics.items()}
    model = run_to_completion(
        broker.get_url(input_topic), **outputs, state="state", final="final.jsonl"
    ).model

    rows = {name: broker.read_rows(topic) for name, topic in topics.items()}
    assert_exactly_once(documents, rows["out"], rows["events"], "state")
    assert len({(row["label"], model.cluster_of(row["id"])) for row in documents}) == 6
    for name, field in [("out", "id"), ("events", "cluster"), ("rejects", "place")]:
        keys = [record.key.decode() for record in broker.read_records(topics[name])]
        assert keys == [str(row[field]) for row in rows[name]]
    assert rows["rejects"][0]["place"].startswith(f"{input_topic}/1 offset")
    assert len(rows["report"]) == 1
    group = f"textshoal-{topics['out']}"
    with broker.create_admin() as admin:
        assert sum(each.offset for each in admin.list_group_offsets(group)[group].values()) == 301


def test_partitions_are_those_of_the_default_partitioner(broker, documents):
    topics = [broker.create_topic(5), broker.create_topic(5)]
    broker.send_documents(topics[0], documents)
    run_to_completion(broker.get_url(topics[0]), out=broker.get_url(topics[1]))
    wait_until(lambda: len(broker.read_records(topics[1])) == len(documents))
    expected, actual = ({r.key: r.partition for r in broker.read_records(t)} for t in topics)
    assert actual == expected


def test_another_run_is_refused_without_fencing_the_first(broker, input_topic, documents):
    topic = broker.generate_name()
    url, out = broker.get_url(input_topic), broker.get_url(topic)
    with follow_inputs(url, out=out, state="state") as first:
        wait_until(lambda: len(broker.read_records(topic)) == 100)
        for state in None, "other":
            with pytest.raises(StateError, match="another run's records"):
                run_to_completion(url, out=out, state=state)
        broker.send_documents(input_topic, documents[100:])
        wait_until(lambda: first.counters.documents == 300)
    run_to_completion(
        write_lines("more.jsonl", generate_documents(5, prefix="x")), out=out, reuse_topics=True
    )
    assert len(broker.read_rows(topic)) == 305


def test_standby_takes_over_from_a_frozen_primary(broker, input_topic, documents, start_process):
    """The failover procedure of docs/service.md."""
    out, events = broker.create_topic(2), broker.create_topic()
    url = broker.get_url(input_topic)
    outputs = {"out": broker.get_url(out), "events": broker.get_url(events)}
    flags = [f"--{name}={location}" for name, location in outputs.items()]
    primary = start_process(
        *TEXTSHOAL_ARGUMENTS, "run", url, *flags, "--state", "primary", "--follow"
    )
    wait_until(lambda: len(broker.read_records(out)) == 100)
    primary.send_signal(signal.SIGSTOP)
    with pytest.raises(StateError, match="is locked"):
        run_to_completion(url, **outputs, state="primary")
    shutil.copytree("primary", "standby")
    shutil.copytree("primary", "backup")

    with follow_inputs(url, **outputs, state="standby") as standby:
        broker.send_documents(input_topic, documents[100:200])
        wait_until(lambda: standby.counters.documents == 100)
        primary.send_signal(signal.SIGCONT)
        _, stderr = primary.communicate(timeout=120)
        assert primary.returncode != 0
        assert "another process has taken over the output" in stderr.splitlines()[-1]
        broker.send_documents(input_topic, documents[200:])
        wait_until(lambda: standby.counters.documents == 200)
    assert_exactly_once(documents, broker.read_rows(out), broker.read_rows(events), "standby")
    with pytest.raises(StateError, match="old copy"):
        run_to_completion(url, **outputs, state="backup")


def test_failed_record_or_lost_commit_response_changes_nothing(broker, documents, monkeypatch):
    send, commit = KafkaProducer.send, KafkaProducer.commit_transaction
    pending_faults = {"record", "response"}

    def send_or_fail(producer, topic, value, key, *arguments, **keywords):
        if key == b"d50" and "record" in pending_faults:
            pending_faults.remove("record")
            future = FutureRecordMetadata.__new__(FutureRecordMetadata)
            super(FutureRecordMetadata, future).__init__()
            return future.failure(errors.KafkaTimeoutError())
        return send(producer, topic, value, key, *arguments, **keywords)

    def commit_then_fail(producer):
        commit(producer)
        if pending_faults == {"response"}:
            pending_faults.clear()
            raise errors.KafkaConnectionError()

    monkeypatch.setattr(KafkaProducer, "send", send_or_fail)
    monkeypatch.setattr(KafkaProducer, "commit_transaction", commit_then_fail)
    topic = broker.generate_name()
    run_to_completion(write_lines("news.jsonl", documents), out=broker.get_url(topic))
    assert not pending_faults
    assert get_ids(broker.read_rows(topic)) == get_ids(documents)


def test_throttled_transaction_is_not_aborted(broker, caplog):
    """At this quota, the transaction takes longer than the timeout for a lack of progress."""
    documents, topic = generate_documents(6000, length=5), broker.create_topic()
    broker.set_producer_quota(topic, 30_000)
    client = {"client_id": topic, "request_timeout_ms": 3000, "batch_size": 16_384}
    run_to_completion(
        write_lines("news.jsonl", documents), out=broker.get_url(topic), kafka={"client": client}
    )
    assert "throttled by broker" in caplog.text
    assert get_ids(broker.read_rows(topic)) == get_ids(documents)


@pytest.mark.parametrize("can_describe_configs", [True, False])
def test_small_max_message_bytes(broker, documents, monkeypatch, can_describe_configs):
    if not can_describe_configs:
        monkeypatch.setattr(
            output_topics.metadata,
            "describe_configs",
            lambda _, __, names: {name: {} for name in names},
        )
    topic = broker.create_topic(configs={"max.message.bytes": "3000"})
    run_to_completion(write_lines("news.jsonl", documents), out=broker.get_url(topic))
    assert get_ids(broker.read_rows(topic)) == get_ids(documents)


def test_oversized_record_is_an_error_that_names_the_topic(broker):
    topic = broker.create_topic(configs={"max.message.bytes": "1000"})
    path = write_lines("news.jsonl", [{"unknown": "x" * 5000}, {"text": "Volcano erupts"}])
    with pytest.raises(TextshoalError, match=f"exceeds max.message.bytes of the topic {topic}"):
        run_to_completion(path, rejects=broker.get_url(topic))


@pytest.mark.parametrize("policy", ["delete", "compact,delete"])
def test_marker_topic_with_retention_becomes_compacted(broker, documents, policy):
    topic = broker.generate_name()
    marker_topic = broker.create_topic(
        name=f"{topic}.textshoal", configs={"cleanup.policy": policy}
    )
    run_to_completion(write_lines("news.jsonl", documents), out=broker.get_url(topic))
    with broker.create_admin() as admin:
        configs = admin.describe_configs([ConfigResource("TOPIC", marker_topic)])
    assert configs["topic"][marker_topic]["cleanup.policy"]["value"] == "compact"


def test_single_broker_with_default_replication_factors(documents, broker):
    """Neither the transaction log nor the group offsets topic can be created."""
    with Broker("broker", settings={}) as unconfigured:
        topic = unconfigured.create_topic()
        unconfigured.send_documents(topic, documents)
        url = unconfigured.get_url(topic)
        assert run_to_completion(url, state="state").counters.documents == 300
        with pytest.raises(TextshoalError, match=r"log\.replication\.factor is 3, but .* is 1"):
            run_to_completion(url, out=unconfigured.get_url("stories"))


def test_oversized_report_omits_its_largest_sections():
    report = {"findings": ["fine"], "clusters": ["x" * 100] * 200}
    _, value = messages.build_report_message(report, max_bytes=1000)
    assert json.loads(value) == {"findings": ["fine"], "omitted": ["clusters"]}


@pytest.mark.parametrize("workers", [None, 2])
def test_cluster_rows_go_to_a_compacted_topic_once(broker, workers):
    documents, topic = generate_sourced_documents(400, 20), broker.generate_name("clusters")
    path = write_lines("news.jsonl", documents)
    outputs = {"clusters_out": broker.get_url(topic), "final": "final.jsonl", "state": "state"}
    row_counts = set()
    for _ in range(2):
        if workers:
            sharding.run({}, create_options(path, workers=workers, **outputs), gather=False)
        else:
            run_to_completion(path, **outputs)
        rows = broker.read_rows(topic)
        row_counts.add(len(rows))
    assert len(row_counts) == 1
    memberships = {row["id"]: row["cluster"] for row in read_lines("final.jsonl")}
    assert_table_matches(rows, documents, memberships)
    assert [int(record.key) for record in broker.read_records(topic)] == get_ids(rows)
    with broker.create_admin() as admin:
        config = metadata.describe_configs(admin, "topic", [topic])[topic]
    assert config["cleanup.policy"] == "compact"


def test_purge_sends_a_tombstone_and_erases_the_key_index(broker, input_topic):
    broker.send_records(input_topic, [(b"key", json.dumps(SECRET).encode())])
    topics = {name: broker.generate_name(name) for name in ("out", "clusters_out")}
    outputs = {name: broker.get_url(topic) for name, topic in topics.items()}
    run_to_completion(broker.get_url(input_topic), state="state", **outputs)
    assert ("kafka-keys.sqlite", SECRET["id"]) in find_traces("state")
    assert main(["purge", "state", "--id", SECRET["id"]]) == 0
    run_to_completion(broker.get_url(input_topic), state="state", **outputs)
    assert not find_traces("state")
    last_values = {
        name: {record.key: record.value for record in broker.read_records(topic)}
        for name, topic in topics.items()
    }
    assert last_values["out"][SECRET["id"].encode()] is None
    assert not find_traces(b"".join(last_values["clusters_out"].values()))
