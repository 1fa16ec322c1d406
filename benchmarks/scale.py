"""How the cost of a document grows with the stream and with the number of live stories."""

import time
from functools import partial
from itertools import islice

import numpy as np
import psutil
from tests.support.corpora import create_word

from benchmarks.harness import Record, measure_seconds, print_heading, print_row, run_parts
from benchmarks.newswire import generate_articles
from textshoal import Clusterer
from textshoal.metrics import external

MODES = [
    {"refine": False},
    {},
    {"k": 20, "refine": False},
    {"k": 20},
    {"k": "auto"},
    {"k": 20, "method": "fpf"},
    {"k": 20, "method": "som"},
]


def benchmark_million_articles() -> None:
    """Must run first, so that no other part contributes to peak memory."""
    print_heading(
        "A million articles (target: under 1 GB, level cost)",
        "k",
        "microseconds each, by fifths",
        "peak MB",
    )
    for k in (None, 20):
        model, stream = Clusterer(k), generate_articles(1_000_000)
        seconds_by_fifth, peak_bytes = [0.0] * 5, 0
        for block in range(200):
            documents = list(islice(stream, 5_000))
            seconds_by_fifth[block // 40] += measure_seconds(
                partial(model.add, documents), repeat_count=1
            )
            peak_bytes = max(peak_bytes, psutil.Process().memory_info().rss)
        print_row(k, ", ".join(f"{fifth * 5:.1f}" for fifth in seconds_by_fifth), peak_bytes / 1e6)


def benchmark_stream_length() -> None:
    documents = list(generate_articles(200_000))
    print_heading("Seconds (target: 13 times at most)", "settings", "20,000", "200,000", "ratio")
    for settings in MODES:
        short_seconds, long_seconds = (
            measure_seconds(lambda: Clusterer(**settings).add(documents[:count]), repeat_count)  # noqa: B023
            for count, repeat_count in [(20_000, 2), (200_000, 1)]
        )
        print_row(settings, short_seconds, long_seconds, long_seconds / short_seconds)


def generate_story_documents(stories: np.ndarray, seed: int) -> list[Record]:
    """Each document has 8 of its story's 12 Zipf-distributed words, and 8 common words."""
    rng, words = (
        np.random.default_rng(seed),
        np.array([create_word(n) for n in range(200_000)], dtype=object),
    )

    def sample_zipf(
        generator: np.random.Generator, shift: int, shape: tuple[int, int]
    ) -> np.ndarray:
        weights = 1 / (np.arange(len(words)) + shift)
        return generator.choice(len(words), shape, p=weights / weights.sum())

    story_words = rng.permuted(
        sample_zipf(np.random.default_rng(0), 2_000, (130_000, 12))[stories], axis=1
    )[:, :8]
    rows = np.hstack([story_words, sample_zipf(rng, 10, (len(stories), 8))])
    return [{"text": " ".join(text)} for text in words[rows].tolist()]


def benchmark_live_stories() -> None:
    print_heading(
        "Live stories (target: 3 times the cost, 0.005 F1 lost)",
        "stories",
        "search",
        "live",
        "microseconds",
        "F1",
    )
    for count, depth in [(1_000, 64), (130_000, 64), (130_000, 10**9)]:
        model = Clusterer(refine=False, window=200_000, search_depth=depth)
        story_indices = np.random.default_rng(1).integers(count, size=20_000)
        first, later = (
            model.add(generate_story_documents(np.arange(count), 1)),
            generate_story_documents(story_indices, 2),
        )
        start_time = time.perf_counter()
        clusters = [*first.cluster, *model.add(later).cluster]
        microseconds_per_document = (time.perf_counter() - start_time) / len(later) * 1e6
        f1 = external([*range(count), *story_indices], clusters)["bcubed_f1"]
        print_row(
            count,
            "default" if depth == 64 else "exhaustive",
            model.stats().clusters,
            microseconds_per_document,
            f"{f1:.4f}",
        )


if __name__ == "__main__":
    run_parts([benchmark_million_articles, benchmark_stream_length, benchmark_live_stories])
