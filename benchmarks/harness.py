"""Corpus loading, timing and table output for the benchmarks."""

import gzip
import json
import os
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

DATA_DIRECTORY = Path(os.environ.get("TEXTSHOAL_DATA", "../shared/data"))

Record = dict[str, Any]


def get_corpus_path(name: str) -> Path:
    """`name` is relative to `DATA_DIRECTORY`, such as `topics/bbc_news`."""
    path = DATA_DIRECTORY / f"{name}.jsonl.gz"
    if not path.exists():
        sys.exit(f"{path} is missing: set TEXTSHOAL_DATA (see docs/benchmarks.md)")
    return path


def list_corpora(directory: str) -> list[str]:
    paths = sorted((DATA_DIRECTORY / directory).glob("*.jsonl.gz"))
    return [f"{directory}/{path.name.split('.')[0]}" for path in paths]


def load_corpus(name: str, extra_fields: Sequence[str] = ()) -> tuple[list[Record], list[str]]:
    """Return the documents, with sequential ids and no labels, and a list of their labels."""
    with gzip.open(get_corpus_path(name), "rt", encoding="utf-8") as lines:
        rows = [json.loads(line) for line in lines]
    fields = ("title", "text", "time", *extra_fields)
    documents = [
        {"id": f"d{index}"} | {key: row[key] for key in fields if row.get(key)}
        for index, row in enumerate(rows)
    ]
    return documents, [row["label"] for row in rows]


def load_texts(name: str) -> list[str]:
    documents, _ = load_corpus(name)
    return [f"{row.get('title', '')}\n{row.get('text', '')}".strip() for row in documents]


def measure_seconds(function: Callable[[], object], repeat_count: int = 3) -> float:
    """Return the minimum wall-clock time of `repeat_count` calls."""
    timings = []
    for _ in range(repeat_count):
        start_time = time.perf_counter()
        function()
        timings.append(time.perf_counter() - start_time)
    return min(timings)


def run_parts(
    default_parts: Sequence[Callable[..., None]], slow_parts: Sequence[Callable[..., None]] = ()
) -> None:
    """Run the parts named on the command line, or else `default_parts`.

    A part's name is that of its function, without `benchmark_`. A part that takes an argument gets
    an empty temporary directory.
    """
    parts = {
        part.__name__.removeprefix("benchmark_"): part for part in [*default_parts, *slow_parts]
    }
    for part in [parts[name] for name in sys.argv[1:]] or default_parts:
        with tempfile.TemporaryDirectory() as directory:
            part(*[Path(directory)][: part.__code__.co_argcount])


def print_heading(title: str, *columns: str) -> None:
    print(f"\n### {title}\n")
    print_row(*columns)
    print_row(*["---"] * len(columns))


def print_row(*cells: object) -> None:
    """Print one row of a Markdown table."""
    print("| " + " | ".join(_format_cell(cell) for cell in cells) + " |", flush=True)


def _format_cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
    return f"{value:,}" if isinstance(value, int) else str(value)
