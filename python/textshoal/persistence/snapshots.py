"""Snapshot files: a fixed prefix, a JSON checkpoint and the model."""

import struct
from pathlib import Path
from typing import NamedTuple

import msgspec

from textshoal._support.filesystem import attach_filename, write_atomically
from textshoal.errors import FormatVersionError, StateError
from textshoal.persistence import schema_v2
from textshoal.persistence.entries import Checkpoint
from textshoal.persistence.files import (
    delete_numbered_files,
    get_numbered_path,
    list_numbered_files,
)
from textshoal.persistence.schemas import Schema, get_schema

RETAINED_SNAPSHOT_COUNT = 2

_MAGIC = b"textshoal state\n"
_PREFIX = struct.Struct("<16sIIQ")
"""The magic number, the format version of the snapshot and its log, a CRC-32, and a length."""


class Snapshot(NamedTuple):
    schema: Schema
    checkpoint: Checkpoint
    model: bytes


def write_snapshot(directory: Path, checkpoint: Checkpoint, model: bytes) -> None:
    """Write a snapshot, and delete the files that the retained snapshots do not need."""
    header = schema_v2.encode_checkpoint(checkpoint)
    checksum = schema_v2.compute_snapshot_checksum(header, model)
    prefix = _PREFIX.pack(_MAGIC, schema_v2.VERSION, checksum, len(header))
    path = get_numbered_path(directory, "snapshot", checkpoint.position.sequence)
    with attach_filename(path):
        write_atomically(path, prefix, header, model, is_private=True)
    retained = list(list_numbered_files(directory, "snapshot"))[-RETAINED_SNAPSHOT_COUNT:]
    delete_numbered_files(directory, before=retained[0])


def read_snapshot(path: Path) -> Snapshot:
    data = path.read_bytes()
    if len(data) < _PREFIX.size or not data.startswith(_MAGIC):
        raise StateError(f"{path.name} is not a snapshot")
    _, version, checksum, header_size = _PREFIX.unpack_from(data)
    schema = get_schema(version, path)
    model_offset = _PREFIX.size + header_size
    header, model = data[_PREFIX.size : model_offset], data[model_offset:]
    if schema.compute_snapshot_checksum(header, model) != checksum:
        raise StateError(f"{path.name} is damaged: its checksum does not match")
    try:
        return Snapshot(schema, schema.decode_checkpoint(header), model)
    except msgspec.DecodeError as error:
        raise FormatVersionError(f"{path} is from another textshoal version: {error}") from None
