"""Conformance of the estimators to scikit-learn's interface."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.metrics import adjusted_rand_score, homogeneity_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks
from support.corpora import generate_documents

from textshoal import InputError
from textshoal.batch import (
    FPF,
    PAM,
    SOM,
    Agglomerative,
    Divisive,
    KMeans,
    MultiViewpoint,
    OverlapMixture,
    TextAnalyser,
)

DOCUMENTS = generate_documents(200, 4, length=60)
TEXTS = [document["text"] for document in DOCUMENTS]
LABELS = [document["label"] for document in DOCUMENTS]
ESTIMATORS = [
    FPF(),
    PAM(),
    Agglomerative(),
    Divisive(),
    OverlapMixture(),
    SOM((3, 4)),
    KMeans(),
    KMeans(spherical=True),
    KMeans(algorithm="macqueen", n_init=5),
    MultiViewpoint(),
]


def get_expected_failures(estimator):
    reason = "as in scikit-learn's KMeans, repeating rows changes the random initialization"
    checks = (f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse"))
    return dict.fromkeys(checks, reason)


@parametrize_with_checks(ESTIMATORS, expected_failed_checks=get_expected_failures)
def test_scikit_learn_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator_class", [FPF, PAM, Agglomerative, OverlapMixture])
def test_a_pipeline_recovers_the_topics_of_raw_text(estimator_class):
    pipeline = clone(make_pipeline(TextAnalyser(), estimator_class(4)))
    assert adjusted_rand_score(LABELS, pipeline.fit_predict(TEXTS)) > 0.95


def test_som_projects_a_wide_sparse_matrix():
    pipeline = make_pipeline(TextAnalyser(), SOM((3, 3))).fit(TEXTS)
    assert pipeline[-1].cluster_centers_.shape == (9, 512)
    assert homogeneity_score(LABELS, pipeline.predict(TEXTS)) > 0.95


@pytest.mark.parametrize("estimator_class", [KMeans, PAM, MultiViewpoint])
def test_auto_n_init_equals_the_default(estimator_class):
    X = np.random.default_rng(0).normal(size=(200, 5))
    expected = estimator_class(12, random_state=0).fit_predict(X)
    assert (estimator_class(12, n_init="auto", random_state=0).fit_predict(X) == expected).all()
    with pytest.raises(InputError, match="n_init must be an integer or 'auto', not 'best'"):
        estimator_class(n_init="best").fit(X)
