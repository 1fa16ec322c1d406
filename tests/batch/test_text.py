import pickle

import numpy as np
import pytest
from sklearn.cluster import MiniBatchKMeans
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import adjusted_rand_score
from support.corpora import generate_documents

from textshoal import InputError
from textshoal.batch import TextAnalyser

DOCUMENTS = generate_documents(200, 4, length=60)
TEXTS = [document["text"] for document in DOCUMENTS]
LABELS = [document["label"] for document in DOCUMENTS]
# "Nevertheless", "thereafter" and "several" are stop words only in scikit-learn's list.
HEADLINES = ["Nevertheless several storms flooded roads", "Thereafter lenders raised rates"]


def test_stemming_stop_words_and_synonyms_apply():
    analyzer = TextAnalyser(stop_words=["reuters"], synonyms={"automobile": "car"}, weighting="tf")
    X = analyzer.fit_transform(["The cars crashed, Reuters", "An automobile crashes: crash", ""])
    assert analyzer.get_feature_names_out()[1].startswith("crash")
    np.testing.assert_allclose(X.toarray() ** 2, [[0.5, 0.5], [0.2, 0.8], [0, 0]], atol=1e-6)
    assert analyzer.transform(["unseen words"]).nnz == 0


@pytest.mark.parametrize("stop_words", [None, "english", ["roads"], frozenset({"rates", "roads"})])
def test_stop_words_give_the_vocabulary_of_scikit_learn(stop_words):
    reference_words = list(stop_words) if isinstance(stop_words, frozenset) else stop_words
    expected = TfidfVectorizer(stop_words=reference_words).fit(HEADLINES).get_feature_names_out()
    actual = TextAnalyser(lang="en", stop_words=stop_words).fit(HEADLINES).get_feature_names_out()
    assert sorted(map(str.lower, actual)) == list(expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weighting": "bm25"}, "weighting"),
        ({"stop_words": "french"}, "stop_words must be .*, not 'french'"),
        ({"stop_words": [1]}, r"stop_words must be .*, not \[1\]"),
        ({"n_features": 0}, "n_features must be"),
    ],
)
def test_invalid_options_are_named(options, message):
    with pytest.raises(InputError, match=message):
        TextAnalyser(**options).fit(HEADLINES)


def test_partial_fits_with_pickling_equal_one_fit():
    analyzer = TextAnalyser()
    for start in range(0, 200, 30):
        analyzer = pickle.loads(pickle.dumps(analyzer.partial_fit(TEXTS[start : start + 30])))
    assert (analyzer.transform(TEXTS) != TextAnalyser().fit_transform(DOCUMENTS)).nnz == 0


def test_fixed_n_features_supports_a_streaming_estimator():
    analyzer, kmeans = TextAnalyser(n_features=700), MiniBatchKMeans(4, n_init=10, random_state=0)
    for batch in (TEXTS[:40], TEXTS[40:]):
        kmeans.partial_fit(analyzer.partial_fit(batch).transform(batch))
    X = analyzer.transform(TEXTS)
    assert len(analyzer.terms_) > X.shape[1] == len(analyzer.get_feature_names_out()) == 700
    np.testing.assert_allclose(X.multiply(X).sum(axis=1), 1, rtol=1e-5)
    assert adjusted_rand_score(LABELS, kmeans.predict(X)) > 0.9
