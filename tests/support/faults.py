"""Injects faults into a three-broker cluster and a service, and checks the output afterwards."""

import json
import random
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from pathlib import Path

from .corpora import generate_documents
from .runs import TEXTSHOAL_ARGUMENTS, assert_exactly_once, wait_until

PROGRESS_TIMEOUT_SECONDS = 180
SEND_INTERVAL_SECONDS = 0.1
INVALID_RECORD = b'{"broken'
FAULTS = (
    "kill_leader",
    "pause_leader",
    "kill_coordinator",
    "pause_coordinator",
    "kill_service",
    "pause_service",
    "restart_brokers",
    "throttle_service",
)


class FaultInjector:
    """Runs the service on a stream that is sent throughout. Each of `FAULTS` is a method."""

    def __init__(self, cluster, directory, seed, flags=()):
        self._cluster, self._rng, self._seed = cluster, random.Random(seed), seed
        self._state, self._log_path = Path(directory, "state"), Path(directory, "service.log")
        self._topics = {
            name: cluster.create_topic(3) for name in ("in", "out", "events", "rejects")
        }
        urls = {name: cluster.get_url(topic) for name, topic in self._topics.items()}
        self._command = [sys.executable, *TEXTSHOAL_ARGUMENTS, "run", urls.pop("in"), *flags]
        self._command += [f"--{name}={url}" for name, url in urls.items()]
        self._command += [f"--state={self._state}", "--follow", "--threads=1"]
        self._stop_sending = threading.Event()
        self._sender = threading.Thread(target=self._send_documents, daemon=True)

    def __enter__(self):
        self._sender.start()
        self._start_service()
        return self

    def __exit__(self, *_):
        self._stop_sending.set()
        self._service.kill()
        self._service.wait()
        self._sender.join()

    def inject(self, fault):
        """Inject `fault` into a working system, undo it, and wait until output continues."""
        self.wait_for_progress()
        time.sleep(self._rng.random())
        getattr(self, fault)()
        self._cluster.restore()
        self.wait_for_progress()

    def kill_leader(self):
        self._choose_leader().kill()
        self._hold_fault()

    def pause_leader(self):
        self._choose_leader().pause()
        self._hold_fault()

    def kill_coordinator(self):
        self._cluster.get_transaction_coordinator().kill()
        self._hold_fault()

    def pause_coordinator(self):
        self._cluster.get_transaction_coordinator().pause()
        self._hold_fault()

    def kill_service(self):
        self._service.kill()
        self._service.wait()
        self._start_service()

    def pause_service(self):
        self._service.send_signal(signal.SIGSTOP)
        time.sleep(self._rng.uniform(1, 20))
        self._service.send_signal(signal.SIGCONT)

    def restart_brokers(self):
        for broker in self._cluster.brokers.values():
            broker.stop()
            self._cluster.restore()

    def throttle_service(self):
        self._cluster.set_producer_quota("textshoal", 500)
        time.sleep(self._rng.uniform(2, 6))
        self.wait_for_progress()
        self._cluster.set_producer_quota("textshoal", None)

    def wait_for_progress(self):
        """Wait for a commit that started after this call. Two earlier ones may be in flight."""
        for _ in range(3):
            sequence = self._read_committed_sequence()
            self._wait_until(lambda previous=sequence: self._read_committed_sequence() > previous)

    def verify(self):
        """Stop the stream and the service, and compare the topics. Return the record count."""
        self._stop_sending.set()
        self._sender.join()
        records = self._cluster.read_records(self._topics["in"])
        documents = [json.loads(each.value) for each in records if each.value != INVALID_RECORD]
        expected_rejects = Counter(
            f"{record.topic}/{record.partition} offset {record.offset}"
            for record in records
            if record.value == INVALID_RECORD
        )

        def has_all_output():
            time.sleep(0.5)
            counts = [
                len(self._cluster.read_records(self._topics[key])) for key in ("out", "rejects")
            ]
            return sum(counts) >= len(records)

        self._wait_until(has_all_output)
        self._service.terminate()
        assert self._service.wait(PROGRESS_TIMEOUT_SECONDS) == 0, self._log_path.read_text()
        assert "Traceback" not in self._log_path.read_text(), self._log_path.read_text()
        rows = {
            key: self._cluster.read_rows(self._topics[key]) for key in ("out", "events", "rejects")
        }
        assert Counter(row["place"] for row in rows["rejects"]) == expected_rejects
        assert_exactly_once(documents, rows["out"], rows["events"], self._state)
        return len(records)

    def _choose_leader(self):
        topic = self._topics[self._rng.choice(["in", "out"])]
        return self._cluster.get_leader(topic, self._rng.randrange(3))

    def _hold_fault(self):
        """Either undo the fault before a failover, or require progress on the other brokers."""
        time.sleep(self._rng.uniform(0.5, 2))
        if self._rng.random() < 0.75:
            self.wait_for_progress()

    def _start_service(self):
        with self._log_path.open("ab") as log:
            self._service = subprocess.Popen(self._command, stdout=log, stderr=log)

    def _read_committed_sequence(self):
        path = self._state / "committed"
        return int(path.read_text() or 0) if path.exists() else 0

    def _wait_until(self, condition):
        try:
            wait_until(
                lambda: self._service.poll() is not None or condition(), PROGRESS_TIMEOUT_SECONDS
            )
            assert self._service.poll() is None, "the service has exited"
        except AssertionError as error:
            error.add_note(self._log_path.read_text()[-3000:])
            raise

    def _send_documents(self):
        """The checker reads the input topic, so a send that fails needs no retry."""
        documents = generate_documents(50_000, 20, seed=self._seed, length=12)
        config = {"request_timeout_ms": 5000, "reconnect_backoff_max_ms": 1000}
        with self._cluster.create_producer(**config) as producer:
            for index, document in enumerate(documents):
                value = INVALID_RECORD if index % 20 == 19 else json.dumps(document).encode()
                producer.send(self._topics["in"], value, document["id"].encode())
                if self._stop_sending.wait(SEND_INTERVAL_SECONDS):
                    break
