"""What the fuzz targets share."""

import json
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple

from textshoal import sample

LINES = sample.PATH.read_bytes().splitlines(keepends=True)[:12]
DOCUMENTS = [json.loads(line) for line in LINES]


class Target(NamedTuple):
    check: Callable[[bytes], None]
    """Accepts any bytes, and raises only for a fault."""
    create_seeds: Callable[[], list[bytes]]


@cache
def _get_temporary_directory():
    return tempfile.TemporaryDirectory()


def get_temporary_path(name):
    return Path(_get_temporary_directory().name, name)


def write_temporary_file(name, data):
    path = get_temporary_path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path
