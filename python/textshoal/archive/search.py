"""The search syntax: words, "quoted phrases", `OR` and `-exclusions`."""

import itertools
import math
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from textshoal._core import fold_search_text

_TERM_PATTERN = re.compile(r'(-?)(?:["“”„«»]([^"“”„«»]*)["“”«»]?|([^\s"“”„«»]+))')
_MAX_BODY_QUERIES = 16


class _Term(NamedTuple):
    text: str
    phrase: str
    """The FTS5 form. Folded text has no quotes, so it cannot escape from the string."""
    is_plain_word: bool
    """Whether the model's terms can match it. They have no numbers and no word order."""


@dataclass(frozen=True, slots=True)
class Search:
    """The documents that a query selects.

    Headlines are matched by the archive's index. The archive has no bodies, so those are matched
    by the model's terms, for the documents in its window.
    """

    required: str | None
    """An FTS5 expression. None selects all documents, and an empty string none."""
    excluded: str
    """An FTS5 expression, or an empty string."""
    body_matches: list[str]
    """The ids of the documents that have the required words in their title or body."""
    body_exclusions: list[str]
    """The ids of the documents that have an excluded word in their title or body."""


def parse_search(query: str, find_documents: Callable[[str], list[str]]) -> Search | None:
    """Return None for a blank query. No query is a syntax error.

    Args:
        query: The user's text. `OR` binds more tightly than the implicit AND.
        find_documents: Returns the ids of the window's documents that have all given words.
    """
    if not query.strip():
        return None
    clauses, exclusions = _parse_terms(query)
    required = " AND ".join(f"({_join_alternatives(clause)})" for clause in clauses)
    word_clauses = [[term.text for term in clause if term.is_plain_word] for clause in clauses]
    body_queries: Iterable[str] = ()
    if clauses and math.prod(map(len, word_clauses)) <= _MAX_BODY_QUERIES:
        body_queries = map(" ".join, itertools.product(*word_clauses))
    excluded_words = [term.text for term in exclusions if term.is_plain_word]
    return Search(
        required=None if exclusions and not clauses else required,
        excluded=_join_alternatives(exclusions),
        body_matches=[id for words in body_queries for id in find_documents(words)],
        body_exclusions=[id for word in excluded_words for id in find_documents(word)],
    )


def _parse_terms(query: str) -> tuple[list[list[_Term]], list[_Term]]:
    """Return the required clauses, each a list of alternatives, and the excluded terms."""
    clauses: list[list[_Term]] = []
    exclusions: list[_Term] = []
    follows_or = False
    for minus, quoted, word in _TERM_PATTERN.findall(query):
        if word == "OR" and clauses and not minus:
            follows_or = True
            continue
        text = quoted or word
        if not (tokens := fold_search_text(text).split()):
            continue
        is_plain_word = not quoted and not any(map(str.isdigit, text))
        term = _Term(text, f'"{" ".join(tokens)}"', is_plain_word)
        if minus:
            exclusions.append(term)
        elif follows_or:
            clauses[-1].append(term)
        else:
            clauses.append([term])
        follows_or = False
    return clauses, exclusions


def _join_alternatives(terms: list[_Term]) -> str:
    return " OR ".join(term.phrase for term in terms)
