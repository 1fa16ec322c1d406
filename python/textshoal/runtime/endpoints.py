"""Creates the sources and sinks that the options of a run name."""

from collections.abc import Mapping
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from textshoal.connectors.files import open_files
from textshoal.connectors.files.final import FinalSink
from textshoal.connectors.files.sink import FileSink, LineSink, StreamSink, is_stream
from textshoal.connectors.kafka.options import is_kafka, parse_address
from textshoal.connectors.sink import Sink
from textshoal.connectors.source import Source
from textshoal.errors import require_extra
from textshoal.persistence import Recovery
from textshoal.persistence.entries import OutputChannel
from textshoal.runtime.archiving import ArchiveSink
from textshoal.runtime.locations import get_destinations, get_file_destinations, get_source_kind
from textshoal.runtime.options import RunOptions


def create_sources(options: RunOptions, part: tuple[int, int] = (0, 1)) -> dict[str, Source]:
    """Return one source for each kind of input. `part` is the shard index and the shard count."""
    sources: dict[str, Source] = {}
    for kind in dict.fromkeys(map(get_source_kind, options.inputs)):
        locations = [location for location in options.inputs if get_source_kind(location) == kind]
        if kind == "kafka":
            with require_extra("kafka"):
                from textshoal.connectors.kafka.source import KafkaSource
            sources[kind] = KafkaSource(
                locations,
                options.kafka,
                options.read.create_mapping(),
                follow=options.follow,
                is_live=options.live,
                use_keys_as_ids=options.read.id_field != "",
                group=_get_consumer_group(options),
                state_directory=Path(options.state) if options.state else None,
                shard=part,
            )
        elif kind == "feeds":
            with require_extra("feeds"):
                from textshoal.connectors.feeds.source import FeedSource
            sources[kind] = FeedSource(
                locations,
                follow=options.live,
                poll_seconds=options.poll_seconds,
                mapping=options.read.create_mapping(),
            )
        else:
            sources[kind] = open_files(locations, options.read, follow=options.follow, shard=part)
    return sources


def _get_consumer_group(options: RunOptions) -> str | None:
    """A replay without state has no group, so that it writes nothing to the cluster."""
    if options.kafka.group:
        return options.kafka.group
    if options.out and is_kafka(options.out):
        return f"textshoal-{parse_address(options.out).topics[0]}"
    return f"textshoal-{Path(options.state).resolve().name}" if options.state else None


def open_output_sinks(
    options: RunOptions, recovery: Recovery[Any], resources: ExitStack
) -> dict[str, Sink]:
    """Return the sinks of the destinations in `options`. They close with `resources`."""
    sinks: dict[str, Sink] = {}
    checkpoints = recovery.checkpoint.sink_checkpoints
    destinations = get_destinations(options)
    if topics := {name: location for name, location in destinations.items() if is_kafka(location)}:
        with require_extra("kafka"):
            from textshoal.connectors.kafka.sink import KafkaSink
        kafka_sink = KafkaSink(
            topics, options.kafka, recovery, reuse_topics=options.reuse_topics, is_live=options.live
        )
        sinks["kafka"] = resources.enter_context(closing(kafka_sink))
    sinks |= open_file_sinks(options, checkpoints, recovery.committed_sequence, resources)
    return sinks


def open_sinks(
    options: RunOptions, recovery: Recovery[Any], resources: ExitStack
) -> dict[str, Sink]:
    """Return the sinks by name, in delivery order. They close with `resources`."""
    sinks = open_output_sinks(options, recovery, resources)
    if options.uses_archive:
        sinks["archive"] = resources.enter_context(closing(ArchiveSink(options, recovery)))
    elif options.final:
        sinks["final"] = FinalSink()
    return sinks


def open_file_sinks(
    options: RunOptions,
    checkpoints: Mapping[str, Any],
    committed_sequence: int,
    resources: ExitStack,
) -> dict[str, LineSink]:
    """Return a sink for each channel that goes to a file or a pipe, named after the channel."""
    sinks: dict[str, LineSink] = {}
    for channel, location in get_file_destinations(options).items():
        extra_columns = _list_extra_columns(options, channel)
        if is_stream(location):
            sinks[channel] = StreamSink(location, channel, committed_sequence, extra_columns)
        else:
            checkpoint = checkpoints.get(channel)
            is_new_run = not (checkpoint or committed_sequence)
            sinks[channel] = FileSink(
                Path(location),
                channel,
                checkpoint,
                truncate=not options.state or (options.overwrite and is_new_run),
                overwrite=options.overwrite,
                extra_columns=extra_columns,
            )
        resources.callback(sinks[channel].close)
    return sinks


def _list_extra_columns(options: RunOptions, channel: OutputChannel) -> list[str]:
    columns = ["moved"] if options.publish_moves and channel == "out" else []
    if channel in ("out", "clusters_out"):
        columns += [f"fields.{name}" for name in dict.fromkeys(options.read.keep_fields)]
    return columns
