"""Measures of any clustering. docs/methods.md defines them.

`external` compares clusters with known classes; `internal` evaluates them by the data alone.
Labels and clusters may be any hashable values, and none is special: -1 is a cluster like the rest.
"""

from textshoal.metrics.by_data import cluster_silhouettes, internal, silhouette, silhouettes
from textshoal.metrics.by_labels import Match, best_matches, external, overlapping_nce

__all__ = [
    "Match",
    "best_matches",
    "cluster_silhouettes",
    "external",
    "internal",
    "overlapping_nce",
    "silhouette",
    "silhouettes",
]
