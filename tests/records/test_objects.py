"""Python objects, tables and messages as records."""

import json
import pickle
import uuid
from datetime import UTC, date, datetime, timedelta, timezone
from email.utils import format_datetime
from types import MappingProxyType

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.reading import list_records

from textshoal import Clusterer, InputError, StateError
from textshoal._core import Batch, FieldMapping
from textshoal.records import FieldOptions, as_batch

TIME = datetime(2024, 3, 25, 14, 30, tzinfo=UTC)
TIME_MS = int(TIME.timestamp() * 1000)


def parse_as_dict_and_json(record, mapping=None):
    """Parse `record` as a dict, and assert that its JSON gives the same result."""
    (from_dict,) = list_records(Batch.from_objects([record], mapping))
    (from_json,) = list_records(Batch.from_json(json.dumps([record]).encode(), mapping))
    assert from_dict | {"raw": ""} == from_json | {"raw": ""}
    return from_dict


@pytest.mark.parametrize(
    ("record", "expected"),
    [
        ({"Body": "b", " HEADLINE ": "h"}, {"text": "b", "title": "h"}),
        ({"description": "short", "content": "long"}, {"text": "long"}),
        ({"text": "", "body": "b"}, {"text": "b"}),
        ({"title": "t", "summary": "s"}, {"title": "t", "text": "s"}),
        ({"Summary": "s", "Description": "d"}, {"title": "s", "text": "d"}),
        ({"text": "t", "publishedAt": TIME_MS}, {"text": "t", "time": TIME_MS}),
        ({"text": "t", "id": 2**70 + 1}, {"text": "t", "id": str(2**70 + 1)}),
        ({"text": "t", "id": 17.0, "label": 3}, {"text": "t", "id": "17", "label": "3"}),
        ({"text": "t", "_id": "x", "id": "y"}, {"text": "t", "id": "y"}),
        ({"text": "t", "source": {"id": 5, "name": "n"}}, {"text": "t", "source": "n"}),
        ({"text": "t", "user": {"id": 5, "created_at": TIME_MS}}, {"text": "t"}),
        ({"comment": "c", "article_id": 5}, {"text": "c"}),
        ({"_id": {"$oid": "a"}, "_source": {"body": "b"}}, {"id": "a", "text": "b"}),
        ({"article": {"body": "b"}, "meta": {"date": TIME_MS}}, {"text": "b", "time": TIME_MS}),
        ({"title": {"rendered": "t"}, "comment": 4}, {"title": "t"}),
        ({"text": ["one", "two"]}, {"text": "one\ntwo"}),
        ({"text": ["Sea", {"type": "bold", "text": "wall"}]}, {"text": "Seawall"}),
        ({"op": "d", "before": {"id": 1, "text": "t"}, "after": None}, {"id": "1"}),
        ({"vector": [1, 0.5]}, {"vector": [1.0, 0.5]}),
        ({"text": "t", "time": "N/A"}, {"text": "t"}),
    ],
)
def test_field_names_and_values(record, expected):
    assert parse_as_dict_and_json(record) == expected


def test_override_replaces_the_default_names():
    mapping = FieldMapping([("text", "a.b"), ("id", "")])
    assert parse_as_dict_and_json({"a": {"b": "x"}, "text": "y", "id": 1}, mapping) == {"text": "x"}


@pytest.mark.parametrize(
    ("record", "reason"),
    [
        ({"words": "x"}, "no text or title; the fields are: id, words"),
        ({"text": 5}, "the text is a number"),
        ({"text": "t", "vector": [1, "a"]}, "the vector is a mixed list"),
        ({"text": "t", "vector": [1e39]}, "infinite"),
        ({"text": "t", "vector": [0] * 16_385}, "longer than 16384"),
        ({"text": "t", "time": "01/02/2024"}, "set the dates option"),
    ],
)
def test_reject_has_its_id_and_reason(record, reason):
    reject = parse_as_dict_and_json({"id": "a"} | record)
    assert (reject["id"], reject["location"]) == ("a", "item 0")
    assert reason in reject["reason"]


