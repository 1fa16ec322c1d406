"""Sentence embeddings on ONNX Runtime, from a Hugging Face model or a local directory."""

import hashlib
import itertools
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from textshoal._core import Batch
from textshoal.errors import InputError, StateError, require_extra

# onnxruntime writes a device id and queues telemetry on import, before any call can disable it.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

with require_extra("embed"):
    import huggingface_hub
    import onnxruntime
    from tokenizers import Tokenizer, Truncation

GRAPH_PATHS = ("onnx/model.onnx", "model.onnx")
TOKENIZER_PATH = "tokenizer.json"
POOLING_CONFIG_PATH = "1_Pooling/config.json"
PROMPT_CONFIG_PATH = "config_sentence_transformers.json"
MAX_TOKENS = 128
"""The title and lead determine the subject; the terms cover the rest of the text."""
MAX_CHARACTERS = 12 * MAX_TOKENS
MAX_TOKENS_PER_INFERENCE = 1024

Matrix = NDArray[np.float32]

# Each function takes hidden states of shape (texts, tokens, dimensions), without padding.
_POOLING_FUNCTIONS: dict[str, Callable[[Matrix], Any]] = {
    "cls": lambda states: states[:, 0],
    "max": lambda states: states.max(axis=1),
    "mean": lambda states: states.mean(axis=1),
    "mean_sqrt_len_tokens": lambda states: states.sum(axis=1) / states.shape[1] ** 0.5,
    "weightedmean": lambda states: np.average(states, 1, np.arange(1, states.shape[1] + 1)),
    "lasttoken": lambda states: states[:, -1],
}
# Before version 6, sentence-transformers wrote one flag for each mode, in this order.
_POOLING_FLAGS = {
    "pooling_mode_cls_token": "cls",
    "pooling_mode_max_tokens": "max",
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "pooling_mode_weightedmean_tokens": "weightedmean",
    "pooling_mode_lasttoken": "lasttoken",
}


