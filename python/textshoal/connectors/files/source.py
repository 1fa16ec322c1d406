"""Files, directories and pipes as one source."""

import itertools
import re
import time
import zlib
from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from textshoal._core import Batch
from textshoal.connectors.files import documents, listing
from textshoal.connectors.files.blocks import BLOCK_BYTES
from textshoal.connectors.files.cursor import FileCursor, ReadCheckpoint
from textshoal.connectors.files.datasets import parse_partition_keys
from textshoal.connectors.files.documents import escape_surrogates
from textshoal.connectors.files.listing import InputFile
from textshoal.connectors.files.options import TABLE_FORMATS, ReadOptions
from textshoal.connectors.files.ordering import read_in_time_order
from textshoal.connectors.files.reader import ReadContext, Segment
from textshoal.connectors.files.record_file import RecordFile, SizedBatch
from textshoal.connectors.files.rotation import relocate_checkpoints
from textshoal.connectors.files.text import TextReader
from textshoal.connectors.source import Chunk, Cursor, Source
from textshoal.errors import InputError

WHOLE_FILE_IDLE_SECONDS = 1.0
"""When following: how long a document or table file must be unmodified before it is read."""
LAST_LINE_IDLE_SECONDS = 60.0
"""When following a directory: the same, for a last line without a line break."""
CHUNK_BYTES_PER_FILE = 200
"""The minimum input per chunk for each file in its cursor, which bounds the cursors' overhead."""
MIN_FILES_PER_SHARD = 8
"""With at least this many, shards read whole files instead of stripes."""
MAX_SCAN_INTERVAL_SECONDS = 30.0

_IDLE: SizedBatch = (Batch(), 0)


