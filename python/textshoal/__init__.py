"""Cluster live news and document streams into stories and topics."""

from textshoal._core import __version__
from textshoal.clusterer import Clusterer
from textshoal.errors import InputError, StateError, TextshoalError
from textshoal.results import Assignments, Cluster, Event
from textshoal.settings import Settings

__all__ = [
    "Assignments",
    "Cluster",
    "Clusterer",
    "Event",
    "InputError",
    "Settings",
    "StateError",
    "TextshoalError",
    "__version__",
]
