import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families
from support.corpora import generate_documents, get_subject_words
from support.erasure import SECRET, find_traces

from textshoal import Clusterer
from textshoal.server import view_cache

DOCUMENTS = generate_documents(120, 4, minutes=5)
JSON_HEADERS = {"content-type": "application/json"}


@pytest.fixture(scope="module")
def populated_client(service):
    with service() as client:
        client.post("documents", json=DOCUMENTS).raise_for_status()
        yield client


def read_events(response, count):
    """The first `count` server-sent events, as pairs of id and data."""
    lines, events = response.iter_lines(), []
    for line in lines:
        if line.startswith("id: ") and (data := next(lines)):
            events.append((int(line[4:]), json.loads(data.removeprefix("data: "))))
        if len(events) == count:
            break
    return events


def test_post_results_equal_python_api(client):
    results = [
        result
        for start in range(0, len(DOCUMENTS), 50)
        for result in client.post("documents", json=DOCUMENTS[start : start + 50]).json()
    ]
    assert results == Clusterer().add(DOCUMENTS).rows()


def test_each_record_gets_exactly_one_result(client):
    body = b'[{"id":\n"a", "text": "Ferry sinks"}, "Dam bursts", {"id": "c"}, 7, null, [], '
    body += b'{"text": "the"}, {"text": "Tug \\ud83d sinks"}, {"text": "Tug", "n": 1e999}]'
    results = client.post("documents", content=body, headers=JSON_HEADERS).json()
    assert len(results) == 9
    assert [result["cluster"] is not None for result in results[:7]] == [True] * 2 + [False] * 5
    assert ["reason" in result for result in results[:7]] == [0, 0, 1, 1, 1, 1, 0]
    assert client.post("documents", json=[]).json() == []


@pytest.mark.parametrize("body", [b"", b"[{", b'{"text": "Ferry"}', b"[" * 100_000], ids=len)
def test_non_array_body_is_rejected(populated_client, body):
    response = populated_client.post("documents", content=body, headers=JSON_HEADERS)
    assert response.status_code == 400
    assert "JSON" in response.json()["detail"]


def test_concurrent_posts_get_their_own_results(client):
    batches = [DOCUMENTS[start::12] for start in range(12)]
    with ThreadPoolExecutor(6) as pool:
        results = pool.map(lambda batch: client.post("documents", json=batch).json(), batches)
    assert [[a["id"] for a in batch_results] for batch_results in results] == [
        [d["id"] for d in b] for b in batches
    ]
    assert client.get("stats").json()["documents"] == len(DOCUMENTS)


def test_read_routes_do_not_modify_model(populated_client):
    before = populated_client.runner.model.to_bytes()
    (result,) = populated_client.post("predict", json=[DOCUMENTS[0]["text"]]).json()
    assert result["cluster"] == populated_client.get("documents/d0").json()["cluster"]
    for path in ("", "clusters", "map", "tree", "report", "report.json", "metrics", "events"):
        assert populated_client.get(path).status_code == 200
    assert populated_client.runner.model.to_bytes() == before


@pytest.mark.parametrize("document_id", ["a17", "https://news.example/a//b/?c=1#d", "é 100%", "#1"])
def test_any_document_id_can_be_read_and_removed(client, document_id):
    (result,) = client.post("documents", json=[{"id": document_id, "title": "Ferry sinks"}]).json()
    path = f"documents/{quote(document_id, safe='')}"
    assert client.get(path).json()["cluster"] == result["cluster"]
    assert client.delete(path).json()["id"] == document_id
    assert [client.get(path).status_code, client.delete(path).status_code] == [404, 404]
    assert not any("Ferry" in client.get(page).text for page in ("", "clusters", "report"))


def test_list_search_and_get_clusters(populated_client):
    sizes = [cluster["size"] for cluster in populated_client.get("clusters").json()]
    assert (sum(sizes), sizes) == (len(DOCUMENTS), sorted(sizes, reverse=True))
    assert len(populated_client.get("clusters?limit=2&order=recent").json()) == 2
    (cluster,) = populated_client.get("clusters", params={"q": get_subject_words(2)[0]}).json()
    path = f"clusters/{cluster['id']}"
    assert cluster["match_count"] > len(cluster["matches"]) == 3
    assert populated_client.get(path).json() == cluster | {"match_count": None, "matches": []}
    members = {member["id"] for member in populated_client.get(f"{path}/documents").json()}
    assert members == {document["id"] for document in DOCUMENTS if document["label"] == "2"}
    assert sum(
        populated_client.get(f"{path}/timeline").json()["counts"][str(cluster["id"])]
    ) == len(members)


def test_merged_id_resolves_to_merge_target(client):
    client.post("documents", json=generate_documents(400, 12, length=6))
    client.post("refine").raise_for_status()
    merged = next(e for e in client.get("events?limit=10000").json() if e["type"] == "merged")
    merged_id, merge_target = merged["cluster"], client.get(f"clusters/{merged['into']}").json()
    assert client.get(f"clusters/{merged_id}").json() == merge_target
    assert len(client.get(f"clusters/{merged_id}/documents").json()) == merge_target["size"]
    assert (
        f"#{merged_id} was merged into #{merge_target['id']}"
        in client.get(f"?cluster={merged_id}").text
    )


