"""`textshoal train`: fit the story scorer to labelled streams."""

import argparse
import os
from dataclasses import replace
from pathlib import Path

from textshoal._support.filesystem import write_atomically
from textshoal.cli import flags, output
from textshoal.connectors.files import ReadOptions
from textshoal.errors import InputError
from textshoal.settings import Settings

_SCORER_PREFIX = b'{"features":["term_cosine"'


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", nargs="+", metavar="INPUT", help="A labelled stream, or a directory of them.")
    add("--out", required=True, metavar="FILE", help="The scorer file to write, for --scorer.")
    add("--overwrite", action="store_true", help="Replace FILE even if it is not a scorer.")
    add(
        "--background",
        action="append",
        default=[],
        metavar="INPUT",
        help="A dated stream of other events, whose labels are ignored. May be repeated.",
    )
    add("--embed", metavar="MODEL", help="Also train for vectors, with this embedding model.")
    add(
        "--from-scratch",
        action="store_true",
        help="Start from random weights, not from the built-in scorer.",
    )
    add(
        "--rounds",
        type=flags.parse_positive_int,
        default=4,
        metavar="N",
        help="Rounds of clustering and fitting. Default: 4.",
    )
    add("--seed", type=int, default=0, metavar="N", help="Seed of every random choice. Default: 0.")
    flags.add_flags(parser, ReadOptions)


def run(args: argparse.Namespace) -> None:
    import numpy as np

    from textshoal import training
    from textshoal.cli import display

    destination = Path(args.out)
    _check_destination(destination, args.overwrite)
    options = ReadOptions(**flags.get_overrides(args, ReadOptions))
    corpora = training.read_corpora(args.inputs, options)
    backgrounds = [
        replace(stream, labels=np.full(len(stream), -1))
        for stream in training.read_corpora(args.background, options).values()
    ]
    scorer = training.train_scorer(
        [*corpora.values(), *backgrounds],
        from_scratch=args.from_scratch,
        embed=args.embed,
        rounds=args.rounds,
        seed=Settings.parse({"seed": args.seed}).seed,
        on_progress=output.print_message,
    )
    write_atomically(destination, scorer)
    output.print_message(
        f"wrote {destination}; B-cubed F1 on the training data, which flatters it:"
    )
    rows = (
        [path, *(f"{training.evaluate_scorer(corpus, weights):.3f}" for weights in (None, scorer))]
        for path, corpus in corpora.items()
        if corpus.is_labelled.any()
    )
    display.print_table(["input", "built-in", "trained"], rows)


def _check_destination(path: Path, overwrite: bool) -> None:
    """Fail before the training, which takes minutes."""
    if path.is_dir() or not os.access(path.parent, os.W_OK):
        raise InputError(f"{path} cannot be written: expected a file in a writable directory")
    if path.is_file() and not overwrite:
        with path.open("rb") as file:
            if not file.read(len(_SCORER_PREFIX)).startswith(_SCORER_PREFIX):
                raise InputError(
                    f"{path} exists and is not a scorer; give --overwrite to replace it"
                )
