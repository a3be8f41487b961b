"""`POST /webhook`: check the signature, store the delivery, and answer."""

import hashlib

from fastapi import APIRouter, HTTPException, Request
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect

from triage.github.webhooks import is_signed
from triage.service.comments.deliveries import store_delivery
from triage.service.runtime.state import Service

# GitHub sends nothing larger.
MOST_BYTES = 25 * 1024 * 1024
_LONGEST_HEADER = 100
_UNSIGNED = "no valid signature; the webhook's secret and TRIAGE_WEBHOOK_SECRET must be the same"


def routes(service: Service) -> APIRouter:
    router = APIRouter()
    stored = service.settings.triage_webhook_secret
    secret = stored.get_secret_value() if stored else ""

    @router.post("/webhook", status_code=202, summary="Take a signed delivery from GitHub")
    async def webhook(request: Request) -> dict[str, str]:
        signature = request.headers.get("x-hub-signature-256")
        if not (secret and signature):
            raise HTTPException(401, _UNSIGNED)
        body = await _body_of(request)
        if not await run_in_threadpool(is_signed, body, signature, secret):
            raise HTTPException(401, _UNSIGNED)
        guid = request.headers.get("x-github-delivery") or hashlib.sha256(body).hexdigest()
        event = request.headers.get("x-github-event", "")
        await run_in_threadpool(
            store_delivery, service, guid[:_LONGEST_HEADER], event[:_LONGEST_HEADER], body
        )
        return {"status": "stored"}

    return router


async def _body_of(request: Request) -> bytes:
    body = bytearray()
    try:
        async for piece in request.stream():
            body += piece
            if len(body) > MOST_BYTES:
                raise HTTPException(413, f"a delivery has at most {MOST_BYTES:,} bytes")
    except ClientDisconnect:
        raise HTTPException(400, "the delivery was cut off") from None
    return bytes(body)
