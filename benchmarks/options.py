"""The effect of each option on final quality and speed. The part `embed` runs only when named."""

import sys
from statistics import geometric_mean, mean
from typing import Any

from benchmarks.harness import list_corpora, load_corpus, print_heading, print_row, run_parts
from benchmarks.scoring import evaluate_model

OPTIONS = [
    {},
    {"refine": False},
    *({"weighting": name} for name in ("binary", "tf", "tfidf")),
    *({"select": name} for name in ("df", "strength", "gain")),
    *({"reduce": name} for name in ("gaussian", "achlioptas", "achlioptas-sparse", "lsi")),
    {"wordnet": "/usr/share/wordnet"},
    {"wordnet": "/usr/share/wordnet", "hypernyms": True},
]
TOPIC_OPTIONS = [
    *({"method": name} for name in ("fpf", "som")),
    *(
        {"refiner": name}
        for name in ("kmeans", "spherical", "ir", "iv", "pam", "agglomerative", "divisive")
    ),
]


def print_option_table(options: list[dict[str, Any]]) -> None:
    corpora = {
        directory: [load_corpus(name) for name in list_corpora(directory)]
        for directory in ("stories", "topics")
    }
    print_heading("Options", "setting", "stories F1", "documents/s", "topics NMI", "documents/s")
    for option in options:
        cells: list[object] = []
        for directory, labelled_corpora in corpora.items():
            if directory == "stories" and option in TOPIC_OPTIONS:
                cells += ["", ""]
                continue
            scores = [
                evaluate_model(
                    documents,
                    labels,
                    k=len(set(labels)) if directory == "topics" else None,
                    **option,
                )
                for documents, labels in labelled_corpora
            ]
            print(directory, *(f"{score.final:.3f}" for score in scores), file=sys.stderr)
            cells += [
                mean(score.final for score in scores),
                geometric_mean(score.rate for score in scores),
            ]
        print_row(
            ", ".join(f"`{name}={value!r}`" for name, value in option.items()) or "defaults", *cells
        )


def benchmark_options() -> None:
    print_option_table(OPTIONS + TOPIC_OPTIONS)


def benchmark_embed() -> None:
    print_option_table([{"embed": "Xenova/all-MiniLM-L6-v2"}])


if __name__ == "__main__":
    run_parts([benchmark_options], [benchmark_embed])
