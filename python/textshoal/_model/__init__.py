"""The wrapper of `_core.Engine`, which no other package uses."""

from textshoal._model.model import Model, create_merge_plan, get_engine_identity
from textshoal._model.reader import ModelReader

__all__ = ["Model", "ModelReader", "create_merge_plan", "get_engine_identity"]
