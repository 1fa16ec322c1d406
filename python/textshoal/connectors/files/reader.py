"""What the readers of text files and of tables share."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from textshoal._core import Batch, FieldMapping
from textshoal.connectors.files.cursor import ReadCheckpoint
from textshoal.connectors.files.options import ReadOptions
from textshoal.records.date_inference import infer_date_style
from textshoal.records.options import DateStyle
from textshoal.records.validation import require_fields


class Segment(NamedTuple):
    """Consecutive records of one file, and the checkpoint after them."""

    batch: Batch
    checkpoint: ReadCheckpoint
    byte_count: int
    """The approximate input size. Zero requests that buffered records be emitted now."""
    is_last: bool = False


class ReadContext(NamedTuple):
    """The parameters for reading one file."""

    name: str
    options: ReadOptions
    shard: tuple[int, int] = (0, 1)
    constants: Sequence[tuple[str, str]] = ()
    """The file's partition keys, which are fields of each of its records."""

    def create_mapping(self, dates: DateStyle | None = None) -> FieldMapping:
        return self.options.create_mapping(dates, self.constants)

    def require_fields(self, names: Sequence[str]) -> None:
        require_fields(self.name, [*names, *(name for name, _ in self.constants)], self.options)

    def resolve_date_style(
        self, parse_sample: Callable[[FieldMapping], Batch], is_whole_input: bool = False
    ) -> DateStyle:
        if self.options.dates != "auto":
            return self.options.dates
        return infer_date_style(
            lambda dates: parse_sample(self.create_mapping(dates)), is_whole_input
        )


SLICE_ROW_COUNT = 1024


class TableSlice(NamedTuple):
    """At most `SLICE_ROW_COUNT` consecutive rows of a table."""

    end_row: int
    convert: Callable[[FieldMapping], Batch]
