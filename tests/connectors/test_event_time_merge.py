import heapq
import random

import pytest

from textshoal._core import Batch
from textshoal.connectors.event_time_merge import LOOKAHEAD_RECORDS, EventTimeMerger

START_SECONDS = 1_770_000_000
YEAR_SECONDS = 365 * 86_400


def create_records(name, offsets):
    """An offset is in seconds from `START_SECONDS`, or None for an undated record."""
    return [
        {
            "id": f"{name}-{index}",
            "text": "x",
            "time": None if offset is None else START_SECONDS + offset,
        }
        for index, offset in enumerate(offsets)
    ]


def merge(inputs, rng, max_records=None):
    """Push chunks of random size in random order. Return the ids and each input's record count."""
    merger, remaining = EventTimeMerger(), dict(enumerate(inputs))
    for key in remaining:
        merger.add_input(key)
    merged_ids, counts = [], [0] * len(inputs)
    total = sum(map(len, inputs)) if max_records is None else max_records
    while len(merged_ids) < total:
        key, size = rng.choice(list(remaining)), rng.randrange(1, 80)
        merger.push(key, Batch.from_objects(remaining[key][:size]))
        remaining[key] = remaining[key][size:]
        merger.set_idle(key, not remaining[key])
        batch, record_counts = merger.pop(min(rng.randrange(1, 200), total - len(merged_ids)))
        merged_ids += batch.get_document_ids()
        for key, count in record_counts.items():
            counts[key] += count
    return merged_ids, counts


def get_ids(records):
    return [record["id"] for record in records]


@pytest.mark.parametrize("seed", range(20))
def test_sorted_inputs_give_the_order_of_heapq_merge(seed):
    rng = random.Random(seed)
    inputs = [
        create_records(name, sorted(rng.choices(range(300), k=rng.choice([0, 3, 100, 400]))))
        for name in range(rng.randrange(1, 6))
    ]
    expected = get_ids(heapq.merge(*inputs, key=lambda record: record["time"]))
    assert merge(inputs, rng)[0] == expected


@pytest.mark.parametrize("seed", range(20))
def test_order_is_independent_of_chunking_and_of_a_restart(seed):
    rng = random.Random(seed)

    def generate_offset(index):
        return rng.choice([None, YEAR_SECONDS, -YEAR_SECONDS, *[index + rng.randrange(30)] * 7])

    inputs = [create_records(name, map(generate_offset, range(300))) for name in range(3)]
    expected, _ = merge(inputs, rng)
    first_ids, counts = merge(inputs, rng, max_records=rng.randrange(900))
    rest = [records[count:] for records, count in zip(inputs, counts, strict=True)]
    assert first_ids + merge(rest, rng)[0] == expected
    for name, records in enumerate(inputs):
        assert [each for each in expected if each.startswith(f"{name}-")] == get_ids(records)


@pytest.mark.parametrize("outlier", [YEAR_SECONDS, -YEAR_SECONDS, None])
def test_wrong_or_missing_times_do_not_reorder_other_records(outlier):
    offsets = [outlier if index < 10 or index % 50 == 7 else 2 * index for index in range(400)]
    inputs = [create_records("a", offsets), create_records("b", range(1, 800, 2))]
    times = {record["id"]: record["time"] for records in inputs for record in records}
    merged_times = [times[each] for each in merge(inputs, random.Random(0))[0]]
    valid = [time for time in merged_times if time and 0 <= time - START_SECONDS < 800]
    assert valid == sorted(valid)


def test_input_without_records_holds_back_the_others_until_it_is_idle():
    merger = EventTimeMerger()
    merger.add_input("busy")
    merger.add_input("empty")
    merger.push("busy", Batch.from_objects(create_records("a", range(100))))
    assert merger.pop(1000).record_counts == {}
    merger.set_idle("empty", True)
    assert merger.pop(1000).record_counts == {"busy": 100 - LOOKAHEAD_RECORDS}
    merger.set_idle("busy", True)
    assert merger.pop(1000).record_counts == {"busy": LOOKAHEAD_RECORDS}
