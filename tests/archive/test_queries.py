"""Filters, paging, timelines and search, against brute force. The headlines are model-written."""

import random
from collections import Counter
from datetime import UTC, date, datetime, timedelta

import pytest
from support.corpora import generate_text
from support.history import (
    HOUR_MS,
    SOURCES,
    START_MS,
    create_batch,
    generate_operations,
    get_current_documents,
)

from textshoal import Clusterer, InputError
from textshoal.archive import queries
from textshoal.archive.filters import parse_interval, parse_time
from textshoal.commands import Ingest

OPERATIONS = generate_operations(500, seed=3)
DAY_MS = 24 * HOUR_MS


@pytest.fixture(scope="module", params=["archive", "window", "topics window"])
def model(request):
    """The queries in between make a model without an archive update its copy of the window."""
    k = 6 if request.param == "topics window" else None
    model = Clusterer(k, archive=request.param == "archive", window=120, upkeep_documents=25)
    for start in range(0, len(OPERATIONS), 20):
        model.execute(Ingest(create_batch(OPERATIONS[start : start + 20])))
        model.clusters(1, query="any", since=0)
    return model


def select_members(model, since=None, until=None, source=None):
    members = filter(None, map(model.document, get_current_documents(OPERATIONS)))
    return [
        member
        for member in members
        if (since is None or member.time >= since)
        and (until is None or member.time < until)
        and source in (None, member.source)
    ]


def generate_filters(count):
    rng = random.Random(0)
    for _ in range(count):
        since, until = sorted(START_MS + rng.randrange(520) * HOUR_MS for _ in range(2))
        values = {"since": since, "until": until, "source": rng.choice(SOURCES[:3])}
        yield dict(rng.sample(sorted(values.items()), rng.randint(1, 3)))


@pytest.mark.parametrize("max_grouped_documents", [0, 10**6])
def test_clusters_are_ranked_by_selected_documents(model, monkeypatch, max_grouped_documents):
    monkeypatch.setattr(queries, "_MAX_GROUPED_DOCUMENTS", max_grouped_documents)
    for selection in generate_filters(40):
        counts = Counter(member.cluster for member in select_members(model, **selection))
        expected = sorted(counts.items(), key=lambda item: (-item[1], item[0]))
        for limit, offset in (None, 0), (1, 0), (3, 2), (100, 0):
            clusters = model.clusters(limit, offset=offset, **selection)
            assert [(each.id, each.match_count) for each in clusters] == expected[offset:][:limit]
        for order in "recent", "rising":
            assert {each.id for each in model.clusters(order=order, **selection)} == counts.keys()


@pytest.mark.parametrize("order", ["size", "recent", "rising"])
@pytest.mark.parametrize("expired", [False, True])
def test_pages_partition_the_listing(model, order, expired):
    clusters = model.clusters(order=order, expired=expired)
    pages = [
        model.clusters(4, offset=offset, order=order, expired=expired)
        for offset in range(0, len(clusters) + 4, 4)
    ]
    assert [cluster for page in pages for cluster in page] == clusters
    expected_ids = {member.cluster for member in select_members(model)}
    assert sorted(cluster.id for cluster in clusters) == sorted(
        id for id in expected_ids if expired or not model.cluster(id).expired
    )


def test_members_are_in_time_order_in_both_directions(model):
    for selection in [{}, *generate_filters(8)]:
        members = sorted(select_members(model, **selection), key=lambda m: (m.time, m.position))
        for cluster in model.clusters(5, **selection):
            expected = [member.id for member in members if member.cluster == cluster.id]
            oldest = model.members(cluster.id, order="oldest", **selection)
            assert [member.id for member in oldest] == expected
            latest = model.members(cluster.id, 3, offset=1, **selection)
            assert [member.id for member in latest] == expected[::-1][1:4]


