"""The routes under `/desk`, where runners register, claim jobs, fetch source and send results."""

import hmac
import json
import zlib
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse, StreamingResponse
from fastapi.routing import APIRoute
from sqlalchemy.exc import OperationalError
from starlette.requests import ClientDisconnect

from triage.analysis.jobs.protocol import (
    PROTOCOL_VERSION,
    VERSION_HEADER,
    FinishedTrial,
    JobClaim,
    JobOutcome,
    JobPayload,
    JobToken,
    Registration,
)
from triage.base.codec import dump, load
from triage.base.errors import InputError, TriageError
from triage.base.git import Repository
from triage.service.fleet.git_server import job_source, upload_pack
from triage.service.fleet.registration import check_runner_name, register_runner
from triage.service.fleet.runner_api import DatabaseRunnerApi, dispatch_for
from triage.service.runtime.state import Service
from triage.store.database import read_session

SMALL_BYTES, LARGE_BYTES = 1 << 20, 64 << 20
_UNWANTED = "the job is no longer wanted"
T = TypeVar("T")


class _RunnerRoute(APIRoute):
    """Turns errors into the statuses that runners act on: 503 to retry, 410 to drop the job."""

    def get_route_handler(self) -> Callable[[Request], Awaitable[Response]]:  # type: ignore[override]
        handle = super().get_route_handler()

        async def handler(request: Request) -> Response:
            try:
                return await handle(request)
            except HTTPException as refusal:
                status, detail = refusal.status_code, refusal.detail
            except (OperationalError, ClientDisconnect):
                status, detail = 503, "the service's database does not answer"
            except TriageError as error:
                status, detail = 400 if isinstance(error, InputError) else 503, str(error)
            return JSONResponse({"detail": detail}, status)

        return handler


def _bearer(request: Request) -> str:
    return request.headers.get("authorization", "").removeprefix("Bearer ")


async def _body(request: Request, most: int) -> bytes:
    """Read and decompress a request's body, refusing more than `most` bytes."""
    too_large = HTTPException(413, f"the service takes at most {most:,} bytes at once")
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > most:
            raise too_large
    if request.headers.get("content-encoding") != "gzip":
        return bytes(body)
    try:
        plain = zlib.decompressobj(zlib.MAX_WBITS | 16).decompress(body, most + 1)
    except zlib.error:
        raise HTTPException(400, "the body is not gzip") from None
    if len(plain) > most:
        raise too_large
    return plain


def _parsed(kind: type[T], body: bytes) -> T:
    try:
        # Python's own JSON, which keeps a comparison's NaN and a file's stray bytes.
        return load(kind, json.loads(body))
    except (ValueError, RecursionError):
        raise InputError(
            f"the service cannot read this {kind.__name__}; run one version of triage on both"
        ) from None


def _reply(value: object) -> Response:
    if not value:
        raise HTTPException(410, _UNWANTED)
    return Response(json.dumps(dump(value)), media_type="application/json")


def _check_runner(service: Service, request: Request) -> None:
    """Refuse a request that lacks the runners' shared token, or speaks another protocol."""
    secret = service.settings.triage_runner_token
    if secret is None or service.settings.triage_jobs_database_url is None:
        remedy = "set TRIAGE_RUNNER_TOKEN and TRIAGE_JOBS_DATABASE_URL for it"
        raise HTTPException(403, f"the service takes no runners; {remedy}")
    expected, given = secret.get_secret_value().strip(), _bearer(request)
    if not hmac.compare_digest(expected.encode(), given.encode(errors="replace")):
        remedy = "give it the same TRIAGE_RUNNER_TOKEN"
        raise HTTPException(401, f"the service does not know this runner's token; {remedy}")
    if request.headers.get(VERSION_HEADER) != PROTOCOL_VERSION:
        raise InputError("this runner and the service differ; run one version of triage on both")


def _check_job_token(service: Service, token: JobToken) -> None:
    with read_session(service.database) as session:
        if dispatch_for(session, token) is None:
            raise HTTPException(410, _UNWANTED)


def _source_for(service: Service, token: JobToken) -> Repository:
    with read_session(service.database) as session:
        if (dispatch := dispatch_for(session, token)) is None:
            raise HTTPException(410, _UNWANTED)
        payload = load(JobPayload, dispatch.orders)
    return job_source(service, payload)


def routes(service: Service) -> APIRouter:
    """Return the runners' routes."""
    router = APIRouter(prefix="/desk", route_class=_RunnerRoute, include_in_schema=False)
    api = DatabaseRunnerApi(service.database)

    async def call(request: Request, kind: type[T], action: Callable[[JobToken, T], object]) -> Any:
        token, large = JobToken.from_bearer(_bearer(request)), kind is not str
        if large:
            # Check first, so that a stranger cannot make the service read a large body.
            await run_in_threadpool(_check_job_token, service, token)
        body = await _body(request, LARGE_BYTES if large else SMALL_BYTES)
        return await run_in_threadpool(lambda: _reply(action(token, _parsed(kind, body))))

    @router.post("/greet")
    async def register(request: Request) -> Any:
        _check_runner(service, request)
        registration = _parsed(Registration, await _body(request, SMALL_BYTES))
        return _reply(await run_in_threadpool(register_runner, service, registration))

    @router.post("/claim")
    async def claim(request: Request) -> Any:
        _check_runner(service, request)
        claim = _parsed(JobClaim, await _body(request, SMALL_BYTES))
        check_runner_name(claim.runner)
        return _reply(await run_in_threadpool(api.claim, claim))

    @router.post("/beat")
    async def heartbeat(request: Request) -> Any:
        return await call(request, str, api.heartbeat)

    @router.post("/keep")
    async def save_trial(request: Request) -> Any:
        return await call(request, FinishedTrial, api.save_trial)

    @router.post("/close")
    async def finish(request: Request) -> Any:
        return await call(request, JobOutcome, api.finish)

    @router.get("/source/info/refs")
    @router.post("/source/git-upload-pack")
    async def source(request: Request) -> Any:
        token = JobToken.from_bearer(_bearer(request))
        repository = await run_in_threadpool(_source_for, service, token)
        asked = await _body(request, LARGE_BYTES) if request.method == "POST" else None
        chunks = upload_pack(repository, asked)
        await run_in_threadpool(next, chunks)
        kind = "advertisement" if asked is None else "result"
        return StreamingResponse(chunks, media_type=f"application/x-git-upload-pack-{kind}")

    return router
