import subprocess
import sys

import numpy as np
import pytest
from scipy.stats import entropy
from sklearn import metrics as sklearn_metrics

from textshoal import InputError, metrics

RNG = np.random.default_rng(0)
CASES = [(RNG.integers(c, size=80), RNG.integers(k, size=80)) for c, k in [(2, 9), (7, 3), (5, 70)]]
CASES += [(CASES[0][0], other) for other in (CASES[0][0], np.zeros(80, int), np.arange(80))]
CASES += [(np.zeros(5, int), np.zeros(5, int)), (np.zeros(5, int), np.arange(5))]


@pytest.mark.parametrize(("labels", "clusters"), CASES)
def test_every_measure_matches_scikit_learn_or_its_definition(labels, clusters):
    table = sklearn_metrics.cluster.contingency_matrix(labels, clusters)
    class_fractions = table.sum(axis=1) / len(labels)
    cluster_fractions = table.sum(axis=0) / len(labels)
    precision, recall = table / table.sum(axis=0), table / table.sum(axis=1, keepdims=True)
    f_measure = 2 * precision * recall / np.maximum(precision + recall, 1e-300)
    best_cells = np.arange(len(table)), (f_measure + 1e-9 * precision).argmax(axis=1)
    same_class, same_cluster = labels[:, None] == labels, clusters[:, None] == clusters
    same_cell_counts = (same_class & same_cluster).sum(axis=1)
    bcubed = (
        (same_cell_counts / same_cluster.sum(axis=1)).mean(),
        (same_cell_counts / same_class.sum(axis=1)).mean(),
    )
    conditional_entropy = cluster_fractions @ entropy(table)
    mutual_information = sklearn_metrics.mutual_info_score(labels, clusters)
    expected = {
        "precision": class_fractions @ precision[best_cells],
        "recall": class_fractions @ recall[best_cells],
        "f_measure": class_fractions @ f_measure[best_cells],
        "entropy": conditional_entropy,
        "accuracy": cluster_fractions @ precision.max(axis=0),
        "nmi": sklearn_metrics.normalized_mutual_info_score(labels, clusters),
        "nmi_geometric": sklearn_metrics.normalized_mutual_info_score(
            labels, clusters, average_method="geometric"
        ),
        "nmi_log": 2 * mutual_information / np.log(table.size) if table.size > 1 else 1,
        "nce": 1 - conditional_entropy / np.log(len(table)) if len(table) > 1 else 1,
        "ari": sklearn_metrics.adjusted_rand_score(labels, clusters),
        "bcubed_precision": bcubed[0],
        "bcubed_recall": bcubed[1],
        "bcubed_f1": 2 * np.prod(bcubed) / sum(bcubed),
    }
    assert metrics.external(labels, clusters) == pytest.approx(expected, abs=1e-9)
    assert metrics.external(map(str, labels), list(clusters)) == pytest.approx(expected, abs=1e-9)


def test_many_clusters_need_no_dense_contingency_table():
    labels = np.arange(400_000) // 2
    clusters = np.minimum(labels, 100_000)
    assert metrics.external(labels, clusters)["ari"] == pytest.approx(
        sklearn_metrics.adjusted_rand_score(labels, clusters)
    )


def test_best_matches_name_a_cluster_for_each_class():
    actual = metrics.best_matches("aaabb", [None, None, 7, 7, 7])
    assert actual == {"a": (None, 1, 2 / 3, 0.8), "b": (7, 2 / 3, 1, 0.8)}


def test_overlapping_clusters_are_weighted_by_their_memberships():
    labels, memberships = "aabbc", [[0], [0, 1], [1], [1, 2], []]
    expected = 1 - 3 / 6 * entropy([1, 2]) / np.log(3)
    membership_matrix = np.array([[cluster in row for cluster in range(3)] for row in memberships])
    assert metrics.overlapping_nce(labels, memberships) == pytest.approx(expected)
    assert metrics.overlapping_nce(labels, membership_matrix) == pytest.approx(expected)
    with pytest.raises(InputError, match="Boolean"):
        metrics.overlapping_nce(labels, membership_matrix * 0.5)


@pytest.mark.parametrize("arguments", [([1], [1, 2]), ([], []), (np.eye(2), [1, 2])])
def test_mismatched_input_is_rejected(arguments):
    with pytest.raises(InputError):
        metrics.external(*arguments)


def test_the_measures_need_only_numpy():
    script = (
        "import sys; sys.modules.update(scipy=None, sklearn=None); from textshoal import metrics;"
        "X = [[0], [1], [5]]; print(metrics.external('ab', 'xy')['ari'],"
        "metrics.internal(X, 'aab', 'euclidean')['k_means'])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "1.0 0.5\n"
