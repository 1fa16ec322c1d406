"""Seeded synthetic documents with known labels."""

import itertools
import random
from datetime import UTC, datetime, timedelta

START_TIME = datetime(2026, 3, 1, tzinfo=UTC)
_SYLLABLES = [c + v for c in "bdfgklmnprtvz" for v in "aiou"]


def create_word(number):
    """Return a distinct pronounceable word for `number`, which stemming does not change."""
    syllables = []
    while number or len(syllables) < 2:
        number, digit = divmod(number, len(_SYLLABLES))
        syllables.append(_SYLLABLES[digit])
    return "".join(syllables) + "k"


def get_subject_words(subject, count=24):
    return [create_word(10_000 + subject * 100 + index) for index in range(count)]


_COMMON_WORDS = [create_word(index) for index in range(3_000)]
_CUMULATIVE_ZIPF_WEIGHTS = list(
    itertools.accumulate(1 / (rank + 10) for rank in range(len(_COMMON_WORDS)))
)


def generate_text(subject, rng, length=30):
    """Draw half of the words from `subject`, and the rest from a shared Zipf distribution."""
    words = rng.choices(get_subject_words(subject), k=length // 2)
    words += rng.choices(
        _COMMON_WORDS, cum_weights=_CUMULATIVE_ZIPF_WEIGHTS, k=length - length // 2
    )
    rng.shuffle(words)
    return " ".join(words)


def generate_documents(
    count, subjects=5, *, seed=0, length=30, minutes=None, start=START_TIME, prefix="d"
):
    """Return labelled documents on `subjects` (a count or a list), `minutes` apart or undated."""
    rng = random.Random(seed)
    choices = list(range(subjects)) if isinstance(subjects, int) else list(subjects)
    documents = []
    for number in range(count):
        subject = rng.choice(choices)
        document = {"id": f"{prefix}{number}", "text": generate_text(subject, rng, length)}
        document["label"] = str(subject)
        if minutes is not None:
            document["time"] = (start + timedelta(minutes=minutes * number)).isoformat()
        documents.append(document)
    return documents
