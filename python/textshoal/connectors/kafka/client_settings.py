"""Validation of the kafka-python settings that `kafka.client` passes through."""

import difflib
from collections.abc import Mapping
from typing import Any

import msgspec
from kafka import KafkaConsumer, KafkaProducer

from textshoal.errors import InputError

# The delivery guarantee depends on these, or a dedicated option sets them.
_RESERVED_PREFIXES = (
    "acks",
    "allow_auto_create_topics",
    "auto_",
    "bootstrap_servers",
    "check_crcs",
    "enable_auto_commit",
    "enable_idempotence",
    "group_",
    "isolation_level",
    "key_",
    "max_in_flight_",
    "retries",
    "sasl_",
    "security_protocol",
    "ssl_",
    "transactional_id",
    "value_",
)
_TYPES_WITHOUT_DEFAULT = {
    "client_id": str,
    "client_rack": str,
    "compression_type": str,
    "proxy_url": str,
    "receive_buffer_bytes": int,
    "send_buffer_bytes": int,
}
_COMPRESSION_TYPES = ("gzip", "snappy", "lz4", "zstd")


def parse_client_settings(settings: Mapping[str, object]) -> dict[str, Any]:
    """Convert each value to its setting's type. Names may have Java's dots for underscores."""
    defaults = KafkaConsumer.DEFAULT_CONFIG | KafkaProducer.DEFAULT_CONFIG
    types = {
        name: type(default)
        for name, default in defaults.items()
        if isinstance(default, str | int | float)
    } | _TYPES_WITHOUT_DEFAULT
    parsed: dict[str, Any] = {}
    for key, value in settings.items():
        name = key.replace(".", "_")
        if name.startswith(_RESERVED_PREFIXES):
            raise InputError(f"kafka.client cannot set {key}: textshoal controls this setting")
        if name not in types:
            matches = difflib.get_close_matches(name, types, n=1)
            hint = f"; did you mean {matches[0]}?" if matches else ""
            raise InputError(f"kafka.client has an unknown setting {key}{hint}")
        try:
            parsed[name] = msgspec.convert(value, types[name], strict=False)
        except msgspec.ValidationError as error:
            raise InputError(f"kafka.client setting {key}: {error}") from None
        if types[name] is int and parsed[name] < 0:
            raise InputError(f"kafka.client setting {key} must not be negative")
    if parsed.get("compression_type", "gzip") not in _COMPRESSION_TYPES:
        raise InputError(f"compression_type must be one of {', '.join(_COMPRESSION_TYPES)}")
    return parsed
