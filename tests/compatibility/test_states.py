"""State directories of earlier releases open, and their runs resume without loss or repetition.

A killed run's log may replay differently now, so its tests compare documents and not clusters.
"""

import json
import re
import shutil
import sys
from contextlib import nullcontext
from pathlib import Path

import pytest
from compatibility.corpus import generate_follow_ups
from compatibility.fixtures import (
    FIXTURE_ROOT,
    INPUT_DIRECTORY,
    OUTPUT_FILES,
    describe_model,
    find_misassigned,
    run_shards,
    run_to_completion,
)
from support.runs import read_lines, rebuild_memberships, write_lines
from support.upgrades import (
    apply_output_in_order,
    assert_no_identifier_is_reused,
    simulate_other_version,
)

from textshoal import Clusterer, InputError
from textshoal.connectors.kafka.options import KafkaOptions

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="input paths are under /proc")

STATES = FIXTURE_ROOT / "format-1" / "states"
INPUT_PATH = f"{INPUT_DIRECTORY}/news.jsonl"
FOLLOW_UPS = generate_follow_ups(minutes=120)


def copy_fixture(name):
    """Copy a recorded run into the working directory, and return its model's description."""
    shutil.copytree(STATES / name, ".", dirs_exist_ok=True)
    return json.loads(Path("expected.json").read_bytes())


def get_document_ids(description):
    return {id for cluster in description["clusters"].values() for id in cluster["members"]}


def read_published_files():
    return {name: Path(name).read_bytes() for name in ("out.jsonl", "events.jsonl")}


def assert_only_appended(published_files):
    for name, content in published_files.items():
        assert Path(name).read_bytes().startswith(content), name


def assert_outputs_match_state(documents, assignments, events):
    """Each document has one assignment, no identifier repeats, and consumers match the state."""
    expected_ids = sorted(document["id"] for document in documents if document["id"] != "rejected")
    assert sorted(row["id"] for row in assignments if row["cluster"] is not None) == expected_ids
    model = Clusterer.load("state")
    assert_no_identifier_is_reused(events)
    assert max(event["seq"] for event in events) == model.stats().events
    expected = {id: model.cluster_of(id) for id in expected_ids}
    assert rebuild_memberships(assignments, events) == expected
    assert apply_output_in_order(assignments, events) == expected


def create_topic(broker, name):
    with broker.create_admin() as admin:
        admin.create_topics({name: {"num_partitions": 1}}, wait_for_metadata=True)


def restore_topics(broker):
    """Create the recorded output and marker topics, and return the run's output options."""
    for path in Path("topics").iterdir():
        create_topic(broker, path.stem)
        with broker.create_producer() as producer:
            for record in read_lines(path):
                producer.send(path.stem, record["value"].encode(), record["key"].encode())
            producer.flush()
    prefix = next(Path("topics").glob("*-out.jsonl")).stem.removesuffix("-out")
    return {name: broker.get_url(f"{prefix}-{name}") for name in ("out", "events")}


def test_fixtures_contain_no_path_of_the_recording_machine():
    paths = [path for path in STATES.parent.rglob("*") if path.is_file()]
    assert paths
    for path in paths:
        assert not re.search(rb"/(tmp|home|root|work|Users|var|opt)/", path.read_bytes()), path


@pytest.mark.parametrize("name", ["stopped", "sharded-stopped", "kafka-stopped"])
def test_stopped_state_opens_with_same_ids_and_memberships(name):
    expected = copy_fixture(name)
    actual = describe_model(Clusterer.load("state"))
    # Version 0.1.0 listed members by arrival, which for merged shards is not the order of time.
    for description in actual, expected:
        for cluster in description["clusters"].values():
            cluster["members"].sort()
    assert actual == expected


@pytest.mark.parametrize("name", sorted(path.name for path in STATES.glob("*killed*")))
def test_killed_state_opens_with_every_committed_document(name):
    expected = copy_fixture(name)
    assert get_document_ids(describe_model(Clusterer.load("state"))) >= get_document_ids(expected)


