import json
import logging

import pytest

from triage.base.settings import Settings
from triage.service.runtime.json_logs import log_as_json


@pytest.fixture
def restored_logging(monkeypatch):
    for logger in (logging.getLogger(), logging.getLogger("dbos")):
        for name, value in (("handlers", []), ("level", logger.level), ("propagate", True)):
            monkeypatch.setattr(logger, name, value)


def test_each_line_is_json_and_holds_no_secret(restored_logging, monkeypatch, capsys):
    monkeypatch.setenv("TRIAGE_WEBHOOK_SECRET", 'say "friend"')
    monkeypatch.setenv("TRIAGE_DATABASE_URL", "postgresql://ann:p%40ssword@db/triage")
    log_as_json(Settings())
    minted = "ghs_12345_" + "eyJhbGciOi.J9eyJpYXQi-OjE3_x"
    log = logging.getLogger("triage.test")
    log.info("two\nlines with %s", 'say "friend"', extra={"investigation": 7, "token": minted})
    try:
        raise ValueError("p@ssword refused at https://bob:other@host/x")
    except ValueError:
        log.exception("it failed")
    first, second = map(json.loads, capsys.readouterr().err.splitlines())
    assert (first["event"], first["token"]) == ("two\nlines with [hidden]", "[hidden]")
    assert (first["investigation"], first["level"]) == (7, "info")
    assert second["exception"].endswith("ValueError: [hidden] refused at https://[hidden]@host/x")
