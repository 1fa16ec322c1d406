"""Cluster quality on the labelled corpora, with default settings."""

from statistics import mean

from benchmarks.harness import list_corpora, load_corpus, print_heading, print_row
from benchmarks.scoring import evaluate_model


def print_quality_table(title: str, directory: str, **settings: object) -> None:
    print_heading(title, "corpus", "arrival", "final", "classes", "found")
    scores = []
    for name in list_corpora(directory):
        documents, labels = load_corpus(name)
        default_settings = {} if directory in ("news", "stories") else {"k": len(set(labels))}
        scores.append(evaluate_model(documents, labels, **default_settings | settings))
        print_row(name.split("/")[1], *scores[-1][:2], len(set(labels)), scores[-1].clusters)
    print_row(
        "mean",
        mean(score.arrival for score in scores),
        mean(score.final for score in scores),
        "",
        "",
    )


if __name__ == "__main__":
    print_quality_table("General news: B-cubed F1", "news")
    print_quality_table("Stories: B-cubed F1", "stories")
    print_quality_table("Topics, true k: NMI", "topics")
    print_quality_table("Topics, automatic k: NMI", "topics", k="auto")
    print_quality_table("Other languages, true k: NMI", "languages")
