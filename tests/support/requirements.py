"""Skipping tests whose external tools are missing."""

import os

import pytest


def require_tool(is_available, reason):
    """Skip the test unless `is_available`. In CI, where every tool is installed, fail it."""
    if not is_available:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
