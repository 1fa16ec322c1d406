"""The arguments that select documents, and the parsing of times and intervals."""

import re
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from numbers import Integral
from typing import Any

from textshoal._support.validation import check_text
from textshoal.archive.search import Search
from textshoal.errors import InputError

type Time = int | str | date
"""Milliseconds since 1970, an ISO 8601 string, a date or a datetime. The default zone is UTC."""

type Interval = int | str | timedelta
"""Milliseconds, a `timedelta`, or a string such as "day", "hour", "15m", "6h" or "2w"."""

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)
_MAX_MILLISECONDS = 2**53
_UNIT_MILLISECONDS = {
    "second": 1_000,
    "minute": 60_000,
    "hour": 3_600_000,
    "day": 86_400_000,
    "week": 604_800_000,
}
_UNIT_MILLISECONDS |= {name[0]: length for name, length in _UNIT_MILLISECONDS.items()}


@dataclass(frozen=True, slots=True)
class DocumentFilter:
    """Selects the documents that satisfy every field that is set."""

    since_ms: int | None = None
    until_ms: int | None = None
    source: str | None = None
    search: Search | None = None

    def __bool__(self) -> bool:
        return self != DocumentFilter()


def create_filter(
    since: Time | None, until: Time | None, source: str | None, search: Search | None
) -> DocumentFilter:
    since_ms, until_ms = parse_time("since", since), parse_time("until", until)
    if since_ms is not None and until_ms is not None and since_ms > until_ms:
        raise InputError(f"since ({since}) is later than until ({until})")
    source = None if source is None else check_text("source", source)
    return DocumentFilter(since_ms, until_ms, source, search)


def parse_time(name: str, value: Any) -> int | None:
    """Convert the `Time` argument `name` to milliseconds. A year or a month means its start."""
    if value is None:
        return None
    try:
        milliseconds = _convert_time(value)
        if abs(milliseconds) <= _MAX_MILLISECONDS:
            return milliseconds
    except ValueError, TypeError:
        pass
    raise InputError(
        f"{name} must be an ISO 8601 date or time, such as 2025-09-01 or 2025-09-01T08:00Z, "
        f"or milliseconds since 1970, not {value!r}"
    )


def _convert_time(value: Any) -> int:
    if isinstance(value, Integral) and not isinstance(value, bool):
        return int(value)
    if not isinstance(value, datetime):
        text = str(value).strip()
        # Up to eight digits are a year or a date.
        if re.fullmatch(r"-?\d{9,}", text):
            return int(text)
        if re.fullmatch(r"\d{4}(-\d\d)?", text):
            text = f"{text}-01-01"[:10]
        value = datetime.fromisoformat(text)
    return int((value.replace(tzinfo=value.tzinfo or UTC) - _EPOCH) // _MILLISECOND)


def parse_interval(value: Any) -> int:
    """Convert an `Interval` to milliseconds."""
    milliseconds = 0
    if isinstance(value, timedelta):
        milliseconds = value // _MILLISECOND
    elif match := re.fullmatch(r"(\d{1,16})|(\d{0,16}) ?([a-z]|[a-z]{3,6}?)s?", str(value)):
        number, count, unit = match.groups()
        # "ms" is not the plural of "m".
        if number or not str(value).endswith("ms"):
            milliseconds = int(number or int(count or 1) * _UNIT_MILLISECONDS.get(unit, 0))
    if not 0 < milliseconds <= _MAX_MILLISECONDS:
        raise InputError(
            "interval must be minute, hour, day, week, a multiple such as 15m, 6h or 2d, "
            f"or a positive number of milliseconds, not {value!r}"
        )
    return milliseconds
