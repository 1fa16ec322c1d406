"""The life cycle of stories. The sample texts are model-written."""

import random
from datetime import timedelta

import pytest
from support.corpora import START_TIME, create_word, generate_documents, get_subject_words
from support.oracles import check_events, find_majority_cluster, score_clustering

from textshoal import Clusterer

FERRY = (
    "A passenger ferry ran aground off Skarvik harbour on Tuesday in thick fog. Coastguard crews "
    "lifted all passengers to safety before dawn. The operator blamed a faulty radar, and promised "
    "refunds. Salvage tugs will try to refloat the vessel at high tide."
)
FERRY_FOLLOW_UP = (
    "Tugs refloat Skarvik ferry: the vessel that ran aground in fog is back in harbour."
)
UNRELATED_TEXTS = [
    "Bakers strike over flour prices",
    "Comet visible above southern mountains tonight",
    "Chess prodigy wins regional tournament",
]


def get_event_types(events):
    return [event.type for event in events]


def test_singleton_clusters_are_born_and_not_confirmed():
    model = Clusterer()
    assert model.add(UNRELATED_TEXTS).cluster.tolist() == [0, 1, 2]
    assert get_event_types(model.events()) == ["born"] * 3


def test_idle_story_expires_and_its_id_is_not_reused():
    model = Clusterer()
    first = generate_documents(10, [0], minutes=10, prefix="a", length=60)
    others = generate_documents(120, [1, 2], minutes=600, prefix="b", length=60)
    model.add(first + others)
    expired_id = find_majority_cluster(model, first)
    assert [event.cluster for event in model.events() if event.type == "expired"] == [expired_id]
    live_sizes = {cluster.id: cluster.size for cluster in model.clusters()}

    later = generate_documents(
        5, [0], start=START_TIME + timedelta(days=50), minutes=1, seed=1, length=60
    )
    new_ids = set(model.add(later).cluster.tolist())
    assert len(new_ids) == 1
    assert new_ids.isdisjoint({expired_id, *live_sizes})
    assert all(model.cluster(id_).size == size for id_, size in live_sizes.items())
    assert model.cluster(expired_id).expired


def test_stories_expire_after_fifty_year_gap():
    model = Clusterer()
    before = model.add(generate_documents(100, minutes=10))
    after = model.add(
        generate_documents(100, minutes=10, start=START_TIME.replace(year=2076), prefix="e")
    )
    assert set(before.cluster.tolist()).isdisjoint(after.cluster.tolist())
    assert all(cluster.first_time > 3e12 for cluster in model.clusters(expired=False))
    assert ((after.score >= 0) & (after.score <= 1)).all()


@pytest.mark.parametrize("date", [None, "1970-01-01", "0001-01-01", "2999-12-31", "2001-01-01"])
def test_outlier_dates_are_clustered_without_moving_clock(date):
    model, documents = Clusterer(), generate_documents(200, minutes=10, length=60)
    for document in documents[150:154]:
        document["time"] = date
    model.add(documents)
    assert score_clustering(model, documents) == 1
    assert "expired" not in get_event_types(model.events())
    assert abs(model.stats().clock / 1000 - START_TIME.timestamp()) < 2 * 86_400


@pytest.mark.parametrize("order", ["newest first", "shuffled"])
def test_archive_stories_are_recovered_in_any_order(order):
    documents = []
    for subject in range(40):
        start = START_TIME + timedelta(days=10 * subject)
        documents += generate_documents(
            8, [subject], minutes=200, start=start, seed=subject, prefix=f"s{subject}-", length=60
        )
    documents.reverse() if order == "newest first" else random.Random(0).shuffle(documents)
    model = Clusterer()
    model.add(documents)
    assert score_clustering(model, documents) > 0.97


def test_resend_is_idempotent_and_new_text_replaces():
    model = Clusterer()
    first = model.add([{"id": "a", "text": FERRY}, {"id": "b", "text": UNRELATED_TEXTS[0]}])
    before = model.to_bytes()
    assert model.add({"id": "a", "text": FERRY}).rows() == first.rows()[:1]
    assert model.to_bytes() == before

    corrected = model.add({"id": "a", "text": FERRY.replace("Tuesday", "Wednesday")})
    assert (corrected.cluster[0], corrected.duplicate_of) == (first.cluster[0], [None])
    model.add({"id": "a", "text": "Flour prices: bakers extend their strike"})
    assert [(cluster.id, cluster.size) for cluster in model.clusters()] == [(first.cluster[1], 2)]
    assert model.stats().documents == 2


@pytest.mark.parametrize("k", [None, 3])
def test_removed_documents_are_not_listed(k):
    model = Clusterer(k)
    model.add(generate_documents(90, [0, 0, 0, 1, 2], length=60))
    largest, *others = model.clusters()
    removed_ids = [member.id for member in model.members(largest.id)[2:]]
    assert get_event_types(model.remove([*removed_ids, "unknown"]).events) == ["moved"] * len(
        removed_ids
    )
    assert {cluster.id: cluster.size for cluster in model.clusters()} == {largest.id: 2} | {
        cluster.id: cluster.size for cluster in others
    }
    assert not {example.id for example in model.cluster(largest.id).examples} & set(removed_ids)
    assert model.cluster_of(removed_ids[0]) is None


