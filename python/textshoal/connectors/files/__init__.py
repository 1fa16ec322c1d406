"""Sources and sinks for files, directories and standard streams."""

from collections.abc import Sequence

from textshoal.connectors.files.options import ReadOptions
from textshoal.connectors.source import Source

__all__ = ["ReadOptions", "open_files"]


def open_files(
    paths: Sequence[str],
    options: ReadOptions | None = None,
    *,
    follow: bool = False,
    shard: tuple[int, int] = (0, 1),
) -> Source:
    """Return one source that reads all of `paths`.

    Args:
        paths: Files, directories, or `-` for standard input.
        options: The format, field names and encoding.
        follow: Whether to wait for new data instead of ending.
        shard: (shard_index, shard_count). The source reads only that shard's records.
    """
    from textshoal.connectors.files.source import FileSource

    return FileSource(paths, options or ReadOptions(), follow, shard)
