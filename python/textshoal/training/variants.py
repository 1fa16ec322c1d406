"""Random variants of a labelled corpus.

A scorer generalizes only to kinds of stream that it has seen. So each corpus is also presented
shorter, sparser, denser, on one theme, with and without times, as titles, and among unrelated
documents.
"""

import codecs
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from textshoal.training.streams import DAY_MS, Integers, Stream

MAX_VARIANT_DOCUMENTS = 3_000
_SYNTHETIC_START_MS = 20_000 * DAY_MS
_THEME_WORD_COUNT = 60
_WORD = re.compile(r"[^\W\d]{3,}")


def draw_count(low: int, high: int, generator: Generator) -> int:
    """Draw from a log-uniform distribution."""
    return int(low * (high / low) ** generator.random())


def sample_range(stream: Stream, count: int, generator: Generator) -> Stream:
    start = generator.integers(max(len(stream) - count, 0) + 1)
    return stream.select_rows(slice(start, start + count))


def synthesize_times(stream: Stream, generator: Generator) -> Stream:
    """Most stories last a day or two. A large one may go on for weeks."""
    sizes = np.bincount(stream.labels)
    starts = generator.uniform(0, generator.choice([0.3, 3, 20, 90]), len(sizes))
    scales = generator.lognormal(-1.5, 0.9, len(sizes)) * np.maximum(sizes, 1) ** 0.35
    is_steady = generator.random(len(sizes)) < 0.3
    delays = np.where(
        is_steady[stream.labels],
        generator.uniform(0, 4, len(stream)),
        generator.exponential(size=len(stream)),
    )
    days = starts[stream.labels] + delays * scales[stream.labels]
    return stream.sort_by_times(_SYNTHETIC_START_MS + (days * DAY_MS).astype(np.int64))


def add_recurrences(stream: Stream, generator: Generator) -> Stream:
    """Move half of some stories weeks later, as new events: similar things happen again."""
    assert stream.times is not None
    story_count = stream.labels.max() + 1
    is_recurring = generator.random(story_count) < 0.4
    delays_ms = (generator.uniform(12, 28, story_count) * DAY_MS).astype(np.int64)
    is_moved = is_recurring[stream.labels] & (generator.random(len(stream)) < 0.5)
    relabelled = replace(stream, labels=stream.labels + story_count * is_moved)
    return relabelled.sort_by_times(stream.times + delays_ms[stream.labels] * is_moved)


def distort_vectors(stream: Stream, generator: Generator) -> Stream:
    """Imitate other embedding models: fewer dimensions, more noise, or a large common offset."""
    assert stream.vectors is not None
    vectors = stream.vectors.astype(np.float64)
    if generator.random() < 0.3:
        vectors = vectors @ generator.normal(
            size=(vectors.shape[1], draw_count(48, 256, generator))
        )
    scale = np.sqrt(np.mean(vectors**2))
    vectors = vectors + scale * generator.choice([0, 0, 0, 0.7]) * generator.normal(
        size=vectors.shape
    )
    vectors += scale * generator.choice([0, 0, 0, 1, 2]) * generator.normal(size=vectors.shape[1])
    return replace(stream, vectors=vectors.astype(np.float32))


def _sample_stories(stream: Stream, count: int, generator: Generator) -> Stream:
    """Whole stories, drawn in proportion to their size, with about `count` documents in all."""
    sizes = np.bincount(stream.labels)
    order = np.argsort(generator.exponential(size=len(sizes)) / np.maximum(sizes, 1e-9))
    story_count = np.searchsorted(np.cumsum(sizes[order]), count) + 1
    return stream.select_rows(np.isin(stream.labels, order[:story_count]))


def _thin_stories(stream: Stream, generator: Generator) -> Stream:
    """Each story keeps a random share of its documents, so that some dwarf the others."""
    shares = generator.random(stream.labels.max() + 1) ** 3
    return stream.select_rows(generator.random(len(stream)) < shares[stream.labels] + 0.02)


def _sample_theme(stream: Stream, generator: Generator) -> Stream:
    """The stories that mention one frequent word, as in a feed on one subject."""
    labels_by_word = defaultdict(set)
    for title, text, label in zip(stream.titles, stream.texts, stream.labels.tolist(), strict=True):
        for word in f"{title} {text[:600]}".lower().split():
            if len(word) > 4:
                labels_by_word[word].add(label)
    ranking = sorted(labels_by_word, key=lambda word: (-len(labels_by_word[word]), word))
    if not ranking:
        return stream
    labels = labels_by_word[generator.choice(ranking[:_THEME_WORD_COUNT])]
    return stream.select_rows(np.isin(stream.labels, list(labels)))


