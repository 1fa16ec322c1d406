"""The commands that a migration uses."""

import random

import pytest
from support.corpora import generate_documents
from support.oracles import rebuild_from_results, serialize_and_reload

from textshoal import Clusterer
from textshoal.commands import MergeClusterIds, RepublishMemberships, ReserveIdentifiers

MODES = [
    {"expire_days": 1},
    {"k": 8},
    {"k": 8, "method": "fpf"},
    {"k": 6, "method": "som", "dimensions": 32},
    {"k": 8, "reduce": "lsi", "dimensions": 8},
]


def test_reservation_keeps_each_shards_ids_distinct():
    model = Clusterer(shard=1, shards=3)
    model.add("storm hits the coast")
    model.execute(ReserveIdentifiers(cluster_count=10, event_count=100))
    [event] = serialize_and_reload(model).add("bakers strike").events
    assert (event.type, event.cluster, event.seq) == ("born", 34, 102)


def test_republication_selects_by_position_and_by_id():
    model = Clusterer()
    texts = ["storm", "bakers", "comet", "the"]
    model.add([{"id": text, "text": text} for text in texts])
    events = model.execute(RepublishMemberships(2, ("comet", "storm", "unknown"))).events
    assert [(event.type, event.id, event.cluster, event.previous) for event in events] == [
        ("moved", "storm", 0, None),
        ("moved", "comet", 2, None),
        ("moved", "the", None, None),
    ]


@pytest.mark.parametrize("settings", MODES, ids=str)
@pytest.mark.parametrize("seed", range(3))
def test_arbitrary_merges_keep_model_and_output_consistent(settings, seed):
    """The ids are live, expired, merged or only reserved, and a refit may be pending."""
    rng, model = random.Random(seed), Clusterer(**settings)
    documents = generate_documents(720, 60, seed=seed, minutes=30)
    results = [model.execute(ReserveIdentifiers(cluster_count=5, event_count=0))]
    for start in range(0, len(documents), 180):
        results.append(model.add(documents[start : start + 180]))
        cluster_ids = [*range(5), *(event.cluster for event in model.events() if event.cluster)]
        pairs = tuple((rng.choice(cluster_ids), rng.choice(cluster_ids)) for _ in range(4))
        results.append(model.execute(MergeClusterIds(pairs)))
        model = serialize_and_reload(model)
        assert all(model.cluster(source) == model.cluster(target) for source, target in pairs)
    results.append(model.refine())
    expected = {document["id"]: model.cluster_of(document["id"]) for document in documents}
    assert rebuild_from_results(*results) == expected