@pytest.mark.parametrize(
    "value",
    [
        TIME,
        TIME.replace(tzinfo=None),
        np.datetime64("2024-03-25T14:30"),
        pd.Timestamp(TIME).tz_convert("Asia/Tokyo"),
        *(TIME_MS // 1000, TIME_MS, TIME_MS * 1000, TIME_MS * 10**6, TIME_MS / 1000, str(TIME_MS)),
        "2024-03-25T16:30:00+02:00",
        "2024-03-25 14:30:00 UTC",
        "2024/03/25 15:30 +01:00",
        "20240325T143000Z",
        "20240325143000",
        "Mon, 25 Mar 2024 10:30:00 EDT",
        "Mon Mar 25 14:30:00 +0000 2024",
        "Monday, March 25, 2024 at 2:30 pm",
        "25 March 2024 14:30",
        "25-Mar-24 14:30",
        "25/Mar/24 2:30 PM",
        "25.03.2024 14:30",
        "25/03/2024 14:30",
        "3/25/24 2:30 PM",
    ],
    ids=repr,
)
def test_time_formats(value):
    assert list_records(as_batch({"text": "t", "time": value}))[0]["time"] == TIME_MS


@settings(derandomize=True, deadline=None)
@given(st.datetimes(datetime(1975, 1, 1), datetime(2200, 1, 1)), st.integers(-720, 840))
def test_times_round_trip_standard_library_output(time, offset_minutes):
    time = time.replace(microsecond=0, tzinfo=timezone(timedelta(minutes=offset_minutes)))
    values = [time.isoformat(), format_datetime(time), f"{time:%B %d, %Y %I:%M:%S %p %z}"]
    batch = as_batch([{"text": "t", "time": value} for value in values])
    assert batch.get_event_times() == [int(time.timestamp()) * 1000] * 3


def test_invalid_time_warns_and_the_document_is_clustered():
    with pytest.warns(UserWarning, match=r"'last Tuesday' \(item 0\)"):
        result = Clusterer().add({"text": "ferry runs aground", "time": "last Tuesday"})
    assert result.cluster[0] >= 0


@pytest.mark.parametrize("convert", [lambda frame: frame, pa.table, pl.from_pandas])
def test_tables_with_missing_values(convert):
    frame = pd.DataFrame(
        {
            "ID": [1, None],
            "Body": ["a", None],
            "headline": ["t", "u"],
            "published": [pd.Timestamp(TIME).tz_convert("Asia/Tokyo"), None],
            "vector": [[1.0, 2.0], [3.0, 4.0]],
            "meta": [{"lang": "de"}, None],
            "unused": [date(2024, 1, 1)] * 2,
        }
    )
    assert list_records(as_batch(convert(frame))) == [
        {"id": "1", "title": "t", "text": "a", "time": TIME_MS, "lang": "de", "vector": [1, 2]},
        {"title": "u", "vector": [3, 4]},
    ]


def test_table_infers_its_date_style_or_is_refused():
    frame = pd.DataFrame({"text": ["a", "b"], "date": ["03/04/2024 14:30", "03/25/2024 14:30"]})
    assert as_batch(frame).get_event_times() == [TIME_MS - 21 * 86_400_000, TIME_MS]
    with pytest.raises(InputError, match="row 0: ambiguous date 03/04/2024"):
        as_batch(frame[:1])
    with pytest.raises(InputError, match=r"no text or title.*text_field.*: words, date"):
        as_batch(frame.rename(columns={"text": "words"}))


@pytest.mark.parametrize(
    "documents",
    [
        ("a", "b"),
        iter(["a", "b"]),
        np.array(["a", "b"]),
        pd.Series(["a", "b"]),
        pl.Series(["a", "b"]),
        pa.array(["a", "b"]),
        pl.LazyFrame({"text": ["a", "b"]}),
        {"text": ["a", "b"]},
        [MappingProxyType({"text": "a"}), {"text": b"b", "id": pd.NA, "time": pd.NaT}],
    ],
    ids=lambda documents: type(documents).__name__,
)
def test_container_types(documents):
    assert list_records(as_batch(documents)) == [{"text": "a"}, {"text": "b"}]


@pytest.mark.parametrize("vectors", [np.eye(2), np.eye(2).tolist(), list(np.eye(2, dtype=int))])
def test_vectors_without_text(vectors):
    assert list_records(as_batch(vectors)) == [{"vector": [1, 0]}, {"vector": [0, 1]}]


def test_each_unusual_item_gives_one_record():
    name, cyclic = uuid.uuid4(), {}
    cyclic["data"] = cyclic
    records = list_records(as_batch([None, 5, cyclic, "cut \ud83d", {"id": name, "text": "t"}]))
    assert [record.get("location") for record in records] == [
        "item 0",
        "item 1",
        "item 2",
        None,
        None,
    ]
    assert records[3]["text"].startswith("cut \ufffd")
    assert records[4]["id"] == str(name)


def test_keyed_messages():
    messages = [
        (b'{"text": "a"}', b"key", TIME_MS, 7),
        (b'{"text": "a", "id": "own", "time": 1}', b"key", TIME_MS, 8),
        (b"[Breaking] plain", b"\xff\x00", -1, 9),
        (None, b"gone", TIME_MS, 10),
        (b'{"text": ', b"bad", TIME_MS, 20),
    ]
    *valid, reject = list_records(Batch.from_messages(messages, "news[0] offset"))
    assert valid == [
        {"id": "key", "text": "a", "time": TIME_MS},
        {"id": "own", "text": "a", "time": 1000},
        {"id": "ff00", "text": "[Breaking] plain"},
        {"id": "gone"},
    ]
    assert (reject["id"], reject["location"], reject["raw"]) == (
        "bad",
        "news[0] offset 20",
        '{"text": ',
    )


def test_serialized_batch_keeps_vectors_and_locations():
    parts = [
        Batch.from_objects(["a", 5], None, "feed", 3),
        Batch.from_removals(["x"]),
        as_batch([7]),
    ]
    batch = Batch.concat(parts)
    assert batch.get_texts_to_embed() == ["a", None, None, None]
    batch = Batch.from_bytes(batch.with_vectors(np.ones((1, 2), np.float32)).to_bytes())
    assert list_records(batch)[0] == {"text": "a", "vector": [1, 1]}
    assert [batch.format_location(index) for index in (0, 1, 3)] == ["feed 3", "feed 4", "item 0"]
    with pytest.raises(StateError, match="newer version"):
        Batch.from_bytes(b"\x7f" + batch.to_bytes()[1:])


def test_cyclic_list_is_rejected():
    (cyclic := []).append({"text": cyclic})
    assert "a mixed list" in list_records(as_batch([{"text": cyclic}]))[0]["reason"]


def test_float_ids_that_lost_digits_are_rejected():
    frame = pd.DataFrame({"id": [2**60 + 1, 2**60 + 2, None], "text": list("abc")}, dtype=object)
    records = list_records(as_batch(frame.astype({"id": float})))
    assert ["rounded" in record.get("reason", "") for record in records] == [True, True, False]


@pytest.mark.parametrize("index", ["id", "time", ["time", "id"]])
def test_pandas_index_supplies_fields(index):
    frame = pd.DataFrame({"id": [7], "time": [TIME], "text": ["a"]}).set_index(index)
    assert list_records(as_batch(frame)) == [{"id": "7", "text": "a", "time": TIME_MS}]


def test_unnamed_datetime_index_of_a_series_is_the_time():
    series = pd.Series(["a"], index=pd.DatetimeIndex([TIME]))
    assert list_records(as_batch(series)) == [{"text": "a", "time": TIME_MS}]


@pytest.mark.parametrize("convert", [lambda frame: frame, pa.table, pl.from_pandas])
def test_timezone_applies_to_naive_columns_only(convert):
    frame = pd.DataFrame({"text": ["a"], "naive": [datetime(2024, 3, 25, 20)], "aware": [TIME]})
    for name in ("naive", "aware"):
        options = FieldOptions(time_field=name, timezone="Asia/Kolkata")
        assert as_batch(convert(frame), options).get_event_times() == [TIME_MS]


@pytest.mark.parametrize("convert", [list, pd.DataFrame, pl.DataFrame, pa.Table.from_pylist])
@pytest.mark.parametrize("value", [TIME, "25 mars 2024", TIME_MS])
def test_unmapped_time_field_warns(convert, value):
    documents = convert([{"text": "a", "views": TIME_MS, "fetched_at": value}])
    with pytest.warns(UserWarning, match=r"'fetched_at' looks like one.*time_field"):
        as_batch(documents)


def test_ambiguous_zone_is_named_after_other_invalid_times():
    times = ["soon", "25 Mar 2024 20:00 IST", "26 Mar 2024 20:00 IST"]
    with pytest.warns(UserWarning) as caught:
        as_batch([{"text": "a", "time": time} for time in times])
    first, second = (str(warning.message) for warning in caught)
    assert "'soon'" in first and "time zone IST" in second and "ambiguous" in second


def test_clusterer_keeps_its_field_options_when_serialized():
    model = Clusterer(text_field="story", id_field="href", url_field="href", dates="day-first")
    model = pickle.loads(pickle.dumps(model))
    model.add(pd.DataFrame({"href": ["u1"], "story": ["ferry aground"], "date": ["01/04/2024"]}))
    member = model.document("u1")
    assert (member.url, member.time) == ("u1", datetime(2024, 4, 1, tzinfo=UTC).timestamp() * 1000)
    assert model.predict({"story": "ferry aground"}).cluster[0] == member.cluster


def test_field_options_of_a_call_apply_to_that_call_only():
    model = Clusterer(id_field="key")
    assert model.add({"key": "a", "words": "ferry"}, text_field="words").id[0] == "a"
    assert "no text or title" in model.add({"key": "b", "words": "ferry"}).rejects[0].reason


@pytest.mark.parametrize("options", [{"dates": "us"}, {"timezone": "Mars"}, {"text_field": 1}])
def test_invalid_field_option_is_named(options):
    with pytest.raises(InputError, match=next(iter(options))):
        Clusterer(**options)
