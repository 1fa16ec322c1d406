"""The engine's text analysis and term weighting, without a stream."""

import threading
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from textshoal import _core
from textshoal.records import as_batch
from textshoal.settings import Settings


class Terms:
    """An append-only, thread-safe vocabulary. Pickles of `TextAnalyser` refer to this class."""

    def __init__(self, **settings: Any) -> None:
        """Take `lang`, `stop_words`, `synonyms`, `weighting` and `threads`, as `Clusterer` does."""
        parsed = Settings.parse(settings)
        text_settings = {name: getattr(parsed, name) for name in ("lang", "stop_words", "synonyms")}
        encoded = msgspec.json.encode({"text": text_settings, "weighting": parsed.weighting})
        self._thread_count = parsed.threads
        self._vectorizer = _core.Vectorizer(encoded, parsed.threads)
        self._lock = threading.Lock()

    def __len__(self) -> int:
        with self._lock:
            return len(self._vectorizer)

    def __getstate__(self) -> tuple[bytes, int | None]:
        with self._lock:
            return self._vectorizer.to_bytes(), self._thread_count

    def __setstate__(self, state: tuple[bytes, int | None]) -> None:
        self._thread_count = state[1]
        self._vectorizer = _core.Vectorizer.from_bytes(*state)
        self._lock = threading.Lock()

    def vectorize(
        self, documents: Any, *, learn: bool
    ) -> tuple[NDArray[np.int64], NDArray[np.int32], NDArray[np.float32]]:
        """Return the CSR `indptr`, `indices` and `data` of a unit row for each document.

        With `learn`, the documents are first added to the vocabulary and its frequencies.
        """
        batch = as_batch(documents)
        with self._lock:
            return self._vectorizer.transform_batch(batch, learn)

    def get_surface_forms(self) -> list[str]:
        """Return the most frequent surface form of each term."""
        with self._lock:
            return self._vectorizer.list_terms()