def test_duplicates_are_counted_separately_and_do_not_affect_scores():
    sentences = FERRY.split(". ")
    copies = [
        FERRY,
        FERRY.upper(),
        f"<p>{FERRY}</p>",
        f"WIRE - {FERRY}",
        ". ".join(sentences[:3]),
        FERRY.replace("thick", "dense"),
    ]
    without_duplicates, with_duplicates = Clusterer(refine=False), Clusterer(refine=False)
    for model in without_duplicates, with_duplicates:
        model.add([{"id": "first", "text": FERRY}, *UNRELATED_TEXTS, FERRY_FOLLOW_UP])
    assert (
        with_duplicates.add([copies[n % len(copies)] for n in range(40)]).duplicate_of
        == ["first"] * 40
    )
    story = with_duplicates.clusters()[0]
    assert (story.size, story.distinct, story.confirmed) == (42, 2, False)
    probes = ["Radar fault blamed for Skarvik grounding", "Ferry passengers get refunds"]
    assert (
        with_duplicates.predict(probes).score.tolist()
        == without_duplicates.predict(probes).score.tolist()
    )


def test_duplicate_becomes_canonical_after_removal():
    model = Clusterer()
    model.add([{"id": id_, "text": FERRY} for id_ in "abc"])
    model.remove("a")
    assert [(member.id, member.duplicate_of) for member in model.members(0)] == [
        ("c", "b"),
        ("b", None),
    ]
    assert model.predict(FERRY_FOLLOW_UP).cluster[0] == 0


@pytest.mark.parametrize(
    "layout", ["{item}. {boilerplate}", "{boilerplate} {item}.", "{item} {boilerplate}"]
)
def test_boilerplate_does_not_join_unrelated_items(layout):
    boilerplate = (
        "Subscribe to the Harbour Gazette newsletter for daily updates. All rights reserved, "
        "and reproduction without written permission is prohibited. Read our cookie policy "
        "and privacy notice."
    )
    rng = random.Random(0)
    items = [" ".join(rng.sample(get_subject_words(subject), 10)) for subject in range(30)]
    model = Clusterer()
    result = model.add([layout.format(item=item, boilerplate=boilerplate) for item in items])
    model.refine()
    assert result.duplicate_of == [None] * 30
    assert model.stats().clusters == 30


def test_new_term_creates_story_when_vocabulary_is_full():
    model = Clusterer(max_terms=300)
    model.add(generate_documents(300))
    result = model.add(
        ["Zorvath volcano erupts", "Zorvath volcano ash closes airport", "Ash from Zorvath volcano"]
    )
    assert len(set(result.cluster.tolist())) == 1
    assert "zorvath" in model.cluster(result.cluster[0]).terms[:2]


@pytest.mark.parametrize("subjects", [[0], [0] * 12 + [1, 2, 3]], ids=["alone", "among others"])
@pytest.mark.parametrize("count", [300, 3_000])
def test_dominant_story_is_not_split(subjects, count):
    model, documents = Clusterer(), generate_documents(count, subjects)
    model.add(documents)
    assert score_clustering(model, documents) > 0.93


def test_chain_of_similar_documents_is_not_one_story():
    model = Clusterer()
    documents = [
        {"id": n, "text": " ".join(create_word(500 + 4 * n + offset) for offset in range(8))}
        for n in range(26)
    ]
    model.add(documents)
    model.refine()
    assert model.cluster_of(0) != model.cluster_of(25)
    assert model.clusters()[0].size <= 13


def test_similar_events_weeks_apart_are_two_stories():
    """Undated, these would be one story."""
    rng, shared = random.Random(0), get_subject_words(0, 10)
    documents = [
        {
            "id": f"{day}-{n}",
            "time": START_TIME + timedelta(days=day),
            "text": " ".join(rng.sample(shared, 8) + rng.sample(get_subject_words(day, 12), 7)),
        }
        for day in (1, 21)
        for n in range(8)
    ]
    sizes = []
    for inputs in documents, [document | {"time": None} for document in documents]:
        model = Clusterer()
        model.add(inputs)
        model.refine()
        sizes.append([cluster.size for cluster in model.clusters()])
    assert sizes == [[8, 8], [16]]


def test_converging_stories_merge_and_old_id_resolves():
    """Two parts of one story, which only later documents show to belong together."""
    rng, words = random.Random(0), get_subject_words(0, 40)
    model = Clusterer(refine=False)
    model.add(generate_documents(200, range(1, 20), length=60))
    subgroups = [
        [" ".join(rng.sample(half, 8)) for _ in range(5)] for half in (words[:20], words[20:])
    ]
    ids = {int(model.add(subgroup).cluster[-1]) for subgroup in subgroups}
    model.add([" ".join(rng.sample(words, 14)) for _ in range(90)])
    assert len(ids) == 2
    model.refine()
    (story,) = {model.cluster(id_).id for id_ in ids}
    assert story in ids
    assert model.cluster(story).size == 100
    assert set(model.cluster(story).terms) <= set(words)
    check_events(model.events())


def test_ids_are_stable_while_smallest_cluster_becomes_largest():
    model = Clusterer()
    documents = generate_documents(120, [0] * 6 + [1] * 4 + [2], length=60)
    model.add(documents)
    model.refine()
    before = [model.cluster_of(document["id"]) for document in documents]
    model.add(generate_documents(1_500, [2], prefix="more", seed=1, length=60))
    model.refine()
    assert [model.cluster_of(document["id"]) for document in documents] == before


def test_pruned_search_matches_exhaustive_search_quality():
    documents = generate_documents(6_000, 400)
    pruned, exhaustive = (Clusterer(search_depth=depth) for depth in (64, 10**9))
    for model in pruned, exhaustive:
        model.add(documents)
    assert score_clustering(pruned, documents) > max(
        score_clustering(exhaustive, documents) - 0.005, 0.9
    )
