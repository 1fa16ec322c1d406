"""TLS contexts, passwords, OAuth tokens and authenticated HTTP requests."""

import base64
import http.client
import os
import ssl
import time
import urllib.error
import urllib.parse
import urllib.request
from pathlib import Path
from typing import Any

import msgspec
from kafka.net.sasl.oauth import AbstractTokenProvider

from textshoal.connectors.kafka.failures import BrokerError, UnreachableError
from textshoal.connectors.kafka.options import PASSWORD_VARIABLE, KafkaOptions
from textshoal.errors import InputError

HTTP_TIMEOUT_SECONDS = 10
TOKEN_REFRESH_RATIO = 0.8
"""The fraction of a token's lifetime after which a new one is requested."""


def build_security_config(options: KafkaOptions) -> dict[str, Any]:
    """Return the kafka-python settings for the TLS and SASL options."""
    config: dict[str, Any] = {"security_protocol": "PLAINTEXT"}
    if options.tls or options.ca_file or options.cert_file:
        context = create_tls_context(options.ca_file, options.cert_file, options.key_file)
        config = {"security_protocol": "SSL", "ssl_context": context}
    if options.mechanism == "OAUTHBEARER":
        config["sasl_oauth_token_provider"] = TokenProvider(options)
    elif options.token_url:
        raise InputError("kafka.token_url requires kafka.mechanism OAUTHBEARER")
    elif options.username:
        config["sasl_plain_username"] = options.username
        config["sasl_plain_password"] = _read_kafka_password(options)
    else:
        return config
    protocol = f"SASL_{config['security_protocol']}"
    return config | {"security_protocol": protocol, "sasl_mechanism": options.mechanism}


def create_tls_context(
    ca_file: str | None, cert_file: str | None = None, key_file: str | None = None
) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=ca_file)
        if cert_file:
            context.load_cert_chain(cert_file, key_file)
    except OSError as error:
        paths = " or ".join(filter(None, [ca_file, cert_file, key_file]))
        raise InputError(f"cannot load {paths}: {error}") from None
    if ca_file:
        # `openssl req -x509` omits extensions that strict mode requires and Java clients do not.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context


def read_password(path: str | None, variable: str, option: str) -> str:
    """Read the file at `path`, or else the environment `variable`. `option` sets `path`."""
    if path:
        try:
            return Path(path).read_text("utf-8").rstrip("\r\n")
        except (OSError, UnicodeDecodeError) as error:
            cause = error.strerror if isinstance(error, OSError) else "not UTF-8"
            raise InputError(f"cannot read {option} {path}: {cause}") from None
    if variable not in os.environ:
        raise InputError(f"authentication requires {variable} or {option}")
    return os.environ[variable]


def _read_kafka_password(options: KafkaOptions) -> str:
    return read_password(options.password_file, PASSWORD_VARIABLE, "kafka.password_file")


class HttpEndpoint:
    """An HTTP service with optional basic authentication. `option` is the name of its URL."""

    def __init__(
        self, option: str, url: str, credentials: tuple[str, str] | None, context: ssl.SSLContext
    ) -> None:
        if not url.startswith(("http://", "https://")) or "@" in url:
            raise InputError(f"{option} must be an http:// or https:// URL without credentials")
        self.name = f"{option} {url.partition('?')[0]}"
        self._url = url
        self._credentials = credentials
        self._context = context

    def send_request(self, path: str = "", form: dict[str, str] | None = None) -> tuple[int, bytes]:
        """Return the status and body. A failure that a retry may fix is an `UnreachableError`."""
        url = self._url.rstrip("/") + path if path else self._url
        request = urllib.request.Request(
            url, (form and urllib.parse.urlencode(form).encode()) or None
        )
        if self._credentials:
            encoded = base64.b64encode(":".join(self._credentials).encode()).decode()
            request.add_unredirected_header("Authorization", f"Basic {encoded}")
        try:
            with urllib.request.urlopen(
                request, timeout=HTTP_TIMEOUT_SECONDS, context=self._context
            ) as response:
                return response.status, response.read()
        except urllib.error.HTTPError as error:
            with error:
                if error.code < 500 and error.code not in (408, 429):
                    return error.code, error.read()
            raise UnreachableError(f"{self.name} returned HTTP {error.code}") from None
        except (OSError, http.client.HTTPException) as error:
            cause = error.reason if isinstance(error, urllib.error.URLError) else error
            is_untrusted = isinstance(cause, ssl.SSLCertVerificationError)
            error_type = BrokerError if is_untrusted else UnreachableError
            raise error_type(f"cannot reach {self.name}: {cause}") from None


class _TokenResponse(msgspec.Struct):
    access_token: str
    expires_in: float = 60.0


class TokenProvider(AbstractTokenProvider):
    """Supplies a token for each new connection, from `token_url` or else the password."""

    def __init__(self, options: KafkaOptions) -> None:
        self._options = options
        self._endpoint = None
        self._token = ""
        self._refresh_time = 0.0
        if options.token_url:
            if not options.username:
                raise InputError("kafka.token_url requires the client id as kafka.username")
            context = ssl.create_default_context()
            if options.ca_file:
                context = create_tls_context(options.ca_file)
                context.load_default_certs()
            credentials = (options.username, _read_kafka_password(options))
            self._endpoint = HttpEndpoint(
                "kafka.token_url", options.token_url, credentials, context
            )

    def token(self) -> str:
        if self._endpoint is None:
            # Read each time, because another process rotates the file.
            return _read_kafka_password(self._options)
        if time.monotonic() >= self._refresh_time:
            response = self._request_token(self._endpoint)
            self._token = response.access_token
            self._refresh_time = time.monotonic() + TOKEN_REFRESH_RATIO * response.expires_in
        return self._token

    def extensions(self) -> dict[str, str]:
        return self._options.token_extensions

    def _request_token(self, endpoint: HttpEndpoint) -> _TokenResponse:
        form = {"grant_type": "client_credentials"}
        if self._options.token_scope:
            form["scope"] = self._options.token_scope
        status, body = endpoint.send_request(form=form)
        if status != 200:
            raise BrokerError(f"{endpoint.name} refused the client credentials: HTTP {status}")
        try:
            return msgspec.json.decode(body, type=_TokenResponse, strict=False)
        except msgspec.DecodeError:
            raise BrokerError(f"{endpoint.name} returned no access_token") from None
