"""Classification and validation of the input and output locations of a run."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

import msgspec

from textshoal._support.filesystem import check_report_path
from textshoal.connectors.feeds.locations import is_feed
from textshoal.connectors.files.destinations import check_file_destination, format_flag
from textshoal.connectors.files.output_format import OutputFormat
from textshoal.connectors.files.sink import is_stream
from textshoal.connectors.kafka.options import is_kafka, parse_address
from textshoal.errors import InputError
from textshoal.persistence.entries import OUTPUT_CHANNELS, OutputChannel
from textshoal.runtime.options import RunOptions

type SourceKind = Literal["files", "feeds", "kafka"]


def get_source_kind(location: str) -> SourceKind:
    if is_kafka(location):
        return "kafka"
    return "feeds" if is_feed(location) else "files"


def get_destinations(options: RunOptions) -> dict[str, str]:
    """Return the location of each output that is set, by option name."""
    values = msgspec.structs.asdict(options)
    return {name: values[name] for name in (*OUTPUT_CHANNELS, "final", "report") if values[name]}


def get_file_destinations(options: RunOptions) -> dict[OutputChannel, str]:
    """Return the location of each channel that goes to a file or a pipe."""
    destinations = get_destinations(options)
    return {
        channel: destinations[channel]
        for channel in OUTPUT_CHANNELS
        if channel in destinations and not is_kafka(destinations[channel])
    }


def check_locations(options: RunOptions, *, requires_input: bool = True) -> None:
    """Raise `InputError` for an output that is not writable, or that would destroy a file."""
    if requires_input and not options.inputs and not options.serve:
        raise InputError("there is no input: name a file, a directory, -, a feed or a Kafka topic")
    if not options.uses_archive and options.archive_days:
        raise InputError("--archive-days needs the archive: leave out --no-archive")
    if not options.uses_archive and options.final and options.state:
        raise InputError("--final with --state needs the archive: leave out --no-archive")
    destinations = get_destinations(options)
    for name, location in destinations.items():
        _check_destination_kind(name, location)
    check_overlaps(options, [("an input", location) for location in options.inputs])
    for name, location in destinations.items():
        if not is_kafka(location) and not is_stream(location):
            is_atomic = name not in OUTPUT_CHANNELS
            check_file_destination(
                name, Path(location), is_atomic=is_atomic, overwrite=options.overwrite
            )


def check_overlaps(options: RunOptions, inputs: Iterable[tuple[str, str]]) -> None:
    """Raise `InputError` if an output is another output or one of `inputs`, or is inside one.

    `inputs` are (description, location) pairs.
    """
    used_locations = list(inputs)
    state = {"state": options.state} if options.state else {}
    for name, location in (get_destinations(options) | state).items():
        if not is_kafka(location) and is_stream(location):
            continue
        for description, used_location in used_locations:
            if _overlaps(location, used_location):
                raise InputError(
                    f"{format_flag(name)} {location} is also {description}, or is inside it"
                )
        if not is_kafka(location):
            used_locations.append((format_flag(name), location))


def _check_destination_kind(name: str, location: str) -> None:
    if is_kafka(location) and name != "final":
        if len(parse_address(location).topics) > 1:
            raise InputError(f"{format_flag(name)} takes one topic, not {location}")
        return
    path = Path(location)
    if "://" in location or path.is_dir():
        raise InputError(f"{format_flag(name)} cannot write to {location}: name a file")
    if name == "report":
        check_report_path(path)
    else:
        OutputFormat(path, name)


def _overlaps(output: str, other: str) -> bool:
    if is_kafka(output) or is_kafka(other):
        if not (is_kafka(output) and is_kafka(other)):
            return False
        address, other_address = parse_address(output), parse_address(other)
        is_same_cluster = address.servers == other_address.servers
        return is_same_cluster and address.topics[0] in other_address.topics
    path = Path(output).resolve()
    if other == "-":
        return path.exists() and os.path.samestat(path.stat(), os.fstat(0))
    if path.exists() and Path(other).exists() and path.samefile(other):
        return True
    return path.is_relative_to(Path(other).resolve())
