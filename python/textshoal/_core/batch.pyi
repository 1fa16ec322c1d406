from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

type _Floats = NDArray[np.float32]
type _Labels = NDArray[np.uint32]
type _Assignment = tuple[list[int], _Labels, _Floats]
"""The row index of each center, each row's label, and each row's distance to its center."""
type _Measures = tuple[str, NDArray[np.float64], NDArray[np.float64]]
"""The aggregate measures as JSON, each row's distance to its cluster, and its silhouette."""

class SparseMatrix:
    def __init__(
        self,
        row_offsets: NDArray[np.uintp],
        indices: NDArray[np.uint32],
        values: _Floats,
        column_count: int,
    ) -> None: ...
    def has_duplicate_entries(self) -> bool: ...

class DistanceSpace:
    def __init__(self, rows: SparseMatrix, distance: str, thread_count: int | None) -> None: ...
    @staticmethod
    def from_precomputed(distances: _Floats, thread_count: int | None) -> DistanceSpace: ...
    @staticmethod
    def from_weighted_sum(
        components: Sequence[tuple[float, DistanceSpace]], thread_count: int | None
    ) -> DistanceSpace: ...
    def compute_matrix(self) -> _Floats: ...
    def assign_to_centers(self, centers: Sequence[int]) -> _Assignment: ...
    def fit_fpf(self, cluster_count: int, seed: int) -> tuple[_Assignment, list[float]]:
        """Return the assignment, and the maximum radius after each center was added."""

    def fit_medoids(
        self,
        cluster_count: int,
        initialization_count: int,
        max_passes: int,
        max_sample_size: int,
        seed: int,
    ) -> _Assignment: ...
    def agglomerate(self, linkage: str | Sequence[float]) -> Dendrogram: ...
    def divide(self, split_priority: str) -> Dendrogram: ...

class Dendrogram:
    def to_linkage_matrix(self) -> NDArray[np.float64]: ...
    def cut(self, cluster_count: int) -> _Labels: ...

class Som:
    def __init__(
        self,
        grid: tuple[int, int],
        hexagonal: bool,
        learning_rate: tuple[float, float],
        radius: tuple[float, float],
        horizon: int,
        dimensions: int,
        seed: int,
    ) -> None: ...
    def initialize_with_pca(self, samples: _Floats) -> None: ...
    def train(self, samples: _Floats, row_order: NDArray[np.uintp]) -> None: ...
    def find_best_units(self, samples: _Floats) -> NDArray[np.int64]: ...
    def compute_errors(self, samples: _Floats) -> tuple[float, float]:
        """Return the quantization error and the topographic error."""

    def get_weights(self) -> _Floats: ...
    def get_positions(self) -> _Floats: ...

def normalize_distance_name(name: str) -> str: ...
def fit_kmeans(
    rows: SparseMatrix,
    weights: _Floats | None,
    cluster_count: int,
    spherical: bool,
    init: str | _Floats,
    initialization_count: int,
    max_iterations: int,
    tolerance: float,
    seed: int,
    thread_count: int | None,
) -> tuple[_Labels, _Floats, float, int]:
    """Return the labels, the centers, the inertia and the number of iterations."""

def find_nearest_centers(
    rows: SparseMatrix, centers: _Floats, spherical: bool, thread_count: int | None
) -> _Labels: ...
def optimize_criterion(
    rows: SparseMatrix,
    cluster_count: int,
    criterion: str,
    alpha: float,
    initialization_count: int,
    max_passes: int,
    seed: int,
    thread_count: int | None,
) -> tuple[_Labels, float, int]:
    """Return the labels, the value of the criterion and the number of passes."""

def compute_cosine_measures(
    rows: SparseMatrix, labels: Sequence[int]
) -> tuple[_Measures, _Measures]:
    """Return the exact and the approximate measures."""

def compute_exact_measures(space: DistanceSpace, labels: Sequence[int]) -> _Measures: ...
def compute_approximate_measures(
    space: DistanceSpace, labels: Sequence[int], centers: Sequence[int]
) -> _Measures: ...
def compute_kmeans_strengths(
    rows: SparseMatrix,
    max_k: int,
    spherical: bool,
    split_count: int,
    seed: int,
    thread_count: int | None,
) -> list[float]: ...
def compute_fpf_strengths(
    rows: SparseMatrix, max_k: int, distance: str, seed: int, thread_count: int | None
) -> list[float]: ...
def choose_k(
    documents: SparseMatrix | _Floats, max_k: int, seed: int, thread_count: int | None
) -> tuple[int, list[tuple[int, float, float | None, float | None]]]:
    """Return the best k, and each k with its score and its two prediction strengths."""

def compute_term_gains(rows: SparseMatrix) -> list[float]: ...
def compute_term_strengths(
    rows: SparseMatrix,
    min_similarity: float,
    max_neighbors: int,
    sample_size: int,
    seed: int,
    thread_count: int | None,
) -> list[float]: ...
