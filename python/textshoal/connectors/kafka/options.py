"""Kafka addresses and client options."""

import re
from typing import Annotated, Literal, NamedTuple

import msgspec
from msgspec import Meta

from textshoal.errors import InputError

PASSWORD_VARIABLE = "TEXTSHOAL_KAFKA_PASSWORD"
REGISTRY_PASSWORD_VARIABLE = "TEXTSHOAL_REGISTRY_PASSWORD"

TOPIC_PATTERN = r"[A-Za-z0-9._-]{1,249}"
_SERVER = r"(?:[\w.-]+|\[[0-9A-Fa-f:.]+\])(?::\d{1,5})?"
_ADDRESS = re.compile(rf"kafka://({_SERVER}(?:,{_SERVER})*)/({TOPIC_PATTERN}(?:,{TOPIC_PATTERN})*)")


class KafkaOptions(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The `--kafka-*` flags and the `[kafka]` table."""

    start: Annotated[
        str, Meta(description="Where a new run starts: earliest, latest or an ISO 8601 time.")
    ] = "earliest"
    group: Annotated[
        str | None,
        Meta(description="Consumer group, for lag monitoring; named after the output by default."),
    ] = None
    skip_lost: Annotated[
        bool, Meta(description="Continue after Kafka has deleted or truncated input records.")
    ] = False
    idle_seconds: Annotated[
        float,
        Meta(gt=0, description="How long the event-time merge waits for a stalled partition."),
    ] = 15.0
    tls: Annotated[bool, Meta(description="Connect with TLS.")] = False
    ca_file: Annotated[
        str | None, Meta(description="CA certificates that replace the system's; implies TLS.")
    ] = None
    cert_file: Annotated[str | None, Meta(description="Client certificate; implies TLS.")] = None
    key_file: Annotated[str | None, Meta(description="The client certificate's key.")] = None
    username: Annotated[
        str | None,
        Meta(description=f"SASL user or OAuth client id. The password is in {PASSWORD_VARIABLE}."),
    ] = None
    password_file: Annotated[
        str | None,
        Meta(description="A file with the SASL password, OAuth client secret or OAuth token."),
    ] = None
    mechanism: Annotated[
        Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"],
        Meta(description="SASL mechanism."),
    ] = "PLAIN"
    token_url: Annotated[
        str | None, Meta(description="OAuth token endpoint, for the client credentials grant.")
    ] = None
    token_scope: Annotated[str | None, Meta(description="The OAuth scope to request.")] = None
    token_extensions: Annotated[
        dict[str, str], Meta(description="SASL extensions to send with the OAuth token.")
    ] = {}
    client: Annotated[
        dict[str, str | int | float | bool],
        Meta(description="Further kafka-python settings, such as compression_type=zstd."),
    ] = {}
    registry_url: Annotated[
        str | None, Meta(description="Schema Registry URL, required for Avro records.")
    ] = None
    registry_username: Annotated[
        str | None,
        Meta(description=f"Schema Registry user. The password is in {REGISTRY_PASSWORD_VARIABLE}."),
    ] = None
    registry_password_file: Annotated[
        str | None, Meta(description="A file with the Schema Registry password.")
    ] = None
    registry_ca_file: Annotated[
        str | None, Meta(description="CA certificates for the Schema Registry.")
    ] = None


class Address(NamedTuple):
    servers: str
    topics: tuple[str, ...]


def is_kafka(location: str) -> bool:
    return location.startswith("kafka://")


def parse_address(location: str) -> Address:
    """Split `kafka://HOST:PORT[,HOST:PORT]/TOPIC[,TOPIC]` into its servers and topics."""
    if match := _ADDRESS.fullmatch(location):
        return Address(match[1], tuple(match[2].split(",")))
    if "@" in location:
        raise InputError(
            "a Kafka address must not contain credentials: "
            f"set kafka.username and {PASSWORD_VARIABLE}"
        )
    raise InputError(f"{location} is not of the form kafka://HOST:PORT/TOPIC")
