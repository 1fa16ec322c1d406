"""Conventions of pandas, Hive, Delta Lake and spreadsheets."""

import json

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.reading import Reader, list_ids, read_records, write_file

from textshoal import InputError

MARCH_25_MS = 1_711_324_800_000


@pytest.mark.parametrize("index", [pd.RangeIndex(10, 4_010, 2), pd.Index([5, 3, 9])])
def test_pandas_index_in_parquet_is_the_id(tmp_path, index):
    pd.DataFrame({"text": "t"}, index=index.rename("id")).to_parquet(tmp_path / "a.parquet")
    assert list_ids(read_records(tmp_path / "a.parquet")) == list(index)


@pytest.mark.parametrize("keys", [{"date": "2024-03-25"}, {"year": 2024, "month": 3, "day": 25}])
def test_hive_partition_keys_are_fields(tmp_path, keys):
    table = pa.Table.from_pylist([{"text": "t", "source": "a/b c", **keys}])
    pq.write_to_dataset(table, tmp_path, partition_cols=["source", *keys])
    assert read_records(tmp_path) == [{"text": "t", "source": "a/b c", "time": MARCH_25_MS}]


def test_field_of_the_record_has_precedence_over_its_partition(tmp_path):
    content = '{"text": "a", "data": {"created": 1711324801}}\n{"text": "b", "date": ""}\n'
    write_file(tmp_path / "dt=2024-03-25" / "part-0.jsonl", content)
    times = [record["time"] for record in read_records(tmp_path)]
    assert times == [MARCH_25_MS + 1000, MARCH_25_MS]


@pytest.mark.parametrize("has_checkpoint", [False, True])
def test_delta_table_is_read_at_its_current_version(tmp_path, has_checkpoint):
    for number in range(4):
        pq.write_table(pa.table({"id": [number], "text": ["t"]}), tmp_path / f"p {number}.parquet")
    commits = [
        [{"commitInfo": {}}, *({"add": {"path": f"p%20{number}.parquet"}} for number in (0, 1))],
        [{"remove": {"path": "p%200.parquet"}}, {"add": {"path": "p%202.parquet"}}],
    ]
    for version, actions in enumerate(commits):
        lines = "".join(json.dumps(action) + "\n" for action in actions)
        write_file(tmp_path / "_delta_log" / f"{version:020}.json", lines)
    if has_checkpoint:
        checkpoint = pa.table({"add": [action.get("add") for action in commits[0]]})
        pq.write_table(checkpoint, tmp_path / "_delta_log" / f"{0:020}.checkpoint.parquet")
        (tmp_path / "_delta_log" / f"{0:020}.json").unlink()
    assert list_ids(read_records(tmp_path)) == [1, 2]


def test_delta_table_with_deletion_vectors_is_refused(tmp_path):
    action = {"add": {"path": "p.parquet", "deletionVector": {"cardinality": 1}}}
    write_file(tmp_path / "_delta_log" / f"{0:020}.json", json.dumps(action))
    with pytest.raises(InputError, match="deletion vectors"):
        Reader(tmp_path)


def test_unmapped_parquet_time_column_is_reported(tmp_path):
    pq.write_table(pa.table({"text": ["t"], "seen": ["2024-03-25"]}), tmp_path / "a.parquet")
    assert Reader(tmp_path / "a.parquet").source.read(0).batch.get_time_candidate() == "seen"


def test_hidden_sheet_is_read_only_by_name(tmp_path):
    workbook = openpyxl.Workbook()
    hidden_sheet = workbook.create_sheet("Old")
    hidden_sheet.sheet_state = "hidden"
    for sheet, ids in ((workbook.active, [1]), (hidden_sheet, [7, 8])):
        for row in [("id", "text"), *((number, "t") for number in ids)]:
            sheet.append(row)
    workbook.save(path := tmp_path / "a.xlsx")
    assert list_ids(read_records(path)) == [1]
    assert list_ids(read_records(path, sheet="Old")) == [7, 8]


def test_workbook_id_of_over_15_digits_is_rejected(tmp_path):
    workbook = openpyxl.Workbook()
    for row in [("id", "text"), (10**15 - 1, "t"), (10**15 + 10, "t"), (2 * 10**18, "t")]:
        workbook.active.append(row)
    workbook.save(path := tmp_path / "a.xlsx")
    reasons = [record.get("reason", "") for record in read_records(path)]
    assert ["rounded" in reason for reason in reasons] == [False, True, True]
