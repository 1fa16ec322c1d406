"""KMeans and MultiViewpoint against scikit-learn; the refiners; choosing k; feature selection.

The first two run by default. Name the slower parts to run those:
`python -m benchmarks.partition refiners choice_of_k selection`.
"""

from functools import partial
from statistics import mean
from typing import get_args

import numpy as np
from scipy import sparse
from sklearn import cluster
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer

from benchmarks.estimators import load_matrix, measure_call
from benchmarks.harness import (
    DATA_DIRECTORY,
    list_corpora,
    load_corpus,
    print_heading,
    print_row,
    run_parts,
)
from textshoal import Clusterer, features, strength
from textshoal.batch import KMeans, MultiViewpoint
from textshoal.metrics import external
from textshoal.settings import Refiner

SEEDS = range(5)
TOPICS = [name.removeprefix("topics/") for name in list_corpora("topics")]


def benchmark_kmeans():
    """Reports means over `SEEDS`, because the iteration count depends on the initialization."""
    columns = ["seconds", "scikit-learn", "times faster", "inertia", "scikit-learn's"]
    print_heading("KMeans on sparse TF-IDF, default settings", "corpus", "k", *columns)
    for name in TOPICS:
        X, labels = load_matrix(name)
        k = len(set(labels))
        textshoal_runs, peer_runs = (
            [measure_call(partial(estimator_class(k, random_state=seed).fit, X)) for seed in SEEDS]
            for estimator_class in (KMeans, cluster.KMeans)
        )
        times = [
            mean(elapsed_seconds for _, elapsed_seconds in runs)
            for runs in (textshoal_runs, peer_runs)
        ]
        inertias = [
            mean(estimator.inertia_ for estimator, _ in runs)
            for runs in (textshoal_runs, peer_runs)
        ]
        print_row(name, k, *times, times[1] / times[0], *(f"{value:,.1f}" for value in inertias))


def load_cluto_matrices():
    """Yield each matrix as sublinear TF-IDF with a minimum df of 2, and its labels."""
    for path in sorted((DATA_DIRECTORY / "matrices").glob("*.npz")):
        arrays = np.load(path)
        counts = sparse.csr_matrix(
            (arrays["data"], arrays["indices"], arrays["indptr"]), arrays["shape"]
        )
        counts = counts[:, counts.getnnz(axis=0) >= 2]
        yield TfidfTransformer(sublinear_tf=True).fit_transform(counts), arrays["labels"]


def create_lsi_kmeans(k, random_state):
    svd = TruncatedSVD(100, random_state=random_state)
    return make_pipeline(svd, Normalizer(), cluster.KMeans(k, n_init=10, random_state=random_state))


def benchmark_multiviewpoint():
    methods = {
        "MultiViewpoint, defaults (I_V)": MultiViewpoint,
        "scikit-learn: LSI, then KMeans with 10 starts": create_lsi_kmeans,
    }
    print_heading(
        "Means over the CLUTO matrices and five seeds", "method", "F-measure", "NMI", "seconds"
    )
    matrices = list(load_cluto_matrices())
    for name, create_estimator in methods.items():
        measurements = []
        for X, labels in matrices:
            for seed in SEEDS:
                model = create_estimator(len(set(labels)), random_state=seed)
                clusters, elapsed_seconds = measure_call(partial(model.fit_predict, X))
                scores = external(labels, clusters)
                measurements.append((scores["f_measure"], scores["nmi"], elapsed_seconds))
        print_row(name, *map(float, np.mean(measurements, axis=0)))


def evaluate_stream(name, settings):
    """Return the final NMI, and the seconds for ingestion and a full refinement."""
    documents, labels = load_corpus(f"topics/{name}")
    model = Clusterer(**{"k": len(set(labels))} | settings)
    _, elapsed_seconds = measure_call(lambda: (model.add(documents), model.refine()))
    clusters = [str(model.cluster_of(document["id"])) for document in documents]
    return external(labels, clusters)["nmi"], elapsed_seconds


def benchmark_refiners():
    print_heading("Final NMI of topics, by refiner", "refiner", *TOPICS, "mean", "seconds in all")
    for refiner in get_args(Refiner):
        scores, times = zip(
            *(evaluate_stream(name, {"refiner": refiner}) for name in TOPICS), strict=True
        )
        print_row(refiner, *scores, mean(scores), sum(times))


def benchmark_choice_of_k():
    rules = {
        "choose_k": strength.choose_k,
        "prediction_strength": partial(
            strength.prediction_strength, max_k=24, spherical=True, splits=1
        ),
        "fpf_strength": partial(strength.fpf_strength, max_k=100, metric="cosine"),
    }
    print_heading("The k that each rule chooses", "rule", *TOPICS, "seconds in all")
    print_row("labels", *(len(set(load_matrix(name)[1])) for name in TOPICS), "")
    for name, rule in rules.items():
        runs = [measure_call(partial(rule, load_matrix(topic)[0])) for topic in TOPICS]
        print_row(
            name,
            *(result.best for result, _ in runs),
            sum(elapsed_seconds for _, elapsed_seconds in runs),
        )


def benchmark_selection():
    X, labels = load_matrix("20newsgroups")
    print_heading(f"Fitting a selector to {X.shape[0]:,} documents", "selector", "seconds")
    for name in features.__all__:
        print_row(name, measure_call(partial(getattr(features, name)().fit, X, labels))[1])


if __name__ == "__main__":
    run_parts(
        [benchmark_kmeans, benchmark_multiviewpoint],
        [benchmark_refiners, benchmark_choice_of_k, benchmark_selection],
    )
