"""`textshoal tree`: the hierarchy of themes."""

import argparse
from collections.abc import Iterator

from textshoal.cli import flags, loading, output
from textshoal.views import Theme


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--limit",
        type=flags.parse_positive_int,
        default=50,
        metavar="N",
        help="Largest clusters: 50.",
    )
    add("--live", action="store_true", help="Omit expired stories.")
    loading.add_source_arguments(parser)


def run(args: argparse.Namespace) -> None:
    from textshoal.cli import display

    root = loading.load_model(args).tree(args.limit, expired=not args.live)
    if args.json:
        output.print_json([root])
        return
    display.print_lines(
        display.format_line(
            (None if theme.cluster is None else f"#{theme.cluster}", "cyan"),
            (", ".join(theme.terms[:5]), "bold" if theme.children else ""),
            (f"({theme.size:,})", "dim"),
            indent=2 * depth,
        )
        for depth, theme in _walk_preorder(root)
    )


def _walk_preorder(root: Theme) -> Iterator[tuple[int, Theme]]:
    stack = [(0, root)] if root.size else []
    while stack:
        depth, theme = stack.pop()
        yield depth, theme
        stack += [(depth + 1, child) for child in reversed(theme.children)]
