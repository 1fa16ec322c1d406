"""The archive of a state directory, through the runner, the command and HTTP."""

import json
import shutil
import signal
from pathlib import Path
from unittest.mock import patch

import msgspec
import pytest
from compatibility.fixtures import FIXTURE_ROOT
from support import crash
from support.history import dump_archive, generate_operations, get_current_documents, query_archive
from support.runs import get_ids, read_lines, run_command, run_to_completion, write_lines

from textshoal import Clusterer, InputError, StateError
from textshoal._support import logs
from textshoal.cli import main

SETTINGS = {"window": 40, "upkeep_documents": 25}
DOCUMENTS = generate_operations(600, with_removals=False)
DOCUMENT_IDS = list(get_current_documents(DOCUMENTS))
ARCHIVE = "state/archive.sqlite"


def run_part(start, end, **options):
    path = write_lines(f"part-{start}.jsonl", DOCUMENTS[start:end])
    return run_to_completion(path, settings=SETTINGS, **{"state": "state"} | options)


def run_json(capfd, *arguments):
    capfd.readouterr()
    # The command would leave a handler on this test's standard error.
    with patch.object(logs, "configure"):
        assert not main([*map(str, arguments), "--json"])
    return [json.loads(line) for line in capfd.readouterr().out.splitlines()]


@pytest.mark.parametrize(
    "point", [*crash.ARCHIVE_POINTS, "after appending to the log", "while writing a snapshot"]
)
@pytest.mark.parametrize("initial_count", [0, 300])
def test_crash_leaves_the_archive_of_an_uninterrupted_run(start_process, point, initial_count):
    # The end of the input refines and publishes, so both runs must meet it at the same positions.
    reference = {"settings": SETTINGS, "state": "reference", "out": "reference.jsonl"}
    arguments = ["run", "in.jsonl", "--state=state", "--out=out.jsonl"]
    arguments += ["--window=40", "--upkeep-documents=25"]
    if initial_count:
        write_lines("in.jsonl", DOCUMENTS[:initial_count])
        run_to_completion("in.jsonl", settings=SETTINGS, state="state", out="out.jsonl")
        run_to_completion("in.jsonl", **reference)
    write_lines("in.jsonl", DOCUMENTS[initial_count:], "a")
    process = start_process(crash.__file__, point, *arguments)
    _, stderr = process.communicate(timeout=120)
    assert process.returncode == -signal.SIGKILL, f"{point} was not reached: {stderr}"
    assert run_command(*arguments).returncode == 0

    run_to_completion("in.jsonl", **reference)
    assert read_lines("out.jsonl") == read_lines("reference.jsonl")
    assert dump_archive(ARCHIVE) == dump_archive("reference/archive.sqlite")


def test_final_that_is_added_later_covers_all_history():
    run_part(0, 300)
    model = run_part(300, 600, final="final.jsonl").model
    expected = [{"id": id, "cluster": model.cluster_of(id)} for id in DOCUMENT_IDS]
    assert read_lines("final.jsonl") == expected
    assert None not in {row["cluster"] for row in expected}


def test_new_first_row_changes_no_other_assignment():
    documents = list(get_current_documents(DOCUMENTS).values())
    run_to_completion(write_lines("in.jsonl", documents), settings=SETTINGS, state="state")
    before = query_archive(ARCHIVE, "SELECT id, position FROM documents")
    write_lines("in.jsonl", [{"id": "new", "title": "harbour reopens"}, *documents])
    run_to_completion("in.jsonl", state="state")
    assert query_archive(ARCHIVE, "SELECT id, position FROM documents WHERE id != 'new'") == before
    assert Clusterer.load("state").stats().documents == len(documents) + 1


def test_loaded_model_never_changes_the_archive():
    run_part(0, 600)
    expected, model = dump_archive(ARCHIVE), Clusterer.load("state")
    model.add({"id": "new", "title": "harbour reopens"})
    assert model.remove(DOCUMENT_IDS[0]).counts.removals == 1
    assert model.document(DOCUMENT_IDS[0]) is None is not model.document(DOCUMENT_IDS[1])
    assert [cluster.size for cluster in model.clusters(query="harbour")] == [1]
    assert dump_archive(ARCHIVE) == expected


def test_archive_resumes_after_a_run_without_it(caplog):
    documents = [document | {"id": str(index)} for index, document in enumerate(DOCUMENTS)]
    for start, archive in (0, True), (200, False), (400, True):
        path = write_lines(f"{start}.jsonl", documents[start : start + 200])
        final = "final.jsonl" if start == 400 else None
        run_to_completion(path, settings=SETTINGS, state="state", archive=archive, final=final)
        assert Clusterer.load("state").document("0")
    assert get_ids(read_lines("final.jsonl")) == list(map(str, [*range(200), *range(360, 600)]))
    with pytest.raises(InputError, match="--final with --state needs the archive"):
        run_to_completion("0.jsonl", state="state", archive=False, final="final.jsonl")


