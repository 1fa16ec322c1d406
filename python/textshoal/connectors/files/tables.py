"""Reads the rows of a Parquet file or a workbook from a checkpoint."""

import os
from collections.abc import Iterator
from typing import BinaryIO

from textshoal.connectors.files import parquet, workbooks
from textshoal.connectors.files.blocks import BLOCK_BYTES
from textshoal.connectors.files.cursor import FINGERPRINT_BYTES, ReadCheckpoint, compute_fingerprint
from textshoal.connectors.files.reader import ReadContext, Segment


def read_segments(
    context: ReadContext, file: BinaryIO, file_format: str, checkpoint: ReadCheckpoint
) -> Iterator[Segment]:
    head = compute_fingerprint(file.read(FINGERPRINT_BYTES))
    file.seek(max(0, file.seek(0, os.SEEK_END) - FINGERPRINT_BYTES))
    tail = compute_fingerprint(file.read())
    file.seek(0)
    if (checkpoint.head, checkpoint.tail) != (head, tail):
        checkpoint = ReadCheckpoint(checkpoint.root, head=head, tail=tail)
    if file_format == "parquet":
        slices = parquet.read_slices(context, file, checkpoint.offset)
    else:
        slices = workbooks.read_slices(context, file)
    for end_row, convert in slices:
        if end_row > checkpoint.offset:
            stored_style = checkpoint.date_style if context.options.dates == "auto" else None
            date_style = stored_style or context.resolve_date_style(convert)
            checkpoint = checkpoint._replace(offset=end_row, date_style=date_style)
            yield Segment(convert(context.create_mapping(date_style)), checkpoint, BLOCK_BYTES)
