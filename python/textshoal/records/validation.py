"""Checks that an input has the fields that its records need."""

from collections.abc import Iterable, Sequence

from textshoal._core import FieldMapping
from textshoal.errors import InputError
from textshoal.records.options import FieldOptions

_CONTENT_ROLES = frozenset({"text", "title", "summary", "vector"})
_MAX_LISTED_NAMES = 50
_MAX_NAME_LENGTH = 60


def find_roles(names: Iterable[str], mapping: FieldMapping) -> set[str]:
    return {role for name in names for role in mapping.get_roles(name)}


def has_content_field(names: Iterable[str], mapping: FieldMapping) -> bool:
    return not _CONTENT_ROLES.isdisjoint(find_roles(names, mapping))


def require_fields(input_name: str, names: Sequence[str], options: FieldOptions) -> None:
    """Raise `InputError` if `names` lack a field that `options` name, or any text."""
    mapping = options.create_mapping()
    roles = find_roles(names, mapping)
    for role, name in options.list_overrides():
        if name and role not in roles:
            raise InputError(
                f"{input_name} has no field {name}; its fields are: {_format_names(names)}"
            )
    if not has_content_field(names, mapping):
        raise InputError(
            f"{input_name} has no text or title; name one of its fields with --text-field "
            f"(in Python, text_field): {_format_names(names)}"
        )


def _format_names(names: Sequence[str]) -> str:
    unique_names = list(dict.fromkeys(filter(None, names)))
    return ", ".join(name[:_MAX_NAME_LENGTH] for name in unique_names[:_MAX_LISTED_NAMES])
