"""The runner on files: outputs, submitted writes, stopping and periodic work."""

import csv
import json
import logging
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support.corpora import generate_documents
from support.runs import (
    TEXTSHOAL_ARGUMENTS,
    assert_exactly_once,
    count_lines,
    create_options,
    follow_inputs,
    get_ids,
    read_lines,
    rebuild_memberships,
    run_command,
    run_in_background,
    run_to_completion,
    wait_until,
    write_lines,
)

from textshoal import Clusterer, InputError
from textshoal.commands import (
    ApplyMergePlan,
    BeginMaintenance,
    FinishMaintenance,
    Ingest,
    MergeClusterIds,
    MergeModel,
    RepublishMemberships,
    ReserveIdentifiers,
)
from textshoal.consumers import BusyError, Runner
from textshoal.records import as_batch
from textshoal.runtime import config

DOCUMENTS = generate_documents(400, 12, minutes=10)


@pytest.fixture
def input_path():
    return write_lines("news.jsonl", DOCUMENTS)


def create_serving_runner(**values):
    return Runner({}, create_options(serve="127.0.0.1:0", **values))


def test_run_output_equals_model_output(input_path):
    runner = run_to_completion(input_path, out="out.jsonl", events="events.jsonl")
    expected = Clusterer().add(DOCUMENTS)
    assert Path("out.jsonl").read_bytes() == expected.assignment_lines()
    assert Path("events.jsonl").read_bytes() == expected.event_lines()
    assert (runner.counters.documents, runner.counters.finished) == (400, True)
    assert runner.counters.last_event == runner.model.stats().events


@pytest.mark.parametrize("state", [None, "state"])
def test_final_output_equals_refined_model(input_path, state):
    runner = run_to_completion(
        input_path, out="out.jsonl", events="events.jsonl", final="final.jsonl", state=state
    )
    model = Clusterer()
    model.add(DOCUMENTS)
    model.refine()
    final = {row["id"]: row["cluster"] for row in read_lines("final.jsonl")}
    assert final == {
        document_id: model.cluster_of(document_id) for document_id in get_ids(DOCUMENTS)
    }
    assert final == rebuild_memberships(read_lines("out.jsonl"), read_lines("events.jsonl"))
    assert runner.model.stats() == model.stats()


def test_csv_formulas_are_escaped():
    document_ids = ["=1+1", "+1", "-1+1", "@SUM(A1)", "a,b\n=c", "-7", "plain"]
    rows = [
        document | {"id": document_id}
        for document, document_id in zip(DOCUMENTS, document_ids, strict=False)
    ]
    write_lines("news.jsonl", rows)
    with Path("news.jsonl").open("a") as file:
        file.write("=cmd|' /C calc'!A0\n")
    run_to_completion("news.jsonl", out="out.csv", rejects="rejects.csv", final="final.tsv")

    def read_table(path, **dialect):
        with Path(path).open(newline="") as file:
            return list(csv.DictReader(file, **dialect))

    escaped_ids = ["'=1+1", "'+1", "'-1+1", "'@SUM(A1)", "a,b\n=c", "-7", "plain"]
    assert (
        get_ids(read_table("out.csv"))
        == get_ids(read_table("final.tsv", delimiter="\t"))
        == escaped_ids
    )
    assert read_table("rejects.csv")[0]["raw"].startswith("'=cmd")


@pytest.mark.parametrize(
    ("inputs", "outputs", "message"),
    [
        (["news.jsonl"], {"out": "./news.jsonl"}, "also an input"),
        (["news.jsonl"], {"final": "link.jsonl"}, "also an input"),
        (["."], {"out": "out.jsonl"}, "also an input"),
        (["."], {"state": "state"}, "also an input"),
        (["news.jsonl"], {"out": "a.jsonl", "events": "a.jsonl"}, "also --out"),
        (["kafka://127.0.0.1:1/a,b"], {"out": "kafka://127.0.0.1:1/b"}, "also an input"),
        (["news.jsonl"], {"out": "missing/out.jsonl"}, "does not exist"),
        (["news.jsonl"], {"out": "out.parquet"}, "not .parquet"),
        (["news.jsonl"], {"report": "report.pdf"}, "report.pdf"),
        ([], {}, "no input"),
    ],
)
def test_invalid_locations_are_refused(input_path, inputs, outputs, message):
    Path("link.jsonl").hardlink_to(input_path)
    with pytest.raises(InputError, match=message):
        run_to_completion(*inputs, **outputs)
    assert read_lines(input_path) == DOCUMENTS


