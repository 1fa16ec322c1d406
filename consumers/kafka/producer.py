"""Send the bundled sample: `python producer.py kafka://HOST:PORT/TOPIC [DOCUMENTS_PER_SECOND]`."""

import json
import sys
import time
from contextlib import suppress

from kafka import KafkaAdminClient, KafkaProducer, errors

from textshoal import sample
from textshoal.connectors.kafka.options import parse_address


def main(address: str = "kafka://localhost:9092/news", documents_per_second: str = "inf") -> None:
    servers, [topic] = parse_address(address)
    with (
        KafkaAdminClient(bootstrap_servers=servers) as admin,
        suppress(errors.TopicAlreadyExistsError),
    ):
        admin.create_topics([topic], wait_for_metadata=True)
    with KafkaProducer(bootstrap_servers=servers) as producer:
        futures = []
        for line in sample.PATH.read_bytes().splitlines():
            futures.append(producer.send(topic, line, key=json.loads(line)["id"].encode()))
            time.sleep(1 / float(documents_per_second))
        for future in futures:
            future.get(timeout=30)
    print(f"sent {len(futures)} documents to {topic}", file=sys.stderr)


if __name__ == "__main__":
    main(*sys.argv[1:])
