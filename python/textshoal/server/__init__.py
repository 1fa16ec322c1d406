"""The HTTP API and the dashboard, served beside a runner."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from textshoal.consumers import Runner
from textshoal.errors import InputError, require_extra
from textshoal.server.address import TOKEN_VARIABLE, create_listener, get_base_url

with require_extra("server"):
    import uvicorn

    from textshoal.server.app import create_app
    from textshoal.server.limits import EvictingProtocol, RequestLimitMiddleware

__all__ = ["serving"]

SHUTDOWN_SECONDS = 3


@contextmanager
def serving(runner: Runner, token: str | None = None) -> Iterator[str]:
    """Serve the API and the dashboard from a thread, and yield the base URL.

    Enter this after the runner, and call `runner.run()` inside it.

    Args:
        runner: The run to serve. `runner.options.serve` is the address to bind.
        token: The secret that clients must send. Defaults to the variable TEXTSHOAL_TOKEN.
    """
    if runner.options.serve is None:
        raise InputError("runner.options.serve is None: set it to PORT or HOST:PORT")
    token = (token or os.environ.get(TOKEN_VARIABLE, "")).strip() or None
    shutdown_event = threading.Event()
    with create_listener(runner.options.serve, token) as listener:
        config = uvicorn.Config(
            RequestLimitMiddleware(create_app(runner, token, shutdown_event)),
            log_config=None,
            access_log=False,
            server_header=False,
            proxy_headers=False,
            lifespan="off",
            ws="none",
            http=EvictingProtocol,
            timeout_graceful_shutdown=SHUTDOWN_SECONDS,
        )
        config.load()
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=([listener],), name="textshoal-server")
        url = get_base_url(listener)
        thread.start()
        try:
            yield url
        finally:
            shutdown_event.set()
            server.should_exit = True
            thread.join()
