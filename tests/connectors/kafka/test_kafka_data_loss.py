"""A broker that is killed and loses the tail of some partitions. All tests share one restart."""

import json
import os
import shutil
import struct
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from support.runs import (
    assert_exactly_once,
    follow_inputs,
    get_ids,
    read_lines,
    run_to_completion,
    wait_until,
    write_lines,
)

from textshoal import InputError, StateError
from textshoal.connectors.kafka import sink

pytestmark = pytest.mark.kafka

# For each case, how many record batches each topic loses. The last one is a control record.
LOST_BATCH_COUNTS = {
    "all commits": {"out": 1, "events": 1, "marker": 1},
    "output commit": {"out": 1},
    "marker commit": {"marker": 1},
    "output and marker commits": {"out": 1, "marker": 1},
    "output abort": {"out": 1},
    "marker abort": {"marker": 1},
    "idle": {"out": 1, "marker": 1},
    "output records": {"out": 2},
    "marker record": {"marker": 2},
}


def truncate_log(broker, topic, batch_count):
    [path] = (broker.node.data_directory / f"{topic}-0").glob("*.log")
    data, starts = path.read_bytes(), [0]
    while starts[-1] < len(data):
        starts.append(starts[-1] + 12 + struct.unpack_from(">i", data, starts[-1] + 8)[0])
    os.truncate(path, starts[-1 - batch_count])


def write_aborted_transaction(broker, topics):
    """Write what a service leaves if it is killed just before a commit, and abort it."""
    marker = broker.read_rows(topics["marker"])[-1]
    with broker.create_producer(transactional_id=topics["marker"]) as producer:
        producer.init_transactions()
        producer.begin_transaction()
        offset = producer.send(topics["out"], b'{"id": "aborted"}', b"aborted").get().offset
        marker["step"] += 1
        marker["offsets"][topics["out"]] = {"0": offset}
        producer.send(topics["marker"], json.dumps(marker).encode(), b"marker").get()
        producer.abort_transaction()


def wait_until_complete(broker, transactional_ids):
    with broker.create_admin() as admin:
        wait_until(
            lambda: all(
                description.state.value.startswith("Complete")
                for description in admin.describe_transactions(transactional_ids).values()
            )
        )


@pytest.fixture(scope="module")
def cases(broker, documents, tmp_path_factory):
    cases, truncations = {}, []
    with ExitStack() as stack:
        stack.enter_context(pytest.MonkeyPatch.context()).setattr(
            sink, "VISIBILITY_CHECK_SECONDS", 2
        )
        for name, batch_counts in LOST_BATCH_COUNTS.items():
            directory, out = tmp_path_factory.mktemp("output"), broker.generate_name()
            topics = {"out": out, "events": f"{out}-events", "marker": f"{out}.textshoal"}
            path = write_lines(directory / "news.jsonl", documents[:100])
            options = {key: broker.get_url(topics[key]) for key in ("out", "events")}
            # With an archive, a clean stop commits one more log entry than the copy below has.
            options |= {"state": str(directory / "state"), "archive": False}
            cases[name] = SimpleNamespace(path=path, topics=topics, options=options)
            truncations += [(topics[key], count) for key, count in batch_counts.items()]
            if name == "idle":
                continue
            # A copy of a running service's directory is what a kill leaves.
            with follow_inputs(path, **options | {"state": str(directory / "running")}) as runner:
                wait_until(lambda runner=runner: runner.counters.documents == 100)
                shutil.copytree(directory / "running", options["state"])
            if "abort" in name:
                write_aborted_transaction(broker, topics)

        for name in "stopped input", "live input":
            directory, topic = tmp_path_factory.mktemp("input"), broker.create_topic()
            broker.send_documents(topic, documents[:40], batch_size=1 << 20, linger_ms=10_000)
            broker.send_documents(topic, documents[40:50], batch_size=1 << 20, linger_ms=10_000)
            options = {"state": str(directory / "state"), "out": str(directory / "out.jsonl")}
            cases[name] = SimpleNamespace(topic=topic, url=broker.get_url(topic), options=options)
            truncations.append((topic, 1))
        run_to_completion(cases["stopped input"].url, **cases["stopped input"].options)
        live, idle = cases["live input"], cases["idle"]
        live.runner = stack.enter_context(
            follow_inputs(live.url, **live.options, kafka={"skip_lost": True})
        )
        wait_until(lambda: live.runner.counters.documents == 50)
        # The first visibility check must come after the restart.
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(sink.KafkaSink, "_is_visible", lambda *_: raise_outage())
            idle.runner = stack.enter_context(follow_inputs(idle.path, **idle.options))
            wait_until(lambda: idle.runner.counters.documents == 100)
            wait_until_complete(
                broker, [cases[name].topics["marker"] for name in LOST_BATCH_COUNTS]
            )
            broker.node.kill()
            try:
                for topic, batch_count in truncations:
                    truncate_log(broker, topic, batch_count)
                wait_until(lambda: not live.runner.counters.healthy)
            finally:
                broker.start()
        yield cases


def raise_outage():
    raise sink.errors.KafkaConnectionError


@pytest.mark.parametrize(
    "name", [name for name in LOST_BATCH_COUNTS if name.endswith(("commit", "commits", "abort"))]
)
def test_hanging_transaction_gets_its_original_outcome(broker, documents, cases, name, caplog):
    case = cases[name]
    write_lines(case.path, documents[100:], "a")
    run_to_completion(case.path, **case.options)
    assert "completing a hanging Kafka transaction" in caplog.text
    out, events = (broker.read_rows(case.topics[key]) for key in ("out", "events"))
    assert_exactly_once(documents, out, events, case.options["state"])


def test_idle_service_completes_a_hanging_transaction(broker, documents, cases):
    wait_until(lambda: broker.read_records(cases["idle"].topics["out"]))
    assert get_ids(broker.read_rows(cases["idle"].topics["out"])) == get_ids(documents[:100])


def test_lost_output_records_are_reported(broker, documents, cases):
    case = cases["output records"]
    write_lines(case.path, documents[100:], "a")
    message = f"lost committed output in {case.topics['out']}/0 up to offset 99.*--reuse-topics"
    with pytest.raises(StateError, match=message):
        run_to_completion(case.path, **case.options)
    run_to_completion(case.path, **case.options, reuse_topics=True)
    run_to_completion(case.path, **case.options)
    assert get_ids(broker.read_rows(case.topics["out"]))[-200:] == get_ids(documents[100:])


def test_lost_marker_is_reported_instead_of_repeating_records(broker, documents, cases):
    case = cases["marker record"]
    with pytest.raises(StateError, match="lost the markers of log entries"):
        run_to_completion(case.path, **case.options)
    assert get_ids(broker.read_rows(case.topics["out"])) == get_ids(documents[:100])


def test_truncated_input_is_reported_after_it_has_grown_again(broker, documents, cases):
    case = cases["stopped input"]
    broker.send_documents(case.topic, documents[50:80])
    with pytest.raises(InputError, match=r"truncated to offset 40 .* 50.*--kafka-skip-lost"):
        run_to_completion(case.url, **case.options)
    run_to_completion(case.url, **case.options, kafka={"skip_lost": True})
    assert get_ids(read_lines(case.options["out"])) == get_ids(documents[:80])


def test_live_service_continues_at_the_truncation_point(broker, documents, cases):
    case = cases["live input"]
    broker.send_documents(case.topic, documents[50:80])
    wait_until(lambda: case.runner.counters.documents == 80 and case.runner.counters.healthy)
    assert get_ids(read_lines(case.options["out"])) == get_ids(documents[:80])
