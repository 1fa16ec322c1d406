"""The exceptions that textshoal raises. Each message is one line, written for users."""

from collections.abc import Iterator
from contextlib import contextmanager


class TextshoalError(Exception):
    """The base class of all textshoal exceptions."""


class InputError(TextshoalError, ValueError):
    """A setting, an argument or an input is invalid."""


class StateError(TextshoalError, ValueError):
    """A saved model or a state directory is damaged, incompatible or locked."""


class FormatVersionError(StateError):
    """Stored data is intact, but in a format that this version does not read."""


class BusyError(TextshoalError):
    """A write was refused because the queue is full or the run is stopping. It can be retried."""


class MissingExtraError(TextshoalError, ImportError):
    """An optional dependency is not installed."""


@contextmanager
def require_extra(extra: str) -> Iterator[None]:
    """Wrap optional imports, so that a failure names the command that installs `extra`."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"{error.name} is not installed; in the textshoal checkout, "
            f'run: pip install ".[{extra}]"'
        ) from error
