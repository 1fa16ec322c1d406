"""The listening socket. An address other than loopback requires a token."""

import ipaddress
import os
import socket

from textshoal.errors import InputError

TOKEN_VARIABLE = "TEXTSHOAL_TOKEN"


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def parse_address(address: str, token: str | None) -> tuple[str, int]:
    """`address` is PORT, :PORT or HOST:PORT, with an IPv6 host in brackets."""
    host, _, port = address.rpartition(":")
    if not (port.isdecimal() and len(port) <= 5 and int(port) < 65_536):
        raise InputError(f"cannot serve on {address!r}: give PORT or HOST:PORT, such as :8000")
    host = host.strip("[]").lower() or "127.0.0.1"
    if not token and not is_loopback(host):
        raise InputError(
            f"serving on {host} would let other machines read and change the model: set "
            f"{TOKEN_VARIABLE} to a long random secret, or serve on 127.0.0.1:{port}"
        )
    return "127.0.0.1" if host == "localhost" else host, int(port)


def create_listener(address: str, token: str | None) -> socket.socket:
    host, port = parse_address(address, token)
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise InputError(f"cannot serve on {address}: {cause}") from None
    # Connections inherit this. Without it, each keep-alive response is delayed by 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def get_base_url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"
