"""The read position of each file, and its stored form."""

import os
import zlib
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import msgspec

from textshoal.connectors.source import Cursor
from textshoal.records.options import DateStyle

FINGERPRINT_BYTES = 4096

type Signature = tuple[int, int]
"""A file's size in bytes and its modification time in nanoseconds."""
type Fingerprint = tuple[int, int]
"""The length and CRC-32 of a byte range."""
type MergePosition = tuple[int, int]
"""The number of records after `offset` that a merge has emitted, and the CRC-32 of the last."""


def compute_fingerprint(data: bytes) -> Fingerprint:
    return len(data), zlib.crc32(data)


def get_signature(status: os.stat_result) -> Signature:
    return status.st_size, status.st_mtime_ns


class ReadCheckpoint(NamedTuple):
    """How much of one file was read. The fingerprints identify the file after a rename."""

    root: str
    """The input path through which the file was found."""
    offset: int = 0
    """In bytes of decompressed UTF-8, or in rows of a table."""
    line: int | None = 1
    head: Fingerprint = (0, 0)
    """Of the first bytes that were read."""
    tail: Fingerprint = (0, 0)
    """Of the last bytes that were read."""
    date_style: DateStyle | None = None
    eof_signature: Signature | None = None
    """The file's signature when it was last read to its end."""
    may_have_partial_record: bool = False
    merge_position: MergePosition | None = None
    """None unless the file is being merged with others."""

    def matches_head(self, head: bytes) -> bool:
        return compute_fingerprint(head[: self.head[0]]) == self.head


class _CheckpointV1(msgspec.Struct, array_like=True):
    """Format 1, frozen. It is stored as a list, so fields may only be appended."""

    root: str
    offset: int = 0
    line: int | None = 1
    head: tuple[int, int] = (0, 0)
    tail: tuple[int, int] = (0, 0)
    date_style: DateStyle | None = None
    eof_signature: tuple[int, int] | None = None
    may_have_partial_record: bool = False


class _CursorV1(msgspec.Struct):
    """Format 1, frozen. The field names are the stored keys."""

    files: dict[str, _CheckpointV1] = {}
    documents: dict[str, str] = {}
    whole: bool | None = None


class _CursorV2(_CursorV1):
    """The added keys are stored only during a merge."""

    merge_positions: dict[str, tuple[int, int]] | msgspec.UnsetType = msgspec.UNSET
    draining: bool | msgspec.UnsetType = msgspec.UNSET


@dataclass
class FileCursor:
    """The progress of a `FileSource`."""

    checkpoints: dict[str, ReadCheckpoint] = field(default_factory=dict)
    """By absolute path."""
    document_keys: dict[str, list[str]] = field(default_factory=dict)
    """By input path. Each string is a concatenation of one or more keys."""
    shards_by_file: bool | None = None
    """Whether each shard reads whole files, instead of its stripes of every file."""
    is_merge_draining: bool = False
    """Whether the current merge is full, and admits no file until its own have ended."""
    is_dirty: bool = False
    """Whether the progress has changed since it was last encoded."""

    def set_checkpoint(self, path: str, checkpoint: ReadCheckpoint) -> None:
        if checkpoint != (self.checkpoints.get(path) or ReadCheckpoint(checkpoint.root)):
            self.checkpoints[path], self.is_dirty = checkpoint, True

    @classmethod
    def decode(cls, cursor: Cursor) -> Self:
        stored = msgspec.convert(cursor, _CursorV2)
        positions = stored.merge_positions or {}
        checkpoints = {
            path: ReadCheckpoint(
                **msgspec.structs.asdict(checkpoint), merge_position=positions.get(path)
            )
            for path, checkpoint in stored.files.items()
        }
        document_keys = {root: [keys] for root, keys in stored.documents.items()}
        return cls(checkpoints, document_keys, stored.whole, bool(stored.draining))

    def encode(self) -> Cursor:
        files = {
            path: _CheckpointV1(*checkpoint[:-1]) for path, checkpoint in self.checkpoints.items()
        }
        documents = {root: "".join(keys) for root, keys in self.document_keys.items()}
        stored = _CursorV2(files, documents, self.shards_by_file)
        positions = {
            path: checkpoint.merge_position
            for path, checkpoint in self.checkpoints.items()
            if checkpoint.merge_position
        }
        if positions:
            stored.merge_positions, stored.draining = positions, self.is_merge_draining
        cursor: Cursor = msgspec.to_builtins(stored)
        return cursor
