"""`make kafka-demo`: a broker, the deployment in consumers/kafka, and stories as they arrive."""

import json
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

from broker import Broker, is_available
from kafka import TopicPartition

from textshoal import Clusterer, sample
from textshoal.cli.display import print_largest_clusters

DEPLOYMENT = Path(__file__).parents[2] / "consumers" / "kafka"


def start_deployment(broker, directory, documents_per_second, processes):
    """Start the consumer and the producer. Only the broker's address differs from the config."""
    config = (DEPLOYMENT / "textshoal.toml").read_text().replace("localhost:9092", broker.servers)
    Path(directory, "textshoal.toml").write_text(config)
    with broker.create_admin() as admin:
        admin.create_topics(["news", "stories"], wait_for_metadata=True)
    scripts = [
        ("consumer.py", "textshoal.toml"),
        ("producer.py", broker.get_url("news"), documents_per_second),
    ]
    for script, *arguments in scripts:
        process = subprocess.Popen([sys.executable, DEPLOYMENT / script, *arguments], cwd=directory)
        processes.enter_context(process)
        processes.callback(process.terminate)


def print_assignments(broker):
    documents = map(json.loads, sample.PATH.read_bytes().splitlines())
    titles, sizes = {row["id"]: row["title"] for row in documents}, Counter()
    with broker.create_consumer(
        auto_offset_reset="earliest", consumer_timeout_ms=60_000
    ) as consumer:
        consumer.assign([TopicPartition("stories", 0)])
        for record in consumer:
            assignment = json.loads(record.value)
            story = assignment["cluster"]
            sizes[story] += 1
            size = "new" if sizes[story] == 1 else f"x{sizes[story]}"
            print(f"story {story!s:>4} {size:>4}  {titles.pop(assignment['id'])}", flush=True)
            if not titles:
                return
    sys.exit(f"{len(titles)} documents have no assignment after 60 seconds")


def main(documents_per_second="20"):
    if not is_available():
        sys.exit("The demo's Kafka broker needs Java 17 or later, Maven and OpenSSL.")
    print("Starting a Kafka broker on loopback ...", flush=True)
    with tempfile.TemporaryDirectory() as directory, Broker(directory) as broker:
        with ExitStack() as processes:
            start_deployment(broker, directory, documents_per_second, processes)
            print_assignments(broker)
        print_largest_clusters(Clusterer.load(Path(directory, "state")))


if __name__ == "__main__":
    main(*sys.argv[1:])
