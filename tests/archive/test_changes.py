"""Resends, updates and removals of documents that have left the window."""

import threading
from collections import Counter
from pathlib import Path

import msgspec
import pytest
from support.corpora import generate_documents
from support.history import (
    HOUR_MS,
    create_batch,
    dump_archive,
    generate_operations,
    get_current_documents,
    query_archive,
)
from support.runs import create_options, rebuild_memberships, run_in_background

from textshoal import Clusterer, InputError, StateError
from textshoal._model import Model
from textshoal.archive import Archive
from textshoal.commands import Ingest, MergeClusterIds
from textshoal.consumers import Runner
from textshoal.results import ClusterRow
from textshoal.runtime.archiving import ArchiveSink

SETTINGS = {"window": 40, "upkeep_documents": 25}
OPERATIONS = generate_operations(600)


def apply_operations(model, operations, batch_size=50):
    """Return the output lines."""
    results = [
        model.execute(Ingest(create_batch(operations[start : start + batch_size])))
        for start in range(0, len(operations), batch_size)
    ]
    return collect_lines(results)


def collect_lines(results):
    return (
        b"".join(result.assignment_lines() for result in results),
        b"".join(result.event_lines() for result in results),
    )


def list_memberships(model):
    return {
        member.id: cluster.id
        for cluster in model.clusters()
        for member in model.members(cluster.id)
    }


@pytest.mark.parametrize(("k", "seed"), [(None, 0), (None, 1), (5, 2)])
def test_archive_equals_what_a_consumer_rebuilds(k, seed):
    operations = generate_operations(600, seed)
    model = Clusterer(k, archive="news.sqlite", **SETTINGS)
    results = [model.execute(Ingest(create_batch(operations))), model.refine()]
    events = [
        {name: getattr(event, name) for name in event.__struct_fields__}
        for result in results
        for event in result.events
    ]
    documents = get_current_documents(operations)
    consumer_view = rebuild_memberships(results[0].rows(), events)
    expected = {id: consumer_view[id] for id in documents}

    assert "moved" in {event["type"] for event in events}
    assert dict(query_archive("news.sqlite", "SELECT id, cluster FROM documents")) == expected
    assert list_memberships(model) == expected
    assert {cluster.id: cluster.size for cluster in model.clusters()} == Counter(expected.values())
    for cluster in model.clusters(expired=False):
        assert cluster.size == len(model.members(cluster.id))
    stats = model.stats()
    assert stats.documents == len(documents) > 5 * stats.window
    assert stats.clusters + stats.expired == len(set(expected.values()))
    for id, document in documents.items():
        member = model.document(id)
        assert member.cluster == expected[id]
        assert (member.headline, member.time) == (document["title"], document["time"])
        assert (member.source, member.url) == (document["source"], document["url"])
    for event in events:
        if event["type"] == "merged" and (cluster := model.cluster(event["into"])):
            assert model.cluster(event["cluster"]).id == cluster.id


@pytest.mark.parametrize("batch_size", [1, 7, 600])
def test_batch_size_changes_neither_output_nor_archive(batch_size):
    expected = apply_operations(Clusterer(archive="expected.sqlite", **SETTINGS), OPERATIONS)
    model = Clusterer(archive="actual.sqlite", **SETTINGS)
    assert apply_operations(model, OPERATIONS, batch_size) == expected
    assert dump_archive("actual.sqlite") == dump_archive("expected.sqlite")


def test_run_with_delayed_delivery_equals_python_api_and_its_own_replay(monkeypatch):
    """The archive commits nothing until several batches have been applied."""
    expected = apply_operations(Clusterer(archive="expected.sqlite", **SETTINGS), OPERATIONS)
    write, may_write = ArchiveSink.write, threading.Event()
    monkeypatch.setattr(ArchiveSink, "write", lambda *args: may_write.wait() and write(*args))
    add_pending_output = ArchiveSink.add_pending_output

    def release_after_ten_entries(sink, output):
        add_pending_output(sink, output)
        if output.position.sequence == 10:
            may_write.set()

    monkeypatch.setattr(ArchiveSink, "add_pending_output", release_after_ten_entries)
    runner = Runner(SETTINGS, create_options(serve="0", state="state"))
    with run_in_background(runner):
        futures = [
            runner.submit(create_batch(OPERATIONS[start : start + 10]))
            for start in range(0, 600, 10)
        ]
        assert collect_lines([future.result() for future in futures]) == expected
        # This replays the log, which verifies its output without reading the archive.
        assert Clusterer.load("state").get_version() == runner.model.get_version()
    assert dump_archive("state/archive.sqlite")[0] == dump_archive("expected.sqlite")[0]


