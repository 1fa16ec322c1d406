"""Sharded runs on real clusters of processes, on loopback."""

import os
import signal
from collections import Counter, defaultdict
from pathlib import Path

import psutil
import pytest
from distributed import Client
from support import crash
from support.changelogs import assert_table_matches, generate_sourced_documents
from support.corpora import generate_documents
from support.history import query_archive
from support.runs import (
    TEXTSHOAL_ARGUMENTS,
    count_lines,
    create_options,
    get_ids,
    list_worker_processes,
    read_lines,
    rebuild_memberships,
    run_command,
    run_in_background,
    run_to_completion,
    wait_until,
    write_lines,
)

from textshoal import Clusterer, InputError, StateError, sharding
from textshoal.connectors.source import Chunk
from textshoal.records import as_batch
from textshoal.sharding.pacing import PacedSource
from textshoal.sharding.workers import WorkerPool, start_local_cluster

DOCUMENTS = generate_documents(9_000, 12, minutes=0.2)
SHORT_ROUND_SETTINGS = {"window": 2_000}
OUTPUT_NAMES = ("out", "events", "final")


@pytest.fixture(scope="module")
def client():
    with start_local_cluster(2) as cluster, Client(cluster, set_as_default=False) as client:
        yield client


@pytest.fixture
def input_path():
    return write_lines("news.jsonl", DOCUMENTS)


def get_output_options(prefix=""):
    return {name: f"{prefix}{name}.jsonl" for name in OUTPUT_NAMES}


def format_flags(values):
    return [f"--{name}={value}" for name, value in values.items()]


def assert_same_files(prefix):
    for name in OUTPUT_NAMES:
        assert Path(f"{name}.jsonl").read_bytes() == Path(f"{prefix}{name}.jsonl").read_bytes()


def assert_one_cluster_for_each_subject(clusters, documents=DOCUMENTS, max_error_count=0):
    """A live run may misassign a document on arrival, depending on how partitions interleave."""
    counts = Counter((document["label"], clusters[document["id"]]) for document in documents)
    labels, cluster_ids = zip(*dict(counts.most_common(12)), strict=True)
    assert (
        len(set(labels)) == len(set(cluster_ids)) == len({cluster for _, cluster in counts}) == 12
    )
    assert sum(count for _, count in counts.most_common()[12:]) <= max_error_count


def rebuild_sharded_memberships(assignments, events):
    clusters = {}
    for shard in {row["shard"] for row in assignments}:
        shard_rows = [
            [row for row in rows if row["shard"] == shard] for rows in (assignments, events)
        ]
        clusters |= rebuild_memberships(*shard_rows)
    return clusters


def kill_worker(client):
    os.kill(min(client.run(os.getpid).values()), signal.SIGKILL)


@pytest.mark.parametrize(("k", "shards"), [(None, 2), (None, 3), (12, 2)])
def test_shards_share_one_set_of_clusters(client, input_path, k, shards):
    result = sharding.run(
        {"k": k}, create_options(input_path, workers=shards, **get_output_options()), client
    )
    assignments, final = read_lines("out.jsonl"), read_lines("final.jsonl")
    assert sorted(get_ids(assignments)) == sorted(get_ids(final)) == sorted(get_ids(DOCUMENTS))
    assert {row["shard"] for row in assignments} == set(range(shards))
    clusters = {row["id"]: row["cluster"] for row in final}
    assert sum(row["cluster"] == clusters[row["id"]] for row in assignments) > 0.95 * len(
        assignments
    )
    assert_one_cluster_for_each_subject(clusters)
    assert clusters == rebuild_sharded_memberships(assignments, read_lines("events.jsonl"))
    assert clusters == {name: result.model.cluster_of(name) for name in clusters}
    assert (result.counters.documents, result.counters.finished) == (9_000, True)


def test_files_without_ids_get_distinct_ids(client):
    Path("in").mkdir()
    for index in range(5):
        Path(f"in/{index}.txt").write_text(DOCUMENTS[index]["text"])
        write_lines(f"in/{index}.jsonl", [{"text": row["text"]} for row in DOCUMENTS[index:500:5]])
    scheduler = client.scheduler.address
    assert run_command("run", "in", "--scheduler", scheduler, "--out", "out.jsonl").returncode == 0
    assignments = get_ids(read_lines("out.jsonl"))
    assert len(assignments) == len(set(assignments)) == 505


