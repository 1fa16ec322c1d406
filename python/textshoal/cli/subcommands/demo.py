"""`textshoal demo`: a run on the bundled sample."""

import argparse

from textshoal.cli import execution
from textshoal.cli.output import print_message
from textshoal.sample import PATH


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [options of textshoal run]"
    execution.add_run_options(parser)


def run(args: argparse.Namespace) -> int:
    settings, options = execution.load_configuration(args, [str(PATH)])
    if options.log == "text":
        print_message(f"clustering invented, model-written news from {PATH}")
    return execution.run_and_display(settings, options, display_clusters=True)
