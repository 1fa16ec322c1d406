"""The Jinja environment of the report and the dashboard. It escapes every value."""

import re

from jinja2 import Environment, PackageLoader, PrefixLoader, StrictUndefined

from textshoal.report import charts, formatting, hexmap

_HTTP_URL = re.compile(r"https?://[^\s\x00-\x1f]+", re.IGNORECASE)
MAX_URL_LENGTH = 2_000


def is_http_url(url: str | None) -> bool:
    return bool(url and len(url) <= MAX_URL_LENGTH and _HTTP_URL.fullmatch(url))


def create_environment(*packages: str) -> Environment:
    """Load the templates of `report` and of `packages`, by names such as `report/base.html`."""
    loaders = {name: PackageLoader(f"textshoal.{name}") for name in ("report", *packages)}
    environment = Environment(
        loader=PrefixLoader(loaders),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.globals.update(charts=charts, hexmap=hexmap, formatting=formatting)
    environment.filters["number"] = "{:,}".format
    environment.tests["http_url"] = is_http_url
    return environment
