"""Polls the input topics' metadata and end offsets, on a thread that no read waits for."""

import threading
from collections.abc import Callable, Sequence
from typing import NamedTuple

from kafka import KafkaAdminClient, TopicPartition, errors

from textshoal.connectors.kafka import metadata
from textshoal.connectors.kafka.client import ClientFactory
from textshoal.connectors.kafka.internals import FetchPosition

POLL_INTERVAL_SECONDS = 2.0


class TopicSnapshot(NamedTuple):
    topic_ids: dict[str, str]
    """Only of the topics that exist."""
    leaders: dict[TopicPartition, metadata.Leader]
    """Of the partitions that this shard owns."""
    ends: dict[TopicPartition, FetchPosition]
    """The last stable offsets of the partitions whose leader responded."""


class TopicMonitor:
    def __init__(
        self,
        clients: ClientFactory,
        topics: Sequence[str],
        is_owned: Callable[[TopicPartition], bool],
    ) -> None:
        self.result: TopicSnapshot | Exception | None = None
        """The outcome of the latest background poll."""
        self._clients = clients
        self._topics = topics
        self._is_owned = is_owned
        self._admin: KafkaAdminClient | None = None
        self._lock = threading.Lock()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="textshoal-kafka-input", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def call_admin[Result](self, function: Callable[[KafkaAdminClient], Result]) -> Result:
        """Call `function` exclusively. Bootstrap again after an error: brokers may have moved."""
        with self._lock:
            self._admin = self._admin or self._clients.create_admin()
            try:
                return function(self._admin)
            except errors.KafkaError:
                self._close_admin()
                raise

    def take_snapshot(self) -> TopicSnapshot:
        return self.call_admin(self._describe)

    def close(self) -> None:
        self._closing.set()
        if self._thread.is_alive():
            self._thread.join(1)
        else:
            self._close_admin()

    def _describe(self, admin: KafkaAdminClient) -> TopicSnapshot:
        topics = metadata.describe_topics(admin, self._topics)
        all_leaders = metadata.collect_leaders(topics)
        leaders = {key: all_leaders[key] for key in sorted(all_leaders) if self._is_owned(key)}
        ends = metadata.list_offsets(admin, leaders, metadata.LATEST)
        return TopicSnapshot({name: topic.id for name, topic in topics.items()}, leaders, ends)

    def _run(self) -> None:
        while not self._closing.wait(POLL_INTERVAL_SECONDS):
            try:
                self.result = self.take_snapshot()
            except Exception as error:  # The reader thread raises or retries it.
                self.result = error
        with self._lock:
            self._close_admin()

    def _close_admin(self) -> None:
        if admin := self._admin:
            self._admin = None
            admin.close()
