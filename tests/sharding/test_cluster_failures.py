"""A Dask cluster that stalls or disappears gives an error or a recovery, never a hang."""

import json
import signal
from pathlib import Path

import pytest
from distributed import Client
from distributed.core import Status
from support.corpora import generate_documents
from support.runs import (
    count_lines,
    create_options,
    get_ids,
    read_lines,
    run_in_background,
    wait_until,
    write_lines,
)

from textshoal import TextshoalError, sharding
from textshoal.sharding import health
from textshoal.sharding.workers import start_local_cluster

DOCUMENTS = generate_documents(200)
COMMAND_WITH_SHORT_TIMEOUTS = """
import sys
from textshoal import cli
from textshoal.sharding import health
health.SCHEDULER_TIMEOUT_SECONDS = health.WORKER_TIMEOUT_SECONDS = 8
sys.exit(cli.main())
"""


def test_paused_worker_is_awaited_and_then_reported(monkeypatch, caplog):
    def set_status(status):
        client.run(lambda dask_worker: setattr(dask_worker, "status", status))

    path = write_lines("news.jsonl", DOCUMENTS[:100])
    options = create_options(path, out="out.jsonl", state="state", follow=True)
    with start_local_cluster(1) as cluster, Client(cluster, set_as_default=False) as client:
        with (
            pytest.raises(TextshoalError, match=r"has been paused for .*--memory-limit"),
            run_in_background(sharding.Coordinator({}, options, client)) as coordinator,
        ):
            wait_until(lambda: count_lines("out.jsonl") == 100)
            set_status(Status.paused)
            wait_until(lambda: "paused for memory" in caplog.text)
            write_lines(path, DOCUMENTS[100:150], "a")
            set_status(Status.running)
            wait_until(lambda: count_lines("out.jsonl") == 150)

            monkeypatch.setattr(health, "PAUSE_TIMEOUT_SECONDS", 1)
            set_status(Status.paused)
            wait_until(coordinator.outcome.done)
        set_status(Status.running)
        monkeypatch.setattr(health, "PAUSE_TIMEOUT_SECONDS", 60)
        write_lines(path, DOCUMENTS[150:], "a")
        with run_in_background(sharding.Coordinator({}, options, client)):
            wait_until(lambda: count_lines("out.jsonl") == 200)
    assert get_ids(read_lines("out.jsonl")) == get_ids(DOCUMENTS)


@pytest.mark.parametrize(
    ("role", "signal_number", "message"),
    [
        ("scheduler", signal.SIGKILL, "lost the Dask scheduler"),
        ("scheduler", signal.SIGSTOP, "lost the Dask scheduler"),
        ("worker", signal.SIGSTOP, "has sent no heartbeat"),
    ],
)
def test_failed_process_gives_a_one_line_error(start_process, role, signal_number, message):
    loopback = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
    shared = [*loopback, "--scheduler-file=scheduler.json"]
    processes = {
        "scheduler": start_process("-m", "distributed.cli.dask_scheduler", "--port=0", *shared),
        "worker": start_process(
            "-m", "distributed.cli.dask_worker", "--no-nanny", "--nthreads=1", *shared
        ),
    }
    wait_until(lambda: Path("scheduler.json").exists() and Path("scheduler.json").read_text())
    address = json.loads(Path("scheduler.json").read_text())["address"]
    with Client(address, set_as_default=False) as client:
        client.wait_for_workers(1, timeout=120)
    arguments = [write_lines("news.jsonl", DOCUMENTS), "--follow", "--out=out.jsonl"]
    run = start_process(
        "-c", COMMAND_WITH_SHORT_TIMEOUTS, "run", *arguments, "--scheduler", address
    )
    wait_until(lambda: count_lines("out.jsonl") == 200 or run.poll() is not None)

    processes[role].send_signal(signal_number)
    _, stderr = run.communicate(timeout=120)
    assert run.returncode == 1
    [line] = stderr.splitlines()
    assert message in line
