"""The service: `python -m benchmarks.service [PART...]`.

By default `throughput`, `latency` and `state` run. `restart`, `file_kills` and `kafka_kills` take
several minutes each, and run when they are named.
"""

import itertools
import json
import random
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from kafka import OffsetAndMetadata, TopicPartition
from tests.support.broker import Broker
from tests.support.runs import assert_exactly_once, count_lines, create_options

from benchmarks import newswire
from benchmarks.harness import (
    Record,
    load_corpus,
    measure_seconds,
    print_heading,
    print_row,
    run_parts,
)
from textshoal import Clusterer
from textshoal.consumers import Runner
from textshoal.persistence.files import COMMITTED_FILE
from textshoal.persistence.recovery import read_recovery

KILL_COUNT = 200


def start_run(*arguments: object) -> subprocess.Popen[bytes]:
    command = [sys.executable, "-m", "textshoal", "run", *map(str, arguments)]
    return subprocess.Popen(command, stderr=subprocess.DEVNULL, stdout=subprocess.DEVNULL)


def run_command(*arguments: object) -> None:
    if exit_status := start_run(*arguments).wait():
        sys.exit(f"textshoal run {arguments} exited with status {exit_status}")


@contextmanager
def start_broker(directory: Path) -> Iterator[Broker]:
    with Broker(tempfile.mkdtemp(dir=directory), quick_start=False) as broker:
        yield broker


def load_real_articles() -> list[Record]:
    """Return the first 1,000 characters of every article that has at least that many."""
    names = ["topics/20newsgroups", "topics/reuters21578", "topics/bbc_news"]
    names += ["stories/gva_incidents", "stories/groundnews_full"]
    texts = [item.get("text", "") for name in names for item in load_corpus(name)[0]]
    prefixes = [text[:1000] for text in texts if len(text) >= 1000]
    return [{"id": f"d{index}", "text": text} for index, text in enumerate(prefixes)]


def measure_copy_loop(broker: Broker, topic: str, count: int) -> float:
    """Time the baseline: consume, produce and commit, with the service's client settings."""
    out, partitions = (
        broker.create_topic(3),
        [TopicPartition(topic, partition_index) for partition_index in range(3)],
    )
    client_options = {"metrics_enabled": False}
    producer_options = {"batch_size": 256 << 10, "linger_ms": 50, "retry_backoff_ms": 10}
    with (
        broker.create_consumer(group_id=out, max_poll_records=2000, **client_options) as consumer,
        broker.create_producer(
            transactional_id=out, **producer_options, **client_options
        ) as producer,
    ):
        producer.init_transactions()
        consumer.assign(partitions)
        consumer.seek_to_beginning()
        start_time = time.perf_counter()
        while count:
            if polled := consumer.poll(timeout_ms=100):
                producer.begin_transaction()
                for record in itertools.chain(*polled.values()):
                    producer.send(out, record.value, record.key)
                    count -= 1
                offsets = {
                    partition: OffsetAndMetadata(records[-1].offset + 1, "", -1)
                    for partition, records in polled.items()
                }
                producer.send_offsets_to_transaction(offsets, consumer.group_metadata())
                producer.commit_transaction()
        return time.perf_counter() - start_time


def measure_service_loop(broker: Broker, topic: str, k: int | None, directory: Path) -> float:
    out, state = broker.get_url(broker.create_topic(3)), tempfile.mkdtemp(dir=directory)
    with Runner({"k": k}, create_options(broker.get_url(topic), out=out, state=state)) as runner:
        return measure_seconds(runner.run, 1)


def benchmark_throughput(directory: Path) -> None:
    print_heading(
        "Kafka to Kafka with --state, 1 KB documents, three partitions (target: 0.7 of the copy)",
        *("input", "documents", "clustering", "service /s", "copy loop /s", "ratio"),
    )
    with start_broker(directory) as broker:
        inputs = {
            "real": load_real_articles(),
            "generated": list(newswire.generate_articles(40_000)),
        }
        for name, documents in inputs.items():
            topic, count = broker.create_topic(3), len(documents)
            broker.send_documents(topic, documents)
            copy_seconds = min(measure_copy_loop(broker, topic, count) for _ in range(2))
            for label, k in ("stories", None), ("k=20", 20):
                service_seconds = min(
                    measure_service_loop(broker, topic, k, directory) for _ in range(2)
                )
                print_row(
                    name,
                    count,
                    label,
                    count / service_seconds,
                    count / copy_seconds,
                    copy_seconds / service_seconds,
                )


