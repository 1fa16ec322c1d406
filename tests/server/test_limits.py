"""Idle and slow clients do not make a healthy service look unhealthy."""

import socket
from contextlib import ExitStack

import httpx
import pytest
from support.runs import wait_until

from textshoal.server import limits


@pytest.fixture
def connect(client, monkeypatch):
    monkeypatch.setattr(limits, "MAX_REQUESTS", 8)
    monkeypatch.setattr(limits, "MAX_CONNECTIONS", 10)
    with ExitStack() as stack:

        def send_bytes(data):
            address = ("127.0.0.1", client.base_url.port)
            connection = stack.enter_context(socket.create_connection(address, timeout=60))
            connection.sendall(data)
            return connection

        yield send_bytes


def get_status(client, path):
    """Use a new connection, as a probe does."""
    return httpx.get(f"{client.url}{path}", timeout=60).status_code


def test_oldest_idle_connections_are_closed(client, connect):
    connections = [connect(b"") for _ in range(20)]
    connections += [connect(b"GET /clusters HTTP/1.1\r\nHost: loc") for _ in range(20)]
    assert get_status(client, "healthz") == get_status(client, "clusters") == 200
    assert [connection.recv(1) for connection in connections[:20]] == [b""] * 20


def test_health_probe_is_exempt_from_the_request_limit(client, connect):
    request = b"POST /documents HTTP/1.1\r\nHost: localhost\r\nContent-Length: 100\r\n"
    request += b"Content-Type: application/json\r\n\r\n{"
    connections = []

    def is_saturated():
        connections.append(connect(request))
        return get_status(client, "clusters") == 503

    wait_until(is_saturated)
    assert len(connections) >= 8
    assert get_status(client, "healthz") == 200
    for connection in connections:
        connection.close()
    wait_until(lambda: get_status(client, "clusters") == 200)
