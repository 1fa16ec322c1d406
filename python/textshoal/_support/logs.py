"""Structured logging, as text or JSON. Fields must not contain secrets or document text."""

import json
import logging
from datetime import UTC, datetime
from typing import Literal

_logger = logging.getLogger("textshoal")


def info(message: str, **fields: object) -> None:
    _logger.info(message, extra={"fields": fields})


def warning(message: str, **fields: object) -> None:
    _logger.warning(message, extra={"fields": fields})


def error(message: str) -> None:
    _logger.error(message)


class _TextFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = getattr(record, "fields", {})
        pairs = (f"{name}={json.dumps(value, default=str)}" for name, value in fields.items())
        return " ".join([f"textshoal: {super().format(record)}", *pairs])


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": super().format(record),
        }
        return json.dumps(line | getattr(record, "fields", {}), default=str)


def configure(style: Literal["text", "json"] = "text") -> None:
    """Send the `textshoal` logger to standard error, in the format `style`."""
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonFormatter() if style == "json" else _TextFormatter())
    _logger.handlers = [handler]
    _logger.setLevel(logging.INFO)
    _logger.propagate = False