def test_stopped_run_resumes():
    expected, published_files = copy_fixture("stopped"), read_published_files()
    write_lines(INPUT_PATH, FOLLOW_UPS, "a")
    run_to_completion({}, inputs=[INPUT_PATH], **OUTPUT_FILES)

    assert_only_appended(published_files)
    documents, assignments = read_lines(INPUT_PATH), read_lines("out.jsonl")
    events = read_lines("events.jsonl")
    assert_outputs_match_state(documents, assignments, events)
    assert [event["seq"] for event in events] == list(range(1, len(events) + 1))
    assert not find_misassigned(assignments[-len(FOLLOW_UPS) :], expected)
    model = Clusterer.load("state")
    final = [(row["id"], row["cluster"]) for row in read_lines("final.jsonl")]
    assert final == [(document["id"], model.cluster_of(document["id"])) for document in documents]


@pytest.mark.parametrize("name", ["killed", "killed-undelivered", "killed-topics"])
@pytest.mark.parametrize("version", [nullcontext, simulate_other_version])
def test_killed_run_resumes(name, version):
    copy_fixture(name)
    published_files = read_published_files()
    with version():
        run_to_completion({}, inputs=[INPUT_PATH], **OUTPUT_FILES)

    assert_only_appended(published_files)
    outputs = read_lines("out.jsonl"), read_lines("events.jsonl")
    assert_outputs_match_state(read_lines(INPUT_PATH), *outputs)
    final = {row["id"]: row["cluster"] for row in read_lines("final.jsonl")}
    memberships = rebuild_memberships(*outputs)
    assert final == {id: cluster for id, cluster in memberships.items() if cluster is not None}
    assert [row["id"] for row in read_lines("rejects.jsonl")] == ["rejected"]


@pytest.mark.parametrize("name", sorted(path.name for path in STATES.glob("sharded-*")))
def test_sharded_run_resumes(name):
    expected, published_files = copy_fixture(name), read_published_files()
    write_lines("news/part-20.jsonl", FOLLOW_UPS)
    run_shards(**OUTPUT_FILES)

    assert_only_appended(published_files)
    input_ids = sorted(row["id"] for path in Path("news").iterdir() for row in read_lines(path))
    assignments, model = read_lines("out.jsonl"), Clusterer.load("state")
    assert sorted(row["id"] for row in assignments) == input_ids
    assert sorted(row["id"] for row in read_lines("final.jsonl")) == input_ids
    assert None not in map(model.cluster_of, input_ids)
    events = read_lines("events.jsonl")
    assert_no_identifier_is_reused(events)
    for shard in range(2):
        shard_model = Clusterer.load(f"state/shard-0-{shard}")
        rows = [[row for row in rows if row["shard"] == shard] for rows in (assignments, events)]
        expected_clusters = {row["id"]: shard_model.cluster_of(row["id"]) for row in rows[0]}
        assert rebuild_memberships(*rows) == apply_output_in_order(*rows) == expected_clusters
    if name == "sharded-stopped":
        assert not find_misassigned(assignments[-len(FOLLOW_UPS) :], expected)


@pytest.mark.kafka
def test_stopped_kafka_run_resumes_from_its_marker(broker):
    expected = copy_fixture("kafka-stopped")
    outputs = restore_topics(broker)
    create_topic(broker, "format-1-stopped-news")
    broker.send_documents("format-1-stopped-news", FOLLOW_UPS)
    inputs = [broker.get_url("format-1-stopped-news")]

    # The stored cursor has the topic id that the recording's broker gave.
    with pytest.raises(InputError, match="--kafka-skip-lost"):
        run_to_completion({}, inputs=inputs, **outputs)
    run_to_completion({}, inputs=inputs, kafka=KafkaOptions(skip_lost=True), **outputs)

    assignments, events = (broker.read_rows(f"format-1-stopped-{name}") for name in outputs)
    documents = [{"id": id} for id in get_document_ids(expected)] + FOLLOW_UPS
    assert_outputs_match_state(documents, assignments, events)
    assert not find_misassigned(assignments[-len(FOLLOW_UPS) :], expected)


@pytest.mark.kafka
def test_killed_kafka_run_resumes_from_its_marker(broker):
    copy_fixture("kafka-killed")
    outputs = restore_topics(broker)
    run_to_completion({}, inputs=[INPUT_PATH], **outputs)
    assignments, events = (broker.read_rows(f"format-1-killed-{name}") for name in outputs)
    assert_outputs_match_state(read_lines(INPUT_PATH), assignments, events)
