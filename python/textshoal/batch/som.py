"""The self-organizing map as an estimator."""

import math
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.metrics import euclidean_distances
from sklearn.random_projection import SparseRandomProjection

from textshoal import _core
from textshoal._support.validation import check_choice, check_count
from textshoal.batch.base import MatrixEstimator
from textshoal.errors import InputError
from textshoal.matrices import Matrix, is_sparse, to_dense

_DEFAULT_SAMPLES_PER_UNIT = 50
_PCA_SAMPLE_SIZE = 1_000
_MAX_HORIZON = 2**62

type Samples = NDArray[np.float32]
"""Rows as the extension's map takes them: projected, and relative to `origin_`."""


class SOM(ClassNamePrefixFeaturesOutMixin, TransformerMixin, MatrixEstimator):
    """An online self-organizing map: a grid in which adjacent units represent similar rows.

    The learning rate and the radius decay geometrically from a start to a floor and then stay
    constant, so that `partial_fit` keeps learning.

    Args:
        grid: The number of rows and columns. Units are numbered in row-major order.
        topology: `rectangular` or `hexagonal`.
        init: `pca` spreads the units over the first two principal components; `random` gives them
            small random weights.
        learning_rate: The start and the floor of the learning rate.
        radius: The start and the floor of the neighborhood's standard deviation, in units. By
            default it decays to 0.3 from a tenth of the longer side, or a third for `random`.
        horizon: The number of samples until the floors. The default is all samples of `fit`, or 50
            for each unit if `partial_fit` initialized the map.
        epochs: The number of shuffled passes in `fit`. The default gives 50 samples for each unit.
        output: What `transform` returns: the best matching unit's `position`, or the `distances` to
            all units.
        dimensions: A sparse matrix with more columns is randomly projected to this many.
        random_state: The seed or `RandomState` of the weights, the projection and the shuffles.

    Attributes:
        cluster_centers_: Each unit's weights.
        positions_: Each unit's (x, y) on the grid.
        labels_: The best matching unit of each row of `fit`.
    """

    def __init__(
        self,
        grid: tuple[int, int] = (20, 20),
        *,
        topology: str = "rectangular",
        init: str = "pca",
        learning_rate: tuple[float, float] = (0.5, 0.05),
        radius: tuple[float, float] | None = None,
        horizon: int | None = None,
        epochs: int | None = None,
        output: str = "position",
        dimensions: int = 512,
        random_state: Any = 0,
    ) -> None:
        self.grid = grid
        self.topology = topology
        self.init = init
        self.learning_rate = learning_rate
        self.radius = radius
        self.horizon = horizon
        self.epochs = epochs
        self.output = output
        self.dimensions = dimensions
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    @property
    def cluster_centers_(self) -> NDArray[np.float64]:
        return np.asarray(self.map_.get_weights() + self.origin_)

    @property
    def _n_features_out(self) -> int:
        return 2 if self.output == "position" else len(self.positions_)

    def fit(self, X: Matrix, y: object = None) -> Self:
        """Train a new map on the rows of `X`, in random order. `y` is ignored."""
        X = self._validate_matrix(X)
        if self.epochs is None:
            epoch_count = math.ceil(self._compute_default_horizon() / X.shape[0])
        else:
            epoch_count = check_count("epochs", self.epochs)
        samples, rng = self._initialize_map(X, epoch_count * X.shape[0])
        for _ in range(epoch_count):
            self.map_.train(samples, rng.permutation(len(samples)).astype(np.uintp))
        self.labels_ = self.map_.find_best_units(samples)
        return self

    def partial_fit(self, X: Matrix, y: object = None) -> Self:
        """Train on each row of `X` once, in order. `y` is ignored."""
        if hasattr(self, "map_"):
            samples = self._prepare_samples(X)
        else:
            X = self._validate_matrix(X)
            samples, _ = self._initialize_map(X, self._compute_default_horizon())
        self.map_.train(samples, np.arange(len(samples), dtype=np.uintp))
        return self

    def fit_predict(self, X: Matrix, y: object = None) -> NDArray[np.int64]:
        """Train a new map on `X`, and return each row's best matching unit. `y` is ignored."""
        return self.fit(X).labels_

    def predict(self, X: Matrix) -> NDArray[np.int64]:
        """Return the best matching unit of each row of `X`."""
        samples = self._prepare_samples(X)
        return self.map_.find_best_units(samples)

    def transform(self, X: Matrix) -> NDArray[np.float32]:
        """Return the position or the distances of each row of `X`, as `output` selects."""
        if check_choice("output", self.output, "position", "distances") == "position":
            units = self.predict(X)
            return self.positions_[units]
        return np.asarray(euclidean_distances(self._prepare_samples(X), self.map_.get_weights()))

    def quantisation_error(self, X: Matrix) -> float:
        """Return the mean distance from a row of `X` to its best matching unit."""
        samples = self._prepare_samples(X)
        return self.map_.compute_errors(samples)[0]

    def topographic_error(self, X: Matrix) -> float:
        """Return the fraction of the rows of `X` whose two best matching units are not adjacent."""
        samples = self._prepare_samples(X)
        return self.map_.compute_errors(samples)[1]

    def _compute_default_horizon(self) -> int:
        grid = _check_pair("grid", self.grid, Integral)
        return _DEFAULT_SAMPLES_PER_UNIT * math.prod(map(int, grid))

    def _initialize_map(
        self, X: Matrix, default_horizon: int
    ) -> tuple[Samples, np.random.Generator]:
        grid, seed = _check_pair("grid", self.grid, Integral), self._draw_seed()
        rng = np.random.default_rng(seed)
        self.projection_ = self._fit_projection(X, seed)
        X = self._project_rows(X)
        # Far from the origin, single precision would lose the differences between rows.
        self.origin_ = X[0].astype(np.float64)
        samples = self._center_rows(X)
        # Fewer than three rows span no plane.
        uses_pca = check_choice("init", self.init, "pca", "random") == "pca" and len(samples) > 2
        # A randomly initialized map needs a larger radius to become ordered.
        default_radius = max(1.0, max(grid) / (10 if uses_pca else 3)), 0.3
        horizon = min(default_horizon, _MAX_HORIZON) if self.horizon is None else self.horizon
        self.map_: _core.Som = _core.Som(
            grid,
            check_choice("topology", self.topology, "rectangular", "hexagonal") == "hexagonal",
            _check_pair("learning_rate", self.learning_rate, Real),
            default_radius if self.radius is None else _check_pair("radius", self.radius, Real),
            check_count("horizon", horizon, maximum=_MAX_HORIZON),
            samples.shape[1],
            seed,
        )
        self.positions_ = self.map_.get_positions()
        if uses_pca:
            self.map_.initialize_with_pca(samples[rng.permutation(len(samples))[:_PCA_SAMPLE_SIZE]])
        return samples, rng

    def _fit_projection(self, X: Matrix, seed: int) -> Any:
        dimensions = check_count("dimensions", self.dimensions)
        if not is_sparse(X) or X.shape[1] <= dimensions:
            return None
        density = min(1.0, 16 / dimensions)
        return SparseRandomProjection(
            dimensions, density=density, dense_output=True, random_state=seed
        ).fit(X)

    def _prepare_samples(self, X: Matrix) -> Samples:
        # scikit-learn's validation takes as long as training on dozens of samples.
        is_float_array = (
            type(X) is np.ndarray and X.dtype.kind == "f" and X.ndim == 2 and len(X) > 0
        )
        if not (is_float_array and hasattr(self, "map_") and X.shape[1] == self.n_features_in_):
            X = self._validate_matrix(X, reset=False)
        return self._center_rows(self._project_rows(X))

    def _project_rows(self, X: Matrix) -> Matrix:
        return to_dense(X if self.projection_ is None else self.projection_.transform(X))

    def _center_rows(self, X: Matrix) -> Samples:
        samples = np.empty(X.shape, np.float32)
        with np.errstate(over="ignore"):
            np.subtract(X, self.origin_, out=samples)
        if not -1e15 <= samples.min() <= samples.max() <= 1e15:
            raise InputError("X contains NaN or infinity, or values more than 1e15 apart")
        return samples


def _check_pair(name: str, pair: Any, number_type: Any) -> tuple[Any, Any]:
    values: Sequence[Any] = pair if np.shape(pair) == (2,) else ()
    is_valid = all(isinstance(value, number_type) and 0 < value < 2**31 for value in values)
    if not (len(values) and is_valid):
        description = "integers" if number_type is Integral else "numbers"
        raise InputError(f"{name} must be a pair of {description} above 0, not {pair!r}")
    return values[0], values[1]
