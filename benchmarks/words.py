"""The effect of WordNet and word groups on a stream's final quality and speed."""

import os
import time

from benchmarks.harness import load_corpus, print_heading, print_row
from textshoal import Clusterer, metrics
from textshoal.words import WordGroups, wordnet_synonyms

WORDNET = os.environ.get("WNSEARCHDIR", "/usr/share/wordnet")
CORPORA = ["stories/tweet89", "stories/uci_headlines", "topics/agnews_test", "topics/bbc_news"]


def evaluate_synonyms(name, documents, labels, synonyms):
    k = len(set(labels)) if name.startswith("topics") else None
    model = Clusterer(k=k, synonyms=synonyms)
    start_time = time.perf_counter()
    model.add(documents)
    model.refine()
    elapsed_seconds = time.perf_counter() - start_time
    document_clusters = (model.cluster_of(document["id"]) for document in documents)
    # An unclustered document counts as a singleton.
    clusters = [
        -1 - index if cluster is None else cluster
        for index, cluster in enumerate(document_clusters)
    ]
    score = metrics.external(labels, clusters)["nmi" if k else "bcubed_f1"]
    return f"{score:.3f} in {elapsed_seconds:.2g} s"


if __name__ == "__main__":
    synonym_tables = [{}, wordnet_synonyms(WORDNET), wordnet_synonyms(WORDNET, hypernyms=True)]
    options = "default", "wordnet", "with hypernyms", "word groups"
    print_heading("Words: B-cubed F1 of stories, NMI of topics, and seconds", "corpus", *options)
    for name in CORPORA:
        documents, labels = load_corpus(name)
        groups = WordGroups().fit(documents).synonyms_
        print_row(
            name,
            *(
                evaluate_synonyms(name, documents, labels, table)
                for table in [*synonym_tables, groups]
            ),
        )
