"""Infers from a sample of an input how it writes numeric dates."""

from collections.abc import Callable

from textshoal._core import Batch
from textshoal.errors import InputError
from textshoal.records.options import DateStyle

# As epoch seconds these are within a day of 1970; as serial dates, from 1954 to 2064.
_SERIAL_DATES_MS = range(20_000_000, 60_000_000)
_MAX_AMBIGUOUS_RATIO = 0.1


def infer_date_style(
    parse_sample: Callable[[DateStyle], Batch], is_whole_input: bool = False
) -> DateStyle:
    """Return the only style that is consistent with the sample, or else "auto".

    Args:
        parse_sample: Parses the sample in the given style.
        is_whole_input: Whether no later record can need a style that the sample does not.

    Raises:
        InputError: Many dates are ambiguous, and no other date determines the style.
    """
    batch = parse_sample("auto")
    times, ambiguous_dates = _list_times(batch), batch.get_ambiguous_dates()
    if times and all(time in _SERIAL_DATES_MS for time in times):
        return "serial"
    if not ambiguous_dates and (is_whole_input or not times):
        return "auto"
    date_count = len(times) + len(ambiguous_dates)
    styles: tuple[DateStyle, ...] = ("day-first", "month-first")
    matches = [style for style in styles if len(_list_times(parse_sample(style))) == date_count]
    if len(matches) == 1:
        return matches[0]
    if len(ambiguous_dates) > _MAX_AMBIGUOUS_RATIO * len(times):
        index, value = ambiguous_dates[0]
        raise InputError(
            f"{batch.format_location(index)}: ambiguous date {value}: write it as ISO 8601, "
            "or set --dates (in Python, dates) to day-first or month-first"
        )
    return "auto"


def _list_times(batch: Batch) -> list[int]:
    return [time for time in batch.get_event_times() if time is not None]