def test_replay_is_deterministic_despite_worker_failure(client, input_path):
    sharding.run(SHORT_ROUND_SETTINGS, create_options(input_path, **get_output_options()), client)
    rounds = []

    def kill_in_second_round(counters):
        rounds.append(counters.documents)
        if len(rounds) == 2:
            kill_worker(client)

    sharding.run(
        SHORT_ROUND_SETTINGS,
        create_options(input_path, **get_output_options("b-")),
        client,
        on_progress=kill_in_second_round,
    )
    assert rounds[1] < 9_000
    assert_same_files("b-")


def test_killed_coordinator_resumes(client, input_path, start_process):
    sharding.run(
        SHORT_ROUND_SETTINGS, create_options(input_path, **get_output_options("b-")), client
    )
    arguments = ["run", input_path, "--scheduler", client.scheduler.address, "--state", "state"]
    arguments += format_flags(get_output_options() | SHORT_ROUND_SETTINGS)
    for point in "before recording a round", "after recording a plan":
        assert start_process(crash.__file__, point, *arguments).wait(120) == -signal.SIGKILL
    for _ in range(2):
        assert run_command(*arguments).returncode == 0
        assert_same_files("b-")
    assert Clusterer.load("state").stats().documents == 9_000
    with pytest.raises(StateError, match="--workers 2"):
        run_to_completion(input_path, state="state")
    with pytest.raises(StateError, match="only a Kafka run"):
        sharding.run({}, create_options(input_path, state="state", workers=3, reshard=True), client)


def test_unshardable_runs_are_refused(client, input_path):
    for options in (
        create_options("-"),
        create_options("http://127.0.0.1:1/feed"),
        create_options(serve="127.0.0.1:0"),
    ):
        with pytest.raises(InputError, match=r"shards read|single process"):
            sharding.run({}, options, client)
    with pytest.raises(InputError, match="merge"):
        sharding.run({"k": 4, "method": "som"}, create_options(input_path), client)
    with pytest.raises((InputError, OSError), match="missing"):
        sharding.run({}, create_options("missing.jsonl"), client)


@pytest.mark.parametrize("sizes", [(7, 7), (7, 3), (3, 50)])
def test_pacing_is_exact_when_batch_size_changes_after_restart(sizes):
    class NumberSource:
        def __init__(self, size):
            self.size = size

        def open(self, cursor):
            self.offset = cursor["offset"] if cursor else 0

        def read(self, _):
            texts = [str(index) for index in range(self.offset, min(self.offset + self.size, 40))]
            self.offset += len(texts)
            return Chunk(as_batch(texts), {"offset": self.offset}) if texts else None

    cursor, read_numbers = None, []
    for index, limit in enumerate([5, 6, 20, 33, 99]):
        source = PacedSource(NumberSource(sizes[index % 2]), is_exact=True)
        source.open(cursor)
        source.record_count = len(read_numbers)
        source.set_limit(limit)
        while not source.paused_event.is_set():
            batch, cursor = source.read(0)
            read_numbers += [int(text) for text in batch.get_texts_to_embed()]
        assert read_numbers == list(range(min(limit, 40)))


@pytest.mark.kafka
def test_live_shards_survive_worker_failure_and_use_only_loopback(broker, start_process):
    input_topic, out, documents = broker.create_topic(4), broker.create_topic(2), DOCUMENTS[:1500]
    arguments = {
        "out": broker.get_url(out),
        "events": "events.jsonl",
        "state": "state",
        "workers": 2,
    }
    # Every Python process of the run records where it binds, connects and sends.
    Path("sitecustomize.py").write_text(
        "import sys\n"
        "def record(event, arguments):\n"
        "    if event in ('socket.bind', 'socket.connect', 'socket.sendto'):\n"
        f"        with open({str(Path('hosts').absolute())!r}, 'a') as file:\n"
        "            print(arguments[1][0], file=file)\n"
        "sys.addaudithook(record)\n"
    )
    path = os.pathsep.join([str(Path.cwd()), os.environ.get("PYTHONPATH", "")])
    process = start_process(
        *(
            *TEXTSHOAL_ARGUMENTS,
            "run",
            broker.get_url(input_topic),
            "--follow",
            "--merge-seconds=0.3",
        ),
        *format_flags(arguments),
        env=os.environ | {"PYTHONPATH": path},
        start_new_session=True,
    )
    broker.send_documents(input_topic, documents[:500])
    wait_until(lambda: len(broker.read_records(out)) == 500 and count_lines("events.jsonl"))
    broker.send_documents(input_topic, documents[500:1000])
    list_worker_processes(process.pid)[0].kill()
    broker.send_documents(input_topic, documents[1000:])
    wait_until(lambda: len(broker.read_records(out)) >= 1500)
    children = psutil.Process(process.pid).children(recursive=True)
    os.killpg(process.pid, signal.SIGTERM)
    assert process.wait(60) == 0, process.stderr.read()

    assert not psutil.wait_procs(children, timeout=10)[1] or all(
        child.status() == psutil.STATUS_ZOMBIE for child in children if child.is_running()
    )
    assert set(Path("hosts").read_text().split()) == {"127.0.0.1"}
    assignments = broker.read_rows(out)
    assert sorted(get_ids(assignments)) == sorted(get_ids(documents))
    clusters = rebuild_sharded_memberships(assignments, read_lines("events.jsonl"))
    assert_one_cluster_for_each_subject(clusters, documents, max_error_count=3)


