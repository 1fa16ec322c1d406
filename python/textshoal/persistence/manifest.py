"""Reading and writing the manifest of a sharded run."""

from pathlib import Path

import msgspec

from textshoal._support.filesystem import write_atomically
from textshoal.errors import StateError
from textshoal.persistence import schema_v2
from textshoal.persistence.files import MANIFEST_FILE
from textshoal.persistence.schemas import get_schema
from textshoal.persistence.shards import ShardManifest


class _VersionField(msgspec.Struct):
    """The one field that every format has."""

    format: int


def write_manifest(directory: Path, manifest: ShardManifest) -> None:
    write_atomically(
        directory / MANIFEST_FILE, schema_v2.encode_manifest(manifest), is_private=True
    )


def read_manifest(directory: Path) -> ShardManifest | None:
    """Return None if `directory` does not hold a sharded run."""
    path = directory / MANIFEST_FILE
    if not path.exists():
        return None
    data = path.read_bytes()
    try:
        version = msgspec.msgpack.decode(data, type=_VersionField).format
        return get_schema(version, path).decode_manifest(data)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise StateError(f"{path} is damaged: {error}") from None
