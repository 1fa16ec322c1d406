"""Each variant of a file gives the same records, or an error that names the cause."""

import csv
import gzip
import io
import json
from compression import zstd
from datetime import UTC, datetime

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.reading import (
    Reader,
    create_json_lines,
    list_ids,
    list_records,
    read_records,
    write_file,
)

from textshoal import InputError
from textshoal._core import MAX_RECORD_BYTES, BlockParser, FieldMapping

ROWS = [
    {"id": 1, "time": datetime(2024, 3, 5), "title": "Café prices", "text": 'A “£5” cup, "yes"'},
    {"id": 2, "time": datetime(2024, 3, 25), "title": "Zürich; Genève", "text": "One\nor two"},
    {"id": 3, "time": datetime(2024, 4, 2), "title": "Plain", "text": "a|b [c] {d} \\"},
]
EXPECTED_RECORDS = [
    row | {"id": str(row["id"]), "time": int(row["time"].replace(tzinfo=UTC).timestamp()) * 1000}
    for row in ROWS
]
JSONL = "".join(json.dumps(row, default=str, ensure_ascii=False) + "\n" for row in ROWS)
ARRAY = json.dumps(ROWS, default=str, indent=2)


def format_csv(header=("id", "time", "title", "text"), format_time=str, **dialect):
    text = io.StringIO()
    writer = csv.writer(text, **dialect)
    writer.writerows(
        [header, *((r["id"], format_time(r["time"]), r["title"], r["text"]) for r in ROWS)]
    )
    return text.getvalue()


FILE_VARIANTS = {
    "clean.jsonl": JSONL,
    "no-suffix": JSONL,
    "lines-in.json": JSONL,
    "crlf-bom.jsonl": "\ufeff" + JSONL.replace("\n", "\r\n\r\n").rstrip(),
    "utf-16.jsonl": JSONL.encode("utf-16"),
    "members.jsonl.gz": gzip.compress(JSONL.encode()[:50]) + gzip.compress(JSONL.encode()[50:]),
    "frames.jsonl.zst": b"".join(zstd.compress(x.encode()) for x in JSONL.splitlines(True)),
    "array.json": ARRAY,
    "one-line.json": json.dumps(ROWS, default=str),
    "array-in.jsonl": ARRAY,
    "pretty-objects.json": "\n".join(json.dumps(row, default=str, indent=1) for row in ROWS),
    "response.json": f'{{"status": "ok", "articles": {ARRAY}, "total": 3}}',
    "feed.json": json.dumps({"title": "A feed", "items": ROWS}, default=str),
    "pages.jsonl": "".join(json.dumps({"data": [row]}, default=str) + "\n" for row in ROWS),
    "includes.json": f'{{"data": {ARRAY}, "includes": {{"users": [{{"description": "d"}}]}}}}',
    "archive.js": "window.YTD.tweets.part0 = " + ARRAY,
    "clean.csv": format_csv(),
    "semicolons.csv": "sep=;\n" + format_csv(delimiter=";"),
    "tabs.tsv.gz": gzip.compress(format_csv(delimiter="\t").encode()),
    "excel-unicode.txt": format_csv(delimiter="\t").encode("utf-16"),
    "old-mac.csv": format_csv(lineterminator="\r", quoting=csv.QUOTE_ALL),
    "aliases.csv": "\ufeff" + format_csv((" ID", "Published At", "HEADLINE ", "Body")),
    "titled.csv": "Summary\nExported today,,,\n\n" + format_csv().replace("\r\n", "\r\n,,,\r\n"),
    "header-again.csv": format_csv() + "id,time,title,text\n",
    "day-first.csv": format_csv(format_time=lambda time: f"{time:%d/%m/%Y}"),
    "month-first.csv": format_csv(format_time=lambda time: f"{time.month}/{time.day}/{time:%y}"),
    "serial.csv": format_csv(format_time=lambda time: (time - datetime(1899, 12, 30)).days),
}


@pytest.mark.parametrize("name", FILE_VARIANTS)
def test_file_variant_gives_the_expected_records(tmp_path, name):
    assert read_records(write_file(tmp_path / name, FILE_VARIANTS[name])) == EXPECTED_RECORDS


def test_parquet_with_nested_fields(tmp_path):
    nested = [{"id": row["id"], "published": row["time"], "article": row} for row in ROWS]
    pq.write_table(pa.Table.from_pylist(nested), tmp_path / "a.parquet", row_group_size=2)
    assert read_records(tmp_path / "a.parquet") == EXPECTED_RECORDS


