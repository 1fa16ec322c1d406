"""A seeded stream with resends, updates and removals, and what an archive must hold after it."""

import random
import sqlite3
from contextlib import closing
from pathlib import Path

from support.corpora import generate_text, get_subject_words

from textshoal._core import Batch
from textshoal.records import as_batch

START_MS = 1_772_323_200_000
HOUR_MS = 3_600_000
SOURCES = ("alpha.example", "beta.example", "gamma.example", None)


def generate_operations(count, seed=0, *, with_removals=True):
    """Return documents, and ids to remove. Subjects come and go, and times are shuffled."""
    rng, operations, documents = random.Random(seed), [], []
    for number in range(count):
        kind = rng.random() if documents else 1
        earlier = rng.choice(documents[-rng.choice((3, 60, count)) :] or [None])
        if kind < 0.06 and with_removals:
            operations.append(earlier["id"])
            continue
        subject = number // 12 + rng.randrange(4)
        document = {
            "id": f"d{number}",
            "title": " ".join(rng.sample(get_subject_words(subject), 5)),
            "text": generate_text(subject, rng),
            "time": START_MS + (number + rng.randrange(6)) * HOUR_MS,
            "source": rng.choice(SOURCES),
            "url": f"https://news.example/{number}",
        }
        if kind < 0.14:
            document = earlier
        elif kind < 0.22:
            document["id"] = earlier["id"]
        elif kind < 0.3:
            document |= {"title": documents[-1]["title"], "text": documents[-1]["text"]}
        documents.append(document)
        operations.append(document)
    return operations


def create_batch(operations):
    return Batch.concat(
        [
            Batch.from_removals([each]) if isinstance(each, str) else as_batch([each])
            for each in operations
        ]
    )


def get_current_documents(operations):
    """Return each id's current version, in order of first arrival. A resend changes nothing."""
    documents = {}
    for operation in operations:
        if isinstance(operation, str):
            documents.pop(operation, None)
        else:
            documents[operation["id"]] = operation
    return documents


def query_archive(path, statement):
    with closing(
        sqlite3.connect(f"{Path(path).absolute().as_uri()}?mode=rw", uri=True)
    ) as connection:
        return connection.execute(statement).fetchall()


def dump_archive(path):
    """Return the rows of the tables, and every posting of the search index."""
    with closing(sqlite3.connect(path)) as connection:
        connection.execute(
            "CREATE VIRTUAL TABLE temp.postings USING fts5vocab(main, headline_index, instance)"
        )
        return [
            connection.execute(f"SELECT * FROM {table}").fetchall()
            for table in (
                "documents",
                "clusters WHERE size > 0 OR status = 'merged'",
                "postings",
                "descriptions",
            )
        ]
