"""A labelled stream, held as columns so that it is cheap to resample."""

from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

DAY_MS = 86_400_000
UNLABELLED = -1
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

type Integers = NDArray[np.int64]


@dataclass(frozen=True)
class Stream:
    """Documents in stream order.

    Attributes:
        titles: A string for each document, which may be empty.
        texts: The same for the bodies.
        labels: A number from 0 for each document's story, or -1 if it has no label.
        times: Milliseconds since 1970, or None if the stream is undated.
        vectors: A row for each document, or None.
        weight: The stream's share of the training loss, relative to a whole corpus.
        settings: `Clusterer` keywords to cluster it with.
    """

    titles: NDArray[np.object_]
    texts: NDArray[np.object_]
    labels: Integers
    times: Integers | None = None
    vectors: NDArray[np.float32] | None = None
    weight: float = 1.0
    settings: dict[str, Any] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def has_text(self) -> bool:
        return bool(self.titles.any() or self.texts.any())

    @property
    def is_labelled(self) -> NDArray[np.bool_]:
        return self.labels > UNLABELLED

    def select_rows(self, rows: Integers | NDArray[np.bool_] | slice) -> Self:
        return replace(
            self,
            titles=self.titles[rows],
            texts=self.texts[rows],
            labels=self.labels[rows],
            times=None if self.times is None else self.times[rows],
            vectors=None if self.vectors is None else self.vectors[rows],
        )

    def sort_by_times(self, times: Integers) -> Self:
        """Return the same documents with these times, in time order."""
        return replace(self, times=times).select_rows(np.argsort(times, kind="stable"))

    def remove_text(self) -> Self:
        blank = np.full(len(self), "", object)
        return replace(self, titles=blank, texts=blank)

    def to_documents(self) -> list[dict[str, Any]]:
        """Return records for `Clusterer.add`, without the labels."""
        columns: dict[str, Any] = {"title": self.titles, "text": self.texts}
        if self.times is not None:
            columns["time"] = [_EPOCH + timedelta(milliseconds=ms) for ms in self.times.tolist()]
        if self.vectors is not None:
            columns["vector"] = self.vectors
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
