"""Put the service's routes together."""

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.exception_handlers import http_exception_handler
from starlette.exceptions import HTTPException

from triage.service.runtime.state import Service
from triage.store.queries.summaries import refresh_outdated_summaries
from triage.web import api, monitoring, pages, runner_routes, sign_in, webhook
from triage.web.access import AccessControl
from triage.web.rendering import assets
from triage.web.routing import GuardedRoute, error_response, not_found, with_headers

_static = APIRouter(route_class=GuardedRoute, include_in_schema=False)


@_static.get("/static/{name}")
async def _asset(name: str, v: str = "") -> Response:
    if name not in assets():
        raise not_found()
    text, kind = assets()[name]
    return Response(text, 200, {"Cache-Control": "max-age=31536000"} if v else {}, kind)


async def _handle_404(request: Request, error: Exception) -> Response:
    """Answer an unknown address with our own page. A route's own 404 is left as it is."""
    if "endpoint" in request.scope and isinstance(error, HTTPException):
        return await http_exception_handler(request, error)
    return with_headers(error_response(request, not_found()))


def create_app(service: Service, host: str) -> FastAPI:
    """Return the application. `host` is the address that it listens on."""
    app = FastAPI(title="triage", docs_url=None, redoc_url=None)
    for module in (monitoring, runner_routes, webhook):
        app.include_router(module.routes(service))
    # The dashboard's guards apply to its own routes only.
    app.state.access = AccessControl(service, host)
    refresh_outdated_summaries(service.database)
    for router in (pages.router, api.router, sign_in.router, _static):
        app.include_router(router)
    app.add_exception_handler(404, _handle_404)
    return app
