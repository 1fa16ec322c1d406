"""Helpers that start runs and check their output, for tests and benchmarks."""

import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import psutil

from textshoal import Clusterer
from textshoal.consumers import Runner
from textshoal.runtime import config

TEXTSHOAL_ARGUMENTS = ("-m", "textshoal")


def write_lines(path, documents, mode="w"):
    with Path(path).open(mode) as file:
        file.writelines(json.dumps(document) + "\n" for document in documents)
    return str(path)


def read_lines(path):
    return [json.loads(command_line) for command_line in Path(path).read_bytes().splitlines()]


def count_lines(path):
    return Path(path).read_bytes().count(b"\n") if Path(path).exists() else 0


def get_ids(rows):
    return [row["id"] for row in rows]


def create_options(*inputs, **options):
    return config.load(None, options={"inputs": list(inputs), **options})[1]


def run_to_completion(*inputs, settings=None, **options):
    with Runner(settings or {}, create_options(*inputs, **options)) as runner:
        runner.run()
    return runner


@contextmanager
def run_in_background(runner):
    """Run on another thread until the block ends. `outcome` is the future of `run`."""
    with runner, ThreadPoolExecutor(1) as pool:
        runner.outcome = pool.submit(runner.run)
        try:
            yield runner
        finally:
            runner.stop()
        runner.outcome.result()


def follow_inputs(*inputs, settings=None, **options):
    return run_in_background(
        Runner(settings or {}, create_options(*inputs, follow=True, **options))
    )


def run_command(*arguments, **keywords):
    command_line = [sys.executable, *TEXTSHOAL_ARGUMENTS, *map(str, arguments)]
    return subprocess.run(command_line, capture_output=True, text=True, timeout=300, **keywords)


def wait_until(condition, timeout_seconds=60):
    deadline = time.monotonic() + timeout_seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"timed out after {timeout_seconds} s"
        time.sleep(0.05)
    return result


def list_worker_processes(pid):
    """Return the Dask worker processes that are children of `pid`."""
    children = psutil.Process(pid).children()
    return [child for child in children if "spawn_main" in " ".join(child.cmdline())]


def rebuild_memberships(assignments, events):
    """Compute each document's cluster from one shard's output, as a consumer would."""
    ordered_rows = [((row["position"], 1, 0), row) for row in assignments]
    ordered_rows += [((row["position"], 0, row["seq"]), row) for row in events]
    clusters, merge_targets = {}, {}
    for _, row in sorted(ordered_rows, key=lambda pair: pair[0]):
        if row.get("type") == "merged":
            merge_targets[row["cluster"]] = row["into"]
        elif row.get("type", "moved") == "moved":
            clusters[row["id"]] = row["cluster"]
    for document_id, cluster in clusters.items():
        while cluster in merge_targets:
            cluster = merge_targets[cluster]
        clusters[document_id] = cluster
    return clusters


def assert_exactly_once(documents, assignments, events, state):
    """Check for one assignment for each document, contiguous events, and a matching state."""
    assert sorted(get_ids(assignments)) == sorted(get_ids(documents))
    model = Clusterer.load(state)
    assert sorted(event["seq"] for event in events) == list(range(1, model.stats().events + 1))
    assert rebuild_memberships(assignments, events) == {
        document_id: model.cluster_of(document_id) for document_id in get_ids(documents)
    }
