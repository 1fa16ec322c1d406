"""Every method raises `InputError`, with the parameter's name, for an invalid argument."""

import numpy as np
import pytest

from textshoal import Clusterer, InputError

SURROGATE = "\ud800"
INVALID_CALLS = [
    ("timeline", ([-1],), {}, r"cluster_ids\[0\]"),
    ("timeline", ([0, "1"],), {}, r"cluster_ids\[1\]"),
    ("timeline", ([2**64],), {}, "cluster_ids"),
    ("timeline", (0,), {}, "cluster_ids"),
    ("timeline", ([0], -1), {}, "steps"),
    ("timeline", ([0], 0), {}, "steps"),
    ("members", (0, -1), {}, "limit"),
    ("members", (0, 1.5), {}, "limit"),
    ("members", (None,), {}, "cluster_id"),
    ("cluster", ("0",), {}, "cluster_id"),
    ("cluster", (2**200,), {}, "cluster_id"),
    ("events", (-1,), {}, "since"),
    ("events", (0, -1), {}, "limit"),
    ("events", (None,), {}, "since"),
    ("clusters", (-1,), {}, "limit"),
    ("clusters", (), {"min_size": -1}, "min_size"),
    ("clusters", (), {"order": "name"}, "order"),
    ("clusters", (), {"query": 5}, "query"),
    ("clusters", (), {"query": SURROGATE}, "query"),
    ("clusters", (), {"expired": "no"}, "expired"),
    ("check_k", (0,), {}, "max_k"),
    ("check_k", ("3",), {}, "max_k"),
    ("tree", (-1,), {}, "limit"),
    ("tree", (), {"expired": None}, "expired"),
    ("document", (SURROGATE,), {}, "document_id"),
    ("cluster_of", (SURROGATE,), {}, "document_id"),
    ("remove", ([SURROGATE],), {}, "ids"),
    ("remove", (b"a",), {}, "ids"),
    ("merge", (1, 2), {}, "merge takes Clusterer objects, not int"),
    ("merge", ([Clusterer()],), {}, "not list"),
    ("add", (5,), {}, "documents"),
    ("predict", (None,), {}, "documents"),
    ("execute", (("adopt", b"junk"),), {}, "command"),
    ("save", (5,), {}, "path"),
    ("load", (None,), {}, "path"),
    ("load", ("model", -1), {}, "threads"),
    ("from_bytes", ("text",), {}, "data"),
    ("from_bytes", (b"", 0), {}, "threads"),
]


@pytest.fixture(scope="module")
def model():
    model = Clusterer()
    model.add([{"id": "a", "text": "storm hits the coast"}, {"id": "b", "text": "bakers strike"}])
    return model


@pytest.mark.parametrize(("method", "arguments", "keywords", "message"), INVALID_CALLS)
def test_invalid_argument_raises_input_error(model, method, arguments, keywords, message):
    original_bytes = model.to_bytes()
    with pytest.raises(InputError, match=message):
        getattr(model, method)(*arguments, **keywords)
    assert model.to_bytes() == original_bytes


def test_merging_a_model_with_itself_raises_input_error(model):
    with pytest.raises(InputError, match="itself"):
        model.merge(model)


@pytest.mark.parametrize("settings", [{"lang": SURROGATE}, {"synonyms": {(1, 2): "x"}}], ids=ascii)
def test_unserializable_setting_raises_input_error(settings):
    with pytest.raises(InputError, match="bad setting"):
        Clusterer(**settings)


def test_numpy_scalars_are_valid_arguments(model):
    zero, one = np.int64(0), np.int32(1)
    assert model.clusters(one, min_size=one, expired=np.True_) == model.clusters(1)
    assert [member.id for member in model.members(zero, one)] == ["a"]
    assert list(model.timeline(np.array([0, 1]), one).counts) == [0, 1]
    assert [event.seq for event in model.events(one, one)] == [2]


def test_largest_arguments_do_not_overflow(model):
    maximum = 2**64 - 1
    assert len(model.clusters(maximum)) == len(model.events(0, maximum)) == 2
    assert model.members(maximum, maximum) == model.events(maximum) == []
    assert sum(model.timeline([0, maximum], maximum).counts[0]) == 1
    assert model.tree(maximum).size == 2
    assert model.check_k(maximum).best == 1
