import pytest
from support.corpora import generate_documents

from textshoal.connectors.kafka import group_offsets, sink, topic_monitor


@pytest.fixture(autouse=True)
def _shorten_intervals(monkeypatch):
    monkeypatch.setattr(topic_monitor, "POLL_INTERVAL_SECONDS", 0.2)
    monkeypatch.setattr(group_offsets, "COMMIT_INTERVAL_SECONDS", 0.2)
    monkeypatch.setattr(sink, "RETRY_INTERVAL_SECONDS", 0.2)


@pytest.fixture(scope="session")
def documents():
    return generate_documents(300, 6, minutes=10)


@pytest.fixture
def input_topic(broker, documents):
    """Three partitions with the first 100 documents."""
    topic = broker.create_topic(3)
    broker.send_documents(topic, documents[:100])
    return topic
