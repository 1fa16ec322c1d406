"""Lexical semantics: WordNet, word sense disambiguation, and clusters of co-occurring words."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from textshoal.errors import require_extra
from textshoal.words.similarity import conceptual_density, path_similarity
from textshoal.words.synonyms import wordnet_synonyms
from textshoal.words.wordnet import Synset, WordNet

if TYPE_CHECKING:
    from textshoal.words.groups import WordGroups
    from textshoal.words.senses import SenseClassifier, lesk

__all__ = [
    "SenseClassifier",
    "Synset",
    "WordGroups",
    "WordNet",
    "conceptual_density",
    "lesk",
    "path_similarity",
    "wordnet_synonyms",
]

# These need scikit-learn, which a stream with WordNet does not.
_LAZY_MODULES = {"WordGroups": "groups", "SenseClassifier": "senses", "lesk": "senses"}


def __getattr__(name: str) -> Any:
    if name not in _LAZY_MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    with require_extra("batch"):
        return getattr(import_module(f"{__name__}.{_LAZY_MODULES[name]}"), name)
