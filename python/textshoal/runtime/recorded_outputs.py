"""Records a run's outputs in its state directory, so that `textshoal purge` can write to them."""

import json
from pathlib import Path
from typing import Any

import msgspec

from textshoal._support import logs
from textshoal._support.filesystem import write_atomically
from textshoal.connectors.files.sink import is_stream
from textshoal.connectors.kafka.options import is_kafka
from textshoal.persistence.entries import OUTPUT_CHANNELS
from textshoal.persistence.files import OUTPUTS_FILE
from textshoal.runtime.locations import get_destinations
from textshoal.runtime.options import RunOptions


class _RecordedOutputs(msgspec.Struct):
    """The field names are stored. Paths are absolute."""

    directory: str
    destinations: dict[str, str]
    publish_moves: bool
    keep_fields: tuple[str, ...]


def record_outputs(directory: Path, options: RunOptions) -> None:
    """Pipes are omitted, and so are Kafka's options, which can contain secrets."""
    destinations = {
        name: location if is_kafka(location) else str(Path(location).absolute())
        for name, location in get_destinations(options).items()
        if is_kafka(location) or (name in OUTPUT_CHANNELS and not is_stream(location))
    }
    recorded = _RecordedOutputs(
        str(directory.resolve()), destinations, options.publish_moves, options.read.keep_fields
    )
    # Unlike msgspec, `json` accepts the surrogates of a path that is not UTF-8.
    path, data = directory / OUTPUTS_FILE, json.dumps(msgspec.structs.asdict(recorded)).encode()
    if not path.exists() or path.read_bytes() != data:
        write_atomically(path, data, is_private=True)


def read_recorded_options(directory: Path) -> dict[str, Any]:
    """Return the fields of `RunOptions` that reopen the outputs of the last run in `directory`."""
    path = directory / OUTPUTS_FILE
    if not path.exists():
        return {}
    recorded = _RecordedOutputs(**json.loads(path.read_bytes()))
    destinations = recorded.destinations
    if destinations and recorded.directory != str(directory.resolve()):
        # The outputs of a backup belong to the run that it was copied from.
        logs.warning(
            "the state directory was copied or moved, so only named outputs are written",
            original=recorded.directory,
        )
        destinations = {}
    return {
        name: location
        for name, location in destinations.items()
        if is_kafka(location) or Path(location).exists()
    } | {"publish_moves": recorded.publish_moves, "read": {"keep_fields": recorded.keep_fields}}
