import itertools
import json
import random
from html.parser import HTMLParser

import pytest
from support.corpora import create_word, generate_documents, generate_text

from textshoal import Clusterer, InputError
from textshoal.report import charts, formatting
from textshoal.report.contents import MAX_LISTED_CLUSTERS


def fit_model(documents, **settings):
    model = Clusterer(**settings)
    model.add(documents)
    return model


def get_findings(model):
    return {finding.code: finding for finding in model.report().findings}


def generate_singletons(count):
    return [" ".join(create_word(50_000 + 5 * n + i) for i in range(5)) for n in range(count)]


class ParsedPage(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags = []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def get_attribute_values(self, attribute):
        return [attributes[attribute] for _, attributes in self.tags if attribute in attributes]


@pytest.mark.parametrize("settings", [{}, {"k": 5}, {"k": "auto"}], ids=str)
def test_clean_stream_has_no_warning(settings):
    report = fit_model(generate_documents(1_500), **settings).report()
    assert [finding.code for finding in report.findings] == ["healthy", "labels"]
    assert report.contents.validation.external["nmi"] > 0.95
    assert str(report).startswith("good: Nothing looks wrong.")


def test_oversized_cluster_is_reported():
    model = fit_model(generate_documents(300, [0] * 12 + [1, 2, 3], length=200), k=4, method="fpf")
    first = model.report().findings[0]
    assert (first.code, first.clusters) == ("swallowing", [model.clusters(1)[0].id])
    assert model.clusters(1)[0].label in first.detail


def test_unequal_sizes_are_accepted_for_two_topics():
    assert "swallowing" not in get_findings(fit_model(generate_documents(300, [0, 0, 1]), k=2))


@pytest.mark.parametrize(("k", "code"), [(3, "k_too_low"), (20, "k_too_high")])
def test_wrong_k_is_reported(k, code):
    assert "Try k=8" in get_findings(fit_model(generate_documents(800, 8), k=k))[code].detail


def test_drift_is_reported_for_new_subjects():
    model = fit_model(generate_documents(1_500), k=5, upkeep_documents=250)
    assert "drifting" not in get_findings(model)
    model.add(generate_documents(600, range(10, 60), prefix="new"))
    assert "drifting" in get_findings(model)


def test_identical_documents_explain_missing_topics():
    findings = get_findings(fit_model(["The harbour reopens after the storm"] * 100, k=20))
    assert findings["fewer_topics"].title.endswith("1 of 20")
    assert "identical" in findings["fewer_topics"].detail
    assert findings["reprints"].title.startswith("99%")


def test_remaining_finding_codes():
    assert list(get_findings(Clusterer())) == ["empty"]
    assert list(get_findings(fit_model(generate_documents(10)))) == ["too_few_documents", "labels"]
    assert "unclustered" in get_findings(fit_model(["the of and", "Ferry sinks"]))
    assert "lone_documents" in get_findings(fit_model(generate_singletons(100)))
    assert "full_vocabulary" in get_findings(fit_model(generate_singletons(100), max_terms=100))
    assert (
        "identical"
        not in get_findings(fit_model(generate_singletons(3), k=9))["fewer_topics"].detail
    )


@pytest.mark.parametrize(
    "documents", [[], ["the"], ["Ferry"], generate_documents(40, minutes=9e4)], ids=len
)
@pytest.mark.parametrize(
    "settings",
    [{}, {"k": 1}, {"k": "auto"}, {"k": 3, "method": "fpf"}, {"k": 4, "method": "som"}],
    ids=str,
)
def test_report_renders_for_every_mode_and_small_input(documents, settings):
    report = fit_model(documents, **settings).report()
    assert report.findings[0].title in report.to_html()
    assert report.to_dict()["stats"]["documents"] == len(documents)


def test_report_is_read_only_and_equal_after_loading():
    model = fit_model(generate_documents(300, minutes=10), k=5)
    saved = model.to_bytes()
    assert model.report().to_html() == Clusterer.from_bytes(saved).report().to_html()
    assert model.to_bytes() == saved


def test_report_size_is_bounded():
    rng = random.Random(0)
    oversized_document = {
        "title": generate_text(1, rng, 50_000),
        "source": "s" * 10**6,
        "url": "http://" + "u" * 10**6,
    }
    report = fit_model(
        [oversized_document, oversized_document, *generate_singletons(3_000)]
    ).report()
    assert len(report.contents.clusters) == MAX_LISTED_CLUSTERS
    assert "3,001 stories" in report.to_html()
    assert len(report.to_html()) < 600_000


def test_views_may_reference_an_unlisted_cluster():
    """This happens when a live model changes between two of the report's queries."""
    report = fit_model(generate_documents(200)).report()
    report.contents.clusters.clear()
    assert f"#{report.contents.validation.clusters[0].cluster}<" in report.to_html()


def test_page_is_self_contained_and_anchors_resolve():
    page = ParsedPage(fit_model(generate_documents(300, minutes=10), k=5).report().to_html())
    assert not page.get_attribute_values("src")
    assert not [tag for tag, _ in page.tags if tag == "script"]
    links = {href for href in page.get_attribute_values("href") if not href.startswith("data:")}
    assert len(links) > 10
    assert links <= {f"#{name}" for name in page.get_attribute_values("id")}


def test_file_suffix_selects_format(tmp_path):
    report = fit_model(generate_documents(60)).report()
    report.save(tmp_path / "r.json")
    report.save(tmp_path / "r.HTML")
    assert json.loads((tmp_path / "r.json").read_text())["findings"][0]["code"] == "healthy"
    assert (tmp_path / "r.HTML").read_text("utf-8") == report.to_html()
    for name, cause in (("r.pdf", ".html or .json"), ("none/r.html", "missing")):
        with pytest.raises(InputError, match=cause):
            report.save(tmp_path / name)


def test_scale_covers_its_range_with_distinct_ticks():
    rng = random.Random(0)
    for _ in range(500):
        low, high = sorted(
            rng.choice([0, rng.uniform(-1, 9) * 10 ** rng.randint(-3, 7)]) for _ in "ab"
        )
        if high > 0:
            scale = charts.LinearScale(min(low, 0), high)
            assert 0 <= scale(low) <= scale(high) <= 100
            assert (
                2 <= len({tick.label for tick in scale.get_ticks()}) == len(scale.get_ticks()) <= 6
            )


def test_date_formatting():
    march_3, day_ms = 1_772_496_000_000, 86_400_000
    spans = [
        formatting.format_date_range(march_3, march_3 + days * day_ms) for days in (0, 2, 31, 365)
    ]
    assert spans == ["3 Mar 2026", "3–5 Mar 2026", "3 Mar – 3 Apr 2026", "3 Mar 2026 – 3 Mar 2027"]
    assert formatting.format_datetime(march_3 + 60_000) == "3 Mar 2026, 00:01 UTC"
    for first, last in itertools.product([-(2**62), 0, 2**62], repeat=2):
        assert formatting.format_date_range(first, last)


def test_story_that_lasts_for_months_is_reported():
    def get_codes(interval_hours):
        model = fit_model(generate_singletons(100))
        model.add(
            document | {"id": f"s{index}", "time": 1.7e9 + 3_600 * interval_hours * index}
            for index, document in enumerate(generate_documents(150, 1, length=60))
        )
        return get_findings(model)

    assert "stories_too_long" in get_codes(20)
    assert "stories_too_long" not in get_codes(1)


@pytest.mark.parametrize("code", ["stories_too_broad", "stories_incoherent"])
def test_story_of_mixed_events_is_reported(code):
    model = fit_model(generate_documents(600, 20, length=60))
    assert code not in get_findings(model)
    model = fit_model(generate_documents(600, 20, length=60), strictness=0.01)
    model.configure(strictness=1.0)
    assert code in get_findings(model)