@pytest.mark.kafka
def test_resharding_preserves_cluster_ids(broker, client):
    input_topic, out, events = (
        broker.create_topic(6),
        broker.generate_name(),
        broker.generate_name(),
    )
    output_options = {
        "out": broker.get_url(out),
        "events": broker.get_url(events),
        "state": "state",
    }
    broker.send_documents(input_topic, DOCUMENTS[:300])
    model = run_to_completion(
        broker.get_url(input_topic), **output_options, final="final.jsonl"
    ).model
    original_cluster_ids = {cluster.id for cluster in model.clusters()}
    with pytest.raises(StateError, match="--reshard"):
        sharding.run(
            {}, create_options(broker.get_url(input_topic), **output_options, workers=4), client
        )

    for index, shards in enumerate([4, 2, 3], 1):
        broker.send_documents(input_topic, DOCUMENTS[300 * index :][:300])
        options = create_options(
            broker.get_url(input_topic), **output_options, workers=shards, reshard=True, follow=True
        )
        with run_in_background(sharding.Coordinator({}, options, client)) as coordinator:
            wait_until(lambda: coordinator.counters.documents == 300)
        assert len(list(Path("state").glob("shard-*"))) == shards

    documents, model = DOCUMENTS[:1200], Clusterer.load("state")
    assert sorted(get_ids(broker.read_rows(out))) == sorted(get_ids(documents))
    clusters = {name: model.cluster_of(name) for name in get_ids(documents)}
    assert_one_cluster_for_each_subject(clusters, documents, max_error_count=3)
    assert set(clusters.values()) == original_cluster_ids
    archives = Path("state").glob("**/archive.sqlite")
    rows = [row for path in archives for row in query_archive(path, "SELECT id FROM documents")]
    assert sorted(id for (id,) in rows) == sorted(clusters)
    assert sum(cluster.size for cluster in model.clusters()) == len(documents)
    birth_counts = defaultdict(int)
    for event in broker.read_rows(events):
        birth_counts[event["cluster"]] += event["type"] == "born"
    assert max(birth_counts.values()) == 1


@pytest.mark.filterwarnings("error::UserWarning")
def test_large_plan_is_sent_without_warning(client):
    pool = WorkerPool(client, [None])
    assert pool.map_shards(lambda _, plan: len(plan), [bytes(12_000_000)]) == [12_000_000]


@pytest.mark.parametrize("settings", [{"window": 400}, {"window": 400, "k": 6}], ids=str)
def test_cluster_rows_have_the_totals_of_all_shards(client, settings):
    documents = generate_sourced_documents(2_400, 60)
    outputs = get_output_options() | {"clusters_out": "clusters.jsonl", "state": "state"}
    for part, name in (documents[:1_500], "first.jsonl"), (documents[1_500:], "second.jsonl"):
        write_lines(name, part)
        inputs = sorted({"first.jsonl", name})
        sharding.run(settings, create_options(*inputs, **outputs), client, gather=False)
    assignments, rows = read_lines("out.jsonl"), read_lines("clusters.jsonl")
    memberships = rebuild_sharded_memberships(assignments, read_lines("events.jsonl"))
    shards = defaultdict(set)
    for row in assignments:
        shards[memberships[row["id"]]].add(row["shard"])
    assert {0, 1} in shards.values()
    assert not any({"shard", "part"} & row.keys() for row in rows)
    assert_table_matches(rows, documents, memberships)
