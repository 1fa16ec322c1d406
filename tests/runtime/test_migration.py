"""Upgrading a killed run, whose log the new version cannot reproduce."""

import csv
import random
import shutil
import signal
from pathlib import Path

import pytest
from support import crash
from support.corpora import generate_documents
from support.runs import (
    create_options,
    get_ids,
    read_lines,
    rebuild_memberships,
    run_command,
    run_in_background,
    run_to_completion,
    write_lines,
)
from support.upgrades import (
    apply_output_in_order,
    assert_no_identifier_is_reused,
    simulate_other_version,
)

from textshoal import Clusterer, StateError
from textshoal._core import Batch
from textshoal.commands import BeginMaintenance, FinishMaintenance
from textshoal.consumers import Runner
from textshoal.records import as_batch
from textshoal.runtime.pipeline import SnapshotPolicy

OUTPUTS = {name: f"{name}.jsonl" for name in ("out", "events", "rejects")}
NO_SNAPSHOTS = SnapshotPolicy(max_replay_seconds=float("inf"), snapshot_on_stop=False)
SNAPSHOT_DOCUMENTS = generate_documents(150, 12, minutes=10, prefix="s")


def generate_tail(seed, prefix="t"):
    """Return batches on old and new subjects, with rejects, a removal and maintenance between."""
    rng = random.Random(seed)
    work = []
    for index in range(5):
        documents = generate_documents(15, 20, seed=rng.random(), prefix=f"{prefix}{index}-")
        work.append(as_batch([*documents, {"id": f"{prefix}-invalid{index}"}]))
        work += rng.choice([[], [BeginMaintenance()], [BeginMaintenance(), FinishMaintenance()]])
    return [
        *work,
        BeginMaintenance(),
        Batch.from_removals([f"{prefix}0-0"]),
        as_batch(documents[:1]),
    ]


def run_until_killed(work, settings=None, **outputs):
    """Commit `work`, and leave the state as SIGKILL would. Return the submitted results."""
    options = create_options(serve="127.0.0.1:0", state="state", **outputs)
    with run_in_background(Runner(settings or {}, options, snapshot_policy=NO_SNAPSHOTS)) as runner:
        return [runner.submit(item).result(60) for item in work]


def create_killed_state(seed=0, settings=None, has_snapshot=True, **outputs):
    """Return the ids of all assignments and of all rejects that the other version published."""
    first_batch = [as_batch(SNAPSHOT_DOCUMENTS)]
    write_lines("in.jsonl", SNAPSHOT_DOCUMENTS if has_snapshot else [])
    with simulate_other_version(seed=seed):
        if has_snapshot:
            run_to_completion("in.jsonl", settings=settings, state="state", **outputs)
        work = generate_tail(seed) if has_snapshot else first_batch + generate_tail(seed)
        results = run_until_killed(work, settings, **outputs)
    rows = [row for result in results for row in result]
    snapshot_ids = get_ids(SNAPSHOT_DOCUMENTS) if has_snapshot else []
    assigned_ids = snapshot_ids + get_ids(row for row in rows if "reason" not in row)
    return assigned_ids, get_ids(row for row in rows if "reason" in row)


def get_memberships(document_ids):
    model = Clusterer.load("state")
    return {document_id: model.cluster_of(document_id) for document_id in document_ids}


def assert_consumers_agree(assigned_ids, assignments, events):
    assert sorted(get_ids(assignments)) == sorted(assigned_ids)
    assert_no_identifier_is_reused(events)
    expected = get_memberships(assigned_ids)
    assert apply_output_in_order(assignments, events) == expected
    assert rebuild_memberships(assignments, events) == expected


def assert_files_agree(assigned_ids, rejected_ids):
    assert_consumers_agree(assigned_ids, read_lines("out.jsonl"), read_lines("events.jsonl"))
    assert get_ids(read_lines("rejects.jsonl")) == rejected_ids


def append_input(prefix="later"):
    documents = generate_documents(40, 25, seed=99, prefix=prefix)
    write_lines("in.jsonl", documents, "a")
    return get_ids(documents)


