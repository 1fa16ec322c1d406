"""The state directory: a lock, a write-ahead log, snapshots, and recovery from them."""

from textshoal.persistence.directory import StateDirectory
from textshoal.persistence.recovery import Recovery

__all__ = ["Recovery", "StateDirectory"]
