"""The state directory: resuming, locking, corruption and a full disk."""

import random
import resource
import shutil
from pathlib import Path

import pytest
from support.corpora import generate_documents
from support.runs import (
    assert_exactly_once,
    count_lines,
    create_options,
    get_ids,
    read_lines,
    run_command,
    run_in_background,
    run_to_completion,
    wait_until,
    write_lines,
)

from textshoal import Clusterer, Settings, StateError
from textshoal._model import Model
from textshoal.commands import Refine
from textshoal.consumers import Runner
from textshoal.records import as_batch
from textshoal.runtime.pipeline import SnapshotPolicy

DOCUMENTS = generate_documents(600, 12, minutes=10)
OUTPUT_OPTIONS = {"out": "out.jsonl", "events": "events.jsonl", "state": "state"}


def write_input_part(index):
    return write_lines(f"day{index}.jsonl", DOCUMENTS[200 * index :][:200])


def assert_complete():
    assert Path("out.jsonl").read_bytes() == Clusterer().add(DOCUMENTS).assignment_lines()
    assert_exactly_once(DOCUMENTS, read_lines("out.jsonl"), read_lines("events.jsonl"), "state")


@pytest.fixture
def crashed_state():
    """A directory as a crash leaves it: a snapshot of 200 documents, and ten log entries."""
    run_to_completion(write_input_part(0), state="live")
    with run_in_background(Runner({}, create_options(state="live", serve="127.0.0.1:0"))) as runner:
        for start in range(200, 400, 20):
            runner.submit(as_batch(DOCUMENTS[start : start + 20])).result(60)
        return Path(shutil.copytree("live", "state"))


def test_later_runs_resume_and_append():
    first, second, third = write_input_part(0), write_input_part(1), write_input_part(2)
    run_to_completion(first, **OUTPUT_OPTIONS)
    assert run_to_completion(first, **OUTPUT_OPTIONS).counters.documents == 0
    assert run_to_completion(first, second, **OUTPUT_OPTIONS).counters.resumed == 200
    run_to_completion(third, **OUTPUT_OPTIONS, final="final.jsonl")
    assert_complete()
    assert len(list(Path("state").glob("snapshot-*"))) == 2
    assert len(list(Path("state").glob("log-*"))) == 2


def test_final_output_covers_earlier_runs():
    run_to_completion(write_input_part(0), state="state", final="final.jsonl")
    run_to_completion(write_input_part(1), state="state")
    model = run_to_completion(write_input_part(2), state="state", final="final.jsonl").model
    expected = [
        {"id": document_id, "cluster": model.cluster_of(document_id)}
        for document_id in get_ids(DOCUMENTS)
    ]
    assert read_lines("final.jsonl") == expected


def test_stored_settings_apply_and_conflicts_are_named():
    run_to_completion(write_input_part(0), settings={"k": 5, "seed": 2}, state="state")
    assert (
        run_to_completion(
            write_input_part(1), settings={"threads": 1}, state="state"
        ).model.settings.k
        == 5
    )
    with pytest.raises(StateError, match="k is 5 there, not 6"):
        run_to_completion(write_input_part(2), settings={"k": 6}, state="state")
    with pytest.raises(StateError, match="seed is 2 there, not 0"):
        run_to_completion(write_input_part(2), settings=Settings(k=5), state="state")


def test_failed_first_start_stores_no_settings():
    with pytest.raises((ValueError, OSError)):
        run_to_completion("missing.jsonl", settings={"k": 5}, state="state")
    assert (
        run_to_completion(write_input_part(0), settings={"k": 6}, state="state").counters.documents
        == 200
    )


def test_running_directory_refuses_writers_and_allows_readers():
    policy = SnapshotPolicy(max_age_seconds=0)
    with run_in_background(
        Runner(
            {},
            create_options(write_input_part(0), follow=True, **OUTPUT_OPTIONS),
            snapshot_policy=policy,
        )
    ):
        with pytest.raises(StateError, match="locked"):
            run_to_completion(write_input_part(1), state="state")
        wait_until(lambda: count_lines("out.jsonl") == 200)
        for start in range(200, 600, 40):
            write_lines("day0.jsonl", DOCUMENTS[start : start + 40], "a")
            wait_until(lambda start=start: Clusterer.load("state").position == start + 40)
    assert_complete()


