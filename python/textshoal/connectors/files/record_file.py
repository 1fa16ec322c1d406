"""One file of records during a scan: its start time, and its checkpoint inside a segment."""

import itertools
import zlib
from collections import deque
from collections.abc import Callable, Iterator

import msgspec

from textshoal._core import Batch
from textshoal.connectors.files.blocks import BLOCK_BYTES
from textshoal.connectors.files.cursor import FileCursor, MergePosition, ReadCheckpoint
from textshoal.connectors.files.listing import InputFile
from textshoal.connectors.files.options import TABLE_FORMATS
from textshoal.connectors.files.reader import Segment
from textshoal.errors import InputError

SAMPLE_RECORDS = 32
"""The number of leading records that decide whether a file is merged, and its start time."""
MIN_BUFFER_BYTES = 1 << 12
ASSUMED_COMPRESSION_RATIO = 16

_DAY_MS = 86_400_000

type SizedBatch = tuple[Batch, int]
"""A batch and its approximate input size in bytes. A size of zero ends the current chunk."""


class RecordFile:
    """Reads a file from its checkpoint in `cursor`, and stores the progress there.

    Args:
        file: The file or pipe.
        cursor: The cursor of the source.
        read_segments: Reads a file from a checkpoint. The last segment has `is_last`.
        parse_head: Returns a file's first records at a low cost, and whether it has no others.
    """

    def __init__(
        self,
        file: InputFile,
        cursor: FileCursor,
        read_segments: Callable[[InputFile, ReadCheckpoint], Iterator[Segment]],
        parse_head: Callable[[InputFile], tuple[Batch, bool]],
    ) -> None:
        self._file, self._cursor = file, cursor
        self._read_segments, self._parse_head = read_segments, parse_head
        self._checkpoint = cursor.checkpoints.get(file.path) or ReadCheckpoint(file.root)
        self.is_in_merge = self._checkpoint.merge_position is not None
        """Whether an earlier run stopped while it was merging this file."""
        self.buffer_bytes = _estimate_buffer_bytes(file)
        self.start_ms: int | None = None
        self.is_empty = self.is_exhausted = False
        self._segments: Iterator[Segment] | None = None
        self._buffered: deque[Segment] | None = None
        self._emitted_count = 0
        """Of the first buffered segment."""
        self._deferred_error: Exception | None = None

    def find_start_time(self, should_retain_sample: bool) -> bool:
        """Set `start_ms` and `is_empty`, and return whether the file can be merged."""
        is_partly_read = self._checkpoint.offset and not self._checkpoint.eof_signature
        if not self._file.signature or is_partly_read:
            return False
        if not should_retain_sample and not self._checkpoint.offset:
            head, is_whole_file = self._parse_head(self._file)
            if is_whole_file or len(head) >= SAMPLE_RECORDS:
                self.start_ms = _compute_start_time(head)
        if self.start_ms is not None:
            return True
        segments, sampled, record_count = self._open_segments(), [], 0
        try:
            while record_count < SAMPLE_RECORDS and (segment := next(segments, None)):
                sampled.append(segment)
                record_count += len(segment.batch)
        except (InputError, OSError) as error:
            self._deferred_error = error
        else:
            self.is_empty = not record_count
            self.start_ms = _compute_start_time(Batch.concat([item.batch for item in sampled]))
        if should_retain_sample or self.start_ms is None:
            self._segments = itertools.chain(_pop_each(sampled), segments)
        return self.start_ms is not None

    def read_remaining(self) -> Iterator[SizedBatch]:
        """Yield whole segments, outside a merge."""
        for segment in self._segments or self._open_segments():
            self._cursor.set_checkpoint(self._file.path, segment.checkpoint)
            yield segment.batch, segment.byte_count
        self._segments = None
        self.raise_deferred_error()

    def read_ahead(self) -> Batch:
        """Return the next records. They are not in the cursor until `advance` has passed them."""
        if self._buffered is None:
            self._segments, self._buffered = self._segments or self._open_segments(), deque()
        try:
            segment = next(self._segments or iter(()), None)
        except (InputError, OSError) as error:
            segment, self._deferred_error = None, error
        if segment:
            self._buffered.append(segment)
        if not segment or segment.is_last:
            self.is_exhausted, self._segments = True, None
        return segment.batch if segment else Batch()

    @property
    def is_finished(self) -> bool:
        return self.is_exhausted and not any(len(item.batch) for item in self._buffered or ())

    def advance(self, record_count: int) -> int:
        """Move the checkpoint past `record_count` buffered records, and return their input size."""
        buffered, byte_count = self._buffered, 0
        if not buffered:
            return 0
        while buffered and record_count >= len(buffered[0].batch) - self._emitted_count:
            segment = buffered.popleft()
            remaining_count = len(segment.batch) - self._emitted_count
            byte_count += _estimate_size(segment, remaining_count)
            record_count -= remaining_count
            self._checkpoint, self._emitted_count = segment.checkpoint, 0
            if segment.is_last:
                self._buffered = None
                self._cursor.set_checkpoint(self._file.path, segment.checkpoint)
                return byte_count
        checkpoint = self._checkpoint
        position = checkpoint.merge_position or (0, 0)
        if record_count:
            segment = buffered[0]
            byte_count += _estimate_size(segment, record_count)
            self._emitted_count += record_count
            checksum = _compute_record_checksum(segment.batch, self._emitted_count - 1)
            position = (position[0] + self._emitted_count, checksum)
            if not checkpoint.offset:
                # The fingerprints identify the file after a rename.
                head, tail = segment.checkpoint.head, segment.checkpoint.tail
                checkpoint = checkpoint._replace(head=head, tail=tail)
        self._cursor.set_checkpoint(
            self._file.path, checkpoint._replace(merge_position=position, eof_signature=None)
        )
        return byte_count

    def raise_deferred_error(self) -> None:
        """Raise the error that ended the file, now that the records before it are emitted."""
        if self._deferred_error:
            raise self._deferred_error

    def _open_segments(self) -> Iterator[Segment]:
        checkpoint = self._checkpoint._replace(eof_signature=None)
        segments = self._read_segments(self._file, checkpoint._replace(merge_position=None))
        position = checkpoint.merge_position
        return _skip_emitted(segments, checkpoint, position) if position else segments


