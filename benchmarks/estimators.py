"""The batch estimators and the silhouette, each compared with its fastest peer.

Name parts to run only those: `python -m benchmarks.estimators som pam`. The peers are optional
dependencies, so each part imports its own.
"""

from functools import cache, partial

import numpy as np
from scipy.spatial.distance import squareform
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import pairwise_distances, silhouette_score
from sklearn.metrics.pairwise import cosine_distances
from sklearn.preprocessing import normalize

from benchmarks.harness import (
    load_corpus,
    load_texts,
    measure_seconds,
    print_heading,
    print_row,
    run_parts,
)
from textshoal import batch, metrics
from textshoal.distances import pairwise

CORPORA_BY_SIZE = ["bbc_news", "agnews_test", "20newsgroups"]
# Single precision makes the peers faster too.
create_tfidf = partial(TfidfVectorizer, sublinear_tf=True, stop_words="english", dtype=np.float32)


@cache
def load_matrix(name):
    return create_tfidf(min_df=2).fit_transform(load_texts(f"topics/{name}")), load_corpus(
        f"topics/{name}"
    )[1]


def measure_call(function):
    """Return the result and the minimum time of three calls, or of one call if it is slow."""
    results = []
    elapsed_seconds = measure_seconds(lambda: results.append(function()), 1)
    return results[0], min(
        elapsed_seconds, measure_seconds(function, 2)
    ) if elapsed_seconds < 1.5 else elapsed_seconds


def compare_with_peer(name, run_textshoal, run_peer):
    """Print the time and the return value of both functions."""
    (result, elapsed_seconds), (peer_result, peer_seconds) = (
        measure_call(run_textshoal),
        measure_call(run_peer),
    )
    print_row(
        name,
        elapsed_seconds,
        peer_seconds,
        peer_seconds / elapsed_seconds,
        f"{result:.6g}",
        f"{peer_result:.6g}",
    )


def print_comparison_heading(title, peer, result):
    print_heading(title, "corpus", "seconds", peer, "times faster", result, "the peer's")


def benchmark_analyzer():
    print_comparison_heading("TextAnalyser.fit_transform (target 8x)", "TfidfVectorizer", "terms")
    for name in CORPORA_BY_SIZE:
        documents = load_texts(f"topics/{name}")

        def count_terms(transformer, documents=documents):
            return transformer().fit_transform(documents).shape[1]

        compare_with_peer(
            name, partial(count_terms, batch.TextAnalyser), partial(count_terms, create_tfidf)
        )


def benchmark_silhouette():
    print_comparison_heading(
        "Exact cosine silhouette (target 100x on 20newsgroups)", "scikit-learn", "value"
    )
    for name in CORPORA_BY_SIZE:
        run_textshoal, run_peer = metrics.silhouette, partial(silhouette_score, metric="cosine")
        compare_with_peer(
            name, partial(run_textshoal, *load_matrix(name)), partial(run_peer, *load_matrix(name))
        )


def benchmark_distances():
    print_comparison_heading("All distances among 2,225 rows", "scikit-learn", "mean")
    dense = np.random.default_rng(0).normal(size=(2_225, 128))
    for name, X, metric_names in [
        ("bbc_news", load_matrix("bbc_news")[0], ["cosine", "euclidean", "manhattan"]),
        ("128 dense columns", dense, ["cosine", "manhattan", "chebyshev"]),
    ]:
        for metric in metric_names:

            def compute_mean(distance_function, X=X, metric=metric):
                return distance_function(X, metric=metric).mean()

            compare_with_peer(
                f"{name}, {metric}",
                partial(compute_mean, pairwise),
                partial(compute_mean, pairwise_distances),
            )


