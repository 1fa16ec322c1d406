"""The `--final` output: each document's last cluster."""

from collections.abc import Sequence
from pathlib import Path

from textshoal._core import AssignmentTracker
from textshoal._support.filesystem import attach_filename, write_atomically
from textshoal.connectors.files.output_format import OutputFormat
from textshoal.connectors.files.sink import is_stream, open_stream
from textshoal.connectors.sink import Sink
from textshoal.persistence.entries import Output


class FinalSink(Sink):
    """Follows the assignments and events of a run that has no archive, in memory."""

    def __init__(self) -> None:
        self._tracker = AssignmentTracker()

    def write(self, outputs: Sequence[Output]) -> None:
        for output in outputs:
            self._tracker.read_lines(output.serialize("out") + output.serialize("events"))

    def serialize_final_assignments(self) -> bytes:
        return self._tracker.serialize_final_assignments()


def write_final(destination: str, lines: bytes) -> None:
    """Replace `destination` with `lines`, which are JSON Lines, in its format."""
    path = Path(destination)
    output_format = OutputFormat(path, "final")
    data = output_format.header + output_format.encode(lines)
    if is_stream(destination):
        with open_stream(destination) as stream:
            stream.write(data)
    else:
        with attach_filename(path):
            write_atomically(path, data)
