"""Resuming, following and sharding read each record exactly once."""

import gzip
import json
import os
import zlib

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.reading import Reader, append_text, create_json_lines, list_ids, read_records

from textshoal.connectors.files import source as files

RECORD_COUNT = 3_000


def write_large_file(path):
    """Write records that fill several chunks, in the format of the suffix of `path`."""
    rows = [{"id": number, "text": f"{number} " * 200} for number in range(RECORD_COUNT)]
    if path.suffix == ".parquet":
        pq.write_table(pa.Table.from_pylist(rows), path, row_group_size=1_500)
    elif path.suffix == ".xlsx":
        workbook = openpyxl.Workbook()
        for row in [("id", "text"), *((row["id"], "x") for row in rows)]:
            workbook.active.append(row)
        workbook.save(path)
    elif path.suffix == ".csv":
        cells = "".join(f'{row["id"]},"two\n{row["text"]}"\n' for row in rows)
        path.write_text("id,text\n" + cells, "utf-16")
    elif path.suffix == ".json":
        path.write_text(json.dumps({"articles": rows}, indent=1))
    else:
        text = create_json_lines(0, RECORD_COUNT, 500).encode()
        path.write_bytes(gzip.compress(text) if path.suffix == ".gz" else text)
    return path


FILE_NAMES = ["a.jsonl", "a.jsonl.gz", "a.csv", "a.json", "a.parquet", "a.xlsx"]


@pytest.mark.parametrize("name", FILE_NAMES)
def test_restart_after_each_chunk_reads_each_record_once(tmp_path, name):
    path, cursor, records, restart_count = write_large_file(tmp_path / name), None, [], 0
    while chunk := next(
        filter(None, iter((reader := Reader(path, cursor=cursor)).read_chunk, None)), []
    ):
        assert restart_count < 20
        records, cursor, restart_count = records + chunk, reader.cursor, restart_count + 1
    assert list_ids(records) == list(range(RECORD_COUNT))
    assert restart_count >= 2


@pytest.mark.parametrize("name", FILE_NAMES)
def test_shards_partition_one_file(tmp_path, name):
    path = write_large_file(tmp_path / name)
    shard_ids = [list_ids(read_records(path, shard=(index, 3))) for index in range(3)]
    assert sorted(number for ids in shard_ids for number in ids) == list(range(RECORD_COUNT))
    assert min(map(len, shard_ids)) > RECORD_COUNT / 8


def test_shards_seek_past_other_stripes_in_a_large_file(tmp_path):
    (path := tmp_path / "a.jsonl").write_text(
        create_json_lines(0, 900).replace('"}', f'"{" " * 100_000}}}')
    )
    append_text(path, "bad\n")
    records = [record for index in range(3) for record in read_records(path, shard=(index, 3))]
    assert sorted(list_ids(record for record in records if "id" in record)) == list(range(900))
    (reject,) = (record for record in records if "reason" in record)
    assert reject["location"] == f"{path} byte {path.stat().st_size - 4}"


def test_shards_read_whole_files_if_there_are_many(tmp_path):
    for number in range(20):
        (tmp_path / f"part-{number}.jsonl").write_text(
            create_json_lines(number * 5, number * 5 + 5)
        )
    first, second = (list_ids(read_records(tmp_path, shard=(index, 2))) for index in range(2))
    assert len(first) == 50 and sorted(first + second) == list(range(100))


def test_resumed_run_reads_only_new_records(tmp_path):
    (tmp_path / "m.jsonl").write_text(create_json_lines(0, 2) + '{"id": 2, "te')
    (tmp_path / "note.txt").write_text("a note")
    (reader := Reader(tmp_path)).read_to_end()
    assert read_records(tmp_path, cursor=reader.cursor) == []
    append_text(tmp_path / "m.jsonl", 'xt": "whole"}\n')
    (tmp_path / "m.jsonl").rename(tmp_path / "renamed.jsonl")
    (tmp_path / "a.jsonl").write_text(create_json_lines(3, 4))
    (tmp_path / "b.txt").write_text("older")
    os.utime(tmp_path / "b.txt", (0, 0))
    records = read_records(tmp_path, cursor=reader.cursor)
    assert [record["text"] for record in records] == ["item 3", "older", "whole"]


def test_edited_file_is_read_again(tmp_path):
    (path := tmp_path / "a.jsonl").write_text(create_json_lines(0, 500))
    (reader := Reader(path)).read_to_end()
    path.write_text(create_json_lines(0, 400) + create_json_lines(450, 600))
    assert list_ids(read_records(path, cursor=reader.cursor)) == [*range(400), *range(450, 600)]


