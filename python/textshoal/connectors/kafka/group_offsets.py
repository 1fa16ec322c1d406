"""Commits consumer group offsets for lag monitoring. A restart never reads them."""

import threading

from kafka import OffsetAndMetadata, TopicPartition, errors

from textshoal._support import logs
from textshoal.connectors.kafka.client import ClientFactory
from textshoal.connectors.kafka.failures import describe_error
from textshoal.connectors.kafka.internals import Consumer
from textshoal.errors import TextshoalError

COMMIT_INTERVAL_SECONDS = 2.0
COMMIT_TIMEOUT_SECONDS = 5


class GroupOffsetCommitter:
    """Has its own thread and connection, so that a missing coordinator or ACL blocks nothing."""

    def __init__(self, clients: ClientFactory, group: str) -> None:
        self.offsets: dict[TopicPartition, int] = {}
        """The offsets to commit next. Replace the dictionary; do not modify it."""
        self._clients = clients
        self._group = group
        self._consumer: Consumer | None = None
        self._committed_offsets = self.offsets
        self._has_warned = False
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="textshoal-kafka-group", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closing.set()
        self._thread.join(COMMIT_TIMEOUT_SECONDS + 1)

    def _run(self) -> None:
        while not self._closing.wait(COMMIT_INTERVAL_SECONDS):
            self._commit()
        self._commit()
        self._close_consumer()

    def _commit(self) -> None:
        offsets = self.offsets
        if offsets == self._committed_offsets:
            return
        try:
            self._consumer = self._consumer or self._clients.create_consumer(group_id=self._group)
            self._consumer.commit(
                {key: OffsetAndMetadata(offset, "", -1) for key, offset in offsets.items()},
                timeout_ms=COMMIT_TIMEOUT_SECONDS * 1000,
            )
            self._committed_offsets = offsets
        except (errors.KafkaError, TextshoalError) as error:
            self._close_consumer()
            if not self._has_warned:
                self._has_warned = True
                cause = describe_error(error)
                logs.warning("cannot commit the group's offsets", group=self._group, cause=cause)

    def _close_consumer(self) -> None:
        if consumer := self._consumer:
            self._consumer = None
            consumer.close(timeout_ms=1000)
