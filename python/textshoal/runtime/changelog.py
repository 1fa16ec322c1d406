"""Decides which optional outputs a run's model produces, and when a live run publishes rows."""

import time
from pathlib import Path

from textshoal._model import Model
from textshoal.commands import ConfigureOutputs, PublishClusters
from textshoal.connectors.kafka.options import is_kafka, parse_address
from textshoal.runtime.options import RunOptions

LIVE_PUBLICATION_SECONDS = 1.0


def get_consumer_name(destination: str) -> str:
    """Identify a destination of cluster rows, independently of its directory or its brokers."""
    if is_kafka(destination):
        return f"topic {parse_address(destination).topics[0]}"
    return f"file {Path(destination).name}"


def create_output_configuration(options: RunOptions) -> ConfigureOutputs:
    consumers = (get_consumer_name(options.clusters_out),) if options.clusters_out else ()
    return ConfigureOutputs(consumers, options.publish_moves)


class PublicationTimer:
    """Limits how long a changed cluster waits for its row in a slow live stream."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._due_time = time.monotonic() + LIVE_PUBLICATION_SECONDS

    def get_due_command(self) -> PublishClusters | None:
        if time.monotonic() < self._due_time:
            return None
        self._due_time = time.monotonic() + LIVE_PUBLICATION_SECONDS
        return PublishClusters() if self._model.has_unpublished_clusters() else None
