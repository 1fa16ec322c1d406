"""Distributes one run over Dask workers, as shards that share one set of clusters."""

from textshoal.errors import require_extra

with require_extra("dask"):
    from textshoal.sharding.coordinator import Coordinator, Result, run

__all__ = ["Coordinator", "Result", "run"]
