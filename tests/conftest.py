import subprocess
import sys
from contextlib import suppress

import psutil
import pytest
from support import broker as kafka_broker
from support.corpora import generate_documents
from support.requirements import require_tool

pytest_plugins = ["support.servers"]


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    require_tool(kafka_broker.is_available(), "a Kafka broker needs Java, Maven and OpenSSL")
    with kafka_broker.Broker(tmp_path_factory.mktemp("broker")) as running_broker:
        yield running_broker


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def start_process():
    """A function that starts Python in the background. Its processes die after the test."""
    processes = []

    def start(*arguments, **options):
        command = [sys.executable, *map(str, arguments)]
        processes.append(subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options))
        return processes[-1]

    yield start
    for process in processes:
        if process.poll() is None:
            for descendant in [*psutil.Process(process.pid).children(recursive=True), process]:
                with suppress(psutil.NoSuchProcess):
                    descendant.kill()
        process.communicate()


@pytest.fixture(scope="session")
def tfidf():
    """A function that returns the TF-IDF matrix of seeded documents, and their labels."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    def create_matrix(*args, **options):
        documents = generate_documents(*args, **options)
        X = TfidfVectorizer(sublinear_tf=True).fit_transform(d["text"] for d in documents)
        return X, [int(d["label"]) for d in documents]

    return create_matrix