def test_output_of_another_run_is_not_modified():
    run_to_completion(write_input_part(0), **OUTPUT_OPTIONS)
    run_to_completion(write_input_part(2), out="out.jsonl")
    other_output = Path("out.jsonl").read_bytes()
    for state in "state", "new":
        with pytest.raises(StateError, match="not the output"):
            run_to_completion(write_input_part(1), out="out.jsonl", state=state)
    assert Path("out.jsonl").read_bytes() == other_output


def test_output_can_be_renamed_or_rotated():
    run_to_completion(write_input_part(0), **OUTPUT_OPTIONS)
    Path("out.jsonl").rename("moved.jsonl")
    run_to_completion(write_input_part(1), **OUTPUT_OPTIONS | {"out": "moved.jsonl"})
    run_to_completion(write_input_part(2), **OUTPUT_OPTIONS)
    assert get_ids(read_lines("moved.jsonl") + read_lines("out.jsonl")) == get_ids(DOCUMENTS)


def test_output_bytes_beyond_log_are_truncated():
    run_to_completion(write_input_part(0), **OUTPUT_OPTIONS)
    with Path("out.jsonl").open("ab") as file:
        file.write(b"\0" * 100)
    run_to_completion(write_input_part(1), write_input_part(2), **OUTPUT_OPTIONS)
    assert_complete()


def test_damaged_snapshot_falls_back_to_previous():
    run_to_completion(write_input_part(0), **OUTPUT_OPTIONS)
    run_to_completion(write_input_part(1), **OUTPUT_OPTIONS)
    newest = max(Path("state").glob("snapshot-*"))
    newest.write_bytes(newest.read_bytes()[:-100])
    run_to_completion(write_input_part(2), **OUTPUT_OPTIONS)
    assert_complete()


def test_corruption_gives_correct_model_or_state_error(crashed_state):
    expected_bytes, rng = Clusterer.load(crashed_state).to_bytes(), random.Random(0)
    assert Clusterer.load(crashed_state).position == 400
    files = [path for path in sorted(crashed_state.glob("*-0*")) if path.stat().st_size]
    error_count = 0
    for _ in range(120):
        path = rng.choice(files)
        original = path.read_bytes()
        offset = rng.randrange(rng.choice([64, len(original)]))
        flipped = (
            original[:offset]
            + bytes([original[offset] ^ 1 << rng.randrange(8)])
            + original[offset + 1 :]
        )
        path.write_bytes(rng.choice([original[:offset], flipped]))
        try:
            assert Clusterer.load(crashed_state).to_bytes() == expected_bytes
        except StateError:
            error_count += 1
        path.write_bytes(original)
    assert 0 < error_count < 120


def test_replay_with_different_output_is_refused(crashed_state, monkeypatch):
    monkeypatch.setattr("textshoal.Assignments.assignment_lines", lambda *_: b"another version\n")
    with pytest.raises(StateError, match="does not reproduce"):
        run_to_completion(write_input_part(2), state="state")


def test_last_log_entry_is_verified(crashed_state, monkeypatch):
    execute = Model.execute

    def execute_last_entry_differently(model, command):
        return execute(model, Refine() if model.position == 380 else command)

    monkeypatch.setattr(Model, "execute", execute_last_entry_differently)
    with pytest.raises(StateError, match="entry 13 does not reproduce"):
        Clusterer.load(crashed_state)


@pytest.mark.parametrize("kilobytes", [20, 120])
@pytest.mark.parametrize("archive", [False, True])
def test_full_disk_is_reported_and_state_still_opens(kilobytes, archive):
    """A file size limit causes partial writes, as a full disk does."""
    run_to_completion(write_input_part(0), **OUTPUT_OPTIONS)
    arguments = [
        "run",
        write_input_part(1),
        write_input_part(2),
        *(f"--{name}={path}" for name, path in OUTPUT_OPTIONS.items()),
        "--archive" if archive else "--no-archive",
    ]
    limit = (kilobytes << 10,) * 2
    failed_run = run_command(
        *arguments, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, limit)
    )
    assert failed_run.returncode != 0
    assert "File too large" in failed_run.stderr or (
        archive and "archive.sqlite: disk I/O error" in failed_run.stderr
    )
    assert "state" in failed_run.stderr.splitlines()[-1]
    assert "Traceback" not in failed_run.stderr
    assert Clusterer.load("state").position >= 200
    assert run_command(*arguments).returncode == 0
    assert_complete()
