"""Sharded runs: `python -m benchmarks.sharding [PART...]`.

By default `quality`, `speed` and `rounds` run. `kills` runs when it is named.
"""

import itertools
from functools import partial
from pathlib import Path
from statistics import mean

import psutil
from distributed import Client
from tests.support.runs import (
    count_lines,
    create_options,
    get_ids,
    list_worker_processes,
    read_lines,
    run_to_completion,
    wait_until,
)

from benchmarks import newswire
from benchmarks.files import generate_from_corpus
from benchmarks.harness import (
    list_corpora,
    load_corpus,
    measure_seconds,
    print_heading,
    print_row,
    run_parts,
)
from benchmarks.service import run_command, start_broker, start_run
from textshoal import Clusterer, sharding
from textshoal._model import create_merge_plan
from textshoal.commands import ApplyMergePlan
from textshoal.metrics import external
from textshoal.sharding.workers import start_local_cluster

REPLAYS = [
    ("generated", 300_000, None),
    ("generated", 1_000_000, None),
    ("generated", 1_000_000, 20),
    ("posts", 1_000_000, 20),
]


def benchmark_quality(directory: Path) -> None:
    with start_local_cluster(2) as cluster, Client(cluster) as client:
        for directory_name, measure in ("stories", "bcubed_f1"), ("topics", "nmi"):
            print_heading(
                f"Final {directory_name}, {measure} (target: means within 0.02)",
                *("corpus", "one process", "2 shards", "4 shards"),
            )
            scores = []
            for name in list_corpora(directory_name):
                documents, labels = load_corpus(name)
                path, final = (
                    newswire.write_documents(directory / "in.jsonl", documents),
                    directory / "final.jsonl",
                )
                settings = {"k": len(set(labels))} if directory_name == "topics" else {}
                scores.append([])
                for shards in None, 2, 4:
                    if shards:
                        run_options = create_options(str(path), final=str(final), workers=shards)
                        sharding.run(settings, run_options, client, gather=False)
                    else:
                        run_to_completion(str(path), settings=settings, final=str(final))
                    cluster_by_id = {row["id"]: row["cluster"] for row in read_lines(final)}
                    clusters = [cluster_by_id[document["id"]] for document in documents]
                    clusters = [-1 if cluster is None else cluster for cluster in clusters]
                    scores[-1].append(external(labels, clusters)[measure])
                print_row(name, *scores[-1])
            print_row("mean", *map(mean, zip(*scores, strict=True)))


def benchmark_speed(directory: Path) -> None:
    print_heading(
        "Documents of 1 KB, one thread each, whole command (target: 1.6x)",
        *("input", "documents", "k", "one process s", "1 worker s", "2 workers s", "ratio"),
    )
    inputs = {
        "generated": newswire.generate_articles,
        "posts": partial(generate_from_corpus, "topics/20newsgroups"),
    }
    for name, count, k in REPLAYS:
        path = newswire.write_documents(directory / "in.jsonl", inputs[name](count))
        flags = ["--out", directory / "out.jsonl", "--threads", 1, *(["--k", k] if k else [])]
        timings = [
            measure_seconds(partial(run_command, path, *flags, *workers), 1)
            for workers in ([], ["--workers", 1], ["--workers", 2])
        ]
        print_row(name, count, k, *timings, timings[1] / timings[2])


def benchmark_rounds(_: Path) -> None:
    print_heading(
        "One merge round",
        *("shards", "live clusters each", "summary MB each", "plan MB"),
        *("summarise s", "plan s", "adopt s"),
    )
    for shards, documents_per_shard in (
        (2, 2_000),
        (4, 2_000),
        (16, 2_000),
        (64, 2_000),
        (2, 20_000),
        (4, 20_000),
    ):
        documents = list(newswire.generate_articles(shards * documents_per_shard))
        models = [Clusterer(shard=shard, shards=shards) for shard in range(shards)]
        for shard, model in enumerate(models):
            model.add(documents[shard::shards])
        print_round_costs(models)


def print_round_costs(models: list[Clusterer]) -> None:
    first, summaries = models[0], [model.create_shard_summary() for model in models]
    plan, clusters = create_merge_plan(summaries), first.stats().clusters
    print_row(
        *(len(models), clusters, len(summaries[0]) / 1e6, len(plan) / 1e6),
        measure_seconds(first.create_shard_summary),
        measure_seconds(lambda: create_merge_plan(summaries), 1),
        measure_seconds(lambda: first.execute(ApplyMergePlan(plan)), 1),
    )


def benchmark_kills(directory: Path) -> None:
    print_heading("Kill -9 of workers", "run", "kills", "documents", "exactly once")
    documents, out = list(newswire.generate_articles(120_000)), directory / "out.jsonl"
    expected_ids = sorted(get_ids(documents))
    process = start_run(
        newswire.write_documents(directory / "in.jsonl", documents),
        "--workers",
        2,
        "--window",
        10_000,
        "--out",
        out,
    )
    for line_count in 2_000, 20_000, 60_000:
        wait_until(lambda line_count=line_count: count_lines(out) >= line_count)
        list_worker_processes(process.pid)[0].kill()
    process.wait()
    print_row("replay", 3, len(expected_ids), str(sorted(get_ids(read_lines(out))) == expected_ids))

    with start_broker(directory) as broker:
        input_topic, output_topic, document_iterator = (
            broker.create_topic(4),
            broker.create_topic(3),
            iter(documents),
        )
        flags = ["--workers", 2, "--follow", "--state", directory / "state", "--merge-seconds", 1]
        process = start_run(
            broker.get_url(input_topic), "--out", broker.get_url(output_topic), *flags
        )
        for kill_count in range(1, 6):
            broker.send_documents(input_topic, itertools.islice(document_iterator, 10_000))
            wait_until(
                lambda kill_count=kill_count: (
                    len(broker.read_records(output_topic)) > 10_000 * kill_count - 9_000
                )
            )
            workers = wait_until(lambda: list_worker_processes(process.pid))
            workers[kill_count % len(workers)].kill()
            psutil.wait_procs(workers, timeout=3)
        wait_until(lambda: len(broker.read_records(output_topic)) >= 50_000)
        process.terminate()
        process.wait()
        is_exactly_once = sorted(get_ids(broker.read_rows(output_topic))) == sorted(
            get_ids(documents[:50_000])
        )
        print_row("live", 5, 50_000, str(is_exactly_once))


if __name__ == "__main__":
    run_parts([benchmark_quality, benchmark_speed, benchmark_rounds], [benchmark_kills])
