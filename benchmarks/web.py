"""The HTTP API compared with a FastAPI echo route, and the time and size of the pages."""

import http.client
import json
import random
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

from fastapi import FastAPI, Request, Response

from benchmarks.harness import (
    Record,
    load_corpus,
    measure_seconds,
    print_heading,
    print_row,
    run_parts,
)
from textshoal import Clusterer

JSON_HEADERS = {"content-type": "application/json"}
MAX_REQUESTS = 1_500

echo = FastAPI()


@echo.post("/documents")
async def echo_documents(request: Request) -> Response:
    """The baseline: parse the array, and return a constant result for each document."""
    results = [{"id": item["id"], "cluster": 0} for item in await request.json()]
    return Response(json.dumps(results), media_type="application/json")


@contextmanager
def start_server(*arguments: str) -> Iterator[int]:
    """Start a module whose last argument is a port, and yield the port once it responds."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", *arguments, str(port)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            while process.poll() is None:
                try:
                    get_page(port, "/openapi.json")
                    break
                except ConnectionRefusedError:
                    time.sleep(0.05)
            yield port
        finally:
            process.terminate()


def get_page(port: int, path: str) -> bytes:
    with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("GET", path)
        response = connection.getresponse()
        assert response.status == 200, response.read()
        return response.read()


def post_bodies(port: int, bodies: list[bytes]) -> list[float]:
    """Post on one connection, and return each request's duration in seconds."""
    timings = []
    with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        for body in bodies:
            start_time = time.perf_counter()
            connection.request("POST", "/documents", body, JSON_HEADERS)
            response = connection.getresponse()
            response_body = response.read()
            assert response.status == 200, response_body
            timings.append(time.perf_counter() - start_time)
    return timings


def encode_bodies(documents: list[Record], batch_size: int) -> list[bytes]:
    starts = range(0, len(documents) - batch_size + 1, batch_size)[:MAX_REQUESTS]
    return [json.dumps(documents[start : start + batch_size]).encode() for start in starts]


def measure_load(port: int, bodies: list[bytes], batch_size: int, client_count: int) -> str:
    start_time = time.perf_counter()
    with ThreadPoolExecutor(client_count) as pool:
        client_timings = pool.map(
            lambda n: post_bodies(port, bodies[n::client_count]), range(client_count)
        )
        timings = [timing for one_client_timings in client_timings for timing in one_client_timings]
    rate = len(bodies) * batch_size / (time.perf_counter() - start_time)
    return f"{rate:,.0f} ({statistics.median(timings) * 1000:.1f} ms)"


def benchmark_posting() -> None:
    title = "POST /documents: documents a second (median time of a request)"
    print_heading(
        title, "corpus", "in a request", "clients", "FastAPI echo", "textshoal", "with --state"
    )
    for name, batch_size, client_count in [
        ("stories/uci_headlines", 1, 1),
        ("stories/uci_headlines", 1, 8),
        ("stories/googlenews_t", 100, 1),
        ("stories/gva_incidents", 100, 1),
    ]:
        bodies = encode_bodies(load_corpus(name)[0], batch_size)
        rates = []
        with tempfile.TemporaryDirectory() as state:
            for arguments in [
                ("uvicorn", "benchmarks.web:echo", "--no-access-log", "--port"),
                ("textshoal", "run", "--serve"),
                ("textshoal", "run", "--state", state, "--serve"),
            ]:
                with start_server(*arguments) as port:
                    rates.append(measure_load(port, bodies, batch_size, client_count))
        print_row(name, batch_size, client_count, *rates)


def generate_unrelated_documents(count: int) -> list[Record]:
    """Generate documents with no word in common, so that each creates a story."""
    rng = random.Random(0)
    words = ("".join(rng.choices("bcdfghklmnprtvz", k=9)) for _ in range(4 * count))
    return [{"text": " ".join(next(words) for _ in range(4))} for _ in range(count)]


def benchmark_reports() -> None:
    print_heading("The report", "corpus", "clusters", "seconds", "HTML, kB", "JSON, kB")
    for name, k, documents in [
        ("stories/gva_incidents", None, load_corpus("stories/gva_incidents")[0]),
        ("topics/20newsgroups, k=20", 20, load_corpus("topics/20newsgroups")[0]),
        ("unrelated documents", None, generate_unrelated_documents(100_000)),
    ]:
        model = Clusterer(k)
        model.add(documents)
        start_time = time.perf_counter()
        report = model.report()
        page = report.to_html().encode()
        elapsed_seconds = time.perf_counter() - start_time
        clusters = report.contents.stats.clusters + report.contents.stats.expired
        print_row(
            name,
            clusters,
            elapsed_seconds,
            len(page) // 1000,
            len(report.to_json().encode()) // 1000,
        )


def benchmark_pages() -> None:
    print_heading("Pages with 100,000 stories, in ms", "page", "first", "again")
    documents = generate_unrelated_documents(100_000)
    word = documents[0]["text"].split()[0]
    with start_server("textshoal", "run", "--serve") as port:
        post_bodies(port, encode_bodies(documents, 10_000))
        for path in ("/", f"/?q={word}", "/?cluster=7", "/?view=map", "/?view=health", "/metrics"):
            print_row(
                path,
                *(
                    1000 * measure_seconds(lambda path=path: get_page(port, path), n)
                    for n in (1, 3)
                ),
            )


if __name__ == "__main__":
    run_parts([benchmark_posting, benchmark_reports, benchmark_pages])
