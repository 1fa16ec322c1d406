"""The embedder's pooling, prefix, identity and download, against plain onnxruntime."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
from support.requirements import require_tool

from textshoal import Clusterer, InputError, StateError, embedding
from textshoal._core import Batch
from textshoal.embedding import Embedder, huggingface_hub, onnxruntime

pytestmark = pytest.mark.model

MODEL_NAME = "Xenova/all-MiniLM-L6-v2"
TEXT = "Crews fight a fire at a chemical plant"


@pytest.fixture(scope="module")
def cached_directory():
    try:
        return embedding._download_model(MODEL_NAME, None)
    except InputError as error:
        require_tool(False, str(error))


@pytest.fixture
def create_model(cached_directory, tmp_path):
    """A function that gives the model's files a pooling config, and returns their directory."""
    for name in "tokenizer.json", "onnx":
        (tmp_path / name).symlink_to(cached_directory / name)
    (tmp_path / "1_Pooling").mkdir()

    def create(**pooling_config):
        (tmp_path / "1_Pooling" / "config.json").write_text(json.dumps(pooling_config))
        return str(tmp_path)

    return create


@pytest.fixture(scope="module")
def hidden_states(cached_directory):
    vocabulary = json.loads((cached_directory / "tokenizer.json").read_bytes())["model"]["vocab"]
    ids = np.array([[vocabulary[token] for token in ["[CLS]", *TEXT.lower().split(), "[SEP]"]]])
    inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
    session = onnxruntime.InferenceSession(
        cached_directory / "onnx" / "model.onnx", providers=["CPUExecutionProvider"]
    )
    return session.run(None, inputs)[0][0]


def assert_vector(embedder, expected, text=TEXT):
    np.testing.assert_allclose(embedder.compute_vectors([text])[0], expected, atol=1e-4)


@pytest.mark.parametrize(
    ("config", "pool"),
    [
        ({}, lambda states: sum(states) / len(states)),
        ({"pooling_mode": "cls"}, lambda states: states[0]),
        ({"pooling_mode_cls_token": True}, lambda states: states[0]),
        ({"pooling_mode": "lasttoken"}, lambda states: states[-1]),
        ({"pooling_mode_max_tokens": True}, lambda states: np.maximum.reduce(states)),
        ({"pooling_mode": "weightedmean"}, lambda states: np.arange(1, 11) @ states / 55),
        ({"pooling_mode": ["cls", "lasttoken"]}, lambda states: [*states[0], *states[-1]]),
    ],
)
def test_pooling_mode_is_applied(create_model, hidden_states, config, pool):
    assert_vector(Embedder(create_model(**config), 1), pool(hidden_states))


def test_unknown_or_changed_pooling_mode_is_refused(create_model):
    identity = Embedder(create_model(pooling_mode="cls"), 1).identity
    with pytest.raises(StateError, match="no longer the embedding model"):
        Embedder(create_model(pooling_mode="max"), 1, identity)
    with pytest.raises(InputError, match="unsupported pooling_mode median"):
        Embedder(create_model(pooling_mode="median"), 1)


def test_format_1_identity_keeps_the_pooling_of_its_stored_vectors(create_model, hidden_states):
    directory = create_model(pooling_mode="cls")
    identity = ":".join(Embedder(directory, 1).identity.split(":")[:2])
    assert_vector(Embedder(directory, 1, identity), hidden_states.mean(axis=0))


def test_prefix_is_prepended_and_saved(create_model, hidden_states):
    Clusterer(embed=create_model(), embed_prefix="Crews fight ").save("model")
    embedder = Clusterer.load("model")._embedder
    assert_vector(embedder, hidden_states.mean(axis=0), TEXT.removeprefix("Crews fight "))


def test_html_is_not_embedded(create_model):
    html = f"{'<div class=wrapper>' * 100}<script>track()</script><p>{TEXT}</p>"
    batch = Embedder(create_model(), 1).embed(Batch.from_objects([html, TEXT]))
    from_html, from_text = (row["Document"]["vector"] for row in json.loads(batch.to_json()))
    assert from_html == from_text


def test_cached_model_is_used_if_a_proxy_refuses(cached_directory, monkeypatch):
    download = huggingface_hub.snapshot_download

    def download_through_proxy(*arguments, local_files_only, **keywords):
        if not local_files_only:
            raise RuntimeError("403 Forbidden")
        return download(*arguments, local_files_only=True, **keywords)

    monkeypatch.setattr(huggingface_hub, "snapshot_download", download_through_proxy)
    assert Embedder(MODEL_NAME, 1).identity.startswith(cached_directory.name)
    with pytest.raises(InputError, match="cannot be downloaded: 403 Forbidden"):
        Embedder("example/not-cached", 1)


def test_telemetry_is_disabled_before_onnxruntime_is_imported():
    """The hook ends the process at the import, so onnxruntime never loads."""
    script = """
import os, sys
def check_import(event, arguments):
    if event == "import" and arguments[0] == "onnxruntime":
        os._exit(0 if os.environ.get("ORT_DISABLE_TELEMETRY") == "1" else 1)
sys.addaudithook(check_import)
import textshoal.embedding
sys.exit(2)
"""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("ORT_")}
    assert subprocess.run([sys.executable, "-c", script], env=environment).returncode == 0
