"""`textshoal purge`: erase documents from a stopped run's state directory."""

import argparse
from pathlib import Path

import msgspec

from textshoal._support import logs
from textshoal.cli import flags, output
from textshoal.connectors.kafka.options import KafkaOptions, is_kafka
from textshoal.errors import InputError, StateError
from textshoal.persistence.directory import DirectoryLockedError
from textshoal.persistence.entries import OUTPUT_CHANNELS
from textshoal.persistence.files import LEDGER_FILE, MANIFEST_FILE, contains_run, find_archives
from textshoal.runtime import config
from textshoal.runtime.options import RunOptions
from textshoal.runtime.recorded_outputs import read_recorded_options
from textshoal.runtime.runner import Runner


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s STATE --id ID [--id ID ...] [options]"
    parser.add_argument("state", metavar="STATE", help="The state directory of a stopped run.")
    parser.add_argument(
        "--id", action="append", required=True, help="A document's id. Repeat it for several."
    )
    parser.add_argument("--json", action="store_true", help="Print the result as JSON.")
    parser.add_argument("--config", metavar="FILE", help="The run's TOML file, for [kafka].")
    other_names = set(RunOptions.__struct_fields__) - {*OUTPUT_CHANNELS, "reuse_topics"}
    flags.add_flags(parser, RunOptions, "outputs, by default the last run's", omit=other_names)
    flags.add_flags(parser, KafkaOptions, "Kafka", prefix="kafka-")


def run(args: argparse.Namespace) -> None:
    logs.configure("text")
    try:
        with Runner({}, _create_options(args), source_factory=lambda _: {}) as runner:
            future = runner.purge(args.id)
            runner.run()
    except DirectoryLockedError as error:
        raise StateError(f"{error}; stop it, or send it POST /purge") from None
    result = future.result()
    if args.json:
        output.print_json([result])
        return
    for document_id in result.purged:
        output.print_message(f"purged {document_id}")
    for document_id in result.not_found:
        output.print_message(
            f"no document has the id {document_id}; what remained of any earlier one is erased"
        )


def _create_options(args: argparse.Namespace) -> RunOptions:
    directory = Path(args.state)
    if any((each / MANIFEST_FILE).exists() for each in (directory, directory.resolve().parent)):
        raise InputError(f"{directory} belongs to a sharded run, which cannot be purged")
    if not contains_run(directory):
        raise InputError(f"{directory} is not a state directory: it has no snapshot")
    _, configured = config.load(args.config, {}, {"kafka": flags.get_overrides(args, KafkaOptions)})
    values = read_recorded_options(directory) | flags.get_overrides(args, RunOptions)
    # The marker topic is named after the first topic, so `report` matters only if it is alone.
    if any(is_kafka(values.get(channel, "")) for channel in OUTPUT_CHANNELS):
        values.pop("report", None)
    has_history = bool(find_archives([directory])) or (directory / LEDGER_FILE).exists()
    return msgspec.structs.replace(
        msgspec.convert(values, RunOptions),
        state=args.state,
        archive=has_history,
        kafka=configured.kafka,
    )