def benchmark_latency(
    directory: Path, duration_seconds: int = 20, warm_up_seconds: int = 2
) -> None:
    print_heading(
        f"Input sent to committed output read, 1,000 a second for {duration_seconds} s "
        "(target: 250 ms)",
        *("clustering", "p50 ms", "p99 ms", "max ms"),
    )
    documents = list(newswire.generate_articles(1000 * (duration_seconds + warm_up_seconds)))
    with start_broker(directory) as broker:
        for label, flags in ("stories", []), ("k=20", ["--k", 20]):
            input_topic, out = broker.create_topic(3), broker.create_topic(3)
            outputs = [
                "--out",
                broker.get_url(out),
                "--events",
                broker.get_url(broker.create_topic()),
            ]
            service = start_run(
                broker.get_url(input_topic),
                *outputs,
                "--state",
                directory / label,
                "--follow",
                *flags,
            )
            try:
                delays = measure_delays(broker, input_topic, out, documents)[
                    1000 * warm_up_seconds :
                ]
            finally:
                service.terminate()
                service.wait()
            print_row(label, *(1000 * np.percentile(delays, [50, 99, 100])).tolist())


def measure_delays(
    broker: Broker, input_topic: str, out: str, documents: list[Record]
) -> list[float]:
    """Measure from each document's scheduled send time, to avoid coordinated omission."""
    values = [(json.dumps(item).encode(), item["id"].encode()) for item in documents]
    first_send_time = time.monotonic() + 2

    def send_documents() -> None:
        with broker.create_producer(metrics_enabled=False) as producer:
            for index in range(0, len(values), 10):
                time.sleep(max(first_send_time + index / 1000 - time.monotonic(), 0))
                for value, key in values[index : index + 10]:
                    producer.send(input_topic, value, key)

    receive_times: dict[bytes, float] = {}
    with broker.create_consumer(fetch_max_wait_ms=500, metrics_enabled=False) as consumer:
        consumer.assign([TopicPartition(out, partition_index) for partition_index in range(3)])
        consumer.seek_to_beginning()
        threading.Thread(target=send_documents, daemon=True).start()
        while len(receive_times) < len(values):
            polled = consumer.poll(timeout_ms=30_000) or sys.exit(
                "the service produced no output for 30 seconds"
            )
            now = time.monotonic()
            receive_times.update((record.key, now) for record in itertools.chain(*polled.values()))
    return [
        receive_times[key] - first_send_time - index // 10 / 100
        for index, (_, key) in enumerate(values)
    ]


def benchmark_state(directory: Path, generated_count: int = 200_000) -> None:
    print_heading(
        "The cost of --state on a file replay, whole command (target: 25% at most)",
        *("input", "documents", "clustering", "without s", "with s", "cost %"),
    )
    inputs = {
        "real": load_real_articles(),
        "generated": list(newswire.generate_articles(generated_count)),
    }
    for (name, documents), k in itertools.product(inputs.items(), [None, 20]):
        path = newswire.write_documents(directory / "in.jsonl", documents)
        stateless_timings, stateful_timings = [], []
        for _ in range(2):
            for timings, flags in (
                (stateless_timings, []),
                (stateful_timings, ["--state", directory / "state"]),
            ):
                shutil.rmtree(directory / "state", ignore_errors=True)
                (directory / "out.jsonl").unlink(missing_ok=True)
                start_time = time.perf_counter()
                run_command(
                    path, "--out", directory / "out.jsonl", *flags, *(["--k", k] if k else [])
                )
                timings.append(time.perf_counter() - start_time)
        overhead_percent = 100 * (min(stateful_timings) / min(stateless_timings) - 1)
        print_row(
            name,
            len(documents),
            f"k={k}" if k else "stories",
            min(stateless_timings),
            min(stateful_timings),
            overhead_percent,
        )


