import random
from pathlib import Path

import numpy as np
import pytest
from support.corpora import generate_documents, generate_text, get_subject_words
from support.requirements import require_tool

from textshoal import Clusterer, InputError
from textshoal.batch import TextAnalyser
from textshoal.words import (
    SenseClassifier,
    WordGroups,
    WordNet,
    conceptual_density,
    lesk,
    path_similarity,
    wordnet_synonyms,
)

WORDNET_DIRECTORY = Path("/usr/share/wordnet")


@pytest.fixture(scope="module")
def wordnet():
    require_tool(WORDNET_DIRECTORY.is_dir(), "WordNet is missing: install wordnet-base")
    return WordNet(WORDNET_DIRECTORY)


def test_senses_synonyms_and_inflections(wordnet):
    assert "automobile" in wordnet.synonyms("Cars")
    assert wordnet.synsets("geese") == wordnet.synsets("goose", "noun")
    assert wordnet.synsets("galore")[0].words == ("galore",)
    assert wordnet.hypernyms(wordnet.synsets("ice cream")[0])[0].words == ("frozen dessert",)
    assert wordnet.synsets("zzzq") == []


def test_path_similarity_counts_steps(wordnet):
    # dog > canine > carnivore < feline < cat
    dog, cat = (wordnet.synsets(word)[0] for word in ("dog", "cat"))
    assert path_similarity(wordnet, dog, cat) == 1 / 5
    assert path_similarity(wordnet, "car", "automobile") == 1
    assert path_similarity(wordnet, "car", "quickly") == 0


def test_conceptual_density_favors_small_subtrees(wordnet):
    # A parent with n leaf hyponyms has branching factor n and n + 1 synsets.
    parent = wordnet.hypernyms(wordnet.synsets("sunday")[0])[0]
    hyponyms = wordnet.hyponyms(parent)
    assert not any(map(wordnet.hyponyms, hyponyms))
    n = len(hyponyms)
    assert conceptual_density(wordnet, parent, *hyponyms[:2]) == pytest.approx(
        (1 + n + n**2**0.2) / (n + 1)
    )
    near, far = (conceptual_density(wordnet, "apple", word) for word in ("pear", "hammer"))
    assert near > 10 * far > 0
    assert conceptual_density(wordnet, "apple", "quickly") == 0


@pytest.mark.parametrize(
    ("word", "context", "expected_text"),
    [
        ("bank", "She took out a loan and deposited the money at the bank", "financial"),
        ("bank", "We pulled the canoe up the bank of the river", "sloping land"),
        ("cone", "The pine tree dropped a cone full of seeds", "scales"),
    ],
)
def test_lesk_selects_the_matching_gloss(wordnet, word, context, expected_text):
    assert expected_text in lesk(wordnet, word, context, "noun").gloss


def test_lesk_defaults_to_the_most_frequent_sense(wordnet):
    assert lesk(wordnet, "bank", "") == wordnet.synsets("bank")[0]
    assert lesk(wordnet, "zzzq", "money") is None


def test_wordnet_joins_documents_that_share_no_word(wordnet):
    headlines = ["Physicians start films", "Doctor begins movie"]
    assert len(set(Clusterer().add(headlines).cluster)) == 2
    assert len(set(Clusterer(wordnet=WORDNET_DIRECTORY).add(headlines).cluster)) == 1


def test_hypernyms_broaden_common_nouns_only(wordnet):
    synonyms = wordnet_synonyms(WORDNET_DIRECTORY, hypernyms=True)
    assert synonyms["car"] == synonyms["truck"] == "motor vehicle"
    assert "paris" not in synonyms


def test_an_invalid_directory_is_named(tmp_path):
    with pytest.raises(InputError, match=r"cannot read WordNet's .*index\.noun"):
        Clusterer(wordnet=tmp_path)
    (tmp_path / "index.noun").write_text("not an index\n")
    with pytest.raises(InputError, match="not in WordNet's format"):
        WordNet(tmp_path)


def generate_examples(count, seed):
    rng = random.Random(seed)
    senses = rng.choices(["tax", "obligation"], k=count)
    return [
        f"{generate_text(len(sense), rng, 6)} duty {generate_text(len(sense), rng, 6)}"
        for sense in senses
    ], senses


def test_senses_are_learned_from_tags_or_from_translations():
    (texts, senses), test_examples = generate_examples(100, 0), generate_examples(100, 1)
    assert SenseClassifier("duty").fit(texts, senses).score(*test_examples) > 0.97
    french = {"tax": ["droit", "droits"], "obligation": ["devoir"]}
    pairs = [(text, f"les {french[sense][-1]}") for text, sense in zip(texts, senses, strict=True)]
    misleading = [
        (text, translation) for translation in ("droit et devoir", "endroit") for text in texts
    ]
    aligned = SenseClassifier("duty").fit_aligned(pairs + misleading, french)
    assert aligned.score(*test_examples) > 0.97
    assert aligned.bayes_.class_count_.sum() == 100


def test_words_outside_the_window_are_ignored():
    classifier = SenseClassifier("duty", window=2).fit(*generate_examples(100, 0))
    far, near = " ".join(get_subject_words(len("tax"))), get_subject_words(len("obligation"))
    assert classifier.predict([f"{far} {near[0]} {near[1]} duty"]) == ["obligation"]


def test_word_groups_recover_subjects_and_serve_as_features():
    documents = generate_documents(400, 4)
    groups = WordGroups(5, max_words=150)
    features = groups.fit_transform(documents)
    groups_by_word = {word: index for index, words in enumerate(groups.groups_) for word in words}
    groups_by_subject = [
        {groups_by_word[word] for word in get_subject_words(subject)} for subject in range(4)
    ]
    assert sum(map(len, groups_by_subject)) == len(set.union(*groups_by_subject)) == 4
    best_groups = features.toarray().argmax(axis=1)
    is_correct = [
        group in groups_by_subject[int(document["label"])]
        for group, document in zip(best_groups, documents, strict=True)
    ]
    assert np.mean(is_correct) > 0.98
    X = TextAnalyser(synonyms=groups.synonyms_).fit_transform(
        get_subject_words(0) + get_subject_words(1)
    )
    assert np.bincount(X.indices).tolist() == [24, 24]
