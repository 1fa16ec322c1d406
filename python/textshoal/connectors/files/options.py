"""Options for reading inputs."""

from typing import Annotated, Literal

from msgspec import Meta

from textshoal.errors import InputError
from textshoal.records import FieldOptions

Format = Literal["jsonl", "json", "csv", "lines", "parquet", "xlsx", "document"]
TABLE_FORMATS = ("parquet", "xlsx")


class ReadOptions(FieldOptions, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Dots in a field name separate nested objects, and an empty name disables the field."""

    format: Annotated[
        Format | None, Meta(description="Detected from each file's name and content by default.")
    ] = None
    encoding: Annotated[
        str | None, Meta(description="Of text files, such as windows-1252; UTF-8 by default.")
    ] = None
    delimiter: Annotated[
        str | None, Meta(description="Of CSV files: one character, or tab; detected by default.")
    ] = None
    sheet: Annotated[
        str | None, Meta(description="Of a workbook; the longest with a text column by default.")
    ] = None
    input_order: Annotated[
        Literal["time", "given"],
        Meta(description="Merge dated files by event time, or read each after the one before."),
    ] = "time"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.delimiter is not None and len(self.get_delimiters("")) != 1:
            raise InputError(
                f"delimiter must be one ASCII character or tab, not {self.delimiter!r}"
            )
        if self.encoding:
            try:
                "a".encode(self.encoding)
            except LookupError:
                raise InputError(f"unknown encoding {self.encoding}") from None

    def get_delimiters(self, defaults: str) -> bytes:
        """Return the configured delimiter, or else the candidates in `defaults`."""
        return ("\t" if self.delimiter in ("tab", r"\t") else self.delimiter or defaults).encode()
