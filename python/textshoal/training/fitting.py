"""Fits the scorer's monotone network to labelled pairs, with Adam on the logistic loss."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

type Matrix = NDArray[np.float32]

BATCH_SIZE = 512
LEARNING_RATE = 0.006
FINE_TUNING_RATE = 0.002
WEIGHT_DECAY = 0.05
FINE_TUNING_DECAY = 1.0
"""It pulls toward the initial weights, so that a small corpus changes them little."""
INPUT_NOISE = 0.2
"""In standard deviations. It keeps the network from recognizing a stream by its statistics."""


class Pairs(NamedTuple):
    features: Matrix
    targets: Matrix
    """The share of each pair's document pairs that have one label."""
    weights: Matrix


class Layer(NamedTuple):
    weights: Matrix
    biases: Matrix


def _get_slopes(values: Matrix) -> Matrix:
    """The first half of the units are max(x, 0), and the second half min(x, 0)."""
    half = values.shape[1] // 2
    return np.hstack([values[:, :half] > 0, values[:, half:] < 0]).astype(np.float32)


def _compute_gradients(layers: Sequence[Layer], inputs: Matrix, targets: Matrix) -> list[Matrix]:
    activations, slopes = [inputs], []
    for layer in layers[:-1]:
        values = activations[-1] @ layer.weights + layer.biases
        slopes.append(_get_slopes(values))
        activations.append(values * slopes[-1])
    logits = activations[-1] @ layers[-1].weights + layers[-1].biases
    errors = (0.5 + 0.5 * np.tanh(logits / 2) - targets[:, None]) / len(targets)
    gradients: list[Matrix] = []
    for index in reversed(range(len(layers))):
        gradients[:0] = [activations[index].T @ errors, errors.sum(axis=0)]
        if index:
            errors = errors @ layers[index].weights.T * slopes[index - 1]
    return gradients


def _project_weights(layers: Sequence[Layer], directions: Matrix) -> None:
    """Zero each weight whose sign would break a feature's direction."""
    first, *others = layers
    first.weights[first.weights * directions[:, None] < 0] = 0
    for layer in others:
        np.maximum(layer.weights, 0, out=layer.weights)


def fit_network(
    pairs: Pairs,
    directions: Sequence[int],
    initial_layers: Sequence[Layer],
    *,
    fine_tune: bool,
    step_count: int,
    generator: np.random.Generator,
) -> list[Layer]:
    """Return layers that take unscaled features.

    Args:
        pairs: The training examples.
        directions: For each feature, 1 or -1 if the output must rise or fall with it, or 0.
        initial_layers: The network to start from. Without `fine_tune`, only its shape is used.
        fine_tune: Whether to stay near `initial_layers`, or to start from random weights.
        step_count: The number of mini-batches.
        generator: The source of randomness.
    """
    probabilities = pairs.weights.astype(np.float64) / pairs.weights.sum(dtype=np.float64)
    batches = generator.choice(len(probabilities), (step_count, BATCH_SIZE), p=probabilities)
    sample = pairs.features[batches[:200].ravel()].astype(np.float64)
    means, deviations = sample.mean(axis=0).astype(np.float32), sample.std(axis=0)
    is_variable = deviations > 1e-6
    deviations = np.maximum(deviations, 0.02).astype(np.float32)
    if fine_tune:
        first, *others = initial_layers
        layers = [Layer(first.weights * deviations[:, None], first.biases + means @ first.weights)]
        layers += [Layer(layer.weights.copy(), layer.biases.copy()) for layer in others]
    else:
        layers = _initialize_layers(initial_layers, generator)
        layers[0].weights[~is_variable] = 0
    parameters = [array for layer in layers for array in layer]
    anchors = [array * fine_tune for array in parameters]
    moments = [np.zeros((2, *array.shape), np.float32) for array in parameters]
    peak_rate, decay = (
        (FINE_TUNING_RATE, FINE_TUNING_DECAY) if fine_tune else (LEARNING_RATE, WEIGHT_DECAY)
    )
    signs = np.array(directions, np.float32)
    noise = INPUT_NOISE * generator.standard_normal((16 * BATCH_SIZE, len(signs)), np.float32)
    for step, batch in enumerate(batches):
        inputs = (pairs.features[batch] - means) / deviations
        inputs += noise[step * 97 % (15 * BATCH_SIZE) :][:BATCH_SIZE]
        gradients = _compute_gradients(layers, inputs * is_variable, pairs.targets[batch])
        rate = peak_rate * min((step + 1) / 100, 1 - step / step_count)
        for array, gradient, moment, anchor in zip(
            parameters, gradients, moments, anchors, strict=True
        ):
            moment[0] += 0.1 * (gradient - moment[0])
            moment[1] += 0.01 * (gradient * gradient - moment[1])
            array -= rate * (moment[0] / (np.sqrt(moment[1]) + 1e-7) + decay * (array - anchor))
        _project_weights(layers, signs)
    weights = layers[0].weights / deviations[:, None]
    return [Layer(weights, layers[0].biases - means @ weights), *layers[1:]]


def _initialize_layers(template: Sequence[Layer], generator: np.random.Generator) -> list[Layer]:
    layers: list[Layer] = []
    for weights, biases in template:
        values = generator.normal(0, 0.7 / np.sqrt(len(weights)), weights.shape).astype(np.float32)
        layers.append(Layer(np.abs(values) if layers else values, np.zeros_like(biases)))
    return layers
