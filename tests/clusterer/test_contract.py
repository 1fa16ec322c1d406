"""The guarantees that hold in every mode."""

import pickle
import random
import subprocess
import sys

import numpy as np
import pytest
from support.corpora import create_word, generate_documents, generate_text
from support.oracles import (
    check_events,
    rebuild_from_results,
    score_clustering,
    serialize_and_reload,
)

from textshoal import Clusterer, InputError, StateError

SETTINGS_BY_MODE = {
    "stories": {},
    "stories, one pass": {"refine": False},
    "topics": {"k": 5},
    "topics, one pass": {"k": 5, "refine": False},
    "auto": {"k": "auto"},
    "fpf": {"k": 5, "method": "fpf"},
    "som": {"k": 6, "method": "som", "dimensions": 64},
    "projected": {"reduce": "achlioptas"},
    "lsi": {"k": 5, "reduce": "lsi", "dimensions": 16},
    "selected": {"select": "df"},
}
for_each_mode = pytest.mark.parametrize("settings", SETTINGS_BY_MODE.values(), ids=SETTINGS_BY_MODE)
DOCUMENTS = generate_documents(1_300, minutes=10)


def serialize_output(results):
    return [
        b"".join(lines)
        for lines in zip(
            *((result.assignment_lines(), result.event_lines()) for result in results), strict=True
        )
    ]


@for_each_mode
def test_results_are_independent_of_batch_size_and_threads(settings):
    outcomes = []
    for size, threads in [(1, 1), (7, 2), (1_000, 1), (1_000, 2)]:
        model = Clusterer(threads=threads, **settings)
        results = [
            model.add(DOCUMENTS[index : index + size]) for index in range(0, len(DOCUMENTS), size)
        ]
        outcomes.append((serialize_output([*results, model.refine()]), model.to_bytes()))
    assert all(outcome == outcomes[0] for outcome in outcomes)


@for_each_mode
def test_results_are_independent_of_save_and_load(settings):
    reference, model = Clusterer(window=700, **settings), Clusterer(window=700, **settings)
    for start in range(0, len(DOCUMENTS), 260):
        part = DOCUMENTS[start : start + 260]
        assert serialize_output([model.add(part)]) == serialize_output([reference.add(part)])
        model = serialize_and_reload(model)
    assert model.to_bytes() == reference.to_bytes()


def test_new_process_resumes_from_saved_model(tmp_path):
    model = Clusterer()
    model.add(DOCUMENTS[:600])
    model.save(tmp_path / "model")
    script = (
        "import pickle, sys, textshoal;"
        "result = textshoal.Clusterer.load(sys.argv[1]).add(pickle.load(sys.stdin.buffer));"
        "sys.stdout.buffer.write(result.assignment_lines())"
    )
    command = [sys.executable, "-c", script, tmp_path / "model"]
    lines = subprocess.check_output(command, input=pickle.dumps(DOCUMENTS[600:]))
    assert lines == model.add(DOCUMENTS[600:]).assignment_lines()


@for_each_mode
def test_queries_do_not_change_model(settings):
    model = Clusterer(**settings)
    model.add(DOCUMENTS[:560])
    before = model.to_bytes()
    model.predict([*DOCUMENTS[600:650], "words that it has never seen"])
    model.clusters(query=create_word(10_000))
    model.check_k(6)
    model.report().to_html()
    assert model.to_bytes() == before


@for_each_mode
def test_empty_model_supports_every_query(settings):
    model = Clusterer(**settings)
    assert model.predict(["storm hits the coast"]).cluster.tolist() == [-1]
    assert len(model.add([])) == len(model.refine().events) == 0
    assert model.clusters() == model.events() == model.map().cells == model.tree().children == []
    assert model.cluster_of("a") is model.cluster(-1) is None
    assert model.check_k().best == 1
    assert model.validation().documents == 0


@for_each_mode
def test_every_record_gets_one_result(settings):
    records = list(DOCUMENTS[:100])
    records[3], records[20], records[40], records[99] = "", "the of and", {"id": "x"}, 17
    result = Clusterer(**settings).add(records)
    assert len(result) == 100
    assert np.flatnonzero(result.cluster == -1).tolist() == [3, 20, 40, 99]
    assert [reject.place for reject in result.rejects] == ["item 40", "item 99"]


