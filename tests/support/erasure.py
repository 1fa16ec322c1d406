"""A document whose every part is unique, and a search for those parts."""

from pathlib import Path

from support.corpora import create_word

_WORDS = [create_word(900_000 + 977 * index) for index in range(16)]
SECRET = {
    "id": _WORDS[0],
    "title": " ".join(_WORDS[1:5]),
    "text": " ".join(_WORDS[5:14]),
    "url": f"https://example.org/{_WORDS[14]}",
    "note": _WORDS[15],
    "source": "outlet-0",
    "time": "2026-03-01T03:19:00+00:00",
}


def find_traces(target):
    """Return the words of `SECRET` in `target`: bytes, or a directory with all its files."""
    if isinstance(target, bytes):
        return [word for word in _WORDS if word.encode() in target]
    paths = [path for path in Path(target).rglob("*") if path.is_file()]
    return [(path.name, word) for path in paths for word in find_traces(path.read_bytes())]
