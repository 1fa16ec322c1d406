"""Record `format-1/`. Needs textshoal 0.1.0, whose internal names it uses, and Linux.

    python -m compatibility.record_format_1 OUTPUT_DIRECTORY    # in tests/

README.md describes each fixture. The committed fixtures are never recorded again.
"""

import contextlib
import json
import multiprocessing
import os
import pickle
import signal
import sys
import tempfile
import threading
import time
from pathlib import Path

import msgspec
import psutil
from compatibility.corpus import add_vectors, generate_documents, get_time
from compatibility.fixtures import (
    INPUT_DIRECTORY,
    OUTPUT_FILES,
    create_matrix,
    describe_model,
    run_shards,
    run_to_completion,
)
from support.broker import Broker
from textshoal.consumers.state.layout import Layout
from textshoal.consumers.state.log import LogWriter

from textshoal import Clusterer, _core, batch, features
from textshoal.consumers import Runner, RunOptions

DOCUMENTS = generate_documents(120)
INPUT_PATH = f"{INPUT_DIRECTORY}/news.jsonl"
MODEL_SETTINGS = {
    "stories": {},
    "stories-undated": {},
    "stories-small-window": {"window": 50},
    "stories-no-refine": {"refine": False},
    "stories-user-terms": {"stop_words": ["worried"], "synonyms": {"welders": "engineers"}},
    "stories-projected": {"reduce": "achlioptas", "dimensions": 128},
    "stories-vectors": {},
    "stories-text-and-vectors": {},
    "topics": {"k": 7},
    "topics-auto": {"k": "auto"},
    "topics-fpf": {"k": 7, "method": "fpf"},
    "topics-som": {"k": 16, "method": "som", "dimensions": 64},
    "topics-lsi": {"k": 7, "reduce": "lsi", "dimensions": 8, "select": "df"},
    "topics-vectors": {"k": 7},
}


def write_json(path, value):
    Path(path).write_text(json.dumps(value, ensure_ascii=False) + "\n", "utf-8")


def append_lines(path, rows):
    with Path(path).open("a", encoding="utf-8") as file:
        file.writelines(json.dumps(row) + "\n" for row in rows)


def build_model(name, settings):
    """Build a model that has an expired story, a duplicate, a replacement and a removal."""
    model, documents = Clusterer(**settings), DOCUMENTS[:70]
    documents = [
        document | {"source": f"Gazette {index % 3}", "url": f"https://news.example/{index}"}
        for index, document in enumerate(documents)
    ]
    last = documents[-1]
    documents += [last | {"id": f"{last['id']}-duplicate"}]
    replacement = next(d for d in DOCUMENTS[70:] if d["label"] == documents[-4]["label"])
    documents += [replacement | {"id": documents[-4]["id"], "time": last["time"]}]
    if name == "stories":
        expired = {"id": "expired", "title": "Pumpkins are weighed", "time": get_time(-100_000)}
        documents.insert(0, expired)
    if name.endswith("undated"):
        documents = [document | {"time": None} for document in documents]
    if name.endswith("vectors"):
        documents = add_vectors(documents, keep_text="text" in name)
    model.add(documents)
    model.remove(DOCUMENTS[60]["id"])
    return model


def record_models():
    models = {name: build_model(name, settings) for name, settings in MODEL_SETTINGS.items()}
    # A refit of 512 or more distinct documents stays pending for a quarter as many again.
    refitting = models["topics-mid-refit"] = Clusterer(k=7, upkeep_documents=900)
    refitting.add(generate_documents(910, sentence_count=2))
    assert refitting._engine.upkeep_state() in ("running", "ready")
    for name, model in models.items():
        model.save(f"{name}.model")
        write_json(f"{name}.json", describe_model(model))


def record_pickles():
    model = build_model("stories", {})
    Path("Clusterer.pickle").write_bytes(pickle.dumps(model))
    write_json("Clusterer.json", describe_model(model))

    analyzer = batch.TextAnalyser().fit(DOCUMENTS)
    Path("TextAnalyser.pickle").write_bytes(pickle.dumps(analyzer))
    write_json("TextAnalyser.json", analyzer.get_feature_names_out().tolist())

    matrix, labels = create_matrix()
    clusterers = ["FPF", "PAM", "KMeans", "MultiViewpoint", "Agglomerative", "Divisive"]
    estimators = [getattr(batch, name)(3) for name in clusterers]
    estimators += [batch.OverlapMixture(3, dimensions=3), batch.SOM((3, 3))]
    estimators += [getattr(features, name)() for name in features.__all__]
    expected = {}
    for estimator in estimators:
        name = type(estimator).__name__
        estimator.fit(matrix, labels)
        Path(f"{name}.pickle").write_bytes(pickle.dumps(estimator))
        if hasattr(estimator, "get_support"):
            expected[name] = {"support": estimator.get_support().tolist()}
        else:
            expected[name] = {"labels": estimator.labels_.tolist()}
            if hasattr(estimator, "predict"):
                expected[name]["predictions"] = estimator.predict(matrix).tolist()
    write_json("estimators.json", expected)


def describe_state():
    write_json("expected.json", describe_model(Clusterer.load("state")))
    for lock in Path().rglob("lock"):
        lock.unlink()


def run_until_killed(function, *arguments):
    process = multiprocessing.get_context("spawn").Process(target=function, args=arguments)
    process.start()
    process.join()
    assert process.exitcode == -signal.SIGKILL


