"""The options that select a record's fields, shared by the command and the Python API."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, Self

import msgspec
from msgspec import Meta

from textshoal._core import FieldMapping
from textshoal._support.validation import format_validation_error
from textshoal.errors import InputError

DateStyle = Literal["auto", "day-first", "month-first", "serial"]


class FieldOptions(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Dots in a field name separate nested objects, and an empty name disables the field."""

    text_field: Annotated[str | None, Meta(description="The field with the text.")] = None
    title_field: Annotated[str | None, Meta(description="The field with the title.")] = None
    id_field: Annotated[str | None, Meta(description="The field with the id.")] = None
    time_field: Annotated[str | None, Meta(description="The field with the time.")] = None
    lang_field: Annotated[str | None, Meta(description="The field with the language.")] = None
    source_field: Annotated[str | None, Meta(description="The field with the publisher.")] = None
    url_field: Annotated[str | None, Meta(description="The field with the link.")] = None
    label_field: Annotated[str | None, Meta(description="The field with a known class.")] = None
    vector_field: Annotated[str | None, Meta(description="The field with a vector.")] = None
    dates: Annotated[
        DateStyle, Meta(description="How to read 01/02/2024; serial is a spreadsheet's day count.")
    ] = "auto"
    timezone: Annotated[
        str | None,
        Meta(description="For times with no zone or an ambiguous one, such as Asia/Kolkata."),
    ] = None
    keep_fields: Annotated[
        tuple[str, ...], Meta(description="Input fields to repeat in the outputs, under `fields`.")
    ] = ()

    def __post_init__(self) -> None:
        # Raises `InputError` for an invalid `dates` or `timezone`.
        self.create_mapping()

    def update(self, values: Mapping[str, Any]) -> Self:
        """Return a copy with `values`, which are validated."""
        try:
            return msgspec.convert(msgspec.structs.asdict(self) | dict(values), type(self))
        except msgspec.ValidationError as error:
            raise InputError(f"bad option: {format_validation_error(error)}") from None

    def list_overrides(self) -> list[tuple[str, str]]:
        """Return a (role, field name) pair for each `*_field` option that is set."""
        return [
            (option.removesuffix("_field"), name)
            for option, name in msgspec.structs.asdict(self).items()
            if option.endswith("_field") and name is not None
        ]

    def create_mapping(
        self, dates: DateStyle | None = None, constants: Sequence[tuple[str, str]] = ()
    ) -> FieldMapping:
        """Compile the options.

        Args:
            dates: Replaces the `dates` option.
            constants: (name, value) pairs that are fields of every record.
        """
        kept_paths = list(dict.fromkeys(self.keep_fields))
        return FieldMapping(
            self.list_overrides(), dates or self.dates, self.timezone, constants, kept_paths
        )
