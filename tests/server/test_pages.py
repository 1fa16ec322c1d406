"""The dashboard and the report in a real browser."""

import itertools
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from support.corpora import generate_documents, get_subject_words
from support.requirements import require_tool

pytestmark = pytest.mark.browser

CHROMIUM_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--no-first-run",
]
CHROMIUM_FLAGS += ["--disable-component-update", "--disable-sync"]
VIEWS = ["", *(f"?view={view}" for view in ("rising", "latest", "map", "themes", "health"))]
MARKUP = "\"'><x-planted onfocus=alert(1) autofocus tabindex=1> {{ 7 * 7 }}"

expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    require_tool(path, "Chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=CHROMIUM_FLAGS)


@pytest.fixture
def page(browser):
    with browser.new_context() as context:
        page, errors = context.new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda line: "Security" in line.text and errors.append(line.text))
        yield page
        assert not errors


@pytest.fixture(scope="module")
def populated_client(service):
    documents = generate_documents(400, 12, minutes=10)
    for index, document in enumerate(documents):
        document |= {"source": f"Paper {index % 3}", "url": f"https://news.example/{index}"}
    duplicates = [documents[0] | {"id": f"copy{n}", "source": "W" * 90} for n in range(3)]
    with service() as client:
        client.post("documents", json=documents + duplicates).raise_for_status()
        client.cluster_query = f"?cluster={client.get('documents/d0').json()['cluster']}"
        yield client


def test_page_updates_without_reload_and_shows_offline_status(page, service):
    with service() as client:
        page.goto(client.url)
        expect(page.get_by_text("Waiting for documents")).to_be_visible()
        page.get_by_role("searchbox").fill("half typed")
        client.post("documents", json=["Ferry sinks in the harbour"])
        expect(page.locator(".clusters h3")).to_have_text("Ferry sinks in the harbour")
        expect(page.get_by_role("searchbox")).to_have_value("half typed")
    expect(page.get_by_role("status")).to_have_text("Offline")


def test_search_links_to_cluster_page_with_sources_and_duplicates(page, populated_client):
    subject = int(generate_documents(1, 12)[0]["label"])
    page.goto(populated_client.url)
    page.get_by_role("searchbox").fill(get_subject_words(subject)[0])
    page.keyboard.press("Enter")
    expect(page.locator(".clusters > li")).to_have_count(1)
    page.locator(".clusters h3 a").click()
    expect(page.get_by_role("img", name="Timeline")).to_be_visible()
    expect(page.locator("aside tr")).to_have_count(4)
    page.get_by_text("Show more").click()
    page.locator("summary", has_text="3 reprints").click()
    expect(page.locator("details[open] li")).to_have_count(3)
    populated_client.post("documents", json=generate_documents(1, [subject], seed=9, prefix="late"))
    expect(page.locator("#n1 a")).to_have_count(0)
    expect(page.locator("details[open] li")).to_have_count(3)


def test_map_labels_do_not_overlap_and_cells_link_to_clusters(page, populated_client):
    page.goto(populated_client.url + "?view=map")
    boxes = page.eval_on_selector_all(
        ".map text", "all => all.map(text => text.getBoundingClientRect().toJSON())"
    )
    assert len(boxes) >= 10
    for a, b in itertools.combinations(boxes, 2):
        is_disjoint_horizontally = a["right"] <= b["left"] or b["right"] <= a["left"]
        assert is_disjoint_horizontally or a["bottom"] <= b["top"] or b["bottom"] <= a["top"]
    page.locator(".map a[href]").first.click()
    expect(page.get_by_role("heading", name="Articles")).to_be_visible()


def test_views_fit_narrow_viewport_without_external_requests(page, populated_client):
    requested_urls = []
    page.on("request", lambda request: requested_urls.append(request.url))
    page.set_viewport_size({"width": 340, "height": 700})
    for view in [*VIEWS, populated_client.cluster_query, "?q=nothing", "?cluster=9999", "report"]:
        page.goto(populated_client.url + view)
        assert page.evaluate("document.documentElement.scrollWidth") <= 340, view
    assert all(url.startswith(populated_client.url) for url in requested_urls)


def test_colors_follow_system_color_scheme(page, populated_client):
    page.goto(populated_client.url)
    red_components = []
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        red_components.append(page.evaluate("+getComputedStyle(document.body).color.match(/\\d+/)"))
    assert red_components[0] < 50 < 200 < red_components[1]


def test_markup_is_escaped_and_only_http_urls_are_linked(page, client):
    urls = ["javascript:alert(1)", " JAVASCRIPT:1//http://", "data:text/html,a", "//news.example"]
    urls.append('https://news.example/"><x-planted>')
    documents = [
        {"id": f"{MARKUP}{n}", "title": f"Ferry sinks {MARKUP}", "source": MARKUP, "url": url}
        for n, url in enumerate(urls)
    ]
    results = client.post("documents", json=[*documents, {"id": MARKUP, "time": MARKUP}]).json()
    for view in [*VIEWS, f"?q={MARKUP}", "report", f"?cluster={results[0]['cluster']}"]:
        page.goto(client.url + view)
        expect(page.locator("x-planted")).to_have_count(0)
    expect(page.locator("h1")).to_have_text(f"Ferry sinks {MARKUP}")
    links = page.eval_on_selector_all("main a", "all => all.map(a => a.getAttribute('href'))")
    assert links == urls[-1:]


def test_cross_site_page_cannot_write(page, client, site):
    page.goto(site.put("/", "<p>Another site", headers={"Content-Type": "text/html"}))
    page.evaluate(
        """url => Promise.allSettled([
            fetch(url + "documents", {method: "POST", mode: "no-cors", body: '["Ferry"]'}),
            fetch(url + "documents", {
                method: "POST", body: '["Ferry"]', headers: {"content-type": "application/json"}
            }),
            fetch(url + "refine", {method: "POST", mode: "no-cors"}),
        ])""",
        client.url,
    )
    assert client.runner.counters.documents == client.runner.model.stats().refinements == 0


def test_token_works_as_basic_auth_password(browser, service):
    credentials = {"username": "editor", "password": "sesame"}
    with (
        service(token="sesame") as client,
        browser.new_context(http_credentials=credentials) as context,
    ):
        page = context.new_page()
        page.goto(client.url)
        client.post("documents", json=["Ferry sinks"], auth=("", "sesame"))
        expect(page.locator(".clusters h3")).to_have_text("Ferry sinks")


def test_report_works_offline_and_in_notebook(page, populated_client, site, tmp_path):
    report = populated_client.runner.model.report()
    report.save(tmp_path / "report.html")
    notebook = site.put("/", report._repr_html_(), headers={"Content-Type": "text/html"})
    page.goto(notebook)
    frame = page.frame_locator("iframe")
    frame.get_by_role("link", name="Map", exact=True).click()
    expect(frame.locator(".map")).to_be_in_viewport()
    page.context.set_offline(True)
    page.goto((tmp_path / "report.html").as_uri())
    expect(page.locator(".findings li").first).to_be_in_viewport()
    expect(page.locator(".clusters > li")).to_have_count(len(report.contents.clusters))
