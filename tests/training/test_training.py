"""`textshoal train`, and the use of its result."""

import json
import random
from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from support.corpora import generate_documents, get_subject_words
from support.oracles import score_clustering, serialize_and_reload
from support.runs import read_lines, run_to_completion, write_lines

from textshoal import Clusterer, InputError, cli
from textshoal.training.fitting import Layer, Pairs, fit_network


def generate_fine_stories(seed):
    """Four stories share each subject's words, and differ in two words of their own."""
    rng = random.Random(seed)
    documents = []
    for index in range(360):
        subject, part = rng.randrange(15) + 100 * seed, rng.randrange(4)
        words = get_subject_words(subject, 40)
        text = [*words[20 + 3 * part :][:3], *rng.sample(words[:16], 10)]
        documents.append({"id": f"d{index}", "text": " ".join(text), "label": f"{subject}-{part}"})
    return documents


def score_stream(documents, **settings):
    model = Clusterer(**settings)
    model.add(documents)
    model.refine()
    return score_clustering(model, documents)


@pytest.fixture(scope="module")
def scorer_path(tmp_path_factory):
    directory = tmp_path_factory.mktemp("training")
    write_lines(directory / "labelled.jsonl", generate_fine_stories(0))
    path = directory / "scorer.json"
    assert (
        cli.main(["train", str(directory / "labelled.jsonl"), "--out", str(path), "--rounds", "2"])
        == 0
    )
    return path


def test_trained_scorer_follows_the_labels_on_another_stream(scorer_path):
    documents = generate_fine_stories(1)
    assert score_stream(documents, scorer=scorer_path) > max(0.85, score_stream(documents) + 0.1)


def test_model_contains_its_scorer(scorer_path):
    copy = Path("copy.json")
    copy.write_bytes(scorer_path.read_bytes())
    model, documents = Clusterer(scorer=copy), generate_fine_stories(1)
    model.add(documents[:100])
    copy.unlink()
    reloaded = serialize_and_reload(model)
    assert reloaded.settings.scorer == "copy.json"
    assert reloaded.add(documents[100:]).rows() == model.add(documents[100:]).rows()


def test_state_takes_a_new_scorer_and_strictness(scorer_path):
    documents, expected = generate_fine_stories(1), Clusterer()
    changes = [{}, {"scorer": str(scorer_path)}, {"strictness": 3.0}, {}, {"scorer": ""}]
    rows = []
    for index, settings in enumerate(changes):
        part = documents[70 * index :][:70]
        run_to_completion(
            write_lines(f"{index}.jsonl", part), settings=settings, state="state", out="out.jsonl"
        )
        expected.configure(**settings)
        rows += expected.add(part).rows()
    assert read_lines("out.jsonl") == rows
    settings = Clusterer.load("state").settings
    assert (settings.strictness, settings.scorer) == (3, None)


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (None, "cannot read"),
        ("", "not a scorer"),
        ("[1]", "not a scorer"),
        ('{"features": []}', "networks"),
    ],
)
def test_invalid_scorer_file_is_refused(contents, cause):
    if contents is not None:
        Path("scorer.json").write_text(contents)
    with pytest.raises(InputError, match=cause):
        Clusterer(scorer="scorer.json")
    with pytest.raises(InputError, match=cause):
        Clusterer().configure(scorer="scorer.json")


def test_scorer_file_holds_only_feature_names_and_numbers(scorer_path):
    stored = json.loads(scorer_path.read_text())
    assert stored.keys() == {"features", "networks"}
    layers = [layer for network in stored["networks"].values() for layer in network]
    assert {type(value) for layer in layers for values in layer.values() for value in values} == {
        float
    }


def test_command_refuses_unusable_input_and_keeps_other_files(capsys):
    documents = generate_documents(40)
    write_lines("unlabelled.jsonl", [{"text": document["text"]} for document in documents])
    assert cli.main(["train", "unlabelled.jsonl", "--out", "scorer.json"]) == 1
    assert "with a label" in capsys.readouterr().err
    write_lines("labelled.jsonl", documents)
    assert cli.main(["train", "labelled.jsonl", "--out", "unlabelled.jsonl"]) == 1
    assert "--overwrite" in capsys.readouterr().err
    assert len(read_lines("unlabelled.jsonl")) == 40


def compute_logits(layers, inputs):
    for layer in layers[:-1]:
        inputs = inputs @ layer.weights + layer.biases
        half = inputs.shape[1] // 2
        inputs = np.hstack([np.maximum(inputs[:, :half], 0), np.minimum(inputs[:, half:], 0)])
    return (inputs @ layers[-1].weights + layers[-1].biases)[:, 0]


def test_fit_matches_logistic_regression_and_keeps_directions():
    generator = np.random.default_rng(0)
    inputs = generator.normal(5, 3, (20_000, 3)).astype(np.float32)
    targets = (generator.logistic(size=len(inputs)) < (inputs - 5) @ [0.6, -0.4, 0.3]).astype(
        np.float32
    )
    template = [
        Layer(np.zeros(shape, np.float32), np.zeros(shape[1], np.float32))
        for shape in [(3, 32), (32, 16), (16, 1)]
    ]
    pairs = Pairs(inputs, targets, np.ones_like(targets))

    def fit(directions):
        return fit_network(
            pairs, directions, template, fine_tune=False, step_count=1_500, generator=generator
        )

    probabilities = 1 / (1 + np.exp(-compute_logits(fit([1, -1, 0]), inputs)))
    expected = LogisticRegression().fit(inputs, targets).predict_proba(inputs)
    assert log_loss(targets, probabilities) < log_loss(targets, expected) + 0.005
    constrained = fit([-1, 0, 0])
    assert (
        compute_logits(constrained, inputs + np.float32([1, 0, 0]))
        <= compute_logits(constrained, inputs) + 1e-4
    ).all()
