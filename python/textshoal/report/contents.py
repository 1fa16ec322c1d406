"""The data of a report, collected through a model's public methods. Its size is bounded."""

from collections.abc import Sequence
from typing import Literal

import msgspec

from textshoal._model import ModelReader
from textshoal.results import Cluster, QualitySample, Stats, Timeline
from textshoal.settings import Settings
from textshoal.views import KCheck, Map, Theme, Validation

FORMAT_VERSION = 1
MAX_LISTED_CLUSTERS = 200
MAX_LISTED_CHANGES = 30


class Change(msgspec.Struct, frozen=True):
    """`source` merged into `target`, or `target` split from `source`."""

    type: Literal["merged", "split"]
    source: int | None
    target: int | None
    position: int
    time: int | None
    label: str | None
    """The current label of `target`, or None if it no longer exists."""


class Changes(msgspec.Struct, frozen=True):
    """Merges and splits among the events that the model retains."""

    merged: int
    split: int
    latest: list[Change]


class Contents(msgspec.Struct, frozen=True, kw_only=True):
    format: int = FORMAT_VERSION
    mode: Literal["stories", "topics"]
    stats: Stats
    clusters: list[Cluster]
    """The largest clusters, including expired ones."""
    timeline: Timeline
    validation: Validation
    k_check: KCheck | None
    history: list[QualitySample]
    changes: Changes
    tree: Theme
    map: Map


def get_mode(settings: Settings) -> Literal["stories", "topics"]:
    return "stories" if settings.k is None else "topics"


def collect_contents(model: ModelReader) -> Contents:
    clusters = get_largest_clusters(model)
    stats = model.stats()
    return Contents(
        mode=get_mode(model.settings),
        stats=stats,
        clusters=clusters,
        timeline=get_timeline(model, clusters),
        validation=model.validation(),
        k_check=model.check_k() if model.settings.k and stats.clusters else None,
        history=model.history(),
        changes=collect_changes(model),
        tree=get_tree(model),
        map=model.map(),
    )


def get_largest_clusters(model: ModelReader) -> list[Cluster]:
    return model.clusters(MAX_LISTED_CLUSTERS, expired=True)


def get_timeline(model: ModelReader, clusters: Sequence[Cluster]) -> Timeline:
    return model.timeline([cluster.id for cluster in clusters])


def get_tree(model: ModelReader) -> Theme:
    return model.tree(MAX_LISTED_CLUSTERS, expired=True)


def collect_changes(model: ModelReader) -> Changes:
    events = [event for event in model.events() if event.type in ("merged", "split")]
    latest = []
    for event in reversed(events[-MAX_LISTED_CHANGES:]):
        change_type: Literal["merged", "split"] = "merged" if event.type == "merged" else "split"
        source, target = (
            (event.cluster, event.into)
            if change_type == "merged"
            else (event.parent, event.cluster)
        )
        target_cluster = None if target is None else model.cluster(target)
        label = target_cluster.label if target_cluster else None
        latest.append(Change(change_type, source, target, event.position, event.time, label))
    merge_count = sum(event.type == "merged" for event in events)
    return Changes(merge_count, len(events) - merge_count, latest)
