"""Checks that a state directory is consistent with the output that Kafka already has."""

from contextlib import suppress
from typing import Any

import msgspec
from kafka import errors

from textshoal._support import logs
from textshoal.connectors.kafka.markers import Marker
from textshoal.connectors.kafka.metadata import format_partition
from textshoal.connectors.kafka.output_topics import Offsets, OutputTopics
from textshoal.errors import StateError
from textshoal.persistence import Recovery

_CONTINUE_HINT = "to continue with that gap, run once with --reuse-topics"


def check_may_claim(topics: OutputTopics, recovery: Recovery[Any], reuse_topics: bool) -> None:
    """The checks that are valid before fencing, while a transaction may still be open."""
    run_id = recovery.checkpoint.run_id
    committed = topics.read_last_marker()
    if committed and committed.run_id == run_id:
        _check_log_contains(recovery, committed)
    if reuse_topics:
        return
    foreign_topics = topics.find_nonempty_topics()
    for read_committed in True, False:
        if foreign_topics:
            marker = committed if read_committed else topics.read_last_marker(read_committed=False)
            foreign_topics -= set(marker.topics if marker and marker.run_id == run_id else ())
    if foreign_topics:
        raise StateError(
            f"the topic {min(foreign_topics)} contains another run's records: resume that run with "
            "its --state directory, choose another topic, or append with --reuse-topics"
        )


def check_claim(
    topics: OutputTopics, committed: Marker | None, recovery: Recovery[Any], reuse_topics: bool
) -> Marker:
    """Return the marker from which to continue. `committed` was read after fencing."""
    run_id, snapshot = recovery.checkpoint.run_id, recovery.checkpoint.position
    at_snapshot = Marker(
        run_id, "", [], snapshot.sequence, snapshot.log_hash, snapshot.output_checksum, offsets={}
    )
    if not committed or committed.run_id != run_id:
        return at_snapshot
    _check_log_contains(recovery, committed)
    if committed.log_hash in recovery.checkpoint.superseded_log_hashes:
        # The entries after the snapshot supply whatever the superseded log did not deliver.
        committed = msgspec.structs.replace(
            committed,
            sequence=snapshot.sequence,
            log_hash=snapshot.log_hash,
            output_checksum=snapshot.output_checksum,
        )
    if committed.sequence < snapshot.sequence:
        _report_loss(
            f"Kafka has the output up to log entry {committed.sequence}, but the state directory "
            f"starts at entry {snapshot.sequence}: {_CONTINUE_HINT}",
            reuse_topics,
        )
        return msgspec.structs.replace(at_snapshot, topics=committed.topics)
    last_offsets = committed.get_last_offsets()
    # Without the Read ACL on the output topics, these checks are skipped.
    with suppress(errors.TopicAuthorizationFailedError):
        if lost_offsets := topics.find_lost_records(last_offsets):
            _report_loss(describe_lost_output(lost_offsets), reuse_topics)
            last_offsets = {key: last_offsets[key] for key in last_offsets.keys() - lost_offsets}
        is_marker_lost = (
            committed.offsets is not None and committed.sequence < recovery.committed_sequence
        )
        if is_marker_lost and (partition := topics.find_record_after(last_offsets)):
            _report_loss(
                f"Kafka has lost the markers of log entries {committed.sequence + 1} to "
                f"{recovery.committed_sequence}, but {format_partition(partition)} has their "
                "records: to continue and repeat those records, run once with --reuse-topics",
                reuse_topics,
            )
    return committed.with_last_offsets(last_offsets)


def describe_lost_output(lost_offsets: Offsets) -> str:
    locations = ", ".join(
        f"{format_partition(partition)} up to offset {offset}"
        for partition, offset in sorted(lost_offsets.items())
    )
    return f"Kafka has lost committed output in {locations}: {_CONTINUE_HINT}"


def _check_log_contains(recovery: Recovery[Any], marker: Marker) -> None:
    if marker.log_hash in recovery.checkpoint.superseded_log_hashes:
        return
    is_in_range = marker.sequence >= recovery.checkpoint.position.sequence
    if is_in_range and recovery.get_log_hash(marker.sequence) != marker.log_hash:
        raise StateError(
            f"Kafka has output (log entry {marker.sequence}) that this state directory did not "
            "write, so it may be an old copy: use the latest directory, or start a new run with a "
            "new --state directory, and --reuse-topics or other topics"
        )


def _report_loss(message: str, reuse_topics: bool) -> None:
    if not reuse_topics:
        raise StateError(message)
    logs.warning("continuing after lost output", loss=message.partition(": ")[0])
