"""Substitutes `CorruptValue` for records that kafka-python cannot decode.

After a decoding error its consumer loops indefinitely, and a seek cannot skip the record, because
each fetch decodes the batch from its start. There is no public hook.
"""

from collections.abc import Iterator
from typing import Any

from kafka.record.default_records import DefaultRecord, DefaultRecordBatch
from kafka.record.util import decode_varint


class CorruptValue(bytes):
    """The recoverable part of an undecodable record's value."""

    reason: str


class TolerantRecords:
    """Wraps the `MemoryRecords` of one fetch response."""

    def __init__(self, records: Any) -> None:
        self._records = records

    def next_batch(self) -> Any:
        batch = self._records.next_batch()
        if isinstance(batch, DefaultRecordBatch):
            batch.__class__ = _TolerantBatch
        return batch


class _TolerantBatch(DefaultRecordBatch):
    __slots__ = ()

    def __iter__(self) -> Iterator[Any]:
        try:
            if not self.validate_crc():
                raise ValueError("checksum mismatch")
            self._maybe_uncompress()
        except Exception as error:  # Each codec has its own exception types.
            for offset in range(self.base_offset, self.next_offset):
                yield _create_corrupt_record(offset, b"", f"corrupt Kafka record batch: {error}")
            return
        for _ in range(self.records_count):
            try:
                record = self._read_msg()
            except UnicodeDecodeError:
                record = self._skip_record("a Kafka header key is not UTF-8")
            yield record

    def _skip_record(self, reason: str) -> Any:
        """The layout is length, attributes, timestamp, offset, key, value and headers."""
        length, index = decode_varint(self._buffer, self._pos)
        self._pos: int = index + length  # type: ignore[misc]
        integers = []
        for _ in range(4):
            integer, index = decode_varint(self._buffer, index)
            integers.append(integer)
        *_, offset_delta, key_size = integers
        value_size, index = decode_varint(self._buffer, index + max(key_size, 0))
        value = self._buffer[index : index + max(value_size, 0)]
        return _create_corrupt_record(self.base_offset + offset_delta, value, reason)


def _create_corrupt_record(offset: int, raw_value: bytes, reason: str) -> Any:
    value = CorruptValue(raw_value)
    value.reason = reason
    return DefaultRecord(0, offset, -1, 0, None, value, [])