def test_follow_waits_for_a_partial_line(tmp_path):
    (path := tmp_path / "a.csv").write_text("")
    reader = Reader(path, follow=True)
    append_text(path, 'id,text\n1,one\n2,"two\n')
    assert reader.wait_for_records(1) == [{"id": "1", "text": "one"}]
    append_text(path, 'lines"\n3,thr')
    assert reader.wait_for_records(1) == [{"id": "2", "text": "two\nlines"}]
    append_text(path, "ee\n")
    assert reader.wait_for_records(1) == [{"id": "3", "text": "three"}]


def rotate_by_rename(path):
    path.rename(f"{path}.1")


def rotate_by_copy(path):
    path.with_name(f"{path.name}-20260301").write_bytes(path.read_bytes())
    path.write_text("")


def rotate_by_compression(path):
    path.with_name(f"{path.name}.1.gz").write_bytes(gzip.compress(path.read_bytes()))
    path.unlink()


@pytest.mark.parametrize("rotate", [rotate_by_rename, rotate_by_copy, rotate_by_compression])
@pytest.mark.parametrize("is_in_directory", [False, True])
@pytest.mark.parametrize("restart", [False, True])
def test_follow_reads_each_record_once_across_rotation(tmp_path, rotate, is_in_directory, restart):
    (path := tmp_path / "news.jsonl").write_text(create_json_lines(0, 3))
    input_path = tmp_path if is_in_directory else path
    reader = Reader(input_path, follow=True)
    assert list_ids(reader.wait_for_records(3)) == [0, 1, 2]
    append_text(path, create_json_lines(3, 5))
    rotate(path)
    append_text(path, create_json_lines(5, 9))
    if restart:
        reader = Reader(input_path, follow=True, cursor=reader.cursor)
    assert sorted(list_ids(reader.wait_for_records(6))) == [3, 4, 5, 6, 7, 8]


def test_follow_reads_appends_to_the_rotated_file(tmp_path):
    (path := tmp_path / "news.jsonl").write_text(create_json_lines(0, 1))
    reader = Reader(path, follow=True)
    reader.wait_for_records(1)
    append_text(path, create_json_lines(1, 2))
    rotate_by_rename(path)
    assert list_ids(reader.wait_for_records(1)) == [1]
    append_text(path, create_json_lines(2, 3))
    assert list_ids(reader.wait_for_records(1)) == [2]
    append_text(tmp_path / "news.jsonl.1", create_json_lines(3, 4))
    assert list_ids(reader.wait_for_records(1)) == [3]


def test_resumed_run_reads_files_of_two_rotations(tmp_path):
    (tmp_path / "news.jsonl.3").write_text(create_json_lines(90, 99))
    os.utime(tmp_path / "news.jsonl.3", (1, 1))
    (path := tmp_path / "news.jsonl").write_text(create_json_lines(0, 2))
    os.utime(path, (2, 2))
    (reader := Reader(path)).read_to_end()
    path.rename(f"{path}.2")
    (tmp_path / "news.jsonl.1").write_text(create_json_lines(2, 4))
    path.write_text(create_json_lines(4, 5))
    assert list_ids(read_records(path, cursor=reader.cursor)) == [2, 3, 4]


def test_followed_directory_tolerates_invalid_and_partial_files(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "WHOLE_FILE_IDLE_SECONDS", 0.05)
    reader = Reader(tmp_path, follow=True)
    compressed = gzip.compress(create_json_lines(0, 2).encode())
    (tmp_path / "a.jsonl.gz").write_bytes(compressed[:15])
    (tmp_path / "b.csv").write_text("no,such\n1,2\n")
    (tmp_path / "c.txt").write_text("a note")
    reject, note = reader.wait_for_records(2)
    assert ("no text or title" in reject["reason"], note["text"]) == (True, "a note")
    (tmp_path / "a.jsonl.gz").write_bytes(compressed)
    assert list_ids(reader.wait_for_records(2)) == [0, 1]


def test_last_row_of_an_idle_file_needs_no_line_break(tmp_path):
    (path := tmp_path / "a.csv").write_text("id,text\n1,one\n2,two")
    reader = Reader(tmp_path, follow=True)
    assert list_ids(reader.wait_for_records(1)) == [1]
    os.utime(path, (0, 0))
    assert list_ids(reader.wait_for_records(1)) == [2]


def test_format_1_cursor_resumes_and_is_written_unchanged(tmp_path):
    (path := tmp_path / "a.jsonl").write_text(first_line := create_json_lines(0, 1))
    fingerprint = [len(first_line), zlib.crc32(first_line.encode())]
    signature = [len(first_line), path.stat().st_mtime_ns]
    stored = [str(path), len(first_line), 2, fingerprint, fingerprint, "auto", signature, False]
    cursor = {"files": {str(path): stored}, "documents": {}, "whole": False}
    (reader := Reader(path)).read_to_end()
    assert reader.cursor == cursor
    append_text(path, create_json_lines(1, 2))
    assert list_ids(read_records(path, cursor=cursor)) == [1]
