"""The history of a model in SQLite: every document and cluster, with a search index."""

from textshoal.archive.model import ArchivedModel
from textshoal.archive.store import Archive

__all__ = ["Archive", "ArchivedModel"]
