"""Decoding of record values in the Schema Registry wire format: 0x00, a schema id, a payload."""

import io
import re
import urllib.parse
from collections.abc import Callable
from typing import Any

import fastavro
import msgspec

from textshoal.connectors.kafka.failures import BrokerError
from textshoal.connectors.kafka.options import REGISTRY_PASSWORD_VARIABLE, KafkaOptions
from textshoal.connectors.kafka.security import HttpEndpoint, create_tls_context, read_password

HEADER_BYTES = 5
MAX_CACHED_SCHEMAS = 10_000

_SCHEMA_NOT_FOUND = 40403
_JSON_PAYLOAD = re.compile(rb'\s*(\{.*\}|".*")\s*', re.DOTALL)
_CONTROL_BYTE = re.compile(rb"[\x00-\x08\x0e-\x1a\x1c-\x1f]")
_SIGNATURES = {
    b"Obj\x01": "an Avro container file",
    b"\xc3\x01": "Avro single-object encoding",
    b"\x03\x00": "AWS Glue Schema Registry framing",
    b"\x03\x05": "AWS Glue Schema Registry framing",
    b"\x1f\x8b": "gzip",
    b"\x28\xb5\x2f\xfd": "Zstandard",
    b"\xac\xed\x00": "Java serialization",
}

Decoder = Callable[[bytes], bytes]


class UnsupportedValueError(Exception):
    """The record must be rejected. The message is the reason."""


class _Reference(msgspec.Struct):
    subject: str
    version: int


class _Schema(msgspec.Struct, rename="camel"):
    schema: str
    schema_type: str = "AVRO"
    references: list[_Reference] = []


class _ErrorResponse(msgspec.Struct):
    error_code: int


class ValueDecoder:
    """Converts record values to JSON or text, with the Schema Registry of `options` if any."""

    def __init__(self, options: KafkaOptions) -> None:
        self._decoders: dict[int, Decoder | str] = {}
        """For each schema id, its decoder or the reason for rejecting its records."""
        self._registry = None
        if options.registry_url:
            credentials = None
            if options.registry_username:
                password = read_password(
                    options.registry_password_file,
                    REGISTRY_PASSWORD_VARIABLE,
                    "kafka.registry_password_file",
                )
                credentials = (options.registry_username, password)
            context = create_tls_context(options.registry_ca_file)
            self._registry = HttpEndpoint(
                "kafka.registry_url", options.registry_url, credentials, context
            )

    def decode(self, value: bytes) -> bytes:
        """Raise `UnsupportedValueError` for a bad value, `UnreachableError` in an outage."""
        if value.startswith(b"\x00") and len(value) >= HEADER_BYTES:
            return self._decode_framed(int.from_bytes(value[1:HEADER_BYTES]), value[HEADER_BYTES:])
        for signature, name in _SIGNATURES.items():
            if value.startswith(signature):
                raise UnsupportedValueError(f"unsupported format: {name}")
        # Short Avro and Protobuf messages are often valid UTF-8.
        if _CONTROL_BYTE.search(value, 0, 64):
            raise UnsupportedValueError(
                "unsupported format: binary, such as Protobuf or Avro without a schema id"
            )
        return value

    def _decode_framed(self, schema_id: int, payload: bytes) -> bytes:
        if self._registry is None:
            if _JSON_PAYLOAD.fullmatch(payload):
                return payload
            raise UnsupportedValueError(
                f"Avro or Protobuf with Schema Registry id {schema_id}: "
                "reading Avro requires --kafka-registry-url"
            )
        if schema_id not in self._decoders:
            if len(self._decoders) >= MAX_CACHED_SCHEMAS:
                self._decoders.clear()
            self._decoders[schema_id] = self._load_decoder(schema_id)
        decoder = self._decoders[schema_id]
        if isinstance(decoder, str):
            raise UnsupportedValueError(decoder)
        return decoder(payload)

    def _load_decoder(self, schema_id: int) -> Decoder | str:
        schema = self._fetch_schema(f"/schemas/ids/{schema_id}")
        if schema is None:
            return f"the Schema Registry has no schema with id {schema_id}"
        if schema.schema_type == "JSON":
            return bytes
        if schema.schema_type != "AVRO":
            return f"unsupported format: {schema.schema_type.title()} (schema id {schema_id})"
        try:
            parsed = self._parse_avro_schema(schema, {}, set())
        except (ValueError, KeyError, TypeError, fastavro.schema.SchemaParseException) as error:
            return f"invalid Avro schema (id {schema_id}): {error}"

        def decode_avro(payload: bytes) -> bytes:
            try:
                return msgspec.json.encode(fastavro.schemaless_reader(io.BytesIO(payload), parsed))
            except Exception as error:  # fastavro raises many built-in types for corrupt data.
                cause = str(error) or type(error).__name__
                raise UnsupportedValueError(
                    f"invalid Avro (schema id {schema_id}): {cause}"
                ) from None

        return decode_avro

    def _parse_avro_schema(
        self, schema: _Schema, named_schemas: dict[str, Any], visited_paths: set[str]
    ) -> Any:
        for reference in schema.references:
            subject = urllib.parse.quote(reference.subject, safe="")
            path = f"/subjects/{subject}/versions/{reference.version}"
            if path not in visited_paths:
                visited_paths.add(path)
                if referenced := self._fetch_schema(path):
                    self._parse_avro_schema(referenced, named_schemas, visited_paths)
        return fastavro.parse_schema(msgspec.json.decode(schema.schema), named_schemas)

    def _fetch_schema(self, path: str) -> _Schema | None:
        assert self._registry is not None
        status, body = self._registry.send_request(path)
        try:
            if status == 200:
                return msgspec.json.decode(body, type=_Schema)
            if msgspec.json.decode(body, type=_ErrorResponse).error_code == _SCHEMA_NOT_FOUND:
                return None
        except msgspec.DecodeError:
            pass
        hint = "the username and password" if status in (401, 403) else "the URL"
        raise BrokerError(
            f"{self._registry.name} returned no schema for {path} (HTTP {status}): check {hint}"
        )