@pytest.mark.parametrize(
    "settings", [{}, {"k": 12}, {"k": 12, "method": "fpf"}, {"upkeep_documents": 7}], ids=str
)
@pytest.mark.parametrize("seed", range(4))
def test_consumers_agree_with_model_after_upgrade(settings, seed):
    assigned_ids, rejected_ids = create_killed_state(seed, settings, seed > 0, **OUTPUTS)
    published = {path: Path(path).read_bytes() for path in OUTPUTS.values()}
    old_events = read_lines("events.jsonl")
    assert any(event["type"] == "merged" for event in old_events)
    assert sum(cluster is None for cluster in get_memberships(assigned_ids).values()) == 1

    run_to_completion("in.jsonl", state="state", **OUTPUTS)
    assert_files_agree(assigned_ids, rejected_ids)
    assigned_ids += append_input()
    run_to_completion("in.jsonl", state="state", **OUTPUTS)
    assert_files_agree(assigned_ids, rejected_ids)
    assert all(Path(path).read_bytes().startswith(data) for path, data in published.items())


def test_published_ids_resolve_and_unaffected_documents_are_not_republished():
    create_killed_state(**OUTPUTS)
    old_events, old_assignments = read_lines("events.jsonl"), read_lines("out.jsonl")
    model = run_to_completion("in.jsonl", state="state", **OUTPUTS).model
    ended_ids = {event["cluster"] for event in old_events if event["type"] == "expired"}
    for row in old_assignments:
        if row["cluster"] not in {None, *ended_ids} and model.document(row["id"]):
            assert model.cluster(row["cluster"]), row
    new_events = read_lines("events.jsonl")[len(old_events) :]
    moved_ids = {event["id"] for event in new_events if event["type"] == "moved"}
    assert len(moved_ids & set(get_ids(SNAPSHOT_DOCUMENTS))) < len(SNAPSHOT_DOCUMENTS) / 2


@pytest.mark.parametrize("seed", range(6))
def test_output_that_was_cut_short_is_completed_exactly_once(seed):
    assigned_ids, rejected_ids = create_killed_state(seed, **OUTPUTS)
    rng = random.Random(seed)
    for path, max_lost_bytes in ("out", 4_000), ("events", 1_000), ("rejects", 200):
        data = Path(OUTPUTS[path]).read_bytes()
        Path(OUTPUTS[path]).write_bytes(data[: -rng.randrange(1, max_lost_bytes)])
    run_to_completion("in.jsonl", state="state", **OUTPUTS)
    assert_files_agree(assigned_ids, rejected_ids)


def test_csv_output_is_read_back():
    outputs = {"out": "out.csv", "events": "events.tsv", "rejects": "rejects.csv"}
    assigned_ids, rejected_ids = create_killed_state(**outputs)
    special_ids = ["=1+1", 'a "quoted"\r\nid']
    with simulate_other_version():
        batch = as_batch([{"id": each, "text": f"storm {each}"} for each in special_ids])
        run_until_killed([batch], **outputs)
    Path("out.csv").write_bytes(Path("out.csv").read_bytes().rpartition(b'id"')[0])
    run_to_completion("in.jsonl", state="state", **outputs)

    def read_table(path, **dialect):
        with Path(path).open(newline="") as file:
            return list(csv.DictReader(file, **dialect))

    assert get_ids(read_table("out.csv")) == [*assigned_ids, "'=1+1", special_ids[1]]
    assert get_ids(read_table("rejects.csv")) == rejected_ids
    merged_ids = {
        int(row["cluster"])
        for row in read_table("events.tsv", delimiter="\t")
        if row["type"] == "merged"
    }
    assert merged_ids
    assert merged_ids.isdisjoint(get_memberships(assigned_ids).values())


def test_events_that_cannot_be_read_back_republish_the_whole_window():
    assigned_ids, _ = create_killed_state(**OUTPUTS)
    process = run_command("run", "in.jsonl", "--state=state", "--out=out.jsonl", "--events=-")
    Path("stdout.jsonl").write_text(process.stdout)
    events = read_lines("events.jsonl") + read_lines("stdout.jsonl")
    assert_no_identifier_is_reused(events)
    assert apply_output_in_order(read_lines("out.jsonl"), events) == get_memberships(assigned_ids)


