"""A table of synonyms from WordNet."""

import os
from collections import defaultdict

from textshoal.terms import Terms
from textshoal.words.wordnet import Synset, WordNet


def wordnet_synonyms(folder: str | os.PathLike[str], hypernyms: bool = False) -> dict[str, str]:
    """Map words to canonical words, for the `synonyms` of `Clusterer` or `TextAnalyser`.

    There is no context, so words are synonyms only if their most frequent sense is the same.

    Args:
        folder: The directory of a WordNet 3 database.
        hypernyms: Whether to map a common noun to its hypernym.
    """
    wordnet = WordNet(folder)
    synonyms: dict[str, str] = {}
    for sense, words in _group_by_first_sense(wordnet).items():
        parents = []
        if hypernyms and sense.pos == "noun":
            parents = wordnet.hypernyms(sense, instances=False)
        lemmas = [lemma.lower() for lemma in sense.words]
        canonical_word = parents[0].words[0].lower() if parents else min(words, key=lemmas.index)
        synonyms |= {word: canonical_word for word in words if word != canonical_word}
    return synonyms


def _group_by_first_sense(wordnet: WordNet) -> dict[Synset, list[str]]:
    irregular_forms = {form for forms in wordnet.irregular.values() for form in forms}
    candidates = [
        (word, pos, entry)
        for pos, entries in wordnet.entries.items()
        for word, entry in entries.items()
        if word.isalpha() and len(word) > 2 and word not in irregular_forms
    ]
    candidates.sort(key=lambda candidate: (-candidate[2].tagged_sense_count, len(candidate[0])))
    # A synonym applies to every word with its stem, so only the first word of each stem is used.
    words = [word for word, _, _ in candidates]
    row_offsets, stems, _ = Terms(lang="en").vectorize(words, learn=True)
    non_empty_rows = (row_offsets[1:] > row_offsets[:-1]).nonzero()[0]
    row_stems = stems[row_offsets[non_empty_rows]]
    first_rows_by_stem: dict[int, int] = {}
    for row, stem in zip(non_empty_rows.tolist(), row_stems.tolist(), strict=True):
        first_rows_by_stem.setdefault(stem, row)
    words_by_sense = defaultdict(list)
    for word, pos, entry in (candidates[row] for row in first_rows_by_stem.values()):
        words_by_sense[wordnet.get_synset(pos, entry.offsets[0])].append(word)
    return words_by_sense
