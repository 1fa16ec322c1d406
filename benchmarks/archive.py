"""The archive: `python -m benchmarks.archive [PART...]`.

By default `rss` runs. `generated` and `kills` take long, and run when they are named.
`DOCUMENT_COUNT` (10,000,000) and `KILL_COUNT` (200) in the environment set their sizes.
"""

import os
import random
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
from tests.support.corpora import create_word

from benchmarks import newswire
from benchmarks.harness import Record, get_corpus_path, print_heading, print_row, run_parts
from textshoal import Clusterer
from textshoal.archive import Archive

DOCUMENT_COUNT = int(os.environ.get("DOCUMENT_COUNT", "10000000"))
KILL_COUNT = int(os.environ.get("KILL_COUNT", "200"))

_START_SECONDS, _YEAR_SECONDS = 1_735_689_600, 365 * 86_400
_COMMON_WORD_COUNT, _STORY_WORD_COUNT = 30_000, 200_000
_BLOCK_SIZE = 5_000


def generate_news(count: int) -> Iterator[Record]:
    """A year of headlines with a lead and a link. Story sizes follow a power law: most are 1."""
    rng = np.random.default_rng(0)
    words = np.array(list(map(create_word, range(_COMMON_WORD_COUNT + _STORY_WORD_COUNT))), object)
    weights = 1 / (np.arange(_COMMON_WORD_COUNT) + 10)
    for start in range(0, count, _BLOCK_SIZE):
        size = min(_BLOCK_SIZE, count - start)
        story_sizes = np.minimum(rng.zipf(2.5, size), 1_000)
        stories = rng.permutation(np.repeat(np.arange(size), story_sizes)[:size])
        vocabularies = _COMMON_WORD_COUNT + rng.integers(_STORY_WORD_COUNT, size=(size, 12))
        story_words = vocabularies[stories[:, None], rng.integers(12, size=(size, 15))]
        common_words = rng.choice(_COMMON_WORD_COUNT, (size, 15), p=weights / weights.sum())
        rows = words[rng.permuted(np.hstack([story_words, common_words]), axis=1)].tolist()
        sources = np.minimum(rng.zipf(1.3, size), 500).tolist()
        for index, (row, source) in enumerate(zip(rows, sources, strict=True), start):
            yield {
                "id": f"{index * 2_654_435_761 % 2**32:08x}",
                "time": _START_SECONDS + index * _YEAR_SECONDS // count,
                "title": " ".join(row[:9]),
                "text": " ".join(row[9:]),
                "source": f"source{source}.example",
                "url": f"https://source{source}.example/{index}",
            }


def start_run(input_path: Path, directory: Path, *flags: str) -> subprocess.Popen[bytes]:
    directory.mkdir(exist_ok=True)
    command = [sys.executable, "-m", "textshoal", "run", str(input_path.absolute())]
    command += ["--state=state", "--out=out.jsonl", *flags]
    return subprocess.Popen(command, cwd=directory, stderr=subprocess.DEVNULL)


def measure_run(input_path: Path, directory: Path, *flags: str) -> tuple[float, list[int]]:
    """Return the CPU seconds of a run, and samples of its resident memory in bytes."""
    before, memory_samples = os.times(), []
    process = start_run(input_path, directory, *flags)
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            memory_samples.append(psutil.Process(process.pid).memory_info().rss)
        time.sleep(0.5)
    if process.returncode:
        sys.exit(f"textshoal run exited with status {process.returncode}")
    after = os.times()
    return sum(after[2:4]) - sum(before[2:4]), memory_samples


def measure_query_milliseconds(query: Callable[[], object]) -> float:
    """Return the median CPU time of five calls."""
    timings = []
    for _ in range(5):
        start_time = time.process_time()
        query()
        timings.append(1_000 * (time.process_time() - start_time))
    return statistics.median(timings)


