"""The Dask tasks. Shards stay open in their worker's process between tasks.

Each task is idempotent, and opens its shard if necessary. So recovering from a worker failure
only takes running the task again.
"""

from pathlib import Path
from shutil import rmtree

from textshoal.persistence.entries import LogPosition
from textshoal.sharding.messages import ShardRequest, ShardResponse, ShardSpec
from textshoal.sharding.shard import Shard

_open_shards: dict[Path, Shard] = {}


def _get_shard(spec: ShardSpec) -> Shard:
    if spec.directory not in _open_shards:
        _open_shards[spec.directory] = Shard(spec)
    return _open_shards[spec.directory]


def open_shard(spec: ShardSpec) -> LogPosition:
    return _get_shard(spec).get_position()


def handle_request(spec: ShardSpec, request: ShardRequest) -> ShardResponse:
    return _get_shard(spec).handle_request(request)


def stop_shard(spec: ShardSpec, request: ShardRequest) -> ShardResponse:
    """Commit what has been read, and take a snapshot."""
    shard = _get_shard(spec)
    shard.stop()
    return shard.create_response(request)


def read_final_lines(spec: ShardSpec) -> bytes:
    return _get_shard(spec).runner.serialize_final_assignments()


def serialize_model(spec: ShardSpec) -> bytes:
    return _get_shard(spec).runner.model.to_bytes()


def close_shards(state_directory: Path, *, delete: bool = False) -> None:
    """Close this process's shards of a run. With `delete`, also delete their directories."""
    for directory in [path for path in _open_shards if path.parent == state_directory]:
        try:
            _open_shards.pop(directory).close()
        finally:
            if delete:
                rmtree(directory, ignore_errors=True)