def benchmark_restart(directory: Path, backlog_count: int = 1_000_000) -> None:
    print_heading(
        f"From process start to the first new assignment, after {backlog_count:,} (target: 5 s)",
        *("after", "seconds", "state MB"),
    )
    documents, out = newswire.generate_articles(backlog_count + 300_000), directory / "out.jsonl"
    path = newswire.write_documents(
        directory / "in.jsonl", itertools.islice(documents, backlog_count)
    )
    arguments = [path, "--out", out, "--state", directory / "state", "--follow"]
    run_command(*arguments[:-1])
    newswire.write_documents(path, documents, "a")
    stop_description = "a clean stop"
    for run_seconds in 1.0, 2.0, 2.9, 0:
        megabytes = sum(item.stat().st_size for item in (directory / "state").iterdir()) / 1e6
        last_logged_sequence = read_recovery(directory / "state", Clusterer, None).last_sequence
        start_time, service = time.perf_counter(), start_run(*arguments)
        while int((directory / "state" / COMMITTED_FILE).read_text()) <= last_logged_sequence:
            time.sleep(0.01)
        print_row(stop_description, time.perf_counter() - start_time, megabytes)
        time.sleep(run_seconds)
        service.kill()
        service.wait()
        stop_description = f"kill -9, {run_seconds} s into full load"


def kill_repeatedly(arguments: list[object], feed_input: Callable[[], None]) -> None:
    """Feed new input to each run, and kill it between its imports and its expected exit."""
    rng, kill_count = random.Random(0), 0
    import_seconds = measure_seconds(lambda: start_run("--help").wait())
    feed_input()
    expected_seconds = measure_seconds(lambda: run_command(*arguments), 1)
    while kill_count < KILL_COUNT:
        feed_input()
        start_time, process = time.perf_counter(), start_run(*arguments)
        try:
            if process.wait(rng.uniform(import_seconds, 1.1 * expected_seconds)):
                sys.exit(f"a restart failed after {kill_count} kills")
            expected_seconds = time.perf_counter() - start_time
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
            kill_count, expected_seconds = kill_count + 1, expected_seconds * 1.03
    run_command(*arguments)


def benchmark_file_kills(directory: Path) -> None:
    print_heading("Kill -9 at random moments, files", "kills", "documents", "byte-identical")
    documents, path = newswire.generate_articles(10**7), directory / "in.jsonl"

    def get_output_flags(name: str) -> list[object]:
        return ["--out", directory / f"{name}.out", "--events", directory / f"{name}.events"]

    def feed_input() -> None:
        newswire.write_documents(path, itertools.islice(documents, 1000), "a")

    common_arguments = [path, "--window", 10_000]
    kill_repeatedly(
        [*common_arguments, *get_output_flags("killed"), "--state", directory / "state"], feed_input
    )
    run_command(*common_arguments, *get_output_flags("reference"))
    is_identical = all(
        (directory / f"killed.{kind}").read_bytes()
        == (directory / f"reference.{kind}").read_bytes()
        for kind in ("out", "events")
    )
    print_row(KILL_COUNT, count_lines(path), str(is_identical))


def benchmark_kafka_kills(directory: Path) -> None:
    print_heading(
        "Kill -9 at random moments, Kafka", "kills", "documents", "each once, events agree"
    )
    documents, sent = newswire.generate_articles(10**7), []
    with start_broker(directory) as broker:
        input_topic, out, events = (broker.create_topic(3) for _ in range(3))

        def feed_input() -> None:
            sent.extend(itertools.islice(documents, 200))
            broker.send_documents(input_topic, sent[-200:])

        outputs = ["--out", broker.get_url(out), "--events", broker.get_url(events)]
        kill_repeatedly(
            [broker.get_url(input_topic), *outputs, "--state", directory / "state"], feed_input
        )
        assert_exactly_once(
            sent, broker.read_rows(out), broker.read_rows(events), directory / "state"
        )
    print_row(KILL_COUNT, len(sent), "True")


if __name__ == "__main__":
    run_parts(
        [benchmark_throughput, benchmark_latency, benchmark_state],
        [benchmark_restart, benchmark_file_kills, benchmark_kafka_kills],
    )
