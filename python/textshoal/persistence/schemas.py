"""Selects the schema of a stored format version."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from textshoal.errors import FormatVersionError
from textshoal.persistence import schema_v1, schema_v2
from textshoal.persistence.entries import Checkpoint, StoredEntry
from textshoal.persistence.frames import Frame
from textshoal.persistence.shards import ShardManifest


class Schema(Protocol):
    """The reading interface of a `schema_vN` module."""

    VERSION: int

    def compute_snapshot_checksum(self, header: bytes, model: bytes) -> int: ...
    def decode_checkpoint(self, data: bytes) -> Checkpoint: ...
    def decode_entries(self, frames: Sequence[Frame]) -> list[StoredEntry]: ...
    def decode_manifest(self, data: bytes) -> ShardManifest: ...


_SCHEMAS: dict[int, Schema] = {schema_v1.VERSION: schema_v1, schema_v2.VERSION: schema_v2}


def get_schema(version: int, path: Path) -> Schema:
    """Return the schema of `version`, which was read from `path`."""
    if version not in _SCHEMAS:
        advice = ": it needs a newer textshoal" if version > max(_SCHEMAS) else ""
        raise FormatVersionError(
            f"{path} has format {version}, and this textshoal reads formats "
            f"{min(_SCHEMAS)} to {max(_SCHEMAS)}{advice}"
        )
    return _SCHEMAS[version]
