"""Runs a model between inputs and outputs (files, feeds and Kafka), with durable state.

This is the public interface of `textshoal.runtime`.
"""

from textshoal._support import logs
from textshoal.errors import BusyError
from textshoal.runtime import config
from textshoal.runtime.counters import Counters
from textshoal.runtime.options import RunOptions
from textshoal.runtime.runner import Runner

__all__ = ["BusyError", "Counters", "RunOptions", "Runner", "config", "logs"]
