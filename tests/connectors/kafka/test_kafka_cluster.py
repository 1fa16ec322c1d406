"""Faults on three brokers. `benchmarks/faults.py` is the long, random version."""

import pytest
from support import broker
from support.faults import FaultInjector
from support.requirements import require_tool
from support.runs import follow_inputs, get_ids, read_lines, run_to_completion, wait_until

from textshoal import TextshoalError
from textshoal.connectors.kafka import failures

pytestmark = pytest.mark.kafka


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    require_tool(broker.is_available(), "a Kafka cluster needs Java, Maven and OpenSSL")
    with broker.Cluster(tmp_path_factory.mktemp("cluster")) as running_cluster:
        yield running_cluster


def test_output_is_exactly_once_under_faults(cluster, tmp_path):
    flags = ["--kafka-client", "request_timeout_ms=5000"]
    with FaultInjector(cluster, tmp_path, seed=1, flags=flags) as injector:
        for fault in "kill_coordinator", "kill_service", "pause_leader":
            injector.inject(fault)
        assert injector.verify() > 20


def test_partition_without_a_leader_blocks_no_other(cluster, documents, monkeypatch):
    cluster.restore()
    topic = cluster.create_topic(assignments={0: [1], 1: [2]})
    cluster.send_documents(topic, documents[:100], partition=0)
    cluster.send_documents(topic, documents[100:], partition=1)
    url = cluster.get_url(topic)
    options = {"out": "out.jsonl", "state": "state", "kafka": {"idle_seconds": 0.5}}
    cluster.brokers[2].pause()
    wait_until(lambda: cluster.find_leader_id(topic, 1, via_broker=1) < 0)

    with follow_inputs(url, **options) as runner:
        wait_until(lambda: runner.counters.documents == 100 and not runner.counters.healthy)
        with monkeypatch.context() as patch:
            patch.setattr(failures, "OUTAGE_TIMEOUT_SECONDS", 1)
            with pytest.raises(TextshoalError, match=f"LeaderNotAvailableError: .*{topic}/1"):
                run_to_completion(url)
        cluster.restore()
        wait_until(lambda: runner.counters.documents == 300 and runner.counters.healthy)
    assert sorted(get_ids(read_lines("out.jsonl"))) == sorted(get_ids(documents))
