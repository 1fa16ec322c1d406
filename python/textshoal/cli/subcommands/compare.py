"""`textshoal compare`: evaluate each clustering method on the same documents."""

import argparse
import json
import math
import random
import time
from collections.abc import Iterable
from typing import Any, Literal

from textshoal._core import Batch
from textshoal.cli import flags, loading, output
from textshoal.clusterer import Clusterer
from textshoal.connectors.files import ReadOptions
from textshoal.errors import InputError
from textshoal.report.formatting import format_count
from textshoal.settings import Settings

_STREAMING_METHODS = ("stories", "topics")
_ESTIMATORS: dict[str, tuple[str, dict[str, Any]]] = {
    "kmeans": ("KMeans", {}),
    "spherical": ("KMeans", {"spherical": True}),
    "ir": ("MultiViewpoint", {"criterion": "ir"}),
    "iv": ("MultiViewpoint", {"criterion": "iv"}),
    "fpf": ("FPF", {}),
    "pam": ("PAM", {}),
    "average": ("Agglomerative", {}),
    "ward": ("Agglomerative", {"linkage": "ward", "metric": "cosine-root"}),
    "divisive": ("Divisive", {"split": "size"}),
    "mixture": ("OverlapMixture", {}),
    "som": ("SOM", {}),
}
_METHODS = (*_STREAMING_METHODS, *_ESTIMATORS)
_COLUMN_HEADINGS = {
    "method": "method",
    "clusters": "clusters",
    "largest": "largest",
    "silhouette": "silhouette",
    "nmi": "NMI",
    "f_measure": "F-measure",
    "bcubed_f1": "B-cubed F1",
    "seconds": "seconds",
}
_SUPPORTED_SETTINGS = ("seed", "threads", "lang", "weighting", "stop_words", "synonyms")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", nargs="+", metavar="INPUT", help="A file, a directory, or - for standard input.")
    add(
        "--k",
        type=flags.parse_positive_int,
        metavar="N",
        help="Clusters; as --k auto finds by default.",
    )
    add(
        "--methods",
        type=_parse_methods,
        default=_METHODS,
        metavar="A,B",
        help=f"Some of {', '.join(_METHODS)}.",
    )
    add(
        "--sample",
        type=flags.parse_positive_int,
        default=10_000,
        metavar="N",
        help="Documents to draw from a larger input. Default: 10000.",
    )
    add("--json", action="store_true", help="Print JSON, with every measure.")
    unsupported_settings = [
        name for name in Settings.__struct_fields__ if name not in _SUPPORTED_SETTINGS
    ]
    flags.add_flags(parser, Settings, "clustering", omit=unsupported_settings)
    flags.add_flags(parser, ReadOptions)


def run(args: argparse.Namespace) -> None:
    from textshoal.cli import display

    settings = flags.get_overrides(args, Settings)
    batches = loading.read_batches(
        args.inputs, ReadOptions(**flags.get_overrides(args, ReadOptions))
    )
    documents, record_count = _sample_records(batches, args.sample, Settings.parse(settings).seed)
    comparison = _Comparison(documents, settings, args.k)
    sample_note = f" of {record_count:,}" if len(comparison.documents) < record_count else ""
    k_note = "" if args.k else ", as --k auto finds"
    sample_size = format_count(len(comparison.documents), "record")
    output.print_message(f"comparing on {sample_size}{sample_note}; k is {comparison.k}{k_note}")
    results = []
    for method in args.methods:
        try:
            results.append(comparison.evaluate_method(method))
        except InputError as error:
            output.print_message(f"skipped {method}: {error}")
    if not results:
        raise InputError("no method could run")
    if args.json:
        output.print_json(results)
        return
    names = [name for name in _COLUMN_HEADINGS if name in results[0]]
    rows = ([_format_cell(result[name]) for name in names] for result in results)
    display.print_table([_COLUMN_HEADINGS[name] for name in names], rows)


