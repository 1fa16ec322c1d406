"""Record keys, tombstones and compacted input topics."""

import json
import random
import shutil
from pathlib import Path

import pytest
from support.runs import get_ids, read_lines, run_command, run_to_completion, wait_until

from textshoal.connectors.kafka import key_index
from textshoal.connectors.kafka.key_index import KeyIndex

KEY_FORMATS = {
    "text": lambda index: b"key-%d" % index,
    "json": lambda index: b'{"id":%d}' % index,
    "int64": lambda index: (index + 120).to_bytes(8),
}


def encode(document):
    return json.dumps(document).encode()


def find_stored_ids(model, documents):
    return [document["id"] for document in documents if model.document(document["id"])]


@pytest.mark.kafka
@pytest.mark.parametrize("create_key", KEY_FORMATS.values(), ids=KEY_FORMATS)
def test_tombstone_removes_the_last_document_of_its_key(broker, documents, create_key):
    topic = broker.create_topic(2)
    records = [(create_key(index), encode(documents[index])) for index in range(10)]
    records += [(create_key(9), encode(documents[10])), (create_key(0), None)]
    broker.send_records(topic, records)
    run_to_completion(broker.get_url(topic), state="state", out="out.jsonl")
    broker.send_records(topic, [(create_key(9), None)])
    model = run_to_completion(broker.get_url(topic), state="state", out="out.jsonl").model
    assert find_stored_ids(model, documents) == get_ids(documents[1:10])
    assert get_ids(row for row in read_lines("out.jsonl") if row.get("removed")) == ["d0", "d10"]


@pytest.mark.kafka
def test_key_index_ahead_of_the_log_gives_the_same_removals(broker, documents):
    topic = broker.create_topic()
    broker.send_records(topic, [(b"key", encode(documents[0]))])
    run_to_completion(broker.get_url(topic), state="crashed")
    shutil.copytree("crashed", "ahead")
    broker.send_records(topic, [(b"key", None), (b"key", encode(documents[1]))])
    run_to_completion(broker.get_url(topic), state="ahead")
    shutil.copy(Path("ahead", key_index.KEY_INDEX_FILE), "crashed")
    assert find_stored_ids(
        run_to_completion(broker.get_url(topic), state="crashed").model, documents
    ) == ["d1"]


@pytest.mark.kafka
def test_keys_survive_resharding(broker, documents):
    topic = broker.create_topic(4)
    keys = [b"key-%d" % index for index in range(20)]
    broker.send_records(topic, zip(keys, map(encode, documents), strict=False))
    run_to_completion(broker.get_url(topic), state="state")
    broker.send_records(topic, [(key, None) for key in keys])
    result = run_command("run", broker.get_url(topic), "--state=state", "--workers=2", "--reshard")
    rows = [json.loads(line) for line in result.stdout.splitlines()]
    assert sorted(get_ids(rows)) == sorted(get_ids(documents[:20])), result.stderr


@pytest.mark.kafka
def test_records_that_replace_each_other_are_counted(broker, documents):
    topic = broker.create_topic()
    records = [(b"publisher", encode({"text": row["text"]})) for row in documents[:100]]
    # An unchanged resend replaces nothing.
    broker.send_records(topic, [*records, records[-1]])
    stderr = run_command("run", broker.get_url(topic)).stderr
    assert "99 replacements" in stderr
    assert '--id-field ""' in stderr


@pytest.mark.kafka
def test_empty_id_field_stops_keys_being_ids(broker, documents):
    topic = broker.create_topic()
    records = [(b"publisher", encode({"text": row["text"]})) for row in documents[:20]]
    broker.send_records(topic, [*records, (b"publisher", None)])
    model = run_to_completion(broker.get_url(topic), read={"id_field": ""}).model
    expected = [{"id": f"{topic}/0/{offset}"} for offset in range(20)]
    assert find_stored_ids(model, expected) == get_ids(expected[:19])


@pytest.mark.kafka
def test_compacted_topic_is_read_across_its_offset_gaps(broker, documents):
    configs = {"cleanup.policy": "compact", "min.cleanable.dirty.ratio": "0", "segment.ms": "1"}
    topic = broker.create_topic(configs=configs)
    broker.send_documents(topic, documents[:10])
    run_to_completion(broker.get_url(topic), state="state")
    broker.send_documents(topic, documents[10:40])
    updates = [
        row | {"text": other["text"]}
        for row, other in zip(documents[5:25], documents[100:120], strict=True)
    ]
    broker.send_documents(topic, updates)
    broker.send_records(topic, [(b"d0", None), (b"d30", None)])
    # The active segment is never compacted.
    broker.send_documents(topic, documents[40:41])
    wait_until(lambda: len(broker.read_records(topic)) == 41)
    expected = [row["id"] for row in documents[:41] if row["id"] not in ("d0", "d30")]
    for state in "state", None:
        assert (
            find_stored_ids(run_to_completion(broker.get_url(topic), state=state).model, documents)
            == expected
        )


def test_pruned_index_agrees_with_a_dictionary(tmp_path, monkeypatch):
    monkeypatch.setattr(key_index, "PRUNE_INTERVAL_SECONDS", 0)
    rng, partition, history = random.Random(0), ("news", 0), []
    index = KeyIndex(tmp_path)
    for start in range(0, 400, 10):
        offsets = range(start, start + 10)
        rows = [(b"%d" % rng.randrange(8), offset, f"id-{offset}") for offset in offsets]
        index.insert(partition, rows)
        history += rows
        committed_offset = max(start - 15, 0)
        index.prune({partition: committed_offset})
        for key, offset, _ in history[committed_offset:]:
            expected = {key: document_id for key, _, document_id in history[:offset]}.get(key)
            assert index.get_document_id(partition, key, offset) == expected
    assert index.get_document_id(partition, history[0][0], 1) is None
    index.close()