def kill_self():
    """Kill this process and its Dask workers, so that none of them takes a snapshot."""
    for child in psutil.Process().children(recursive=True):
        child.kill()
    os.kill(os.getpid(), signal.SIGKILL)


def record_stopped_state():
    for documents in DOCUMENTS[:20], DOCUMENTS[20:100]:
        append_lines(INPUT_PATH, documents)
        run_to_completion({}, inputs=[INPUT_PATH], **OUTPUT_FILES)
    describe_state()


def write_log_tail(outputs, deliver_last_entry):
    """Follow the input through several batches and commands, then die without a snapshot."""
    options = RunOptions(inputs=[INPUT_PATH], state="state", follow=True, **outputs)
    with Runner({}, options) as runner:
        runner._pipeline.snapshot_work_seconds = float("inf")
        threading.Thread(target=runner.run, daemon=True).start()

        def append_records(records):
            expected_count = runner.committed.records + len(records)
            append_lines(INPUT_PATH, records)
            while runner.committed.records < expected_count:
                time.sleep(0.01)

        append_records(DOCUMENTS[20:50])
        append_records([*DOCUMENTS[50:80], {"id": "rejected", "text": 1.5, "vector": "none"}])
        runner.submit(_core.Batch.removals([DOCUMENTS[10]["id"], DOCUMENTS[60]["id"]])).result()
        runner.submit("begin_upkeep").result()
        append_records([*DOCUMENTS[80:90], DOCUMENTS[89] | {"id": f"{DOCUMENTS[89]['id']}-copy"}])
        if not deliver_last_entry:
            append = LogWriter.append
            LogWriter.append = lambda *arguments: (append(*arguments), kill_self())
        append_records(DOCUMENTS[90:100])
        kill_self()


def record_killed_state(settings, deliver_last_entry=True, **outputs):
    outputs = outputs or OUTPUT_FILES
    append_lines(INPUT_PATH, DOCUMENTS[:20])
    run_to_completion(settings, inputs=[INPUT_PATH], **outputs)
    snapshot_event_count = Clusterer.load("state").stats().events
    run_until_killed(write_log_tail, outputs, deliver_last_entry)
    append_lines(INPUT_PATH, DOCUMENTS[100:])
    describe_state()
    tail_types = {event.type for event in Clusterer.load("state").events(snapshot_event_count)}
    assert tail_types >= ({"moved"} if settings else {"born", "merged", "moved"}), tail_types


def write_shard_inputs():
    """Shards take whole files when there are at least eight for each."""
    Path("news").mkdir()
    for index in range(20):
        append_lines(f"news/part-{index}.jsonl", DOCUMENTS[5 * index : 5 * index + 5])


def run_shards_until_layout_write(plan_is_adopted):
    """Die once the plan is in the layout file, or once the shards have also logged it."""
    write = Layout.write

    def write_and_kill(layout, state):
        if layout.plans and not layout.plan:
            kill_self()
        write(layout, state)
        if layout.plan and not plan_is_adopted:
            kill_self()

    Layout.write = write_and_kill
    run_shards(**OUTPUT_FILES)


def record_sharded_state(plan_is_adopted=None):
    write_shard_inputs()
    if plan_is_adopted is None:
        run_shards(**OUTPUT_FILES)
    else:
        run_until_killed(run_shards_until_layout_write, plan_is_adopted)
        assert msgspec.msgpack.decode(Path("state/shards.msgpack").read_bytes())["plan"]
    describe_state()


def record_kafka_state(broker, killed):
    prefix = f"format-1-{'killed' if killed else 'stopped'}"
    topics = {"out": f"{prefix}-out", "events": f"{prefix}-events"}
    outputs = {name: broker.get_url(topic) for name, topic in topics.items()}
    if killed:
        record_killed_state({}, **outputs)
    else:
        with broker.create_admin() as admin:
            admin.create_topics({f"{prefix}-news": {"num_partitions": 1}}, wait_for_metadata=True)
        broker.send_documents(f"{prefix}-news", DOCUMENTS[:100])
        run_to_completion({}, inputs=[broker.get_url(f"{prefix}-news")], **outputs)
        describe_state()
    Path("topics").mkdir()
    for topic in *topics.values(), f"{topics['out']}.textshoal":
        rows = [
            {"key": r.key.decode(), "value": r.value.decode()} for r in broker.read_records(topic)
        ]
        append_lines(f"topics/{topic}.jsonl", rows)


def record_fixtures(root, broker):
    recorders = {
        "models": record_models,
        "pickles": record_pickles,
        "states/stopped": record_stopped_state,
        "states/killed": lambda: record_killed_state({}),
        "states/killed-undelivered": lambda: record_killed_state({}, deliver_last_entry=False),
        "states/killed-topics": lambda: record_killed_state({"k": 7}),
        "states/sharded-stopped": record_sharded_state,
        "states/sharded-killed-plan-pending": lambda: record_sharded_state(plan_is_adopted=False),
        "states/sharded-killed-plan-logged": lambda: record_sharded_state(plan_is_adopted=True),
        "states/kafka-stopped": lambda: record_kafka_state(broker, killed=False),
        "states/kafka-killed": lambda: record_kafka_state(broker, killed=True),
    }
    for name, record in recorders.items():
        (root / name).mkdir(parents=True)
        with contextlib.chdir(root / name):
            record()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory, Broker(directory) as running_broker:
        record_fixtures(Path(sys.argv[1]).resolve(), running_broker)
