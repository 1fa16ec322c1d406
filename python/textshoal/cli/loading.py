"""Loading of models and input batches, for the read-only subcommands."""

import argparse
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

from textshoal._core import Batch
from textshoal.cli import execution, flags
from textshoal.clusterer import Clusterer
from textshoal.connectors.files import ReadOptions, open_files
from textshoal.errors import InputError
from textshoal.persistence.files import is_state_directory
from textshoal.runtime import config
from textshoal.settings import Settings

_MODEL_MAGIC = b"TXSHOAL\0"


def add_source_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s SOURCE... [options]"
    parser.add_argument(
        "sources",
        nargs="*",
        metavar="SOURCE",
        help="A state directory, a saved model, or inputs to cluster first.",
    )
    parser.add_argument("--json", action="store_true", help="Print JSON.")
    flags.add_flags(parser, Settings, "clustering of inputs", omit=["shard", "shards"])
    flags.add_flags(parser, ReadOptions, "reading of inputs")


def load_model(args: argparse.Namespace, *, needs_history: bool = True) -> Clusterer:
    """Open the stored model in `args.sources`, or cluster and refine the inputs there.

    With `needs_history`, those inputs go to a temporary archive.
    """
    settings = flags.get_overrides(args, Settings)
    flags.recover_embed_input(settings, args.sources)
    if any(map(_is_stored_model, args.sources)):
        if len(args.sources) > 1 or settings.keys() - {"threads"}:
            raise InputError(
                "a state directory or a saved model must be the only SOURCE, "
                "and takes no clustering flag except --threads"
            )
        return Clusterer.load(args.sources[0], Settings.parse(settings).threads)
    options = {
        "inputs": args.sources,
        "read": flags.get_overrides(args, ReadOptions),
        "archive": needs_history,
    }
    counters, model = execution.run_clustering(*config.load(None, settings, options))
    if not (counters.finished and model):
        raise KeyboardInterrupt
    if model.settings.refine:
        model.refine()
    return model


def _is_stored_model(name: str) -> bool:
    path = Path(name)
    if not path.is_file():
        return path.is_dir() and is_state_directory(path)
    with path.open("rb") as file:
        return file.read(len(_MODEL_MAGIC)) == _MODEL_MAGIC


def read_batches(paths: Sequence[str], options: ReadOptions) -> Iterator[Batch]:
    with closing(open_files(paths, options)) as source:
        source.open(None)
        while chunk := source.read(0.1):
            if len(chunk.batch):
                yield chunk.batch
