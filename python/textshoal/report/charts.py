"""Chart geometry, in percent of the plot area, so that text does not scale with the viewport."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from textshoal.report.formatting import format_date, format_datetime
from textshoal.results import QualitySample, Timeline
from textshoal.views import KCheck

DAY_MS = 86_400_000
MAX_POINTS = 200


class Tick(NamedTuple):
    percent: float
    label: str


class Bar(NamedTuple):
    x: float
    width: float
    height: float
    title: str


class Line(NamedTuple):
    name: str
    points: list[tuple[float, float]]


class Chart(NamedTuple):
    x_ticks: list[Tick]
    y_ticks: list[Tick]
    lines: Sequence[Line] = ()
    bars: Sequence[Bar] = ()
    markers: Sequence[Tick] = ()


class LinearScale:
    """Maps values to 0-100, with both bounds rounded outward to a tick."""

    def __init__(self, low: float, high: float, *, integer_ticks: bool = False) -> None:
        target_step = (high - low) / 4 or 1
        magnitude = 10.0 ** math.floor(math.log10(target_step))
        self._step = max(
            next(n * magnitude for n in (1, 2, 5, 10) if n * magnitude >= target_step),
            integer_ticks,
        )
        self._first_tick = math.floor(low / self._step)
        self._step_count = max(math.ceil(high / self._step - 1e-9) - self._first_tick, 1)

    def __call__(self, value: float) -> float:
        return round(100 * (value / self._step - self._first_tick) / self._step_count, 2)

    def get_ticks(self, as_percent: bool = False) -> list[Tick]:
        values = [(self._first_tick + n) * self._step for n in range(self._step_count + 1)]
        return [
            Tick(self(value), f"{100 * value:g}%" if as_percent else _abbreviate_number(value))
            for value in values
        ]


def build_sparkline_path(counts: Sequence[int]) -> str:
    """Return an SVG path with one bar for each count, in a `len(counts)` by 100 view box."""
    max_count = max(counts, default=0)
    return "".join(
        f"M{index} 100v-{max(round(100 * count / max_count), 6)}h.8V100z"
        for index, count in enumerate(counts)
        if count
    )


def build_timeline_chart(timeline: Timeline, cluster_id: int) -> Chart:
    counts = timeline.counts.get(cluster_id) or [0]
    scale = LinearScale(0, max(counts), integer_ticks=True)
    width = 100 / len(counts)
    bars = [
        Bar(
            index * width,
            width * 0.85,
            scale(count),
            f"{count:,} from {_format_bucket_start(timeline, index)}",
        )
        for index, count in enumerate(counts)
        if count
    ]
    x_ticks = [
        Tick(0, _format_bucket_start(timeline, 0)),
        Tick(100, _format_bucket_start(timeline, len(counts) - 1)),
    ]
    return Chart(x_ticks, scale.get_ticks(), bars=bars)


def build_history_chart(history: Sequence[QualitySample], measure: str) -> Chart:
    # Downsample from the end, so that the latest sample is always included.
    samples = history[:: -math.ceil(len(history) / MAX_POINTS)][::-1]
    values = [(sample.position, getattr(sample, measure)) for sample in samples]
    return _build_line_chart(
        {measure: values}, {}, as_percent=measure in ("birth_rate", "largest_share")
    )


def build_k_chart(check: KCheck, **series_names: str) -> Chart:
    """Plot the fields of `check.curve` that `series_names` maps to legend labels.

    Values of k far above the best and the current one are omitted.
    """
    max_k = max(20, 3 * check.best, 2 * (check.current or 0))
    curve = [point for point in check.curve if point.k <= max_k]
    series = {
        name: [(point.k, value) for point in curve if (value := getattr(point, key)) is not None]
        for key, name in series_names.items()
    }
    markers = {check.best: f"best: {check.best}"}
    if check.current and check.current != check.best:
        markers[check.current] = f"now: {check.current}"
    return _build_line_chart(series, markers)


def _build_line_chart(
    series: Mapping[str, Sequence[tuple[int, float]]],
    markers: Mapping[int, str],
    as_percent: bool = False,
) -> Chart:
    xs = [x for values in series.values() for x, _ in values] + list(markers)
    ys = [y for values in series.values() for _, y in values] + [0]
    x_scale, y_scale = (
        LinearScale(min(xs), max(xs), integer_ticks=True),
        LinearScale(min(ys), max(ys)),
    )
    lines = [
        Line(name, [(x_scale(x), round(100 - y_scale(y), 2)) for x, y in values])
        for name, values in series.items()
        if values
    ]
    marker_ticks = [Tick(x_scale(x), label) for x, label in sorted(markers.items())]
    return Chart(x_scale.get_ticks(), y_scale.get_ticks(as_percent), lines, markers=marker_ticks)


def _format_bucket_start(timeline: Timeline, index: int) -> str:
    start = timeline.start + index * timeline.step
    if not timeline.dated:
        return f"document {start:,}"
    return format_date(start) if timeline.step >= DAY_MS else format_datetime(start)


def _abbreviate_number(value: float) -> str:
    for suffix, magnitude in (("M", 1e6), ("k", 1e3)):
        if value >= magnitude:
            return f"{value / magnitude:g}{suffix}"
    return f"{value:g}"
