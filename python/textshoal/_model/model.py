"""Commands, merging and serialization of a model."""

import threading
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import msgspec

from textshoal import _core
from textshoal._model.engine_settings import encode_engine_settings, read_scorer_file
from textshoal._model.reader import ModelReader
from textshoal._model.timer import MaintenanceTimer
from textshoal._support.validation import check_threads
from textshoal.commands import (
    ApplyMergePlan,
    BeginMaintenance,
    CombineClusterRows,
    Command,
    Configure,
    ConfigureOutputs,
    EraseTraces,
    FinishMaintenance,
    Ingest,
    MergeClusterIds,
    MergeModel,
    PublishClusters,
    Refine,
    RepublishMemberships,
    ReserveIdentifiers,
)
from textshoal.errors import InputError, StateError
from textshoal.records import FieldOptions, as_batch
from textshoal.results import Assignments
from textshoal.settings import Settings

if TYPE_CHECKING:
    from textshoal.embedding import Embedder


class _Metadata(msgspec.Struct):
    """The Python side of a saved model. The field names are stored."""

    settings: Settings
    embedder: str | None = None
    field_options: FieldOptions | None = None
    archive_id: str | None = None


class Model(ModelReader):
    """An engine with its settings and embedder. Any thread may call its methods."""

    _embedder_identity: str | None
    _field_options: FieldOptions | None
    _archive_id: str | None
    """The `owner` of the archive file that belongs to this model."""

    def __init__(self, **settings: Any) -> None:
        names = settings.keys() & FieldOptions.__struct_fields__
        field_values = {name: settings.pop(name) for name in names}
        parsed = Settings.parse(settings)
        self._initialize(
            _core.Engine(
                encode_engine_settings(parsed, read_scorer_file(parsed.scorer)), parsed.threads
            ),
            parsed,
        )
        self._field_options = self._resolve_field_options(field_values)
        if parsed.embed:
            self._embedder_identity = self._embedder.identity

    def _initialize(self, engine: _core.Engine, settings: Settings) -> None:
        self.settings = settings
        self._engine = engine
        self._embedder_identity = None
        self._field_options = None
        self._archive_id = None
        self._write_lock = threading.RLock()
        self._timer = MaintenanceTimer(engine, settings)

    @property
    def maintenance_seconds(self) -> float:
        """The time for which maintenance and commands have blocked ingestion in this process."""
        return self._engine.maintenance_seconds

    @cached_property
    def _embedder(self) -> Embedder:
        from textshoal.embedding import Embedder

        settings = self.settings
        return Embedder(
            str(settings.embed), settings.threads, self._embedder_identity, settings.embed_prefix
        )

    def embed_batch(self, batch: _core.Batch) -> _core.Batch:
        """Return `batch` with a vector for each document, if the `embed` setting is set."""
        return self._embedder.embed(batch) if self.settings.embed else batch

    def _resolve_field_options(self, values: dict[str, Any]) -> FieldOptions | None:
        """Apply `values` to the model's field options. None means the defaults."""
        if not values:
            return self._field_options
        return (self._field_options or FieldOptions()).update(values)

    def predict(self, documents: Any, **field_options: Any) -> Assignments:
        """Return the cluster that each document would join, or -1, without changing the model.

        Args:
            documents: Strings, mappings, a table or a matrix of vectors.
            field_options: As for `Clusterer.add`.
        """
        batch = as_batch(documents, self._resolve_field_options(field_options))
        return Assignments(self._engine.predict(self.embed_batch(batch)))

    def validate_command(self, command: Command) -> None:
        """Raise `InputError` if `execute` would refuse `command`. The model does not change."""
        if isinstance(command, Ingest) and isinstance(command.batch, _core.Batch):
            return
        try:
            self._engine.validate_command(self._convert_command(command))
        except InputError:
            raise
        except (TypeError, ValueError, OverflowError) as error:
            raise InputError(f"{type(command).__name__} is invalid: {error}") from None

    def execute(self, command: Command) -> Assignments:
        """Apply `command`. The batch of an `Ingest` must have passed through `embed_batch`."""
        ingest = command if isinstance(command, Ingest) else None
        with self._write_lock, self._collect_result(ingest) as result:
            if isinstance(command, Ingest):
                # The engine returns at intervals, so that Python can run signal handlers.
                while not self._engine.add(command.batch, result):
                    pass
            else:
                self._engine.execute(self._convert_command(command), result)
            if isinstance(command, Configure):
                self.settings = self._apply_configuration(command)
            self._timer.restart_after_maintenance()
        return Assignments(result)

    def _collect_result(self, ingest: Ingest | None) -> AbstractContextManager[_core.BatchResult]:
        """Provide the result of one change. `ingest` is None for any other command."""
        # A replayed entry needs what the archive said when it was logged.
        if ingest and ingest.archived_documents is not None:
            return nullcontext(_core.BatchResult.with_history(ingest.archived_documents))
        return nullcontext(_core.BatchResult())

    def _convert_command(self, command: Command) -> _core.Command:
        match command:
            case Refine():
                return _core.Command.refine()
            case BeginMaintenance():
                return _core.Command.begin_maintenance()
            case FinishMaintenance():
                return _core.Command.finish_maintenance()
            case Configure(
                float() | int() | None as strictness, str() | None, str() | None as scorer
            ):
                self._apply_configuration(command)
                return _core.Command.configure(strictness, scorer)
            case ApplyMergePlan(bytes(plan)):
                return _core.Command.apply_merge_plan(plan)
            case MergeModel(bytes(data)):
                return self._create_merge_command([Model.from_bytes(data, threads=1)])
            case ReserveIdentifiers(int(cluster_count), int(event_count)):
                return _core.Command.reserve_identifiers(cluster_count, event_count)
            case MergeClusterIds(tuple(pairs)):
                return _core.Command.merge_cluster_ids(pairs)
            case ConfigureOutputs(tuple(cluster_consumers), bool(publish_moves)):
                return _core.Command.configure_outputs(cluster_consumers, publish_moves)
            case PublishClusters():
                return _core.Command.publish_clusters()
            case CombineClusterRows(bytes(lines)):
                return _core.Command.combine_cluster_rows(lines)
            case EraseTraces(tuple(document_ids)):
                return _core.Command.erase_traces(document_ids)
            case RepublishMemberships(int(start_position), tuple(document_ids)):
                return _core.Command.republish_memberships(start_position, document_ids)
            case _:
                raise InputError(
                    f"expected a batch or a valid textshoal.commands object, not {command!r:.80}"
                )

    def create_configure_command(self, values: Mapping[str, Any]) -> Configure:
        """Return a valid command that sets `strictness` and `scorer`, if `values` has them."""
        settings = Settings.parse(msgspec.structs.asdict(self.settings) | dict(values))
        command = Configure(
            settings.strictness if "strictness" in values else None,
            settings.scorer,
            (read_scorer_file(settings.scorer) or "") if "scorer" in values else None,
        )
        self.validate_command(command)
        return command

    def is_changed_by(self, command: Configure) -> bool:
        """Return whether `command` differs from the current strictness or scorer."""
        has_same_strictness = command.strictness in (None, self.settings.strictness)
        has_same_scorer = command.scorer_json in (None, self._engine.get_scorer() or "")
        return not (has_same_strictness and has_same_scorer)

    def _apply_configuration(self, command: Configure) -> Settings:
        """Return the settings after `command`, or raise `InputError` if they are invalid."""
        values = msgspec.structs.asdict(self.settings)
        if command.strictness is not None:
            values["strictness"] = command.strictness
        if command.scorer_json is not None:
            values["scorer"] = command.scorer_path or None
        return Settings.parse(values)

    def get_due_command(self) -> Command | None:
        """Return the maintenance command that is due by the wall clock, for the caller to log."""
        return self._timer.get_due_command()

    def get_output_configuration(self) -> ConfigureOutputs:
        """Return the optional outputs that results have."""
        cluster_consumers, publish_moves = self._engine.get_output_options()
        return ConfigureOutputs(tuple(cluster_consumers), publish_moves)

    def has_unpublished_clusters(self) -> bool:
        """Return whether `PublishClusters` would publish a row."""
        return self._engine.has_unpublished_clusters()

    def merge(self, *others: Model) -> Assignments:
        """Add the documents of other models, and merge clusters of the same story or topic.

        Args:
            others: Models with compatible settings. They do not change.

        Returns:
            A result whose `events` are the changes.
        """
        command = self._create_merge_command(others)
        with self._write_lock, self._collect_result(None) as result:
            self._engine.execute(command, result)
        return Assignments(result)

    def _create_merge_command(self, others: Iterable[Model]) -> _core.Command:
        engines = []
        for other in others:
            if not isinstance(other, Model):
                raise InputError(f"merge takes Clusterer objects, not {type(other).__name__}")
            if other is self:
                raise InputError("cannot merge a model with itself")
            if other._embedder_identity != self._embedder_identity:
                raise InputError("cannot merge models that differ in their embedding model")
            engines.append(other._engine)
        return _core.Command.merge_models(engines)

    def create_shard_summary(self) -> bytes:
        """Serialize this shard's cluster sizes and centroids, for `create_merge_plan`."""
        return self._engine.create_shard_summary()

    def resolve_merged_ids(self, assignment_lines: bytes) -> bytes:
        """Replace each merged cluster id in `assignment_lines` with the id that it resolves to."""
        return self._engine.resolve_merged_ids(assignment_lines)

    def to_bytes(self) -> bytes:
        """Serialize the model, in the format of a saved file."""
        settings = msgspec.structs.replace(self.settings, threads=None)
        metadata = msgspec.json.encode(
            _Metadata(settings, self._embedder_identity, self._field_options, self._archive_id)
        )
        with self._write_lock:
            return self._engine.to_bytes(metadata)

    @classmethod
    def from_bytes(cls, data: bytes, threads: int | None = None) -> Self:
        """Deserialize a model.

        Args:
            data: A result of `to_bytes`.
            threads: The number of worker threads, or None for all cores.
        """
        if not isinstance(data, bytes | bytearray | memoryview):
            raise InputError(f"data must be bytes, not {type(data).__name__}")
        threads = check_threads(threads)
        engine, encoded_metadata = _core.Engine.from_bytes(bytes(data), threads)
        try:
            metadata = msgspec.json.decode(encoded_metadata, type=_Metadata)
        except msgspec.DecodeError as error:
            raise StateError(f"the model's settings are damaged: {error}") from None
        model = cls.__new__(cls)
        model._initialize(engine, msgspec.structs.replace(metadata.settings, threads=threads))
        model._embedder_identity = metadata.embedder
        model._field_options = metadata.field_options
        model._archive_id = metadata.archive_id
        return model


def get_engine_identity() -> dict[str, str]:
    """Return the versions of the components that a log needs, to reproduce its output."""
    return {"analyzer": _core.ANALYZER_IDENTITY, "scorer": _core.SCORER_IDENTITY}


def create_merge_plan(summaries: Iterable[bytes]) -> bytes:
    """Match the clusters of all shards' `summaries`, and return the plan for `ApplyMergePlan`."""
    return _core.Engine.create_merge_plan(list(summaries))
