"""Directory conventions of data lakes: Hive partitions and Delta Lake logs."""

import re
from pathlib import Path, PurePath
from urllib.parse import unquote

import msgspec

from textshoal.errors import InputError, require_extra

DELTA_LOG_DIRECTORY = "_delta_log"

_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_DELTA_LOG_FILE = re.compile(r"(\d{20})\.(?:json|checkpoint\.(?:[\d.]+\.)?parquet)")


def parse_partition_keys(path: str) -> list[tuple[str, str]]:
    """Return the `name=value` directories of `path`. `year`, `month` and `day` add a `date`."""
    if "=" not in path:
        return []
    pairs = (directory.partition("=") for directory in PurePath(path).parent.parts)
    keys = {name: unquote(value) for name, _, value in pairs if value and value != _NULL_PARTITION}
    if keys.keys() >= {"year", "month", "day"}:
        keys.setdefault("date", f"{keys['year']}-{keys['month']}-{keys['day']}")
    if "date" in keys and "hour" in keys:
        keys["date"] += f" {keys['hour']}:00"
    return list(keys.items())


class _FileAction(msgspec.Struct, rename="camel"):
    path: str
    deletion_vector: object = None


class _Action(msgspec.Struct):
    add: _FileAction | None = None
    remove: _FileAction | None = None


def list_delta_files(table_directory: str) -> set[str]:
    """Return the paths of the data files in the current version of a Delta table.

    The directory also holds the files of earlier versions, whose rows were updated or deleted.
    """
    log_directory = Path(table_directory, DELTA_LOG_DIRECTORY)
    log_files = sorted(
        (int(match[1]), path)
        for path in log_directory.iterdir()
        if (match := _DELTA_LOG_FILE.fullmatch(path.name))
    )
    checkpoint_versions = (version for version, path in log_files if path.suffix == ".parquet")
    first_version = max(checkpoint_versions, default=-1)
    data_files: dict[str, _FileAction] = {}
    for version, path in log_files:
        if version > first_version or (version == first_version and path.suffix == ".parquet"):
            actions = _read_actions(path)
            for removed in filter(None, (action.remove for action in actions)):
                data_files.pop(removed.path, None)
            data_files |= {action.add.path: action.add for action in actions if action.add}
    if any(file.deletion_vector for file in data_files.values()):
        raise InputError(
            f"the Delta table {table_directory} has deletion vectors: "
            "apply them with REORG TABLE ... APPLY (PURGE), or export the table"
        )
    return {str(Path(table_directory, unquote(path))) for path in data_files}


def _read_actions(path: Path) -> list[_Action]:
    try:
        if path.suffix == ".json":
            return msgspec.json.Decoder(_Action).decode_lines(path.read_bytes())
        with require_extra("tables"):
            import pyarrow.parquet as pq
        return msgspec.convert(pq.ParquetFile(path).read(["add"]).to_pylist(), list[_Action])
    except ValueError as error:
        raise InputError(f"{path} cannot be read as a Delta log: {error}") from None