def _sample_confusables(stream: Stream, count: int, generator: Generator) -> Stream:
    """Short texts that mostly stand alone, and often share one ordinary word with another."""
    words = [
        (title or text).split()[: generator.integers(6, 16)]
        for title, text in zip(stream.titles, stream.texts, strict=True)
    ]
    rows_by_word = defaultdict(list)
    for row, row_words in enumerate(words):
        for word in row_words:
            rows_by_word[word].append(row)
    ordinary_words = [
        word
        for word, rows in rows_by_word.items()
        if word.islower() and len(word) > 3 and 4 <= len(rows) <= 60
    ]
    rows = generator.integers(len(stream), size=count // 3).tolist()
    for word in generator.permutation(ordinary_words)[: count // 4]:
        rows += generator.choice(rows_by_word[word], generator.integers(2, 4)).tolist()
    # One document of each story, and up to three of a few.
    selected = list({stream.labels[row]: row for row in rows}.values())
    for row in selected[: int(len(selected) * generator.uniform(0.05, 0.3))]:
        selected += generator.choice(
            np.flatnonzero(stream.labels == stream.labels[row]), 2
        ).tolist()
    rows = generator.permutation(sorted(set(selected))).tolist()
    titles = np.array([" ".join(words[row]) for row in rows], object)
    part = Stream(titles, np.full(len(rows), "", object), stream.labels[rows])
    return synthesize_times(part, generator) if generator.random() < 0.6 else part


def _add_roundups(stream: Stream, generator: Generator) -> Stream:
    """Make some documents cover a second story too, like a live blog. They belong to neither."""
    titles, texts, labels = stream.titles.copy(), stream.texts.copy(), stream.labels.copy()
    for row in np.flatnonzero(generator.random(len(stream)) < 0.1):
        other = min(int(row + generator.integers(1, 10)), len(stream) - 1)
        if stream.labels[other] != stream.labels[row]:
            titles[row] = f"{stream.titles[row]} {stream.titles[other]}".strip()
            texts[row] = f"{stream.texts[row][:300]} {stream.texts[other][:300]}".strip()
            labels[row] = stream.labels.max() + 1 + row
    return replace(stream, titles=titles, texts=texts, labels=labels)


def _remove_case(stream: Stream, max_length: int) -> Stream:
    """As in scripts that have no capital letters to mark names with."""
    titles, texts = (
        np.array([text[:max_length].lower() for text in column], object)
        for column in (stream.titles, stream.texts)
    )
    return replace(stream, titles=titles, texts=texts)


def _keep_titles(stream: Stream, share: float, generator: Generator) -> Stream:
    is_cut = (stream.titles != "") & (generator.random(len(stream)) < share)
    return replace(stream, texts=np.where(is_cut, "", stream.texts))


def _add_preambles(stream: Stream, generator: Generator) -> Stream:
    """As in posts that open with chatter, and get to the point later."""
    words = [word for text in stream.texts + " " + stream.titles for word in text[:300].split()]
    words = [word for word in words if word.islower()] or words
    texts = stream.titles + ". " + np.array([text[:200] for text in stream.texts], object)
    for row in np.flatnonzero(generator.random(len(stream)) < generator.choice([0.3, 1])):
        indices = generator.integers(len(words), size=generator.integers(8, 25))
        texts[row] = " ".join(words[index] for index in indices) + ": " + texts[row]
    return replace(stream, titles=np.full(len(stream), "", object), texts=texts)


def _add_renamed_copies(stream: Stream, generator: Generator) -> Stream:
    """Formulaic news, such as earnings or match reports: the same words about other names."""
    words = [
        _WORD.findall(f"{title} {text}")
        for title, text in zip(stream.titles, stream.texts, strict=True)
    ]
    common_words = {word for row in words for word in row if word.islower()}
    names = [{word for word in row[:20] if word.lower() not in common_words} for row in words]
    is_copied = generator.random(stream.labels.max() + 1) < 0.3
    rows = [
        row
        for row, label in enumerate(stream.labels.tolist())
        if is_copied[label]
        and 2 <= len(names[row]) <= len(words[row][:20]) // 2
        and all(map(str.isascii, names[row]))
    ]

    def rename(match: re.Match[str]) -> str:
        return match[0] if match[0].lower() in common_words else codecs.encode(match[0], "rot13")

    order = np.sort(np.concatenate([np.arange(len(stream)), rows]).astype(np.int64))
    result = stream.select_rows(order)
    for row in np.flatnonzero(order[1:] == order[:-1]) + 1:
        result.titles[row] = _WORD.sub(rename, result.titles[row])
        result.texts[row] = _WORD.sub(rename, result.texts[row])
        result.labels[row] += len(is_copied)
    return result


def _toggle_times(stream: Stream, generator: Generator) -> Stream:
    if stream.times is None:
        return synthesize_times(stream, generator)
    return replace(stream, times=None)


def _fold_times(stream: Stream, period_days: int) -> Integers:
    """Times from 0 for a denser stream: each story moves, whole, into one period."""
    assert stream.times is not None
    times = stream.times - stream.times.min()
    starts = np.full(stream.labels.max() + 1, times.max())
    np.minimum.at(starts, stream.labels, times)
    period_ms = period_days * DAY_MS
    folded_times: Integers = times - starts[stream.labels] // period_ms * period_ms
    return folded_times


def _mix_streams(stream: Stream, background: Stream) -> Stream:
    """The stream's documents, moved in time among unrelated ones."""
    assert background.times is not None
    times = _fold_times(stream, max(int(np.ptp(background.times)) // DAY_MS, 1))
    mixed = Stream(
        np.concatenate([stream.titles, background.titles]),
        np.concatenate([stream.texts, background.texts]),
        np.concatenate([stream.labels, background.labels]),
    )
    return mixed.sort_by_times(np.concatenate([times + background.times.min(), background.times]))


def _generate_large_variants(
    corpus: Stream, backgrounds: Sequence[Stream], generator: Generator
) -> Iterator[tuple[Stream, float]]:
    def sample_part() -> Stream:
        return sample_range(corpus, draw_count(800, MAX_VARIANT_DOCUMENTS, generator), generator)

    yield sample_range(corpus, 4 * MAX_VARIANT_DOCUMENTS, generator), 0.7
    yield _thin_stories(sample_part(), generator), 0.15
    yield _toggle_times(sample_part(), generator), 0.2
    for _ in range(2):
        part = _sample_theme(sample_range(corpus, 2 * MAX_VARIANT_DOCUMENTS, generator), generator)
        yield sample_range(part, MAX_VARIANT_DOCUMENTS // 2, generator), 0.12
    if corpus.times is not None:
        part = sample_part()
        times = _fold_times(part, draw_count(3, 30, generator))
        yield part.sort_by_times(_SYNTHETIC_START_MS + times), 0.15
    # A vector stands for the whole text, so a document that has one keeps its text.
    if corpus.vectors is None:
        yield _remove_case(sample_part(), draw_count(150, 2_000, generator)), 0.2
        for count in (draw_count(60, 300, generator), draw_count(300, 1_500, generator)):
            part = _keep_titles(sample_range(corpus, count, generator), 0.7, generator)
            yield _add_renamed_copies(part, generator), 0.08
            yield _add_roundups(sample_range(corpus, count // 2, generator), generator), 0.07
            yield _add_preambles(sample_range(corpus, count // 2, generator), generator), 0.04
        for _ in range(6):
            yield _sample_confusables(sample_part(), draw_count(6, 400, generator), generator), 0.12
        if corpus.titles.any():
            yield _keep_titles(sample_part(), generator.choice([0.5, 1]), generator), 0.2
        if backgrounds and corpus.times is not None:
            background = backgrounds[int(generator.integers(len(backgrounds)))]
            background = sample_range(background, 3 * MAX_VARIANT_DOCUMENTS, generator)
            part = sample_range(corpus, MAX_VARIANT_DOCUMENTS // 2, generator)
            yield _mix_streams(part, background), 0.25


def _generate_small_variants(
    corpus: Stream, generator: Generator
) -> Iterator[tuple[Stream, float]]:
    def sample_stories(low: int, high: int) -> Stream:
        part = _sample_stories(corpus, draw_count(low, high, generator), generator)
        return _toggle_times(part, generator) if generator.random() < 0.3 else part

    for _ in range(3):
        yield sample_range(corpus, draw_count(60, 400, generator), generator), 0.08
        yield sample_stories(30, 600), 0.05
    part = _sample_stories(corpus, draw_count(16, 600, generator), generator)
    part = synthesize_times(part, generator) if part.times is None else part
    yield add_recurrences(part, generator), 0.06
    largest_labels = np.argsort(-np.bincount(corpus.labels), kind="stable")[:8]
    is_giant = np.isin(corpus.labels, generator.choice(largest_labels, generator.integers(1, 3)))
    is_other = generator.random(len(corpus)) < generator.choice([0, 0.3]) * is_giant.mean()
    yield (
        sample_range(corpus.select_rows(is_giant | is_other), MAX_VARIANT_DOCUMENTS, generator),
        0.04,
    )
    for _ in range(16):
        part = sample_stories(3, 30)
        part = part.select_rows(
            generator.random(len(part)) < draw_count(4, 30, generator) / len(part)
        )
        if corpus.vectors is None:
            part = _keep_titles(part, generator.choice([0.0, 1.0]), generator)
        yield part, 0.006


def generate_variants(
    corpus: Stream, backgrounds: Sequence[Stream], generator: Generator
) -> Iterator[Stream]:
    """Yield the corpus itself, and a random draw of each kind of variant.

    Args:
        corpus: A stream in which every document has a label.
        backgrounds: Dated, unlabelled streams that report other events.
        generator: The source of randomness.
    """
    for variant, weight in (
        *_generate_large_variants(corpus, backgrounds, generator),
        *_generate_small_variants(corpus, generator),
    ):
        if len(variant) > 1:
            yield replace(variant, weight=weight * corpus.weight)
