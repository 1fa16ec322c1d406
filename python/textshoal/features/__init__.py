"""Feature selection, as scikit-learn transformers over a matrix of term counts or weights."""

from textshoal.errors import require_extra

with require_extra("batch"):
    from textshoal.features.labelled import GainRatio, InformationGain, MutualInformation
    from textshoal.features.unlabelled import DocumentFrequency, Gain, TermStrength

__all__ = [
    "DocumentFrequency",
    "Gain",
    "GainRatio",
    "InformationGain",
    "MutualInformation",
    "TermStrength",
]