def test_stateless_run_truncates_output_only_after_opening_inputs(input_path):
    Path("out.jsonl").write_text('{"id":"a","cluster":0}\n' * 10_000)
    with pytest.raises((InputError, OSError)):
        run_to_completion("missing.jsonl", out="out.jsonl")
    assert count_lines("out.jsonl") == 10_000
    run_to_completion(input_path, out="out.jsonl")
    assert get_ids(read_lines("out.jsonl")) == get_ids(DOCUMENTS)


def test_second_writer_of_output_file_is_refused(input_path):
    with follow_inputs(input_path, out="out.jsonl") as first:
        wait_until(lambda: first.counters.documents == 400)
        with pytest.raises(InputError, match="in use"):
            run_to_completion(input_path, out="out.jsonl")
    assert count_lines("out.jsonl") == 400


def test_submitted_writes_complete_after_commit():
    def submit_batch(start):
        batch = DOCUMENTS[start : start + 10]
        assignments = runner.submit(as_batch(batch)).result(60)
        assert assignments.id == get_ids(batch)
        assert Clusterer.load("state").document(batch[-1]["id"])

    with (
        run_in_background(create_serving_runner(state="state", out="out.jsonl")) as runner,
        ThreadPoolExecutor(4) as pool,
    ):
        list(pool.map(submit_batch, range(0, 200, 10)))
    assert sorted(get_ids(read_lines("out.jsonl"))) == sorted(get_ids(DOCUMENTS[:200]))
    assert runner.counters.waiting == 0
    with pytest.raises(BusyError, match="stopping"):
        runner.submit(as_batch("late"))


def test_pending_writes_are_bounded_and_complete_on_stop():
    with create_serving_runner() as runner:
        runner.MAX_PENDING_RECORDS = 15
        first = runner.submit(as_batch(DOCUMENTS[:10]))
        with pytest.raises(BusyError, match="10 records"):
            runner.submit(as_batch(DOCUMENTS[10:20]))
        runner.stop()
        runner.run()
    assert len(first.result(0)) == 10


def test_invalid_command_fails_its_call_and_is_not_logged():
    invalid_commands = [
        ("adopt", b"junk"),
        "junk",
        None,
        Ingest(["not a batch"]),
        ApplyMergePlan(b"junk"),
        ApplyMergePlan("not bytes"),
        MergeModel(b"junk"),
        MergeClusterIds(((0, 10_000),)),
        MergeClusterIds(((0, -1),)),
        MergeClusterIds(((0,),)),
        ReserveIdentifiers(2**63, 0),
        ReserveIdentifiers(0, 2**64),
        RepublishMemberships(0, (None,)),
        MergeModel(Clusterer(k=3).to_bytes()),
    ]
    with run_in_background(create_serving_runner(state="state")) as runner:
        runner.submit(as_batch(DOCUMENTS[:5]))
        for invalid_command in invalid_commands:
            assert isinstance(runner.submit(invalid_command).exception(60), InputError)
        runner.submit(as_batch(DOCUMENTS[5:10])).result(60)
        # The first entry asks for cluster rows for the archive.
        assert runner.committed_position.sequence == 3
        assert runner.counters.waiting == 0
        assert Clusterer.load("state").to_bytes() == runner.model.to_bytes()


def test_followed_file_grows_and_rotates_across_restart():
    Path("in").mkdir()
    arguments = {"out": "out.jsonl", "state": "state"}
    write_lines("in/a.jsonl", DOCUMENTS[:100])
    line = json.dumps(DOCUMENTS[100]) + "\n"
    with follow_inputs("in", **arguments) as runner, Path("in/a.jsonl").open("a") as file:
        print(line[:20], end="", file=file, flush=True)
        wait_until(lambda: runner.counters.documents == 100)
    with Path("in/a.jsonl").open("a") as file:
        file.write(line[20:])
    with follow_inputs("in", **arguments) as runner:
        write_lines("in/a.jsonl", DOCUMENTS[101:200], "a")
        Path("in/a.jsonl").rename("in/a.1.jsonl")
        write_lines("in/a.jsonl", DOCUMENTS[200:300])
        write_lines("in/b.jsonl", DOCUMENTS[300:])
        wait_until(lambda: runner.counters.documents >= 300)
    assert sorted(get_ids(read_lines("out.jsonl"))) == sorted(get_ids(DOCUMENTS))


