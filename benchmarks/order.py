"""Story quality in each input order, through the command, on the dated `news` corpora."""

import json
import random
import tempfile
from collections.abc import Sequence
from pathlib import Path

from tests.support.broker import Broker, download_jars

from benchmarks.harness import Record, list_corpora, load_corpus, print_heading, print_row
from benchmarks.service import run_command
from textshoal.metrics import external

FILE_COUNT = 8
PARTITION_COUNT = 12
GENERATED_SOURCE_COUNT = 20
BACKFILL_BATCH_SIZE = 100


def write_file(path: Path, documents: Sequence[Record]) -> Path:
    path.write_text("".join(json.dumps(document) + "\n" for document in documents))
    return path


def split_randomly(documents: Sequence[Record], part_count: int) -> list[list[Record]]:
    rng = random.Random(0)
    parts: list[list[Record]] = [[] for _ in range(part_count)]
    for document in documents:
        rng.choice(parts).append(document)
    return parts


def sort_by_source(documents: Sequence[Record]) -> list[Record]:
    """A corpus without sources is split among random ones."""
    if any("source" in document for document in documents):
        return sorted(documents, key=lambda document: document.get("source", ""))
    parts = split_randomly(documents, GENERATED_SOURCE_COUNT)
    return [document for part in parts for document in part]


def interleave_backfill(documents: Sequence[Record]) -> list[Record]:
    """Alternate batches of the later half, as live traffic, with batches of the earlier half."""
    backfill, live = documents[: len(documents) // 2], documents[len(documents) // 2 :]
    return [
        document
        for start in range(0, len(live), BACKFILL_BATCH_SIZE)
        for half in (live, backfill)
        for document in half[start : start + BACKFILL_BATCH_SIZE]
    ]


def create_inputs(
    documents: Sequence[Record], directory: Path, broker: Broker
) -> dict[str, Sequence[Path | str]]:
    topic = broker.create_topic(PARTITION_COUNT)
    broker.send_documents(topic, documents)
    parts = enumerate(split_randomly(documents, FILE_COUNT))
    return {
        "Sorted": [write_file(directory / "sorted.jsonl", documents)],
        f"{FILE_COUNT} overlapping files": [
            write_file(directory / f"part-{index}.jsonl", part) for index, part in parts
        ],
        f"{PARTITION_COUNT} Kafka partitions": [broker.get_url(topic)],
        "Sorted by source": [write_file(directory / "source.jsonl", sort_by_source(documents))],
        "Newest first": [write_file(directory / "reversed.jsonl", documents[::-1])],
        "Backfill during live traffic": [
            write_file(directory / "backfill.jsonl", interleave_backfill(documents))
        ],
    }


def score_output(path: Path, labels: Sequence[str]) -> float:
    """Return the B-cubed F1. An unclustered document is a singleton."""
    rows = map(json.loads, path.read_bytes().splitlines())
    cluster_by_id = {row["id"]: row["cluster"] for row in rows}
    clusters = [cluster_by_id[f"d{index}"] for index in range(len(labels))]
    imputed = [-1 - index if value is None else value for index, value in enumerate(clusters)]
    return external(labels, imputed)["bcubed_f1"]


def print_order_table(directory: Path, broker: Broker) -> None:
    print_heading(
        "B-cubed F1 by input order (target: final within 0.02 of sorted)",
        *("corpus", "order", "arrival", "final", "change in final"),
    )
    out, final = directory / "out.jsonl", directory / "final.jsonl"
    for name in list_corpora("news"):
        documents, labels = load_corpus(name, extra_fields=["source"])
        if not any("time" in document for document in documents):
            continue
        final_scores = []
        for order, inputs in create_inputs(documents, directory, broker).items():
            run_command(*inputs, "--out", out, "--final", final)
            final_scores.append(score_output(final, labels))
            change = f"{final_scores[-1] - final_scores[0]:+.3f}"
            print_row(Path(name).name, order, score_output(out, labels), final_scores[-1], change)


if __name__ == "__main__":
    download_jars()
    with tempfile.TemporaryDirectory() as root, Broker(tempfile.mkdtemp(dir=root)) as kafka:
        print_order_table(Path(root), kafka)
