import pickle

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import spearmanr

from textshoal import InputError
from textshoal.batch import SOM

RECTANGLE = np.random.default_rng(0).random((3_000, 2)) * [2, 1]


@pytest.mark.parametrize("topology", ["rectangular", "hexagonal"])
def test_training_follows_kohonens_rule(topology):
    X = np.random.default_rng(1).normal(size=(40, 19))
    som = SOM((4, 5), topology=topology, learning_rate=(0.6, 0.1), radius=(2, 0.5), horizon=30)
    som.partial_fit(X[:10])
    grid_distances = cdist(som.positions_, som.positions_)
    assert np.isclose(grid_distances, 1).sum(axis=1).max() == (6 if topology == "hexagonal" else 4)
    for step, sample in enumerate(X[10:], 10):
        before, progress = som.cluster_centers_, min(1, step / 30)
        rate, radius = 0.6 * (1 / 6) ** progress, 2 * 0.25**progress
        step_sizes = rate * np.exp(
            -(grid_distances[cdist([sample], before).argmin()] ** 2) / (2 * radius**2)
        )
        expected = before + step_sizes[:, None] * (sample - before)
        np.testing.assert_allclose(som.partial_fit([sample]).cluster_centers_, expected, atol=5e-3)


@pytest.mark.parametrize("topology", ["rectangular", "hexagonal"])
def test_mapping_and_errors_match_brute_force(topology):
    X = np.random.default_rng(2).normal(size=(4_000, 37))
    som = SOM((6, 7), topology=topology, epochs=1).fit(X)
    distances = cdist(X, som.cluster_centers_)
    best, second = distances.argsort(axis=1)[:, :2].T
    is_non_adjacent = np.linalg.norm(som.positions_[best] - som.positions_[second], axis=1) > 1.42
    assert (som.predict(X) == best).all()
    assert (som.transform(X) == som.positions_[best]).all()
    assert som.quantisation_error(X) == pytest.approx(distances.min(axis=1).mean())
    assert som.topographic_error(X) == pytest.approx(is_non_adjacent.mean(), abs=1e-3)
    np.testing.assert_allclose(
        som.set_params(output="distances").transform(X), distances, rtol=1e-4
    )


@pytest.mark.parametrize("init", ["pca", "random"])
def test_the_map_preserves_the_topology_of_the_data(init):
    som = SOM((6, 12), init=init).fit(RECTANGLE)
    assert som.quantisation_error(RECTANGLE) < 0.08
    assert som.topographic_error(RECTANGLE) < 0.1
    positions = som.transform(RECTANGLE[:300])
    correlation = spearmanr(
        cdist(positions, positions).ravel(), cdist(RECTANGLE[:300], RECTANGLE[:300]).ravel()
    )
    assert correlation.statistic > (0.9 if init == "pca" else 0.5)


def test_pca_initialization_spans_the_first_two_components():
    X = np.random.default_rng(3).normal(size=(900, 5)) * [0.1, 5, 0.1, 2, 0.1] + 100
    centers = SOM((4, 8), learning_rate=(1e-9, 1e-9)).partial_fit(X).cluster_centers_
    units = centers.reshape(4, 8, 5)
    assert np.ptp(units[0], axis=0).argmax() == 1
    assert np.ptp(units[:, 0], axis=0).argmax() == 3
    np.testing.assert_allclose(centers.mean(axis=0), X.mean(axis=0), atol=0.05)


def test_a_trained_map_adapts_to_drift():
    som = SOM((5, 5)).fit(RECTANGLE)
    initial_error = som.quantisation_error(RECTANGLE + 0.5)
    for _ in range(3):
        som.partial_fit(RECTANGLE + 0.5)
    assert som.quantisation_error(RECTANGLE + 0.5) < initial_error / 2


def test_the_error_is_invariant_to_translation():
    assert SOM((6, 12)).fit(RECTANGLE + 1e9).quantisation_error(RECTANGLE + 1e9) < 0.08


def test_an_invalid_sample_is_rejected_before_training():
    som = SOM((3, 3)).fit(RECTANGLE)
    before = som.cluster_centers_
    for value in (np.nan, np.inf, 1e300):
        with pytest.raises(InputError, match="NaN or infinity"):
            som.partial_fit(np.array([[0, 0], [0, value]]))
    assert (som.cluster_centers_ == before).all()


def test_the_result_is_independent_of_batch_size_and_pickling():
    single_batch = SOM((4, 4), init="random").partial_fit(RECTANGLE)
    many_batches = SOM((4, 4), init="random")
    for batch in np.array_split(RECTANGLE, 7):
        many_batches = pickle.loads(pickle.dumps(many_batches.partial_fit(batch)))
    assert (single_batch.cluster_centers_ == many_batches.cluster_centers_).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"grid": 5}, "pair of integers"),
        ({"grid": (0, 3)}, "pair of integers"),
        ({"grid": (10**6, 10**6)}, "smaller grid"),
        ({"learning_rate": (2, 1)}, r"learning_rate must be .* <= 1, not \(2, 1\)"),
        ({"radius": (1, 2)}, r"radius must be .*, not \(1, 2\)"),
        ({"topology": "torus"}, "topology must be one of"),
    ],
)
def test_invalid_input_is_named(options, message):
    with pytest.raises(InputError, match=message):
        SOM(**options).fit(RECTANGLE)
