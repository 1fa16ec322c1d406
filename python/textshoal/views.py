"""The results of queries over a whole model: validation, the choice of k, the tree and the map."""

import msgspec


class ClusterQuality(msgspec.Struct, frozen=True):
    cluster: int
    size: int
    """The number of distinct documents in the sample."""
    silhouette: float
    coherence: float | None
    """Stories: the mean probability that a document reports the event of the others."""
    stability: float | None
    """For a story: the fraction of its pairs that a model of the held-out half also groups."""


class Validation(msgspec.Struct, frozen=True):
    documents: int
    """The sample size of the internal measures: the latest distinct documents."""
    internal: dict[str, float | None]
    external: dict[str, float]
    """Empty unless records carry labels."""
    clusters: list[ClusterQuality]


class Strength(msgspec.Struct, frozen=True):
    k: int
    score: float
    """The criterion of `k="auto"`."""
    tibshirani: float | None
    fpf: float | None


class KCheck(msgspec.Struct, frozen=True):
    best: int
    current: int | None
    curve: list[Strength]


class Theme(msgspec.Struct, frozen=True):
    """A node of the tree: a cluster, or a group of similar ones."""

    size: int
    terms: list[str]
    cluster: int | None
    children: list[Theme]


class Cell(msgspec.Struct, frozen=True):
    x: float
    y: float
    size: int
    cluster: int | None
    """The cluster with the most documents in this cell."""
    terms: list[str]


class Map(msgspec.Struct, frozen=True):
    """A hexagonal self-organizing map of the latest documents; neighbors are 1 apart."""

    cells: list[Cell]
    quantisation_error: float
    topographic_error: float
