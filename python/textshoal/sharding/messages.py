"""The messages between the coordinator and the shards."""

from pathlib import Path
from typing import Any, NamedTuple

from textshoal.persistence.entries import LogPosition, OutputChannel
from textshoal.persistence.shards import ShardProgress
from textshoal.runtime.counters import Counters
from textshoal.runtime.options import RunOptions


class ShardSpec(NamedTuple):
    """The arguments that open a shard."""

    directory: Path
    settings: dict[str, Any]
    options: RunOptions


class ShardRequest(NamedTuple):
    """Apply `pending_plan` if it is new, and then take the actions that are set, in order."""

    pending_plan: bytes | None
    progress: ShardProgress
    should_read: bool = False
    should_refine: bool = False
    """With `should_read`, this applies only at the end of the input."""
    should_collect: bool = False
    should_summarize: bool = False


class ShardResponse(NamedTuple):
    position: LogPosition
    counters: Counters
    is_input_exhausted: bool
    summary: bytes | None
    lines: dict[OutputChannel, bytes]
    """The collected output."""
    spool_offsets: dict[OutputChannel, int]
    """The offsets just after `lines`."""