def print_archive_measures(
    directory: Path, memory_samples: list[int], month: tuple[str, str], searches: list[str]
) -> None:
    model, path = Clusterer.load(directory / "state"), directory / "state" / "archive.sqlite"
    stats = model.stats()
    print_row("documents", stats.documents)
    print_row("clusters", stats.clusters + stats.expired)
    print_row("archive bytes for each document", path.stat().st_size / stats.documents)
    peaks = [max(part) >> 20 for part in np.array_split(memory_samples, 4)]
    print_row("peak MiB in each quarter of the run", ", ".join(map(str, peaks)))
    since, until = month
    largest = model.clusters(1, since=since, until=until)[0]
    source = max(largest.source_counts, key=lambda name: largest.source_counts[name])
    oldest_id = model.members(largest.id, 1, order="oldest")[0].id
    queries: dict[str, Callable[[], object]] = {
        "a month's ten largest": lambda: model.clusters(10, since=since, until=until),
        "the same, of one source": lambda: model.clusters(
            10, since=since, until=until, source=source
        ),
        "one document": lambda: model.document(oldest_id),
    }
    for name, query in queries.items():
        print_row(f"ms: {name}", measure_query_milliseconds(query))
    for text in searches:
        match_count = sum(each.match_count or 0 for each in model.clusters(query=text))
        milliseconds = measure_query_milliseconds(lambda text=text: model.clusters(10, query=text))
        print_row(f"ms: search for {text} ({match_count:,} matches)", milliseconds)


def benchmark_rss(directory: Path) -> None:
    print_heading("The archive on rss_2025", "measure", "value")
    input_path = get_corpus_path("load/rss_2025")
    base_seconds, _ = measure_run(input_path, directory / "base", "--no-archive")
    seconds, memory = measure_run(input_path, directory / "full", "--clusters-out=clusters.jsonl")
    print_row("CPU seconds with --state --no-archive", base_seconds)
    print_row("CPU seconds with the archive and --clusters-out", seconds)
    print_row("relative throughput", f"{base_seconds / seconds:.0%}")
    searches = ["earthquake", '"charlie kirk"', "trump"]
    print_archive_measures(directory / "full", memory, ("2025-09", "2025-10"), searches)


def benchmark_generated(directory: Path) -> None:
    print_heading(f"The archive on {DOCUMENT_COUNT:,} generated documents", "measure", "value")
    input_path = newswire.write_documents(directory / "in.jsonl", generate_news(DOCUMENT_COUNT))
    seconds, memory = measure_run(input_path, directory, "--clusters-out=clusters.jsonl")
    print_row("CPU seconds with the archive and --clusters-out", seconds)
    # A name, and the 1,000th and 100th most frequent words.
    searches = [create_word(number) for number in (_COMMON_WORD_COUNT + 1, 1_000, 100)]
    print_archive_measures(directory, memory, ("2025-03", "2025-04"), searches)


def read_results(directory: Path) -> list[object]:
    archive = Archive(directory / "state" / "archive.sqlite", is_writable=False)
    with archive.read() as connection:
        tables = ("documents", "cluster_rows WHERE status != 'removed'")
        rows = [connection.execute(f"SELECT * FROM {table}").fetchall() for table in tables]
    return [*rows, *((directory / name).read_bytes() for name in ("out.jsonl", "clusters.jsonl"))]


def benchmark_kills(directory: Path) -> None:
    """A tenth of the records are resends or updates, most of them from before the window."""
    rng, documents = random.Random(0), list(generate_news(30_000))
    for index in rng.sample(range(1, len(documents)), len(documents) // 10):
        earlier = documents[rng.randrange(index)]
        documents[index] = rng.choice([earlier, documents[index] | {"id": earlier["id"]}])
    input_path = newswire.write_documents(directory / "in.jsonl", documents)
    flags = ["--window=2000", "--clusters-out=clusters.jsonl"]
    start_time = time.monotonic()
    measure_run(input_path, directory / "reference", *flags)
    run_seconds, expected = time.monotonic() - start_time, read_results(directory / "reference")
    kill_count = run_count = mismatch_count = 0
    while kill_count < KILL_COUNT:
        run_count += 1
        run_directory = directory / str(run_count)
        while True:
            process = start_run(input_path, run_directory, *flags)
            try:
                exit_status = process.wait(rng.uniform(0.05, 0.7) * run_seconds)
                break
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()
                kill_count += 1
        mismatch_count += bool(exit_status) or read_results(run_directory) != expected
    print_heading("SIGKILL at random moments", "kills", "completed runs", "runs that differ")
    print_row(kill_count, run_count, mismatch_count)


if __name__ == "__main__":
    run_parts([benchmark_rss], [benchmark_generated, benchmark_kills])
