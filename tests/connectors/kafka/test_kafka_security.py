"""TLS, SASL and ACLs on a real broker."""

import base64
import json
import logging
import time
from pathlib import Path

import pytest
from kafka.admin import (
    ACL,
    ACLOperation,
    ACLPermissionType,
    ConfigResource,
    ResourcePattern,
    ResourceType,
)
from support.broker import PASSWORD, RESTRICTED_USER, USER
from support.runs import run_to_completion, wait_until

from textshoal import TextshoalError

pytestmark = pytest.mark.kafka

SHORT_BOOTSTRAP = {"client": {"bootstrap_timeout_ms": 1000}}


def create_unsigned_token(subject):
    now = int(time.time())
    parts = [{"alg": "none"}, {"sub": subject, "iat": now - 60, "exp": now + 3600}]
    encoded = [base64.urlsafe_b64encode(json.dumps(part).encode()).rstrip(b"=") for part in parts]
    return b".".join([*encoded, b""]).decode()


def get_sasl_url(broker, topic):
    return f"kafka://{broker.sasl_servers}/{topic}"


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-512", "OAUTHBEARER"])
def test_sasl_secret_is_neither_logged_nor_stored(
    broker, input_topic, mechanism, caplog, monkeypatch
):
    caplog.set_level(logging.DEBUG)
    url, topic = get_sasl_url(broker, input_topic), broker.generate_name()
    login = {"username": USER, "mechanism": mechanism, "ca_file": str(broker.ca_file)}
    monkeypatch.setenv("TEXTSHOAL_KAFKA_PASSWORD", "wrong")
    with pytest.raises(TextshoalError, match=r"password|credentials|Authentication"):
        run_to_completion(url, kafka=login | SHORT_BOOTSTRAP)

    secret = create_unsigned_token(USER) if mechanism == "OAUTHBEARER" else PASSWORD
    Path("secret").write_text(secret + "\n")
    login["password_file"] = "secret"
    run_to_completion(url, out=get_sasl_url(broker, topic), state="state", kafka=login)
    assert len(broker.read_rows(topic)) == 100
    assert secret not in caplog.text
    assert not any(secret.encode() in path.read_bytes() for path in Path("state").iterdir())


def test_oauth_client_credentials_grant(broker, input_topic, site, monkeypatch):
    forms = []

    def issue_token(request):
        forms.append(request.rfile.read(int(request.headers["Content-Length"])))
        expected = "Basic " + base64.b64encode(b"client:sesame").decode()
        request.send_response(200 if request.headers["Authorization"] == expected else 401)
        request.end_headers()
        token = {"access_token": create_unsigned_token(USER), "expires_in": 3600}
        request.wfile.write(json.dumps(token).encode())

    login = {
        "mechanism": "OAUTHBEARER",
        "username": "client",
        "token_url": site.put("/token", issue_token),
        "token_scope": "news",
        "ca_file": str(broker.ca_file),
    }
    monkeypatch.setenv("TEXTSHOAL_KAFKA_PASSWORD", "sesame")
    assert (
        run_to_completion(get_sasl_url(broker, input_topic), kafka=login).counters.documents == 100
    )
    assert forms == [b"grant_type=client_credentials&scope=news"]
    monkeypatch.setenv("TEXTSHOAL_KAFKA_PASSWORD", "wrong")
    with pytest.raises(TextshoalError, match="refused the client credentials: HTTP 401"):
        run_to_completion(get_sasl_url(broker, input_topic), kafka=login)


def test_client_certificate_is_presented(broker, input_topic):
    paths = {"ca_file": broker.ca_file, "cert_file": broker.cert_file, "key_file": broker.key_file}
    login = {name: str(path) for name, path in paths.items()}
    url = f"kafka://{broker.mutual_tls_servers}/{input_topic}"
    assert run_to_completion(url, kafka=login).counters.documents == 100


def test_untrusted_certificate_gives_the_tls_error(broker, input_topic):
    with pytest.raises(TextshoalError, match=r"TLS handshake failed: .*(issuer|self-signed)"):
        run_to_completion(get_sasl_url(broker, input_topic), kafka={"tls": True} | SHORT_BOOTSTRAP)


def test_minimal_acls_are_sufficient(broker, input_topic, documents, caplog, monkeypatch):
    """The required ACLs of docs/service.md: none for the group, none to read the output."""
    monkeypatch.setenv("TEXTSHOAL_KAFKA_PASSWORD", PASSWORD)
    topic = broker.create_topic()
    marker_topic = f"{topic}.textshoal"
    options = {
        "out": get_sasl_url(broker, topic),
        "state": "state",
        "kafka": {"username": RESTRICTED_USER, "ca_file": str(broker.ca_file)},
    }

    def grant(*permissions):
        acls = [
            ACL(
                f"User:{RESTRICTED_USER}",
                "*",
                ACLOperation[operation],
                ACLPermissionType.ALLOW,
                ResourcePattern(ResourceType[resource_type], name),
            )
            for operation, resource_type, name in permissions
        ]
        with broker.create_admin() as admin:
            assert not admin.create_acls(acls)["failed"]
        # A broker applies metadata in order, so it has the ACLs once it has a later topic.
        broker.create_topic()

    grant(
        ("READ", "TOPIC", input_topic),
        ("WRITE", "TOPIC", topic),
        ("READ", "TOPIC", marker_topic),
        ("WRITE", "TOPIC", marker_topic),
        ("WRITE", "TRANSACTIONAL_ID", marker_topic),
    )
    with pytest.raises(TextshoalError, match=f"{marker_topic} does not exist.*Create ACL"):
        run_to_completion(get_sasl_url(broker, input_topic), **options)
    grant(("CREATE", "TOPIC", marker_topic))
    run_to_completion(get_sasl_url(broker, input_topic), **options)
    broker.send_documents(input_topic, documents[100:])
    run_to_completion(get_sasl_url(broker, input_topic), **options)
    assert len(broker.read_rows(topic)) == 300
    wait_until(lambda: "cannot commit the group's offsets" in caplog.text)

    with broker.create_admin() as admin:
        admin.alter_configs([ConfigResource("TOPIC", marker_topic, {"cleanup.policy": "delete"})])
    grant(("DESCRIBE_CONFIGS", "TOPIC", marker_topic))
    with pytest.raises(TextshoalError, match=r"set cleanup\.policy=compact"):
        run_to_completion(get_sasl_url(broker, input_topic), **options)