def test_archive_of_another_run_is_refused_and_kept():
    run_part(0, 100)
    Path("new").mkdir()
    shutil.copy(ARCHIVE, "new")
    with pytest.raises(StateError, match="archive of another run"):
        run_part(0, 100, state="new")
    assert dump_archive("new/archive.sqlite") == dump_archive(ARCHIVE)


def test_format_1_state_fills_the_archive_from_its_ledger_and_window():
    shutil.copytree(FIXTURE_ROOT / "format-1" / "states" / "stopped", ".", dirs_exist_ok=True)
    expected, ledger = read_lines("final.jsonl"), Path("state/ledger.jsonl")
    # The ledger is all that remains of a document that has left the window.
    evicted = {"id": "evicted", "cluster": expected[0]["cluster"]}
    assignment = evicted | {"score": 0.5, "duplicate_of": None, "position": 0}
    ledger.write_text(json.dumps(assignment) + "\n" + ledger.read_text())
    model = run_to_completion(write_lines("empty.jsonl", []), state="state").model

    rows = query_archive(ARCHIVE, "SELECT id, cluster, headline FROM documents ORDER BY number")
    assert [{"id": id, "cluster": cluster} for id, cluster, _ in rows] == [evicted, *expected]
    assert all(headline == model.document(id).headline != "" for id, _, headline in rows[1:])
    assert not ledger.exists()


def test_sharded_state_covers_the_history_of_all_shards():
    Path("news").mkdir()
    documents = list(get_current_documents(DOCUMENTS).values())
    for index in range(8):
        write_lines(f"news/{index}.jsonl", documents[index::8])
    arguments = ["news", "--workers=2", "--window=40", "--state=state", "--final=final.jsonl"]
    assert run_command("run", *arguments).returncode == 0

    model, final = Clusterer.load("state"), read_lines("final.jsonl")
    assert sorted(get_ids(final)) == sorted(DOCUMENT_IDS)
    assert any(row["cluster"] % 2 for row in final)
    members = {cluster.id: model.members(cluster.id) for cluster in model.clusters()}
    assert {member.id: id for id, each in members.items() for member in each} == {
        row["id"]: model.cluster(row["cluster"]).id for row in final
    }
    assert [cluster.size for cluster in model.clusters()] == list(map(len, members.values()))
    [cluster, *_] = model.clusters(query=f'"{documents[0]["title"]}"')
    assert cluster.id == model.cluster_of(documents[0]["id"])


def test_command_python_and_http_agree(service, capfd):
    word = get_current_documents(DOCUMENTS)[DOCUMENT_IDS[0]]["title"].split()[0]
    time_range = {"since": "2026-03-02", "until": "2026-03-09T12:00Z"}
    names = {"http": {"query": "q"}, "command": {"query": "search", "min_size": "min-size"}}
    with service(SETTINGS, state="state") as client:
        client.post("documents", json=DOCUMENTS).raise_for_status()
        model = Clusterer.load("state")

        def assert_agree(expected, route, flags, arguments):
            expected = msgspec.json.decode(msgspec.json.encode(expected))
            parameters = {names["http"].get(name, name): each for name, each in arguments.items()}
            assert client.get(route, params=parameters).json() == expected != []
            flags += [f"--{names['command'].get(k, k)}={value}" for k, value in arguments.items()]
            rows = run_json(capfd, "clusters", "state", *flags)
            assert rows == (expected if isinstance(expected, list) else [expected])

        for arguments in (
            {"limit": 1_000},
            {"limit": 5, "offset": 30, "min_size": 2, "order": "recent"},
            {"limit": 5, **time_range},
            {"source": "beta.example", **time_range},
            {"query": word},
        ):
            assert_agree(model.clusters(**arguments), "clusters", [], arguments)
        id = model.cluster_of(DOCUMENT_IDS[0])
        arguments = {"order": "oldest", "limit": 3}
        members = model.members(id, **arguments)
        assert_agree(members, f"clusters/{id}/documents", [f"--id={id}"], arguments)
        timeline = model.timeline([id], interval="6h")
        assert_agree(timeline, f"clusters/{id}/timeline", [f"--id={id}"], {"interval": "6h"})

        stats = client.get("report.json").json()["stats"]
        assert stats["clusters"] + stats["expired"] == len(model.clusters()) > stats["window"]
        assert client.delete(f"documents/{DOCUMENT_IDS[0]}").json()["cluster"] == id
        assert client.get(f"documents/{DOCUMENT_IDS[0]}").status_code == 404


def test_command_lists_all_history_of_its_inputs(capfd):
    clusters = run_json(capfd, "clusters", write_lines("in.jsonl", DOCUMENTS), "--window=40")
    assert sum(cluster["size"] for cluster in clusters) == len(DOCUMENT_IDS)


@pytest.mark.parametrize(
    ("path", "name"),
    [
        ("clusters?sinse=2026", "sinse"),
        ("clusters?since=soon", "since"),
        ("clusters?source=a&source=b", "source"),
        ("stats?verbose=1", "verbose"),
        ("events?until=3", "until"),
    ],
)
def test_http_refuses_a_parameter_that_it_would_ignore(client, path, name):
    response = client.get(path)
    assert response.status_code == 422
    assert response.json()["detail"].startswith(name)