def _skip_emitted(
    segments: Iterator[Segment], checkpoint: ReadCheckpoint, position: MergePosition
) -> Iterator[Segment]:
    """Omit the records up to `position`, unless the file has changed since they were emitted."""
    emitted_count, checksum = position
    batches: list[Batch] = []
    for segment in segments:
        batches.append(segment.batch)
        if not segment.is_last and sum(map(len, batches)) < emitted_count:
            yield Segment(Batch(), checkpoint, 0)
            continue
        batch = Batch.concat(batches)
        if 0 < emitted_count <= len(batch) and checksum == _compute_record_checksum(
            batch, emitted_count - 1
        ):
            batch = batch.take(range(emitted_count, len(batch)))
        else:
            yield Segment(Batch(), checkpoint._replace(merge_position=(0, 0)), 0)
        yield segment._replace(batch=batch)
        break
    yield from segments


def _compute_start_time(batch: Batch) -> int | None:
    """Return the earliest time in the sample, or None if the file must keep its position."""
    all_times = batch.get_event_times()[:SAMPLE_RECORDS]
    # Times near 1970 are placeholders, or spreadsheet serial dates that were not yet recognized.
    times = [time for time in all_times if time is not None and abs(time) >= _DAY_MS]
    if not times or (len(all_times) == SAMPLE_RECORDS and _is_unsorted(times)):
        return None
    # A removal has no time, and must follow the document in an earlier file that it removes.
    undated = batch.take([index for index, time in enumerate(all_times) if time is None])
    if len(undated) and any("Removal" in item for item in msgspec.json.decode(undated.to_json())):
        return None
    return min(times)


def _is_unsorted(times: list[int]) -> bool:
    """Return whether `times` are descending or shuffled. Jitter of up to a day is tolerated."""
    steps = [later - earlier for earlier, later in itertools.pairwise(times) if later != earlier]
    is_descending = sum(step < 0 for step in steps) > max(2, 0.8 * len(steps))
    return is_descending or sum(step < -_DAY_MS for step in steps) > SAMPLE_RECORDS // 4


def _estimate_buffer_bytes(file: InputFile) -> int:
    size = file.signature[0] if file.signature else BLOCK_BYTES
    if file.format in TABLE_FORMATS or file.path.endswith((".gz", ".zst")):
        size *= ASSUMED_COMPRESSION_RATIO
    # A workbook is loaded whole.
    return max(MIN_BUFFER_BYTES, size if file.format == "xlsx" else min(size, BLOCK_BYTES))


def _estimate_size(segment: Segment, record_count: int) -> int:
    return segment.byte_count * record_count // max(1, len(segment.batch))


def _compute_record_checksum(batch: Batch, index: int) -> int:
    record = batch.take([index])
    return zlib.crc32(msgspec.json.encode([record.get_document_ids(), record.get_texts_to_embed()]))


def _pop_each(segments: list[Segment]) -> Iterator[Segment]:
    """Yield `segments` without keeping a reference to those already yielded."""
    segments.reverse()
    while segments:
        yield segments.pop()
