"""Word sense disambiguation."""

import re
from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.naive_bayes import MultinomialNB
from sklearn.utils.validation import check_is_fitted

from textshoal._support.validation import check_count
from textshoal.batch import TextAnalyser
from textshoal.errors import InputError
from textshoal.words.wordnet import Synset, WordNet


def lesk(wordnet: WordNet, word: str, context: str, pos: str | None = None) -> Synset | None:
    """Return the sense whose gloss best matches the context, or None for an unknown word.

    The glosses are searched as a corpus, with the context as the query. Each gloss is extended by
    those of the sense's hypernyms and hyponyms. With no match, the most frequent sense is returned.

    Args:
        wordnet: The database.
        word: The ambiguous word.
        context: The text around it.
        pos: `noun`, `verb`, `adj` or `adv`, or None for any part of speech.
    """
    senses = wordnet.synsets(word, pos)
    if not senses:
        return None
    analyzer = TextAnalyser(lang="en", stop_words=word.split())
    glosses = analyzer.fit_transform([_build_extended_gloss(wordnet, sense) for sense in senses])
    scores = glosses.sign() @ analyzer.transform([context]).T
    return senses[int(scores.toarray().argmax())]


def _build_extended_gloss(wordnet: WordNet, sense: Synset) -> str:
    synsets = [sense, *wordnet.hypernyms(sense), *wordnet.hyponyms(sense)]
    return " ".join(text for synset in synsets for text in (*synset.words, synset.gloss))


class SenseClassifier(ClassifierMixin, BaseEstimator):
    """Learns one word's senses from its contexts, after Gale, Church and Yarowsky.

    It is naive Bayes, with each sense's word frequencies smoothed toward those of all contexts.

    Args:
        word: The ambiguous word.
        window: The number of words on each side of it that form its context.
        lang: The language of the texts, or None to detect it.
    """

    def __init__(self, word: str, *, window: int = 50, lang: str | None = None) -> None:
        self.word = word
        self.window = window
        self.lang = lang

    def fit(self, X: Iterable[str], y: Sequence[Any]) -> Self:
        """Learn from tagged texts.

        Args:
            X: Texts that contain the word.
            y: The word's sense in each text.
        """
        self.analyser_ = TextAnalyser(lang=self.lang, stop_words=self.word.split())
        occurrences = self.analyser_.fit_transform(self._extract_contexts(X)).sign()
        if not occurrences.nnz:
            raise InputError(f"X has no context words around {self.word!r}")
        frequencies = np.asarray(occurrences.sum(axis=0)).ravel()
        self.bayes_ = MultinomialNB(alpha=frequencies / frequencies.mean()).fit(occurrences, y)
        self.classes_ = self.bayes_.classes_
        return self

    def fit_aligned(
        self, pairs: Iterable[tuple[str, str]], translations: dict[str, Sequence[str]]
    ) -> Self:
        """Learn from a parallel corpus, with no tags.

        Args:
            pairs: Sentences with their translations. A pair is used if the sentence contains the
                word, and the translation matches exactly one sense.
            translations: Each sense, with the foreign words that indicate it.
        """
        sense_patterns = {sense: _compile_pattern(words) for sense, words in translations.items()}
        word_pattern, examples = _compile_pattern(self.word), []
        for sentence, translation in pairs:
            senses = [
                sense for sense, pattern in sense_patterns.items() if pattern.search(translation)
            ]
            if len(senses) == 1 and word_pattern.search(sentence):
                examples.append((sentence, senses[0]))
        if not examples:
            raise InputError(f"no pair has {self.word!r} and the translation of exactly one sense")
        return self.fit(*zip(*examples, strict=True))

    def predict(self, X: Iterable[str]) -> NDArray[Any]:
        """Return the most probable sense in each of the texts `X`."""
        indices = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[indices])

    def predict_proba(self, X: Iterable[str]) -> NDArray[np.float64]:
        """Return the probability of each sense in `classes_` for each of the texts `X`."""
        check_is_fitted(self)
        occurrences = self.analyser_.transform(self._extract_contexts(X)).sign()
        return np.asarray(self.bayes_.predict_proba(occurrences))

    def _extract_contexts(self, texts: Iterable[str]) -> list[str]:
        """Return the window around the word's first occurrence, or all of a text that lacks it."""
        if isinstance(texts, str):
            raise InputError("X must be a list of texts, not one string")
        window = check_count("window", self.window)
        pattern, contexts = _compile_pattern(self.word), []
        for text in texts:
            before, *after = pattern.split(text, maxsplit=1)
            if after:
                text = " ".join(before.split()[-window:] + after[0].split()[:window])
            contexts.append(text)
        return contexts


def _compile_pattern(words: str | Sequence[str]) -> re.Pattern[str]:
    """Compile a case-insensitive pattern that matches any of `words` as a whole word."""
    words = [words] if isinstance(words, str) else words
    return re.compile(rf"\b(?:{'|'.join(map(re.escape, words))})\b", re.IGNORECASE)
