from collections.abc import Sequence
from typing import Any

from .records import Batch

class ChangeSet:
    """The net effect of some calls on the archive. Each list has its rows one after another."""

    @staticmethod
    def concatenate(parts: Sequence[ChangeSet]) -> ChangeSet: ...
    @property
    def arrival_count(self) -> int:
        """The number of document versions, including those that later ones superseded."""
    def get_progress(self) -> bytes:
        """JSON: the model's `position`, `event_count`, `window_start` and `clock_ms`."""
    def list_removed_ids(self) -> list[str]: ...
    def list_arrivals(self, first_number: int, start: int, count: int) -> list[Any]:
        """The `documents` rows of `count` arrivals from `start`. Arrival 0 has `first_number`."""
    def list_moves(self) -> list[Any]:
        """Document id and cluster id."""
    def list_merges(self) -> list[int]:
        """Merged id and final target."""
    def list_descriptions(self) -> list[Any]:
        """The rows of `descriptions`."""
    def list_invalidated_ids(self) -> list[int]:
        """Clusters whose description, after those above, may quote a removed document."""
    def list_expiries(self) -> list[int]:
        """Cluster id, and 1 if it is expired or else 0."""

def list_batch_ids(batch: Batch) -> list[str]: ...
def update_archived_documents(archived: bytes, batch: Batch, pending: Sequence[ChangeSet]) -> bytes:
    """Apply `pending` to the `Ingest.archived_documents` that were read for `batch`."""

def fold_search_text(text: str) -> str:
    """Words without case or accents, separated by spaces."""

def fold_search_texts(texts: str) -> str:
    """Fold the values of a JSON object whose keys are integers, and sort it by key."""

def choose_timeline_bins(
    min: int, max: int, max_bin_count: int, has_event_time: bool
) -> tuple[int, int, int]:
    """The start, the width and the number of the bins."""
