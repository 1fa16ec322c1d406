"""Precision and recall of `duplicate_of`, on real articles mixed with variants of them.

A copy must be marked as a duplicate of its article. An alteration reports something else in the
same words, and must not be. Duplicates that the corpora already contain are not scored.
"""

import random
import re
from collections import Counter
from collections.abc import Callable

from benchmarks.harness import Record, load_corpus, print_heading, print_row
from textshoal import Clusterer

CORPORA = (
    "news/gnews_summaries",
    "news/allsides_2021",
    "news/semeval_dated",
    "stories/gva_incidents",
    "load/politics_2015",
)
MAX_ARTICLE_COUNT = 3_000
MIN_BODY_WORDS = 20
# A variant follows its article after at most this many other articles.
MAX_DELAY = 20
EDIT_RATE = 0.03

# Returns the changed fields, or None if the article does not admit the change.
type Variant = Callable[[Record, random.Random], Record | None]


def split_sentences(text: str) -> list[str]:
    return re.split(r"(?<=[.!?])\s+", text)


def edit_words(article: Record, rng: random.Random) -> Record:
    """Delete or replace `EDIT_RATE` of the words, and at least one."""
    words = article["text"].split(" ")
    for index in rng.sample(range(len(words)), max(1, round(EDIT_RATE * len(words)))):
        if words[index].isalpha() and words[index].islower() and len(words[index]) > 3:
            words[index] = rng.choice(["", "reportedly", "local", "recent"])
    return {"text": " ".join(words)}


def truncate_body(article: Record, rng: random.Random) -> Record:
    return {"text": article["text"][: int(len(article["text"]) * rng.uniform(0.3, 0.8))] + "…"}


def add_credits(article: Record, rng: random.Random) -> Record:
    outlet = rng.choice(["Courier", "Gazette", "Tribune"])
    return {
        "title": f"{article['title']} - {outlet}",
        "text": f"(Wire) {article['text']} Updated {rng.randrange(24)}:{rng.randrange(60):02}.",
    }


def replace_title(article: Record, rng: random.Random) -> Record:
    return {"title": " ".join(article["text"].split()[2:12])}


def delete_sentence(article: Record, rng: random.Random) -> Record | None:
    sentences = split_sentences(article["text"])
    if len(sentences) < 4:
        return None
    del sentences[rng.randrange(1, len(sentences))]
    return {"text": " ".join(sentences)}


def substitute(article: Record, pattern: str, replace: Callable[[re.Match[str]], str]) -> Record:
    return {field: re.sub(pattern, replace, article[field]) for field in ("title", "text")}


def replace_numbers(article: Record, rng: random.Random) -> Record | None:
    pattern = r"(?<![\w/-])\d+\b"
    if not re.search(pattern, f"{article['title']} {article['text'][:300]}"):
        return None
    return substitute(article, pattern, lambda match: str(int(match[0]) + rng.randrange(1, 9)))


def replace_name(article: Record, rng: random.Random) -> Record | None:
    """Replace a word of the title that the body capitalizes inside a sentence."""
    body_names = re.findall(r"(?<=[a-z,] )[A-Z][a-z]{3,}\b", article["text"])
    names = [name for name in body_names if name in article["title"].split()]
    if not names:
        return None
    new_name = "".join(rng.choices("bcdfgklmnprstvz", k=7)).title()
    return substitute(article, rf"(?i)\b{names[0]}", lambda _: new_name)


def insert_negation(article: Record, rng: random.Random) -> Record | None:
    """Negate the title's verb, and its first repetition in the body."""
    match = re.search(r"\b(is|are|was|were|will|has|have)\b(?! not)(?= )", article["title"])
    if match is None:
        return None
    return {
        field: re.sub(rf"\b{match[0]} ", f"{match[0]} not ", article[field], count=1)
        for field in ("title", "text")
    }


COPIES: dict[str, Variant] = {
    "3% of words edited": edit_words,
    "truncated to 30-80%": truncate_body,
    "credits added": add_credits,
    "new title": replace_title,
    "sentence deleted": delete_sentence,
}
ALTERATIONS: dict[str, Variant] = {
    "other numbers": replace_numbers,
    "other name": replace_name,
    "negated": insert_negation,
}


def build_stream(articles: list[Record], rng: random.Random) -> list[Record]:
    """Add one variant of each article. Its `source_id` and `variant` fields describe it."""
    variants = list((COPIES | ALTERATIONS).items())
    keyed_documents = []
    for index, article in enumerate(articles):
        keyed_documents.append((float(index), article))
        name, create_variant = rng.choice(variants)
        if changes := create_variant(article, rng):
            fields = {"id": f"v{index}", "source_id": article["id"], "variant": name}
            keyed_documents.append((index + rng.uniform(0, MAX_DELAY), article | changes | fields))
    return [document for _, document in sorted(keyed_documents, key=lambda pair: pair[0])]


def count_outcomes(corpus: str) -> Counter[tuple[str, str]]:
    """Count each variant's `total`, those `flagged`, and those flagged with the `correct` id."""
    articles = [
        {"id": document["id"], "title": document["title"], "text": document["text"]}
        for document in load_corpus(corpus)[0]
        if document.get("title") and document.get("text", "").count(" ") >= MIN_BODY_WORDS
    ]
    stream = build_stream(articles[:MAX_ARTICLE_COUNT], random.Random(0))
    canonical_ids = {row["id"]: row["duplicate_of"] for row in Clusterer().add(stream)}
    counts: Counter[tuple[str, str]] = Counter()
    for document in stream:
        if name := document.get("variant"):
            actual_id = canonical_ids[document["id"]]
            expected_id = canonical_ids[document["source_id"]] or document["source_id"]
            counts[name, "total"] += 1
            counts[name, "flagged"] += actual_id is not None
            counts[name, "correct"] += name in COPIES and actual_id == expected_id
    return counts


def main() -> None:
    counts = [count_outcomes(corpus) for corpus in CORPORA]
    counts.append(sum(counts, Counter()))
    columns = [corpus.split("/")[1] for corpus in CORPORA]
    print_heading("Share of variants marked as duplicates", "variant", *columns, "all")

    def print_ratios(label: str, names: list[str], numerator: str, denominator: str) -> None:
        sums = [
            [sum(count[name, outcome] for name in names) for outcome in (numerator, denominator)]
            for count in counts
        ]
        print_row(label, *(part / total if total else "" for part, total in sums))

    for name in COPIES:
        print_ratios(f"copy: {name}", [name], "correct", "total")
    for name in ALTERATIONS:
        print_ratios(f"alteration: {name}", [name], "flagged", "total")
    print_ratios("precision", [*COPIES, *ALTERATIONS], "correct", "flagged")
    print_ratios("recall", [*COPIES], "correct", "total")


if __name__ == "__main__":
    main()
