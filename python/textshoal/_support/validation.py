"""Argument checks. Each returns the value as a built-in type, or raises `InputError`."""

import os
from collections.abc import Iterable
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import msgspec

from textshoal.errors import InputError

MAX_THREADS = 1024


def check_number(name: str, value: Any, minimum: float, maximum: float) -> float:
    if not (isinstance(value, Real) and minimum <= float(value) <= maximum):
        raise InputError(f"{name} must be a number from {minimum:g} to {maximum:g}, not {value!r}")
    return float(value)


def check_count(name: str, value: Any, minimum: int = 1, maximum: int = 2**31) -> int:
    if not (isinstance(value, Integral) and minimum <= int(value) <= maximum):
        raise InputError(f"{name} must be an integer from {minimum} to {maximum:,}, not {value!r}")
    return int(value)


def check_choice(name: str, value: Any, *choices: str) -> str:
    if not (isinstance(value, str) and value in choices):
        raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
    return str(value)


def check_threads(threads: Any) -> int | None:
    return None if threads is None else check_count("threads", threads, maximum=MAX_THREADS)


def check_boolean(name: str, value: Any) -> bool:
    if not isinstance(to_builtin(value), int):
        raise InputError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def check_text(name: str, value: Any) -> str:
    if not isinstance(value, str):
        raise InputError(f"{name} must be a string, not {type(value).__name__}")
    try:
        value.encode()
    except UnicodeEncodeError:
        raise InputError(f"{name} contains an unpaired surrogate: {value!r}") from None
    return str(value)


def check_iterable(name: str, value: Any) -> list[Any]:
    if isinstance(value, str | bytes) or not isinstance(value, Iterable):
        raise InputError(f"{name} must be an iterable of ids, not {type(value).__name__}")
    return list(value)


def check_path(name: str, value: Any) -> Path:
    if not isinstance(value, str | os.PathLike):
        raise InputError(f"{name} must be a string or a path, not {type(value).__name__}")
    return Path(value)


def to_builtin(value: Any) -> Any:
    """Convert a NumPy scalar to the built-in type. Return any other value unchanged."""
    return value.item() if type(value).__module__ == "numpy" and value.ndim == 0 else value


def format_validation_error(error: msgspec.ValidationError) -> str:
    """Return the message of `error`, with plain field names in place of JSON paths."""
    return str(error).replace("`$.", "`")
