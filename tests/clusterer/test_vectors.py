"""Dense vectors, supplied or embedded. The sample texts are model-written."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support.corpora import generate_documents
from support.oracles import compute_bcubed_f1, score_clustering, serialize_and_reload
from support.requirements import require_tool

from textshoal import Clusterer, InputError, StateError, sample

MODEL = "Xenova/all-MiniLM-L6-v2"


def generate_blobs(count, center_count, dims, noise, offset=0.0):
    rng = np.random.default_rng(0)
    labels = rng.integers(center_count, size=count)
    points = rng.normal(size=(center_count, dims))[labels] + noise * rng.normal(size=(count, dims))
    return points + offset, labels.tolist()


@pytest.mark.parametrize(
    "settings", [{}, {"k": 6}, {"k": 6, "method": "fpf", "distance": "euclidean"}], ids=str
)
@pytest.mark.parametrize("dims", [16, 384])
def test_matrix_is_clustered(settings, dims):
    points, labels = generate_blobs(600, 6, dims, 0.2)
    model = Clusterer(**settings)
    ids = model.add(points).id
    model.refine()
    assert compute_bcubed_f1(labels, [model.cluster_of(document_id) for document_id in ids]) > 0.85


def test_vectors_with_common_offset_are_separated():
    points, labels = generate_blobs(1_000, 30, 128, 0.4, offset=2.0)
    model = Clusterer()
    ids = model.add(points).id
    model.refine()
    assert compute_bcubed_f1(labels, [model.cluster_of(document_id) for document_id in ids]) > 0.9


@pytest.mark.parametrize("k", [None, 4])
def test_text_and_vector_both_affect_clustering(k):
    documents = generate_documents(400, 2, length=60)
    points, blob_labels = generate_blobs(400, 2, 64, 0.3)
    for document, point, blob_label in zip(documents, points, blob_labels, strict=True):
        document |= {"vector": point, "label": f"{document['label']}-{blob_label}"}
    model = Clusterer(k, strictness=1.0 if k else 3.0)
    model.add(documents)
    model.refine()
    assert score_clustering(model, documents) > 0.9


def test_invalid_vector_is_rejected_with_reason():
    vectors = [[1, 0, 0], [1, 0], [1, float("nan"), 0], None, [1, 0.1, 0]]
    result = Clusterer().add([{"text": "storm", "vector": vector} for vector in vectors])
    assert result.cluster.tolist() == [0, -1, -1, -1, 0]
    for reject, cause in zip(result.rejects, ["2 numbers", "NaN", "missing"], strict=True):
        assert cause in reject.reason
    assert result.duplicate_of[4] is None


@pytest.fixture(scope="module")
def model_directory():
    try:
        Clusterer(embed=MODEL)
    except InputError as error:
        require_tool(False, str(error))
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(MODEL, "tokenizer.json")).parent


HEADLINES = [
    "Firefighters battle huge blaze at chemical factory",
    "Central bank raises interest rates",
    "Crews fight massive fire at chemicals plant",
    "",
    "Borrowing costs climb after the monetary policy rate hike by the central bank",
]


@pytest.mark.model
def test_embeddings_cluster_paraphrases(model_directory):
    assert Clusterer(embed=MODEL).add(HEADLINES).cluster.tolist() == [0, 1, 0, -1, 1]
    # The scale of a model's similarities is learned from the stream, so it needs a start.
    documents = [json.loads(line)["title"] for line in sample.PATH.read_bytes().splitlines()[:60]]
    pairs = [
        ("Doctors walk out over wages", "Physicians stop work about pay"),
        ("Elderly woman wins lottery jackpot", "Grandmother scoops top lotto prize"),
        ("Puppy rescued from well", "Dog saved after falling down shaft"),
        ("Astronauts land on the moon", "Spacecraft crew reaches lunar surface"),
        ("Shark bites surfer", "Great white attacks man surfing"),
        ("Volcano erupts", "Lava and ash pour from crater"),
    ]
    documents += [text for pair in pairs for text in pair]

    def count_joined_pairs(model):
        first, second = model.add(documents).cluster[-2 * len(pairs) :].reshape(-1, 2).T
        return sum(first == second)

    assert count_joined_pairs(Clusterer()) == 0
    assert count_joined_pairs(Clusterer(embed=model_directory)) >= 2


@pytest.mark.model
def test_embeddings_are_independent_of_batching(model_directory):
    documents = generate_documents(40, length=6)
    batched, unbatched = Clusterer(embed=MODEL, threads=2), Clusterer(embed=MODEL, threads=1)
    batched.add(documents)
    for document in documents:
        unbatched.add(document)
    assert batched.to_bytes() == unbatched.to_bytes()
    assert serialize_and_reload(batched).add(HEADLINES).rows() == batched.add(HEADLINES).rows()


@pytest.mark.model
def test_changed_embedding_model_is_refused(model_directory, tmp_path):
    shutil.copytree(model_directory, tmp_path / "copy")
    model = Clusterer(embed=tmp_path / "copy")
    with (tmp_path / "copy" / "tokenizer.json").open("a") as tokenizer:
        tokenizer.write(" ")
    with pytest.raises(StateError, match="no longer the embedding model"):
        serialize_and_reload(model).add("storm")


@pytest.mark.model
def test_model_download_does_not_corrupt_json_log(model_directory):
    command = ["textshoal", "run", sample.PATH, "--embed", MODEL, "--log", "json"]
    process = subprocess.run([sys.executable, "-m", *command], capture_output=True, check=True)
    messages = [json.loads(line)["message"] for line in process.stderr.splitlines()]
    assert [message.partition(":")[0] for message in messages] == ["fields", "done"]


def test_directory_without_model_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"needs tokenizer\.json"):
        Clusterer(embed=tmp_path)
