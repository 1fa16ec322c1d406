"""Evaluates a model against labels that it is not given."""

import json
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from benchmarks.harness import Record
from textshoal import Clusterer
from textshoal._core import AssignmentTracker
from textshoal.metrics import external


class Score(NamedTuple):
    arrival: float
    final: float
    clusters: int
    rate: float
    """Documents per second through `add`."""


def evaluate_model(documents: Sequence[Record], labels: Sequence[str], **settings: Any) -> Score:
    """B-cubed F1 for stories and NMI for topics. `labels[n]` belongs to the id `d{n}`.

    Documents with other ids are clustered and not scored.
    """
    model, ledger = Clusterer(**settings), AssignmentTracker()
    start_time = time.perf_counter()
    assignments = model.add(documents)
    rate = len(documents) / (time.perf_counter() - start_time)
    for result in [assignments, model.refine()] if model.settings.refine else [assignments]:
        ledger.read_lines(result.assignment_lines() + result.event_lines())
    arrival_and_final_rows = [
        assignments.rows(),
        map(json.loads, ledger.serialize_final_assignments().splitlines()),
    ]
    is_stories = model.stats().k is None
    measures = []
    for rows in arrival_and_final_rows:
        cluster_by_id = {row["id"]: row["cluster"] for row in rows}
        clusters = [cluster_by_id[f"d{index}"] for index in range(len(labels))]
        # An unclustered document is a singleton story. For topics, all of them form one cluster.
        imputed_clusters = [
            (-1 - index * is_stories) if cluster is None else cluster
            for index, cluster in enumerate(clusters)
        ]
        measures.append(external(labels, imputed_clusters)["bcubed_f1" if is_stories else "nmi"])
    return Score(measures[0], measures[1], len(set(clusters) - {None}), rate)
