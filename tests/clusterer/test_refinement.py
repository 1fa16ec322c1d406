"""The refiners and the choice of k, as the stream uses them."""

import random
from typing import get_args

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score
from support.corpora import create_word, generate_documents, generate_text

from textshoal import Clusterer
from textshoal.settings import Refiner


def get_memberships(model, documents):
    return [model.cluster_of(document["id"]) for document in documents]


def compute_adjusted_rand(model, documents):
    return adjusted_rand_score(
        [document["label"] for document in documents], get_memberships(model, documents)
    )


def fit_and_refine(documents, k, **settings):
    model = Clusterer(k, **settings)
    model.add(documents)
    model.refine()
    return model


@pytest.mark.parametrize("refiner", get_args(Refiner))
def test_every_refiner_recovers_from_sorted_input(refiner):
    documents = sorted(
        generate_documents(800, 4, length=60), key=lambda document: document["label"]
    )
    min_score = 0.6 if refiner == "divisive" else 0.99
    assert (
        compute_adjusted_rand(fit_and_refine(documents, 4, refiner=refiner), documents) > min_score
    )


@pytest.mark.parametrize("subjects", [[0, 1], [0] * 9 + [1], [0] * 30 + [1] * 8 + [2, 3, 4]])
def test_imbalanced_subjects_are_not_split(subjects):
    documents = generate_documents(1500, subjects)
    assert compute_adjusted_rand(fit_and_refine(documents, len(set(subjects))), documents) > 0.99


def test_overlapping_subjects_are_not_merged():
    documents, rng = generate_documents(1200, 6, length=20), random.Random(0)
    for document in documents:
        document["text"] += " " + generate_text(100 + int(document["label"]) // 2, rng, length=40)
    assert compute_adjusted_rand(fit_and_refine(documents, 6), documents) > 0.99


def test_refinement_is_idempotent():
    documents = generate_documents(1000, 10)
    model = fit_and_refine(documents, 10)
    before = get_memberships(model, documents)
    model.refine()
    assert get_memberships(model, documents) == before


@pytest.mark.parametrize("select", ["df", "strength", "gain"])
def test_feature_selection_keeps_discriminative_terms(select):
    documents = generate_documents(600, 4)
    assert compute_adjusted_rand(fit_and_refine(documents, 4, select=select), documents) == 1


def test_hundreds_of_clusters_are_refined_in_blocks():
    documents = generate_documents(3000, 260)
    model = fit_and_refine(documents, 260)
    assert len(set(get_memberships(model, documents))) == 260
    assert compute_adjusted_rand(model, documents) > 0.9


@pytest.mark.parametrize("seed", range(12))
def test_degenerate_windows_give_at_most_k_clusters(seed):
    rng = random.Random(seed)
    words = [create_word(n) for n in range(rng.choice([1, 5, 5000]))]
    texts = [" ".join(rng.choices(words, k=3)) for _ in range(rng.choice([1, 3, 70, 450]))]
    k, refiner = rng.choice([1, 2, 50, 420]), rng.choice(get_args(Refiner))
    documents = [{"id": n, "text": text} for n, text in enumerate(texts)]
    clusters = set(get_memberships(fit_and_refine(documents, k, refiner=refiner), documents))
    assert None not in clusters
    assert len(clusters) <= k


def test_vectors_separate_documents_with_shared_words():
    documents, rng = generate_documents(400, 1), np.random.default_rng(0)
    for index, document in enumerate(documents):
        document["label"] = str(index % 4)
        document["vector"] = (np.eye(16)[index % 4] + rng.normal(scale=0.1, size=16)).tolist()
    assert compute_adjusted_rand(fit_and_refine(documents, "auto"), documents) == 1


def test_auto_k_follows_stream_without_oscillating():
    model, counts = Clusterer("auto", window=1000), []
    for phase, subjects in enumerate([4, 9, 10, 3]):
        documents = generate_documents(5000, subjects, seed=phase, prefix=f"p{phase}-")
        model.add(documents[:3000])
        for start in range(3000, 5000, 500):
            model.add(documents[start : start + 500])
            counts.append(len(set(get_memberships(model, documents[start : start + 500]))))
    assert counts == [4] * 4 + [9] * 4 + [10] * 4 + [3] * 4