@pytest.mark.parametrize("events", [None, "events.jsonl"])
def test_final_output_matches_model_after_upgrade(events):
    assigned_ids, _ = create_killed_state(final="final.jsonl", events=events)
    run_to_completion("in.jsonl", state="state", final="final.jsonl", events=events)
    final = {row["id"]: row["cluster"] for row in read_lines("final.jsonl")}
    memberships = get_memberships(assigned_ids)
    assert final == {id: cluster for id, cluster in memberships.items() if cluster is not None}


def test_reproducible_log_is_not_republished():
    write_lines("in.jsonl", [])
    with simulate_other_version():
        run_until_killed([as_batch(SNAPSHOT_DOCUMENTS)], **OUTPUTS)
    published = [Path(path).read_bytes() for path in OUTPUTS.values()]
    run_to_completion("in.jsonl", state="state", **OUTPUTS)
    assert [Path(path).read_bytes() for path in OUTPUTS.values()] == published


@pytest.mark.parametrize("channel", OUTPUTS)
def test_output_of_another_run_is_refused_and_not_modified(channel):
    create_killed_state(**OUTPUTS)
    other_input = write_lines("other.jsonl", [{"text": "storm"}, {"id": "invalid"}])
    run_to_completion(other_input, **{channel: "foreign.jsonl"})
    content = Path("foreign.jsonl").read_bytes()
    with pytest.raises(StateError, match="not the output of this state directory"):
        run_to_completion("in.jsonl", state="state", **{channel: "foreign.jsonl"})
    assert Path("foreign.jsonl").read_bytes() == content


@pytest.mark.parametrize("seed", range(3))
def test_second_upgrade_before_the_next_snapshot(seed):
    assigned_ids, rejected_ids = create_killed_state(seed, **OUTPUTS)
    with simulate_other_version("intermediate", seed + 100):
        results = run_until_killed(generate_tail(seed + 100, "u"), **OUTPUTS)
    for row in (row for result in results for row in result):
        (rejected_ids if "reason" in row else assigned_ids).append(row["id"])
    run_to_completion("in.jsonl", state="state", **OUTPUTS)
    assert_files_agree(assigned_ids, rejected_ids)


def crash_during_migration(start_process, point, outputs):
    flags = [f"--{name}={location}" for name, location in outputs.items()]
    process = start_process(crash.__file__, point, "run", "in.jsonl", "--state=state", *flags)
    _, stderr = process.communicate(timeout=120)
    assert process.returncode == -signal.SIGKILL, f"{point} was not reached: {stderr}"


def test_migration_survives_a_crash_at_each_step(start_process, monkeypatch):
    Path("crashed").mkdir()
    monkeypatch.chdir("crashed")
    assigned_ids, rejected_ids = create_killed_state(has_snapshot=False, **OUTPUTS)
    shutil.copytree(".", "../reference")
    for point in crash.MIGRATION_POINTS:
        crash_during_migration(start_process, point, OUTPUTS)
        assert sum(cluster is None for cluster in get_memberships(assigned_ids).values()) == 1
    run_to_completion("in.jsonl", state="state", **OUTPUTS)
    assert_files_agree(assigned_ids, rejected_ids)

    monkeypatch.chdir("../reference")
    run_to_completion("in.jsonl", state="state", **OUTPUTS)
    for path in OUTPUTS.values():
        assert Path(path).read_bytes() == Path("../crashed", path).read_bytes()


@pytest.mark.kafka
def test_kafka_consumers_agree_with_model_after_interrupted_upgrade(start_process, broker):
    out, events = broker.create_topic(2), broker.create_topic(3)
    outputs = {"out": broker.get_url(out), "events": broker.get_url(events)}
    assigned_ids, _ = create_killed_state(**outputs)
    crash_during_migration(start_process, "after the migrated snapshot", outputs)
    assigned_ids += append_input()
    run_to_completion("in.jsonl", state="state", **outputs)
    assert_consumers_agree(assigned_ids, broker.read_rows(out), broker.read_rows(events))
