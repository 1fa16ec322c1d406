"""`--clusters-out`, `--publish-moves` and `--keep-fields`. All texts are model-written."""

import csv
import json
import subprocess
import sys
from pathlib import Path

import msgspec
import pytest
from support import crash
from support.changelogs import assert_table_matches, generate_sourced_documents, get_last_rows
from support.runs import (
    follow_inputs,
    read_lines,
    rebuild_memberships,
    run_to_completion,
    wait_until,
    write_lines,
)

from textshoal import Clusterer, InputError
from textshoal.commands import ConfigureOutputs, PublishClusters
from textshoal.results import ClusterRow

OUTPUTS = {"out": "out.jsonl", "events": "events.jsonl", "clusters_out": "clusters.jsonl"}


@pytest.fixture(scope="module")
def documents():
    return generate_sourced_documents(2_300)


def read_memberships():
    return rebuild_memberships(read_lines("out.jsonl"), read_lines("events.jsonl"))


@pytest.mark.parametrize(
    "settings", [{}, {"window": 150}, {"expire_days": 0.5}, {"k": 8, "window": 400}], ids=str
)
def test_last_rows_are_the_current_table(documents, settings):
    removals = [{"id": each["id"], "op": "d"} for each in documents[-100::3]]
    path = write_lines("in.jsonl", documents + removals)
    model = run_to_completion(path, settings=settings, final="final.jsonl", **OUTPUTS).model
    rows = read_lines("clusters.jsonl")
    assert_table_matches(rows, documents, read_memberships())
    table = get_last_rows(msgspec.to_builtins(msgspec.convert(rows, list[ClusterRow])))
    active_ids = {cluster.id for cluster in model.clusters() if not cluster.expired}
    assert {key for key, row in table.items() if row["status"] == "active"} == active_ids
    titles = {each["id"]: each["title"] for each in documents}
    removed_ids = {each["id"] for each in removals}
    for row in table.values():
        if row["size"]:
            assert row["headline"] == titles[row["headline_id"]]
            assert row["headline_id"] not in removed_ids


def test_output_is_independent_of_batches_threads_and_restarts(documents):
    def collect_output(batch_size, threads):
        model = Clusterer(window=700, threads=threads, keep_fields=["label"])
        results = [model.execute(ConfigureOutputs(("test",), publish_moves=True))]
        for start in range(0, len(documents), batch_size):
            results.append(model.add(documents[start : start + batch_size]))
            model = Clusterer.from_bytes(model.to_bytes(), threads)
        results.append(model.execute(PublishClusters()))
        return (
            b"".join(result.cluster_lines() for result in results),
            b"".join(result.assignment_lines() for result in results),
        )

    expected = collect_output(len(documents), 1)
    assert b'"merged"' in expected[0]
    assert b'"moved"' in expected[1]
    assert collect_output(333, 2) == expected


def test_rows_need_a_consumer_and_never_affect_clustering(documents):
    plain, publishing = Clusterer(), Clusterer()
    publishing.execute(ConfigureOutputs(("test",)))
    expected, actual = plain.add(documents), publishing.add(documents)
    assert (actual.rows(), actual.events) == (expected.rows(), expected.events)
    assert actual.cluster_lines()
    assert not expected.cluster_lines()


@pytest.mark.parametrize(
    "point", ["after appending to the log", "while writing an output", "after rotating the log"]
)
def test_crash_changes_no_byte(documents, point):
    path = write_lines("in.jsonl", documents)
    run_to_completion(path, out="expected-out.jsonl", clusters_out="expected.jsonl")
    arguments = ["run", path, "--state=state", "--out=out.jsonl", "--clusters-out=clusters.jsonl"]
    assert subprocess.run([sys.executable, crash.__file__, point, *arguments]).returncode == -9
    run_to_completion(path, state="state", out="out.jsonl", clusters_out="clusters.jsonl")
    assert Path("clusters.jsonl").read_bytes() == Path("expected.jsonl").read_bytes()


def test_new_destination_gets_the_whole_table_once(documents):
    path = write_lines("in.jsonl", documents[:600])
    run_to_completion(path, state="state", out="out.jsonl", events="events.jsonl")
    for name in "first.jsonl", "first.jsonl", "second.jsonl":
        run_to_completion(path, state="state", **OUTPUTS | {"clusters_out": name})
        rows = read_lines(name)
        assert len(rows) == len(get_last_rows(rows))
        assert_table_matches(rows, documents, read_memberships())


def test_live_run_publishes_without_further_input(documents):
    with follow_inputs(write_lines("in.jsonl", documents[:5]), **OUTPUTS):
        wait_until(lambda: sum(row["size"] for row in read_lines("clusters.jsonl")) == 5)


def test_last_assignment_has_the_current_cluster(documents):
    path = write_lines("in.jsonl", documents)
    model = run_to_completion(path, out="out.jsonl", final="final.jsonl", publish_moves=True).model
    rows = read_lines("out.jsonl")
    assert [row["id"] for row in rows if "moved" not in row] == [each["id"] for each in documents]
    assert len(rows) > len(documents)
    expected = {each["id"]: model.cluster_of(each["id"]) for each in documents}
    assert {row["id"]: row["cluster"] for row in rows} == expected
    assert {row["id"]: row["cluster"] for row in read_lines("final.jsonl")} == expected


KEPT = {"tags": ["a", "b"], "meta.rank": 2**70, "note": "=1+1", "absent": None}
KEPT_RECORD = {"id": "a", "text": "Harbor bridge closes", "tags": ["a", "b"], "Note": "=1+1"} | {
    "meta": {"rank": 2**70}
}


def test_kept_fields_keep_their_values_in_every_output():
    Path("in.json").write_text(json.dumps([KEPT_RECORD], indent=2))
    for _ in range(2):
        run_to_completion("in.json", read={"keep_fields": list(KEPT)}, **OUTPUTS)
    assert read_lines("out.jsonl")[0]["fields"] == read_lines("clusters.jsonl")[0]["fields"] == KEPT
    assert Clusterer().add([KEPT_RECORD], keep_fields=list(KEPT)).rows()[0]["fields"] == KEPT


def test_kept_fields_of_tables():
    pandas = pytest.importorskip("pandas")
    table = pandas.DataFrame({"text": ["Harbor bridge closes"], "desk": ["city"]})
    table.to_csv("in.csv")
    table.to_parquet("in.parquet")
    for path in "in.csv", "in.parquet":
        run_to_completion(path, read={"keep_fields": ["desk"]}, out="out.jsonl")
        assert read_lines("out.jsonl")[0]["fields"] == {"desk": "city"}
    assert Clusterer(keep_fields=["desk"]).add(table).rows()[0]["fields"] == {"desk": "city"}


def test_csv_output_has_a_column_for_each_kept_field():
    path = write_lines("in.jsonl", [KEPT_RECORD | {"source": "wire"}])
    options = {"out": "out.csv", "clusters_out": "clusters.csv", "state": "state"}
    for _ in range(2):
        run_to_completion(path, read={"keep_fields": list(KEPT)}, **options)
    [row] = csv.DictReader(Path("clusters.csv").read_text().splitlines())
    assert json.loads(row["source_counts"]) == {"wire": 1}
    assert (row["fields.tags"], row["fields.note"]) == ('["a","b"]', "'=1+1")
    with pytest.raises(InputError, match="has other columns"):
        run_to_completion(path, **options)


def test_oversized_kept_fields_are_rejected():
    result = Clusterer(keep_fields=["blob"]).add([{"text": "Bridge closes", "blob": "x" * 70_000}])
    assert "keep_fields exceed" in result.rejects[0].reason
