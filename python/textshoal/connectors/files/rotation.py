"""Tracks files across renames, copies and compression by log rotation."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path

from textshoal.connectors.files.cursor import FINGERPRINT_BYTES, ReadCheckpoint, Signature
from textshoal.connectors.files.format_detection import ROTATION_SUFFIX
from textshoal.connectors.files.listing import InputFile, stat_file
from textshoal.connectors.files.options import TABLE_FORMATS, ReadOptions
from textshoal.connectors.files.reader import ReadContext
from textshoal.connectors.files.text import TextReader


def relocate_checkpoints(
    files: list[InputFile],
    checkpoints: dict[str, ReadCheckpoint],
    roots: Collection[str],
    options: ReadOptions,
) -> list[InputFile]:
    """Move each of `checkpoints` to the path that now has its content.

    Returns the rotated files that have a checkpoint, oldest first, followed by `files`.
    """
    files_by_path = {file.path: file for file in files}
    file_roots = {root for root in roots if not Path(root).is_dir()}
    for path, checkpoint in checkpoints.items():
        is_rotated = checkpoint.root in file_roots and path not in files_by_path
        if is_rotated and (file := stat_file(path, checkpoint.root, options)):
            files_by_path[path] = file
    orphans = {
        path: checkpoint
        for path, checkpoint in checkpoints.items()
        if _is_orphaned(path, checkpoint, files_by_path.get(path), options)
    }
    for path in orphans:
        del checkpoints[path]
    siblings = {
        sibling.path: sibling
        for root in {checkpoint.root for checkpoint in orphans.values()} & file_roots
        for sibling in _list_rotated_files(root, options)
        if sibling.path not in files_by_path
    }
    last_read_times = {
        path: _get_mtime(checkpoint.eof_signature)
        for path, checkpoint in orphans.items()
        if path in file_roots
    }
    for file in [*siblings.values(), *files_by_path.values()] if orphans else ():
        if file.path in checkpoints or file.format == "document" or not file.signature:
            continue
        head = _read_head(file, options)
        matches = (path for path, old in orphans.items() if old.head[0] and old.matches_head(head))
        if old_path := next(matches, None):
            checkpoint = orphans.pop(old_path)
            checkpoints[file.path] = checkpoint._replace(root=file.root, eof_signature=None)
        elif file.path in siblings and _is_rotated_after(file, last_read_times.get(file.root, 0)):
            # The file was created and rotated while no process was reading.
            checkpoints[file.path] = ReadCheckpoint(file.root)
    # A missing input may return, for example when a file system is mounted again.
    checkpoints |= {
        path: checkpoint
        for path, checkpoint in orphans.items()
        if checkpoint.root in roots and not Path(checkpoint.root).exists()
    }
    rotated_paths = checkpoints.keys() - {file.path for file in files}
    rotated = [file for path, file in (siblings | files_by_path).items() if path in rotated_paths]
    return sorted(rotated, key=lambda file: _get_mtime(file.signature)) + files


def _is_rotated_after(file: InputFile, time_ns: int) -> bool:
    is_numbered = re.fullmatch(re.escape(file.root) + ROTATION_SUFFIX, file.path)
    return bool(is_numbered) and 0 < time_ns < _get_mtime(file.signature)


def _get_mtime(signature: Signature | None) -> int:
    return signature[1] if signature else 0


def _is_orphaned(
    path: str, checkpoint: ReadCheckpoint, file: InputFile | None, options: ReadOptions
) -> bool:
    """Return whether `path` no longer has the content that `checkpoint` describes."""
    if not file:
        return path != "-" and not Path(path).exists()
    is_unchanged = not file.signature or file.signature == checkpoint.eof_signature
    return not is_unchanged and not checkpoint.matches_head(_read_head(file, options))


def _read_head(file: InputFile, options: ReadOptions) -> bytes:
    try:
        with Path(file.path).open("rb") as stream:
            if file.format in TABLE_FORMATS:
                return stream.read(FINGERPRINT_BYTES)
            return TextReader(ReadContext(file.name, options), stream, True).read_head()
    except OSError:
        return b""


def _list_rotated_files(root: str, options: ReadOptions) -> Iterator[InputFile]:
    """Yield files such as news.jsonl.1, news.jsonl-20260301.gz, news.jsonl.old and news.1.jsonl."""
    path = Path(root)
    stem, suffix = re.escape(path.stem), re.escape(path.suffix)
    pattern = re.compile(rf"{stem}{ROTATION_SUFFIX}{suffix}(\.old|\.bak)?{ROTATION_SUFFIX}")
    for sibling in path.parent.glob("*"):
        file = pattern.fullmatch(sibling.name) and stat_file(str(sibling), root, options)
        if file and file.signature:
            yield file
