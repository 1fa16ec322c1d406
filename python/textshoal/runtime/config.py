"""The TOML file of a run: top-level settings and options, and the tables `[read]` and `[kafka]`."""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from textshoal._support.validation import format_validation_error
from textshoal.errors import InputError
from textshoal.records import FieldOptions
from textshoal.runtime.options import RunOptions
from textshoal.settings import Settings


def load(
    path: str | os.PathLike[str] | None,
    settings: Mapping[str, Any] | None = None,
    options: Mapping[str, Any] | None = None,
) -> tuple[dict[str, Any], RunOptions]:
    """Read a configuration.

    Args:
        path: The TOML file, or None for none.
        settings: Fields of `Settings` that override the file.
        options: Fields of `RunOptions` that override the file. Tables are merged by key.

    Returns:
        The settings that were specified, and the options: the arguments of `Runner`.
    """
    try:
        values = tomllib.loads(Path(path).read_text("utf-8-sig")) if path else {}
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path}: {error}") from None
    file_settings = {key: values.pop(key) for key in Settings.__struct_fields__ if key in values}
    for name, value in (options or {}).items():
        is_table = isinstance(value, dict) and isinstance(values.get(name), dict)
        values[name] = values[name] | value if is_table else value
    try:
        return file_settings | dict(settings or {}), msgspec.convert(values, RunOptions)
    except msgspec.ValidationError as error:
        raise InputError(f"bad option: {format_validation_error(error)}") from None


def get_setting_overrides(settings: Settings | Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings that the caller specified: all fields of a `Settings`."""
    if isinstance(settings, Settings):
        return msgspec.structs.asdict(settings)
    if names := settings.keys() & FieldOptions.__struct_fields__:
        raise InputError(f"{min(names)} is not a setting of a run: set it in RunOptions.read")
    return dict(settings)
