"""SIGKILL at each crash point. Every restart has new input, and crashes at the next point."""

import signal
from pathlib import Path

import pytest
from support import crash
from support.corpora import generate_documents
from support.runs import (
    assert_exactly_once,
    read_lines,
    run_command,
    run_to_completion,
    write_lines,
)

CHANNELS = ("out", "events", "rejects")


def format_flags(**values):
    return [argument for name, value in values.items() for argument in (f"--{name}", value)]


def run_until_crash(start_process, point, *arguments):
    process = start_process(crash.__file__, point, "run", *arguments)
    _, stderr = process.communicate(timeout=120)
    assert process.returncode == -signal.SIGKILL, f"{point} was not reached: {stderr}"


@pytest.mark.parametrize("k", [None, 4])
def test_files_after_crashes_equal_reference_run(start_process, k):
    points = [*crash.FILE_POINTS, *crash.STATE_POINTS]
    documents = generate_documents(150 * len(points), 30, minutes=30)
    documents[200::400] = [{"id": "no text"}] * len(documents[200::400])
    outputs = {name: f"{name}.jsonl" for name in CHANNELS}
    arguments = ["in.jsonl", *format_flags(**outputs, state="state")]
    arguments += ["--k", k] if k else []
    for index, point in enumerate(points):
        write_lines("in.jsonl", documents[150 * index :][:150], "a")
        run_until_crash(start_process, point, *arguments)
    assert run_command("run", *arguments).returncode == 0

    reference = {name: f"reference-{name}.jsonl" for name in CHANNELS}
    run_to_completion("in.jsonl", settings={"k": k}, **reference)
    for name in CHANNELS:
        assert Path(outputs[name]).read_bytes() == Path(reference[name]).read_bytes() != b""
    assert not list(Path("state").glob(".*"))


def test_final_file_after_crashes_equals_reference_run(start_process):
    write_lines("in.jsonl", generate_documents(600, 30))
    arguments = ["in.jsonl", *format_flags(out="out.jsonl", state="state", final="final.jsonl")]
    for point in (
        "after appending to the log",
        "after the final refinement",
        "before the final file",
    ):
        run_until_crash(start_process, point, *arguments)
    assert run_command("run", *arguments).returncode == 0
    run_to_completion("in.jsonl", final="reference.jsonl")
    assert read_lines("final.jsonl") == read_lines("reference.jsonl")


@pytest.mark.kafka
def test_kafka_output_is_exactly_once_after_crashes(start_process, broker):
    points = [*crash.KAFKA_POINTS, *crash.STATE_POINTS, "between two outputs"]
    documents = generate_documents(90 * len(points), 30, minutes=30)
    input_topic, out, events = (
        broker.create_topic(3),
        broker.create_topic(3),
        broker.create_topic(3),
    )
    outputs = format_flags(
        out=broker.get_url(out), events=broker.get_url(events), rejects="rejects.jsonl"
    )
    arguments = [broker.get_url(input_topic), *outputs, "--state", "state"]
    for index, point in enumerate(points):
        broker.send_documents(input_topic, documents[90 * index :][:90])
        run_until_crash(start_process, point, *arguments)
    assert run_command("run", *arguments).returncode == 0
    assert_exactly_once(documents, broker.read_rows(out), broker.read_rows(events), "state")
