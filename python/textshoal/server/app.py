"""The ASGI application: routers, error responses and authentication."""

import threading

from fastapi import Depends, FastAPI, HTTPException, Request, Response
from fastapi.dependencies.models import Dependant
from fastapi.exceptions import RequestValidationError
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp

from textshoal._core import __version__
from textshoal.consumers import BusyError, Runner
from textshoal.errors import InputError
from textshoal.server import clusters, dashboard, documents, events, monitor, schema
from textshoal.server.authentication import AuthenticationMiddleware
from textshoal.server.view_cache import ViewCache


def create_app(runner: Runner, token: str | None, shutdown_event: threading.Event) -> ASGIApp:
    """Event streams end when `closing` is set."""
    app = FastAPI(
        title="textshoal",
        version=__version__,
        # These two pages load their scripts from a CDN.
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
    )
    view_cache, service_monitor = ViewCache(runner), monitor.Monitor(runner)
    check = [Depends(_refuse_unknown_parameters)]
    app.include_router(documents.create_router(runner), dependencies=check)
    app.include_router(clusters.create_router(runner.model, view_cache), dependencies=check)
    app.include_router(events.create_router(runner, shutdown_event), dependencies=check)
    app.include_router(monitor.create_router(service_monitor), dependencies=check)
    # Pages are exempt, because mail programs and other sites add parameters to links.
    app.include_router(dashboard.create_router(runner.model, view_cache, service_monitor))
    for error_type in (BusyError, InputError, RequestValidationError, ClientDisconnect):
        app.add_exception_handler(error_type, _handle_error)
    openapi = app.openapi()
    openapi["components"] = schema.build_components(requires_token=bool(token))
    openapi["security"] = [{"token": []}] if token else []
    return AuthenticationMiddleware(app, token)


async def _refuse_unknown_parameters(request: Request) -> None:
    """Ignoring a misspelled or repeated filter would return a wrong answer."""
    known_names = _list_query_parameters(request.scope["route"].dependant)
    for name in request.query_params:
        if name not in known_names:
            expected = ", ".join(known_names) or "none"
            raise HTTPException(422, f"{name}: unknown parameter; this route takes {expected}")
        if len(request.query_params.getlist(name)) > 1:
            raise HTTPException(422, f"{name}: the parameter takes one value")


def _list_query_parameters(dependant: Dependant) -> list[str]:
    names = [parameter.alias for parameter in dependant.query_params]
    return names + [
        name for each in dependant.dependencies for name in _list_query_parameters(each)
    ]


async def _handle_error(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        causes = (f"{cause['loc'][-1]}: {cause['msg']}" for cause in error.errors())
        return schema.create_json_response(schema.Problem("; ".join(causes)), 422)
    response = schema.create_json_response(schema.Problem(str(error)), 400)
    if isinstance(error, BusyError):
        response.status_code = 503
        response.headers["retry-after"] = "1"
    return response
