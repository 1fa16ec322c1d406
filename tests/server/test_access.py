import pytest

from textshoal import InputError
from textshoal.server import address, documents

JSON_HEADERS = {"content-type": "application/json"}


@pytest.fixture(scope="module")
def empty_client(service):
    """A service that every test here must leave empty."""
    with service() as client:
        yield client
        assert client.get("stats").json()["documents"] == 0


@pytest.mark.parametrize("text", ["8000", ":8000", "localhost:8000", "127.0.0.1:8000"])
def test_default_host_is_loopback(text):
    assert address.parse_address(text, None) == ("127.0.0.1", 8000)


@pytest.mark.parametrize("host", ["0.0.0.0", "[::]", "192.0.2.1", "localhost.example"])
def test_non_loopback_address_requires_token(host):
    with pytest.raises(InputError, match="TEXTSHOAL_TOKEN"):
        address.parse_address(f"{host}:8000", None)
    assert address.parse_address(f"{host}:8000", "secret") == (host.strip("[]"), 8000)


@pytest.mark.parametrize("text", ["", "localhost", ":70000", ":-1"])
def test_invalid_address_error_shows_syntax(text):
    with pytest.raises(InputError, match="HOST:PORT"):
        address.parse_address(text, None)


def test_port_in_use_is_reported(empty_client):
    with pytest.raises(InputError, match="in use"):
        address.create_listener(str(empty_client.base_url.port), None)


def test_token_is_required_except_for_healthz(service, monkeypatch):
    monkeypatch.setenv("TEXTSHOAL_TOKEN", "sesame\n")
    with service() as client:
        assert client.get("healthz").status_code == 200
        for path in ("", "clusters", "metrics", "report", "events/stream", "openapi.json"):
            assert client.get(path).status_code == 401
        for authorization in (b"Bearer", b"Bearer sesam", b"Basic \xe9", b"Basic a", b"sesame"):
            response = client.post(
                "documents", json=["Ferry"], headers={"authorization": authorization}
            )
            assert response.status_code == 401
        proxy_headers = {"authorization": "Bearer sesame", "host": "news.example"}
        assert client.get("stats", headers=proxy_headers).json()["documents"] == 0
        assert client.get("", auth=("anyone", "sesame")).status_code == 200


@pytest.mark.parametrize(
    "headers",
    [
        {"origin": "https://other.example"},
        {"origin": "http://127.0.0.1:1"},
        {"origin": "null"},
        {"sec-fetch-site": "cross-site", "sec-fetch-dest": "document"},
        {"sec-fetch-site": "same-site"},
        {"host": "rebound.example:8000", "origin": "http://rebound.example:8000"},
        {"host": "127.0.0.1.example"},
    ],
)
def test_cross_site_write_is_denied(empty_client, headers):
    assert empty_client.post("documents", json=["Ferry sinks"], headers=headers).status_code == 403
    assert empty_client.post("refine", headers=headers).status_code == 403


def test_cross_site_navigation_is_allowed_and_embedding_is_denied(empty_client):
    for destination, status in (("document", 200), ("iframe", 403), ("script", 403)):
        headers = {"sec-fetch-site": "cross-site", "sec-fetch-dest": destination}
        assert empty_client.get("", headers=headers).status_code == status


def test_form_content_type_is_rejected(empty_client):
    response = empty_client.post(
        "documents", content='["Ferry"]', headers={"content-type": "text/plain"}
    )
    assert response.status_code == 415


def test_body_limits_apply_with_and_without_content_length(empty_client):
    body = b'["Ferry"' + b" " * documents.MAX_BODY_BYTES + b"]"
    too_many_records = b"[" + b"0," * documents.MAX_DOCUMENTS + b"0]"
    for content, status in ((body, 413), (iter([body]), 413), (too_many_records, 400)):
        assert (
            empty_client.post("documents", content=content, headers=JSON_HEADERS).status_code
            == status
        )


def test_full_queue_returns_503_and_recovers(client, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(client.runner.counters, "waiting", client.runner.MAX_PENDING_RECORDS)
        assert client.post("documents", json=["Ferry"]).status_code == 503
    monkeypatch.setattr(documents, "MAX_BUFFERED_BYTES", 20)
    assert client.post("documents", json=["Ferry " * 10]).status_code == 503
    assert [client.post("documents", json=["Ferry"]).status_code for _ in range(5)] == [200] * 5
