"""`textshoal report`: findings about a model."""

import argparse
import sys
from pathlib import Path

from textshoal._support.filesystem import check_report_path
from textshoal.cli import loading
from textshoal.cli.output import sanitize_text
from textshoal.connectors.files.destinations import check_file_destination
from textshoal.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", metavar="FILE", help="Also write an .html page or a .json file.")
    parser.add_argument(
        "--overwrite", action="store_true", help="Replace --out even if it is not textshoal output."
    )
    loading.add_source_arguments(parser)


def run(args: argparse.Namespace) -> None:
    if args.out:
        check_report_path(Path(args.out))
        if any(
            Path(args.out).resolve().is_relative_to(Path(source).resolve())
            for source in args.sources
        ):
            raise InputError(f"--out {args.out} is also an input, or lies within one")
        check_file_destination("out", Path(args.out), is_atomic=True, overwrite=args.overwrite)
    report = loading.load_model(args).report()
    if args.out:
        report.save(args.out)
    if args.json:
        sys.stdout.buffer.write(report.to_json().encode() + b"\n")
        return
    for finding in report.findings:
        print(
            sanitize_text(f"{finding.level}: {finding.title}"),
            f"    {sanitize_text(finding.detail)}",
            sep="\n",
        )
