"""Spool files, which hold a shard's file output until the coordinator collects it."""

from itertools import islice
from pathlib import Path

from textshoal.persistence.entries import OutputChannel


def get_spool_path(shard_directory: Path, channel: OutputChannel) -> Path:
    return shard_directory / f"{channel}.jsonl"


def skip_lines(path: Path, offset: int, line_count: int) -> int:
    """Return the offset that is `line_count` lines after `offset`."""
    with path.open("rb") as file:
        file.seek(offset)
        return offset + sum(map(len, islice(file, line_count)))


def read_complete_lines(path: Path, offset: int) -> bytes:
    """Read from `offset`, and leave out a last line that is still being written."""
    with path.open("rb") as file:
        file.seek(offset)
        data = file.read()
    return data[: data.rfind(b"\n") + 1]
