"""The scorer's JSON file: the names of its features, and a network for each kind of input."""

from dataclasses import dataclass
from typing import Literal, Self

import msgspec
import numpy as np

from textshoal.training.fitting import Layer

type InputKind = Literal["text", "vectors", "text_and_vectors"]

INPUT_KINDS: tuple[InputKind, ...] = ("text", "vectors", "text_and_vectors")


class _StoredLayer(msgspec.Struct):
    weights: list[float]
    biases: list[float]


class _StoredScorer(msgspec.Struct):
    features: list[str]
    networks: dict[InputKind, list[_StoredLayer]]


@dataclass
class Scorer:
    features: list[str]
    networks: dict[InputKind, list[Layer]]

    @classmethod
    def from_json(cls, data: bytes, features: list[str]) -> Self:
        """Read a scorer file. Those of `features` that it lacks get no weight."""
        stored = msgspec.json.decode(data, type=_StoredScorer)
        networks = {
            kind: [_load_layer(layer) for layer in layers]
            for kind, layers in stored.networks.items()
        }
        selection = np.array(
            [[name == other for other in stored.features] for name in features], np.float32
        )
        for layers in networks.values():
            layers[0] = Layer(selection @ layers[0].weights, layers[0].biases)
        return cls(features, networks)

    def to_json(self) -> bytes:
        networks = {
            kind: [_store_layer(layer) for layer in layers]
            for kind, layers in self.networks.items()
        }
        return msgspec.json.encode(_StoredScorer(self.features, networks)) + b"\n"

    def reset_network(self, kind: InputKind) -> None:
        """Make a network a fixed threshold on a cosine, which has learned nothing."""
        first, second, output = (Layer(*map(np.zeros_like, layer)) for layer in self.networks[kind])
        feature = "dense_cosine" if kind == "vectors" else "term_cosine"
        first.weights[self.features.index(feature), 0] = second.weights[0, 0] = 1
        output.weights[0, 0], output.biases[0] = 20, -10.5
        self.networks[kind] = [first, second, output]


def _load_layer(layer: _StoredLayer) -> Layer:
    weights = np.array(layer.weights, np.float32).reshape(-1, len(layer.biases))
    return Layer(weights, np.array(layer.biases, np.float32))


def _store_layer(layer: Layer) -> _StoredLayer:
    weights, biases = ([float(f"{value:.5g}") for value in array.ravel()] for array in layer)
    return _StoredLayer(weights, biases)
