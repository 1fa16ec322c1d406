"""Erasure, checked by searching every byte that is stored."""

import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from support import crash
from support.changelogs import assert_table_matches, generate_sourced_documents
from support.erasure import SECRET, find_traces
from support.runs import (
    follow_inputs,
    read_lines,
    rebuild_memberships,
    run_to_completion,
    wait_until,
    write_lines,
)

from textshoal import Clusterer, StateError
from textshoal.archive import database
from textshoal.cli import main

DOCUMENTS = generate_sourced_documents(400, 12)
OUTPUTS = {"out": "out.jsonl", "events": "events.jsonl", "clusters_out": "clusters.jsonl"}
PURGE_ARGUMENTS = ["purge", "state", "--id", SECRET["id"]]


def run_with_secret(settings=None, secret=SECRET, **options):
    records = [*DOCUMENTS[:100], secret, *DOCUMENTS[100:]]
    write_lines("in.jsonl", records)
    options = {"state": "state", "read": {"keep_fields": ["note"]}} | OUTPUTS | options
    run_to_completion("in.jsonl", settings=settings, **options)
    assert find_traces("state")
    return options


def assert_run_continues(options):
    later = generate_sourced_documents(50, 12, seed=1, prefix="later")
    write_lines("in.jsonl", later, "a")
    run_to_completion("in.jsonl", **options)
    assignments = read_lines("out.jsonl")
    assert [row.get("removed") for row in assignments if row["id"] == SECRET["id"]] == [None, True]
    memberships = rebuild_memberships(assignments, read_lines("events.jsonl"))
    assert_table_matches(read_lines("clusters.jsonl"), DOCUMENTS + later, memberships)
    last_rows = {row["id"]: row for row in read_lines("clusters.jsonl")}
    assert not find_traces(json.dumps(last_rows).encode())
    assert not find_traces("state")


@pytest.mark.parametrize(
    "settings", [{}, {"window": 100}, {"k": 5}, {"k": 5, "window": 100}], ids=str
)
@pytest.mark.parametrize(
    "shared_text", ["", " ".join([DOCUMENTS[99]["text"]] * 3)], ids=["alone", "in a story"]
)
def test_purge_leaves_no_byte(settings, shared_text, capsys):
    options = run_with_secret(settings, SECRET | {"text": f"{SECRET['text']} {shared_text}"})
    assert main([*PURGE_ARGUMENTS, "--id", "unknown", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result == {"purged": [SECRET["id"]], "not_found": ["unknown"]}
    assert not find_traces("state")
    assert Clusterer.load("state").stats().documents == len(DOCUMENTS)
    assert_run_continues(options)


@pytest.mark.parametrize("later", [{"op": "d"}, {"text": "A harmless new version"}], ids=str)
def test_purge_reaches_earlier_versions(later):
    options = run_with_secret({"window": 100})
    write_lines("in.jsonl", [{"id": SECRET["id"]} | later], "a")
    run_to_completion("in.jsonl", **options)
    assert main(PURGE_ARGUMENTS) == 0
    assert not find_traces("state")


@pytest.mark.parametrize("point", crash.PURGE_POINTS)
def test_next_run_completes_an_interrupted_purge(point):
    options = run_with_secret()
    assert (
        subprocess.run([sys.executable, crash.__file__, point, *PURGE_ARGUMENTS]).returncode == -9
    )
    assert find_traces("state")
    assert_run_continues(options)


def test_purge_of_a_copy_leaves_the_outputs_of_the_original():
    run_with_secret()
    shutil.copytree("state", "backup")
    output = Path("out.jsonl").read_bytes()
    assert main(["purge", "backup", "--id", SECRET["id"]]) == 0
    assert not find_traces("backup")
    assert Path("out.jsonl").read_bytes() == output


def test_live_purge_reports_a_blocking_reader_and_can_be_repeated(monkeypatch, capsys):
    monkeypatch.setattr(database, "BUSY_TIMEOUT_SECONDS", 0.1)
    with follow_inputs(write_lines("in.jsonl", [SECRET, *DOCUMENTS]), state="state") as runner:
        wait_until(lambda: runner.counters.documents > len(DOCUMENTS))
        assert main(PURGE_ARGUMENTS) == 1
        assert "POST /purge" in capsys.readouterr().err
        with closing(sqlite3.connect("state/archive.sqlite", autocommit=False)) as reader:
            reader.execute("SELECT count(*) FROM documents").fetchall()
            with pytest.raises(StateError, match="incomplete"):
                runner.purge([SECRET["id"]]).result()
        runner.purge([SECRET["id"]]).result()
        assert not find_traces("state")


def test_purge_refuses_other_directories():
    assert main(PURGE_ARGUMENTS) == 1
    assert not Path("state").exists()
