"""Sinks for files and pipes."""

import os
import sys
import zlib
from abc import abstractmethod
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple

import msgspec

from textshoal._support import logs
from textshoal._support.filesystem import attach_filename, sync_directory
from textshoal.connectors.files.output_format import OutputFormat
from textshoal.connectors.sink import Sink
from textshoal.errors import InputError, StateError
from textshoal.persistence.entries import Output, OutputChannel
from textshoal.persistence.migration import PublishedOutput
from textshoal.results import Event

_FINGERPRINT_BYTES = 4096


def is_stream(destination: str) -> bool:
    """Return whether `destination` is standard output, a pipe or a device, which cannot seek."""
    if destination in ("-", "/dev/stdout", "/dev/stderr"):
        return True
    path = Path(destination)
    return path.exists() and not path.is_file() and not path.is_dir()


def open_stream(destination: str) -> IO[bytes]:
    if destination == "-":
        sys.stdout.flush()
        return os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    return Path(destination).open("ab")


def _open_exclusively(path: Path) -> IO[bytes]:
    """Open `path` for reading and appending, with an advisory lock where there are any."""
    file = path.open("a+b")
    if sys.platform != "win32":
        import fcntl

        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            file.close()
            raise InputError(f"{path} is in use: another textshoal is writing to it") from None
    return file


class LineSink(Sink):
    """A sink that also accepts serialized output, such as that collected from shards."""

    @abstractmethod
    def write_lines(self, lines: bytes) -> None:
        """Write complete JSON Lines, converted to the destination's format."""

    def keep_shard_lines(self) -> Counter[int]:
        """Keep the lines that follow the checkpoint, if possible, and count them by shard."""
        return Counter()


class StreamSink(LineSink):
    """At-least-once output: after a crash, the entries after `committed_sequence` repeat."""

    def __init__(
        self,
        destination: str,
        channel: OutputChannel,
        committed_sequence: int,
        extra_columns: Sequence[str] = (),
    ) -> None:
        self._channel = channel
        self._committed_sequence = committed_sequence
        self._format = OutputFormat(Path(destination), channel, extra_columns)
        self._stream = open_stream(destination)
        self._stream.write(self._format.header)

    def write(self, outputs: Sequence[Output]) -> None:
        self.write_lines(
            b"".join(
                output.serialize(self._channel)
                for output in outputs
                if output.position.sequence > self._committed_sequence
            )
        )

    def write_lines(self, lines: bytes) -> None:
        self._stream.write(self._format.encode(lines))
        self._stream.flush()

    def skip_replay(self, published: PublishedOutput, last_event: int) -> None:
        published.sequences[self._channel] = self._committed_sequence

    def close(self) -> None:
        self._stream.close()


class FileCheckpoint(NamedTuple):
    """Identifies an output file and an offset in it. Snapshots store it as a JSON array."""

    offset: int
    fingerprint: int
    """The CRC-32 of the bytes before `offset`, which identifies the file after a rename."""
    name: str | None
    """Identifies the file if `offset` is 0."""


