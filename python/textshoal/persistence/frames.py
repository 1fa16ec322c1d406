"""The framing of log files, which all formats share.

A frame is two lengths, a hash, a JSON header and a payload. The hash covers the frame and the
previous hash, so a frame is valid at only one position of one run.
"""

import hashlib
import os
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from textshoal.errors import StateError
from textshoal.persistence.entries import LogPosition
from textshoal.persistence.files import list_numbered_files

_PREFIX = struct.Struct("<QQ16s")


class Frame(NamedTuple):
    header: bytes
    payload: bytes
    log_hash: str
    path: Path
    end_offset: int


def encode_frame_prefix(previous_hash: str, header: bytes, payload: bytes) -> tuple[bytes, str]:
    """Return the bytes that precede `header` and `payload`, and the log's new hash."""
    frame_hash = _hash_frame(previous_hash, header, payload)
    return _PREFIX.pack(len(header), len(payload), frame_hash), frame_hash.hex()


def read_frames(directory: Path, start: LogPosition) -> Iterator[Frame]:
    """Yield the frames after `start`, up to the first that is incomplete or invalid."""
    sequence, log_hash = start.sequence, start.log_hash
    for file_sequence, path in list_numbered_files(directory, "log").items():
        if file_sequence == sequence:
            for frame in _read_file(path, log_hash):
                sequence, log_hash = sequence + 1, frame.log_hash
                yield frame
        elif file_sequence > sequence:
            raise StateError(
                f"the log is damaged or missing between entries {sequence} and {file_sequence}"
            )


def _read_file(path: Path, log_hash: str) -> Iterator[Frame]:
    with path.open("rb") as file:
        file_size = os.fstat(file.fileno()).st_size
        while len(prefix := file.read(_PREFIX.size)) == _PREFIX.size:
            header_size, payload_size, frame_hash = _PREFIX.unpack(prefix)
            if header_size + payload_size > file_size - file.tell():
                return
            header, payload = file.read(header_size), file.read(payload_size)
            if frame_hash != _hash_frame(log_hash, header, payload):
                return
            log_hash = frame_hash.hex()
            yield Frame(header, payload, log_hash, path, file.tell())


def _hash_frame(previous_hash: str, header: bytes, payload: bytes) -> bytes:
    checksum = zlib.crc32(payload).to_bytes(4)
    return hashlib.blake2b(previous_hash.encode() + header + checksum, digest_size=16).digest()