@pytest.mark.parametrize(
    "settings", [{}, {"k": 5}, {"k": 5, "method": "fpf"}, {"reduce": "gaussian"}]
)
def test_predict_matches_add(settings):
    model = Clusterer(refine=False, **settings)
    model.add(DOCUMENTS[:400])
    for document in DOCUMENTS[400:460]:
        predicted, added = model.predict(document), model.add(document)
        is_birth = any(event.type == "born" for event in added.events)
        assert predicted.cluster[0] == added.cluster[0] or is_birth


@for_each_mode
@pytest.mark.parametrize("seed", range(3))
def test_random_history_can_be_rebuilt_from_output(settings, seed):
    """Random additions, duplicates, replacements, removals and time jumps, under small limits."""
    rng = random.Random(seed)
    model = Clusterer(
        window=rng.choice([10, 60, 400]), max_terms=rng.choice([150, 2_000]), **settings
    )
    results, texts, hours = [], ["the"], 500_000
    for index in range(600):
        hours += rng.choices([1, -30, 2_000], [96, 3, 1])[0]
        document_id = f"d{rng.randint(max(index - 40, 0), index) if rng.random() < 0.2 else index}"
        texts.append(
            rng.choice(texts[-20:]) if rng.random() < 0.2 else generate_text(rng.randrange(8), rng)
        )
        position = model.position
        if rng.random() < 0.1:
            result = model.remove(document_id)
        else:
            result = model.add({"id": document_id, "text": texts[-1], "time": hours * 3_600})
        results += [result] * (model.position > position)
        if index % 97 == 0:
            results.append(model.refine())
            model = serialize_and_reload(model)

    rebuilt, clusters = rebuild_from_results(*results), model.clusters(expired=True)
    members = [member for cluster in clusters for member in model.members(cluster.id)]
    assert members
    assert all(rebuilt[member.id] == member.cluster for member in members)
    assert check_events(model.events()) == {
        cluster.id for cluster in clusters if not cluster.expired
    }
    assert model.stats().terms <= model.settings.max_terms


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"k": 5},
        {"k": "auto"},
        {"reduce": "gaussian"},
        {"k": 5, "reduce": "achlioptas-sparse"},
        {"k": 5, "reduce": "lsi", "dimensions": 8},
    ]
    + [{"k": 5, "select": document_id} for document_id in ("df", "strength", "gain")]
    + [{"k": 5, "weighting": document_id} for document_id in ("binary", "tf", "tfidf")]
    + [
        {"k": 5, "refiner": document_id}
        for document_id in ("kmeans", "spherical", "ir", "iv", "pam", "agglomerative", "divisive")
    ],
    ids=str,
)
def test_separable_subjects_are_recovered(settings):
    documents = generate_documents(400, length=60)
    model = Clusterer(**settings)
    model.add(documents)
    model.refine()
    assert score_clustering(model, documents) > 0.9


def test_damaged_or_newer_file_error_names_path(tmp_path):
    model, path = Clusterer(), tmp_path / "model"
    model.add(DOCUMENTS[:50])
    saved_bytes = model.to_bytes()
    invalid_files = {
        "not a textshoal model": b"hello",
        "checksum": saved_bytes[:500] + bytes([saved_bytes[500] ^ 1]) + saved_bytes[501:],
        "damaged": saved_bytes[:-9],
        "upgrade textshoal": saved_bytes[:8] + b"\xff" + saved_bytes[9:],
    }
    for cause, data in invalid_files.items():
        path.write_bytes(data)
        with pytest.raises(StateError, match=f"model: .*{cause}"):
            Clusterer.load(path)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"k": 0}, "k"),
        ({"k": 10**6}, "10000"),
        ({"threshold": 0.3}, "threshold"),
        ({"lang": "klingon"}, "unknown lang"),
        ({"distance": "jaccard"}, "fpf"),
        ({"k": 3, "method": "fpf", "distance": "far"}, "unknown distance"),
        ({"k": 3, "method": "fpf", "distance": "sine", "reduce": "gaussian"}, "negative"),
    ],
)
def test_invalid_setting_fails_at_construction(settings, cause):
    with pytest.raises(InputError, match=cause):
        Clusterer(**settings)