def test_workbook_with_notes_title_and_empty_rows(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["About this export"])
    sheet = workbook.create_sheet("Tickets")
    for row in (["Tickets"], [], list(ROWS[0]), *(list(row.values()) for row in ROWS), []):
        sheet.append([None, *row])
    sheet.append([None, 4, "01/02/2024", "t", 404])
    workbook.save(tmp_path / "a.xlsx")
    with pytest.raises(InputError, match="sheet Tickets row 8: ambiguous date"):
        read_records(tmp_path / "a.xlsx")
    *others, last = read_records(tmp_path / "a.xlsx", dates="day-first")
    assert (others, last["text"]) == (EXPECTED_RECORDS, "404")
    with pytest.raises(InputError, match="its sheets are: Sheet, Tickets"):
        read_records(tmp_path / "a.xlsx", sheet="Other")


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1252", "Le café de Genève coûte £5"),
        ("cp1251", "Паводок затопил нижние улицы города и жителей эвакуируют"),
        ("shift_jis", "大雨で川があふれ、住民は学校の体育館に避難しました"),
    ],
)
def test_legacy_encoding_must_be_declared(tmp_path, encoding, text):
    path = write_file(tmp_path / "a.csv", f"id,text\n1,{text}\n".encode(encoding))
    assert "set the encoding option" in read_records(path)[0]["reason"]
    assert read_records(path, encoding=encoding) == [{"id": "1", "text": text}]


def test_invalid_byte_rejects_one_record(tmp_path):
    path = write_file(tmp_path / "a.txt", "Zürich\nGenève\n".encode() + b"Z\xc3rich\n")
    first, second, reject = read_records(path)
    assert (first["text"], second["text"]) == ("Zürich", "Genève")
    assert reject["location"].endswith("line 3") and "encoding option" in reject["reason"]


@pytest.mark.parametrize(
    "content",
    ["[Update] one\n\nReview, two\n", "{one}\ntwo\n", "Title\nSummary\n", '"One" said\ntwo, 3\n'],
)
def test_plain_lines_are_not_detected_as_json_or_csv(tmp_path, content):
    expected = [{"text": line} for line in content.splitlines() if line]
    assert read_records(write_file(tmp_path / "a.txt", content)) == expected


def test_directory_is_read_recursively_in_natural_order(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (directory := tmp_path / "docs" / "sub").mkdir(parents=True)
    (directory / "loop").symlink_to(directory.parent)
    write_file(directory.parent / "10.txt", "café\nau lait".encode("utf-16"))
    write_file(directory.parent / "9.html", "<title>A &amp; B</title><p>c</p>")
    write_file(directory / "more.jsonl", create_json_lines(0, 1))
    write_file(directory / "photo.png", b"\x89PNG" + bytes(100))
    write_file(directory / ".hidden", "x")
    page, note, line, photo = read_records("docs")
    assert (page["id"], page["title"]) == ("docs/9.html", "A & B")
    assert (note, line["id"]) == ({"id": "docs/10.txt", "text": "café\nau lait"}, "0")
    assert photo == {"reason": "not a text file", "location": "docs/sub/photo.png"}


@pytest.mark.parametrize(
    ("name", "content", "invalid_lines"),
    [
        ("a.jsonl", 'oops\n{"text":"a"}\n\n[1]\n{"text":"b"}\n{"te', [1, 4, 6]),
        ("a.jsonl", '{"text":"a"}\n' + "[" * 100_000 + '\n{"text":"b"}', [2]),
        ("a.json", '[{"text":"a"},\n{"text":NaN},\n7,\n{"text":"b"},\n{"te', [2, 3, 5]),
        ("a.json", '{"train":[{"text":"a"},{"text":"b"}\n],"test":[{"text":"c"}]}', [2]),
        ("a.csv", 'note,text\n"x\ny",a\nx,too,many\n"never closed,b\n', [4]),
    ],
)
def test_invalid_records_are_rejected_with_their_line(tmp_path, name, content, invalid_lines):
    records = read_records(path := write_file(tmp_path / name, content))
    assert [record["text"] for record in records if "text" in record] == ["a", "b"]
    locations = [record["location"] for record in records if "reason" in record]
    assert locations == [f"{path} line {line}" for line in invalid_lines]


def test_literal_quote_does_not_merge_rows(tmp_path):
    texts = ['"Open quote', "plain", '"Quoted" start', 'a 5" nail']
    content = "id\ttext\n" + "".join(f"{number}\t{text}\n" for number, text in enumerate(texts))
    assert [
        record["text"] for record in read_records(write_file(tmp_path / "a.tsv", content))
    ] == texts


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("a.csv", "key,words\n1,x\n", {}, "--text-field.*: key, words"),
        ("a.jsonl", '{"a": {"b": "x"}}', {}, "--text-field.*: a.b"),
        ("a.jsonl", JSONL, {"id_field": "key"}, "no field key; its fields are: id, time, title"),
        (
            "a.csv",
            "text,date\nx,01/02/2024\n",
            {},
            "line 2: ambiguous date 01/02/2024.*--dates",
        ),
        ("a.zip", b"PK\x03\x04....", {}, "is not text"),
        ("a.csv", format_csv().encode("utf-16-le"), {}, "--encoding"),
        ("a.parquet", "nonsense", {}, "cannot be read as Parquet"),
        ("a.xlsx", "nonsense", {}, "cannot be read as a workbook"),
        ("a.gz", b"\x1f\x8bnonsense", {}, "damaged archive"),
    ],
)
def test_unusable_file_is_refused_on_open(tmp_path, name, content, options, message):
    with pytest.raises(InputError, match=message):
        Reader(write_file(tmp_path / name, content), **options)