def test_cluster_keeps_its_description_after_the_window_until_it_loses_a_document():
    documents = list(get_current_documents(OPERATIONS).values())
    model = Clusterer(archive=True, **SETTINGS)
    rows = msgspec.json.Decoder(ClusterRow).decode_lines(model.add(documents).cluster_lines())
    last_rows = {row.id: row for row in rows}.values()
    ended = [row for row in last_rows if row.size > 1 and not Model.cluster(model, row.id)]
    assert len(ended) > 10
    for row in ended:
        cluster = model.cluster(row.id)
        for name in (
            "size",
            "status",
            "headline",
            "url",
            "summary",
            "label",
            "terms",
            "source_counts",
        ):
            assert getattr(cluster, name) == getattr(row, name)
    model.remove(row.headline_id)
    cluster = model.cluster(row.id)
    assert (cluster.size, cluster.summary) == (row.size - 1, "")
    assert cluster.headline_id not in (None, row.headline_id)


def test_merge_moves_the_documents_that_have_left_the_window():
    model = Clusterer(archive=True, window=40, refine=False)
    model.add(generate_documents(200, 3, length=60))
    first, second, third = model.clusters(3)
    model.execute(MergeClusterIds(((third.id, second.id), (second.id, first.id))))
    size = first.size + second.size + third.size
    assert (model.cluster(third.id).id, model.cluster(third.id).size) == (first.id, size)
    assert len(model.members(third.id)) == size > 100
    assert model.stats().clusters + model.stats().expired == len(model.clusters())


def test_resend_of_everything_changes_nothing():
    model = Clusterer(archive=True, **SETTINGS)
    apply_operations(model, OPERATIONS)
    documents, version = get_current_documents(OPERATIONS), model.get_version()
    result = model.add(list(documents.values()))
    assert model.get_version() == version
    assert dict(zip(result.id, result.cluster.tolist(), strict=True)) == list_memberships(model)


@pytest.mark.parametrize("archive", [False, True])
def test_removal_is_reported_only_if_it_happened(archive):
    model = Clusterer(archive=archive, **SETTINGS)
    apply_operations(model, OPERATIONS)
    oldest_id = next(iter(get_current_documents(OPERATIONS)))
    model.add({"id": "latest", "text": "harbour reopens"})
    result = model.remove(["latest", "latest", "unknown", oldest_id])
    assert [row["removed"] for row in result.rows()] == [True, False, False, archive]
    assert (result.counts.removals, result.counts.documents) == (1 + archive, 0)
    assert model.document(oldest_id) is None


def test_saved_model_continues_its_archive():
    expected = Clusterer(archive="expected.sqlite", **SETTINGS)
    apply_operations(expected, OPERATIONS)
    model = Clusterer(archive="news.sqlite", **SETTINGS)
    apply_operations(model, OPERATIONS[:300])
    model.save("news.model")
    model.close()
    apply_operations(Clusterer.load("news.model", archive="news.sqlite"), OPERATIONS[300:])
    assert dump_archive("news.sqlite") == dump_archive("expected.sqlite")


def test_archive_is_rolled_back_only_when_an_older_model_changes():
    documents = list(get_current_documents(generate_operations(400, with_removals=False)).values())
    model = Clusterer(archive="news.sqlite", **SETTINGS)
    model.add(documents[:150])
    model.save("news.model")
    model.add(documents[150:])
    older = Clusterer.load("news.model", archive="news.sqlite")
    assert len(list_memberships(model)) == len(documents)

    older.add(documents[150:200])
    assert list_memberships(older).keys() == {document["id"] for document in documents[:200]}
    assert sum(cluster.size for cluster in older.clusters()) == 200
    with pytest.raises(StateError, match="another model has written"):
        model.add("harbour reopens")