class FileSource(Source):
    """Scans its inputs, once or repeatedly, and reads the new data in each file."""

    def __init__(
        self, paths: Sequence[str], options: ReadOptions, follow: bool, shard: tuple[int, int]
    ) -> None:
        self._roots = {listing.get_absolute_path(name): name for name in paths}
        self._names = list(self._roots.values())
        self._options, self._follow, self._shard = options, follow, shard
        self._deferred_error: Exception | None = None
        self._closed_pipes: set[str] = set()
        self._next_scan_time = 0.0
        self._batches = self._scan_inputs()
        self._prefetched: list[SizedBatch] = []

    def open(self, cursor: Cursor | None) -> None:
        for name in self._names:
            listing.require_path(name)
        self._encoded_cursor = cursor or {}
        self._cursor, self._file_count = FileCursor.decode(self._encoded_cursor), 0
        # Reading the first file now reports a missing field before any output is replaced.
        self._prefetched += itertools.islice(self._batches, 1)

    def read(self, timeout: float) -> Chunk | None:
        if self._deferred_error:
            raise self._deferred_error
        time.sleep(max(0.0, min(timeout, self._next_scan_time - time.monotonic())))
        batches: list[Batch] = []
        remaining_bytes = max(BLOCK_BYTES // 4, CHUNK_BYTES_PER_FILE * self._file_count)
        try:
            while remaining_bytes > 0:
                batch, size = self._prefetched.pop() if self._prefetched else next(self._batches)
                if len(batch):
                    batches.append(batch)
                remaining_bytes -= size
                if not size:
                    break
        except StopIteration:
            if not batches and not self._cursor.is_dirty:
                return None
        except (InputError, OSError) as error:
            self._deferred_error = error
        if self._cursor.is_dirty:
            self._encoded_cursor, self._cursor.is_dirty = self._cursor.encode(), False
        return Chunk(Batch.concat(batches), self._encoded_cursor)

    def close(self) -> None:
        # The generator may still be running on the reader thread.
        with suppress(ValueError):
            self._batches.close()

    def _scan_inputs(self) -> Generator[SizedBatch]:
        while True:
            start_time = time.monotonic()
            files = self._list_pending_files()
            # Listing takes at most a tenth of the time.
            interval = max(0.02, 10 * (time.monotonic() - start_time))
            yield from self._read_files(files)
            if not self._follow or self._closed_pipes.issuperset(self._roots):
                return
            self._next_scan_time = start_time + min(interval, MAX_SCAN_INTERVAL_SECONDS)
            yield _IDLE
            while time.monotonic() < self._next_scan_time:
                yield _IDLE

    def _list_pending_files(self) -> list[InputFile]:
        cursor, (shard_index, shard_count) = self._cursor, self._shard
        listed = (file for name in self._names for file in listing.list_files(name, self._options))
        files = list({file.path: file for file in listed}.values())
        if not files and not self._follow and not self._encoded_cursor:
            raise InputError(f"there is no file to read in {', '.join(self._names)}")
        if shard_count > 1 and not all(file.signature for file in files):
            raise InputError("workers cannot share a pipe: pass files instead")
        if cursor.shards_by_file is None:
            has_many_files = len(files) >= MIN_FILES_PER_SHARD * shard_count
            cursor.shards_by_file = has_many_files and not self._follow
        files = [
            file
            for file in relocate_checkpoints(files, cursor.checkpoints, self._roots, self._options)
            if shard_count == 1
            or not (cursor.shards_by_file or file.format == "document")
            or _hash_file_name(file) % shard_count == shard_index
        ]
        self._file_count = len(files)
        read_paths = self._prune_document_keys([f for f in files if f.format == "document"])
        return [file for file in files if file.path not in read_paths and self._has_new_data(file)]

    def _prune_document_keys(self, files: list[InputFile]) -> set[str]:
        """Remove the keys of changed and deleted documents, and return the paths of the others."""
        read_paths: set[str] = set()
        keys_by_root = self._cursor.document_keys
        for root, group in itertools.groupby(files, lambda file: file.root):
            keys = set(re.findall("." * documents.KEY_LENGTH, "".join(keys_by_root.get(root, ()))))
            current = {f.path: key for f in group if keys and (key := _compute_key(f)) in keys}
            keys_by_root[root] = list(current.values())
            read_paths |= current.keys()
        return read_paths

    def _has_new_data(self, file: InputFile) -> bool:
        if not file.signature:
            return file.path not in self._closed_pipes
        is_read_whole = file.format == "document" or file.format in TABLE_FORMATS
        if is_read_whole and not self._is_idle(file, WHOLE_FILE_IDLE_SECONDS):
            return False
        checkpoint = self._cursor.checkpoints.get(file.path)
        if not checkpoint or checkpoint.eof_signature != file.signature:
            return True
        return checkpoint.may_have_partial_record and self._is_complete(file)

    def _is_idle(self, file: InputFile, min_seconds: float) -> bool:
        age_seconds = time.time() - file.signature[1] / 1e9 if file.signature else min_seconds
        return not self._follow or abs(age_seconds) >= min_seconds

    def _is_complete(self, file: InputFile) -> bool:
        """Return whether the end of `file` is the end of its last record."""
        if not self._follow or not file.signature:
            return True
        return file.path != file.root and self._is_idle(file, LAST_LINE_IDLE_SECONDS)

    def _read_files(self, files: list[InputFile]) -> Iterator[SizedBatch]:
        for is_document, group in itertools.groupby(files, _is_document_file):
            if is_document:
                yield from map(self._read_document, group)
                continue
            record_files = (
                RecordFile(file, self._cursor, self._read_file, self._parse_head) for file in group
            )
            if self._options.input_order == "time" and len(files) > 1:
                yield from read_in_time_order(record_files, self._cursor)
            else:
                for record_file in record_files:
                    yield from record_file.read_remaining()

    def _read_document(self, file: InputFile) -> SizedBatch:
        batch = documents.read_document(file.name, self._options.encoding)
        self._cursor.document_keys.setdefault(file.root, []).append(_compute_key(file))
        self._cursor.is_dirty = True
        return batch, _get_last_size(file)

    def _read_file(self, file: InputFile, checkpoint: ReadCheckpoint) -> Iterator[Segment]:
        """Yield the segments after `checkpoint`. The last has `is_last`, unless `file` is gone."""
        is_complete, last_batch = self._is_complete(file), Batch()
        try:
            for segment in self._read_segments(file, checkpoint, is_complete):
                checkpoint = segment.checkpoint
                # Only the last segment may contain records beyond its checkpoint.
                if segment.is_last:
                    last_batch = segment.batch
                else:
                    yield segment
        except FileNotFoundError:
            return
        except (InputError, OSError) as error:
            # An invalid file in a followed directory must not stop the service.
            if not self._follow or file.path == file.root:
                raise
            reason = escape_surrogates(str(error))
            last_batch = Batch.from_reject(escape_surrogates(file.name), reason)
        if not file.signature:
            self._closed_pipes.add(file.path)
        checkpoint = checkpoint._replace(
            eof_signature=file.signature, may_have_partial_record=not is_complete
        )
        yield Segment(last_batch, checkpoint, _get_last_size(file), is_last=True)

    def _parse_head(self, file: InputFile) -> tuple[Batch, bool]:
        if file.format not in TABLE_FORMATS:
            # An error is raised again when the file is read.
            with suppress(InputError, OSError), Path(file.path).open("rb", buffering=0) as stream:
                reader = TextReader(self._create_context(file), stream, self._is_complete(file))
                return reader.parse_head()
        return Batch(), False

    def _create_context(self, file: InputFile) -> ReadContext:
        name = escape_surrogates(file.name)
        shard = (0, 1) if self._cursor.shards_by_file else self._shard
        return ReadContext(name, self._options, shard, parse_partition_keys(name))

    def _read_segments(
        self, file: InputFile, checkpoint: ReadCheckpoint, is_complete: bool
    ) -> Iterator[Segment]:
        context = self._create_context(file)
        name = context.name
        if not file.signature:
            if file.format == "document" or file.format in TABLE_FORMATS:
                raise InputError(f"the format {file.format} needs a file, and {name} is a pipe")
            yield from TextReader(context, None, is_complete).read_segments(checkpoint)
            return
        with Path(file.path).open("rb", buffering=0) as stream:
            if file.format in TABLE_FORMATS:
                from textshoal.connectors.files import tables

                yield from tables.read_segments(context, stream, str(file.format), checkpoint)
            else:
                yield from TextReader(context, stream, is_complete).read_segments(checkpoint)


def _is_document_file(file: InputFile) -> bool:
    return file.format == "document" and bool(file.signature)


def _get_last_size(file: InputFile) -> int:
    return max(1, min(file.signature[0], BLOCK_BYTES)) if file.signature else 1


def _compute_key(file: InputFile) -> str:
    return documents.compute_key(file.path, file.signature or (0, 0))


def _hash_file_name(file: InputFile) -> int:
    """Assign numbered files to shards round-robin, independently of which other files exist."""
    name = ascii(file.path.removeprefix(file.root) or Path(file.path).name)
    numbers = re.findall(r"\d{1,18}", name)
    return sum(map(int, numbers)) + zlib.crc32(re.sub(r"\d", "", name).encode())