@pytest.mark.parametrize("compress", [gzip.compress, zstd.compress])
def test_truncated_archive_yields_complete_records_then_fails(tmp_path, compress):
    compressed = compress(create_json_lines(0, 50_000).encode())
    reader, records = (
        Reader(write_file(tmp_path / "a.jsonl.gz", compressed[: len(compressed) // 2])),
        [],
    )
    with pytest.raises(InputError, match="truncated archive") as error:
        for chunk in iter(reader.read_chunk, None):
            records += chunk
    assert len(records) > 5_000 and list_ids(records) == list(range(len(records)))
    assert f"{len(records):,} lines were read" in str(error.value)


def test_oversized_line_is_one_reject(tmp_path):
    content = (
        create_json_lines(0, 1)
        + "x" * (MAX_RECORD_BYTES + 3_000_000)
        + "\nbad\n"
        + create_json_lines(1, 2)
    ).encode()
    first, large, bad, last = read_records(
        write_file(tmp_path / "a.jsonl.zst", zstd.compress(content))
    )
    assert list_ids([first, last]) == [0, 1]
    assert large["reason"] == "the record is larger than 64 MiB" and len(large["raw"]) == 16_384
    assert (large["location"][-6:], bad["location"][-6:]) == ("line 2", "line 3")


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.text('ab",\n\r {}[]\\é', max_size=8).map("x{}".format), min_size=1, max_size=6),
    st.sampled_from(["csv", "json", "jsonl"]),
    st.integers(1, 30),
)
def test_any_block_size_round_trips_standard_library_output(texts, syntax, size):
    rows, text = [{"text": text, "id": "7"} for text in texts], io.StringIO()
    if syntax == "csv":
        csv.DictWriter(text, ["text", "id"]).writerows(rows)
    elif syntax == "json":
        json.dump(rows, text, indent=1, ensure_ascii=False)
    else:
        text.writelines(json.dumps(row, ensure_ascii=False) + "\r\n" for row in rows)
    data, records, offset, line = text.getvalue().encode(), [], 0, 1
    parser = BlockParser(syntax, FieldMapping(), header=["text", "id"])
    for end in range(size, len(data) + size, size):
        batch, offset, line = parser.parse_block(
            data[offset:end], "a", (offset, line), end >= len(data)
        )
        records += list_records(batch)
    assert records == rows
    assert line == len((data + b".").splitlines())


def test_thread_count_does_not_change_the_batch():
    data, parser = (
        (create_json_lines(0, 500) + "bad\n").encode() * 2,
        BlockParser("jsonl", FieldMapping()),
    )
    serial, parallel = (
        parser.parse_block(data, "a", (0, 1), True, threads)[0] for threads in (1, 3)
    )
    assert len(serial) == 1002 and serial.to_bytes() == parallel.to_bytes()


@pytest.mark.parametrize(
    "declaration",
    [
        '<meta charset="KOI8-R">',
        '<meta http-equiv=Content-Type content="text/html; charset=koi8-r">',
    ],
)
def test_page_is_decoded_in_its_declared_charset(tmp_path, declaration):
    page = f"<html><script>{'x = 1;' * 20_000}</script>{declaration}<title>Паводок</title>"
    (record,) = read_records(write_file(tmp_path / "a.html", page.encode("koi8-r")))
    assert (record["title"], record["text"]) == ("Паводок", page)


def test_document_without_a_declared_charset_must_be_utf_8(tmp_path):
    write_file(tmp_path / "a.txt", "café".encode("cp1252"))
    assert "set the encoding option" in read_records(tmp_path)[0]["reason"]
    assert read_records(tmp_path, encoding="cp1252")[0]["text"] == "café"


@pytest.mark.parametrize("delimiter", "\t|,;")
def test_quotes_in_distant_rows_do_not_merge_the_rows_between(tmp_path, delimiter):
    titles = ['"Storm warning', *(f"Item {number}" for number in range(50)), 'Hail of 2"']
    rows = (f"{index}{delimiter}{title}\n" for index, title in enumerate(titles))
    path = write_file(tmp_path / "a.csv", f"id{delimiter}title\n" + "".join(rows))
    assert [record["title"] for record in read_records(path)] == titles


def test_one_column_is_both_id_and_url(tmp_path):
    path = write_file(tmp_path / "a.csv", "href,title\nhttps://a.example/1,t\n")
    (record,) = read_records(path, id_field="href", url_field="href")
    assert record["id"] == record["url"] == "https://a.example/1"


def test_file_of_only_deletions_is_accepted(tmp_path):
    path = write_file(tmp_path / "a.jsonl", '{"op": "d", "before": {"key": 4}, "after": null}\n')
    assert read_records(path, id_field="after.key") == [{"id": "4"}]


def test_single_record_with_a_list_before_its_text(tmp_path):
    record = {"authors": [{"name": "A"}], "maintext": "t"}
    path = write_file(tmp_path / "a.json", json.dumps(record, indent=1))
    assert read_records(path) == [{"text": "t"}]
