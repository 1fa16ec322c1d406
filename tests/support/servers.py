"""Fixtures for a running service and a static HTTP server, both on loopback."""

import threading
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest

from textshoal.consumers import Runner, RunOptions
from textshoal.server import serving


@contextmanager
def _start_service(settings=None, token=None, port=0, **options):
    with (
        Runner(settings or {}, RunOptions(serve=f"127.0.0.1:{port}", **options)) as runner,
        serving(runner, token) as url,
        httpx.Client(base_url=url, timeout=60) as client,
    ):
        thread = threading.Thread(target=runner.run)
        thread.start()
        client.runner, client.url = runner, url
        try:
            yield client
        finally:
            runner.stop()
            thread.join()


@pytest.fixture(scope="session")
def service():
    """`with service(settings, **options) as client`; the client also has `runner` and `url`."""
    return _start_service


@pytest.fixture
def client(service):
    with service() as client:
        yield client


@pytest.fixture(autouse=True)
def _unset_token(monkeypatch):
    monkeypatch.delenv("TEXTSHOAL_TOKEN", raising=False)


class _RequestHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        path = self.path.partition("?")[0]
        self.server.requests.append((path, self.headers))
        page = self.server.pages[path]
        if callable(page):
            return page(self)
        status, headers, body = page
        if "ETag" in headers and self.headers["If-None-Match"] == headers["ETag"]:
            status, body = 304, b""
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)
        return None

    do_POST = do_GET

    def log_message(self, *_):
        pass


class Site(ThreadingHTTPServer):
    request_queue_size = 1024

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _RequestHandler)
        self.pages, self.requests, self.closing = {}, [], threading.Event()

    def put(self, path, page, status=200, headers=()):
        """Serve `page` (text, bytes or a handler function) at `path`, and return its URL."""
        body = page.encode() if isinstance(page, str) else page
        self.pages[path] = page if callable(page) else (status, dict(headers), body)
        return f"http://127.0.0.1:{self.server_port}{path}"

    def handle_error(self, *_):
        """Ignore clients that disconnect during a response."""


@pytest.fixture
def site():
    with ExitStack() as stack:
        server = stack.enter_context(Site())
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        stack.callback(server.shutdown)
        stack.callback(server.closing.set)
        yield server
