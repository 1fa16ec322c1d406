"""`textshoal run`: cluster files, feeds or Kafka topics."""

import argparse
import sys

import msgspec

from textshoal._support import logs
from textshoal.cli.execution import (
    add_run_options,
    load_configuration,
    run_and_display,
    writes_to_stdout,
)
from textshoal.errors import TextshoalError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s INPUT... [options]"
    parser.add_argument(
        "inputs",
        nargs="*",
        metavar="INPUT",
        help="A file, a directory, - for standard input, a feed URL or kafka://HOST:PORT/TOPIC.",
    )
    add_run_options(parser)


def run(args: argparse.Namespace) -> int:
    settings, options = load_configuration(args, args.inputs)
    is_terminal = sys.stdout.isatty()
    if not (is_terminal or options.out or options.serve or writes_to_stdout(options)):
        options = msgspec.structs.replace(options, out="-")
    try:
        return run_and_display(settings, options, display_clusters=is_terminal)
    except TextshoalError as error:
        if options.log == "text":
            raise
        logs.error(str(error))
        return 1