class FileSink(LineSink):
    """Exactly-once output: a replay is compared with the file, and only the rest is appended.

    The log can regenerate the end of the file, so the file is synced only before a snapshot.

    Args:
        path: The output file.
        channel: The channel to write.
        checkpoint: The result of `create_checkpoint` in the snapshot that the run resumes from.
        truncate: Replace the file's content. This is deferred until the run has a result, so
            that a run that fails to start leaves the file unchanged.
        overwrite: Replace content that differs from the replay, instead of failing.
        extra_columns: As for `OutputFormat`.
    """

    def __init__(
        self,
        path: Path,
        channel: OutputChannel,
        checkpoint: FileCheckpoint | None,
        *,
        truncate: bool,
        overwrite: bool = False,
        extra_columns: Sequence[str] = (),
    ) -> None:
        self._path = path
        self._channel = channel
        self._format = OutputFormat(path, channel, extra_columns)
        self._file = _open_exclusively(path)
        self._overwrite = overwrite
        self._existing_size = self._file.seek(0, os.SEEK_END)
        self._is_truncation_pending = truncate and self._existing_size > 0
        offset, fingerprint, name = checkpoint or (0, 0, None)
        self._matches_checkpoint = (
            fingerprint == self._compute_fingerprint(offset) if offset else name == path.name
        )
        self._offset = offset if self._matches_checkpoint else 0
        self._file.seek(0)
        if self._offset and self._file.read(len(self._format.header)) != self._format.header:
            self._file.close()
            raise InputError(
                f"{path} has other columns: give the same --keep-fields and --publish-moves "
                "as before, or name another file"
            )
        if offset and not self._existing_size:
            logs.warning("starting a new file, without the earlier output", file=path)

    def _compute_fingerprint(self, offset: int) -> int:
        start = self._file.seek(max(offset - _FINGERPRINT_BYTES, 0))
        return zlib.crc32(self._file.read(offset - start))

    def discard_previous_output(self) -> None:
        if self._is_truncation_pending:
            self._is_truncation_pending = False
            self._existing_size = self._file.truncate(0)
            self.write_lines(b"")

    def write(self, outputs: Sequence[Output]) -> None:
        if any(output.position.record_count for output in outputs):
            self.discard_previous_output()
        self.write_lines(b"".join(output.serialize(self._channel) for output in outputs))

    def write_lines(self, lines: bytes) -> None:
        if lines:
            self.discard_previous_output()
        elif self._is_truncation_pending:
            return
        data = self._format.encode(lines)
        if not self._offset:
            data = self._format.header + data
        if self._offset < self._existing_size:
            self._file.seek(self._offset)
            existing = self._file.read(len(data))
            if data.startswith(existing):
                self._offset += len(existing)
                data = data[len(existing) :]
            else:
                self._truncate_at_offset()
        with attach_filename(self._path):
            self._offset += self._file.write(data)
            self._file.flush()

    def finish_replay(self) -> None:
        self.write_lines(b"")
        if self._offset < self._existing_size and not self._is_truncation_pending:
            self._truncate_at_offset()

    def skip_replay(self, published: PublishedOutput, last_event: int) -> None:
        self.discard_previous_output()
        is_identified = self._matches_checkpoint or self._offset > 0
        rows = self._keep_existing_rows()
        if rows and not is_identified:
            published.unidentified_first_rows[self._channel] = rows[0]
        published.line_counts[self._channel] = sum(not row.get("moved") for row in rows)
        if self._channel == "events":
            published.events = msgspec.convert(rows, list[Event], strict=False)

    def keep_shard_lines(self) -> Counter[int]:
        # A table has no shard column.
        if self._format.header or not self._matches_checkpoint:
            return Counter()
        return Counter(row["shard"] for row in self._keep_existing_rows() if "shard" in row)

    def _keep_existing_rows(self) -> list[dict[str, Any]]:
        """Advance past the file's complete rows, and return them. Truncate a partial row."""
        self.write_lines(b"")
        self._file.seek(self._offset)
        data = self._file.read()
        rows, length = self._format.decode(data)
        self._offset += length
        if length < len(data):
            # Without a checkpoint, valid rows are the evidence that this run wrote the file.
            self._matches_checkpoint |= self._offset > 0
            self._truncate_at_offset()
        return rows

    def _truncate_at_offset(self) -> None:
        if not (self._matches_checkpoint or self._overwrite):
            raise StateError(
                f"{self._path} is not the output of this state directory: "
                "name another file, or pass --overwrite to replace it"
            )
        excess = self._existing_size - self._offset
        logs.warning("truncating output that is not in the log", file=self._path, bytes=excess)
        self._existing_size = self._file.truncate(self._offset)

    def create_checkpoint(self) -> FileCheckpoint:
        with attach_filename(self._path):
            os.fsync(self._file.fileno())
        sync_directory(self._path.parent)
        fingerprint = self._compute_fingerprint(self._offset)
        return FileCheckpoint(self._offset, fingerprint, self._path.name)

    def close(self) -> None:
        with attach_filename(self._path):
            self._file.close()
