from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

MAX_RECORD_BYTES: int

def decode_text(data: bytes, charset: str | None = None) -> str:
    """Decode as browsers do: by the byte-order mark, else `charset`, else as UTF-8."""

class FieldMapping:
    """Assigns roles (text, time and so on) to field names, and parses timestamps."""

    def __init__(
        self,
        overrides: Sequence[tuple[str, str]] = (),
        dates: str = "auto",
        timezone: str | None = None,
        constants: Sequence[tuple[str, str]] = (),
        kept_paths: Sequence[str] = (),
    ) -> None:
        """`overrides` pairs roles with field names; `constants` are fields of every record."""
    @property
    def has_timezone(self) -> bool: ...
    def is_kept(self, name: str) -> bool: ...
    def may_contain_fields(self, name: str) -> bool:
        """Return whether the column `name` may be a field, or an object that contains one."""
    def get_roles(self, name: str) -> list[str]: ...
    def parse_timestamp(self, text: str, language: str | None = None) -> int:
        """Return milliseconds since the Unix epoch, or raise `InputError` with the cause."""

class Batch:
    """Records in stream order. A record's location is its origin, a space and its number."""

    def __init__(self) -> None: ...
    def __len__(self) -> int: ...
    @staticmethod
    def from_objects(
        items: str | dict[str, Any] | Iterable[Any],
        mapping: FieldMapping | None = None,
        origin: str = "item",
        first_number: int | None = 0,
    ) -> Batch: ...
    @staticmethod
    def from_columns(
        columns: Sequence[tuple[str, list[Any] | NDArray[np.int64] | NDArray[np.float32]]],
        row_count: int,
        mapping: FieldMapping | None = None,
        origin: str = "row",
        first_number: int = 0,
    ) -> Batch:
        """An int64 array holds times in milliseconds, and a float32 matrix holds vectors."""
    @staticmethod
    def from_json(
        data: bytes, mapping: FieldMapping | None = None, max_record_count: int = ...
    ) -> Batch:
        """Parse an array of records or one record. Invalid JSON raises `InputError`."""
    @staticmethod
    def from_messages(
        messages: Sequence[tuple[bytes | None, bytes | None, int | None, int]],
        origin: str,
        mapping: FieldMapping | None = None,
    ) -> Batch:
        """Each message is (value, key, timestamp_ms, offset). A null value removes the key."""
    @staticmethod
    def from_removals(ids: Sequence[str]) -> Batch: ...
    @staticmethod
    def from_reject(location: str, reason: str, raw: bytes | None = None) -> Batch: ...
    @staticmethod
    def concat(batches: Sequence[Batch]) -> Batch: ...
    def take(self, indices: Sequence[int]) -> Batch: ...
    def format_location(self, index: int) -> str: ...
    def get_unparsed_times(self) -> list[tuple[int, str | None, str]]:
        """Return the record index, the zone at fault and the message of each invalid time."""
    def get_used_fields(self) -> list[tuple[str, str]]:
        """Return the (role, field name) pairs that a sample of the documents used."""
    def get_time_candidate(self) -> str | None:
        """Return an unmapped field with a timestamp, from a sampled document without a time."""
    def get_event_times(self) -> list[int | None]:
        """Return each record's time in milliseconds: None unless it is a dated document."""
    def get_document_ids(self) -> list[str | None]:
        """Return each record's id: None unless it is a document that has one."""
    def get_ambiguous_dates(self) -> list[tuple[int, str]]:
        """Return the record index and value of each date that was rejected as ambiguous."""
    def has_valid_record(self) -> bool: ...
    def to_json(self) -> bytes:
        """Return an array of `{"Document": ...}`, `{"Removal": ...}` and `{"Reject": ...}`."""
    def get_texts_to_embed(self) -> list[str | None]:
        """Return per record the title and text, without HTML, of a document without a vector."""
    def with_vectors(self, matrix: NDArray[np.float32]) -> Batch: ...
    def to_bytes(self) -> bytes: ...
    @staticmethod
    def from_bytes(data: bytes) -> Batch: ...

class BlockParser:
    """Parses a UTF-8 file one block at a time. `shard` is (shard_index, shard_count)."""

    def __init__(
        self,
        syntax: str,
        mapping: FieldMapping,
        delimiter: int = ...,
        header: Sequence[str] = (),
        shard: tuple[int, int] = (0, 1),
    ) -> None: ...
    def parse_block(
        self,
        data: bytes,
        file_name: str,
        position: tuple[int, int | None],
        is_eof: bool,
        thread_count: int = 1,
    ) -> tuple[Batch, int, int | None]:
        """Return the complete records at `position` (offset, line), and the next position."""
    def preview_records(
        self, data: bytes, is_eof: bool, max_record_count: int
    ) -> list[tuple[list[str], int]]:
        """Return the cells or field names of the first records, each with its offset."""
    def find_next_shard_offset(self, offset: int) -> int:
        """Return the first offset at or after `offset` that belongs to this shard."""