@pytest.mark.parametrize(
    ("path", "status", "cause"),
    [
        ("clusters/999999", 404, "999999"),
        (f"clusters/{2**63 - 1}/timeline", 404, "unknown"),
        (f"clusters/{2**64}", 422, "cluster_id"),
        ("clusters/-1", 422, "cluster_id"),
        ("clusters?limit=0", 422, "limit"),
        ("clusters?order=best", 422, "order"),
        ("events?since=999999", 410, "another run"),
        ("events/stream?since=999999", 410, "another run"),
    ],
)
def test_error_response_names_its_cause(populated_client, path, status, cause):
    response = populated_client.get(path)
    assert response.status_code == status
    assert cause in response.json()["detail"]


def test_event_stream_resumes_after_restart(service, tmp_path):
    with service(state=str(tmp_path)) as client, client.stream("GET", "events/stream") as response:
        client.post("documents", json=DOCUMENTS[:20])
        received = read_events(response, 3)
    with service(state=str(tmp_path)) as client:
        client.post("documents", json=DOCUMENTS[20:])
        events = client.get("events").json()
        resume_headers = {"last-event-id": str(received[-1][0])}
        with client.stream("GET", "events/stream?since=0", headers=resume_headers) as response:
            received += read_events(response, len(events) - 3)
    assert received == list(enumerate(events, 1))


def test_only_committed_events_are_sent_and_gap_returns_410(populated_client, monkeypatch):
    monkeypatch.setattr(populated_client.runner.counters, "last_event", 5)
    assert [event["seq"] for event in populated_client.get("events?since=1").json()] == [2, 3, 4, 5]
    get_events = populated_client.runner.model.events
    monkeypatch.setattr(
        populated_client.runner.model, "events", lambda since, n: get_events(max(since, 3), n)
    )
    assert populated_client.get("events?since=1").status_code == 410
    assert [event["seq"] for event in populated_client.get("events").json()] == [4, 5]


def test_metrics_count_posted_records(client):
    client.post("documents", json=[*DOCUMENTS, {}])
    client.post("refine")
    families = text_string_to_metric_families(client.get("metrics").text)
    values = {sample.name: sample.value for family in families for sample in family.samples}
    assert all(name.startswith("textshoal_") for name in values)
    assert (values["textshoal_documents_total"], values["textshoal_rejects_total"]) == (120, 1)
    assert values["textshoal_documents_per_second"] == 2
    assert values["textshoal_clusters"] == len(client.get("clusters").json())
    assert values["textshoal_latency_seconds_count"] >= 1
    assert values["textshoal_upkeep_seconds_total"] > 0
    assert 0 < values["textshoal_quality_largest_share"] < 1


def test_expensive_view_is_cached_until_a_removal(client, monkeypatch):
    monkeypatch.setattr(view_cache, "MIN_EXPENSIVE_SECONDS", 0)
    monkeypatch.setattr(view_cache, "STALE_TIME_FACTOR", 10**9)
    client.post("documents", json=[{"id": "a", "title": "Ferry sinks"}])
    page = client.get("report").text
    client.post("documents", json=["Dam bursts"])
    assert client.get("report").text == page
    client.delete("documents/a")
    assert ("Ferry" in page, "Ferry" in client.get("report").text) == (True, False)


def test_stopping_service_returns_503(client):
    assert client.get("healthz").json() == {"status": "ok"}
    client.runner.stop()
    response = client.post("documents", json=["Ferry sinks"])
    assert (response.status_code, response.headers["retry-after"]) == (503, "1")


def test_openapi_schemas_match_responses(populated_client):
    response = populated_client.get("openapi.json")
    schemas = response.json()["components"]["schemas"]
    assert set(re.findall(r"#/components/schemas/(\w+)", response.text)) <= set(schemas)
    for name, value in [
        ("Cluster", populated_client.get("clusters").json()[0]),
        ("Answer", populated_client.post("predict", json=["Ferry"]).json()[0]),
        ("Answer", populated_client.post("predict", json=[{}]).json()[0]),
    ]:
        assert set(schemas[name]["required"]) <= set(value) <= set(schemas[name]["properties"])


def test_acknowledged_post_survives_sigkill(tmp_path):
    command = [sys.executable, "-m", "textshoal", "run", "--serve", "0", "--state", str(tmp_path)]
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **pipes) as process:
        try:
            url = next(m for line in process.stderr if (m := re.search(r"http://\S+/", line)))[0]
            assert url.startswith("http://127.0.0.1:")
            results = httpx.post(f"{url}documents", json=DOCUMENTS[:20], timeout=60).json()
        finally:
            process.kill()
    model = Clusterer.load(tmp_path)
    assert [model.cluster_of(a["id"]) for a in results] == [a["cluster"] for a in results]


def test_purge_erases_the_state_directory_of_a_live_service(service, tmp_path):
    with service(state=str(tmp_path / "state")) as client:
        client.post("documents", json=[*DOCUMENTS, SECRET]).raise_for_status()
        assert find_traces(tmp_path / "state")
        response = client.post("purge", json={"ids": [SECRET["id"], 7]})
        assert response.json() == {"purged": [SECRET["id"]], "not_found": ["7"]}
        assert not find_traces(tmp_path / "state")
        for path in "clusters", "events?since=0", "report.json":
            assert not find_traces(client.get(path).raise_for_status().content)
        for body in [], {"ids": []}, {"ids": "a"}:
            assert client.post("purge", json=body).status_code == 400
        assert client.post("documents", json=["Dam bursts"]).json()[0]["cluster"] is not None
