"""A reader for the files of a WordNet 3 database."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from textshoal._support.validation import check_choice
from textshoal.errors import InputError

# For each part of speech, its regular inflections as `suffix:replacement`.
_SUFFIX_RULES = {
    "noun": "s: ses:s xes:x zes:z ches:ch shes:sh men:man ies:y",
    "verb": "s: ies:y es:e es: ed:e ed: ing:e ing:",
    "adj": "er: est: er:e est:e",
    "adv": "",
}


@dataclass(frozen=True)
class Synset:
    """One sense, with its part of speech `pos`, the `words` that have it, and its `gloss`."""

    pos: str
    offset: int = field(repr=False)
    words: tuple[str, ...]
    gloss: str
    pointers: tuple[tuple[str, int], ...] = field(repr=False, compare=False)


class Entry(NamedTuple):
    """The index entry of a word as one part of speech."""

    offsets: list[int]
    """The byte offsets of its synsets, most frequent first."""
    tagged_sense_count: int
    """The number of them that occur in the tagged corpus."""


class WordNet:
    """A WordNet 3 database.

    Args:
        folder: The directory of `index.noun`, `data.noun` and the other files, such as
            `/usr/share/wordnet`.
    """

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.directory = Path(folder).expanduser()
        self.entries: dict[str, dict[str, Entry]] = {}
        self.irregular: dict[str, dict[str, list[str]]] = {}
        self._data: dict[str, bytes] = {}
        self._synsets: dict[tuple[str, int], Synset] = {}
        for pos in _SUFFIX_RULES:
            with _translate_errors(self.directory / f"index.{pos}") as path:
                self.entries[pos] = dict(map(_parse_entry, _read_fields(path)))
            with _translate_errors(self.directory / f"{pos}.exc") as path:
                self.irregular[pos] = {form: lemmas for form, *lemmas in _read_fields(path)}
            with _translate_errors(self.directory / f"data.{pos}") as path:
                self._data[pos] = path.read_bytes()

    def synsets(self, word: str, pos: str | None = None) -> list[Synset]:
        """Return the senses of a word, most frequent first within each part of speech.

        Args:
            word: A word or phrase, which may be inflected.
            pos: `noun`, `verb`, `adj` or `adv`, or None for all of them.
        """
        if pos is None:
            return [synset for pos in _SUFFIX_RULES for synset in self.synsets(word, pos)]
        check_choice("pos", pos, *_SUFFIX_RULES)
        word = "_".join(word.lower().split())
        rules = (rule.split(":") for rule in _SUFFIX_RULES[pos].split())
        regular_lemmas = [
            word.removesuffix(suffix) + replacement
            for suffix, replacement in rules
            if word.endswith(suffix)
        ]
        entries = map(self.entries[pos].get, [word, *self.irregular[pos].get(word, regular_lemmas)])
        offsets = dict.fromkeys(offset for entry in entries if entry for offset in entry.offsets)
        return [self.get_synset(pos, offset) for offset in offsets]

    def synonyms(self, word: str, pos: str | None = None) -> list[str]:
        """Return the other words of all senses of a word.

        Args:
            word, pos: As for `synsets`.
        """
        words = dict.fromkeys(other for sense in self.synsets(word, pos) for other in sense.words)
        return [other for other in words if other.lower() != word.lower()]

    def hypernyms(self, synset: Synset, *, instances: bool = True) -> list[Synset]:
        """Return the senses that are directly more general.

        Args:
            synset: The sense to start from.
            instances: Whether to include the classes that `synset` is an instance of.
        """
        return self._follow_pointers(synset, ("@", "@i") if instances else ("@",))

    def hyponyms(self, synset: Synset) -> list[Synset]:
        """Return the senses that are directly more specific than `synset`, and its instances."""
        return self._follow_pointers(synset, ("~", "~i"))

    def get_synset(self, pos: str, offset: int) -> Synset:
        """Return the synset at the byte `offset` in the data file of the part of speech `pos`."""
        if (pos, offset) not in self._synsets:
            data = self._data[pos]
            with _translate_errors(self.directory / f"data.{pos}"):
                line = data[offset : data.index(b"\n", offset)].decode()
                self._synsets[pos, offset] = _parse_synset(pos, offset, line)
        return self._synsets[pos, offset]

    def _follow_pointers(self, synset: Synset, symbols: tuple[str, ...]) -> list[Synset]:
        offsets = (offset for symbol, offset in synset.pointers if symbol in symbols)
        return [self.get_synset(synset.pos, offset) for offset in offsets]


@contextmanager
def _translate_errors(path: Path) -> Iterator[Path]:
    try:
        yield path
    except OSError as error:
        raise InputError(f"cannot read WordNet's {path}: {error.strerror}") from None
    except ValueError, IndexError:
        raise InputError(f"{path} is not in WordNet's format") from None


def _read_fields(path: Path) -> Iterator[list[str]]:
    """Split each line into fields, except the indented lines of the license header."""
    return (line.split() for line in path.read_text("utf-8").splitlines() if line[:1].strip())


def _parse_entry(fields: list[str]) -> tuple[str, Entry]:
    sense_count = int(fields[2])
    return fields[0], Entry(list(map(int, fields[-sense_count:])), int(fields[-sense_count - 1]))


def _parse_synset(pos: str, offset: int, line: str) -> Synset:
    header, _, gloss = line.partition("|")
    fields = header.split()
    if int(fields[0]) != offset:
        raise ValueError(offset)
    words_end = 4 + 2 * int(fields[3], 16)
    # An adjective may have a syntactic marker, as in "galore(ip)".
    words = (word.partition("(")[0].replace("_", " ") for word in fields[4:words_end:2])
    pointer_fields = fields[words_end + 1 :][: 4 * int(fields[words_end])]
    pointers = zip(pointer_fields[::4], map(int, pointer_fields[1::4]), strict=True)
    return Synset(pos, offset, tuple(words), gloss.strip(), tuple(pointers))