def benchmark_pam():
    import kmedoids

    def run_textshoal(X, k):
        return batch.PAM(k).fit(X).inertia_

    def run_peer(X, k):
        return kmedoids.fasterpam(cosine_distances(X), k, random_state=0).loss

    print_comparison_heading("PAM, distances included (target 2x)", "kmedoids", "total distance")
    for name in CORPORA_BY_SIZE:
        X, k = load_matrix(name)[0], len(set(load_matrix(name)[1]))
        compare_with_peer(name, partial(run_textshoal, X, k), partial(run_peer, X, k))


def benchmark_agglomerative():
    import fastcluster

    def run_textshoal(X, linkage):
        return batch.Agglomerative(linkage=linkage).fit(X).linkage_[:, 2].sum()

    def run_peer(X, linkage):
        condensed = squareform(cosine_distances(X), checks=False)
        return fastcluster.linkage(condensed, linkage, preserve_input=False)[:, 2].sum()

    print_comparison_heading(
        "Agglomerative, distances included (target 2x)", "fastcluster", "sum of heights"
    )
    cases = [(name, "average") for name in CORPORA_BY_SIZE]
    for name, linkage in [*cases, ("agnews_test", "single"), ("agnews_test", "complete")]:
        X = load_matrix(name)[0]
        compare_with_peer(
            f"{name}, {linkage}", partial(run_textshoal, X, linkage), partial(run_peer, X, linkage)
        )


def benchmark_som():
    from minisom import MiniSom

    columns = "samples a second", "times MiniSom", "quantisation error", "topographic error"
    print_heading("SOM, 20 x 20 in 128 dimensions (target 15x)", "data", "map", *columns)
    rng = np.random.default_rng(0)
    blobs = rng.normal(size=(20, 128))[rng.integers(20, size=20_000)]
    lsi = TruncatedSVD(128, random_state=0).fit_transform(load_matrix("20newsgroups")[0])
    datasets = {"20newsgroups, LSI": normalize(lsi), "blobs": blobs + rng.normal(size=blobs.shape)}
    for name, X in datasets.items():
        X = rng.permutation(X)
        peer = MiniSom(20, 20, 128, random_seed=0)
        peer_seconds = measure_seconds(partial(peer.train, X, len(X)), 1)
        errors = peer.quantization_error(X), peer.topographic_error(X)
        print_row(name, "MiniSom", len(X) / peer_seconds, "", *errors)
        for method in ("fit", "partial_fit"):
            som, elapsed_seconds = measure_call(
                lambda X=X, by=method: getattr(batch.SOM(epochs=1), by)(X)
            )
            errors = som.quantisation_error(X), som.topographic_error(X)
            print_row(
                name,
                f"SOM.{method}",
                len(X) / elapsed_seconds,
                peer_seconds / elapsed_seconds,
                *errors,
            )


def benchmark_quality():
    methods = {
        "KMeans, spherical": partial(batch.KMeans, spherical=True, random_state=0),
        "MultiViewpoint": partial(batch.MultiViewpoint, random_state=0),
        "FPF": batch.FPF,
        "PAM": batch.PAM,
        "Agglomerative, average": batch.Agglomerative,
        "Agglomerative, ward": partial(batch.Agglomerative, linkage="ward", metric="cosine-root"),
        "Divisive, by size": partial(batch.Divisive, split="size"),
        "OverlapMixture": batch.OverlapMixture,
    }
    names = ["bbc_news", "agnews_test"]
    print_heading("NMI at the true k, and seconds", "method", *names)
    for method, create_estimator in methods.items():
        cells = []
        for X, labels in map(load_matrix, names):
            clusters, elapsed_seconds = measure_call(
                partial(create_estimator(len(set(labels))).fit_predict, X)
            )
            cells.append(
                f"{metrics.external(labels, clusters)['nmi']:.3f} in {elapsed_seconds:.2g} s"
            )
        print_row(method, *cells)


if __name__ == "__main__":
    run_parts(
        [
            benchmark_analyzer,
            benchmark_silhouette,
            benchmark_distances,
            benchmark_pam,
            benchmark_agglomerative,
            benchmark_som,
            benchmark_quality,
        ]
    )