@pytest.mark.parametrize(
    ("interval", "step"), [(None, None), ("6h", 6 * HOUR_MS), ("week", 7 * DAY_MS)]
)
def test_timeline_counts_each_interval(model, interval, step):
    for selection in [{}, *generate_filters(8)]:
        ids = [cluster.id for cluster in model.clusters(3, **selection)]
        timeline = model.timeline(ids, 10, interval=interval, **selection)
        assert step in (None, timeline.step)
        if interval == "week":
            assert f"{datetime.fromtimestamp(timeline.start / 1000, UTC):%a %H:%M}" == "Mon 00:00"
        members = select_members(model, **selection)
        for id, counts in timeline.counts.items():
            times = [member.time for member in members if member.cluster == id]
            assert sum(counts) == len(times)
            if interval:
                bins = Counter((time - timeline.start) // step for time in times)
                assert counts == [bins[index] for index in range(len(counts))]


def test_search_equals_a_scan_of_the_headlines(model):
    members = select_members(model)
    rng = random.Random(0)
    for member in rng.sample(members, 20):
        phrase = " ".join(member.headline.split()[1:3])
        other = " ".join(rng.choice(members).headline.split()[:2])
        expected = Counter(
            each.cluster
            for each in members
            if f" {phrase} " in f" {each.headline} " or f" {other} " in f" {each.headline} "
        )
        clusters = model.clusters(query=f'"{phrase}" OR "{other}"')
        assert {cluster.id: cluster.match_count for cluster in clusters} == expected


HEADLINES = {
    "memorial": "Thousands mark 9/11 at the memorial",
    "nine": "Route 11 closes for 9 days after a landslide",
    "austria": "Österreich wählt ein neues Parlament",
    "lodz": "Pożar hali w Łodzi",
    "tokyo": "東京で大規模な停電が発生",
    "rail": "Rail strike halts the northern line",
    "reversed": "Lightning strike hits rail of a stadium",
    "car": "Jaguar recalls its electric car",
    "cat": "Jaguar cubs born in a wildlife park",
}


@pytest.mark.parametrize("archive", [False, True])
@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("9/11", {"memorial"}),
        ("11", {"memorial", "nine"}),
        ("osterreich", {"austria"}),
        ("WAHLT ÖSTERREICH", {"austria"}),
        ("pozar lodzi", {"lodz"}),
        ("停電", {"tokyo"}),
        ("電停", set()),
        ("rail strikes", {"rail", "reversed"}),
        ('"rail strike"', {"rail"}),
        ("“rail strike”", {"rail"}),
        ('"rail strike', {"rail"}),
        ('strike -"rail strike"', {"reversed"}),
        ("jaguar -car", {"cat"}),
        ("jaguar car OR landslide", {"car"}),
        ("cubs OR landslide OR 9/11", {"cat", "nine", "memorial"}),
        ("-jaguar -rail -11", {"austria", "lodz", "tokyo"}),
        ("OR", set()),
        ("jaguar OR", {"car", "cat"}),
        ("headline: NEAR(jaguar) * ^ {", set()),
        ("?!", set()),
        ("\0", set()),
    ],
)
def test_search_syntax(archive, query, expected):
    model = Clusterer(archive=archive, window=10)
    model.add([{"id": id, "title": title} for id, title in HEADLINES.items()])
    if archive:
        model.add([f"filler{'xyzw'[index % 4] * (index + 1)}" for index in range(12)])
    matches = {member.id for cluster in model.clusters(query=query) for member in cluster.matches}
    assert matches & HEADLINES.keys() == expected


def test_search_covers_bodies_in_the_window_and_headlines_of_duplicates():
    body = "The pilots returned to work on Monday, and the first container ships docked at noon."
    model = Clusterer(archive=True)
    result = model.add(
        [
            {"id": "first", "title": "Harbour reopens", "text": body * 3},
            {"id": "copy", "title": "Harbour reopens (Skarvik)", "text": body * 3},
        ]
    )
    assert result.duplicate_of == [None, "first"]
    assert [member.id for member in model.clusters(query="skarvik")[0].matches] == ["copy"]
    assert model.clusters(query="pilot")[0].match_count == 2
    assert model.clusters(query="harbour -pilots") == model.clusters(query="pilots 747") == []


def test_story_about_the_words_ranks_above_a_larger_one_that_mentions_them():
    rng = random.Random(0)

    def create_story(subject, count, title):
        return [{"title": title, "text": generate_text(subject, rng, 80)} for _ in range(count)]

    model = Clusterer(2, archive=True)
    model.add(create_story(0, 40, "League final") + create_story(0, 5, "League final in Skarvik"))
    model.add(create_story(1, 4, "Ferry aground off Skarvik"))
    model.refine()
    assert [cluster.size for cluster in model.clusters(query="skarvik")] == [4, 45]
    assert [cluster.match_count for cluster in model.clusters(query="skarvik", order="size")] == [
        5,
        4,
    ]


def test_times_and_intervals_are_read_in_every_documented_form():
    march = datetime(2026, 3, 1, tzinfo=UTC)
    forms = ["2026-03", "2026-03-01", "20260301", "2026-03-01T02:00+02:00", str(START_MS), START_MS]
    for value in [*forms, march, march.replace(tzinfo=None), date(2026, 3, 1)]:
        assert parse_time("since", value) == START_MS
    assert parse_time("since", "2026") == START_MS - 59 * DAY_MS
    for value in ["day", "1d", "24h", "24 hours", "1440m", "86400s", DAY_MS, timedelta(days=1)]:
        assert parse_interval(value) == DAY_MS


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"since": "yesterday"}, "since must be"),
        ({"until": 10**30}, "until must be"),
        ({"since": "2026-04", "until": "2026-03"}, "later than until"),
        ({"source": 3}, "source must be"),
        *(({"interval": value}, "interval must be") for value in ("month", "0h", "5ms", -1, "")),
        ({"interval": "second", "since": "2020", "until": "2027"}, "longer interval"),
    ],
)
def test_invalid_argument_is_named(model, arguments, message):
    with pytest.raises(InputError, match=message):
        model.timeline([0], **arguments)
