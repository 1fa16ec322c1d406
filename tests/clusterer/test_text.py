"""From text to terms. The sample texts are model-written."""

import unicodedata

import pytest

from textshoal import Clusterer

UNRELATED_TEXTS = [
    "Bakers strike over flour prices",
    "株式市場で半導体関連が急落",
    "央行宣布下调存款准备金率",
    "क्रिकेट टीम ने फाइनल मैच जीता",
]


def extract_terms(text, **settings):
    model = Clusterer(**settings)
    model.add(text)
    return [term for cluster in model.clusters() for term in cluster.terms]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("U.S.", ["u.s."]),
        ("the F-16, in 2024!", ["f-16"]),
        ("COVID-19", ["covid-19"]),
        ("Zürich " + unicodedata.normalize("NFD", "ZÜRICH"), ["zürich"]),
        ("floods flooding floods", ["floods"]),
        ("<p>Fish &amp; <b>chips</b><script>evil()</script></p>", ["fish", "chips"]),
        ("storm https://example.org/a/path 3,000 21st", ["storm"]),
        ("Die Häuser und das Haus sind in der Stadt", ["häuser", "stadt"]),
        ("Новые дома и новый дом", ["новые", "дома"]),
        ("ＴＯＫＹＯ Tokyo's", ["tokyo"]),
    ],
)
def test_text_gives_expected_terms(text, expected):
    assert sorted(extract_terms(text)) == sorted(expected)


def test_custom_stop_words_and_synonyms_apply():
    assert extract_terms(
        "Reuters: lorries, a truck", stop_words=["reuters"], synonyms={"lorry": "truck"}
    ) == ["lorries"]


def test_language_setting_overrides_detection():
    assert extract_terms("die hard") == ["die", "hard"]
    assert extract_terms("die hard", lang="de") == ["hard"]


@pytest.mark.parametrize(
    ("first", "second", "label"),
    [
        ("北海道で強い地震、津波の心配なし", "地震で北海道の鉄道が運休、津波は観測されず", "地震"),
        ("台风登陆广东沿海，多地停课", "广东沿海受台风影响，航班取消", "台风"),
        ("मुंबई में भारी बारिश से ट्रेन सेवा ठप", "भारी बारिश के बाद मुंबई में स्कूल बंद", "बारिश"),
    ],
)
def test_paraphrases_cluster_together_in_any_script(first, second, label):
    model = Clusterer()
    clusters = model.add([first, *UNRELATED_TEXTS, second]).cluster.tolist()
    assert clusters == [0, 1, 2, 3, 4, 0]
    assert label in model.cluster(0).terms
    assert max(map(len, model.cluster(0).terms)) <= 6


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("Die Wahlen in Österreich sind nicht vorbei", "Österreich Wahlen"),
        ("Les élections ne sont pas annulées dans les Ardennes", "élection annulée"),
        ("Wybory w Krakowie będą już w niedzielę", "wybory"),
        ("IĞDIR'DA SEÇİM SONUÇLARI AÇIKLANDI", "ığdır seçim"),
        ("Вибори у Львові відбудуться в неділю", "вибори"),
        ("Die Hard returns to cinemas", "die hard"),
    ],
)
def test_search_finds_words_in_the_language_of_each_document(text, query):
    model = Clusterer()
    model.add([text, *UNRELATED_TEXTS])
    assert [cluster.id for cluster in model.clusters(query=query)] == [0]


def test_search_does_not_apply_one_language_stemmer_to_another_language():
    model = Clusterer()
    model.add(["Corn prices climb", "Die Preise sind nicht gestiegen"])
    assert model.clusters(query="corner") == []


def test_label_uses_the_inflection_of_its_own_cluster():
    model = Clusterer()
    model.add([f"University students protest tuition fees, day {day}" for day in range(5)])
    model.add({"id": "cosmos", "title": "Telescope maps distant galaxies", "text": "The universe"})
    terms = model.cluster(model.cluster_of("cosmos")).terms
    assert sorted(terms) == ["distant", "galaxies", "maps", "telescope", "universe"]


def test_japanese_label_has_whole_words():
    assert sorted(extract_terms("東京都の新幹線が運転を再開")) == sorted(
        ["東京都", "新幹線", "運転", "再開"]
    )
