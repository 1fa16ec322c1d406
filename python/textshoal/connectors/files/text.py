"""Reads the records of a text file or pipe: JSON, CSV or plain lines."""

import os
import re
import time
from collections.abc import Generator, Iterator
from typing import BinaryIO

from textshoal._core import MAX_RECORD_BYTES, Batch, BlockParser, FieldMapping
from textshoal._support import logs
from textshoal.connectors.files import blocks
from textshoal.connectors.files.blocks import BLOCK_BYTES, HEAD_BYTES, Blocks
from textshoal.connectors.files.cursor import FINGERPRINT_BYTES, ReadCheckpoint, compute_fingerprint
from textshoal.connectors.files.format_detection import Layout, detect_layout
from textshoal.connectors.files.reader import ReadContext, Segment
from textshoal.errors import InputError
from textshoal.records.options import DateStyle

SAMPLE_BYTES = 1 << 20
"""The length of the prefix from which the date style is inferred."""
MIN_SAMPLE_RECORDS = 20
"""With fewer, a missing field cannot be distinguished from an invalid first record."""
MAX_SAMPLE_RECORDS = 200
PIPE_SAMPLE_TIMEOUT_SECONDS = 0.25
TAIL_BYTES = 64

# One thread parses as fast as about four threads cluster.
_THREAD_COUNT = min(4, (os.cpu_count() or 1) // 4) or 1
_LINE_BREAK = re.compile(rb"\r\n|[\r\n]")


class TextReader:
    """Reads one input from a checkpoint.

    Args:
        context: The input's name and options.
        file: The open file, or None to read the pipe `context.name`.
        is_complete: Whether the end of the input ends its last record. If false, a partial last
            record is left unread.
    """

    def __init__(self, context: ReadContext, file: BinaryIO | None, is_complete: bool) -> None:
        self._context, self._file, self._is_complete = context, file, is_complete
        self._name, self._encoding = context.name, context.options.encoding
        prefix = file.read(blocks.MAGIC_NUMBER_BYTES) if file else b""
        self._is_seekable = bool(file) and blocks.is_seekable(prefix, self._encoding)
        self._blocks: Blocks
        self._rewind()

    def _rewind(self) -> None:
        if self._file:
            self._file.seek(0)
        raw_blocks = blocks.read_file(self._file) if self._file else blocks.read_pipe(self._name)
        self._blocks = blocks.decode_blocks(raw_blocks, self._name, self._encoding)
        self._buffer, self._offset, self._is_exhausted = b"", 0, False
        self._deferred_error: InputError | None = None

    def read_head(self) -> bytes:
        self._fill_buffer(HEAD_BYTES)
        return self._buffer[:HEAD_BYTES]

    def parse_head(self) -> tuple[Batch, bool]:
        """Return the records in the head without validation, and whether there are no others."""
        head, options = self.read_head(), self._context.options
        is_eof = self._is_eof and head == self._buffer
        layout = detect_layout(self._name, head, is_eof, options)
        if layout.syntax == "csv" and not layout.header:
            return Batch(), False
        parser = layout.create_parser(self._context.create_mapping(), self._context.shard)
        offset = layout.start_offset
        batch = parser.parse_block(head[offset:], self._name, (offset, None), is_eof)[0]
        return (Batch(), False) if batch.get_ambiguous_dates() else (batch, is_eof)

    def read_segments(self, checkpoint: ReadCheckpoint) -> Iterator[Segment]:
        yield from self._wait_for_pipe_sample(checkpoint)
        head, options = self.read_head(), self._context.options
        self._fill_buffer(SAMPLE_BYTES)
        if self._file and not self._is_complete and not checkpoint.matches_head(head):
            raise FileNotFoundError("the file was rotated after it was listed")
        if not head.strip() and self._is_exhausted:
            return self._raise_deferred_error(0)
        layout = detect_layout(self._name, head, self._is_eof and head == self._buffer, options)
        if layout.syntax == "csv" and not layout.header:
            return self._raise_deferred_error(0)
        first_line = 1 + len(_LINE_BREAK.findall(head, 0, layout.start_offset))
        start = ReadCheckpoint(checkpoint.root, layout.start_offset, first_line)
        date_style = checkpoint.date_style if options.dates == "auto" else options.dates
        if not checkpoint.offset or not date_style:
            date_style = self._validate_sample(layout, start)
        mapping = self._context.create_mapping(date_style)
        parser = layout.create_parser(mapping, self._context.shard)
        if not checkpoint.offset or not (yield from self._resume(checkpoint, head)):
            checkpoint = start
            yield from self._skip_to(start.offset, start)
        checkpoint = checkpoint._replace(date_style=date_style)
        yield from self._parse_blocks(parser, layout.syntax, head, checkpoint)

    @property
    def _is_eof(self) -> bool:
        return self._is_exhausted and self._is_complete and not self._deferred_error

    def _fill_buffer(self, size: int) -> None:
        """Buffer `size` bytes, or all that are available now."""
        parts, buffered_bytes = [self._buffer], len(self._buffer)
        # A slow pipe must not wait for a full block, but the timeout grows for a long record.
        deadline = time.monotonic() + 0.02 + buffered_bytes / 5e7
        try:
            while buffered_bytes < size and not self._is_exhausted:
                block = next(self._blocks, None)
                self._is_exhausted = block is None
                parts.append(block or b"")
                buffered_bytes += len(parts[-1])
                if not self._file and (not block or time.monotonic() > deadline):
                    break
        except InputError as error:
            self._is_exhausted, self._deferred_error = True, error
        self._buffer = b"".join(filter(None, parts))

    def _wait_for_pipe_sample(self, checkpoint: ReadCheckpoint) -> Iterator[Segment]:
        """Wait for a full sample, but only briefly once the first line has arrived."""
        deadline = None
        while not self._file and not self._is_exhausted and len(self._buffer) < SAMPLE_BYTES:
            self._fill_buffer(SAMPLE_BYTES)
            if not deadline and b"\n" in self._buffer.lstrip():
                deadline = time.monotonic() + PIPE_SAMPLE_TIMEOUT_SECONDS
            if deadline and time.monotonic() > deadline:
                return
            yield Segment(Batch(), checkpoint, 0)

    def _validate_sample(self, layout: Layout, start: ReadCheckpoint) -> DateStyle:
        """Check the field names in the first records, and return their date style."""
        if layout.syntax == "lines":
            return "auto"
        sample = self._buffer[layout.start_offset : SAMPLE_BYTES]
        is_eof = self._is_eof and len(self._buffer) <= SAMPLE_BYTES

        def parse_sample(mapping: FieldMapping) -> Batch:
            position = (start.offset, start.line)
            return layout.create_parser(mapping).parse_block(sample, self._name, position, is_eof)[
                0
            ]

        if layout.header:
            self._context.require_fields(layout.header)
        else:
            mapping = self._context.create_mapping()
            parser = layout.create_parser(mapping)
            records = parser.preview_records(sample, is_eof, MAX_SAMPLE_RECORDS)
            names = [name for record_names, _ in records for name in record_names]
            if names and (is_eof or len(records) >= MIN_SAMPLE_RECORDS):
                self._require_json_fields(names, parse_sample(mapping))
        return self._context.resolve_date_style(parse_sample, is_eof)

    def _require_json_fields(self, names: list[str], sample: Batch) -> None:
        # `names` exclude the fields of records in a page's list or in a JSON-encoded string.
        used_names = [name for _, name in sample.get_used_fields()]
        is_only_removals = sample.has_valid_record() and not used_names
        if not is_only_removals:
            self._context.require_fields(names + used_names)

    def _resume(self, checkpoint: ReadCheckpoint, head: bytes) -> Generator[Segment, None, bool]:
        """Advance to `checkpoint`, and return whether the content before it is unchanged."""
        if not checkpoint.matches_head(head):
            return False
        tail_bytes = checkpoint.tail[0]
        yield from self._skip_to(checkpoint.offset - tail_bytes, checkpoint)
        while len(self._buffer) < tail_bytes and not self._is_exhausted:
            self._fill_buffer(tail_bytes)
        if compute_fingerprint(self._buffer[:tail_bytes]) == checkpoint.tail:
            self._consume(tail_bytes)
            return True
        if not self._file:
            raise InputError(f"{self._name} starts as it did in an earlier run, but then differs")
        logs.warning("the file has changed, and is read again", file=self._name)
        self._rewind()
        return False

    def _consume(self, size: int) -> None:
        self._offset += min(size, len(self._buffer))
        self._buffer = self._buffer[size:]

    def _skip_to(self, offset: int, checkpoint: ReadCheckpoint) -> Iterator[Segment]:
        if self._file and self._is_seekable and offset > self._offset + len(self._buffer):
            self._file.seek(offset)
            self._blocks = blocks.read_file(self._file)
            self._buffer, self._offset, self._is_exhausted = b"", offset, False
        self._consume(offset - self._offset)
        while self._offset < offset and not self._is_exhausted:
            self._fill_buffer(BLOCK_BYTES)
            self._consume(offset - self._offset)
            yield Segment(Batch(), checkpoint, 0)

    def _skip_line(self) -> bool:
        """Consume input through the next line break, and return whether there was one."""
        while (index := self._buffer.find(b"\n")) < 0:
            self._consume(len(self._buffer))
            if self._is_exhausted:
                return False
            self._fill_buffer(BLOCK_BYTES)
        self._consume(index + 1)
        return True

    def _parse_blocks(
        self, parser: BlockParser, syntax: str, head: bytes, checkpoint: ReadCheckpoint
    ) -> Iterator[Segment]:
        can_skip_stripes, unparsed_bytes = syntax in ("jsonl", "lines") and self._is_seekable, 0
        while True:
            # Doubling keeps the cost of a long record linear in its length.
            self._fill_buffer(max(BLOCK_BYTES // 2, min(2 * unparsed_bytes, MAX_RECORD_BYTES + 1)))
            data, position = self._buffer, (self._offset, checkpoint.line)
            batch, offset, line = parser.parse_block(
                data, self._name, position, self._is_eof, _THREAD_COUNT
            )
            parsed_bytes = offset - self._offset
            self._consume(parsed_bytes)
            unparsed_bytes = len(self._buffer)
            if parsed_bytes:
                tail = data[max(0, parsed_bytes - TAIL_BYTES) : parsed_bytes]
                checkpoint = _advance_checkpoint(checkpoint, offset, line, head, tail)
            yield Segment(batch, checkpoint, parsed_bytes if self._file else 0, self._is_eof)
            if self._is_exhausted:
                return self._raise_deferred_error(checkpoint.line and checkpoint.line - 1)
            if unparsed_bytes > MAX_RECORD_BYTES:
                batch = self._skip_oversized_record(parser, syntax, checkpoint)
                checkpoint = _advance_checkpoint(checkpoint, self._offset, line and line + 1, head)
                yield Segment(batch, checkpoint, unparsed_bytes)
                unparsed_bytes = 0
            elif can_skip_stripes:
                shard_offset = parser.find_next_shard_offset(self._offset)
                if shard_offset > self._offset + BLOCK_BYTES:
                    yield from self._skip_to(shard_offset - 1, checkpoint)
                    if not self._skip_line():
                        return None
                    checkpoint, unparsed_bytes = checkpoint._replace(line=None), 0

    def _skip_oversized_record(
        self, parser: BlockParser, syntax: str, checkpoint: ReadCheckpoint
    ) -> Batch:
        position = f"line {checkpoint.line}" if checkpoint.line else f"byte {checkpoint.offset}"
        location = f"{self._name} {position}"
        reason = f"the record is larger than {MAX_RECORD_BYTES >> 20} MiB"
        if syntax in ("json", "nested-json"):
            raise InputError(f"{location}: {reason}")
        is_in_shard = parser.find_next_shard_offset(self._offset) == self._offset
        batch = Batch.from_reject(location, reason, self._buffer) if is_in_shard else Batch()
        self._skip_line()
        return batch

    def _raise_deferred_error(self, line_count: int | None) -> None:
        error = self._deferred_error
        # A compressed file that is still being written is not truncated.
        is_being_written = isinstance(error, blocks.TruncatedError) and not self._is_complete
        if error and not is_being_written:
            raise InputError(f"{error}; {line_count or 0:,} lines were read")


def _advance_checkpoint(
    checkpoint: ReadCheckpoint, offset: int, line: int | None, head: bytes, tail: bytes = b""
) -> ReadCheckpoint:
    return checkpoint._replace(
        offset=offset,
        line=line,
        head=compute_fingerprint(head[: min(offset, FINGERPRINT_BYTES)]),
        tail=compute_fingerprint(tail),
    )
