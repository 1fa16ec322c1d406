"""Plain output: sanitized messages on standard error, and JSON Lines on standard output."""

import re
import sys
from collections.abc import Iterable

import msgspec

# Control characters, bidirectional overrides and lone surrogates.
_UNSAFE_CHARACTERS = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def sanitize_text(text: object) -> str:
    """Return `text` on one line, without characters that a terminal would interpret."""
    return _UNSAFE_CHARACTERS.sub("\ufffd", " ".join(str(text).split()))


def print_message(message: str) -> None:
    print(f"textshoal: {sanitize_text(message)}", file=sys.stderr)


def print_json(values: Iterable[object]) -> None:
    sys.stdout.buffer.write(msgspec.json.Encoder().encode_lines(values))
