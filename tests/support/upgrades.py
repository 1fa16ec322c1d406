"""Simulates another textshoal version, and checks the output of a run that was upgraded."""

import random
from contextlib import contextmanager
from unittest.mock import patch

from textshoal._model import Model
from textshoal.commands import BeginMaintenance, FinishMaintenance, MergeClusterIds, Refine


@contextmanager
def simulate_other_version(name="other", seed=0):
    """Change the scorer's identity, and the effect of the maintenance commands.

    One merges arbitrary clusters, and the other splits clusters and moves documents, so no
    version can reproduce the log of another.
    """
    execute = Model.execute

    def execute_differently(model, command):
        if command == BeginMaintenance():
            cluster_ids = sorted(cluster.id for cluster in Model.clusters(model, expired=False))
            random.Random(f"{seed} {model.position}").shuffle(cluster_ids)
            pairs = zip(cluster_ids[:2], cluster_ids[2:4], strict=False)
            command = MergeClusterIds(tuple(pairs))
        elif command == FinishMaintenance():
            command = Refine()
        return execute(model, command)

    with (
        patch.object(Model, "execute", execute_differently),
        patch("textshoal._core.SCORER_IDENTITY", name),
    ):
        yield


def apply_output_in_order(assignments, events):
    """Like `rebuild_memberships`, but a merge moves only the cluster's current documents."""
    rows = sorted(
        [*events, *assignments],
        key=lambda row: (row["position"], "seq" not in row, row.get("seq", 0)),
    )
    clusters = {}
    for row in rows:
        if row.get("type") == "merged":
            for document_id, cluster in clusters.items():
                if cluster == row["cluster"]:
                    clusters[document_id] = row["into"]
        elif row.get("type", "moved") == "moved":
            clusters[row["id"]] = row["cluster"]
    return clusters


def assert_no_identifier_is_reused(events):
    seqs = [(event.get("shard"), event["seq"]) for event in events]
    assert len(seqs) == len(set(seqs))
    born_ids = [event["cluster"] for event in events if event["type"] == "born"]
    assert len(born_ids) == len(set(born_ids))