class _Comparison:
    """Evaluates methods on the documents that have at least one term."""

    def __init__(self, documents: Batch, settings: dict[str, Any], k: int | None) -> None:
        from textshoal.batch import TextAnalyser

        self.settings, self.parsed_settings = settings, Settings.parse(settings)
        records = [record.get("Document") for record in json.loads(documents.to_json())]
        document_indices = [index for index, record in enumerate(records) if record]
        analyzer = TextAnalyser(
            **{name: value for name, value in settings.items() if name != "seed"}
        )
        start_time = time.perf_counter()
        X = analyzer.fit_transform(documents.take(document_indices))
        self.analysis_seconds = time.perf_counter() - start_time
        nonempty_rows = X.getnnz(axis=1).nonzero()[0].tolist()
        if len(nonempty_rows) < max(2, k or 0):
            document_count = format_count(len(nonempty_rows), "document")
            raise InputError(
                f"found {document_count} with words, and need {max(2, k or 0)} or more"
            )
        self.X = X[nonempty_rows]
        self.documents = documents.take([document_indices[index] for index in nonempty_rows])
        labels = enumerate(records[document_indices[index]]["label"] for index in nonempty_rows)
        self.labels = {row: label for row, label in labels if label is not None}
        self.k = k or len(set(self._cluster_stream("auto")))

    def evaluate_method(self, method: str) -> dict[str, Any]:
        import numpy as np

        from textshoal import metrics

        start_time = time.perf_counter()
        if method in _STREAMING_METHODS:
            clusters = self._cluster_stream(self.k if method == "topics" else None)
        else:
            start_time -= self.analysis_seconds
            clusters = self._create_estimator(method).fit_predict(self.X).tolist()
        seconds = time.perf_counter() - start_time
        sizes = np.unique(clusters, return_counts=True)[1]
        result = {"method": method, "clusters": len(sizes), "largest": int(sizes.max())}
        result |= metrics.internal(self.X, clusters)
        if self.labels:
            result |= metrics.external(
                self.labels.values(), (clusters[index] for index in self.labels)
            )
        return result | {"seconds": seconds}

    def _cluster_stream(self, k: int | Literal["auto"] | None) -> list[int]:
        model = Clusterer(
            k=k, window=max(self.parsed_settings.window, len(self.documents)), **self.settings
        )
        ids = model.add(self.documents).id
        model.refine()
        clusters = (None if id is None else model.cluster_of(id) for id in ids)
        return [-1 if cluster is None else cluster for cluster in clusters]

    def _create_estimator(self, method: str) -> Any:
        from textshoal import batch

        name, options = _ESTIMATORS[method]
        estimator = getattr(batch, name)(**options)
        rows = max(rows for rows in range(1, math.isqrt(self.k) + 1) if self.k % rows == 0)
        parameters = {
            "n_clusters": self.k,
            "grid": (rows, self.k // rows),
            "random_state": self.parsed_settings.seed % 2**32,
            "threads": self.parsed_settings.threads,
        }
        return estimator.set_params(
            **{name: parameters[name] for name in estimator.get_params() if name in parameters}
        )


def _sample_records(batches: Iterable[Batch], size: int, seed: int) -> tuple[Batch, int]:
    """Return a uniform sample of `size` records in input order, and the total record count."""
    random_key = random.Random(seed).random
    sample, record_count = Batch(), 0
    keys: list[float] = []
    for batch in batches:
        record_count += len(batch)
        keys += (random_key() for _ in range(len(batch)))
        selected_indices = sorted(sorted(range(len(keys)), key=keys.__getitem__)[:size])
        sample, keys = (
            Batch.concat([sample, batch]).take(selected_indices),
            [keys[index] for index in selected_indices],
        )
    return sample, record_count


def _parse_methods(text: str) -> list[str]:
    names = [name.strip() for name in text.split(",")]
    if unknown := set(names) - set(_METHODS):
        raise argparse.ArgumentTypeError(f"{min(unknown)!r} is not among {', '.join(_METHODS)}")
    return names


def _format_cell(value: object) -> object:
    return f"{value:.3f}" if isinstance(value, float) else "" if value is None else value
