"""When stories end, and what their ids refer to. The sample texts are model-written."""

import random
from datetime import timedelta

import pytest
from support.corpora import START_TIME, generate_documents, generate_text
from support.oracles import check_events, find_majority_cluster, score_clustering

from textshoal import Clusterer


def generate_background(count, minutes, start=START_TIME):
    """Documents that are each on a subject of their own."""
    rng = random.Random(1)
    return [
        {
            "id": f"other{index}",
            "text": generate_text(100 + index, rng),
            "time": (start + timedelta(minutes=minutes * index)).isoformat(),
        }
        for index in range(count)
    ]


def merge_by_time(*streams):
    return sorted((row for stream in streams for row in stream), key=lambda row: row["time"])


def test_event_that_is_reported_all_day_for_weeks_is_one_story():
    documents = generate_documents(400, [0], minutes=120, length=60)
    model = Clusterer()
    model.add(merge_by_time(documents, generate_background(800, 60)))
    model.refine()
    assert model.cluster(find_majority_cluster(model, documents)).size > 0.9 * len(documents)


def test_stray_documents_do_not_keep_a_story_alive():
    burst = generate_documents(30, [0], minutes=20, length=60)
    strays = generate_documents(
        8,
        [0],
        minutes=20 * 1440,
        start=START_TIME + timedelta(days=20),
        prefix="s",
        seed=1,
        length=60,
    )
    model = Clusterer()
    model.add(merge_by_time(burst, strays, generate_background(700, 360)))
    model.refine()
    story = model.cluster(find_majority_cluster(model, burst))
    assert story.expired
    assert story.last_time - story.first_time < 45 * 86_400_000


def test_item_that_repeats_every_day_is_not_one_endless_story():
    text = "Evening bulletin: the main headlines of the day, followed by sport and weather"
    model = Clusterer()
    result = model.add(
        [{"text": text, "time": START_TIME + timedelta(days=day)} for day in range(40)]
    )
    assert result.duplicate_of[1] == result.id[0]
    assert result.duplicate_of[30] != result.id[0]


def test_late_document_reopens_its_expired_story():
    *early, late = generate_documents(6, [0], minutes=10, length=60)
    model = Clusterer()
    model.add(early + generate_background(200, 600))
    story_id = model.cluster_of(early[0]["id"])
    assert model.cluster(story_id).expired
    result = model.add(late)
    assert result.cluster[0] == story_id
    assert (result.events[0].type, result.events[0].cluster) == ("reopened", story_id)
    model.refine()
    assert model.cluster(story_id).expired
    check_events(model.events())


@pytest.mark.parametrize("year", [2001, 2062])
def test_misdated_document_joins_its_story_and_does_not_stretch_it(year):
    documents = generate_documents(120, 12, minutes=10, length=60)
    documents[80]["time"] = START_TIME.replace(year=year)
    model = Clusterer()
    model.add(documents)
    model.refine()
    assert score_clustering(model, documents) == 1
    story = model.cluster(model.cluster_of(documents[80]["id"]))
    assert story.last_time - story.first_time < 86_400_000


def test_story_outlives_a_pause_longer_than_the_window():
    documents = generate_documents(4, [0], minutes=7 * 60, length=60)
    model = Clusterer(window=300)
    result = model.add(merge_by_time(documents, generate_background(1_300, 1)))
    clusters = dict(zip(result.id, result.cluster.tolist(), strict=True))
    assert len({clusters[document["id"]] for document in documents}) == 1
    assert model.stats().window <= 600


def test_first_document_keeps_the_id_when_a_pair_is_split():
    model = Clusterer(strictness=0.1)
    result = model.add(
        ["Ferry runs aground off Skarvik", "Skarvik ferry operator opens new cafe and shop"]
    )
    assert result.cluster.tolist() == [0, 0]
    model.configure(strictness=10)
    model.refine()
    assert [model.cluster_of(id_) for id_ in result.id] == [0, 1]


@pytest.mark.parametrize("seed", range(4))
def test_id_leads_to_most_of_its_documents_after_a_refinement(seed):
    """Stories that were formed too leniently are taken apart at once."""
    model = Clusterer(strictness=0.15, refine=False)
    model.add(generate_documents(400, 60, seed=seed, length=10))
    bookmarks = {
        cluster.id: [member.id for member in model.members(cluster.id)]
        for cluster in model.clusters()
    }
    model.configure(strictness=1)
    assert model.refine().events
    for cluster_id, document_ids in bookmarks.items():
        assert model.cluster(cluster_id).id in {model.cluster_of(id_) for id_ in document_ids}
