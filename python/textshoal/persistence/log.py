"""Appending to the log.

An entry is appended after it has been applied, together with the checksum of its output, and is
synced before that output is delivered. So the log never holds a command that fails, and a replay
can verify every entry.
"""

import os
import threading
from dataclasses import replace
from pathlib import Path

from textshoal._support.filesystem import attach_filename, create_private_file, sync_directory
from textshoal.persistence import schema_v2
from textshoal.persistence.entries import LogEntry, Output, compute_output_checksum
from textshoal.persistence.files import get_numbered_path
from textshoal.persistence.frames import encode_frame_prefix


class LogWriter:
    """One thread appends and rotates, while another may sync."""

    size: int
    """The length of the current file, in bytes."""

    def __init__(self, path: Path, end_offset: int) -> None:
        """Open `path` for appending, and discard whatever follows `end_offset`."""
        self._rotation_lock = threading.Lock()
        self._open(path, end_offset)

    def _open(self, path: Path, end_offset: int) -> None:
        self._path = path
        create_private_file(path)
        self._file = path.open("ab")
        self.size = self._file.truncate(end_offset)
        sync_directory(path.parent)

    def append(self, entry: LogEntry, output: Output) -> None:
        """Log `entry`, and update the hash and the checksum in the position of its `output`."""
        position = replace(output.position, output_checksum=compute_output_checksum(output))
        header, payload = schema_v2.encode_entry(entry, position)
        prefix, log_hash = encode_frame_prefix(position.log_hash, header, payload)
        with attach_filename(self._path):
            self.size += self._file.write(prefix + header) + self._file.write(payload)
            self._file.flush()
        output.position = replace(position, log_hash=log_hash)

    def sync(self) -> None:
        with self._rotation_lock, attach_filename(self._path):
            os.fsync(self._file.fileno())

    def rotate(self, sequence: int) -> None:
        """Start the file for the entries after `sequence`."""
        self.sync()
        with self._rotation_lock, attach_filename(self._path):
            self._file.close()
            self._open(get_numbered_path(self._path.parent, "log", sequence), 0)

    def close(self) -> None:
        with attach_filename(self._path):
            self._file.close()
