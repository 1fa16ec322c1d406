"""Trains the story scorer on labelled streams. `textshoal train` is its command."""

from textshoal.training.corpora import read_corpora
from textshoal.training.streams import Stream
from textshoal.training.trainer import evaluate_scorer, train_scorer

__all__ = ["Stream", "evaluate_scorer", "read_corpora", "train_scorer"]
