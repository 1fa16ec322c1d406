"""The operations that change a model. Its state is a function of its settings and its commands.

To add a command, define it here, convert it in `Model._convert_command`, and give it a
stored form in `persistence.schema_v2`.
"""

from dataclasses import dataclass, field

from textshoal._core import Batch


@dataclass(frozen=True, slots=True)
class Ingest:
    """Cluster the documents of `batch`, and apply its removals."""

    batch: Batch
    archived_documents: bytes | None = field(default=None, repr=False)
    """What the archive holds on the ids of `batch`, as JSON. The runner or the model sets it.

    It decides the result for an id that has left the window, so it is logged with the batch.
    """


@dataclass(frozen=True, slots=True)
class Refine:
    """Run a full refinement of the window."""


@dataclass(frozen=True, slots=True)
class BeginMaintenance:
    """Run an incremental refinement of stories, or start a background refit of topics."""


@dataclass(frozen=True, slots=True)
class FinishMaintenance:
    """Wait for the background refit, if there is one, and apply it."""


@dataclass(frozen=True, slots=True)
class Configure:
    """Change how later story decisions are made. None keeps a value.

    `scorer_json` is the contents of the file `scorer_path`, or empty for the built-in scorer.
    """

    strictness: float | None = None
    scorer_path: str | None = None
    scorer_json: str | None = field(default=None, repr=False)


@dataclass(frozen=True, slots=True)
class ApplyMergePlan:
    """Merge this shard's clusters as `plan`, a result of `create_merge_plan`, specifies."""

    plan: bytes = field(repr=False)


@dataclass(frozen=True, slots=True)
class MergeModel:
    """Merge in `model`, a result of `to_bytes`, as when the number of shards changes."""

    model: bytes = field(repr=False)


@dataclass(frozen=True, slots=True)
class ReserveIdentifiers:
    """Skip the next `cluster_count` cluster ids and `event_count` event numbers."""

    cluster_count: int
    event_count: int


@dataclass(frozen=True, slots=True)
class MergeClusterIds:
    """Make the first id of each of `pairs` an alias of the second, and move its documents.

    An id need not belong to a cluster, but it must have been assigned or reserved.
    """

    pairs: tuple[tuple[int, int], ...]


@dataclass(frozen=True, slots=True)
class RepublishMemberships:
    """Emit a `moved` event with the current cluster of documents in the window.

    The documents are those from `start_position` on, and those in `document_ids`.
    """

    start_position: int
    document_ids: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class ConfigureOutputs:
    """Choose the optional outputs of later commands. Clustering is unaffected.

    Results have cluster rows if `cluster_consumers` has any name. A new name causes the row of
    every cluster to be published again. With `publish_moves`, they have a new assignment for each
    document of the window whose cluster changes.
    """

    cluster_consumers: tuple[str, ...] = ()
    publish_moves: bool = False


@dataclass(frozen=True, slots=True)
class PublishClusters:
    """Publish the rows of the clusters that have changed, before the position that is due."""


@dataclass(frozen=True, slots=True)
class CombineClusterRows:
    """Publish the cluster rows in `lines`, with the parts of each shared cluster summed."""

    lines: bytes = field(repr=False)


@dataclass(frozen=True, slots=True)
class EraseTraces:
    """Erase what the model retains of removed documents, such as `document_ids` in its events."""

    document_ids: tuple[str, ...] = field(repr=False)


type Command = (
    Ingest
    | Refine
    | BeginMaintenance
    | FinishMaintenance
    | Configure
    | ApplyMergePlan
    | MergeModel
    | ReserveIdentifiers
    | MergeClusterIds
    | RepublishMemberships
    | ConfigureOutputs
    | PublishClusters
    | CombineClusterRows
    | EraseTraces
)
