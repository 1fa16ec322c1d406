"""Duplicates, and text that is not the article. The sample texts are model-written."""

import pickle

import pytest

from textshoal import Clusterer

TITLE = "Orlen Pass is open to lorries after rockfall"
BODY = (
    "Orlen Pass is open to lorries from 6 March, the highways agency announced. Crews removed 340 "
    "tonnes of rubble and anchored steel nets above the upper tunnel. The detour via Vessby had "
    "added 55 kilometres to each journey. Hauliers welcomed the decision and asked for aid. "
    "Geologists will keep monitoring the slope above the pass, where the rockfall began in winter."
)
ARTICLES = [
    ("Brewery recalls stout over glass shards", "The brewery found glass in bottles of its stout."),
    ("Glider pilot lands on golf course", "A glider touched down on a golf fairway unharmed."),
    ("Choir wins gold at Baltic festival", "Festival judges awarded the choir a gold medal."),
    ("Otters return to polluted canal", "Cameras filmed otters hunting along the canal bank."),
    ("Observatory spots faint green comet", "Astronomers at the observatory tracked the comet."),
]
NOTICES = {
    "en": "Your subscription has lapsed. Renew today to regain unlimited reading on every device. "
    "Members also receive puzzles, podcasts and invitations to evening debates. Students qualify "
    "for a reduced rate. Cancel whenever you like in the account page. Payment is taken monthly "
    "by card or direct debit. Questions go to our customer desk, which answers on weekdays.",
    "de": "Bitte schalten Sie Ihren Werbeblocker aus. Unsere Redaktion finanziert sich durch "
    "Anzeigen. Laden Sie die Seite danach neu, um den Beitrag vollständig zu lesen.",
    "short": "Please enable JavaScript to view this page.",
}


def find_canonical_ids(*documents, model=None):
    records = [{"id": str(index), "title": t, "text": b} for index, (t, b) in enumerate(documents)]
    return [row["duplicate_of"] for row in (model or Clusterer()).add(records)]


def replace_text(old, new):
    assert old in TITLE + BODY
    return TITLE.replace(old, new), BODY.replace(old, new)


def cluster_documents(documents):
    return Clusterer().add([{"title": t, "text": b} for t, b in documents]).cluster.tolist()


@pytest.mark.parametrize(
    "copy",
    [
        (TITLE, BODY[:130] + "…"),
        (f"{TITLE} - Valley Post", f"VESSBY, 2 March (Wire) - {BODY} Updated 14:05."),
        ("Hauliers welcome end of detour", BODY),
        ("", BODY),
        (TITLE, BODY.replace("removed", "cleared").replace("asked for", "demanded")),
        (TITLE.upper(), BODY.replace("Hauliers welcomed the decision and asked for aid. ", "")),
    ],
)
def test_edited_or_truncated_copy_is_a_duplicate(copy):
    assert find_canonical_ids((TITLE, BODY), copy) == [None, "0"]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("is open", "is not open"),
        ("is open", "isn’t open"),
        ("open", "closed"),
        ("Orlen", "Tarvik"),
        ("Vessby", "Lomma"),
        ("340", "900"),
    ],
)
@pytest.mark.parametrize("step", [1, -1])
def test_changed_statement_is_not_a_duplicate(old, new, step):
    assert find_canonical_ids(*[(TITLE, BODY), replace_text(old, new)][::step]) == [None, None]


@pytest.mark.parametrize(
    ("template", "first", "second"),
    [
        (
            "Die Fähre nach Holm fährt am Montag {} wieder. Die Reederei prüft Rumpf und Motor.",
            "",
            "nicht",
        ),
        (
            "Паром на остров {} выйдет в понедельник. Судоходная компания проверяет корпус.",
            "",
            "не",
        ),
        ("前往海岛的渡轮周一{}会恢复运营。航运公司正在检查船体和发动机。", "", "不"),
        (
            "Rovers beat United {} in the cup final. A record crowd filled the old stadium.",
            "3-1",
            "1-3",
        ),
    ],
)
def test_negation_and_number_order_matter_in_any_language(template, first, second):
    original, changed = template.format(first), template.format(second)
    documents = [("", original), ("", changed), ("", f"AP {changed}")]
    assert find_canonical_ids(*documents) == [None, None, "1"]


def test_saved_model_still_distinguishes_a_copy_from_a_negation():
    model = Clusterer()
    model.add({"id": "original", "title": TITLE, "text": BODY})
    documents = [(TITLE, BODY[:200]), replace_text("is open", "is not open")]
    restored = pickle.loads(pickle.dumps(model))
    assert find_canonical_ids(*documents, model=restored) == ["original", None]


@pytest.mark.parametrize("separator", [" ", "\n"])
def test_articles_are_not_duplicates_of_a_digest_that_quotes_them(separator):
    digest = separator.join(f"{title}. {body}" for title, body in ARTICLES)
    assert find_canonical_ids(("The day in brief", digest), *ARTICLES) == [None] * 6


@pytest.mark.parametrize("notice", NOTICES.values(), ids=NOTICES)
def test_documents_with_a_notice_as_body_are_clustered_by_title(notice):
    blocked = [(title, f"{notice} Reference x{n}f.") for n, (title, _) in enumerate(ARTICLES)]
    assert find_canonical_ids(*blocked) == [None] * 5
    assert cluster_documents([*blocked, *ARTICLES[1:]]) == [0, 1, 2, 3, 4, 1, 2, 3, 4]


def test_reports_from_one_template_are_separate_stories():
    template = (
        "Shares of {0} opened at ${1} on the exchange. Analysts rate {0} a moderate buy, citing "
        "steady demand. Institutional investors hold most of the stock. Several hedge funds "
        "changed their positions, according to regulatory filings. The firm pays a quarterly "
        "dividend. Its moving average has been stable, and trading volume remains thin."
    )
    companies = ["Brantow Mills", "Celvane Optics", "Dorrit Marine", "Eskar Timber", "Fenlow Gas"]
    reports = [
        (f"{name} receives analyst upgrade", template.format(name, 20 + 7 * index))
        for index, name in enumerate(companies)
    ]
    assert cluster_documents(reports) == [0, 1, 2, 3, 4]


def test_headlines_of_other_stories_do_not_join_articles():
    titles = [title for title, _ in ARTICLES]
    documents = [
        (title, "\n".join([body, "Trending now", *(other for other in titles if other != title)]))
        for title, body in ARTICLES
    ]
    assert cluster_documents(documents) == [0, 1, 2, 3, 4]


def test_title_case_names_distinguish_documents_with_one_body():
    body = (
        "Tickets go on sale this week, with reduced prices for members and children under twelve."
    )
    titles = [f"Where To See {name} Live On Tour This Summer" for name in ("Ada Voss", "Red Kites")]
    assert find_canonical_ids(*[(title, body) for title in titles]) == [None, None]


def test_copy_finds_its_own_version_of_an_article():
    negated = replace_text("is open", "is not open")
    copies = [(TITLE, f"(Wire) {BODY}"), (negated[0], f"(Wire) {negated[1]}")]
    assert find_canonical_ids((TITLE, BODY), negated, *copies) == [None, None, "0", "1"]
