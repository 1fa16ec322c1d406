"""Several files are merged by event time, in an order that no restart changes."""

import gzip
import json
import os
import random
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.reading import Reader, append_text, read_records

from textshoal.connectors.files import blocks, ordering, record_file, source, tables, text
from textshoal.errors import InputError

START_SECONDS = 1_770_000_000
DAY_SECONDS = 86_400


@pytest.fixture
def small_blocks(monkeypatch):
    """Give a file of a few hundred records many segments, and a source many chunks."""
    for module in (blocks, ordering, record_file, source, tables, text):
        monkeypatch.setattr(module, "BLOCK_BYTES", 2_048)
    monkeypatch.setattr(text, "HEAD_BYTES", 4_096)
    monkeypatch.setattr(text, "SAMPLE_BYTES", 4_096)
    monkeypatch.setattr(record_file, "MIN_BUFFER_BYTES", 64)
    monkeypatch.setattr(source, "CHUNK_BYTES_PER_FILE", 0)


def create_rows(name, offsets):
    """An offset is in seconds from `START_SECONDS`, or None for an undated record."""
    return [
        {"id": f"{name}-{index}", "text": f"item {name} {index}"}
        | ({} if offset is None else {"time": START_SECONDS + offset})
        for index, offset in enumerate(offsets)
    ]


def format_lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def write_rows(path, rows):
    if path.suffix == ".parquet":
        pq.write_table(pa.Table.from_pylist(rows), path)
    elif path.suffix == ".csv":
        lines = (f"{row['id']},{row['text']},{row.get('time', '')}\n" for row in rows)
        path.write_text("id,text,time\n" + "".join(lines))
    elif path.suffix == ".json":
        path.write_text(json.dumps(rows))
    else:
        content = format_lines(rows).encode()
        path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)
    return path


def get_ids(records):
    return [record["id"] for record in records]


def sort_ids(*row_lists):
    rows = [row for rows in row_lists for row in rows]
    return get_ids(sorted(rows, key=lambda row: row["time"]))


def read_first_chunks(reader, record_count):
    records = []
    while len(records) < record_count and (chunk := reader.read_chunk()) is not None:
        records += chunk
    return records


def read_with_restarts(*paths, **options):
    """Restart after every chunk with records, and return all ids and the number of restarts."""
    cursor, records, restart_count = None, [], 0
    while chunk := read_first_chunks(reader := Reader(*paths, cursor=cursor, **options), 1):
        records, cursor, restart_count = records + chunk, reader.cursor, restart_count + 1
    return get_ids(records), restart_count


