"""`textshoal predict`: assign new documents without modifying the model."""

import argparse
import sys
from typing import Any

from textshoal.cli import flags, loading
from textshoal.cli.output import print_message
from textshoal.clusterer import Clusterer
from textshoal.connectors.files import ReadOptions


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s MODEL INPUT... [options]"
    parser.add_argument("model", metavar="MODEL", help="A state directory or a saved model.")
    parser.add_argument("inputs", nargs="+", metavar="INPUT", help="A file, a directory or -.")
    flags.add_flags(parser, ReadOptions)


def run(args: argparse.Namespace) -> None:
    # Predictions do not depend on the order, so they keep that of the inputs.
    overrides: dict[str, Any] = {"input_order": "given"} | flags.get_overrides(args, ReadOptions)
    options = ReadOptions(**overrides)
    model = Clusterer.load(args.model)
    for batch in loading.read_batches(args.inputs, options):
        assignments = model.predict(batch)
        sys.stdout.buffer.write(assignments.assignment_lines())
        sys.stdout.buffer.flush()
        for reject in assignments.rejects:
            print_message(f"reject: {reject.place}: {reject.reason}")
