"""Each file format through the command, each container through `add`, and start-up times."""

import csv
import gzip
import json
import subprocess
import sys
from collections.abc import Callable
from compression import zstd
from functools import partial
from pathlib import Path

import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.harness import (
    Record,
    load_corpus,
    measure_seconds,
    print_heading,
    print_row,
    run_parts,
)
from textshoal import Clusterer, sample
from textshoal.connectors.files import open_files

COMMAND = [sys.executable, "-m", "textshoal"]
SLOW_FORMAT_ROWS = 3_000
"""Workbooks and directories are slow to write, and are small in practice."""

WORKLOADS = {
    "articles, k=20": ("topics/20newsgroups", 100_000, 20),
    "articles, stories": ("stories/gva_incidents", 150_000, None),
    "headlines, stories": ("stories/uci_headlines", 1_000_000, None),
    "few articles, stories": ("stories/gva_incidents", 15_000, None),
}


def generate_from_corpus(name: str, count: int) -> list[Record]:
    """Repeat a corpus. Each repetition drops different words, so that few are duplicates."""
    documents, _ = load_corpus(name)
    tokenized_texts = [
        f"{document.get('title', '')} {document.get('text', '')}".split() for document in documents
    ]
    generated = []
    for number in range(count):
        repetition, index = divmod(number, len(tokenized_texts))
        words = tokenized_texts[index].copy()
        del words[repetition % 5 :: 5], words[repetition % 7 :: 7], words[repetition % 11 :: 11]
        generated.append({"id": f"d{number}", "text": " ".join(words)})
    return generated


def encode_json_lines(documents: list[Record]) -> bytes:
    return "".join(
        json.dumps(document, ensure_ascii=False) + "\n" for document in documents
    ).encode()


def write_csv(path: Path, documents: list[Record]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, ["id", "text"])
        writer.writeheader()
        writer.writerows(documents)


def write_workbook(path: Path, documents: list[Record]) -> None:
    workbook = openpyxl.Workbook(write_only=True)
    sheet = workbook.create_sheet()
    for document in [{"id": "id", "text": "text"}, *documents]:
        sheet.append(
            [document["id"], "".join(filter(str.isprintable, document["text"])).lstrip("=")]
        )
    workbook.save(path)


def write_directory(path: Path, documents: list[Record]) -> None:
    path.mkdir()
    for document in documents:
        (path / f"{document['id']}.txt").write_text(document["text"], "utf-8")


Writer = Callable[[Path, list[Record]], object]

FORMATS: dict[str, tuple[Writer, Callable[[Path], object]]] = {
    "a.jsonl": (lambda path, rows: path.write_bytes(encode_json_lines(rows)), pl.read_ndjson),
    "a.jsonl.gz": (
        lambda path, rows: path.write_bytes(gzip.compress(encode_json_lines(rows), 3)),
        pl.read_ndjson,
    ),
    "a.jsonl.zst": (
        lambda path, rows: path.write_bytes(zstd.compress(encode_json_lines(rows))),
        pl.read_ndjson,
    ),
    "a.json": (lambda path, rows: path.write_text(json.dumps(rows)), pl.read_json),
    "a.csv": (write_csv, pl.read_csv),
    "a.txt": (
        lambda path, rows: path.write_text(
            "\n".join(document["text"] for document in rows), "utf-8"
        ),
        lambda path: path.read_text("utf-8").split("\n"),
    ),
    "a.parquet": (
        lambda path, rows: pq.write_table(pa.Table.from_pylist(rows), path),
        pq.read_table,
    ),
    "a.xlsx": (write_workbook, partial(pd.read_excel, engine="calamine")),
    "directory": (
        write_directory,
        lambda path: [file.read_text("utf-8") for file in path.iterdir()],
    ),
}


def run_command(*arguments: object) -> None:
    redirections = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    subprocess.run([str(argument) for argument in arguments], check=True, **redirections)


def add_documents(documents: object, k: int | None) -> None:
    Clusterer(k, refine=False).add(documents)


def read_file(path: Path) -> None:
    source = open_files([str(path)])
    source.open(None)
    while source.read(0):
        pass


def benchmark_command(directory: Path) -> None:
    title = "`textshoal run --no-refine` on JSON Lines, start-up and output included"
    print_heading(
        title, "input", "documents", "add, a second", "run, a second", "share (target 70%)"
    )
    for label, (name, count, k) in WORKLOADS.items():
        documents, path = generate_from_corpus(name, count), directory / "input.jsonl"
        path.write_bytes(encode_json_lines(documents))
        flags = ["--no-refine", "--out", directory / "out.jsonl", *(["--k", k] if k else [])]
        python_seconds = measure_seconds(partial(add_documents, documents, k), 2)
        command_seconds = measure_seconds(partial(run_command, *COMMAND, "run", path, *flags), 2)
        print_row(
            label,
            count,
            count / python_seconds,
            count / command_seconds,
            f"{python_seconds / command_seconds:.0%}",
        )


def benchmark_formats(directory: Path) -> None:
    title = "Articles a second by format (the peer: Polars, pyarrow, pandas or plain Python)"
    print_heading(title, "file", "documents", "reading alone", "the peer's reading", "run --k 20")
    documents = generate_from_corpus("topics/20newsgroups", 15_000)
    for name, (write, read_with_peer) in FORMATS.items():
        subset = documents[:SLOW_FORMAT_ROWS] if name in ("a.xlsx", "directory") else documents
        write(path := directory / name, subset)
        run_end_to_end = partial(run_command, *COMMAND, "run", path, "--no-refine", "--k", 20)
        functions = (partial(read_file, path), partial(read_with_peer, path), run_end_to_end)
        print_row(
            name.removeprefix("a"),
            len(subset),
            *(len(subset) / measure_seconds(function, 2) for function in functions),
        )


def benchmark_containers(_: Path) -> None:
    print_heading(
        "`Clusterer(k=20, refine=False).add`, documents a second", "input", "headlines", "articles"
    )
    streams = [
        generate_from_corpus("stories/uci_headlines", 50_000),
        generate_from_corpus("topics/20newsgroups", 15_000),
    ]
    converters: dict[str, Callable[[list[Record]], object]] = {
        "strings": lambda rows: [document["text"] for document in rows],
        "dicts": list,
        "pandas": pd.DataFrame,
        "Polars": pl.DataFrame,
        "Arrow": pa.Table.from_pylist,
    }
    for label, convert in converters.items():
        print_row(
            label,
            *(
                len(rows) / measure_seconds(partial(add_documents, convert(rows), 20), 2)
                for rows in streams
            ),
        )


def benchmark_startup(_: Path) -> None:
    print_heading("Start-up", "command", "seconds", "target")
    for label, arguments, target in [
        ("python -c pass", [sys.executable, "-c", "pass"], ""),
        ("import textshoal", [sys.executable, "-c", "import textshoal"], 0.2),
        ("textshoal --help", [*COMMAND, "--help"], 0.3),
        ("textshoal run --help", [*COMMAND, "run", "--help"], 0.3),
        ("textshoal run, on the sample", [*COMMAND, "run", sample.PATH], ""),
        ("textshoal demo", [*COMMAND, "demo"], ""),
    ]:
        print_row(f"`{label}`", measure_seconds(partial(run_command, *arguments), 5), target)


if __name__ == "__main__":
    run_parts([benchmark_command, benchmark_formats, benchmark_containers, benchmark_startup])
