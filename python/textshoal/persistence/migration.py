"""Rewrites a log that this version cannot reproduce, because its scorer or analyzer differs.

The entries up to the first difference replay as usual. The rest are stale: the other version may
have published their output, which is now unknown. They are logged and applied again, with new
cluster ids and event numbers, between commands that reconcile consumers with the model.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from textshoal._model import Model
from textshoal.commands import (
    ApplyMergePlan,
    ConfigureOutputs,
    Ingest,
    MergeClusterIds,
    MergeModel,
    Refine,
    RepublishMemberships,
    ReserveIdentifiers,
)
from textshoal.errors import StateError, TextshoalError
from textshoal.persistence.entries import (
    LogEntry,
    LogPosition,
    OutputChannel,
    StoredEntry,
    apply_entry,
    compute_output_checksum,
)
from textshoal.persistence.recovery import Recovery
from textshoal.results import Assignments, Event


class StaleEntry(NamedTuple):
    sequence: int
    stored: StoredEntry
    result: Assignments | None
    """The result of an `Ingest` in a trial replay."""


@dataclass
class PublishedOutput:
    """What the sinks hold of the stale entries' output."""

    sequences: dict[OutputChannel, int] = field(default_factory=dict)
    """For a channel that is written in whole entries: the last one."""
    line_counts: dict[OutputChannel, int] = field(default_factory=dict)
    """For any other channel: the number of lines."""
    events: list[Event] = field(default_factory=list)
    """The events that can be read back, in order."""
    unidentified_first_rows: dict[OutputChannel, dict[str, Any]] = field(default_factory=dict)
    """The first row of each file that no checkpoint identifies as this run's output."""


def split_log[M: Model](recovery: Recovery[M]) -> tuple[Recovery[M], list[StaleEntry]]:
    """Replay a copy of the model, and return the reproducible part of the log and the rest."""
    if not recovery.entries:
        return recovery, []
    model = Model.from_bytes(recovery.model.to_bytes(), recovery.model.settings.threads)
    position = recovery.checkpoint.position
    stale_entries: list[StaleEntry] = []
    for sequence, stored in enumerate(recovery.entries, position.sequence + 1):
        is_ingest = isinstance(stored.entry.command, Ingest)
        output = None
        if is_ingest:
            output = apply_entry(model, stored.entry, position)
        elif not stale_entries:
            # This version may refuse the other's merge plans.
            with suppress(TextshoalError):
                output = apply_entry(model, stored.entry, position)
        if output and not stale_entries:
            checksum = compute_output_checksum(output)
            if checksum == stored.output_checksum:
                position = replace(output.position, output_checksum=checksum)
                continue
        result = output.result if output and is_ingest else None
        stale_entries.append(StaleEntry(sequence, stored, result))
    verified_entries = recovery.entries[: len(recovery.entries) - len(stale_entries)]
    return replace(recovery, entries=verified_entries), stale_entries


def rewrite_entries(
    model: Model,
    position: LogPosition,
    stale_entries: Sequence[StaleEntry],
    published: PublishedOutput,
) -> Iterator[LogEntry]:
    """Return the replacements of `stale_entries`, which follow `position`.

    The caller must apply each entry to `model` before it requests the next.
    """
    _check_first_rows(model, stale_entries, published)
    reservation = _compute_reservation(model, position, stale_entries)
    entries = _exclude_published_lines(stale_entries, published)
    return _generate_entries(model, reservation, entries, stale_entries, published.events)


def _check_first_rows(
    model: Model, stale_entries: Sequence[StaleEntry], published: PublishedOutput
) -> None:
    """Refuse a file that does not begin where the stale entries' output does."""
    for channel, first_row in published.unidentified_first_rows.items():
        if channel == "events":
            is_expected = int(first_row["seq"]) == model.stats().events + 1
        else:
            rows = (row for stale in stale_entries for row in stale.result or ())
            expected = next((row for row in rows if ("reason" in row) == (channel != "out")), None)
            is_expected = expected is not None and expected["id"] == first_row.get("id")
        if not is_expected:
            raise _create_foreign_file_error(channel)


def _create_foreign_file_error(channel: OutputChannel) -> StateError:
    return StateError(
        f"the --{channel} file is not the output of this state directory: name another file"
    )


def _generate_entries(
    model: Model,
    reservation: ReserveIdentifiers,
    entries: list[LogEntry],
    stale_entries: Sequence[StaleEntry],
    events: Sequence[Event],
) -> Iterator[LogEntry]:
    start_position, next_seq = model.position, model.stats().events + 1
    yield LogEntry(reservation, {})
    # The log of a resharded shard begins by merging in models, with their ids.
    while entries and isinstance(entries[0].command, MergeModel):
        yield entries.pop(0)
        yield LogEntry(reservation, {})
    # Consumers resolve a merged id to its target forever, so it must not stay in use.
    merges = [(event.cluster, event.into) for event in events if event.type == "merged"]
    yield LogEntry(MergeClusterIds(tuple(_exclude_none(merges))), {})
    for entry in entries:
        # A stale plan refers to clusters that no longer exist, so the coordinator makes a new one.
        # An empty shard still needs it, to skip the ids that were issued before a resharding.
        if not isinstance(entry.command, ApplyMergePlan) or not model.position:
            yield entry
    yield LogEntry(MergeClusterIds(_find_successors(model, stale_entries, events)), {})
    if [event.seq for event in events] == list(range(next_seq, next_seq + max(len(events), 1))):
        moved_ids = dict.fromkeys(event.id for event in events if event.id is not None)
        yield LogEntry(RepublishMemberships(start_position, tuple(moved_ids)), {})
    else:
        # Any document may have been moved by an event that cannot be read back.
        yield LogEntry(RepublishMemberships(0, ()), {})
    if model.get_output_configuration().cluster_consumers:
        # The runner then names its consumers again, which republishes every cluster row.
        yield LogEntry(ConfigureOutputs(), {})