def test_unrelated_file_is_never_taken_as_the_archive():
    Clusterer(archive="news.sqlite").add("harbour reopens")
    Path("other.sqlite").touch()
    query_archive("other.sqlite", "CREATE TABLE notes (line)")
    Path("notes.txt").write_text("not a database, " * 20)
    for name, message in [
        ("news.sqlite", "archive of another model"),
        ("other.sqlite", "not a textshoal archive"),
        ("notes.txt", "not a database"),
    ]:
        content = Path(name).read_bytes()
        with pytest.raises(StateError, match=f"{name}.*{message}"):
            Clusterer(archive=name)
        assert Path(name).read_bytes() == content
    with pytest.raises(InputError, match="archive_days needs archive"):
        Clusterer(archive_days=3)


def test_failed_write_is_repeated_by_the_next_call(monkeypatch):
    apply_operations(Clusterer(archive="expected.sqlite", **SETTINGS), OPERATIONS)
    model = Clusterer(archive="news.sqlite", **SETTINGS)

    def fail(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Archive, "_enforce_retention", fail)
        with pytest.raises(KeyboardInterrupt):
            apply_operations(model, OPERATIONS[:200], 200)
    apply_operations(model, OPERATIONS[200:])
    assert dump_archive("news.sqlite") == dump_archive("expected.sqlite")


def test_retention_deletes_old_documents_with_their_clusters_and_index_entries():
    documents = list(get_current_documents(OPERATIONS).values())
    documents.sort(key=lambda document: document["time"])
    model = Clusterer(archive="news.sqlite", archive_days=5, **SETTINGS)
    apply_operations(model, documents)
    rows, clusters, postings, descriptions = dump_archive("news.sqlite")
    kept_ids, clock = {row[2] for row in rows}, model.stats().clock
    for document in documents:
        age_hours = (clock - document["time"]) / HOUR_MS
        # A pass runs once in each day of event time.
        if not 5 * 24 < age_hours <= 6 * 24:
            assert (document["id"] in kept_ids) == (age_hours <= 5 * 24)
    assert {row[0] for row in descriptions} <= {row[0] for row in clusters}
    assert {posting[1] for posting in postings} == {row[0] for row in rows}
    assert {cluster.id for cluster in model.clusters()} == {row[3] for row in rows}
    assert model.stats().clusters + model.stats().expired == len(model.clusters())


def test_merge_adds_the_other_window_and_keeps_the_history():
    model, other = Clusterer(archive=True, **SETTINGS), Clusterer(**SETTINGS)
    apply_operations(model, OPERATIONS)
    other.add([{"id": "other", "text": "harbour reopens after the storm"}])
    model.merge(other)
    assert list_memberships(model).keys() == {*get_current_documents(OPERATIONS), "other"}
    assert [cluster.size for cluster in model.clusters(query="harbour")] == [1]


@pytest.mark.parametrize("was_removed", [False, True])
def test_erasure_leaves_no_trace_in_any_file(was_removed):
    def create_version(word):
        return {"id": "qxid", "title": f"{word} sighted", "source": "qxsource", "url": "qxurl"}

    def find_traces():
        content = b"".join(path.read_bytes() for path in Path().glob("news.sqlite*"))
        # The index stores a term without the prefix that it shares with the one before.
        words = ("qxid", "qxsource", "qxurl", "irstwomb", "econdwomb")
        return [word for word in words if word.encode() in content]

    model = Clusterer(archive="news.sqlite", **SETTINGS)
    model.add(create_version("qxfirstwomb"))
    apply_operations(model, OPERATIONS[:300])
    model.add(create_version("qxsecondwomb"))
    apply_operations(model, OPERATIONS[300:])
    if was_removed:
        model.remove("qxid")
    expected = {id: cluster for id, cluster in list_memberships(model).items() if id != "qxid"}
    assert len(find_traces()) >= 4

    Archive(Path("news.sqlite")).erase_documents(["qxid"])
    assert find_traces() == []
    assert list_memberships(model) == expected
    assert query_archive("news.sqlite", "PRAGMA integrity_check") == [("ok",)]


def test_erasure_promotes_the_oldest_duplicate():
    model = Clusterer(archive="news.sqlite")
    model.add([{"id": id, "text": "harbour reopens after the storm"} for id in "abc"])
    Archive(Path("news.sqlite")).erase_documents(["a"])
    rows = query_archive("news.sqlite", "SELECT id, duplicate_of FROM documents")
    assert rows == [("b", None), ("c", "b")]
    assert query_archive("news.sqlite", "SELECT size, distinct_count FROM clusters") == [(2, 1)]
