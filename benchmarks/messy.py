"""How each kind of noise changes the score of the clean documents that it is mixed with."""

import random
import sys
from collections.abc import Callable
from datetime import datetime, timedelta
from statistics import mean

from benchmarks.harness import (
    Record,
    list_corpora,
    load_corpus,
    load_texts,
    print_heading,
    print_row,
)
from benchmarks.scoring import evaluate_model

FOOTERS = [
    "Subscribe to our morning briefing for the latest headlines. Follow us on social media. All "
    "rights reserved; this material may not be published, broadcast, rewritten or redistributed.",
    "We use cookies to improve your experience and to show personalised advertising. By "
    "continuing to browse you accept our privacy policy and terms of service.",
    "Support independent journalism by becoming a member today. Have a tip or a correction? "
    "Contact our newsroom, or download the mobile app for breaking alerts.",
]
Perturbation = Callable[[list[Record], random.Random], list[Record]]


def insert_texts(
    documents: list[Record], extra_texts: list[str], rng: random.Random
) -> list[Record]:
    """Insert each of `extra_texts` after a random document, with that document's time."""
    keyed_documents = [(float(index), document) for index, document in enumerate(documents)]
    for number, text in enumerate(extra_texts):
        index = rng.randrange(len(documents))
        keyed_documents.append(
            (index + 0.5, {"id": f"x{number}", "text": text, "time": documents[index].get("time")})
        )
    return [document for _, document in sorted(keyed_documents, key=lambda pair: pair[0])]


def add_boilerplate(documents: list[Record], rng: random.Random) -> list[Record]:
    """Append one of three footers to half of the documents."""
    footers = [*FOOTERS, "", "", ""]
    return [d | {"text": f"{d.get('text', '')} {rng.choice(footers)}"} for d in documents]


def add_repeated_phrase(documents: list[Record], rng: random.Random) -> list[Record]:
    """Double the stream with one phrase, varied by a number and a random word."""
    words = " ".join(d.get("text", "") for d in documents[:300]).split()
    repetitions = [
        f"Click here to read the full story and watch live video {n} {rng.choice(words)}"
        for n in range(len(documents))
    ]
    return insert_texts(documents, repetitions, rng)


def add_duplicates(documents: list[Record], rng: random.Random) -> list[Record]:
    """Follow a third of the documents with three edited or truncated duplicates."""
    stream = []
    for document in documents:
        stream.append(document)
        for copy in range(3 * (rng.random() < 1 / 3)):
            words = document.get("text", "").split(" ")
            words = (
                words[: len(words) * 2 // 3 + 1]
                if copy
                else [w for w in words if rng.random() > 0.03]
            )
            stream.append(
                document | {"id": f"x{len(stream)}", "text": " ".join(["(Wire)", *words])}
            )
    return stream


def add_bad_dates(documents: list[Record], rng: random.Random) -> list[Record]:
    """Add 10% more documents, which are months late, undated or implausibly dated."""
    stream = insert_texts(
        documents, rng.choices(load_texts("topics/agnews_test"), k=len(documents) // 10), rng
    )
    for document in stream:
        if document["id"].startswith("x") and document["time"]:
            late_time = datetime.fromisoformat(document["time"]) - timedelta(
                days=rng.randrange(400)
            )
            document["time"] = rng.choice(
                [late_time, late_time, None, "1970-01-01", "2060-01-01", "2999-01-01"]
            )
    return stream


def add_other_languages(documents: list[Record], rng: random.Random) -> list[Record]:
    foreign_texts = (
        load_texts("languages/gnad_de_test") + load_texts("languages/thucnews_zh_titles")[:2_000]
    )
    return insert_texts(
        documents, rng.sample(foreign_texts, min(len(documents) // 2, len(foreign_texts))), rng
    )


def add_other_lengths(documents: list[Record], rng: random.Random) -> list[Record]:
    """Add tweets to a corpus of articles, and articles to a corpus of short texts."""
    is_long = mean(len(d.get("text", "")) for d in documents) > 500
    others = load_texts("stories/tweet89" if is_long else "topics/bbc_news")
    return insert_texts(documents, rng.sample(others, min(len(documents) // 2, len(others))), rng)


def add_large_story(documents: list[Record], rng: random.Random) -> list[Record]:
    """Double the stream with one event, in the vocabulary of one class of another corpus."""
    others, labels = load_corpus("topics/reuters21578")
    words = " ".join(
        d.get("text", "") for d, label in zip(others, labels, strict=True) if label == "cocoa"
    ).split()
    story_words = [
        "Zorvath",
        "volcano",
        "eruption",
        "ash",
        "evacuation",
        "island",
        "lava",
        "Kelmora",
    ]
    story = [" ".join(rng.sample(story_words, 4) + rng.choices(words, k=12)) for _ in documents]
    return insert_texts(documents, story, rng)


PERTURBATIONS: dict[str, Perturbation] = {
    "boilerplate": add_boilerplate,
    "stock phrase": add_repeated_phrase,
    "reprints": add_duplicates,
    "bad dates": add_bad_dates,
    "newest first": lambda documents, _: documents[::-1],
    "unsorted": lambda documents, rng: rng.sample(documents, len(documents)),
    "other languages": add_other_languages,
    "other lengths": add_other_lengths,
    "giant story": add_large_story,
}
# Unrelated documents correctly occupy some of k fixed topics, so those cases are for stories only.
TOPIC_PERTURBATIONS = ("boilerplate", "reprints", "newest first", "unsorted")


def print_perturbation_table(directory: str, perturbation_names: list[str]) -> None:
    corpora = {name.split("/")[1]: load_corpus(name) for name in list_corpora(directory)}

    def compute_final_scores(perturbation: Perturbation) -> list[float]:
        return [
            evaluate_model(
                perturbation(documents, random.Random(0)),
                labels,
                k=len(set(labels)) if directory == "topics" else None,
            ).final
            for documents, labels in corpora.values()
        ]

    baseline_scores = compute_final_scores(lambda documents, _: documents)
    print_heading(
        f"Mess in {directory}: change in the final score (target: -0.02 at worst)",
        "mess",
        "mean",
        *corpora,
    )
    for name in perturbation_names:
        changes = [
            perturbed - baseline
            for perturbed, baseline in zip(
                compute_final_scores(PERTURBATIONS[name]), baseline_scores, strict=True
            )
        ]
        print_row(name, *(f"{change:+.3f}" for change in [mean(changes), *changes]))


if __name__ == "__main__":
    for directory_name in sys.argv[1:] or ["stories", "topics"]:
        print_perturbation_table(
            directory_name,
            list(PERTURBATIONS if directory_name == "stories" else TOPIC_PERTURBATIONS),
        )
