"""A brute-force oracle for `--clusters-out`."""

import random
from collections import Counter, defaultdict
from datetime import datetime, timedelta

from support.corpora import START_TIME, create_word


def generate_sourced_documents(count, story_size=20, *, seed=0, prefix="d"):
    """Return dated documents with titles and sources. Every seventh repeats the one before it.

    Consecutive stories share words, so that refinement merges stories and moves documents.
    """
    rng, documents = random.Random(seed), []
    for index in range(count):
        story = (index + rng.randrange(3 * story_size)) // story_size
        words = [create_word(10_000 + 10 * story + rng.randrange(14)) for _ in range(12)]
        words += [create_word(rng.randrange(3_000)) for _ in range(rng.randrange(12))]
        text = documents[-1]["text"] if index % 7 == 6 else " ".join(words)
        document = {"id": f"{prefix}{index}", "title": " ".join(text.split()[:6]), "text": text}
        document["time"] = (START_TIME + timedelta(minutes=2 * index)).isoformat()
        documents.append(document | {"source": f"outlet-{index % 5}", "label": str(story)})
    return documents


def get_last_rows(rows):
    return {row["id"]: row for row in rows}


def assert_table_matches(rows, documents, memberships):
    """Check the last rows against `memberships`, which has each document's current cluster."""
    members = defaultdict(list)
    for document in documents:
        if (cluster_id := memberships.get(document["id"])) is not None:
            members[cluster_id].append(document)
    table = get_last_rows(rows)
    assert {key for key, row in table.items() if row["size"]} == set(members)
    for cluster_id, row in table.items():
        assert (row["status"] in ("active", "expired")) == (cluster_id in members)
        assert (row["status"] == "merged") == (row["merged_into"] in table)
        if expected := members.get(cluster_id):
            times = [datetime.fromisoformat(each["time"]).timestamp() * 1000 for each in expected]
            assert row["size"] == len(expected)
            assert row["source_counts"] == Counter(each["source"] for each in expected)
            assert row["first_time"] <= min(times) <= max(times) <= row["last_time"]
            assert row["headline"] and row["label"]
