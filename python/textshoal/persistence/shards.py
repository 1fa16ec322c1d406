"""The runtime types of a sharded run's manifest. Each shard has its own state directory."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from textshoal._model import get_engine_identity
from textshoal.persistence.entries import OutputChannel


@dataclass
class ShardProgress:
    """What the coordinator has received from one shard."""

    record_count: int = 0
    """As of the latest plan."""
    is_refined: bool = False
    """As of the latest plan."""
    plan_count: int = 0
    """The number of plans made for this shard, including a pending one."""
    spool_offsets: dict[OutputChannel, int] = field(default_factory=dict)
    """The number of bytes of each spool file that are in the run's output."""


@dataclass
class ShardManifest:
    """The coordinator's durable state."""

    shards: list[ShardProgress]
    generation: int = 0
    """The number of times that the shard count has changed."""
    pending_plan: bytes | None = None
    """The latest plan, until every shard is known to have applied it."""
    sink_checkpoints: dict[str, Any] = field(default_factory=dict)
    engine_identity: dict[str, str] = field(default_factory=get_engine_identity)
    """The versions of the scorer and the analyzer that made the plans."""

    @classmethod
    def create(cls, shard_count: int) -> Self:
        return cls([ShardProgress() for _ in range(shard_count)])

    @property
    def shard_count(self) -> int:
        return len(self.shards)

    def get_shard_directories(self, state_directory: Path) -> list[Path]:
        names = (f"shard-{self.generation}-{index}" for index in range(self.shard_count))
        return [state_directory / name for name in names]