def test_idle_stream_is_refined_checked_and_reported(input_path, caplog):
    caplog.set_level(logging.INFO, "textshoal")
    settings = {"k": 12, "upkeep_seconds": 0.1, "upkeep_documents": 10_000}
    report_options = {"report": "report.json", "report_seconds": 0.2}
    with follow_inputs(input_path, settings=settings, state="state", **report_options) as runner:
        wait_until(lambda: runner.model.stats().refinements and Path("report.json").exists())
        write_lines(input_path, [{"id": "no text"}], "a")
        wait_until(lambda: {"k check", "rejected", "status"} <= set(caplog.messages))
        # Wall-clock maintenance is logged as commands, so a replay gives the same model.
        wait_until(lambda: Clusterer.load("state").stats() == runner.model.stats())
    assert json.loads(Path("report.json").read_text())


def test_ingestion_continues_during_refit_and_report(monkeypatch):
    documents = generate_documents(1_500, 12)
    release_report, report_started = threading.Event(), threading.Event()
    get_due_command = Clusterer.get_due_command
    monkeypatch.setattr(Clusterer, "get_due_command", lambda _: None)
    monkeypatch.setattr(
        Clusterer, "check_k", lambda _: (report_started.set(), release_report.wait(60))
    )
    outputs = {"out": "out.jsonl", "events": "events.jsonl", "state": "state"}
    options = create_options(serve="127.0.0.1:0", report_seconds=0.01, **outputs)
    with run_in_background(Runner({"k": 12, "upkeep_documents": 10**6}, options)) as runner:
        runner.submit(as_batch(documents[:-200]))
        runner.submit(BeginMaintenance())
        assert report_started.wait(60)
        runner.submit(as_batch(documents[-200:])).result(30)
        release_report.set()
        wait_until(lambda: get_due_command(runner.model) == FinishMaintenance())
        runner.submit(FinishMaintenance()).result(60)
    assert sum(cluster.size for cluster in runner.model.clusters()) == len(documents)
    assert_exactly_once(documents, read_lines("out.jsonl"), read_lines("events.jsonl"), "state")


def test_sigterm_commits_and_takes_snapshot(input_path, start_process):
    Path("run.toml").write_text(
        'inputs = ["news.jsonl"]\nout = "out.jsonl"\nstate = "state"\nlog = "json"\nseed = 3\n'
    )
    run_to_completion(
        write_lines("first.jsonl", generate_documents(5, prefix="x")),
        settings={"seed": 3},
        state="state",
    )
    process = start_process(*TEXTSHOAL_ARGUMENTS, "run", "--config", "run.toml", "--follow")
    wait_until(lambda: count_lines("out.jsonl") == 400)
    process.send_signal(signal.SIGTERM)
    _, stderr = process.communicate(timeout=60)
    assert process.returncode == 0
    assert "resuming" in [json.loads(line)["message"] for line in stderr.splitlines()]
    assert max(Path("state").glob("log-*")).stat().st_size == 0


def test_standard_output_does_not_repeat_finished_run(input_path):
    first, second = (
        run_command("run", input_path, "--out", "-", "--state", "state") for _ in range(2)
    )
    assert (first.stdout.count("\n"), second.stdout) == (400, "")


def test_config_is_validated_and_overridden_by_flags():
    Path("run.toml").write_text('k = 3\nout = "a"\n[kafka]\ntls = true\ngroup = "g"\n')
    settings, loaded = config.load("run.toml", {"seed": 1}, {"out": "b", "kafka": {"group": "h"}})
    assert settings == {"k": 3, "seed": 1}
    assert (loaded.out, loaded.kafka.tls, loaded.kafka.group) == ("b", True, "h")
    for text, message in [("folow = true", "folow"), ("follow = 3", "follow"), ("k =", "run.toml")]:
        Path("run.toml").write_text(text)
        with pytest.raises(InputError, match=message):
            config.load("run.toml")
