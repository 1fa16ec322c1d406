"""Input order and wrong dates, on generated streams."""

import json
import random
from datetime import timedelta

import pytest
from support.corpora import START_TIME, generate_documents
from support.oracles import compute_bcubed_f1, score_clustering, serialize_and_reload
from support.runs import run_to_completion

from textshoal import Clusterer

DAY_SECONDS = 86_400


def generate_archive():
    """Return 40 stories over 200 days from 5 sources, sorted by time."""
    rng, documents = random.Random(0), []
    for subject in range(40):
        start = START_TIME + timedelta(days=5 * subject, seconds=subject)
        documents += generate_documents(
            10, [subject], minutes=150, start=start, seed=subject, prefix=f"s{subject}-", length=60
        )
    documents.sort(key=lambda document: document["time"])
    return [document | {"source": f"feed-{rng.randrange(5)}"} for document in documents]


def interleave_backfill(documents):
    halves = documents[200:], documents[:200]
    return [row for start in range(0, 200, 40) for half in halves for row in half[start:][:40]]


ORDERS = {
    "by source": lambda documents: sorted(documents, key=lambda document: document["source"]),
    "newest first": lambda documents: documents[::-1],
    "backfill": interleave_backfill,
}


def score_stream(documents):
    model = Clusterer()
    model.add(documents)
    model.refine()
    return score_clustering(model, documents)


@pytest.mark.parametrize("order", ORDERS)
def test_order_scores_as_the_sorted_stream(order):
    documents = generate_archive()
    sorted_score = score_stream(documents)
    assert sorted_score > 0.95
    assert score_stream(ORDERS[order](documents)) >= sorted_score - 0.02


@pytest.mark.parametrize("order", ORDERS)
def test_replay_equals_live(order):
    documents, rng = ORDERS[order](generate_archive()), random.Random(1)
    for document in documents[150:190]:
        document |= {"source": "misdated", "time": "2040-01-01"}
    replay, live, live_rows, start = Clusterer(), Clusterer(), [], 0
    while start < len(documents):
        end = start + rng.randrange(1, 50)
        live_rows += live.add(documents[start:end]).rows()
        live, start = serialize_and_reload(live), end
    assert live_rows == replay.add(documents).rows()
    assert live.events() == replay.events()
    assert live.stats().clock == replay.stats().clock


def test_overlapping_files_give_the_output_of_one_sorted_file(tmp_path):
    documents = generate_archive()

    def run_on_files(file_count):
        paths = [tmp_path / f"{file_count}-{index}.jsonl" for index in range(file_count)]
        for index, path in enumerate(paths):
            path.write_text("".join(json.dumps(row) + "\n" for row in documents[index::file_count]))
        run_to_completion(*map(str, paths), out=str(out := tmp_path / f"out-{file_count}.jsonl"))
        return [json.loads(line) for line in out.read_text().splitlines()]

    rows = run_on_files(8)
    assert rows == run_on_files(1)
    labels = [document["label"] for document in documents]
    assert compute_bcubed_f1(labels, [row["cluster"] for row in rows]) > 0.9


@pytest.mark.parametrize(("misdated_count", "source"), [(3, None), (30, None), (300, "calendar")])
def test_future_dates_expire_no_story(misdated_count, source):
    model = Clusterer()
    model.add(generate_documents(200, minutes=10, length=60))
    clock, live_ids = model.stats().clock, {cluster.id for cluster in model.clusters()}
    misdated = generate_documents(
        misdated_count, [50, 51], minutes=1, start=START_TIME + timedelta(days=45), prefix="future"
    )
    model.add([document | {"source": source} for document in misdated])
    assert model.stats().clock == clock
    assert live_ids <= {cluster.id for cluster in model.clusters()}
    assert "expired" not in {event.type for event in model.events()}
