"""What the recorder and the tests of stored fixtures share. It uses the documented API only."""

from pathlib import Path

import numpy as np
from compatibility.corpus import STORIES, get_story

from textshoal import sharding
from textshoal.consumers import Runner, RunOptions

FIXTURE_ROOT = Path(__file__).parent
INPUT_DIRECTORY = "/proc/self/cwd"
"""A state stores the absolute paths of its inputs. On Linux, this one is valid in any copy."""

OUTPUT_FILES = {name: f"{name}.jsonl" for name in ("out", "events", "rejects", "final")}
_STATISTICS = ("documents", "clusters", "expired", "window", "events", "k")


def describe_model(model):
    """Return the ids, memberships and counts that opening a stored model must preserve."""
    statistics = model.stats()
    merged_ids = [event.cluster for event in model.events() if event.type == "merged"]
    return {
        "statistics": {name: getattr(statistics, name) for name in _STATISTICS},
        "clusters": {
            str(cluster.id): {
                "size": cluster.size,
                "expired": cluster.expired,
                "members": [member.id for member in model.members(cluster.id)],
                "duplicates": {
                    member.id: member.duplicate_of
                    for member in model.members(cluster.id)
                    if member.duplicate_of
                },
            }
            for cluster in model.clusters(expired=True)
        },
        "aliases": {str(id): getattr(model.cluster(id), "id", None) for id in merged_ids},
    }


def create_matrix():
    """Return term counts in three blocks, and each row's block."""
    rows, columns = np.indices((30, 12))
    counts = (rows % 3 == columns // 4) * ((rows * 7 + columns * rows // 3 + columns) % 5)
    return counts + (rows % 11 == columns) * 1.0, rows[:, 0] % 3


def run_to_completion(settings, **options):
    """Run on the directory `state` until the input ends."""
    with Runner(settings, RunOptions(state="state", **options)) as runner:
        runner.run()


def run_shards(**options):
    """Run two shards on the directories `news` and `state` until the input ends."""
    options = RunOptions(inputs=[f"{INPUT_DIRECTORY}/news"], state="state", workers=2, **options)
    sharding.run({}, options, gather=False)


def find_misassigned(assignments, description):
    """Return the follow-ups whose cluster is not a stored one with documents of their story."""
    assert len(assignments) == len(STORIES)
    stories = {
        int(id): set(map(get_story, cluster["members"]))
        for id, cluster in description["clusters"].items()
    }
    return [
        row for row in assignments if get_story(row["id"]) not in stories.get(row["cluster"], ())
    ]
