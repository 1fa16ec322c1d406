"""`textshoal check-k`: the prediction-strength curve."""

import argparse

from textshoal.cli import flags, loading, output
from textshoal.report.formatting import format_decimal


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--max-k", type=flags.parse_positive_int, metavar="N", help="The largest k to try."
    )
    loading.add_source_arguments(parser)


def run(args: argparse.Namespace) -> None:
    from textshoal.cli import display

    check = loading.load_model(args, needs_history=False).check_k(args.max_k)
    if args.json:
        output.print_json([check])
        return
    rows = [
        (point.k, *map(format_decimal, (point.score, point.tibshirani, point.fpf)))
        for point in check.curve
    ]
    display.print_table(["k", "score", "Tibshirani", "FPF"], rows)
    print(f"Best k: {check.best}" + (f" (now {check.current})" if check.current else ""))
