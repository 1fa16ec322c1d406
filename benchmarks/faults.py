"""Random faults on three Kafka brokers: `python -m benchmarks.faults [COUNT [SEED]]`.

Fails if the service exits, logs a traceback or stops committing, or if a `read_committed` consumer
does not find each input record exactly once in the output.
"""

import random
import statistics
import sys
import tempfile
import time
from collections import defaultdict

from tests.support.broker import Cluster
from tests.support.faults import FAULTS, FaultInjector

from benchmarks.harness import print_heading, print_row


def main(fault_count: int = 100, seed: int = 0) -> None:
    durations = defaultdict(list)
    with (
        tempfile.TemporaryDirectory() as directory,
        Cluster(directory) as cluster,
        FaultInjector(cluster, directory, seed) as injector,
    ):
        for number, fault in enumerate(random.Random(seed).choices(FAULTS, k=fault_count), 1):
            start_time = time.monotonic()
            injector.inject(fault)
            durations[fault].append(time.monotonic() - start_time)
            print(f"{number}: {fault}, {durations[fault][-1]:.0f} s", file=sys.stderr, flush=True)
        record_count = injector.verify()
    print_heading(
        f"{fault_count} faults, seed {seed}: each of {record_count:,} records exactly once",
        "fault",
        "count",
        "median seconds until all brokers and the service have recovered",
    )
    for fault, seconds in sorted(durations.items()):
        print_row(fault, len(seconds), statistics.median(seconds))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
