from itertools import permutations

import numpy as np
import pytest
from scipy import sparse, stats
from sklearn.metrics import mutual_info_score
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.utils.estimator_checks import parametrize_with_checks

from textshoal import features
from textshoal.errors import InputError

RNG = np.random.default_rng(0)
Y = RNG.choice(["a", "b", "c"], 80, p=[0.6, 0.3, 0.1])
X = RNG.random((80, 30)) * (RNG.random((80, 30)) < np.linspace(0, 1, 30) ** 2)
CONTAINS_TERM = X != 0
CLASS_MASKS = [name == Y for name in "abc"]
CLASS_FRACTIONS = np.mean(CLASS_MASKS, axis=1)


@parametrize_with_checks([getattr(features, name)() for name in features.__all__])
@pytest.mark.filterwarnings("ignore:No features were selected")
def test_scikit_learn_estimator_checks(estimator, check):
    check(estimator)


def test_document_frequency_takes_counts_and_fractions():
    is_selected = features.DocumentFrequency(3, 0.5).fit(X).get_support()
    assert (is_selected == [3 <= count <= 40 for count in CONTAINS_TERM.sum(axis=0)]).all()


def test_gain_matches_papinenis_formula():
    expected = [p * (p - 1 - np.log(p)) if p else 0 for p in CONTAINS_TERM.mean(axis=0)]
    assert features.Gain().fit(X).scores_ == pytest.approx(expected)


def compute_term_strength(pairs):
    both = sum(CONTAINS_TERM[a] & CONTAINS_TERM[b] for a, b in pairs)
    return both / np.maximum(sum(CONTAINS_TERM[a].astype(int) for a, _ in pairs), 1)


def test_term_strength_over_all_pairs_above_a_similarity():
    cosines = cosine_similarity(X)
    pairs = [(a, b) for a, b in permutations(range(80), 2) if cosines[a, b] > 0.6]
    model = features.TermStrength(similarity=0.6, neighbours=80).fit(X)
    assert model.scores_ == pytest.approx(compute_term_strength(pairs))


def test_term_strength_over_nearest_neighbors():
    nearest = np.argsort(-cosine_similarity(X), axis=1)[:, 1:4]
    pairs = [pair for a in range(80) for b in nearest[a] for pair in [(a, b), (b, a)]]
    assert features.TermStrength(neighbours=3).fit(X).scores_ == pytest.approx(
        compute_term_strength(pairs)
    )


def compute_information_gain(contains_term, is_in_class):
    return mutual_info_score(contains_term, is_in_class)


def compute_gain_ratio(contains_term, is_in_class):
    return mutual_info_score(contains_term, is_in_class) / stats.entropy(np.bincount(is_in_class))


def compute_mutual_information(contains_term, is_in_class):
    prior = max(contains_term.mean(), 1 / 80)
    return np.log(np.append(contains_term[is_in_class], prior).mean()) - np.log(prior)


@pytest.mark.parametrize(
    ("selector", "oracle"),
    [
        (features.InformationGain, compute_information_gain),
        (features.GainRatio, compute_gain_ratio),
        (features.MutualInformation, compute_mutual_information),
    ],
)
def test_supervised_scores_match_their_definitions(selector, oracle):
    table = np.array(
        [
            [oracle(contains_term, is_in_class) for is_in_class in CLASS_MASKS]
            for contains_term in CONTAINS_TERM.T
        ]
    )
    assert selector().fit(X, Y).scores_ == pytest.approx(table.max(axis=1), abs=1e-12)
    average = selector(combine="average").fit(sparse.csc_array(X), Y)
    assert average.scores_ == pytest.approx(table @ CLASS_FRACTIONS, abs=1e-12)


@pytest.mark.parametrize("name", features.__all__)
def test_a_stored_zero_is_an_absent_term(name):
    with_stored_zeros = sparse.csr_array(np.ones_like(X))
    with_stored_zeros.data[:] = X.ravel()
    expected, actual = (
        getattr(features, name)().fit(matrix, Y).scores_ for matrix in (X, with_stored_zeros)
    )
    assert actual == pytest.approx(expected)
    assert with_stored_zeros.nnz == X.size


def test_keep_and_threshold_choose_the_best_columns():
    scores = features.Gain().fit(X).scores_
    for selector, count in [
        (features.Gain(7), 7),
        (features.Gain(0.1), 3),
        (features.Gain(1.0, threshold=0.1), (scores >= 0.1).sum()),
    ]:
        is_selected = selector.fit(X).get_support()
        assert is_selected.sum() == count
        assert scores[is_selected].min() >= scores[~is_selected].max()
        assert (selector.transform(X) == X[:, is_selected]).all()


@pytest.mark.parametrize(
    ("selector", "message"),
    [
        (features.Gain(1.5), "keep must be"),
        (features.Gain(threshold="high"), "threshold must be"),
        (features.DocumentFrequency(50, 0.5), "min_df is 50"),
        (features.TermStrength(similarity=2), "similarity must be"),
        (features.GainRatio(combine="sum"), "combine must be"),
    ],
)
def test_invalid_options_are_named(selector, message):
    with pytest.raises(InputError, match=message):
        selector.fit(X, Y)
