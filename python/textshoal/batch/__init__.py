"""The offline methods, as scikit-learn estimators. docs/methods.md says which suits which job."""

from textshoal.errors import require_extra

with require_extra("batch"):
    from textshoal.batch.centres import FPF, PAM
    from textshoal.batch.hierarchies import Agglomerative, Divisive
    from textshoal.batch.kmeans import KMeans
    from textshoal.batch.mixture import OverlapMixture
    from textshoal.batch.multiviewpoint import MultiViewpoint
    from textshoal.batch.som import SOM
    from textshoal.batch.text import TextAnalyser

__all__ = [
    "FPF",
    "PAM",
    "SOM",
    "Agglomerative",
    "Divisive",
    "KMeans",
    "MultiViewpoint",
    "OverlapMixture",
    "TextAnalyser",
]
