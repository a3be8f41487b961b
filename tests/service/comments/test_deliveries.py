"""Storing webhook deliveries."""

import hashlib
import hmac
from datetime import timedelta

import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient

from triage.base.settings import Configuration, Settings
from triage.service.comments.deliveries import prune_deliveries
from triage.service.runtime.state import Service
from triage.store.tables.comments import DeliveryRow
from triage.web import webhook

# GitHub's own example.
SECRET, BODY = "It's a Secret to Everybody", b"Hello, World!"
SIGNATURE = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"


def post(database, secret, body, signature, guid="a"):
    app = FastAPI()
    app.include_router(
        webhook.routes(Service(Settings(triage_webhook_secret=secret), Configuration(), database))
    )
    headers = {"X-GitHub-Event": "issues", "X-GitHub-Delivery": guid}
    headers |= {"X-Hub-Signature-256": signature} if signature else {}
    return TestClient(app).post("/webhook", content=body, headers=headers).status_code


def stored(database):
    with database.begin() as session:
        return [row.guid for row in session.query(DeliveryRow)]


@pytest.mark.parametrize(
    ("secret", "body", "signature", "status"),
    [
        (SECRET, BODY, None, 401),
        (SECRET, BODY + b" ", SIGNATURE, 401),
        (SECRET, BODY, "sha256=é".encode(), 401),
        (None, BODY, "sha256=" + hmac.new(b"", BODY, hashlib.sha256).hexdigest(), 401),
        (SECRET, BODY * 10, SIGNATURE, 413),
    ],
)
def test_what_is_refused_is_not_stored(database, monkeypatch, secret, body, signature, status):
    monkeypatch.setattr(webhook, "MOST_BYTES", 100)
    assert (post(database, secret, body, signature), stored(database)) == (status, [])


def test_a_delivery_is_stored_once_and_pruned_when_old(database):
    assert [post(database, SECRET, BODY, SIGNATURE, guid) for guid in "aab"] == [202] * 3
    assert stored(database) == ["a", "b"]
    with database.begin() as session:
        session.get_one(DeliveryRow, 1).received_at -= timedelta(days=8)
    prune_deliveries(Service(Settings(), Configuration(), database))
    assert stored(database) == ["b"]
