"""Whether stories are events: on corpora left out of training, and on real, dense streams."""

import bisect
import random
from collections import Counter, defaultdict
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path
from statistics import mean

import numpy as np

from benchmarks.harness import (
    DATA_DIRECTORY,
    Record,
    get_corpus_path,
    list_corpora,
    load_corpus,
    print_heading,
    print_row,
    run_parts,
)
from benchmarks.scoring import evaluate_model
from textshoal import Clusterer, training

MAX_EVENT_DURATION = timedelta(days=14)
FOLDS = [
    ("gnews_", "newscluster_"),
    ("allsides_", "googlenews_"),
    ("semeval_", "uci_"),
    ("vims", "tweet89"),
    ("gva_", "groundnews_"),
]
"""The name prefixes of the families of corpora that are left out together."""


def list_labelled_corpora() -> list[str]:
    return [*list_corpora("news"), *list_corpora("stories")]


def get_time(document: Record) -> datetime:
    return datetime.fromisoformat(document["time"])


def benchmark_held_out(directory: Path) -> None:
    """Train from scratch without some families, and score those."""
    corpora = {
        name: training.read_corpora([get_corpus_path(name)]).popitem()[1]
        for name in list_labelled_corpora()
    }
    backgrounds = [
        replace(stream, labels=np.full(len(stream), -1))
        for stream in training.read_corpora([DATA_DIRECTORY / "load"]).values()
    ]
    print_heading("Left out of training: B-cubed F1", "corpus", "arrival", "final")
    scores = defaultdict(list)
    for prefixes in FOLDS:
        held_out = [name for name in corpora if name.split("/")[1].startswith(prefixes)]
        streams = [stream for name, stream in corpora.items() if name not in held_out]
        path = directory / "scorer.json"
        path.write_bytes(
            training.train_scorer(
                [*streams, *backgrounds], from_scratch=True, rounds=2, kinds=["text"]
            )
        )
        for name in held_out:
            score = evaluate_model(*load_corpus(name), scorer=str(path))
            scores[name.split("/")[0]].append(score[:2])
            print_row(name, *score[:2])
    for group, rows in scores.items():
        print_row(f"mean of {group}", *np.mean(rows, axis=0).tolist())


def benchmark_beginnings() -> None:
    print_heading(
        "The first documents of each corpus: mean B-cubed F1", "documents", "arrival", "final"
    )
    corpora = [load_corpus(name) for name in list_labelled_corpora()]
    for count in (100, 300):
        scores = [
            evaluate_model(documents[:count], labels[:count]) for documents, labels in corpora
        ]
        print_row(
            count, mean(score.arrival for score in scores), mean(score.final for score in scores)
        )


def benchmark_dense_stream() -> None:
    """Labelled headlines alone, and shifted in time into a stream 18 times as large."""
    documents, labels = load_corpus("news/gnews_headlines")
    background = [row | {"id": f"other-{row['id']}"} for row in load_corpus("load/rss_2025")[0]]
    shift = get_time(background[0]) - get_time(documents[0])
    shifted = [row | {"time": (get_time(row) + shift).isoformat()} for row in documents]
    count = bisect.bisect(shifted, get_time(background[-1]), key=get_time)
    mixed = sorted(shifted[:count] + background, key=get_time)
    print_heading(f"{count:,} headlines of gnews_headlines", "stream", "arrival", "final")
    for name, stream in (("alone", shifted[:count]), ("within rss_2025", mixed)):
        print_row(name, *evaluate_model(stream, labels[:count])[:2])


def benchmark_durations() -> None:
    print_heading("Shares of documents", "corpus", "over 14 days", "largest story", "alone")
    for name in list_corpora("load"):
        documents, _ = load_corpus(name)
        model = Clusterer(window=len(documents))
        model.add(documents)
        model.refine()
        times_by_story = defaultdict(list)
        for document in documents:
            times_by_story[model.cluster_of(document["id"])].append(get_time(document))
        stories = [times for cluster, times in times_by_story.items() if cluster is not None]
        long_count = sum(
            len(times) for times in stories if max(times) - min(times) > MAX_EVENT_DURATION
        )
        counts = (long_count, max(map(len, stories)), sum(len(times) == 1 for times in stories))
        print_row(name, *(count / len(documents) for count in counts))


def benchmark_calibration() -> None:
    """A joining document's score, against the share of the story so far that has its label."""
    shares_by_bin = defaultdict(list)
    for name in list_labelled_corpora():
        documents, labels = load_corpus(name)
        result = Clusterer(refine=False).add(documents)
        label_counts: defaultdict[int, Counter[str]] = defaultdict(Counter)
        for cluster, score, original, label in zip(
            result.cluster, result.score, result.duplicate_of, labels, strict=True
        ):
            counts = label_counts[cluster]
            if cluster >= 0 and counts and not original:
                shares_by_bin[min(int(score * 10), 9)].append(
                    (score, counts[label] / counts.total())
                )
            counts[label] += 1
    print_heading("Calibration on arrival", "scores from", "joins", "mean score", "observed")
    for index, rows in sorted(shares_by_bin.items()):
        print_row(index / 10, len(rows), *np.mean(rows, axis=0).tolist())


def benchmark_bookmarks() -> None:
    """Bookmark confirmed stories during a run. At its end, does the id still lead to them?"""
    print_heading("Bookmarked ids", "corpus", "bookmarks", "lost all", "lost most")
    for name in ("news/gnews_headlines", "stories/uci_headlines", "load/politics_2015"):
        documents, _ = load_corpus(name)
        model, bookmarks = Clusterer(), {}
        for start in range(0, len(documents), 50):
            for event in model.add(documents[start : start + 50]).events:
                if event.type == "confirmed" and event.cluster is not None:
                    bookmarks[event.cluster] = [
                        member.id for member in model.members(event.cluster)
                    ]
        model.refine()
        shares = [
            mean(model.cluster_of(document_id) == story.id for document_id in ids)
            if (story := model.cluster(cluster))
            else 0
            for cluster, ids in bookmarks.items()
        ]
        print_row(
            name,
            len(shares),
            sum(share == 0 for share in shares),
            sum(share < 0.5 for share in shares),
        )


def benchmark_sample() -> None:
    """Print 50 stories of two or more documents to read, drawn in proportion to their size."""
    documents, _ = load_corpus("load/rss_2025")
    model = Clusterer(window=len(documents))
    model.add(documents)
    model.refine()
    stories, generator = model.clusters(min_size=2, expired=True), random.Random(0)
    for story in generator.choices(stories, [story.size for story in stories], k=50):
        members = model.members(story.id)
        print(f"\n{story.id}: {story.size} documents")
        for member in generator.sample(members, min(len(members), 8)):
            print(f"  {member.headline}")


if __name__ == "__main__":
    run_parts(
        [
            benchmark_beginnings,
            benchmark_dense_stream,
            benchmark_durations,
            benchmark_calibration,
            benchmark_bookmarks,
        ],
        [benchmark_held_out, benchmark_sample],
    )
