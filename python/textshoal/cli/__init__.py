"""The `textshoal` command."""

import argparse
import importlib
import io
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from textshoal import __version__
from textshoal.cli.output import print_message
from textshoal.errors import TextshoalError

EXIT_INTERRUPTED = 130
EXIT_BROKEN_PIPE = 141

SUBCOMMANDS = {
    "demo": "Cluster a bundled sample of news.",
    "run": "Cluster files, feeds or Kafka topics.",
    "clusters": "List or search clusters, or list one's documents.",
    "predict": "Predict the cluster of each new document.",
    "report": "Report on cluster quality, as text or HTML.",
    "check-k": "Score each number of topics.",
    "tree": "Arrange the clusters under themes.",
    "purge": "Erase documents from a state directory.",
    "compare": "Compare the batch methods on a file.",
    "train": "Fit the story scorer to labelled streams.",
}
"""Each has a module in `subcommands`, which is imported only when it is invoked."""


class _ArgumentParser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        print_message(f"{message} (see {self.prog} --help)")
        raise SystemExit(2)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status.

    Args:
        arguments: The arguments after the program name. Defaults to those of `sys.argv`.
    """
    try:
        status = _run_subcommand(list(sys.argv[1:] if arguments is None else arguments))
        sys.stdout.flush()
    except BrokenPipeError:
        # Python flushes standard output again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return EXIT_BROKEN_PIPE
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED
    except TextshoalError as error:
        print_message(f"error: {error}")
    except OSError as error:
        location = f"{error.filename}: " if error.filename else ""
        print_message(f"error: {location}{error.strerror or error}")
    except MemoryError:
        print_message("error: out of memory; reduce --window or --max-terms")
    else:
        return status or 0
    return 1


def _run_subcommand(arguments: list[str]) -> int | None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    parser = _ArgumentParser(
        prog="textshoal", description="Cluster live news and document streams."
    )
    parser.add_argument("--version", action="version", version=f"textshoal {__version__}")
    subparsers = parser.add_subparsers(dest="command", metavar="COMMAND", title="commands")
    for name, summary in SUBCOMMANDS.items():
        subparsers.add_parser(name, help=summary)
    name = parser.parse_args(arguments[:1] or ["--help"]).command or parser.error("no command")
    subcommand = importlib.import_module(f"{__name__}.subcommands.{name.replace('-', '_')}")
    subcommand_parser = _ArgumentParser(
        prog=f"textshoal {name}", description=SUBCOMMANDS[name], allow_abbrev=False
    )
    subcommand.add_arguments(subcommand_parser)
    status: int | None = subcommand.run(subcommand_parser.parse_intermixed_args(arguments[1:]))
    return status
