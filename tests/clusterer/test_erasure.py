"""What a saved model retains of a removed or replaced document."""

import pytest
from support.corpora import generate_documents
from support.erasure import SECRET, find_traces

from textshoal import Clusterer

DOCUMENTS = generate_documents(200, 5)


def find_saved_words(model):
    """Retained events keep the id until a purge."""
    return set(find_traces(model.to_bytes())) - {SECRET["id"]}


@pytest.mark.parametrize(
    "settings", [{}, {"k": 5}, {"k": 4, "method": "som"}, {"k": 5, "reduce": "lsi"}], ids=str
)
def test_removal_erases_unique_words(settings):
    model = Clusterer(keep_fields=["note"], **settings)
    model.add([*DOCUMENTS[:100], SECRET, *DOCUMENTS[100:]])
    assert len(find_saved_words(model)) == 15
    model.remove(SECRET["id"])
    assert not find_saved_words(model)
    model.refine()
    assert all(all(cluster.terms) for cluster in model.clusters())


def test_word_is_erased_with_its_last_document():
    model = Clusterer()
    first, second = SECRET["text"].split()[:2]
    model.add([DOCUMENTS[0] | {"text": f"{DOCUMENTS[0]['text']} {first} {second}"}])
    model.add([DOCUMENTS[1] | {"text": f"{DOCUMENTS[1]['text']} {first}"}])
    model.add([DOCUMENTS[0]])
    assert find_saved_words(model) == {first}
    assert model.clusters(query=first)
    model.remove(DOCUMENTS[1]["id"])
    assert not find_saved_words(model)


def test_near_duplicate_does_not_inherit_unique_words():
    text = ". ".join(document["text"] for document in DOCUMENTS[:6])
    model = Clusterer()
    result = model.add(
        [{"id": "a", "text": f"{text}. {SECRET['text'].split()[0]}"}, {"id": "b", "text": text}]
    )
    assert result.duplicate_of == [None, "a"]
    assert find_saved_words(model)
    model.remove("a")
    assert not find_saved_words(model)
    assert model.add([{"text": text}]).cluster[0] == model.cluster_of("b")


def test_exact_duplicate_keeps_the_words_that_it_has_too():
    text = " ".join(document["text"] for document in DOCUMENTS[:6]) + " " + SECRET["text"]
    model = Clusterer()
    model.add([{"id": "a", "text": text}, {"id": "b", "text": text}])
    model.remove("a")
    assert model.clusters(query=SECRET["text"])


def test_erased_ids_are_reclaimed_and_survive_saving():
    documents = generate_documents(1_500, 40, seed=3)
    live, restored = Clusterer(max_terms=500), Clusterer(max_terms=500)
    for start in range(0, len(documents), 100):
        batch = documents[start : start + 100]
        assert live.add(batch).rows() == restored.add(batch).rows()
        for model in live, restored:
            model.remove([document["id"] for document in batch[::2]])
        restored = Clusterer.from_bytes(restored.to_bytes())
    assert live.stats().terms <= 500
    assert live.to_bytes() == restored.to_bytes()
