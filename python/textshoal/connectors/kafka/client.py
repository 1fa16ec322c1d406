"""Creation of the admin, consumer and producer clients of one cluster."""

import logging
import socket
import ssl
from collections.abc import Sequence
from typing import Any

from kafka import KafkaAdminClient, KafkaProducer, errors
from kafka.cluster import collect_hosts
from kafka.net.compat import KafkaNetClient

from textshoal.connectors.kafka.client_settings import parse_client_settings
from textshoal.connectors.kafka.failures import UnreachableError, call_with_timeout, is_permanent
from textshoal.connectors.kafka.internals import Consumer
from textshoal.connectors.kafka.options import KafkaOptions, parse_address
from textshoal.connectors.kafka.security import build_security_config
from textshoal.errors import InputError

BOOTSTRAP_TIMEOUT_MS = 5_000
FIRST_BOOTSTRAP_TIMEOUT_MS = 1_000
"""With several servers, each gets this timeout before any gets the full one."""
REQUEST_TIMEOUT_MS = 15_000


class ClientFactory:
    """Creates clients for the cluster that all of `locations` name."""

    def __init__(self, locations: Sequence[str], options: KafkaOptions) -> None:
        self.servers, *others = dict.fromkeys(parse_address(url).servers for url in locations)
        if others:
            raise InputError(
                f"kafka://{self.servers} and kafka://{others[0]} differ: "
                "a run reads from one cluster and writes to one cluster"
            )
        # At DEBUG, kafka-python logs passwords and record values, so it must not inherit a level.
        logger = logging.getLogger("kafka")
        logger.setLevel(logger.level or logging.WARNING)
        self.overrides = parse_client_settings(options.client)
        self._bootstrap_servers = self.servers.split(",")
        self._config = {
            "client_id": "textshoal",
            "bootstrap_timeout_ms": BOOTSTRAP_TIMEOUT_MS,
            "request_timeout_ms": REQUEST_TIMEOUT_MS,
            "reconnect_backoff_max_ms": 1000,
            "metrics_enabled": False,
            "allow_auto_create_topics": False,
            **build_security_config(options),
            **self.overrides,
        }
        self.request_timeout: float = self._config["request_timeout_ms"] / 1000

    def create_admin(self) -> KafkaAdminClient:
        return self._bootstrap(KafkaAdminClient, self._config)

    def create_consumer(self, **defaults: Any) -> Consumer:
        """Create a consumer. The settings of `kafka.client` override `defaults`."""
        config = {"isolation_level": "read_committed"} | defaults | self._config
        return self._bootstrap(Consumer, config)

    def create_producer(self, **config: Any) -> KafkaProducer:
        """Create a producer. `config` overrides the settings of `kafka.client`."""
        return self._bootstrap(KafkaProducer, self._config | config)

    def _bootstrap[Client](self, client_type: type[Client], config: dict[str, Any]) -> Client:
        """Try each server in turn: kafka-python gives one random server the whole timeout."""
        if token_provider := config.get("sasl_oauth_token_provider"):
            token_provider.token()  # On the network thread, its errors would be swallowed.
        supported = client_type.DEFAULT_CONFIG  # type: ignore[attr-defined]
        config = {name: value for name, value in config.items() if name in supported}
        servers = self._bootstrap_servers
        timeouts = [config["bootstrap_timeout_ms"]]
        if len(servers) > 1:
            timeouts.insert(0, min(FIRST_BOOTSTRAP_TIMEOUT_MS, timeouts[0]))
        for timeout_ms in timeouts:
            for server in servers:
                attempt = {"bootstrap_servers": server, "bootstrap_timeout_ms": timeout_ms}
                if client := _try_connect(client_type, config | attempt):
                    self._bootstrap_servers = sorted(servers, key=lambda other: other != server)
                    return client
        causes = "; ".join(dict.fromkeys(_diagnose(server, config) for server in servers))
        raise UnreachableError(f"cannot reach Kafka at {self.servers}: {causes}")


def _try_connect[Client](client_type: type[Client], config: dict[str, Any]) -> Client | None:
    """Return None after a transient failure. A failed constructor leaks its network thread."""
    network_clients: list[KafkaNetClient] = []

    def create_network_client(**network_config: Any) -> KafkaNetClient:
        network_clients.append(KafkaNetClient(**network_config))
        return network_clients[-1]

    config = config | {"kafka_client": create_network_client}
    # The TLS handshake and the first metadata request ignore `bootstrap_timeout_ms`.
    timeout = 2 * config["bootstrap_timeout_ms"] / 1000
    try:
        return call_with_timeout(lambda: client_type(**config), timeout, "bootstrap")
    except errors.KafkaError as error:
        for network_client in network_clients:
            network_client.close()
        if is_permanent(error):
            raise
        return None


def _diagnose(server: str, config: dict[str, Any]) -> str:
    """Return the cause of a failed bootstrap, which kafka-python only logs."""
    if config.get("proxy_url"):
        return "no response through proxy_url"
    [(host, port, _)] = collect_hosts(server)
    try:
        with socket.create_connection((host, port), timeout=1) as connection:
            if context := config.get("ssl_context"):
                context.wrap_socket(connection, server_hostname=host).close()
    except ssl.SSLError as error:
        return f"TLS handshake failed: {getattr(error, 'verify_message', None) or error.reason}"
    except OSError as error:
        return error.strerror or "the connection timed out"
    return "no response; check the port, the TLS options, and any username and password"
