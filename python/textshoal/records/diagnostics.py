"""Messages about which fields an input used, and about times that were not found."""

from textshoal._core import Batch
from textshoal._support import logs

# Bounds the memory and the log output, since field and zone names come from the input.
_MAX_MESSAGE_KEYS = 100


class InputDiagnostics:
    """Formats each kind of message once for a stream of batches."""

    def __init__(self) -> None:
        self._reported_keys: set[tuple[str, str | None]] = set()

    def log_batch(self, batch: Batch) -> None:
        """Log the fields and the warnings of `batch` that were not logged earlier."""
        pairs = [
            f"{role}={name if name.isprintable() else ascii(name)}"
            for role, name in batch.get_used_fields()
            if self._register(role, name)
        ]
        if pairs:
            logs.info(f"fields: {', '.join(pairs)}")
        for message in self.list_warnings(batch):
            logs.warning(message)

    def list_warnings(self, batch: Batch) -> list[str]:
        """Return the warnings about the times of `batch` that were not reported earlier."""
        errors = batch.get_unparsed_times()
        others = f" and {len(errors) - 1:,} more" if len(errors) > 1 else ""
        messages = [
            f"clustered without a time: {message} ({batch.format_location(index)})"
            + ("" if zone else others)
            for index, zone, message in errors
            if self._register("unparsed_time", zone)
        ]
        candidate = batch.get_time_candidate()
        if candidate and not any(batch.get_event_times()) and self._register("unused", candidate):
            messages.append(
                f"no time was found, but the field {candidate!r} looks like one: "
                "name it with --time-field (in Python, time_field)"
            )
        return messages

    def _register(self, kind: str, name: str | None) -> bool:
        """Return whether this message is new."""
        keys = self._reported_keys
        is_new = (kind, name) not in keys and len(keys) < _MAX_MESSAGE_KEYS
        if is_new:
            keys.add((kind, name))
        return is_new
