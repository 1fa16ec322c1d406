"""Formatting of numbers, timestamps and measure names for reports and the terminal."""

from datetime import UTC, datetime, timedelta

from textshoal.results import Timeline

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_DURATION_UNITS = [("day", 86_400), ("hour", 3_600), ("minute", 60), ("second", 1)]
_MEASURE_NAMES = {
    "nmi": "NMI",
    "nmi_geometric": "NMI, by the geometric mean",
    "nmi_log": "NMI, by the numbers of classes and clusters",
    "ari": "Adjusted Rand index",
    "nce": "Normalised complementary entropy",
    "f_measure": "F-measure",
    "bcubed_precision": "B-cubed precision",
    "bcubed_recall": "B-cubed recall",
    "bcubed_f1": "B-cubed F1",
    "k_center": "k-center objective",
    "k_medians": "k-medians objective",
    "k_means": "k-means objective",
}


def format_count(number: int, noun: str, plural: str | None = None) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {plural or noun + 's'}"


def format_percent(fraction: float) -> str:
    return f"{fraction:.1%}" if 0 < fraction < 0.01 else f"{fraction:.0%}"


def format_decimal(value: float | None, decimal_places: int = 2) -> str:
    if value is None:
        return "–"
    return (
        f"{value:,.0f}" if abs(value) >= 100 else f"{value:z.{decimal_places}f}".replace("-", "−")
    )


def format_measure_name(key: str) -> str:
    return _MEASURE_NAMES.get(key) or key.replace("_", " ").capitalize()


def format_duration(seconds: float) -> str:
    for unit, unit_seconds in _DURATION_UNITS:
        if seconds >= 2 * unit_seconds or seconds == unit_seconds:
            return format_count(round(seconds / unit_seconds), unit)
    return f"{format_decimal(seconds * 1000, 1)} ms"


def format_timeline_step(timeline: Timeline) -> str:
    """Format the width of one timeline bucket, to follow the word "each"."""
    if not timeline.dated:
        return f"{timeline.step:,} of the stream"
    return format_duration(timeline.step / 1000).removeprefix("1 ")


def to_datetime(timestamp_ms: int) -> datetime | None:
    """Return None if `timestamp_ms` is outside the range of `datetime`."""
    try:
        return _EPOCH + timedelta(milliseconds=timestamp_ms)
    except OverflowError:
        return None


def format_date(timestamp_ms: int) -> str:
    value = to_datetime(timestamp_ms)
    return f"{value.day} {value:%b %Y}" if value else "undated"


def format_datetime(timestamp_ms: int) -> str:
    """Omit the time at midnight, which is how a date without a time is stored."""
    value = to_datetime(timestamp_ms)
    has_time_of_day = value and (value.hour or value.minute)
    return (
        f"{format_date(timestamp_ms)}, {value:%H:%M} UTC"
        if has_time_of_day
        else format_date(timestamp_ms)
    )


def format_date_range(first_ms: int, last_ms: int) -> str:
    """Format two dates, writing a shared month or year once."""
    start, end = format_date(first_ms).split(), format_date(last_ms).split()
    if start == end:
        return format_date(last_ms)
    if start[1:] == end[1:]:
        return f"{start[0]}–{format_date(last_ms)}"
    return f"{' '.join(start[:2] if start[2:] == end[2:] else start)} – {format_date(last_ms)}"
