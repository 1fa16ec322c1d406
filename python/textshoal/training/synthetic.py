"""Generated streams whose stories are clear by construction. They keep the scorer sensible on
input that is unlike any news corpus, such as codes, tags or another model's vectors."""

from functools import cache

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from textshoal.training.streams import DAY_MS, Integers, Stream
from textshoal.training.variants import add_recurrences, draw_count, synthesize_times

_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprtvz" for vowel in "aiou"]
_COMMON_WORD_COUNT = 3_000


def generate_stream(
    has_text: bool, has_vectors: bool, weight: float, generator: Generator
) -> Stream:
    """Return a stream with anything from one story to almost only single documents."""
    document_count = draw_count(10, 3_000, generator)
    max_story_count = document_count // 3 if generator.random() < 0.7 else 3
    story_count = draw_count(1, max_story_count + 1, generator)
    sizes = generator.lognormal(0, generator.uniform(0, 2), story_count)
    labels = generator.choice(story_count, document_count, p=sizes / sizes.sum())
    if generator.random() < 0.5:
        is_alone = generator.random(document_count) < generator.uniform(0.3, 0.995)
        labels[is_alone] = story_count + np.arange(is_alone.sum())
        # The few pairs that belong together would otherwise hardly count.
        weight *= 2
    blank = np.full(document_count, "", object)
    # Sometimes only the text tells two stories apart, and only the vectors two others.
    is_crossed = has_text and has_vectors and generator.random() < 0.25
    text_labels, vector_labels = np.divmod(labels, 2) if is_crossed else (labels, labels)
    texts = _generate_texts(text_labels, generator) if has_text else blank
    vectors = _generate_vectors(vector_labels, generator) if has_vectors else None
    stream = Stream(blank, texts, labels, vectors=vectors, weight=weight)
    if generator.random() < 0.4:
        return stream
    stream = synthesize_times(stream, generator)
    if generator.random() < 0.4:
        # Every story is reported throughout the stream, which may be very dense or last for weeks.
        story_sizes = np.bincount(labels)
        assert stream.times is not None
        duration_ms = DAY_MS * min(
            0.2 * 400 ** generator.random(),
            np.median(story_sizes[story_sizes > 1].tolist() or 2) / 1.5,
        )
        return stream.sort_by_times(
            stream.times[0] + generator.integers(int(duration_ms), size=len(stream))
        )
    return add_recurrences(stream, generator) if generator.random() < 0.3 else stream


@cache
def _create_word(number: int) -> str:
    base = len(_SYLLABLES)
    return "".join(_SYLLABLES[number // base**digit % base] for digit in range(3)) + "k"


def _generate_texts(labels: Integers, generator: Generator) -> NDArray[np.object_]:
    """Each document mixes words of its story with words that are common to all."""
    story_word_count = int(generator.integers(12, 40))
    own_count = int(generator.integers(story_word_count // 3 + 3, story_word_count + 6))
    common_count = int(own_count * generator.uniform(0, 1.5))
    frequencies = 1 / (np.arange(_COMMON_WORD_COUNT) + 10)
    own = generator.integers(story_word_count, size=(len(labels), own_count))
    common = generator.choice(
        _COMMON_WORD_COUNT, (len(labels), common_count), p=frequencies / frequencies.sum()
    )
    numbers = np.hstack([_COMMON_WORD_COUNT + labels[:, None] * story_word_count + own, common])
    rows = generator.permuted(numbers, axis=1).tolist()
    return np.array([" ".join(map(_create_word, row)) for row in rows], object)


def _generate_vectors(labels: Integers, generator: Generator) -> NDArray[np.float32]:
    """Gaussian blobs, which may have a large common offset."""
    dimension_count = draw_count(6, 512, generator)
    noise = generator.uniform(0.03, min(0.06 * dimension_count**0.55, 1.0))
    vectors = generator.normal(size=(labels.max() + 1, dimension_count))[labels]
    vectors += noise * generator.normal(size=vectors.shape) + generator.choice([0, 0, 1, 2])
    return np.asarray(vectors, np.float32)
