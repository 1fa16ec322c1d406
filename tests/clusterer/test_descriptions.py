"""Headlines, summaries and labels. All texts are model-written."""

from textshoal import Clusterer

LEAD = (
    "The appeals court in Port Alden upheld the fraud conviction of former mayor Dana Whitlock "
    "on Tuesday, ending a long case."
)


def describe(*documents):
    model = Clusterer(k=1)
    model.add(list(documents))
    [cluster] = model.clusters()
    return cluster


def create_report(title, number, time="2026-07-01"):
    ending = " ".join(f"detail{letter * (number + 1)}" for letter in "abcdefghijklmnop")
    lead = LEAD.replace("a long case", f"a case of {number + 2} years")
    return {"title": title, "text": f"{lead} Then {ending}.", "time": time, "source": "wire"}


def test_headline_is_recent():
    old = [create_report("Dana Whitlock fraud trial opens", n, "2026-03-01") for n in range(5)]
    new = [create_report("Court upholds Whitlock conviction", n) for n in range(5, 7)]
    assert describe(*old, *new).headline == "Court upholds Whitlock conviction"


def test_headline_is_a_report_and_not_an_opinion():
    report = create_report("Court upholds Dana Whitlock fraud conviction", 0)
    opinion = create_report("Opinion: appeals court upholds Dana Whitlock fraud conviction", 1)
    for documents in (report, opinion), (opinion, report):
        assert describe(*documents).headline == report["title"]


def test_single_document_has_a_summary_and_a_label_of_whole_names():
    title = "Whitlock Loses Appeal In Port Alden"
    cluster = describe({"id": "a", "title": title, "text": f"{LEAD} She may appeal.", "url": "u"})
    assert (cluster.headline, cluster.summary) == (title, LEAD)
    assert (cluster.headline_id, cluster.url, cluster.status) == ("a", "u", "active")
    assert "Dana Whitlock" in cluster.label or "Port Alden" in cluster.label


def test_documents_without_spaces_or_without_text():
    assert "新幹線" in describe({"text": "東京都の新幹線が運休"}).label
    cluster = describe({"vector": [1.0, 0.5]})
    assert (cluster.headline, cluster.summary, cluster.label) == ("", "", "")