class Embedder:
    """Computes one vector for each text.

    Args:
        name: A Hugging Face model name, or a directory.
        threads: The inference thread count, or None for all cores.
        identity: The `identity` of an earlier embedder. Any other model is then refused.
        prefix: Text to prepend to each input. None selects the model's default prompt.
    """

    def __init__(
        self, name: str, threads: int | None, identity: str | None = None, prefix: str | None = None
    ) -> None:
        directory, revision = Path(name), ""
        if not directory.is_dir():
            directory = _download_model(name, (identity or "").partition(":")[0] or None)
            revision = directory.name
        graph_paths = (directory / path for path in GRAPH_PATHS)
        graph_path = next((path for path in graph_paths if path.exists()), None)
        tokenizer_path = directory / TOKENIZER_PATH
        if graph_path is None or not tokenizer_path.exists():
            raise InputError(f"{name} needs {TOKENIZER_PATH} and {' or '.join(GRAPH_PATHS)}")

        pooling_config = _read_config(directory / POOLING_CONFIG_PATH)
        self.identity = f"{revision}:{_hash_file(graph_path)}{_hash_file(tokenizer_path)}"
        # New vectors must be comparable with the ones that a format-1 model has stored.
        is_format_1 = identity == self.identity
        if is_format_1:
            self._pooling_modes = [
                "cls" if pooling_config.get("pooling_mode_cls_token") else "mean"
            ]
            self._prefix = ""
        else:
            self._pooling_modes = _parse_pooling_modes(pooling_config, name)
            self._prefix = _read_default_prompt(directory) if prefix is None else prefix
            self.identity += f":{'+'.join(self._pooling_modes)}:{self._prefix}"
        if identity not in (None, self.identity):
            raise StateError(
                f"{name} is no longer the embedding model that created this state: "
                "its files, pooling mode or prefix have changed"
            )

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads or 0
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        onnxruntime.disable_telemetry_events()
        try:
            self._tokenizer = Tokenizer.from_file(str(tokenizer_path)).compile()
            self._session = onnxruntime.InferenceSession(
                graph_path, options, ["CPUExecutionProvider"]
            )
        except Exception as error:  # Both libraries raise bare exceptions.
            raise InputError(f"cannot read the embedding model {name}: {error}") from None
        outputs = self._session.get_outputs()
        self._output_name = outputs[-1].name if is_format_1 else _select_output(outputs)

    def embed(self, batch: Batch) -> Batch:
        """Return `batch` with a vector for each document that has none."""
        texts = [text[:MAX_CHARACTERS] for text in batch.get_texts_to_embed() if text is not None]
        return batch.with_vectors(self.compute_vectors(texts)) if texts else batch

    def compute_vectors(self, texts: list[str]) -> Matrix:
        """Batch only texts of equal token count: padding would make vectors depend on the batch."""
        encodings = self._tokenizer.encode_batch(
            [self._prefix + text for text in texts],
            padding=None,
            truncation=Truncation(max_length=MAX_TOKENS),
        )
        token_ids = [encoding.ids for encoding in encodings]
        order = sorted(range(len(texts)), key=lambda index: len(token_ids[index]))
        vectors = []
        for length, indices in itertools.groupby(order, lambda index: len(token_ids[index])):
            batch_size = max(MAX_TOKENS_PER_INFERENCE // max(length, 1), 1)
            for batch in itertools.batched(indices, batch_size, strict=False):
                vectors.append(self._infer(np.array([token_ids[i] for i in batch], np.int64)))
        return np.concatenate(vectors)[np.argsort(order)]

    def _infer(self, token_ids: NDArray[np.int64]) -> Matrix:
        available_inputs = {
            "input_ids": token_ids,
            "attention_mask": np.ones_like(token_ids),
            "token_type_ids": np.zeros_like(token_ids),
            "position_ids": np.ones_like(token_ids).cumsum(axis=1) - 1,
        }
        names = [node.name for node in self._session.get_inputs()]
        if unsupported := set(names) - available_inputs.keys():
            raise InputError(f"the embedding model has an unsupported input {min(unsupported)}")
        inputs = {name: available_inputs[name] for name in names}
        states: Matrix = self._session.run([self._output_name], inputs)[0].astype(np.float32)
        if states.ndim == 2:
            return states
        pooled = [_POOLING_FUNCTIONS[mode](states) for mode in self._pooling_modes]
        return np.concatenate(pooled, axis=1, dtype=np.float32)


def _select_output(outputs: list[Any]) -> str:
    """Prefer the graph's own pooling, then hidden states. BERT's `pooler_output` is neither."""
    candidates = [node for node in outputs if node.name == "sentence_embedding"]
    candidates += [node for node in outputs if len(node.shape) == 3]
    return str([*candidates, outputs[-1]][0].name)


def _read_config(path: Path) -> dict[str, Any]:
    try:
        return msgspec.json.decode(path.read_bytes(), type=dict[str, Any]) if path.exists() else {}
    except msgspec.DecodeError as error:
        raise InputError(f"cannot read {path}: {error}") from None


def _parse_pooling_modes(config: dict[str, Any], model_name: str) -> list[str]:
    flagged = [mode for flag, mode in _POOLING_FLAGS.items() if config.get(flag)]
    value = config.get("pooling_mode") or flagged or "mean"
    modes = [str(mode) for mode in value] if isinstance(value, list) else [str(value)]
    if unsupported := set(modes) - _POOLING_FUNCTIONS.keys():
        raise InputError(
            f"{model_name} has the unsupported pooling_mode {min(unsupported)}; "
            f"the supported modes are {', '.join(_POOLING_FUNCTIONS)}"
        )
    return modes


def _read_default_prompt(directory: Path) -> str:
    config = _read_config(directory / PROMPT_CONFIG_PATH)
    return str((config.get("prompts") or {}).get(config.get("default_prompt_name"), ""))


def _download_model(name: str, revision: str | None) -> Path:
    """Use the cached copy after any failure: the hub client does so only for connection errors."""
    patterns = [TOKENIZER_PATH, POOLING_CONFIG_PATH, PROMPT_CONFIG_PATH, *GRAPH_PATHS]
    patterns += [f"{path}_data" for path in GRAPH_PATHS]
    causes = []
    for local_files_only in False, True:
        try:
            directory = huggingface_hub.snapshot_download(
                name, revision=revision, allow_patterns=patterns, local_files_only=local_files_only
            )
        except Exception as error:  # Includes the exception types of the hub's HTTP client.
            causes.append(next(iter(str(error).strip().splitlines()), type(error).__name__))
        else:
            return Path(directory)
    raise InputError(f"{name} is not a directory, and cannot be downloaded: {causes[0]}")


def _hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]
