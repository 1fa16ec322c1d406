"""The interface between the runner and an output."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

from textshoal.persistence.entries import Checkpoint, LogPosition, Output
from textshoal.persistence.migration import PublishedOutput


class Sink(ABC):
    """An idempotent output.

    After a restart, a sink receives the output of every log entry since the snapshot again, and
    skips what it has already written.
    """

    is_reachable: bool = True
    """False during an outage that the sink is retrying."""

    @abstractmethod
    def write(self, outputs: Sequence[Output]) -> None:
        """Deliver `outputs`, whose log entries are durable, in order."""

    def finish_replay(self) -> None:  # noqa: B027
        """Receive notice that the log has been replayed: all later output is new."""

    def discard_previous_output(self) -> None:  # noqa: B027
        """Remove the output of an earlier run that this run replaces, if that is still pending."""

    def skip_replay(self, published: PublishedOutput, last_event: int) -> None:  # noqa: B027
        """Keep the output that the rest of the log produced under another version.

        A migration calls this in place of replaying those entries. All later output is new.

        Args:
            published: To be updated with what this sink holds beyond the replayed entries.
            last_event: The `seq` of the last event of the replayed entries.
        """

    def create_checkpoint(self) -> Any:
        """Make all output durable, and return the JSON value that a snapshot stores for it."""
        return None

    def erase_documents(self, document_ids: Sequence[str]) -> None:  # noqa: B027
        """Erase all traces of removed documents from the state directory. It may be repeated."""

    def write_report(self, report: dict[str, Any]) -> None:
        """Publish `report`, the value of `Report.to_dict`."""
        raise NotImplementedError(f"{type(self).__name__} does not accept reports")

    def stop_retrying(self) -> None:  # noqa: B027
        """Fail on an outage from now on, instead of retrying. Called from any thread."""

    def close(self) -> None:  # noqa: B027
        """Release all resources."""


def update_checkpoint(
    previous: Checkpoint, position: LogPosition, sinks: Mapping[str, Sink]
) -> Checkpoint:
    """Checkpoint `sinks` at `position`. A sink that this run does not use keeps its old value."""
    values = {name: value for name, sink in sinks.items() if (value := sink.create_checkpoint())}
    return Checkpoint(previous.run_id, position, previous.sink_checkpoints | values)
