"""The interface between the runner and an input."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from textshoal._core import Batch
from textshoal.persistence.entries import Cursor

__all__ = ["Chunk", "Cursor", "Source"]


class Chunk(NamedTuple):
    """A batch of records, and the cursor just after its last record."""

    batch: Batch
    cursor: Cursor


class Source(ABC):
    """An input that can resume from a cursor. Its methods are never called concurrently."""

    is_reachable: bool = True
    """False during an outage that the source is retrying."""

    lag: int | None = None
    """The number of records available but not yet read, if the source can tell."""

    @abstractmethod
    def open(self, cursor: Cursor | None) -> None:
        """Seek to just after `cursor`, or to the start if it is None. Raise for a missing input."""

    @abstractmethod
    def read(self, timeout: float) -> Chunk | None:
        """Return the next records, waiting at most `timeout` seconds for them.

        The batch is empty after a timeout. The result is None once the input has ended.
        """

    def acknowledge(self, cursor: Cursor) -> None:  # noqa: B027
        """Receive notice that every record up to `cursor` is committed."""

    @abstractmethod
    def close(self) -> None:
        """Release all resources. Also called if `open` raised."""
