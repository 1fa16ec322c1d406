"""A generated stream of 1 KB articles, for runs longer than any corpus."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from tests.support.corpora import create_word

from benchmarks.harness import Record

_COMMON_WORD_COUNT, _STORY_WORD_COUNT = 30_000, 200_000
_BLOCK_SIZE = 1_000


def generate_articles(count: int, seed: int = 0) -> Iterator[Record]:
    """500 stories of about 20 articles are active at a time. A day has 8,640 articles."""
    rng = np.random.default_rng(seed)
    words = np.array(
        [create_word(index) for index in range(_COMMON_WORD_COUNT + _STORY_WORD_COUNT)],
        dtype=object,
    )
    zipf_weights = 1 / (np.arange(_COMMON_WORD_COUNT) + 10)
    for start in range(0, count, _BLOCK_SIZE):
        indices = np.arange(start, min(start + _BLOCK_SIZE, count))
        stories = indices // 20 + rng.integers(500, size=len(indices))
        common_words = rng.choice(
            _COMMON_WORD_COUNT, (len(indices), 120), p=zipf_weights / zipf_weights.sum()
        )
        story_words = stories[:, None] * 20 + rng.integers(20, size=(len(indices), 35))
        rows = rng.permuted(
            np.hstack([common_words, _COMMON_WORD_COUNT + story_words * 7919 % _STORY_WORD_COUNT]),
            axis=1,
        )
        for index, row in zip(indices.tolist(), words[rows].tolist(), strict=True):
            yield {"id": f"d{index}", "time": 1_767_225_600 + 10 * index, "text": " ".join(row)}


def write_documents(path: Path, documents: Iterable[Record], mode: str = "w") -> Path:
    with path.open(mode, encoding="utf-8") as file:
        file.writelines(json.dumps(document) + "\n" for document in documents)
    return path
