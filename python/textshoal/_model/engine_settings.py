"""Converts `Settings` to the JSON that the engine takes, with the files that they name read in."""

from pathlib import Path

import msgspec

from textshoal.errors import InputError
from textshoal.settings import Settings


def encode_engine_settings(settings: Settings, scorer_json: str | None) -> bytes:
    """WordNet and the scorer are included, so that a saved model does not need their files."""
    if settings.wordnet:
        from textshoal.words import wordnet_synonyms

        synonyms = wordnet_synonyms(settings.wordnet, settings.hypernyms) | settings.synonyms
        settings = msgspec.structs.replace(settings, synonyms=synonyms)
    auto_k = settings.k == "auto"
    overrides = {"k": None if auto_k else settings.k, "auto_k": auto_k, "scorer": scorer_json}
    return msgspec.json.encode(msgspec.structs.asdict(settings) | overrides)


def read_scorer_file(path: str | None) -> str | None:
    """Return the contents of the file, or None for the built-in scorer."""
    if not path:
        return None
    try:
        text = Path(path).read_text("utf-8-sig")
        msgspec.json.decode(text, type=dict)
    except OSError as error:
        raise InputError(f"cannot read the scorer {path}: {error.strerror}") from None
    except ValueError as error:
        raise InputError(f"{path} is not a scorer from `textshoal train`: {error}") from None
    return text