@pytest.mark.parametrize("seed", range(6))
def test_sorted_files_give_the_stable_sort_of_their_records(
    tmp_path, small_blocks, monkeypatch, seed
):
    monkeypatch.setattr(ordering, "MAX_RETAINED_BYTES", seed % 3 * 3_000)
    monkeypatch.setattr(ordering, "ADMISSION_BYTES", seed // 3 * 8_000)
    rng, row_lists = random.Random(seed), []
    for index, suffix in enumerate(["jsonl", "csv", "jsonl.gz", "json", "parquet"] * 2):
        start = rng.randrange(300)
        offsets = sorted(start + rng.randrange(200) for _ in range(rng.choice([1, 20, 150])))
        row_lists.append(create_rows(index, offsets))
        write_rows(tmp_path / f"part-{index}.{suffix}", row_lists[-1])
    assert get_ids(read_records(tmp_path)) == sort_ids(*row_lists)
    actual, restart_count = read_with_restarts(tmp_path)
    assert actual == sort_ids(*row_lists)
    assert restart_count >= 3


@pytest.mark.parametrize("seed", range(12))
def test_restarts_keep_the_order_of_any_files(tmp_path, small_blocks, monkeypatch, seed):
    monkeypatch.setattr(ordering, "MAX_MERGE_BYTES", [5_000, 9_000, 1 << 20][seed % 3])
    monkeypatch.setattr(ordering, "MAX_RETAINED_BYTES", seed % 2 * 5_000)
    monkeypatch.setattr(ordering, "ADMISSION_BYTES", 4_096)
    rng, row_lists = random.Random(seed), []
    for index in range(10):
        start, count = rng.randrange(200), rng.choice([0, 3, 40, 120])
        undated_share = 1 if rng.random() < 0.1 else 0.1
        offsets = [
            None if rng.random() < undated_share else start + number + rng.randrange(10)
            for number in range(count)
        ]
        for number in rng.sample(range(count), count // 20):
            offsets[number] = rng.choice([-400, 400]) * DAY_SECONDS
        row_lists.append(create_rows(index, offsets))
        write_rows(tmp_path / f"part-{index}.jsonl", row_lists[-1])
    expected = get_ids(read_records(tmp_path))
    by_file = sorted(expected, key=lambda record_id: int(record_id.split("-")[0]))
    assert by_file == [row["id"] for rows in row_lists for row in rows]
    assert read_with_restarts(tmp_path)[0] == expected


def test_given_order_reads_each_file_after_the_one_before(tmp_path):
    later, earlier = create_rows("a", [2, 4]), create_rows("b", [1, 3])
    paths = [write_rows(tmp_path / "a.jsonl", later), write_rows(tmp_path / "b.jsonl", earlier)]
    assert get_ids(read_records(*paths)) == ["b-0", "a-0", "b-1", "a-1"]
    assert get_ids(read_records(*paths, input_order="given")) == get_ids(later + earlier)


@pytest.mark.parametrize(
    "offsets",
    [
        [None] * 40,
        range(40, 0, -1),
        [index % 2 * 9 * DAY_SECONDS for index in range(40)],
    ],
    ids=["undated", "newest first", "shuffled"],
)
def test_undated_or_unsorted_file_keeps_its_position(tmp_path, offsets):
    row_lists = [create_rows("a", [50, 60]), create_rows("b", offsets), create_rows("c", [0, 55])]
    for name, rows in zip("abc", row_lists, strict=True):
        write_rows(tmp_path / f"{name}.jsonl", rows)
    assert get_ids(read_records(tmp_path)) == [row["id"] for rows in row_lists for row in rows]


def test_empty_file_does_not_separate_its_neighbors(tmp_path):
    for name, offsets in {"a": [1, 3], "b": [], "c": [2]}.items():
        write_rows(tmp_path / f"{name}.jsonl", create_rows(name, offsets))
    assert get_ids(read_records(tmp_path)) == ["a-0", "c-0", "a-1"]


def test_removal_follows_the_document_of_an_earlier_file(tmp_path):
    write_rows(tmp_path / "a.jsonl", create_rows("a", [5, 6]))
    removal = {"op": "d", "before": {"id": "a-1"}, "after": None, "source": {"connector": "x"}}
    write_rows(tmp_path / "b.jsonl", [*create_rows("b", [1]), removal])
    records = read_records(tmp_path)
    assert get_ids(records) == ["a-0", "a-1", "b-0", "a-1"]
    assert "text" not in records[-1]


def test_replacement_with_the_same_time_follows_its_original(tmp_path):
    rows = create_rows("a", range(5, 50))
    write_rows(tmp_path / "a.jsonl", rows)
    write_rows(tmp_path / "b.jsonl", [*create_rows("b", [0]), rows[20] | {"text": "corrected"}])
    texts = [record["text"] for record in read_records(tmp_path) if record["id"] == "a-20"]
    assert texts == ["item a 20", "corrected"]


@pytest.mark.skipif(not Path("/proc/self/fd").exists(), reason="needs /proc")
@pytest.mark.parametrize(("period_step", "max_open_count"), [(0, 5), (1_000, 3)])
def test_open_files_are_bounded(tmp_path, small_blocks, monkeypatch, period_step, max_open_count):
    monkeypatch.setattr(ordering, "MAX_MERGE_BYTES", 4 * 2_048)
    monkeypatch.setattr(ordering, "MAX_RETAINED_BYTES", 2_048)
    monkeypatch.setattr(ordering, "ADMISSION_BYTES", 2_048)
    for index in range(20):
        offsets = range(index * period_step, index * period_step + 200)
        write_rows(tmp_path / f"{index}.jsonl", create_rows(index, offsets))
    records, open_counts = [], []
    for chunk in iter(Reader(tmp_path).read_chunk, None):
        records += chunk
        targets = [os.path.realpath(path) for path in Path("/proc/self/fd").iterdir()]
        open_counts.append(sum(target.startswith(str(tmp_path.resolve())) for target in targets))
    assert len(set(get_ids(records))) == len(records) == 4_000
    assert 1 <= max(open_counts) <= max_open_count


def write_overlapping_files(directory):
    row_lists = [create_rows("a", range(0, 600, 2)), create_rows("b", range(1, 600, 2))]
    for name, rows in zip("ab", row_lists, strict=True):
        write_rows(directory / f"{name}.jsonl", rows)
    return row_lists


def test_cursor_of_sequential_reading_resumes_without_loss(tmp_path, small_blocks):
    row_lists = write_overlapping_files(tmp_path)
    row_lists.append(create_rows("c", range(0, 600, 3)))
    write_rows(tmp_path / "c.jsonl", row_lists[-1])
    reader = Reader(tmp_path, input_order="given")
    records = read_first_chunks(reader, 1)
    assert len(records) < 300
    assert reader.cursor.keys() == {"files", "documents", "whole"}, "the keys of format 1"
    records += Reader(tmp_path, cursor=reader.cursor).read_to_end()
    assert get_ids(records) == get_ids(row_lists[0]) + sort_ids(*row_lists[1:])


@pytest.mark.parametrize("record_count", [1, 300])
def test_interrupted_merge_resumes_after_a_rename_or_in_given_order(
    tmp_path, small_blocks, record_count
):
    row_lists = write_overlapping_files(tmp_path)
    reader = Reader(tmp_path)
    records = read_first_chunks(reader, record_count)
    (tmp_path / "b.jsonl").rename(tmp_path / "renamed.jsonl")
    remaining = Reader(tmp_path, cursor=reader.cursor).read_to_end()
    assert get_ids(records + remaining) == sort_ids(*row_lists)
    remaining_by_file = Reader(tmp_path, cursor=reader.cursor, input_order="given").read_to_end()
    assert get_ids(remaining_by_file) == sorted(get_ids(remaining), key=lambda name: name[0])


def test_file_rewritten_during_a_merge_loses_no_record(tmp_path, small_blocks):
    _, rows = write_overlapping_files(tmp_path)
    reader = Reader(tmp_path)
    assert "b-100" in get_ids(read_first_chunks(reader, 300))
    inserted = create_rows("inserted", [200])
    write_rows(tmp_path / "b.jsonl", rows[:100] + inserted + rows[100:])
    ids = get_ids(Reader(tmp_path, cursor=reader.cursor).read_to_end())
    assert [name for name in ids if name[0] != "a"] == get_ids(rows[:100] + inserted + rows[100:])


def test_records_before_a_truncation_are_emitted_before_the_error(tmp_path, small_blocks):
    _, rows = write_overlapping_files(tmp_path)
    (tmp_path / "b.jsonl").write_bytes(gzip.compress(format_lines(rows).encode())[:-8])
    reader, records = Reader(tmp_path), []
    with pytest.raises(InputError, match="truncated"):
        while True:
            records += reader.read_chunk()
    assert [name for name in get_ids(records) if name[0] == "b"] == get_ids(rows)


def test_followed_file_at_its_end_holds_back_no_other(tmp_path):
    first = write_rows(tmp_path / "a.jsonl", create_rows("a", [1, 3]))
    second = write_rows(tmp_path / "b.jsonl", create_rows("b", [2, 9]))
    reader = Reader(tmp_path, follow=True)
    assert get_ids(reader.wait_for_records(4)) == ["a-0", "b-0", "a-1", "b-1"]
    append_text(second, format_lines(create_rows("c", [20])))
    assert get_ids(reader.wait_for_records(1)) == ["c-0"]
    append_text(first, format_lines(create_rows("d", [10, 30])))
    append_text(second, format_lines(create_rows("e", [25])))
    assert get_ids(reader.wait_for_records(3)) == ["d-0", "e-0", "d-1"]


def test_each_shard_merges_its_part(tmp_path):
    row_lists = [create_rows(name, range(index, 12_000, 2)) for index, name in enumerate("ab")]
    for name, rows in zip("ab", row_lists, strict=True):
        write_rows(tmp_path / f"{name}.jsonl", rows)
    shards = [read_records(tmp_path, shard=(index, 2)) for index in range(2)]
    assert all(get_ids(records) == sort_ids(records) != [] for records in shards)
    assert sort_ids(*shards) == sort_ids(*row_lists)
