"""The engine's side of training: the same feature code and decisions as in a run."""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from textshoal import _core
from textshoal._model.engine_settings import encode_engine_settings
from textshoal._model.model import Model
from textshoal.commands import Configure, Ingest, Refine
from textshoal.records import as_batch
from textshoal.settings import Settings


def get_default_scorer() -> bytes:
    return _core.get_default_scorer().encode()


def get_features() -> dict[str, int]:
    """Return each feature's direction, in the order of the columns of `collect_pairs`."""
    return dict(_core.list_scorer_features())


def collect_pairs(
    documents: Sequence[Any], labels: NDArray[np.int64], scorer: bytes, settings: Mapping[str, Any]
) -> NDArray[np.float32]:
    """Cluster `documents`, and return each scored pair's features, target and weight as a row."""
    encoded = encode_engine_settings(_parse_settings(documents, settings), scorer.decode())
    values = _core.collect_training_pairs(encoded, as_batch(documents), labels.tolist())
    return values.reshape(-1, len(get_features()) + 2)


def cluster_stream(
    documents: Sequence[Any], scorer: bytes | None, settings: Mapping[str, Any]
) -> list[int | None]:
    """Return the cluster of each document after a full refinement."""
    model = Model(**msgspec.structs.asdict(_parse_settings(documents, settings)))
    model.execute(Configure(scorer_json=scorer.decode() if scorer else None))
    ids = model.execute(Ingest(as_batch(documents))).id
    model.execute(Refine())
    return [None if document_id is None else model.cluster_of(document_id) for document_id in ids]


def _parse_settings(documents: Sequence[Any], settings: Mapping[str, Any]) -> Settings:
    return Settings.parse({"window": min(max(len(documents), 100_000), 2_000_000), **settings})
