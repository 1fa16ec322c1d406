"""The options of a run, from which flags and TOML keys are derived."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from textshoal.connectors.files import ReadOptions
from textshoal.connectors.kafka.options import KafkaOptions


class RunOptions(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The inputs, outputs and state of a run. Each field's annotation has its description.

    A destination is a file, `-` for standard output, or `kafka://HOST:PORT/TOPIC`.
    """

    inputs: Annotated[
        list[str], Meta(description="Files, directories, -, feed URLs or Kafka addresses.")
    ] = []
    out: Annotated[
        str | None, Meta(description="Destination of assignments: a file, - or a Kafka topic.")
    ] = None
    events: Annotated[str | None, Meta(description="Destination of cluster events.")] = None
    rejects: Annotated[str | None, Meta(description="Destination of invalid records.")] = None
    clusters_out: Annotated[
        str | None, Meta(description="Destination of a row for each changed cluster, keyed by id.")
    ] = None
    publish_moves: Annotated[
        bool, Meta(description="Write a new assignment to --out when a document changes cluster.")
    ] = False
    final: Annotated[
        str | None, Meta(description="A file for every document's cluster after a last refinement.")
    ] = None
    report: Annotated[
        str | None, Meta(description="An .html or .json file, or a Kafka topic, for reports.")
    ] = None
    overwrite: Annotated[
        bool, Meta(description="Replace output files even if they are not textshoal output.")
    ] = False
    report_seconds: Annotated[
        float, Meta(gt=0, description="Seconds between the reports of a live run.")
    ] = 300.0
    state: Annotated[
        str | None, Meta(description="A directory from which the same command resumes.")
    ] = None
    archive: Annotated[
        bool | None,
        Meta(
            description="Keep every document and cluster in SQLite; temporary without --state. "
            "On by default with --state, --serve or --report."
        ),
    ] = None
    archive_days: Annotated[
        Annotated[float, Meta(gt=0, le=10**6)] | None,
        Meta(description="Delete archived documents after this many days of event time."),
    ] = None
    follow: Annotated[bool, Meta(description="Keep waiting for more input.")] = False
    poll_seconds: Annotated[
        float, Meta(gt=0, description="Seconds between the polls of a followed feed.")
    ] = 300.0
    serve: Annotated[
        str | None, Meta(description="HOST:PORT for the dashboard and the HTTP API.")
    ] = None
    workers: Annotated[
        Annotated[int, Meta(ge=1, le=256)] | None,
        Meta(description="Split the run into this many shards, on Dask."),
    ] = None
    scheduler: Annotated[
        str | None, Meta(description="An existing Dask scheduler, in place of a local cluster.")
    ] = None
    merge_seconds: Annotated[
        float, Meta(gt=0, description="Seconds between the merge rounds of live shards.")
    ] = 10.0
    reshard: Annotated[
        bool, Meta(description="Change a stopped Kafka run's number of shards to --workers.")
    ] = False
    reuse_topics: Annotated[
        bool, Meta(description="Let a new run append to Kafka topics that hold earlier output.")
    ] = False
    log: Annotated[Literal["text", "json"], Meta(description="Format of the log lines.")] = "text"
    read: ReadOptions = msgspec.field(default_factory=ReadOptions)
    kafka: KafkaOptions = msgspec.field(default_factory=KafkaOptions)

    @property
    def uses_archive(self) -> bool:
        """Whether the run has an archive."""
        if self.archive is None:
            return bool(self.state or self.serve or self.report or self.archive_days)
        return self.archive

    @property
    def live(self) -> bool:
        """Whether the run continues until it is stopped."""
        return self.follow or self.serve is not None
