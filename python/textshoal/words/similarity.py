"""Similarity in WordNet's hypernym hierarchy. For a word, its most similar sense counts."""

from collections.abc import Callable, Iterable

from textshoal.words.wordnet import Synset, WordNet

_DENSITY_EXPONENT = 0.2


def path_similarity(wordnet: WordNet, a: str | Synset, b: str | Synset) -> float:
    """Compute 1 / (1 + the shortest path through a common hypernym), or 0 if there is none.

    Args:
        wordnet: The database.
        a, b: Words or synsets.
    """
    a_depths, b_depths = _find_ancestors(wordnet, a), _find_ancestors(wordnet, b)
    path_lengths = (a_depths[synset] + b_depths[synset] for synset in a_depths.keys() & b_depths)
    return max((1 / (1 + length) for length in path_lengths), default=0.0)


def conceptual_density(wordnet: WordNet, word: str | Synset, *others: str | Synset) -> float:
    """Compute the maximum density of the words under any of their lowest common hypernyms.

    Agirre and Rigau's density of m words is the sum of `b ** (i ** 0.2)` for i below m, divided by
    the number of synsets in the subtree, whose mean branching factor is b. It is 0 if the words
    have no common hypernym.

    Args:
        wordnet: The database.
        word, others: Words or synsets.
    """
    common = set(_find_ancestors(wordnet, word))
    common.intersection_update(*(_find_ancestors(wordnet, other) for other in others))
    lowest = common - {hypernym for synset in common for hypernym in wordnet.hypernyms(synset)}
    return max((_compute_density(wordnet, root, 1 + len(others)) for root in lowest), default=0.0)


def _compute_density(wordnet: WordNet, root: Synset, word_count: int) -> float:
    depths = _search_breadth_first([root], wordnet.hyponyms)
    synset_count, level_count = len(depths), 1 + max(depths.values())
    # Bisection finds the branching factor of a regular tree with as many levels and synsets.
    low, high = 1.0, float(synset_count)
    for _ in range(50):
        middle = (low + high) / 2
        is_too_high = sum(middle**level for level in range(level_count)) > synset_count
        low, high = (low, middle) if is_too_high else (middle, high)
    expected_size = sum(low ** (index**_DENSITY_EXPONENT) for index in range(word_count))
    return float(expected_size / synset_count)


def _find_ancestors(wordnet: WordNet, word: str | Synset) -> dict[Synset, int]:
    senses = wordnet.synsets(word) if isinstance(word, str) else [word]
    return _search_breadth_first(senses, wordnet.hypernyms)


def _search_breadth_first(
    sources: Iterable[Synset], get_neighbors: Callable[[Synset], list[Synset]]
) -> dict[Synset, int]:
    """Return the length of the shortest path from `sources` to each reachable synset."""
    depths = dict.fromkeys(sources, 0)
    queue = list(depths)
    for synset in queue:
        for neighbor in get_neighbors(synset):
            if neighbor not in depths:
                depths[neighbor] = depths[synset] + 1
                queue.append(neighbor)
    return depths
