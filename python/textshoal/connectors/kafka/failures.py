"""Classification of Kafka errors, and their translation to one-line messages."""

import re
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager

from kafka import errors

from textshoal.errors import TextshoalError

OUTAGE_TIMEOUT_SECONDS = 60.0
"""How long a run that is not live retries without progress. A live run retries indefinitely."""

_PERMANENT_ERRORS = (
    errors.AuthorizationError,
    errors.SaslAuthenticationFailedError,
    errors.UnsupportedSaslMechanismError,
    errors.IllegalSaslStateError,
    errors.MessageSizeTooLargeError,
    errors.RecordListTooLargeError,
    errors.InvalidTopicError,
    errors.InvalidRecordError,
    errors.InvalidReplicationFactorError,
    errors.PolicyViolationError,
    errors.KafkaConfigurationError,
    errors.IncompatibleBrokerVersion,
)


class BrokerError(TextshoalError):
    """Kafka, or a service that it depends on, is unreachable or has refused a request."""


class UnreachableError(errors.KafkaError):
    """No connection could be made. The only argument is a complete message."""


def is_permanent(error: BaseException) -> bool:
    """Return whether a retry would fail again. The producer wraps causes in `args`."""
    return any(isinstance(cause, _PERMANENT_ERRORS) for cause in (error, *error.args))


def describe_error(error: BaseException) -> str:
    """Return `error` on one line, without the protocol dumps that kafka-python appends."""
    if isinstance(error, UnreachableError):
        return str(error.args[0])
    message = " ".join(str(error).split())
    if "failed with response" in message:
        details = re.findall(r"error_message='(.*?)'", message)
        return ": ".join([type(error).__name__, *details[:1]])
    return message


@contextmanager
def translate_errors(servers: str) -> Iterator[None]:
    """Raise each kafka-python error as a `BrokerError` that names `servers`."""
    try:
        yield
    except UnreachableError as error:
        raise BrokerError(describe_error(error)) from error
    except errors.KafkaError as error:
        outcome = "refused a request" if is_permanent(error) else "failed"
        raise BrokerError(f"Kafka at {servers} {outcome}: {describe_error(error)}") from error


def call_with_timeout[Result](
    function: Callable[[], Result], timeout: float, operation: str
) -> Result:
    """Call a blocking `function` that has no timeout parameter, on a daemon thread."""
    future: Future[Result] = Future()

    def run() -> None:
        try:
            future.set_result(function())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, name="textshoal-kafka-call", daemon=True).start()
    if not wait([future], timeout).done:
        raise errors.KafkaTimeoutError(f"{operation} timed out after {timeout:g} seconds")
    return future.result()
