"""External measures: the agreement of clusters with known classes."""

import math
from collections.abc import Hashable, Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from textshoal.errors import InputError
from textshoal.metrics.label_encoding import Labels, encode_labels


class Match(NamedTuple):
    """The cluster with the highest F-measure for one class."""

    cluster: Any
    precision: float
    recall: float
    f_measure: float


def external(labels: Labels, clusters: Labels) -> dict[str, float]:
    """Compute every external measure. `entropy` is best at 0, and the others at 1.

    Args:
        labels: The known class of each document.
        clusters: The cluster of each document.
    """
    table = _ContingencyTable(labels, clusters)
    counts, total = table.counts, table.total_count
    precision, recall, f_measure = table.class_sizes @ table.find_best_cells()[1] / total
    majority_counts = np.zeros(len(table.clusters))
    np.maximum.at(majority_counts, table.cell_clusters, counts)
    bcubed_precision = counts @ table.precisions / total
    bcubed_recall = counts @ table.recalls / total
    measures = {
        "precision": precision,
        "recall": recall,
        "f_measure": f_measure,
        "entropy": table.compute_conditional_entropy(),
        "accuracy": majority_counts.sum() / total,
        **table.compute_nmi_variants(),
        "nce": table.compute_nce(len(table.classes)),
        "ari": table.compute_adjusted_rand_index(),
        "bcubed_precision": bcubed_precision,
        "bcubed_recall": bcubed_recall,
        "bcubed_f1": 2 / (1 / bcubed_precision + 1 / bcubed_recall),
    }
    return {name: float(value) for name, value in measures.items()}


def best_matches(labels: Labels, clusters: Labels) -> dict[Any, Match]:
    """Find each class's best cluster, with its precision, recall and F-measure.

    Args:
        labels: The known class of each document.
        clusters: The cluster of each document.
    """
    table = _ContingencyTable(labels, clusters)
    cells, scores = table.find_best_cells()
    rows = zip(table.classes, table.cell_clusters[cells], scores.tolist(), strict=True)
    return {label: Match(table.clusters[code], *score) for label, code, score in rows}


def overlapping_nce(labels: Labels, memberships: Iterable[Iterable[Hashable]]) -> float:
    """Compute the normalized complementary entropy of overlapping clusters.

    Args:
        labels: The known class of each document.
        memberships: A collection of clusters for each document, or a Boolean array with a row for
            each document and a column for each cluster.
    """
    codes, classes = encode_labels(labels)
    if isinstance(memberships, np.ndarray) and memberships.dtype.kind in "bif":
        if memberships.ndim != 2 or memberships.dtype.kind != "b":
            raise InputError(
                "an array of memberships must be a Boolean matrix, such as p > 0.2, "
                f"not {memberships.dtype} of shape {memberships.shape}"
            )
        memberships = map(np.flatnonzero, memberships)
    cluster_sets = [set(clusters) for clusters in memberships]
    _check_lengths(len(codes), len(cluster_sets))
    table = _ContingencyTable(
        np.repeat(codes, [len(clusters) for clusters in cluster_sets]),
        (cluster for clusters in cluster_sets for cluster in clusters),
    )
    return table.compute_nce(len(classes))


class _ContingencyTable:
    """Stores only the non-zero cells, ordered by class, so that any number of clusters fits."""

    def __init__(self, labels: Labels, clusters: Labels) -> None:
        class_codes, self.classes = encode_labels(labels)
        cluster_codes, self.clusters = encode_labels(clusters)
        _check_lengths(len(class_codes), len(cluster_codes))
        self.total_count = len(class_codes)
        self.class_sizes, self.cluster_sizes = np.bincount(class_codes), np.bincount(cluster_codes)
        cell_codes = class_codes * len(self.clusters) + cluster_codes
        cells, self.counts = np.unique(cell_codes, return_counts=True)
        self.cell_classes, self.cell_clusters = np.divmod(cells, len(self.clusters))
        self.precisions = self.counts / self.cluster_sizes[self.cell_clusters]
        self.recalls = self.counts / self.class_sizes[self.cell_classes]

    def find_best_cells(self) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
        """Return each class's best cell, and a row of its precision, recall and F-measure."""
        size_sums = self.cluster_sizes[self.cell_clusters] + self.class_sizes[self.cell_classes]
        f_measures = 2 * self.counts / size_sums
        order = np.lexsort((-self.precisions, -f_measures, self.cell_classes))
        cells = order[np.searchsorted(self.cell_classes, np.arange(len(self.classes)))]
        return cells, np.column_stack([self.precisions, self.recalls, f_measures])[cells]

    def compute_conditional_entropy(self) -> float:
        """Compute the entropy of the class given the cluster, in nats."""
        return float(self.counts @ np.log(1 / self.precisions) / self.total_count)

    def compute_nce(self, class_count: int) -> float:
        if class_count <= 1:
            return 1.0
        return max(0.0, 1 - self.compute_conditional_entropy() / math.log(class_count))

    def compute_nmi_variants(self) -> dict[str, float]:
        class_entropy, cluster_entropy = (
            float(sizes @ np.log(self.total_count / sizes) / self.total_count)
            for sizes in (self.class_sizes, self.cluster_sizes)
        )
        mutual_information = max(0.0, class_entropy - self.compute_conditional_entropy())
        normalizers = {
            "nmi": (class_entropy + cluster_entropy) / 2,
            "nmi_geometric": math.sqrt(class_entropy * cluster_entropy),
            "nmi_log": math.log(len(self.classes) * len(self.clusters)) / 2,
        }
        is_single_cell = len(self.counts) == 1
        return {
            name: min(1.0, mutual_information / normalizer) if normalizer else float(is_single_cell)
            for name, normalizer in normalizers.items()
        }

    def compute_adjusted_rand_index(self) -> float:
        # Python integers, because these products overflow 64 bits at 100,000 documents.
        cell_pairs, class_pairs, cluster_pairs = (
            int(sizes @ (sizes - 1))
            for sizes in (self.counts, self.class_sizes, self.cluster_sizes)
        )
        total_pairs = self.total_count * (self.total_count - 1)
        expected = class_pairs * cluster_pairs
        denominator = (class_pairs + cluster_pairs) * total_pairs - 2 * expected
        return 2 * (cell_pairs * total_pairs - expected) / denominator if denominator else 1.0


def _check_lengths(label_count: int, assignment_count: int) -> None:
    if label_count != assignment_count:
        raise InputError(
            f"there are {label_count} labels, but clusters for {assignment_count} documents"
        )
    if not label_count:
        raise InputError("no document has both a label and a cluster")
