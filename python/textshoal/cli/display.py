"""Styled terminal output. Document text is always a `Text`, and never parsed as markup."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import NoReturn

from rich.console import Console
from rich.table import Table
from rich.text import Text

from textshoal.cli.output import sanitize_text
from textshoal.clusterer import Clusterer
from textshoal.report.formatting import format_count, format_date, format_date_range
from textshoal.results import Cluster, Member
from textshoal.runtime.counters import Counters
from textshoal.runtime.runner import ProgressListener


class _Console(Console):
    def on_broken_pipe(self) -> NoReturn:
        raise BrokenPipeError


def create_console() -> Console:
    return _Console(
        markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else 120
    )


def format_line(*parts: tuple[object, str], indent: int = 0) -> Text:
    """Join (text, style) pairs into one line, truncated at the terminal width."""
    segments = [Text(sanitize_text(text), style) for text, style in parts if text not in (None, "")]
    return Text.assemble(" " * indent, Text("  ").join(segments), no_wrap=True, overflow="ellipsis")


def print_lines(lines: Iterable[Text]) -> None:
    console = create_console()
    for text in lines:
        console.print(text, no_wrap=True, overflow="ellipsis")


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(box=None, pad_edge=False)
    for index, name in enumerate(columns):
        table.add_column(Text(sanitize_text(name)), justify="right" if index else "left")
    for row in rows:
        table.add_row(*(Text(sanitize_text(cell)) for cell in row))
    create_console().print(table)


def format_cluster(cluster: Cluster, example_count: int = 3) -> Iterator[Text]:
    duplicate_count = cluster.size - cluster.distinct
    metadata = [
        format_count(cluster.size, "document"),
        *([format_count(duplicate_count, "reprint")] if duplicate_count else []),
    ]
    if cluster.match_count is not None:
        metadata.insert(0, f"{cluster.match_count:,} selected")
    if cluster.first_time is not None and cluster.last_time is not None:
        metadata.append(format_date_range(cluster.first_time, cluster.last_time))
    label = ", ".join(cluster.terms[:5])
    yield format_line((f"#{cluster.id}", "cyan"), (label, "bold"), (" · ".join(metadata), "dim"))
    for member in (cluster.matches or cluster.examples)[:example_count]:
        yield format_line((member.headline, ""), indent=4)


def format_member(member: Member) -> Text:
    date = None if member.time is None else format_date(member.time)
    duplicate_note = member.duplicate_of and f"reprint of {member.duplicate_of}"
    parts = (date, "dim"), (member.headline, ""), (member.id, "cyan"), (duplicate_note, "dim")
    return format_line(*parts, indent=4)


def print_clusters(clusters: Iterable[Cluster]) -> None:
    print_lines(text for cluster in clusters for text in (*format_cluster(cluster), Text()))


def print_largest_clusters(model: Clusterer, limit: int = 10) -> None:
    stats = model.stats()
    cluster_count = stats.clusters + stats.expired
    if clusters := model.clusters(limit, expired=True):
        noun = ("story", "stories") if model.settings.k is None else ("topic", "topics")
        prefix = f"The {limit} largest of " if cluster_count > limit else ""
        print_lines(
            [Text(), format_line((prefix + format_count(cluster_count, *noun), "bold")), Text()]
        )
        print_clusters(clusters)


@contextmanager
def show_progress() -> Iterator[ProgressListener]:
    """Yield a listener that updates a transient status line on standard error."""
    with Console(stderr=True).status("Reading") as status:

        def update_status(counters: Counters) -> None:
            rate = counters.documents / max(counters.seconds, 1e-3)
            parts = [format_count(counters.documents, "document"), f"{rate:,.0f} a second"]
            parts += [format_count(counters.rejects, "reject")] if counters.rejects else []
            parts += [f"{counters.lag:,} behind"] if counters.lag else []
            status.update(" · ".join(parts))

        yield update_status
