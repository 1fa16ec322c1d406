"""Configures and executes a run, with an optional server or on shards."""

import argparse
import os
import sys
from contextlib import ExitStack
from typing import Any

import msgspec

from textshoal._support import logs
from textshoal.cli import EXIT_INTERRUPTED, flags
from textshoal.cli.output import print_message
from textshoal.clusterer import Clusterer
from textshoal.connectors.files import ReadOptions
from textshoal.connectors.kafka.options import KafkaOptions
from textshoal.consumers import Counters, Runner, RunOptions
from textshoal.errors import TextshoalError
from textshoal.runtime import config
from textshoal.runtime.locations import check_overlaps
from textshoal.settings import Settings


def add_run_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--config", metavar="FILE", help="A TOML file, which flags override.")
    flags.add_flags(parser, RunOptions, "running", omit=["inputs"])
    flags.add_flags(parser, Settings, "clustering", omit=["shard", "shards"])
    flags.add_flags(parser, ReadOptions)
    flags.add_flags(parser, KafkaOptions, "Kafka", prefix="kafka-")


def load_configuration(
    args: argparse.Namespace, inputs: list[str]
) -> tuple[dict[str, Any], RunOptions]:
    """Merge the flags in `args` over the `--config` file."""
    settings = flags.get_overrides(args, Settings)
    flags.recover_embed_input(settings, inputs)
    options = flags.get_overrides(args, RunOptions) | ({"inputs": inputs} if inputs else {})
    sections = {
        "read": flags.get_overrides(args, ReadOptions),
        "kafka": flags.get_overrides(args, KafkaOptions),
    }
    settings, run_options = config.load(args.config, settings, options | sections)
    paths = filter(None, [args.config, *flags.get_option_files(args)])
    check_overlaps(run_options, [("a file of options", path) for path in paths])
    return settings, run_options


def run_and_display(settings: dict[str, Any], options: RunOptions, display_clusters: bool) -> int:
    """Run, and return the exit status.

    `display_clusters` prints the largest clusters at the end, unless a sink uses standard output.
    """
    display_clusters = display_clusters and not writes_to_stdout(options)
    if display_clusters and options.archive is None:
        options = msgspec.structs.replace(options, archive=True)
    counters, model = run_clustering(settings, options, keep_model=display_clusters)
    if not (counters.finished or options.live):
        return EXIT_INTERRUPTED
    if display_clusters and model:
        from textshoal.cli import display

        # Refining now would make the displayed ids disagree with the published ones.
        has_published_ids = (
            options.out
            or options.events
            or options.clusters_out
            or options.final
            or options.state
            or options.report
        )
        if model.settings.refine and not (has_published_ids or options.live):
            model.refine()
        display.print_largest_clusters(model)
    return 0


def run_clustering(
    settings: dict[str, Any], options: RunOptions, keep_model: bool = True
) -> tuple[Counters, Clusterer | None]:
    """Run with progress and a final summary on standard error.

    A sharded run merges its shards into the returned model only with `keep_model`.
    """
    model: Clusterer | None
    with ExitStack() as stack:
        listener = None
        shares_terminal = writes_to_stdout(options) and sys.stdout.isatty()
        reads_terminal = "-" in options.inputs and sys.stdin.isatty()
        if (
            sys.stderr.isatty()
            and options.log == "text"
            and not (shares_terminal or reads_terminal)
        ):
            from textshoal.cli import display

            listener = stack.enter_context(display.show_progress())
        logs.configure(options.log)
        if options.log == "json" or not sys.stderr.isatty():
            os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
        if options.workers or options.scheduler:
            from textshoal import sharding

            counters, model = sharding.run(
                settings, options, on_progress=listener, gather=keep_model
            )
        else:
            runner = stack.enter_context(Runner(settings, options, on_progress=listener))
            if options.serve is not None:
                from textshoal.server import serving

                logs.info(f"serving on {stack.enter_context(serving(runner))}")
            try:
                counters, model = runner.run(), runner.model
            except TextshoalError:
                if runner.counters.batches:
                    _print_summary(runner.counters, options)
                raise
    _print_summary(counters, options)
    return counters, model


def writes_to_stdout(options: RunOptions) -> bool:
    return bool(
        {"-", "/dev/stdout"}
        & {options.out, options.events, options.rejects, options.clusters_out, options.final}
    )


def _print_summary(counters: Counters, options: RunOptions) -> None:
    counts = {
        "documents": counters.documents,
        "reprints": counters.duplicates,
        "replacements": counters.replacements,
        "removals": counters.removals,
        "rejects": counters.rejects,
    }
    if options.log == "json":
        logs.info(
            "done", seconds=round(counters.seconds, 3), unread_times=counters.unread_times, **counts
        )
        return
    summary = ", ".join(
        f"{count:,} {name.removesuffix('s' * (count == 1))}"
        for name, count in counts.items()
        if count or name in ("documents", "rejects")
    )
    prefix = "" if counters.finished or options.live else "stopped after "
    print_message(f"{prefix}{summary} in {counters.seconds:.2f} s")
    if counters.replacements:
        print_message(
            "a document replaces an earlier one with the same id; "
            'if the ids are not unique, --id-field "" keeps every document'
        )
    if counters.unread_times > 1:
        print_message(f"{counters.unread_times:,} documents had a time that could not be read")
    if first_reject := counters.first_reject:
        hint = f"all are in {options.rejects}" if options.rejects else "--rejects FILE keeps all"
        print_message(f"first reject: {first_reject.place}: {first_reject.reason} ({hint})")
