"""Recognition of the inputs that the feed source reads."""

import re
from pathlib import Path

_URL = re.compile(r"(?:feed:)?[a-z][a-z0-9+.-]+://", re.IGNORECASE)


def is_url(location: str) -> bool:
    """Match any scheme, so that an unsupported one is refused without echoing its secrets."""
    return bool(_URL.match(location))


def is_subscription_list(location: str) -> bool:
    """Return whether `location` is a local OPML file."""
    path = Path(location)
    if path.suffix.lower() == ".xml" and path.is_file():
        with path.open("rb") as file:
            return b"<opml" in file.read(1024)
    return path.suffix.lower() == ".opml"


def is_feed(location: str) -> bool:
    return is_url(location) or is_subscription_list(location)
