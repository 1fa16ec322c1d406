"""`Clusterer` from Python, compared with the fastest streaming peers."""

import random
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
from sklearn.cluster import MiniBatchKMeans
from sklearn.feature_extraction.text import HashingVectorizer

from benchmarks.harness import load_texts, measure_seconds, print_heading, print_row, run_parts
from textshoal import Clusterer

CYRILLIC = str.maketrans("abcdefghijklmnopqrstuvwxyzäöüß", "абцдефгхийклмнопщрстувшжызяёюч")


def measure_rate(documents: list[str], **settings: object) -> float:
    return len(documents) / measure_seconds(
        lambda: Clusterer(**settings).add(documents), repeat_count=5
    )


def measure_scikit_learn_rate(documents: list[str]) -> float:
    def fit_batches() -> None:
        hasher, model = HashingVectorizer(n_features=2**14), MiniBatchKMeans(20, random_state=0)
        for start in range(0, len(documents), 1_024):
            model.partial_fit(hasher.transform(documents[start : start + 1_024]))

    return len(documents) / measure_seconds(fit_batches)


def measure_river_rate(documents: list[str]) -> float:
    # River is an optional dependency.
    from river import cluster, feature_extraction

    vectorizer, model = feature_extraction.BagOfWords(), cluster.TextClust(real_time_fading=False)
    start_time = time.perf_counter()
    for text in documents:
        counts = vectorizer.transform_one(text)
        model.learn_one(counts)
        model.predict_one(counts)
    return len(documents) / (time.perf_counter() - start_time)


def benchmark_peers() -> None:
    print_heading("Documents a second", "input", "settings", "textshoal", "peer", "ratio", "target")
    for name in ("topics/20newsgroups", "topics/bbc_news", "topics/agnews_test"):
        documents = load_texts(name)
        peer_rate = measure_scikit_learn_rate(documents)
        for settings, target in [
            ({"refine": False}, 10),
            ({"refine": False, "threads": 1}, ""),
            ({}, 5),
        ]:
            textshoal_rate = measure_rate(documents, k=20, **settings)
            print_row(
                name,
                {"k": 20} | settings,
                textshoal_rate,
                peer_rate,
                textshoal_rate / peer_rate,
                "" if "agnews" in name else target,
            )
    for name, count, target in [
        ("stories/gva_incidents", 500, 300),
        ("stories/uci_headlines", 3_000, 100),
    ]:
        documents = load_texts(name)
        peer_rate = measure_river_rate(documents[:count])
        for settings in [{"refine": False}, {}]:
            textshoal_rate = measure_rate(documents, **settings)
            print_row(
                name,
                settings,
                textshoal_rate,
                peer_rate,
                textshoal_rate / peer_rate,
                target if settings else "",
            )


def benchmark_languages() -> None:
    """Each input is truncated to 1 MB. The Russian text is transliterated German."""
    german = load_texts("languages/gnad_de_test")
    titles = load_texts("languages/thucnews_zh_titles")
    inputs = {
        "English": load_texts("topics/bbc_news"),
        "German": german,
        "Russian": [text.lower().translate(CYRILLIC) for text in german],
        "Chinese": ["。".join(titles[index : index + 40]) for index in range(0, len(titles), 40)],
    }
    print_heading("Megabytes a second (target: half of English)", "language", "stories", "topics")
    for language, documents in inputs.items():
        sizes = np.cumsum([len(text.encode()) for text in documents])
        documents = documents[: np.searchsorted(sizes, 1e6)]
        megabytes_per_document = sizes[len(documents) - 1] / len(documents) / 1e6
        print_row(
            language,
            *(
                megabytes_per_document * measure_rate(documents, k=k, refine=False)
                for k in (None, 20)
            ),
        )


def benchmark_single_calls() -> None:
    print_heading(
        "One headline at a time: microseconds (target: median under 20)", "k", "median", "p99"
    )
    for k in (None, 20):
        model, timings = Clusterer(k), []
        for text in load_texts("stories/uci_headlines"):
            start_time = time.perf_counter()
            model.add(text)
            timings.append((time.perf_counter() - start_time) * 1e6)
        print_row(k, statistics.median(timings), statistics.quantiles(timings, n=100)[-1])


def benchmark_vectors() -> None:
    rng = np.random.default_rng(0)
    centers = rng.standard_normal((5_000, 384), dtype=np.float32)
    points = centers[rng.integers(5_000, size=30_000)] + 0.6 * rng.standard_normal(
        (30_000, 384), dtype=np.float32
    )
    print_heading(
        "384-dimension vectors (target: 10,000 a second)", "refine", "live stories", "documents/s"
    )
    for refine in (False, True):
        model = Clusterer(refine=refine)
        model.add(centers)
        elapsed = measure_seconds(lambda model=model: model.add(points), repeat_count=1)
        print_row(refine, model.stats().clusters, len(points) / elapsed)


def benchmark_queries() -> None:
    documents = load_texts("topics/20newsgroups")
    print_heading("Seconds for a model of 18,902 posts", "call", "stories", "topics")
    models = [Clusterer(k) for k in (None, 20)]
    for model in models:
        model.add(documents)
    with tempfile.TemporaryDirectory() as directory:
        calls = {
            "predict, 1,000": lambda model: model.predict(
                [f"re {text}" for text in random.sample(documents, 1_000)]
            ),
            "clusters(20)": lambda model: model.clusters(20),
            "refine": Clusterer.refine,
            "check_k": Clusterer.check_k,
            "validation": Clusterer.validation,
            "save": lambda model: model.save(Path(directory, str(id(model)))),
            "load": lambda model: Clusterer.load(Path(directory, str(id(model)))),
        }
        for name, call in calls.items():
            print_row(
                name,
                *(
                    measure_seconds(lambda call=call, model=model: call(model), repeat_count=1)
                    for model in models
                ),
            )


if __name__ == "__main__":
    run_parts(
        [
            benchmark_peers,
            benchmark_languages,
            benchmark_single_calls,
            benchmark_vectors,
            benchmark_queries,
        ]
    )
