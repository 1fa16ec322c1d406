"""Flags, generated from the structs that define settings and options."""

import argparse
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import msgspec
from msgspec import inspect

from textshoal._core import decode_text

DEFAULT_EMBEDDER = "Xenova/all-MiniLM-L6-v2"

_METAVARS = {
    **dict.fromkeys(("out", "events", "rejects", "clusters_out"), "DEST"),
    **dict.fromkeys(("state", "wordnet"), "DIR"),
    **dict.fromkeys(("final", "report", "ca_file", "cert_file", "key_file"), "FILE"),
    **dict.fromkeys(("password_file", "registry_password_file", "registry_ca_file"), "FILE"),
    **dict.fromkeys(("registry_url", "token_url"), "URL"),
    "embed_prefix": "TEXT",
    "serve": "HOST:PORT",
    "scheduler": "ADDRESS",
    "k": "N|auto",
}


def add_flags(
    parser: argparse.ArgumentParser,
    struct: type[msgspec.Struct],
    title: str = "reading",
    prefix: str = "",
    omit: Collection[str] = (),
) -> None:
    """Add a flag for each field of `struct` except `omit`, in the help section `title`.

    A flag's name starts with `prefix`. A flag that is not passed is absent from the namespace.
    """
    group, info = parser.add_argument_group(title), inspect.type_info(struct)
    assert isinstance(info, inspect.StructType)
    for field in info.fields:
        if field.name in omit or not isinstance(field.type, inspect.Metadata):
            continue
        description = (field.type.extra_json_schema or {})["description"]
        if field.default not in (None, (), msgspec.NODEFAULT) and type(field.default) is not bool:
            description += f" Default: {field.default}."
        argument_options = _get_argument_options(field.name, field.type.type)
        group.add_argument(
            f"--{prefix}{field.name.replace('_', '-')}",
            dest=f"{struct.__name__}.{field.name}",
            default=argparse.SUPPRESS,
            help=(description + argument_options.pop("help", "")).replace("%", "%%"),
            **argument_options,
        )


def get_overrides(args: argparse.Namespace, struct: type[msgspec.Struct]) -> dict[str, Any]:
    """Return the fields of `struct` whose flags were passed."""
    prefix = f"{struct.__name__}."
    arguments = vars(args).items()
    return {
        name.removeprefix(prefix): value for name, value in arguments if name.startswith(prefix)
    }


def _get_argument_options(name: str, field_type: inspect.Type) -> dict[str, Any]:
    members = field_type.types if isinstance(field_type, inspect.UnionType) else (field_type,)
    types = [member for member in members if not isinstance(member, inspect.NoneType)]
    if name == "embed":
        help_suffix = f" Alone, it means {DEFAULT_EMBEDDER}."
        return {"nargs": "?", "const": DEFAULT_EMBEDDER, "metavar": "MODEL", "help": help_suffix}
    match types:
        case [inspect.BoolType()]:
            return {"action": argparse.BooleanOptionalAction}
        case [inspect.LiteralType(values=values)]:
            return {
                "choices": values,
                "metavar": "NAME",
                "help": f" One of {', '.join(map(str, values))}.",
            }
        case [inspect.IntType()]:
            return {"type": int, "metavar": "N"}
        case [inspect.FloatType()]:
            return {"type": float, "metavar": "X"}
        case [inspect.VarTupleType()]:
            return {"action": _ListAction, "metavar": "A,B|@FILE"}
        case [inspect.DictType()]:
            return {"action": _PairsAction, "metavar": "A=B,C=D|@FILE"}
    convert: Callable[[str], object] = str if len(types) == 1 else _parse_int_or_string
    return {"type": convert, "metavar": _METAVARS.get(name, "NAME")}


def get_option_files(args: argparse.Namespace) -> list[str]:
    """Return the path of each `@FILE` value."""
    return list(getattr(args, "option_files", ()))


class _ListAction(argparse.Action):
    """Accumulates comma-separated words, or those of `@FILE`."""

    def __call__(self, parser: Any, args: Any, values: Any, option_string: Any = None) -> None:
        setattr(args, self.dest, getattr(args, self.dest, []) + self._read_words(args, values))

    def _read_words(self, args: argparse.Namespace, text: str) -> list[str]:
        if text.startswith("@"):
            path = text[1:]
            args.option_files = [*get_option_files(args), path]
            text = decode_text(Path(path).read_bytes())
            if "\N{REPLACEMENT CHARACTER}" in text:
                raise argparse.ArgumentError(self, f"{path} is not UTF-8")
        return [word.strip() for word in ",".join(text.splitlines()).split(",") if word.strip()]


class _PairsAction(_ListAction):
    def __call__(self, parser: Any, args: Any, values: Any, option_string: Any = None) -> None:
        words = self._read_words(args, values)
        pairs = [[side.strip() for side in word.split("=")] for word in words]
        for pair in pairs:
            if len(pair) != 2 or not all(pair):
                raise argparse.ArgumentError(
                    self, f"{'='.join(pair)} is not of the form word=other"
                )
        setattr(args, self.dest, getattr(args, self.dest, {}) | dict(pairs))


def _parse_int_or_string(text: str) -> int | str:
    try:
        return int(text)
    except ValueError:
        return text


def recover_embed_input(settings: dict[str, Any], inputs: list[str]) -> None:
    """Move the file of `--embed news.jsonl` to `inputs`: a model is a name or a directory."""
    embed_value = settings.get("embed")
    if embed_value and (embed_value == "-" or "://" in embed_value or Path(embed_value).is_file()):
        inputs.insert(0, embed_value)
        settings["embed"] = DEFAULT_EMBEDDER


def parse_positive_int(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) < 2**63:
        raise argparse.ArgumentTypeError(f"{text} is not a positive integer")
    return int(text)
