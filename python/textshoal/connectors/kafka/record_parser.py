"""Conversion of the records of one fetch to a `Batch`, one batch record for each."""

import itertools
from collections.abc import Sequence
from typing import Any

from kafka import TopicPartition

from textshoal._core import Batch, FieldMapping
from textshoal.connectors.kafka.corrupt_records import CorruptValue
from textshoal.connectors.kafka.key_index import KeyIndex, Row
from textshoal.connectors.kafka.metadata import format_partition
from textshoal.connectors.kafka.schema_registry import UnsupportedValueError, ValueDecoder


class RecordParser:
    """With `use_keys_as_ids` false, a keyed record's default id is `TOPIC/PARTITION/OFFSET`."""

    def __init__(
        self, fields: FieldMapping, decoder: ValueDecoder, keys: KeyIndex, *, use_keys_as_ids: bool
    ) -> None:
        self._fields = fields
        self._decoder = decoder
        self._keys = keys
        self._use_keys_as_ids = use_keys_as_ids

    def parse(self, partition: TopicPartition, records: Sequence[Any]) -> Batch:
        """Raise `UnreachableError`, with no side effect, if the Schema Registry is down."""
        values: list[Any] = [
            value
            if type(value := record.value) is bytes and value[:1] == b"{"
            else self._decode(value)
            for record in records
        ]
        name = format_partition(partition)
        origin = f"{name} offset"
        batches = []
        rows: list[Row] = []
        ids_by_key: dict[bytes, str | None] = {}
        pairs = zip(records, values, strict=True)
        for value_type, group in itertools.groupby(pairs, lambda pair: type(pair[1])):
            if value_type is CorruptValue:
                batches += [
                    Batch.from_reject(f"{origin} {record.offset}", value.reason, value)
                    for record, value in group
                ]
            elif value_type is bytes:
                batch, new_rows = self._parse_documents(name, list(group))
                batches.append(batch)
                rows += new_rows
                ids_by_key.update((key, document_id) for key, _, document_id in new_rows)
            else:
                messages = []
                for record, _ in group:
                    key = self._resolve_tombstone(partition, record, ids_by_key)
                    messages.append((None, key, None, record.offset))
                    if record.key:
                        rows.append((record.key, record.offset, None))
                        ids_by_key[record.key] = None
                batches.append(Batch.from_messages(messages, origin, self._fields))
        self._keys.insert(partition, rows)
        return Batch.concat(batches)

    def _decode(self, value: bytes | None) -> Any:
        if value is None or isinstance(value, CorruptValue):
            return value
        try:
            return self._decoder.decode(bytes(value))
        except UnsupportedValueError as error:
            rejected = CorruptValue(value)
            rejected.reason = str(error)
            return rejected

    def _parse_documents(
        self, partition_name: str, pairs: list[tuple[Any, bytes]]
    ) -> tuple[Batch, list[Row]]:
        use_keys = self._use_keys_as_ids
        messages = [
            (
                value,
                record.key
                if use_keys or not record.key
                else f"{partition_name}/{record.offset}".encode(),
                record.timestamp,
                record.offset,
            )
            for record, value in pairs
        ]
        batch = Batch.from_messages(messages, f"{partition_name} offset", self._fields)
        rows = [
            (record.key, record.offset, None if document_id.encode() == record.key else document_id)
            for (record, _), document_id in zip(pairs, batch.get_document_ids(), strict=True)
            if record.key and document_id is not None
        ]
        return batch, rows

    def _resolve_tombstone(
        self, partition: TopicPartition, record: Any, ids_by_key: dict[bytes, str | None]
    ) -> bytes | None:
        """Return the id to remove. `ids_by_key` has the rows that are not yet inserted."""
        key: bytes | None = record.key
        if not key:
            return None
        if key in ids_by_key:
            document_id = ids_by_key[key]
        else:
            document_id = self._keys.get_document_id(partition, key, record.offset)
        return key if document_id is None else document_id.encode()