def _exclude_none(pairs: Sequence[tuple[int | None, int | None]]) -> Iterator[tuple[int, int]]:
    return ((first, second) for first, second in pairs if first is not None and second is not None)


def _find_successors(
    model: Model, stale_entries: Sequence[StaleEntry], events: Sequence[Event]
) -> tuple[tuple[int, int], ...]:
    """Pair each abandoned published id with the cluster that now has its first document."""
    ids_by_position = {
        row["position"]: row["id"]
        for stale in stale_entries
        for row in stale.result or ()
        if "position" in row
    }
    first_documents: dict[int | None, Any] = {}
    birth_positions: dict[int | None, int] = {}
    for event in events:
        if event.type == "born":
            birth_positions[event.cluster] = event.position
            first_documents[event.cluster] = ids_by_position.get(event.position)
        elif event.type == "moved" and birth_positions.get(event.cluster) == event.position:
            # A refinement created this cluster from existing documents.
            del birth_positions[event.cluster]
            first_documents[event.cluster] = event.id
        elif event.type in ("merged", "expired"):
            first_documents.pop(event.cluster, None)
    pairs = [
        (cluster_id, model.cluster_of(document_id))
        for cluster_id, document_id in first_documents.items()
        if cluster_id is not None and document_id is not None and not model.cluster(cluster_id)
    ]
    return tuple(_exclude_none(pairs))


def _exclude_published_lines(
    stale_entries: Sequence[StaleEntry], published: PublishedOutput
) -> list[LogEntry]:
    """Mark the assignments and rejects that the sinks have, so that each is written only once."""
    remaining_counts = dict(published.line_counts)
    entries = []
    for sequence, stored, result in stale_entries:
        published_counts = dict(stored.entry.published_line_counts)
        reject_count = result.counts.rejects if result else 0
        totals: dict[OutputChannel, int] = {
            "out": len(result or ()) - reject_count,
            "rejects": reject_count,
        }
        for channel, total in totals.items():
            count = total - published_counts.get(channel, 0)
            if sequence > published.sequences.get(channel, 0):
                count = min(count, remaining_counts.get(channel, 0))
                remaining_counts[channel] = remaining_counts.get(channel, 0) - count
            if count:
                published_counts[channel] = published_counts.get(channel, 0) + count
        entries.append(replace(stored.entry, published_line_counts=published_counts))
    for channel, count in remaining_counts.items():
        if count and channel != "events":
            raise _create_foreign_file_error(channel)
    return entries


def _compute_reservation(
    model: Model, position: LogPosition, stale_entries: Sequence[StaleEntry]
) -> ReserveIdentifiers:
    """Return upper bounds on the cluster ids and event numbers that the stale entries used."""
    final_event_count = stale_entries[-1].stored.event_count
    if final_event_count is None:
        return _estimate_format_1_reservation(model, stale_entries)
    # Each new cluster id has a `born` event.
    cluster_count = event_count = final_event_count - position.counts.events
    for stale in stale_entries:
        if isinstance(command := stale.stored.entry.command, ReserveIdentifiers):
            cluster_count += command.cluster_count
            event_count += command.event_count
    return ReserveIdentifiers(cluster_count, event_count)


def _estimate_format_1_reservation(
    model: Model, stale_entries: Sequence[StaleEntry]
) -> ReserveIdentifiers:
    """Format 1 logged no event counts, so use the limits of the version that wrote it.

    A record created at most one cluster. A refinement round created at most two for each document
    in the window, and a full refinement had four rounds.
    """
    settings = model.settings
    commands = [stale.stored.entry.command for stale in stale_entries]
    record_count = sum(len(command.batch) for command in commands if isinstance(command, Ingest))
    document_count = model.stats().window + record_count
    document_count += settings.window * sum(isinstance(each, MergeModel) for each in commands)
    round_count = sum(
        4 if isinstance(command, Refine) else not isinstance(command, Ingest)
        for command in commands
    )
    if record_count:
        # Event time could trigger a round after a quarter of the scheduled interval.
        max_interval = 1_000 if settings.k is None else settings.window // 2
        interval = settings.upkeep_documents or min(max(model.position // 2, 32), max_interval)
        round_count += 1 + math.ceil(record_count / max(interval // 4, 1))
    cluster_count = record_count + 2 * round_count * document_count
    return ReserveIdentifiers(cluster_count, 16 * cluster_count)
