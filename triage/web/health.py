"""`/healthz`, for whatever restarts the service."""

import sqlalchemy as sql
from fastapi import APIRouter, Response

from triage.service.runtime.state import Service
from triage.store.database import read_session


def routes(service: Service) -> APIRouter:
    router = APIRouter()

    @router.get("/healthz", summary="Whether the service can reach its database")
    def health(response: Response) -> dict[str, str]:
        try:
            with read_session(service.database) as session:
                session.execute(sql.select(1))
        except sql.exc.SQLAlchemyError:
            response.status_code = 503
            return {"status": "the database does not answer"}
        return {"status": "ok"}

    return router
