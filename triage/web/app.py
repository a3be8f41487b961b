"""Every route of the service."""

from fastapi import FastAPI

from triage.service.runtime.state import Service
from triage.web import health, monitoring, runner_routes, webhook
from triage.web.dashboard import add_dashboard


def create_app(service: Service, host: str) -> FastAPI:
    """`host` is the address that it listens on."""
    app = FastAPI(title="triage", docs_url=None, redoc_url=None)
    app.include_router(health.routes(service))
    app.include_router(monitoring.routes(service))
    app.include_router(runner_routes.routes(service))
    app.include_router(webhook.routes(service))
    add_dashboard(app, service, host)
    return app
